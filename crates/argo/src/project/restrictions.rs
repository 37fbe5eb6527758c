//! Which of a project's fields limit its apps at all.

use serde::Deserialize;
use wharf_manifest::Object;

use super::spec::{KindPattern, ProjectSpec};
use crate::spec::set_fields;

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
        ("spec.clusterResourceBlacklist", spec.cluster_resource_blacklist.is_empty()),
        ("spec.namespaceResourceBlacklist", spec.namespace_resource_blacklist.is_empty()),
        ("spec.syncWindows", spec.sync_windows.is_empty()),
        ("spec.signatureKeys", spec.signature_keys.is_empty()),
        ("spec.permitOnlyProjectScopedClusters", !spec.permit_only_project_scoped_clusters),
        ("spec.destinationServiceAccounts", spec.destination_service_accounts.is_empty()),
    ];
    let limiting = lists.into_iter().filter(|(_, allows_all)| !allows_all).map(|(field, _)| field.to_owned());
    limiting.chain(set_fields("spec", &spec.other)).collect()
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
