//! An AppProject as the API shows it, and as an edit leaves it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wharf_manifest::{LAST_APPLIED, Object};
use wharf_source::display_url;

use super::DEFAULT;
use super::tokens::Tokens;
use crate::{GROUP, VERSION};

const SOURCES: &[&str] = &["spec", "sourceRepos"];
/// An empty one allows no kind, and a missing one all.
const WHITELIST: &str = "namespaceResourceWhitelist";
const APPLIED: &[&str] = &["metadata", "annotations", LAST_APPLIED];

/// Argo CD's server creates this project whenever it is absent.
pub fn implied_default(namespace: &str) -> Object {
    Object::new(json!({
        "apiVersion": format!("{GROUP}/{VERSION}"),
        "kind": "AppProject",
        "metadata": {"name": DEFAULT, "namespace": namespace},
        "spec": {
            "sourceRepos": ["*"],
            "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        },
    }))
}

/// With each token in both places, and without the credentials in its addresses.
pub fn shown(mut project: Object) -> Value {
    Tokens::of(&project).write(&mut project);
    if has_credentials(&project) {
        project.set(SOURCES, sources(&project).map(shown_source).collect::<Value>());
        project.remove(APPLIED);
    }
    project.into_json()
}

/// Gives an edit back what [`shown`] hid from its author.
pub fn restore(stored: &Object, edited: &mut Object) {
    if !has_credentials(stored) {
        return;
    }
    let original = |source: &str| {
        let same = sources(stored).find(|it| *it == source);
        same.or_else(|| sources(stored).find(|it| shown_source(it) == source)).unwrap_or(source).to_owned()
    };
    edited.set(SOURCES, sources(edited).map(original).collect::<Value>());
    if let Some(applied) = stored.annotation(LAST_APPLIED).filter(|_| edited.annotation(LAST_APPLIED).is_none()) {
        edited.set(APPLIED, applied);
    }
}

/// Takes out nulls, and writes policies with one blank after each comma, which is how `argocd` looks for them.
pub fn normalise(project: &mut Object) {
    prune(project.json_mut(), &|_, value| value.is_null());
    let roles = project.json_mut().pointer_mut("/spec/roles").and_then(Value::as_array_mut);
    for policy in roles.into_iter().flatten().filter_map(|role| role.get_mut("policies")?.as_array_mut()).flatten() {
        if let Value::String(line) = policy {
            *line = line.split(',').map(|part| part.trim_matches(' ')).collect::<Vec<_>>().join(", ");
        }
    }
}

/// Whether two projects have specs that mean the same, tokens aside.
pub fn same_spec(one: &Object, other: &Object) -> bool {
    let says_nothing = |key: &str, value: &Value| match value {
        Value::Array(items) => key == "jwtTokens" || (items.is_empty() && key != WHITELIST),
        _ => *value == "" || *value == false || (key == "timeZone" && value == "UTC"),
    };
    let [one, other] = [one, other].map(|project| {
        let mut project = project.clone();
        normalise(&mut project);
        let mut spec = project.remove(&["spec"]).unwrap_or(json!({}));
        prune(&mut spec, &says_nothing);
        spec
    });
    one == other
}

fn prune(value: &mut Value, goes: &dyn Fn(&str, &Value) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| prune(item, goes)),
        Value::Object(fields) => {
            fields.retain(|key, field| !goes(key, field));
            fields.values_mut().for_each(|field| prune(field, goes));
        }
        _ => {}
    }
}

/// What an edit needs the right to update, besides the project: pairs of `clusters` or `repositories` and an address.
pub fn touched(stored: &Object, edited: &Object) -> Vec<(&'static str, String)> {
    let [old, new] = [stored, edited].map(|project| {
        let places = project.items(&["spec", "destinations"]).iter().map(|place| {
            let mut names = ["server", "name"].into_iter().filter_map(|key| place[key].as_str());
            ("clusters", names.find(|name| !name.is_empty()).unwrap_or_default().to_owned())
        });
        places.chain(sources(project).map(|source| ("repositories", shown_source(source)))).collect::<BTreeSet<_>>()
    });
    let kinds = |project: &Object, list| {
        let words =
            |kind: &Value| ["group", "kind", "name"].map(|key| kind[key].as_str().unwrap_or_default().to_owned());
        let kinds = project.at(&["spec", list]).as_array().filter(|kinds| !kinds.is_empty() || list == WHITELIST);
        kinds.map(|kinds| kinds.iter().map(words).collect::<Vec<_>>())
    };
    let lists = ["clusterResourceWhitelist", "clusterResourceBlacklist", WHITELIST, "namespaceResourceBlacklist"];
    let changes_kinds = lists.into_iter().any(|list| kinds(stored, list) != kinds(edited, list));
    let all_clusters = new.iter().filter(|(resource, _)| changes_kinds && *resource == "clusters");
    old.symmetric_difference(&new).chain(all_clusters).cloned().collect()
}

fn sources(project: &Object) -> impl Iterator<Item = &str> {
    project.items(SOURCES).iter().filter_map(Value::as_str)
}

fn has_credentials(project: &Object) -> bool {
    sources(project).any(|source| shown_source(source) != source)
}

/// In a pattern, `?` starts no query. A user with no password is left, since it is part of what must match.
fn shown_source(source: &str) -> String {
    let has_password = |rest: &str| rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
    match source.split_once("://") {
        Some((_, rest)) if has_password(rest) => display_url(source),
        _ => source.to_owned(),
    }
}
