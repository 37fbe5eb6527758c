//! The confidential values that went into a render, and how to find them again in what came out.

use std::collections::BTreeSet;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use wharf_manifest::Object;
use wharf_manifest::redact::MASK;

/// A shorter value counts only as a word of its own, or it would be found in nearly every text.
const SHORTEST_INSIDE_WORDS: usize = 6;

/// Each value as it is, line by line, escaped and in base64. `Debug` shows none.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    pub fn add(&mut self, value: &str) {
        let quoted = Value::from(value).to_string();
        let whole = [STANDARD.encode(value), quoted[1..quoted.len() - 1].to_owned(), value.to_owned()];
        // A line such as `}` gives nothing away.
        let lines = value.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
        if !value.trim().is_empty() {
            self.0.extend(whole.into_iter().chain(lines.map(str::to_owned)));
        }
    }

    /// Whether the text holds any of them.
    pub fn are_in(&self, text: &str) -> bool {
        self.places(text).next().is_some()
    }

    /// The text, with a mask in place of each of them.
    pub fn scrub(&self, text: &str) -> String {
        let mut places: Vec<_> = self.places(text).collect();
        places.sort_unstable();
        let (mut shown, mut done) = (String::new(), 0);
        for (start, end) in places {
            if start >= done {
                shown.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        shown + &text[done..]
    }

    fn places<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, usize)> + 'a {
        let found = self.0.iter().flat_map(|secret| text.match_indices(secret.as_str()));
        found.map(|(start, secret)| (start, start + secret.len())).filter(|&(start, end)| {
            end - start >= SHORTEST_INSIDE_WORDS
                || !(text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric))
        })
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_empty() { "(none)" } else { "(hidden)" })
    }
}

/// Names cannot be hidden, and a Secret's values are hidden anyway.
pub fn is_confidential(manifest: &Object, secrets: &Secrets) -> bool {
    let is_free = |field: &&String| !matches!(field.as_str(), "apiVersion" | "kind" | "metadata");
    let fields = manifest.json().as_object().into_iter().flatten();
    let body = fields.filter(|(field, _)| is_free(field) && !manifest.key().is_secret()).map(|(_, value)| value);
    let marks = ["labels", "annotations"].map(|field| manifest.at(&["metadata", field]));
    !secrets.is_empty() && body.chain(marks).any(|value| holds_any(value, secrets))
}

fn holds_any(value: &Value, secrets: &Secrets) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| holds_any(field, secrets)),
        Value::Array(items) => items.iter().any(|item| holds_any(item, secrets)),
        Value::String(text) => secrets.are_in(text),
        Value::Number(number) => secrets.are_in(&number.to_string()),
        Value::Null | Value::Bool(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_in_each_of_its_forms() {
        let mut secrets = Secrets::default();
        ["hunter2", "ter2-and-more", "ab", " ", "first\"\n  second\n}"].iter().for_each(|value| secrets.add(value));
        for (text, expected) in [
            ("xhunter2x aHVudGVyMg==", "x#x #"),
            ("hunter2-and-more!", "#!"),
            ("a table of ab, }", "a table of #, }"),
            ("got second", "got #"),
            (r#"got "first\"\n  second\n}""#, "got \"#\""),
        ] {
            assert_eq!(secrets.scrub(text), expected.replace('#', MASK));
        }
        assert!(secrets.are_in("ab") && !secrets.are_in("table"));
        assert_eq!(format!("{secrets:?}"), "(hidden)");
    }
}
