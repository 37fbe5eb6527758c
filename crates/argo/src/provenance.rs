//! What follows for an object from what went into its render: secret values, and what a chart looked up.

use serde_json::Value;
use wharf_manifest::{GroupKind, Object, ObjectKey};
use wharf_source::{Looked, Secrets};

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

/// The objects that a chart asked for by name, and found. Some charts render an object only while it is absent, so
/// that one of these is missing from the render does not mean that Git dropped it.
pub fn found<'a>(
    looked: &'a [Looked],
    is_namespaced: &'a dyn Fn(&GroupKind) -> Option<bool>,
) -> impl Iterator<Item = ObjectKey> {
    let by_name = looked.iter().filter(|looked| looked.found && !looked.question.name.is_empty());
    by_name.map(|Looked { question, .. }| {
        let kind = GroupKind::new(question.api_version.split_once('/').map_or("", |(group, _)| group), &question.kind);
        kind.named(if is_namespaced(&kind) == Some(false) { "" } else { &question.namespace }, &question.name)
    })
}

pub fn refused(looked: &[Looked]) -> impl Iterator<Item = String> {
    looked.iter().filter_map(|Looked { question, forbidden, .. }| {
        let (kind, namespace, name) = (&question.kind, &question.namespace, &question.name);
        Some(format!("the chart's lookup of {kind} {namespace}/{name} finds nothing: {}", forbidden.as_ref()?))
    })
}
