//! Keeps the values of Secrets, and the credentials in addresses, out of everything that people see.

use serde_json::Value;

use crate::LAST_APPLIED;
use crate::diff::Difference;
use crate::key::ObjectKey;
use crate::object::Object;
use crate::path::{Path, Step};

/// Stands for a value. Its length says nothing about the value's.
pub const MASK: &str = "++++++++";
/// Stands for a value that differs from the one that `MASK` stands for.
const OTHER_MASK: &str = "++++++++++++";

/// The field in which the objects of a group name a repository.
fn url_field(group: &str) -> Option<&'static str> {
    match group {
        "argoproj.io" => Some("repoURL"),
        "source.toolkit.fluxcd.io" => Some("url"),
        _ => None,
    }
}

fn secret_places() -> [Path; 3] {
    [&["data"][..], &["stringData"], &["metadata", "annotations", LAST_APPLIED]].map(Path::of_fields)
}

/// The object, with a Secret's values masked and its keys in place, and with no credentials in an app's addresses.
pub fn object(mut object: Object) -> Object {
    if object.kind().eq_ignore_ascii_case("Secret") {
        // No server may have checked it, so its values could lie under a misspelt field.
        let is_harmless = |field: &str| ["apiVersion", "kind", "metadata", "type", "immutable"].contains(&field);
        let fields = object.json_mut().as_object_mut().into_iter().flatten();
        fields.filter(|(field, _)| !is_harmless(field)).for_each(|(_, value)| *value = mask(value, MASK));
    } else if !url_field(object.group()).is_some_and(|field| strip_urls(object.json_mut(), field, false)) {
        return object;
    }
    if object.annotation(LAST_APPLIED).is_some() {
        object.set(&["metadata", "annotations", LAST_APPLIED], MASK);
    }
    object
}

/// For an object of any kind into which secret values were rendered: only what says which object it is stays.
pub fn confidential(mut object: Object) -> Object {
    if let Some(fields) = object.json_mut().as_object_mut() {
        for (field, value) in fields.iter_mut().filter(|(field, _)| !matches!(field.as_str(), "apiVersion" | "kind")) {
            match value.as_object_mut().filter(|_| field == "metadata") {
                Some(metadata) => {
                    let free =
                        metadata.iter_mut().filter(|(name, _)| matches!(name.as_str(), "labels" | "annotations"));
                    free.for_each(|(_, value)| mask_leaves(value, MASK));
                }
                None => mask_leaves(value, MASK),
            }
        }
    }
    object
}

/// The same, for one of its differences.
pub fn confidential_difference(difference: &mut Difference) {
    let after = if difference.before.is_some() { OTHER_MASK } else { MASK };
    difference.before.iter_mut().for_each(|value| mask_leaves(value, MASK));
    difference.after.iter_mut().for_each(|value| mask_leaves(value, after));
}

fn mask_leaves(value: &mut Value, with: &str) {
    match value {
        Value::Object(map) => map.values_mut().for_each(|field| mask_leaves(field, with)),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_leaves(item, with)),
        leaf => *leaf = with.into(),
    }
}

/// The address without credentials.
///
/// All up to the last `@` goes, so that a password with an unescaped `/` stays hidden too, and so does a query, where
/// tokens travel. The user of an SSH address, such as `git`, is no secret and stays.
pub fn url(url: &str) -> String {
    let url = url.trim();
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let is_http = scheme.to_ascii_lowercase().contains("http");
    let rest = match rest.rsplit_once('@') {
        Some((user, after)) if is_http || user.contains(':') => after,
        _ => rest,
    };
    format!("{scheme}{}", rest.split('?').next().unwrap_or_default())
}

/// Takes the credentials out of every field called `url_field`, and tells whether there were any.
fn strip_urls(value: &mut Value, url_field: &str, is_url: bool) -> bool {
    match value {
        Value::String(text) if is_url => {
            let shown = url(text);
            std::mem::replace(text, shown).trim() != text
        }
        Value::Array(items) => items.iter_mut().fold(false, |found, item| strip_urls(item, url_field, false) | found),
        Value::Object(map) => {
            map.iter_mut().fold(false, |found, (name, field)| strip_urls(field, url_field, name == url_field) | found)
        }
        _ => false,
    }
}

/// The difference, still showing that a Secret's value changed, but not from what or to what.
pub fn difference(key: &ObjectKey, mut difference: Difference) -> Difference {
    if let Some(field) = url_field(&key.group) {
        let is_url = difference.path.0.last() == Some(&Step::field(field));
        for value in difference.before.iter_mut().chain(&mut difference.after) {
            strip_urls(value, field, is_url);
        }
    }
    if !key.is_secret() || !secret_places().iter().any(|place| place.overlaps(&difference.path)) {
        return difference;
    }
    let after = if difference.before.is_some() { OTHER_MASK } else { MASK };
    Difference {
        before: difference.before.map(|value| mask(&value, MASK)),
        after: difference.after.map(|value| mask(&value, after)),
        path: difference.path,
    }
}

fn mask(value: &Value, with: &str) -> Value {
    value.as_object().map_or_else(|| with.into(), |map| map.keys().map(|key| (key, with)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{FieldSet, diff};

    fn secret(value: &str) -> Object {
        let metadata = json!({"name": "login", "labels": {"team": "a"}, "annotations": {LAST_APPLIED: value}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": value}, "stringData": value})
            .into()
    }

    #[test]
    fn no_value_survives_in_an_object_or_a_diff() {
        let shown = object(secret("llama")).into_json();
        assert_eq!((&shown["data"], &shown["metadata"]["labels"]), (&json!({"key": MASK}), &json!({"team": "a"})));
        let found = diff(secret("llama").json(), secret("alpaca").json(), &FieldSet::default());
        let masked: Vec<_> = found.into_iter().map(|found| difference(&secret("").key(), found)).collect();
        assert_eq!(masked.len(), 3);
        assert!(masked.iter().all(|found| found.before != found.after));
        let text = format!("{shown}{masked:?}");
        assert!(!text.contains("llama") && !text.contains("alpaca"), "{text}");
    }

    #[test]
    fn a_misspelt_field_of_a_secret_is_masked_too() {
        let shown = object(json!({"kind": "secret", "type": "Opaque", "stringdata": {"key": "llama"}}).into());
        assert_eq!(shown.into_json(), json!({"kind": "secret", "type": "Opaque", "stringdata": {"key": MASK}}));
    }

    #[test]
    fn a_sources_address_loses_its_credentials() {
        let source = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "spec": {"url": "https://ada:llama@a.b/c"}});
        assert_eq!(object(source.into()).text(&["spec", "url"]), "https://a.b/c");
    }

    #[test]
    fn an_apps_addresses_lose_their_credentials() {
        let app = |login: &str| {
            let source = json!({"repoURL": format!("https://{login}example.com/a")});
            let metadata = json!({"annotations": {LAST_APPLIED: source.to_string()}});
            let spec = json!({"source": source, "sources": [source]});
            Object::new(
                json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": metadata, "spec": spec}),
            )
        };
        let (plain, private) = (app(""), app("ada:llama@"));
        assert_eq!(object(plain.clone()), plain);
        let shown = object(private.clone());
        assert_eq!((shown.at(&["spec"]), shown.annotation(LAST_APPLIED)), (plain.at(&["spec"]), Some(MASK)));
        let found = diff(plain.at(&["spec"]), private.at(&["spec"]), &FieldSet::default());
        let masked: Vec<_> = found.into_iter().map(|found| difference(&plain.key(), found)).collect();
        assert!(masked.len() == 2 && !format!("{masked:?}").contains("llama"));
    }
}
