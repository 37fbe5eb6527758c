//! The place of one field in an object, with list items named as server-side apply names them.

use std::fmt;

use serde_json::{Map, Value};

/// A scalar that names a list item. Unlike a JSON value it can be sorted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    Text(String),
    /// Anything else, as JSON text.
    Other(String),
}

impl Atom {
    pub fn of(value: &Value) -> Self {
        value.as_str().map_or_else(|| Self::Other(value.to_string()), |text| Self::Text(text.to_owned()))
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Other(json) => serde_json::from_str(json).unwrap_or_default(),
        }
    }

    fn is(&self, value: &Value) -> bool {
        match self {
            Self::Text(text) => value == text,
            Self::Other(_) => !value.is_string() && *self == Self::of(value),
        }
    }

    fn as_str(&self) -> &str {
        let (Self::Text(text) | Self::Other(text)) = self;
        text
    }
}

/// One step down from a map or a list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Field(String),
    /// The item of a keyed list that has these fields, which are sorted by name.
    Key(Box<[(String, Atom)]>),
    /// The item of a set that is this value.
    Value(Atom),
    /// An item of a list that has no keys.
    Index(usize),
}

impl Step {
    pub fn field(name: &str) -> Self {
        Self::Field(name.to_owned())
    }

    /// Whether this step names `item`. A manifest may leave out a key field that the server defaults: `protocol` is
    /// then TCP, and any other is taken to match.
    pub fn names(&self, item: &Value) -> bool {
        match self {
            Self::Key(key) => {
                key.iter().any(|(field, _)| item.get(field).is_some())
                    && key.iter().all(|(field, atom)| match item.get(field) {
                        Some(value) => atom.is(value),
                        None => field != "protocol" || atom.as_str() == "TCP",
                    })
            }
            Self::Value(atom) => atom.is(item),
            Self::Field(_) | Self::Index(_) => false,
        }
    }

    fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Index(index) => (*index < items.len()).then_some(*index),
            _ => items.iter().position(|item| self.names(item)),
        }
    }

    pub fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match (self, parent) {
            (Self::Field(name), Value::Object(map)) => map.get(name),
            (_, Value::Array(items)) => items.get(self.position(items)?),
            _ => None,
        }
    }

    fn get_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match (self, parent) {
            (Self::Field(name), Value::Object(map)) => map.get_mut(name),
            (_, Value::Array(items)) => self.position(items).and_then(|index| items.get_mut(index)),
            _ => None,
        }
    }

    /// The child, made first if it is absent. An index past the end cannot be made.
    fn make<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        if parent.is_null() {
            *parent = if matches!(self, Self::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
        }
        if self.get(parent).is_none() {
            match (self, &mut *parent) {
                (Self::Field(name), Value::Object(map)) => drop(map.insert(name.clone(), Value::Null)),
                (Self::Key(key), Value::Array(items)) => {
                    items.push(key.iter().map(|(field, atom)| (field.clone(), atom.to_json())).collect());
                }
                (Self::Value(atom), Value::Array(items)) => items.push(atom.to_json()),
                _ => {}
            }
        }
        self.get_mut(parent)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn of_fields(names: &[&str]) -> Self {
        Self(names.iter().map(|name| Step::field(name)).collect())
    }

    pub fn join(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    /// Whether one of the two lies at or under the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.starts_with(other) || other.starts_with(self)
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step.get(value))
    }

    /// Sets the value, making what leads to it.
    pub fn set(&self, root: &mut Value, value: Value) {
        if let Some(slot) = self.0.iter().try_fold(root, |parent, step| step.make(parent)) {
            *slot = value;
        }
    }

    /// Like `set`, but an index moves the later items up instead of replacing one.
    pub fn insert(&self, root: &mut Value, value: Value) {
        let Some((Step::Index(index), parents)) = self.0.split_last() else { return self.set(root, value) };
        if let Some(Value::Array(items)) = parents.iter().try_fold(root, |parent, step| step.get_mut(parent)) {
            items.insert((*index).min(items.len()), value);
        }
    }

    /// Removes the value. A key that a list repeats loses all of its items.
    pub fn remove(&self, root: &mut Value) {
        let Some((last, parents)) = self.0.split_last() else { return };
        match (last, parents.iter().try_fold(root, |parent, step| step.get_mut(parent))) {
            (Step::Field(name), Some(Value::Object(map))) => drop(map.remove(name)),
            (Step::Index(index), Some(Value::Array(items))) if *index < items.len() => drop(items.remove(*index)),
            (_, Some(Value::Array(items))) => items.retain(|item| !last.names(item)),
            _ => {}
        }
    }

    /// The same place as a jq path expression.
    pub fn to_jq(&self) -> String {
        let step = |step: &Step| match step {
            Step::Field(name) if is_word(name) => format!(".{name}"),
            Step::Field(name) => format!(".{}", Value::from(name.as_str())),
            Step::Index(index) => format!("[{index}]"),
            Step::Value(atom) => format!("[] | select(. == {}) | ", atom.to_json()),
            Step::Key(key) => {
                let known = key.iter().filter(|(field, _)| field != "protocol");
                let tests: Vec<_> = known.map(|(field, atom)| format!(".{field} == {}", atom.to_json())).collect();
                format!("[] | select({}) | ", tests.join(" and "))
            }
        };
        self.0.iter().map(step).collect::<String>().trim_end_matches(" | ").to_owned()
    }
}

fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `spec.containers[name=web].image`, or `metadata.labels["example.com/team"]`.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if !is_word(name) => write!(f, "[{name:?}]")?,
                Step::Field(name) if depth == 0 => f.write_str(name)?,
                Step::Field(name) => write!(f, ".{name}")?,
                Step::Key(key) => {
                    let fields: Vec<_> = key.iter().map(|(field, atom)| format!("{field}={}", atom.as_str())).collect();
                    write!(f, "[{}]", fields.join(","))?;
                }
                Step::Value(atom) => write!(f, "[={}]", atom.as_str())?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn port(number: u16, protocol: &str) -> Step {
        Step::Key([("port".into(), Atom::of(&json!(number))), ("protocol".into(), Atom::of(&json!(protocol)))].into())
    }

    #[test]
    fn a_missing_protocol_is_tcp() {
        let ports = json!([{"port": 53, "protocol": "UDP", "name": "udp"}, {"port": 53, "name": "tcp"}]);
        assert_eq!(port(53, "TCP").get(&ports).unwrap()["name"], "tcp");
        assert_eq!(port(53, "UDP").get(&ports).unwrap()["name"], "udp");
        assert_eq!(port(53, "SCTP").get(&ports), None);
    }

    #[test]
    fn set_makes_what_leads_to_the_field_and_remove_takes_only_it() {
        let item = Path::of_fields(&["spec", "ports"]).join(port(80, "TCP"));
        let name = item.join(Step::field("name"));
        let mut service = json!({});
        name.set(&mut service, json!("http"));
        assert_eq!(service, json!({"spec": {"ports": [{"port": 80, "protocol": "TCP", "name": "http"}]}}));
        item.remove(&mut service);
        assert_eq!(service, json!({"spec": {"ports": []}}));
        assert_eq!(name.to_string(), "spec.ports[port=80,protocol=TCP].name");
        assert_eq!(name.to_jq(), ".spec.ports[] | select(.port == 80) | .name");
    }

    #[test]
    fn a_path_through_a_scalar_changes_nothing() {
        let mut value = json!({"spec": 3});
        Path::of_fields(&["spec", "size"]).set(&mut value, json!(1));
        assert_eq!(value, json!({"spec": 3}));
    }
}
