//! Text with places for an object's values, such as `{label:strimzi.io/cluster}-{spec.pools[].name}`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use wharf_manifest::Object;

/// One template gives no more texts than this, however long the object's lists are.
const MOST_TEXTS: usize = 64;

/// Filling a template takes time by the square of its length, for every object.
const MOST_BYTES: usize = 500;

pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Text(String),
    Variable(String),
    Field(Field),
}

/// A path into an object: `spec.volumes[].name`, `subjects[0].namespace`, `label:app`, or `name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Field(Vec<Hop>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Hop {
    Name(String),
    Index(usize),
    Each,
}

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let names = |names: &[&str]| Ok(Self(names.iter().map(|name| Hop::Name((*name).to_owned())).collect()));
        match text.split_once(':') {
            Some(("label", key)) => return names(&["metadata", "labels", key]),
            Some(("annotation", key)) => return names(&["metadata", "annotations", key]),
            _ if matches!(text.as_str(), "name" | "namespace" | "uid") => return names(&["metadata", &text]),
            _ => {}
        }
        let fault = || format!("{text:?} is not a path such as spec.volumes[].name or data[tls.crt]");
        let mut hops = Vec::new();
        for piece in text.split_inclusive(']') {
            let (dotted, subscript) = match piece.split_once('[') {
                Some((dotted, rest)) => (dotted, Some(rest.strip_suffix(']').ok_or_else(fault)?)),
                None if piece.ends_with(']') => return Err(fault()),
                None => (piece, None),
            };
            hops.extend(dotted.split('.').filter(|name| !name.is_empty()).map(|name| Hop::Name(name.to_owned())));
            hops.extend(subscript.map(|inside| match inside.parse() {
                Ok(index) => Hop::Index(index),
                Err(_) if inside.is_empty() => Hop::Each,
                Err(_) => Hop::Name(inside.to_owned()),
            }));
        }
        if hops.is_empty() { Err(fault()) } else { Ok(Self(hops)) }
    }
}

impl Field {
    pub fn values<'a>(&self, object: &'a Object) -> Vec<&'a Value> {
        let hop = |values: Vec<&'a Value>, hop: &Hop| match hop {
            Hop::Name(name) => values.into_iter().filter_map(|value| value.get(name)).collect(),
            Hop::Index(index) => values.into_iter().filter_map(|value| value.get(index)).collect(),
            Hop::Each => values.into_iter().filter_map(Value::as_array).flatten().take(MOST_TEXTS).collect(),
        };
        self.0.iter().fold(vec![object.json()], hop)
    }

    pub fn needs_body(&self) -> bool {
        !matches!(self.0.first(), Some(Hop::Name(name)) if matches!(name.as_str(), "metadata" | "kind" | "apiVersion"))
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("a template may have at most {MOST_BYTES} characters"));
        }
        let (mut parts, mut rest) = (Vec::new(), text.as_str());
        while let Some((before, after)) = rest.split_once('{') {
            let (inside, after) = after.split_once('}').ok_or(format!("{text:?} has a {{ that is not closed"))?;
            parts.extend((!before.is_empty()).then(|| Part::Text(before.to_owned())));
            parts.push(match inside.trim().strip_prefix('$') {
                Some(name) => Part::Variable(name.to_owned()),
                None => Part::Field(inside.trim().to_owned().try_into()?),
            });
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| Part::Text(rest.to_owned())));
        Ok(Self(parts))
    }
}

impl Template {
    /// A text for each combination of values; none if a place has no value.
    pub fn texts(&self, object: &Object, variables: &Variables) -> Vec<String> {
        let choices = |part: &Part| match part {
            Part::Text(text) => vec![text.clone()],
            Part::Variable(name) => variables.get(name).cloned().into_iter().collect(),
            Part::Field(field) => field.values(object).into_iter().filter_map(scalar).collect(),
        };
        combinations(self.0.iter().map(choices)).iter().map(|parts| parts.concat()).collect()
    }

    /// Whether each place has a value of any type that is not empty.
    pub fn is_present(&self, object: &Object, variables: &Variables) -> bool {
        let is_set =
            |value: &&Value| !value.is_null() && *value != "" && value.as_object().is_none_or(|map| !map.is_empty());
        self.0.iter().all(|part| match part {
            Part::Text(_) => true,
            Part::Variable(name) => variables.contains_key(name),
            Part::Field(field) => field.values(object).iter().any(is_set),
        })
    }

    /// The text, if it has no places.
    pub fn literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    pub fn needs_body(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Field(field) if field.needs_body()))
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| if let Part::Variable(name) = part { Some(name.as_str()) } else { None })
    }
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Every way to take one from each list.
pub fn combinations(lists: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    lists.fold(vec![Vec::new()], |heads, list| {
        let longer = heads
            .iter()
            .flat_map(|head| list.iter().map(move |last| [head.as_slice(), std::slice::from_ref(last)].concat()));
        longer.take(MOST_TEXTS).collect()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn texts(template: &str) -> Result<Vec<String>, String> {
        let spec = json!({"pools": [{"name": "x"}, {"name": "y"}], "id": 7, "a.b": "dotted"});
        let object = Object::new(json!({"metadata": {"name": "db", "labels": {"a.io/b": "c"}}, "spec": spec}));
        Ok(Template::try_from(template.to_owned())?.texts(&object, &[("v".to_owned(), "w".to_owned())].into()))
    }

    #[test]
    fn places_are_filled_and_lists_multiply() {
        assert_eq!(texts("{name}-{spec.pools[].name}").unwrap(), ["db-x", "db-y"]);
        assert_eq!(
            texts("{label:a.io/b} {spec.pools[1].name} {spec.id} {spec[a.b]} {$v}").unwrap(),
            ["c y 7 dotted w"]
        );
        assert!(texts("{name}-{label:absent}").unwrap().is_empty());
        assert!(["{name", "{}", "{spec[0}", "{spec]}"].iter().all(|template| texts(template).is_err()));
    }
}
