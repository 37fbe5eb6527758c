//! A request that arrives as JSON, or as the words of an address.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Error;
use crate::schema::{Count, Field, Kind, Message};

impl Message {
    /// Refuses wrong types and, outside of stored objects, unknown keys. Null stands for unset.
    pub fn check(&self, json: &Value) -> Result<(), Error> {
        let keys = json.as_object().ok_or(Error::Mistyped { field: self.name, expected: "an object" })?;
        for (key, value) in keys.iter().filter(|(_, value)| !value.is_null()) {
            match (self.key(key), value) {
                (None, _) if self.is_stored => {}
                (None, _) => return Err(self.unknown()),
                (Some(field), _) if field.count != Count::Many => check(field, value)?,
                (Some(field), Value::Array(items)) => items.iter().try_for_each(|item| check(field, item))?,
                (Some(field), _) => return Err(Error::Mistyped { field: field.name, expected: "a list" }),
            }
        }
        Ok(())
    }

    /// Sets the field at a dotted path from its text, or adds to it if it is a list.
    pub fn assign(&self, json: &mut Value, path: &str, text: &str) -> Result<(), Error> {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        let field = self.key(name).ok_or_else(|| self.unknown())?;
        let mistyped = |expected| Error::Mistyped { field: field.name, expected };
        let slot = json.as_object_mut().ok_or(mistyped("in an object"))?.entry(name).or_insert(Value::Null);
        let value = match (field.kind, rest) {
            (Kind::Message(inner), _) if field.count != Count::Many => {
                if slot.is_null() {
                    *slot = json!({});
                }
                return inner.assign(slot, rest, text);
            }
            (Kind::Text | Kind::Bytes, "") => text.into(),
            (Kind::Integer, "") => text.parse::<i64>().map_err(|_| mistyped("a whole number"))?.into(),
            (Kind::Bool, "") => match text {
                "1" | "t" | "T" | "true" | "True" | "TRUE" => true.into(),
                "0" | "f" | "F" | "false" | "False" | "FALSE" => false.into(),
                _ => return Err(mistyped("true or false")),
            },
            (Kind::Time, "") => text.parse::<Timestamp>().map_err(|_| mistyped("a time"))?.to_string().into(),
            (Kind::Time, "seconds") => {
                let time = text.parse().ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
                time.ok_or(mistyped("a time"))?.to_string().into()
            }
            _ => return Err(mistyped("in the body")),
        };
        match slot {
            Value::Array(items) => items.push(value),
            _ if field.count == Count::Many => *slot = json!([value]),
            _ if slot.is_null() || *slot == "" || *slot == value => *slot = value,
            _ => return Err(Error::Conflicting(field.name)),
        }
        Ok(())
    }

    /// Whether the field may be given several times.
    pub fn repeats(&self, name: &str) -> bool {
        self.key(name).is_some_and(|field| field.count == Count::Many)
    }

    pub fn has(&self, name: &str) -> bool {
        self.key(name).is_some()
    }

    pub fn has_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    fn unknown(&self) -> Error {
        Error::Unknown { message: self.name, known: self.keys().iter().map(|field| field.name).collect() }
    }
}

fn check(field: &'static Field, value: &Value) -> Result<(), Error> {
    let (fits, expected) = match (field.kind, value) {
        (Kind::Message(inner) | Kind::Inline(inner), Value::Object(_)) => return inner.check(value),
        (Kind::Map(Message { fields: [_, of_value], .. }), Value::Object(entries)) => {
            (entries.values().all(|value| value.is_null() || check(of_value, value).is_ok()), "a map of its own type")
        }
        (Kind::Message(_) | Kind::Inline(_) | Kind::Map(_), _) => (false, "an object"),
        (Kind::Text | Kind::Bytes, _) => (value.is_string(), "a string"),
        (Kind::Time, _) => (value.as_str().is_some_and(|text| text.parse::<Timestamp>().is_ok()), "a time"),
        (Kind::Bool, _) => (value.is_boolean(), "true or false"),
        (Kind::Integer, _) => (value.is_i64(), "a whole number"),
        (Kind::IntOrString, _) => (value.is_i64() || value.is_string(), "a whole number or a string"),
        (Kind::Json, _) => (true, ""),
    };
    if fits { Ok(()) } else { Err(Error::Mistyped { field: field.name, expected }) }
}
