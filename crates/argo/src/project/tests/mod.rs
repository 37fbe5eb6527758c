mod edits;
mod limits;
mod windows;

use serde_json::{Value, json};
use wharf_manifest::ObjectKey;

use super::*;
use crate::clusters::Cluster;

fn projects(objects: Value, global_projects: Option<&str>) -> Projects {
    Projects::read(&serde_json::from_value(objects).unwrap(), global_projects)
}

fn try_project(spec: Value) -> Result<Arc<Project>, String> {
    projects(json!({"team": {"spec": spec}}), None).get("team")
}

fn project(spec: Value) -> Arc<Project> {
    try_project(spec).unwrap()
}

fn prod() -> Cluster {
    Cluster { name: "prod".into(), server: "https://prod.example.com".into(), ..Cluster::default() }
}

#[test]
fn only_the_default_project_may_be_absent() {
    let default = Projects::default().get("default").unwrap();
    assert!(default.permits_source("https://example.com/a/b"));
    assert_eq!(default.check_object(&prod(), &ObjectKey::new("", "Namespace", "", "shop")), Ok(()));
    assert!(Projects::default().get("team").unwrap_err().contains("does not exist"));
    assert!(!projects(json!({"default": {"spec": {}}}), None).get("default").unwrap().permits_source("https://a/b"));
}

#[test]
fn a_limit_that_cannot_be_understood_refuses() {
    for (spec, cause) in [
        (json!({"sourceRepos": "*"}), "cannot be read"),
        (json!({"sourceIntegrity": {"git": {}}}), "spec.sourceIntegrity"),
        (json!({"destinations": [{"server": "*", "namespace": "!{a,b"}]}), "\"{a,b\""),
        (json!({"clusterResourceBlacklist": [{"group": "[", "kind": "*"}]}), "\"[\""),
    ] {
        assert!(try_project(spec).unwrap_err().contains(cause), "{cause}");
    }
    assert!(try_project(json!({"roles": [{"name": "ci"}], "future": []})).is_ok());
}

#[test]
fn global_projects_add_their_lists_to_those_that_they_select() {
    let globals = "
- projectName: gone
- projectName: base
  labelSelector:
    matchLabels: {tier: prod}
    matchExpressions: [{key: opt, operator: NotIn, values: [out]}]
- {projectName: broken, labelSelector: {matchExpressions: [{key: risk, operator: Exists}]}}
";
    let member =
        |labels| json!({"metadata": {"labels": labels}, "spec": {"destinations": [{"name": "*", "namespace": "*"}]}});
    let objects = json!({
        "base": {"spec": {
            "sourceRepos": ["https://a/*"], "sourceNamespaces": ["*"],
            "namespaceResourceWhitelist": [{"group": "", "kind": "Service"}],
        }},
        "broken": {"spec": {"future": true}},
        "in": member(json!({"tier": "prod"})),
        "out": member(json!({"tier": "prod", "opt": "out"})),
        "risky": member(json!({"risk": ""})),
    });
    let all = projects(objects.clone(), Some(globals));
    let (inside, outside) = (all.get("in").unwrap(), all.get("out").unwrap());
    let secret = ObjectKey::new("", "Secret", "shop", "login");
    assert!(inside.permits_source("https://a/b") && inside.check_object(&prod(), &secret).is_err());
    assert!(!outside.permits_source("https://a/b") && outside.check_object(&prod(), &secret).is_ok());
    assert!(inside.check_app_namespace("shop", "argocd").is_err() && inside.warnings()[0].contains("gone"));
    assert!(all.get("risky").unwrap_err().contains("AppProject broken"));
    assert!(projects(objects, Some("projectName: base")).get("default").unwrap_err().starts_with("globalProjects"));
}

#[test]
fn globs_are_those_of_argo_cd() {
    for (glob, text, expected) in [
        ("a*c", "a/b/c", true),
        ("a?c", "ac", false),
        ("[a-c][!x]", "bz", true),
        ("[a-c][!x]", "bx", false),
        ("{dev,prod-{eu,us}}-*", "prod-us-1", true),
        ("{dev,}x", "x", true),
        ("a\\*", "a*", true),
        ("a\\*", "ab", false),
        ("a,b}*", "a,b}", true),
        ("[a", "[a", false),
        ("", "a", false),
    ] {
        assert_eq!(pattern::matches(glob, text), expected, "{glob} {text}");
    }
    assert!(!pattern::matches(&format!("{}b", "*a".repeat(40)), &"a".repeat(200)));
    assert!(!pattern::is_valid(&"{".repeat(100_000)));
}

#[test]
fn namespaces_match_by_glob_or_expression() {
    let patterns = application_namespaces("team-*, /^(?!kube-)\\w{2,4}-apps$/ ,,/(/");
    let matching = ["team-a", "shop-apps", "kube-apps", "other", ""].map(|name| patterns.matches(name));
    assert_eq!(matching, [true, true, false, false, false]);
    assert_eq!(patterns.malformed().collect::<Vec<_>>(), ["/(/"]);
    assert!(application_namespaces(" ").is_empty());

    let project = project(json!({"sourceNamespaces": ["/^team-\\d$/"]}));
    let allowed = ["argocd", "team-1", "team-a"].map(|name| project.check_app_namespace(name, "argocd").is_ok());
    assert_eq!(allowed, [true, true, false]);
}

#[test]
fn orphans_are_ignored_by_rule_and_by_nature() {
    assert!(project(json!({})).orphans().is_none());
    let project = project(json!({"orphanedResources": {"ignore": [{"name": "tls-*"}, {"group": "apps"}]}}));
    let orphans = project.orphans().unwrap();
    let ignores = |group, kind, name| orphans.ignores(&ObjectKey::new(group, kind, "shop", name));
    assert!(
        ignores("", "Secret", "tls-a")
            && ignores("apps", "Deployment", "a")
            && ignores("", "ServiceAccount", "default")
    );
    assert!(!ignores("batch", "Job", "tls-a") && !ignores("", "Service", "kubernetes") && !orphans.warn);
}
