//! Builds one document's tree from the parser's events.
//!
//! An alias shares the node that it names and is charged for what a copy would cost, so a document that would explode
//! is refused before anything is copied.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle, Tag};

use super::node::{Content, MAP_BYTES, Node, VALUE_BYTES};
use super::repair::Repair;
use super::scalar::Scalar;
use super::{Error, syntax};

/// Bounds all recursion over the result. The deepest definitions in use reach less than half of it.
const MAX_DEPTH: usize = 100;
/// Keys count too. A document's tree takes several times the memory of its JSON.
const MAX_VALUES: usize = 2_000_000;
const MAX_WRITTEN_MIB: usize = 512;
const MIB: usize = 1 << 20;

/// What a file may still cost. Its documents share it, or many small bombs would pass for one large.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    /// Bytes of memory, for what aliases repeat and for what is written out.
    aliased: usize,
    written: usize,
    /// Bytes of text that may be read again after repairs.
    reread: usize,
    /// A limit was passed, so to read on would only repeat the error.
    pub is_spent: bool,
    allowance: usize,
}

impl Budget {
    pub fn for_input(text: &str) -> Self {
        let allowance = text.len().saturating_mul(16).saturating_add(16 * MIB).min(256 * MIB);
        Self { aliased: allowance, written: MAX_WRITTEN_MIB * MIB, reread: allowance / 2, is_spent: false, allowance }
    }

    fn refuse(&mut self, line: usize, message: String) -> Error {
        self.is_spent = true;
        Error::new(line, message)
    }
}

/// Reads the one document of `text`, which starts on `first_line` of its file.
pub(super) fn read(text: &str, first_line: usize, budget: &mut Budget) -> Result<Rc<Node>, Error> {
    let mut text = syntax::prepare(text, first_line)?;
    loop {
        let mut builder = Builder::new(&text, first_line, *budget);
        let result = builder.document();
        let repaired = builder.repair.as_ref().and_then(|repair| repair.apply(&text));
        let Some((repaired, left)) = repaired.zip(budget.reread.checked_sub(text.len())) else {
            *budget = builder.budget;
            return result;
        };
        drop(builder);
        (text, budget.reread) = (repaired.into(), left);
    }
}

struct Builder<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    open_brackets: usize,
    values: usize,
    anchors: HashMap<usize, Rc<Node>>,
    budget: Budget,
    /// What would get past the error that ended the reading.
    repair: Option<Repair>,
}

type Step<'a> = (Event<'a>, usize);

impl<'a> Builder<'a> {
    fn new(text: &'a str, first_line: usize, budget: Budget) -> Self {
        let options = granit_parser::options! {
            block_scalar_eof_without_line_feed: true,
            block_scalar_indent_at_least_one: true,
            emit_anchor_events: true,
            emit_comments: false,
        };
        let events = Parser::new_from_str_with_options(text, options);
        let lines_before = first_line - 1;
        Self { text, events, lines_before, open_brackets: 0, values: 0, anchors: HashMap::new(), budget, repair: None }
    }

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
            let (event, span) = result.map_err(|error| {
                self.repair = Repair::for_error(&error, self.text, self.open_brackets > 0);
                syntax::explain(&error, self.text, self.lines_before)
            })?;
            let line = self.lines_before + span.start.line();
            match &event {
                Event::Anchor { name, .. } => {
                    syntax::check_anchor(name, line)?;
                    continue;
                }
                Event::SequenceStart { style, .. } | Event::MappingStart { style, .. }
                    if self.open_brackets > 0 || *style == StructureStyle::Flow =>
                {
                    self.open_brackets += 1;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    self.open_brackets = self.open_brackets.saturating_sub(1)
                }
                _ if self.open_brackets > 0 => self.repair = Repair::for_event(&event, &span, self.text),
                _ => {}
            }
            if self.repair.is_some() {
                return Err(Error::new(line, "this text is ambiguous; put it in quotes"));
            }
            return Ok(Some((event, line)));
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
        self.values += 1;
        if self.values > MAX_VALUES {
            let message = format!("this document passes the limit of {MAX_VALUES} keys and values; split it with ---");
            return Err(self.budget.refuse(line, message));
        }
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
        let too_large = || format!("the file's content passes the limit of {MAX_WRITTEN_MIB} MiB in memory; split it");
        self.budget.written =
            self.budget.written.checked_sub(cost).ok_or_else(|| self.budget.refuse(line, too_large()))?;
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
        let mib = self.budget.allowance / MIB;
        let explodes = || format!("the aliases in this file expand past the limit of {mib} MiB; use fewer of them");
        self.budget.aliased =
            self.budget.aliased.checked_sub(node.bytes).ok_or_else(|| self.budget.refuse(line, explodes()))?;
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
        return Err(Error::new(line, too_deep()));
    }
    Ok(())
}

pub(super) fn too_deep() -> String {
    format!("values are nested deeper than the limit of {MAX_DEPTH} levels; flatten them")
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
        (Some(("<<", _)), Some(tag)) => tag.original() == "!" || standard_name(tag).is_some_and(|name| name == "merge"),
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
