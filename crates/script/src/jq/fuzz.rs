//! What holds for any text as a jq expression.

use serde_json::{Value, json};

use super::compile;
use super::plain::Plain;

pub fn check(bytes: &[u8]) {
    let Ok(expression) = str::from_utf8(bytes) else { return };
    let Some(plain) = Plain::parse(expression).filter(|_| compile::check_size(expression).is_ok()) else { return };
    assert!(compile::on_deep_stack(|| compile::compile(expression).map(drop)).is_ok(), "jq refuses what we take");
    let document = json!({"a": [{"b": 1}, {"c.d": null}, "e"], "b": {"a": []}});
    for place in plain.places(&document).unwrap_or_default() {
        let found = place.iter().try_fold(&document, |value, step| match value {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => value.get(step),
        });
        assert!(found.is_some(), "{place:?}");
    }
}

#[cfg(test)]
#[path = "../../../../fuzz/replay.rs"]
mod replay;
