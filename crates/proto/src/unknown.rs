//! A client edits an object by reading it and sending it back, and protobuf has no room for what the schema lacks.

use serde_json::Value;

use crate::schema::{Kind, Message};

impl Message {
    /// Gives `edited` the keys of `stored` that the schema lacks, wherever what held them is still there.
    pub fn keep_unknown(&self, stored: &Value, edited: &mut Value) {
        let (Some(stored), Some(edited)) = (stored.as_object(), edited.as_object_mut()) else { return };
        for (key, old) in stored {
            match (self.key(key).map(|field| field.kind), old, edited.get_mut(key)) {
                (None, _, None) => drop(edited.insert(key.clone(), old.clone())),
                (Some(Kind::Message(inner)), Value::Array(old), Some(Value::Array(new))) => inner.in_list(old, new),
                (Some(Kind::Message(inner)), _, Some(new)) => inner.keep_unknown(old, new),
                // It seemed empty to the client, which therefore left it out.
                (Some(Kind::Message(inner)), Value::Object(keys), None) if !keys.is_empty() && self.hides(key, old) => {
                    let mut new = Value::Object(serde_json::Map::new());
                    inner.keep_unknown(old, &mut new);
                    edited.insert(key.clone(), new);
                }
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

    /// An item is the stored one that looks the same. Those left over pair up in order, if there are as many of each.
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
            for ((old, _), new) in unpaired.into_iter().zip(changed) {
                self.keep_unknown(old, new);
            }
        }
    }
}
