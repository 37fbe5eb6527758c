//! An AppProject as the API shows it, and as an edit leaves it.

use serde_json::{Value, json};
use wharf_manifest::{LAST_APPLIED, Object};
use wharf_source::display_url;

use super::DEFAULT;
use super::tokens::Tokens;
use crate::{GROUP, VERSION};

const SOURCES: &[&str] = &["spec", "sourceRepos"];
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

fn sources(project: &Object) -> impl Iterator<Item = &str> {
    project.items(SOURCES).iter().filter_map(Value::as_str)
}

fn has_credentials(project: &Object) -> bool {
    sources(project).any(|source| shown_source(source) != source)
}

/// In a pattern, `?` starts no query. A user with no password is left, since it is part of what must match.
pub fn shown_source(source: &str) -> String {
    let has_password = |rest: &str| rest.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'));
    match source.split_once("://") {
        Some((_, rest)) if has_password(rest) => display_url(source),
        _ => source.to_owned(),
    }
}
