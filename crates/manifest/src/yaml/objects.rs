//! From documents to objects: Lists are flattened, and what identifies an object is checked.

use super::node::{Content, Node};
use super::scalar::Scalar;
use super::{Error, Located, MAX_ERRORS, MAX_OBJECTS};
use crate::Object;

#[derive(Default)]
pub(super) struct Found {
    pub objects: Vec<Located>,
    pub errors: Vec<Error>,
    has_too_many: bool,
}

#[derive(Clone, Copy, Default)]
struct Type<'a> {
    api_version: &'a str,
    kind: &'a str,
}

impl Found {
    pub fn is_full(&self) -> bool {
        self.has_too_many || self.errors.len() >= MAX_ERRORS
    }

    pub fn add_document(&mut self, document: &Node) {
        if !document.is_null() {
            self.add(document, Type::default());
        }
    }

    /// The items of a `ConfigMapList` may leave their type to the list, which is then `implied`.
    fn add(&mut self, node: &Node, implied: Type<'_>) {
        if self.is_full() {
            return;
        }
        if self.objects.len() == MAX_OBJECTS {
            self.has_too_many = true;
            let message =
                format!("this passes the limit of {MAX_OBJECTS} objects for one app; split it into several apps");
            return self.errors.push(Error::new(node.line, message));
        }
        let Content::Map(_) = node.content else {
            let cure = "write each object as a map with apiVersion, kind and metadata, and part them with ---";
            return self.errors.push(Error::new(node.line, format!("this is {}, not an object; {cure}", shape(node))));
        };
        let before = self.errors.len();
        let is_untyped = field(node, "apiVersion").is_none() && field(node, "kind").is_none();
        let own = match node.get("kind").and_then(Node::text) {
            // A plain List implies nothing for its items, so it needs no version.
            Some("List") if node.get("items").is_some() => Type { api_version: "", kind: "List" },
            _ if is_untyped && !implied.kind.is_empty() => implied,
            _ => self.type_of(node),
        };
        if let Some(items) = node.get("items") {
            return self.add_list(own, items);
        }
        self.check_metadata(node);
        if self.errors.len() == before {
            let mut object = Object::new(node.to_json());
            object.set(&["apiVersion"], own.api_version);
            object.set(&["kind"], own.kind);
            self.objects.push(Located { object, line: node.line });
        }
    }

    fn add_list(&mut self, list: Type<'_>, items: &Node) {
        let message = match (list.kind.strip_suffix("List"), &items.content) {
            (Some(kind), Content::List(items)) => {
                return items.iter().for_each(|item| self.add(item, Type { kind, ..list }));
            }
            (Some(_), Content::Scalar(Scalar::Null)) => return,
            (Some(_), _) => "items must be a list of objects",
            (None, _) => "only a List has items at the top, and kubectl would drop this object; check the indentation",
        };
        self.errors.push(Error::new(items.line, message));
    }

    fn type_of<'a>(&mut self, node: &'a Node) -> Type<'a> {
        let mut required = |name: &str, example: &str| {
            let text = field(node, name).and_then(Node::text).unwrap_or_default();
            if text.is_empty() {
                let line = node.get(name).unwrap_or(node).line;
                self.errors
                    .push(Error::new(line, format!("{name} is missing; add a line such as `{name}: {example}`")));
            }
            text
        };
        let own = Type { api_version: required("apiVersion", "v1"), kind: required("kind", "ConfigMap") };
        if own.api_version.matches('/').count() > 1 || own.api_version.ends_with('/') {
            let line = node.get("apiVersion").unwrap_or(node).line;
            self.errors.push(Error::new(line, "apiVersion must be a version, or a group and a version as in apps/v1"));
        }
        own
    }

    fn check_metadata(&mut self, node: &Node) {
        let metadata = |name: &str| field(node.get("metadata")?, name);
        let is_given = |name: &str| metadata(name).is_some_and(|value| value.text() != Some(""));
        if !is_given("name") && !is_given("generateName") {
            let line = node.get("metadata").unwrap_or(node).line;
            self.errors.push(Error::new(line, "metadata.name is missing; give the object a name"));
        }
        for name in ["name", "generateName", "namespace"] {
            self.errors.extend(metadata(name).and_then(|value| not_text(value, || format!("metadata.{name}"))));
        }
        for name in ["labels", "annotations"] {
            let Some(node) = metadata(name) else { continue };
            match &node.content {
                Content::Map(map) => self.errors.extend(
                    map.iter().filter_map(|(key, value)| not_text(value, || format!("metadata.{name}[{key:.320}]"))),
                ),
                _ => {
                    let message = format!("metadata.{name} is {}; write it as lines of `key: value`", shape(node));
                    self.errors.push(Error::new(node.line, message));
                }
            }
        }
    }
}

/// To Kubernetes, null is the same as absent.
fn field<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    node.get(name).filter(|value| !value.is_null())
}

fn not_text(value: &Node, path: impl Fn() -> String) -> Option<Error> {
    let message = || format!("{} is {}, but must be text; put it in quotes", path(), shape(value));
    (value.text().is_none() && !value.is_null()).then(|| Error::new(value.line, message()))
}

fn shape(node: &Node) -> &'static str {
    match node.content {
        Content::Map(_) => "a map",
        Content::List(_) => "a list",
        Content::Scalar(Scalar::Null) => "null",
        Content::Scalar(Scalar::Bool(_)) => "a boolean",
        Content::Scalar(Scalar::Text(_)) => "text",
        Content::Scalar(_) => "a number",
    }
}

/// One of an object's three keys at the top is enough, in any letter case, as a mistake may have cost the other two.
/// So is bare text, which is what missing spaces after the colons make of a manifest.
pub(super) fn resembles_manifest(document: &Node) -> bool {
    let has_key = |node: &Node| match &node.content {
        Content::Map(map) => {
            // A comment in JSON sticks to the front of the next key, which keeps its quotes.
            let mut names =
                map.keys().map(|key| key.rsplit('"').nth(1).filter(|_| key.starts_with('/')).unwrap_or(key));
            names.any(|name| ["apiVersion", "kind", "metadata"].iter().any(|ours| name.eq_ignore_ascii_case(ours)))
        }
        _ => false,
    };
    match &document.content {
        Content::Scalar(_) => !document.is_null(),
        Content::List(items) => items.iter().any(|item| has_key(item)),
        Content::Map(_) => has_key(document) || document.get("items").is_some_and(resembles_manifest),
    }
}
