//! A document as a tree that knows its lines, and in which an alias shares the node that it names.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;

use super::scalar::Scalar;

/// About what a JSON value, and the smallest map with something in it, take in memory.
pub(super) const VALUE_BYTES: usize = 32;
pub(super) const MAP_BYTES: usize = 640;

pub(super) struct Node {
    pub line: usize,
    pub content: Content,
    /// The memory that it takes as JSON, and its levels, both with aliases expanded.
    pub bytes: usize,
    pub height: usize,
}

pub(super) enum Content {
    Scalar(Scalar),
    List(Vec<Rc<Node>>),
    Map(BTreeMap<String, Rc<Node>>),
}

impl Node {
    pub fn new(line: usize, content: Content) -> Rc<Self> {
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
