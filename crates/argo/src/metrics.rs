//! An app, as the labels of Argo CD's metrics describe it.

use std::collections::BTreeMap;

use serde_json::Value;
use wharf_source::display_url;

use crate::marks::mark_of;
use crate::{Application, Settings};

/// A schema lets a user write a megabyte where an address or a status belongs.
const LONGEST_VALUE: usize = 512;
const MOST_CONDITION_TYPES: usize = 32;

#[derive(Debug)]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub project: String,
    pub is_automated: bool,
    /// Of its first source.
    pub repo: String,
    /// Empty if its destination names no cluster.
    pub server: String,
    /// The destination's namespace.
    pub destination: String,
    pub sync: String,
    pub health: String,
    /// `delete`, `sync` or nothing.
    pub operation: &'static str,
    pub labels: Value,
    /// How many there are of each type.
    pub conditions: BTreeMap<String, u64>,
    /// What its objects carry.
    pub mark: String,
}

impl Summary {
    pub fn of(app: &Application, server: &str, settings: &Settings) -> Self {
        let status = |of| Some(app.object.text(&["status", of, "status"])).filter(|status| !status.is_empty());
        let mut conditions = BTreeMap::new();
        for kind in app.object.items(&["status", "conditions"]).iter().filter_map(|it| it["type"].as_str()) {
            *conditions.entry(bounded(kind)).or_default() += 1;
        }
        Self {
            namespace: app.object.namespace().to_owned(),
            name: app.name().to_owned(),
            project: bounded(app.project()),
            is_automated: app.automated().is_some(),
            repo: app.sources().first().map(|source| bounded(&repo(&source.repo_url))).unwrap_or_default(),
            server: display_url(server),
            destination: bounded(&app.spec.destination.namespace),
            sync: bounded(status("sync").unwrap_or("Unknown")),
            health: bounded(status("health").unwrap_or("Unknown")),
            operation: match app.operation() {
                _ if app.object.is_terminating() => "delete",
                Some(operation) if operation["sync"].is_object() => "sync",
                _ => "",
            },
            labels: app.object.at(&["metadata", "labels"]).clone(),
            conditions: conditions.into_iter().take(MOST_CONDITION_TYPES).collect(),
            mark: mark_of(app, settings),
        }
    }
}

fn bounded(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_VALUE)].to_owned()
}

/// As Argo CD spells it, but without credentials.
fn repo(url: &str) -> String {
    let url = display_url(url.trim()).to_lowercase();
    let url = url.strip_suffix(".git").unwrap_or(&url);
    match url.strip_prefix("ssh://") {
        Some(rest) => rest.to_owned(),
        None if url.contains('@') && !url.contains("://") => url.replacen(':', "/", 1),
        None => url.to_owned(),
    }
}

/// What a Kubernetes label is called in a series.
pub fn label_name(key: &str) -> String {
    format!("label_{}", key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

/// Without a vendor's ending.
pub fn kubernetes_version(version: &str) -> &str {
    version.split(['-', '+']).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_spelt_as_argo_cd_spells_them() {
        for (url, label) in [
            (" https://me:pw@Example.com/A/b.git", "https://example.com/a/b"),
            ("https://example.com/a?token=pw", "https://example.com/a"),
            ("git@example.com:a/b.git", "git@example.com/a/b"),
            ("ssh://git@example.com:2222/a/b", "git@example.com:2222/a/b"),
            ("example.com:5000/charts", "example.com:5000/charts"),
        ] {
            assert_eq!(repo(url), label);
        }
        assert_eq!(label_name("example.com/team-name"), "label_example_com_team_name");
        assert_eq!(["v1.34.3-eks-1", "v1.34.3+k3s1"].map(kubernetes_version), ["v1.34.3"; 2]);
    }

    #[test]
    fn a_new_app_is_unknown_and_a_deletion_outranks_a_sync() {
        let of = |json: Value| Summary::of(&Application::new(json.into()), "https://me:pw@a", &Settings::default());
        let new = of(json!({"operation": {"sync": {}}, "spec": {"destination": {"namespace": "é".repeat(9000)}}}));
        assert_eq!([&new.project, &new.sync, &new.health, &new.server], ["default", "Unknown", "Unknown", "https://a"]);
        assert_eq!((new.operation, new.destination.len()), ("sync", LONGEST_VALUE));
        let deleted = json!({"operation": {"sync": {}}, "metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}});
        assert_eq!(of(deleted).operation, "delete");
    }
}
