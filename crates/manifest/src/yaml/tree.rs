//! One document as a tree that knows its lines.
//!
//! An alias shares the node that it names and is charged for what a copy would cost, so a document that would explode
//! is refused before anything is copied.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use serde_json::Value;

use super::scalar::Scalar;
use super::{Error, syntax};

/// Bounds all recursion over the result. The deepest definitions in use reach less than half of it.
const MAX_DEPTH: usize = 100;
const MIB: usize = 1 << 20;
/// About what a JSON value, and the smallest map with something in it, take in memory.
const VALUE_BYTES: usize = 32;
const MAP_BYTES: usize = 640;

pub(super) struct Node {
    pub line: usize,
    pub content: Content,
    /// The memory that it takes as JSON, and its levels, both with aliases expanded.
    bytes: usize,
    height: usize,
}

pub(super) enum Content {
    Scalar(Scalar),
    List(Vec<Rc<Node>>),
    Map(BTreeMap<String, Rc<Node>>),
}

impl Node {
    fn new(line: usize, content: Content) -> Rc<Self> {
        let grow = |(bytes, height): (usize, usize), own: usize, child: &Self| {
            (bytes.saturating_add(own + child.bytes), height.max(child.height + 1))
        };
        let (bytes, height) = match &content {
            Content::Scalar(Scalar::Text(text)) => (VALUE_BYTES + text.len(), 0),
            Content::Scalar(_) => (VALUE_BYTES, 0),
            Content::List(items) => items.iter().fold((VALUE_BYTES, 1), |sum, item| grow(sum, 0, item)),
            Content::Map(map) => map.iter().fold((MAP_BYTES, 1), |sum, (key, value)| grow(sum, key.len(), value)),
        };
        Rc::new(Self { line, content, bytes, height })
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.content {
            Content::Map(map) => map.get(key).map(Rc::as_ref),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar(Scalar::Text(text)) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Scalar(Scalar::Null))
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(scalar) => scalar.to_json(),
            Content::List(items) => items.iter().map(|item| item.to_json()).collect(),
            Content::Map(map) => Value::Object(map.iter().map(|(key, node)| (key.clone(), node.to_json())).collect()),
        }
    }
}

/// The memory that a file may still claim. Its documents share it, or many small bombs would pass for one large.
pub(super) struct Budget {
    aliased: usize,
    written: usize,
}

impl Budget {
    pub fn for_input(text: &str) -> Self {
        Self { aliased: text.len().saturating_mul(16).saturating_add(16 * MIB).min(256 * MIB), written: 512 * MIB }
    }
}

/// Reads the one document of `text`, which starts on `first_line` of its file.
pub(super) fn read_yaml(text: &str, first_line: usize, budget: &mut Budget) -> Result<Rc<Node>, Error> {
    read(&syntax::prepare(text, first_line)?, first_line, budget)
}

/// The same for text known to be JSON, which allows characters that YAML 1.1 does not.
pub(super) fn read(text: &str, first_line: usize, budget: &mut Budget) -> Result<Rc<Node>, Error> {
    let options = granit_parser::options! {
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
        emit_anchor_events: true,
        emit_comments: false,
    };
    let events = Parser::new_from_str_with_options(text, options);
    Builder { events, lines_before: first_line - 1, anchors: HashMap::new(), budget }.document()
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    anchors: HashMap<usize, Rc<Node>>,
    budget: &'a mut Budget,
}

type Step<'a> = (Event<'a>, usize);

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Rc<Node>, Error> {
        let mut document = Node::new(self.lines_before + 1, Content::Scalar(Scalar::Null));
        while let Some(step) = self.next()? {
            if !step.0.is_node() {
                continue;
            }
            let node = self.value(step, 0)?;
            if document.is_null() {
                document = node;
            } else if !node.is_null() {
                let message = "a further document starts here and would be lost; \
                    where several are allowed, part them with a line of --- and end lines with a line feed";
                return Err(Error::new(node.line, message));
            }
        }
        Ok(document)
    }

    fn next(&mut self) -> Result<Option<Step<'a>>, Error> {
        for result in self.events.by_ref() {
            let (event, span) = result.map_err(|error| syntax::explain(&error, self.lines_before))?;
            let line = self.lines_before + span.start.line();
            match event {
                Event::Anchor { name, .. } => syntax::check_anchor(&name, line)?,
                event => return Ok(Some((event, line))),
            }
        }
        Ok(None)
    }

    /// The start of the next node in the open collection.
    fn next_child(&mut self) -> Result<Option<Step<'a>>, Error> {
        Ok(self.next()?.filter(|(event, _)| event.is_node()))
    }

    fn value(&mut self, step: Step<'a>, depth: usize) -> Result<Rc<Node>, Error> {
        let node = self.node(step, depth)?;
        match &node.content {
            Content::Scalar(scalar) if !scalar.is_finite() => {
                Err(Error::new(node.line, "JSON has no infinity or NaN; put the value in quotes"))
            }
            _ => Ok(node),
        }
    }

    fn node(&mut self, (event, line): Step<'a>, depth: usize) -> Result<Rc<Node>, Error> {
        check_depth(depth, line)?;
        let (anchor, content, cost) = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, line, depth),
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let scalar = scalar(&value, style, tag.as_deref()).map_err(|message| Error::new(line, message))?;
                (anchor_id, Content::Scalar(scalar), VALUE_BYTES + value.len())
            }
            Event::SequenceStart { anchor_id, .. } => (anchor_id, self.list(depth + 1)?, VALUE_BYTES),
            Event::MappingStart { anchor_id, .. } => (anchor_id, self.map(depth + 1)?, MAP_BYTES),
            _ => return Err(Error::new(line, "a value is missing")),
        };
        let too_large = || Error::new(line, "the file holds too much to read; split it");
        self.budget.written = self.budget.written.checked_sub(cost).ok_or_else(too_large)?;
        let node = Node::new(line, content);
        if anchor != 0 {
            self.anchors.insert(anchor, Rc::clone(&node));
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Rc<Node>, Error> {
        let endless = || Error::new(line, "this alias lies inside the value that it names; move it out");
        let node = self.anchors.get(&anchor).ok_or_else(endless)?;
        check_depth(depth + node.height, line)?;
        let explodes = || Error::new(line, "the aliases in this file expand to too much data; use fewer of them");
        self.budget.aliased = self.budget.aliased.checked_sub(node.bytes).ok_or_else(explodes)?;
        Ok(Rc::clone(node))
    }

    fn list(&mut self, depth: usize) -> Result<Content, Error> {
        let mut items = Vec::new();
        while let Some(step) = self.next_child()? {
            items.push(self.value(step, depth)?);
        }
        Ok(Content::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<Content, Error> {
        let mut map = BTreeMap::new();
        while let Some(step) = self.next_child()? {
            let (line, merges) = (step.1, is_merge_key(&step.0));
            let key = self.node(step, depth)?;
            let step = self.next_child()?.ok_or_else(|| Error::new(line, "this key has no value"))?;
            let value = self.value(step, depth)?;
            if merges {
                merge(&mut map, &value, line)?;
            } else {
                map.insert(key_text(&key, line)?, value);
            }
        }
        Ok(Content::Map(map))
    }
}

fn check_depth(depth: usize, line: usize) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(Error::new(line, format!("values are nested more than {MAX_DEPTH} deep; flatten them")));
    }
    Ok(())
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Scalar, String> {
    match tag {
        None if matches!(style, ScalarStyle::Plain { .. }) => Ok(Scalar::plain(text)),
        _ => match tag.and_then(standard_name) {
            Some(name) => Scalar::tagged(&name, text),
            None => Ok(Scalar::Text(text.to_owned())),
        },
    }
}

fn standard_name(tag: &Tag) -> Option<std::borrow::Cow<'_, str>> {
    tag.suffix_in_namespace("tag:yaml.org,2002:")
}

fn is_merge_key(event: &Event<'_>) -> bool {
    match (event.scalar(), event.tag()) {
        (Some(("<<", style)), None) => matches!(style, ScalarStyle::Plain { .. }),
        (Some(("<<", _)), Some(tag)) => standard_name(tag).is_some_and(|name| name == "merge"),
        _ => false,
    }
}

fn key_text(key: &Node, line: usize) -> Result<String, Error> {
    match &key.content {
        Content::Scalar(scalar) => scalar.to_key().ok_or("this key is null or too large a number; put it in quotes"),
        _ => Err("a key cannot be a map or a list; if this is a template's {{ }}, render it or put it in quotes"),
    }
    .map_err(|message| Error::new(line, message))
}

/// Against the YAML standard, go-yaml lets a merge overwrite the keys above it. Within a list the first map wins.
fn merge(into: &mut BTreeMap<String, Rc<Node>>, value: &Rc<Node>, line: usize) -> Result<(), Error> {
    let sources = match &value.content {
        Content::List(items) => items.as_slice(),
        _ => std::slice::from_ref(value),
    };
    for source in sources.iter().rev() {
        let Content::Map(map) = &source.content else {
            return Err(Error::new(
                line,
                "<< merges only a map or a list of maps; for an ordinary key, put it in quotes",
            ));
        };
        into.extend(map.iter().map(|(key, node)| (key.clone(), Rc::clone(node))));
    }
    Ok(())
}
