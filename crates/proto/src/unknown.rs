//! A client edits an object by reading it and sending it back, and protobuf has no room for what the schema lacks.

use std::cmp::Reverse;

use serde_json::Value;

use crate::schema::{Kind, Message};

impl Message {
    /// Gives `edited` the keys of `stored` that no client is sent, wherever what held them is still there: those that the
    /// schema lacks, and those that are false or empty, which protobuf cannot tell from absent.
    pub fn keep_unknown(&self, stored: &Value, edited: &mut Value) {
        let (Some(stored), Some(edited)) = (stored.as_object(), edited.as_object_mut()) else { return };
        for (key, old) in stored {
            match (self.key(key).map(|field| field.kind), old, edited.get_mut(key)) {
                (Some(Kind::Message(inner)), Value::Array(old), Some(Value::Array(new))) => inner.in_list(old, new),
                (Some(Kind::Message(inner)), _, Some(new)) => inner.keep_unknown(old, new),
                (_, _, None) if self.hides(key, old) => drop(edited.insert(key.clone(), old.clone())),
                _ => {}
            }
        }
    }

    /// What a client sees of it.
    fn seen(&self, json: &Value) -> Value {
        self.decode(&self.encode(json)).unwrap_or_default()
    }

    fn hides(&self, key: &str, value: &Value) -> bool {
        self.seen(&serde_json::json!({key: value}))[key].is_null()
    }

    /// An item is the stored one that looks the same. Those left over pair up in order if there are as many of each,
    /// and otherwise by their likeness.
    fn in_list(&self, stored: &[Value], edited: &mut [Value]) {
        let mut unpaired: Vec<(&Value, Value)> = stored.iter().map(|item| (item, self.seen(item))).collect();
        let mut changed = Vec::new();
        for item in edited {
            let seen = self.seen(item);
            match unpaired.iter().position(|(_, other)| *other == seen) {
                Some(place) => self.keep_unknown(unpaired.remove(place).0, item),
                None => changed.push(item),
            }
        }
        if changed.len() == unpaired.len() {
            return unpaired.into_iter().zip(changed).for_each(|((old, _), new)| self.keep_unknown(old, new));
        }
        let looks: Vec<Value> = changed.iter().map(|item| self.seen(item)).collect();
        let mut pairs: Vec<(usize, usize, usize)> = Vec::new();
        for (old, (_, one)) in unpaired.iter().enumerate() {
            let likenesses = looks.iter().map(|other| likeness(one, other)).enumerate();
            let closest = likenesses.rev().max_by_key(|(_, likeness)| *likeness);
            pairs.extend(closest.filter(|(_, likeness)| *likeness >= 50).map(|(new, likeness)| (likeness, old, new)));
        }
        pairs.sort_by_key(|(likeness, _, new)| (*new, Reverse(*likeness)));
        pairs.dedup_by_key(|(.., new)| *new);
        for (_, old, new) in pairs {
            self.keep_unknown(unpaired[old].0, changed[new]);
        }
    }
}

/// The percentage of the first's fields that are the same in the other.
fn likeness(one: &Value, other: &Value) -> usize {
    let Some(fields) = one.as_object().filter(|fields| !fields.is_empty()) else { return 0 };
    100 * fields.iter().filter(|(key, value)| other[key] == **value).count() / fields.len()
}
