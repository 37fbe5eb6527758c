mod answers;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::*;

fn policy(data: Value) -> Policy {
    Policy::read(Some(&json!({"data": data}).into()))
}

fn project(name: &str, roles: Value) -> Arc<Project> {
    Arc::new(Project::read(&json!({"metadata": {"name": name}, "spec": {"roles": roles}}).into()))
}

fn outsider(subject: &str, groups: &[&str], policy: &Policy, projects: &Projects) -> Rights {
    let groups: Vec<String> = groups.iter().map(ToString::to_string).collect();
    let is_account = &|name: &str| ["admin", "ci"].contains(&name);
    Rights::of(Caller::Outsider { subject, groups: &groups, is_account }, policy, projects)
}

fn account(name: &str, policy: &Policy) -> Rights {
    Rights::of(Caller::Account(name), policy, &Projects::default())
}

#[test]
fn a_broken_policy_leaves_only_the_admin() {
    let sound =
        json!({"policy.default": "role:readonly", "policy.csv": "g, ci, role:admin", "policy.matchMode": "regex"});
    assert!(account("ci", &policy(sound.clone())).allows("applications", "sync", "a/b"));
    for (key, text) in [("policy.more.csv", "\np, ci, applications, sync, deny"), ("scopes", "groups: yes")] {
        let mut data = sound.clone();
        data[key] = text.into();
        let broken = policy(data);
        assert!(broken.faults[0].contains(key), "{:?}", broken.faults);
        assert!(!account("ci", &broken).allows("applications", "get", "a/b"));
        assert!(account("admin", &broken).allows("applications", "sync", "a/b"));
    }
}

#[test]
fn a_mistake_in_a_denial_still_denies() {
    for denial in ["a/[b, deny", "a/*, Deny", "a/*, deny # not here"] {
        let policy = policy(json!({"policy.csv": format!("g, ci, role:admin\np, ci, applications, sync, {denial}")}));
        let rights = account("ci", &policy);
        assert!(!rights.allows("applications", "sync", "a/b") && rights.allows("applications", "get", "a/b"));
        assert!(policy.faults[0].starts_with("line 2 of policy.csv"));
    }
}

#[test]
fn an_outsider_is_no_account_and_no_role() {
    let projects = [project("a", json!([{"name": "dev", "policies": ["p, proj:a:dev, *, *, a/*, allow"]}]))];
    let projects = projects.into_iter().collect();
    let lines = "g, ci, role:admin\ng, ann, role:ops\ng, role:ops, role:readonly\ng, proj:a:dev, role:readonly";
    let plain = policy(json!({"policy.csv": lines}));
    for name in ["admin", "ci", "role:admin", "role:ops", "proj:a:dev"] {
        assert_eq!(outsider(name, &[name], &plain, &projects), Rights::default(), "{name}");
    }
    assert!(outsider("ann", &[], &plain, &projects).allows("applications", "get", "a/b"));

    let meant = policy(json!({"policy.csv": "g, admin, role:readonly"}));
    let rights = outsider("admin", &["admin"], &meant, &projects);
    assert!(rights.allows("applications", "get", "a/b") && !rights.allows("applications", "sync", "a/b"));
}

#[test]
fn each_group_is_judged_by_itself_and_needs_a_role() {
    let lines = "g, ops, role:admin\ng, temps, role:admin\np, temps, *, delete, *, deny\np, loose, *, *, *, allow";
    let (policy, none) = (policy(json!({"policy.csv": lines})), Projects::default());
    let deletes = |groups: &[&str]| outsider("ann", groups, &policy, &none).allows("applications", "delete", "a/b");
    assert!(deletes(&["temps", "ops"]) && !deletes(&["temps"]) && !deletes(&["loose"]));
}

#[test]
fn a_role_stays_in_its_project_whatever_it_says() {
    let greedy = ["p, proj:a:dev, *, *, *, allow", "g, proj:a:dev, role:admin", "p, proj:b:dev, *, *, *, allow"];
    let groups = ["\"team, a\"", "x, role:admin"];
    let ours = project("a", json!([{"name": "dev", "policies": greedy, "groups": groups}]));
    assert_eq!(ours.faults().len(), 2);
    let projects = [ours, project("b", json!([{"name": "dev"}]))].into_iter().collect();
    let policy = policy(json!({"policy.csv": "g, bob, proj:a:dev"}));
    for rights in [
        Rights::of(Caller::ProjectRole("proj:a:dev"), &policy, &projects),
        Rights::of(Caller::Account("bob"), &policy, &projects),
        outsider("ann", &["team, a"], &policy, &projects),
    ] {
        for (resource, action) in RESOURCES.iter().flat_map(|resource| ACTIONS.map(|action| (*resource, action))) {
            for object in ["a", "b", "a/x", "a/team/x", "b/x", "b/a/x", "ab/x", "*/*", "", "https://a/x"] {
                let is_own = (IN_PROJECTS.contains(&resource) && object.starts_with("a/"))
                    || (resource, action, object) == ("projects", "get", "a");
                assert_eq!(rights.allows(resource, action, object), is_own, "{resource} {action} {object}");
            }
            assert!(!rights.allows_all(resource, action));
        }
    }
    assert_eq!(outsider("x", &["x"], &policy, &projects), Rights::default());
    assert!(!Rights::of(Caller::ProjectRole("proj:b:dev"), &policy, &projects).allows("applications", "get", "b/x"));
}

#[test]
fn the_administrators_can_narrow_a_role_but_not_take_its_token_elsewhere() {
    let projects = [project("a", json!([{"name": "ci", "policies": ["p, proj:a:ci, applications, *, a/*, allow"]}]))];
    let policy = policy(json!({"policy.csv": "g, proj:a:ci, role:readonly\np, proj:a:ci, *, delete, *, deny"}));
    let rights = Rights::of(Caller::ProjectRole("proj:a:ci"), &policy, &projects.into_iter().collect());
    assert!(rights.allows("applications", "sync", "a/x") && !rights.allows("applications", "delete", "a/x"));
    assert!(rights.allows("clusters", "get", "https://far") && !rights.allows("applications", "get", "b/x"));
}

#[test]
fn a_broken_line_voids_its_projects_policies() {
    let policies = ["p, proj:a:ci, applications, *, a/*, allow", "p, proj:a:ci, applications, delete, deny"];
    let projects = [project("a", json!([{"name": "ci", "policies": policies}]))].into_iter().collect();
    let rights = Rights::of(Caller::ProjectRole("proj:a:ci"), &policy(json!({})), &projects);
    assert!(!rights.allows("applications", "get", "a/x"));
}

#[test]
fn everything_means_no_exception() {
    let sees_all = |lines: &str| account("ci", &policy(json!({"policy.csv": lines}))).allows_all("applications", "get");
    assert!(sees_all("g, ci, role:readonly\np, ci, applications, sync, a/b, deny"));
    assert!(!sees_all("g, ci, role:readonly\np, ci, applications, get, a/b, deny"));
    assert!(!sees_all("p, ci, applications, get, ?/*, allow") && !sees_all("p, ci, applications, get, a/*, allow"));
}

#[test]
fn a_token_is_listed_by_its_id_in_the_spec_or_the_status() {
    let project = Project::read(
        &json!({
            "metadata": {"name": "a"},
            "spec": {"roles": [{"name": "ci", "jwtTokens": [{"id": "one", "iat": 10}, {"iat": 5}]}]},
            "status": {"jwtTokensByRole": {"ci": {"items": [{"id": "two", "iat": 20}]}, "gone": {"items": [{"id": "x"}]}}},
        })
        .into(),
    );
    let lists = |id, issued_at| project.lists_token("proj:a:ci", id, issued_at);
    assert!(lists("one", 10) && lists("two", 20) && lists("", 5));
    assert!(!lists("deleted", 10) && !lists("two", 19) && !project.lists_token("proj:a:gone", "x", 0));
}

#[test]
fn the_api_stores_only_plain_lines_about_the_project() {
    let check = |line: &str| check_project_policy("a", "ci", line);
    for rest in ["applications, sync, a/*, allow", "logs,get,a/team/x-*,deny", "applications, action/*, a/x, allow"] {
        assert_eq!(check(&format!("p, proj:a:ci, {rest}")), Ok(()));
    }
    for (line, word) in [
        ("g, ann, role:admin", "write it as"),
        ("p, proj:a:other, applications, get, a/*, allow", "subject"),
        ("p, proj:a:ci, projects, update, a/*, allow", "resource"),
        ("p, proj:a:ci, applications, eat, a/*, allow", "action"),
        ("p, proj:a:ci, applications, get, */*, allow", "object"),
        ("p, proj:a:ci, applications, get, ab/x, allow", "object"),
        ("p, proj:a:ci, applications, get, a/x/y/z, allow", "object"),
        ("p, proj:a:ci, applications, get, a/*, maybe", "effect"),
        ("p, proj:a:ci, applications, action/\n, a/*, allow", "one line"),
    ] {
        assert!(check(line).unwrap_err().rsplit_once("invalid").unwrap().1.contains(word), "{line}");
    }
}
