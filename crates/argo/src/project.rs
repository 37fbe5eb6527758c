//! AppProjects. Their limits are not enforced one by one, so an app in a project that has any is refused.

use schemars::JsonSchema;
use serde::Deserialize;
use wharf_manifest::Object;

use crate::spec::{Destination, Fields, set_fields};

/// What the apps of a project may deploy, and where.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ProjectSpec {
    pub description: String,
    /// Globs for the repositories that are allowed.
    pub source_repos: Vec<String>,
    pub destinations: Vec<Destination>,
    /// The cluster-scoped kinds that are allowed; none by default.
    pub cluster_resource_whitelist: Vec<KindPattern>,
    /// The namespaced kinds that are allowed; all by default.
    pub namespace_resource_whitelist: Option<Vec<KindPattern>>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Fields,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KindPattern {
    pub group: String,
    pub kind: String,
    pub name: String,
}

/// These grant or report, and forbid nothing to an app in the controller's namespace.
const HARMLESS: [&str; 3] = ["spec.roles", "spec.sourceNamespaces", "spec.orphanedResources"];

/// The fields by which the project limits its apps.
pub fn restrictions(project: &Object) -> Vec<String> {
    let Ok(spec) = ProjectSpec::deserialize(project.at(&["spec"])) else { return vec!["spec".to_owned()] };
    let denies = |pattern: &String| pattern.starts_with('!');
    let all_kinds = |kinds: &Vec<KindPattern>| {
        kinds.iter().any(|kind| kind.group == "*" && kind.kind == "*" && matches!(kind.name.as_str(), "" | "*"))
    };
    let all_repos = spec.source_repos.iter().any(|repo| repo == "*") && !spec.source_repos.iter().any(denies);
    let all_places =
        spec.destinations.iter().any(|place| place.namespace == "*" && (place.server == "*" || place.name == "*"))
            && !spec
                .destinations
                .iter()
                .any(|place| [&place.server, &place.name, &place.namespace].into_iter().any(denies));
    let lists = [
        ("spec.sourceRepos", all_repos),
        ("spec.destinations", all_places),
        ("spec.clusterResourceWhitelist", all_kinds(&spec.cluster_resource_whitelist)),
        ("spec.namespaceResourceWhitelist", spec.namespace_resource_whitelist.as_ref().is_none_or(all_kinds)),
    ];
    let limiting = lists.into_iter().filter(|(_, allows_all)| !allows_all).map(|(field, _)| field.to_owned());
    limiting.chain(set_fields("spec", &spec.other).filter(|field| !HARMLESS.contains(&field.as_str()))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn limits(field: &str, value: Value) -> Vec<String> {
        let mut spec = json!({
            "sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}],
            "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
        });
        spec[field] = value;
        restrictions(&json!({"spec": spec}).into())
    }

    #[test]
    fn anything_short_of_everything_is_a_restriction() {
        for (field, value) in [
            ("sourceRepos", json!(["*", "!https://example.com/x"])),
            ("destinations", json!([{"server": "*", "namespace": "team-*"}])),
            ("destinations", json!([{"server": "*", "namespace": "*"}, {"server": "*", "namespace": "!kube-system"}])),
            ("clusterResourceWhitelist", json!([])),
            ("namespaceResourceWhitelist", json!([])),
            ("namespaceResourceBlacklist", json!([{"group": "", "kind": "Secret"}])),
            ("syncWindows", json!([{"kind": "deny"}])),
            ("aLimitOfTheFuture", json!(true)),
        ] {
            assert_eq!(limits(field, value), [format!("spec.{field}")]);
        }
        assert!(limits("roles", json!([{"name": "ci"}])).is_empty() && limits("signatureKeys", json!([])).is_empty());
    }
}
