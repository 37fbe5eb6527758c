//! Sets of fields, as `metadata.managedFields` holds them.
//!
//! The union of an object's sets is also its *shape*: it shows which lists are keyed, by what, and which maps are
//! replaced whole. That is all the schema that we need.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::object::Object;
use crate::path::{Atom, Path, Step};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldSet {
    member: bool,
    /// Sorted by step. Most nodes have one or two, for which a map would take ten times the memory.
    children: Vec<(Step, FieldSet)>,
}

static EMPTY: FieldSet = FieldSet { member: false, children: Vec::new() };

impl FieldSet {
    /// Of children with the same step, the last counts.
    fn new(member: bool, mut children: Vec<(Step, Self)>) -> Self {
        if !children.is_sorted_by(|a, b| a.0 < b.0) {
            children = BTreeMap::from_iter(children).into_iter().collect();
        }
        children.shrink_to_fit();
        Self { member, children }
    }

    fn position(&self, step: &Step) -> Result<usize, usize> {
        self.children.binary_search_by(|(known, _)| known.cmp(step))
    }

    /// Reads the `FieldsV1` format. Keys that it does not know are skipped.
    pub fn from_json(json: &Value) -> Self {
        let Some(map) = json.as_object() else { return Self::default() };
        let child = |value: &Value| {
            let set = Self::from_json(value);
            Self { member: set.member || set.children.is_empty(), ..set }
        };
        let children = map.iter().filter_map(|(key, value)| Some((parse_step(key)?, child(value)))).collect();
        Self::new(map.contains_key("."), children)
    }

    /// Writes the `FieldsV1` format.
    pub fn to_json(&self) -> Value {
        let own = (self.member && !self.children.is_empty()).then(|| (".".to_owned(), Value::Object(Map::new())));
        self.children.iter().map(|(step, child)| (print_step(step), child.to_json())).chain(own).collect()
    }

    /// The fields that `value` sets, at the grain of `shape`.
    pub fn of(value: &Value, shape: &Self) -> Self {
        let children: Vec<(Step, Self)> = match value {
            _ if shape.is_leaf() => Vec::new(),
            Value::Object(map) => {
                let child = |step: Step, value| {
                    let fields = Self::of(value, shape.child(&step));
                    (step, fields)
                };
                map.iter().map(|(name, value)| child(Step::field(name), value)).collect()
            }
            Value::Array(items) => {
                let child =
                    |step: Step, item| (step.clone(), Self { member: true, ..Self::of(item, shape.child(&step)) });
                items.iter().filter_map(|item| Some(child(shape.step_for(item)?, item))).collect()
            }
            _ => Vec::new(),
        };
        Self::new(children.is_empty(), children)
    }

    /// The union of everybody's fields on `object`.
    pub fn shape_of(object: &Object) -> Self {
        managers(object).map(|entry| entry.fields()).collect()
    }

    pub fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    /// Whether the set holds this very field, not just fields below it.
    pub fn is_member(&self) -> bool {
        self.member
    }

    /// In a shape: a scalar, or a map or list that is only ever replaced whole.
    pub fn is_leaf(&self) -> bool {
        self.member && self.children.is_empty()
    }

    pub fn children(&self) -> impl Iterator<Item = (&Step, &Self)> {
        self.children.iter().map(|(step, child)| (step, child))
    }

    /// The part below `step`, which may be empty.
    pub fn child(&self, step: &Step) -> &Self {
        self.position(step).map_or(&EMPTY, |index| &self.children[index].1)
    }

    pub fn at(&self, path: &Path) -> &Self {
        path.0.iter().fold(self, Self::child)
    }

    /// Whether the set holds `path`, a field below it, or a leaf above it.
    pub fn touches(&self, path: &Path) -> bool {
        !self.at(path).is_empty() || self.leaf_above(path).is_some()
    }

    /// The leaf that `path` leads into, if it does.
    pub fn leaf_above(&self, path: &Path) -> Option<Path> {
        let mut node = self;
        for (depth, step) in path.0.iter().enumerate() {
            if node.is_leaf() {
                return Some(Path(path.0[..depth].to_vec()));
            }
            node = node.child(step);
        }
        None
    }

    /// Whether the set holds `path` or a field above it.
    pub fn covers(&self, path: &Path) -> bool {
        self.member
            || path.0.iter().try_fold(self, |node, step| Some(node.child(step)).filter(|node| !node.member)).is_none()
    }

    pub fn insert(&mut self, path: &Path) {
        let mut node = self;
        for step in &path.0 {
            let index = node.position(step).unwrap_or_else(|index| {
                node.children.insert(index, (step.clone(), Self::default()));
                index
            });
            node = &mut node.children[index].1;
        }
        node.member = true;
    }

    pub fn extend(&mut self, other: Self) {
        let mut added = Vec::new();
        for (step, child) in other.children {
            match self.position(&step) {
                Ok(index) => self.children[index].1.extend(child),
                Err(_) => added.push((step, child)),
            }
        }
        self.children.append(&mut added);
        *self = Self::new(self.member || other.member, std::mem::take(&mut self.children));
    }

    /// The fields of this set that `other` does not list.
    pub fn without(&self, other: &Self) -> Self {
        let rest = self.children().map(|(step, child)| (step, child.without(other.child(step))));
        let rest = rest.filter(|(_, child)| !child.is_empty()).map(|(step, child)| (step.clone(), child));
        Self::new(self.member && other.is_empty(), rest.collect())
    }

    /// The paths that have nothing below them.
    pub fn leaves(&self) -> Vec<Path> {
        let below = |(step, child): (&Step, &Self)| {
            let tails = if child.is_leaf() { vec![Path::default()] } else { child.leaves() };
            tails.into_iter().map(|tail| Path([step.clone()].into_iter().chain(tail.0).collect())).collect::<Vec<_>>()
        };
        self.children().flat_map(below).collect()
    }

    /// In the shape of a list: the step that names `item`, unless the list has no keys.
    pub fn step_for(&self, item: &Value) -> Option<Step> {
        match &self.children.first()?.0 {
            Step::Value(_) => Some(Step::Value(Atom::of(item))),
            Step::Key(sample) => Some(
                self.children().map(|(step, _)| step).find(|step| step.names(item)).cloned().unwrap_or_else(|| {
                    let default = |field: &str| (field == "protocol").then(|| Atom::Text("TCP".into()));
                    let part =
                        |field: &String| Some((field.clone(), item.get(field).map(Atom::of).or(default(field))?));
                    Step::Key(sample.iter().map(|(field, _)| field).filter_map(part).collect())
                }),
            ),
            Step::Field(_) | Step::Index(_) => None,
        }
    }

    /// In a shape: the path of the field of `root` that `segments` reach, with indices turned into keys.
    pub fn locate(&self, root: &Value, segments: &[String]) -> Option<Path> {
        let (mut path, mut value, mut shape) = (Path::default(), root, self);
        for segment in segments {
            let (step, child) = match value {
                Value::Array(items) => {
                    let index = segment.parse().ok()?;
                    let item = items.get(index)?;
                    (shape.step_for(item).unwrap_or(Step::Index(index)), item)
                }
                _ => (Step::field(segment), value.get(segment)?),
            };
            (value, shape) = (child, shape.child(&step));
            path.0.push(step);
        }
        Some(path)
    }
}

impl FromIterator<Self> for FieldSet {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        let mut union = Self::default();
        sets.into_iter().for_each(|set| union.extend(set));
        union
    }
}

fn parse_step(key: &str) -> Option<Step> {
    match key.split_once(':')? {
        ("f", name) => Some(Step::field(name)),
        ("i", index) => index.parse().ok().map(Step::Index),
        ("v", json) => serde_json::from_str(json).ok().map(|value| Step::Value(Atom::of(&value))),
        ("k", json) => {
            let key: BTreeMap<String, Value> = serde_json::from_str(json).ok()?;
            Some(Step::Key(key.into_iter().map(|(field, value)| (field, Atom::of(&value))).collect()))
        }
        _ => None,
    }
}

fn print_step(step: &Step) -> String {
    match step {
        Step::Field(name) => format!("f:{name}"),
        Step::Index(index) => format!("i:{index}"),
        Step::Value(atom) => format!("v:{}", atom.to_json()),
        Step::Key(key) => format!("k:{}", key.iter().map(|(field, atom)| (field, atom.to_json())).collect::<Value>()),
    }
}

/// One entry of `metadata.managedFields`.
#[derive(Clone, Copy)]
pub struct Manager<'a>(&'a Value);

impl<'a> Manager<'a> {
    pub fn name(self) -> &'a str {
        self.0["manager"].as_str().unwrap_or_default()
    }

    /// Whether the entry comes from a server-side apply.
    pub fn applied(self) -> bool {
        self.0["operation"] == "Apply"
    }

    /// `status` or `scale`; empty for a write to the object itself.
    pub fn subresource(self) -> &'a str {
        self.0["subresource"].as_str().unwrap_or_default()
    }

    /// Whether `name` wrote this entry, to the object itself.
    pub fn is(self, name: &str) -> bool {
        self.name() == name && self.subresource().is_empty()
    }

    pub fn fields(self) -> FieldSet {
        FieldSet::from_json(self.raw_fields())
    }

    /// Whether its fields hold the one under this path of names.
    pub fn owns(self, path: &[&str]) -> bool {
        let node = path.iter().try_fold(self.raw_fields(), |node, name| node.get(format!("f:{name}")));
        node.map(FieldSet::from_json).is_some_and(|below| below.member || below.children.is_empty())
    }

    pub fn raw_fields(self) -> &'a Value {
        &self.0["fieldsV1"]
    }

    pub fn json(self) -> &'a Value {
        self.0
    }
}

pub fn managers(object: &Object) -> impl Iterator<Item = Manager<'_>> {
    object.items(&["metadata", "managedFields"]).iter().map(Manager)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn service_fields() -> Value {
        json!({"f:metadata": {"f:finalizers": {".": {}, "v:\"a/b\"": {}}}, "f:spec": {
            "f:selector": {},
            "f:ports": {"k:{\"port\":80,\"protocol\":\"TCP\"}": {".": {}, "f:port": {}, "f:name": {}}},
        }})
    }

    fn printed(set: &FieldSet) -> Vec<String> {
        set.leaves().iter().map(Path::to_string).collect()
    }

    #[test]
    fn the_format_survives_a_round_trip() {
        assert_eq!(FieldSet::from_json(&service_fields()).to_json(), service_fields());
        assert!(FieldSet::from_json(&json!({})).is_empty());
    }

    #[test]
    fn the_order_in_which_fields_come_does_not_matter() {
        let set = |names: &[&str]| {
            let mut set = FieldSet::default();
            names.iter().for_each(|name| set.insert(&Path::of_fields(&["data", name])));
            set
        };
        let union = FieldSet::from_iter([set(&["d", "b"]), set(&["c", "a", "b"])]);
        assert_eq!(union, set(&["a", "b", "c", "d"]));
        assert_eq!(printed(&union), ["data.a", "data.b", "data.c", "data.d"]);
    }

    #[test]
    fn a_manager_owns_the_members_of_its_set() {
        let entry = json!({"fieldsV1": service_fields()});
        let paths = [&["spec", "selector"][..], &["metadata", "finalizers"], &["spec"], &["spec", "selector", "app"]];
        assert_eq!(paths.map(|path| Manager(&entry).owns(path)), [true, true, false, false]);
    }

    #[test]
    fn a_manifest_is_cut_at_the_grain_of_the_shape() {
        let manifest = json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 443}], "ips": ["a", "b"]}});
        let set = FieldSet::of(&manifest, &FieldSet::from_json(&service_fields()));
        assert_eq!(printed(&set), ["spec.ips", "spec.ports[port=443,protocol=TCP].port", "spec.selector"]);
    }

    #[test]
    fn without_leaves_only_what_the_other_lacks() {
        let shape = FieldSet::from_json(&service_fields());
        let set = FieldSet::of(&json!({"spec": {"ports": [{"port": 80, "targetPort": 1}]}}), &shape);
        assert_eq!(printed(&set.without(&shape)), ["spec.ports[port=80,protocol=TCP].targetPort"]);
        assert!(shape.without(&shape).is_empty());
    }

    #[test]
    fn a_path_into_a_map_that_is_replaced_whole_is_noticed() {
        let shape = FieldSet::from_json(&service_fields());
        let selector = Path::of_fields(&["spec", "selector"]);
        assert_eq!(shape.leaf_above(&selector.join(Step::field("app"))), Some(selector.clone()));
        assert_eq!(shape.leaf_above(&selector), None);
    }
}
