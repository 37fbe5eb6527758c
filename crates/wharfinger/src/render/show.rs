//! What is shown of a render.

use std::collections::BTreeMap;

use serde_json::Value;
use wharf_argo::is_confidential;
use wharf_manifest::redact;
use wharf_source::{Document, Rendered};

use super::place::Place;

/// The objects, and how many of them have something masked.
pub fn objects(rendered: Rendered, show_secrets: bool) -> (Vec<Value>, usize) {
    let mut masked = 0;
    let shown = |Document { object, .. }| {
        let shown = match show_secrets {
            true => return object.into_json(),
            false if is_confidential(&object, &rendered.secrets) => redact::confidential(object.clone()),
            false => redact::object(object.clone()),
        };
        masked += usize::from(shown != object);
        shown.into_json()
    };
    (rendered.documents.into_iter().map(shown).collect(), masked)
}

pub fn repeats(rendered: &Rendered, place: &Place) -> impl Iterator<Item = String> {
    let at = |Document { file, line, .. }: &Document| {
        place.show(file) + &line.map(|line| format!(":{line}")).unwrap_or_default()
    };
    let mut seen = BTreeMap::new();
    rendered.documents.iter().filter(|document| !document.object.name().is_empty()).filter_map(move |document| {
        let key = document.object.key();
        let earlier = seen.insert(key.clone(), document)?;
        Some(format!("{key} is declared in {} and again in {}, which wins", at(earlier), at(document)))
    })
}
