//! What follows for an object from what a chart looked up.

use wharf_manifest::{GroupKind, ObjectKey};
use wharf_source::Looked;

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
