use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_manifest::{LAST_APPLIED, Object};

use crate::project::check::check;
use crate::project::stored::{restore, same_spec, shown, touched};
use crate::project::tokens::Tokens;

fn project(spec: Value) -> Object {
    json!({"metadata": {"name": "shop"}, "spec": spec}).into()
}

fn verdict(spec: Value) -> String {
    let policy = |_: &str, _: &str, line: &str| if line == "good" { Ok(()) } else { Err("bad policy".to_owned()) };
    check(&project(spec), policy, Timestamp::UNIX_EPOCH).err().unwrap_or_default()
}

#[test]
fn a_fault_is_named_and_an_unknown_field_is_none() {
    let window = |more: Value| {
        let mut window = json!({"kind": "deny", "schedule": "0 22 * * *", "duration": "1h", "applications": ["*"]});
        window.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        window
    };
    let account = |server: &str, name: &str| json!({"server": server, "defaultServiceAccount": name});
    let sound = json!({
        "later": true, "sourceRepos": ["*", "!https://example.com/*"],
        "destinations": [{"name": "a", "namespace": "x"}, {"name": "b", "namespace": "x"}],
        "roles": [{"name": "c-i_1", "policies": ["good"], "groups": ["a b", "\"cn=a,dc=b\""]}],
        "syncWindows": [window(json!({"later": 1})), window(json!({"timeZone": "Asia/Tokyo"}))],
        "destinationServiceAccounts": [account("*", "a:b")],
    });
    assert_eq!(verdict(sound), "");
    for (spec, fault) in [
        (json!({"sourceRepos": ["!*"]}), "would deny everything"),
        (json!({"sourceRepos": ["![a"]}), "is malformed"),
        (json!({"sourceRepos": ["https://a:hunter2@h/r", "https://a:hunter2@h/r"]}), "\"https://h/r\" is there twice"),
        (json!({"destinations": [{"namespace": "!*"}]}), "would deny everything"),
        (json!({"destinations": [{"server": "s", "name": "a"}, {"server": "s"}]}), "destination \"s,\" is there twice"),
        (json!({"sourceNamespaces": ["a", "a"]}), "is there twice"),
        (json!({"roles": [{"name": "a"}, {"name": "a"}]}), "the role \"a\" is there twice"),
        (json!({"roles": [{"name": "a:b"}]}), "no name for a role"),
        (json!({"roles": [{"name": "a-"}]}), "no name for a role"),
        (json!({"roles": [{}]}), "no name for a role"),
        (json!({"roles": [{"name": "a", "policies": ["other"]}]}), "in the role a, bad policy"),
        (json!({"roles": [{"name": "a", "policies": ["good", "good"]}]}), "is there twice"),
        (json!({"roles": [{"name": "a", "groups": ["g, role:admin"]}]}), "double quotes"),
        (json!({"roles": [{"name": "a", "groups": ["g\np"]}]}), "line break"),
        (json!({"roles": [{"name": "a", "groups": ["\"\""]}]}), "is empty"),
        (json!({"syncWindows": [window(json!({"kind": "maybe"}))]}), "allow or deny"),
        (json!({"syncWindows": [window(json!({"schedule": "often"}))]}), "correct the schedule"),
        (json!({"syncWindows": [window(json!({"timeZone": "Mars"}))]}), "no time zone"),
        (json!({"syncWindows": [window(json!({"applications": []}))]}), "covers nothing"),
        (json!({"syncWindows": [window(json!({})), window(json!({"timeZone": "UTC"}))]}), "is there twice"),
        (json!({"destinationServiceAccounts": [account("!a", "b")]}), "with no !"),
        (json!({"destinationServiceAccounts": [account("a", "*")]}), "names no service account"),
        (json!({"destinationServiceAccounts": [account("a", "b"), account("a", "c")]}), "is there twice"),
    ] {
        let said = verdict(spec);
        assert!(said.contains(fault) && !said.contains("hunter2"), "{fault}: {said}");
    }
}

#[test]
fn tokens_are_kept_in_both_places_and_die_with_their_role() {
    let mut stored = project(json!({"roles": [{"name": "ci", "jwtTokens": [{"iat": 1}, {"iat": 2, "id": "b"}]}]}));
    let by_role = json!({"ci": {"items": [{"iat": 2, "id": "b"}, {"iat": 3, "exp": 9, "id": "c"}]}, "gone": {"items": [{"iat": 4}]}});
    stored.set(&["status", "jwtTokensByRole"], by_role);
    let all = json!([{"iat": 3, "exp": 9, "id": "c"}, {"iat": 2, "id": "b"}, {"iat": 1, "id": "1"}]);
    let seen = shown(stored.clone());
    assert_eq!(seen["spec"]["roles"][0]["jwtTokens"], all);
    assert_eq!(seen["status"], json!({"jwtTokensByRole": {"ci": {"items": all}}}));

    let passes = |role: &str, token: Value| {
        let edited = project(json!({"roles": [{"name": role, "jwtTokens": [token]}]}));
        Tokens::of(&edited).check_among(&Tokens::of(&stored)).is_ok()
    };
    assert!(passes("ci", json!({"iat": 1})) && passes("ci", all[0].clone()));
    assert!(!passes("ci", json!({"iat": 1, "id": "b"})) && !passes("ci", json!({"iat": 5})));
    assert!(!passes("gone", json!({"iat": 4})) && !passes("other", all[0].clone()));
}

#[test]
fn an_edit_keeps_what_its_author_could_not_see() {
    let sources = ["https://me:hunter2@example.com/a", "https://team@example.com/b?", "git@example.com:c"];
    let mut stored = project(json!({"sourceRepos": sources}));
    stored.set(&["metadata", "annotations", LAST_APPLIED], "hunter2");
    let mut edited = Object::new(shown(stored.clone()));
    assert_eq!(edited.items(&["spec", "sourceRepos"]), ["https://example.com/a", sources[1], sources[2]]);
    assert!(!edited.json().to_string().contains("hunter2"));
    assert!(!same_spec(&stored, &edited));
    restore(&stored, &mut edited);
    assert_eq!(edited.json(), stored.json());
}

#[test]
fn specs_are_the_same_in_any_spelling() {
    let one = json!({"roles": [{"name": "a", "policies": ["p,b ,c"], "jwtTokens": [{"iat": 1}]}], "description": "", "sourceRepos": null});
    assert!(same_spec(&project(one), &project(json!({"roles": [{"name": "a", "policies": ["p, b, c"]}]}))));
    for spec in [json!({"orphanedResources": {}}), json!({"namespaceResourceWhitelist": []}), json!({"later": 1})] {
        assert!(!same_spec(&project(spec), &project(json!({}))));
    }
}

#[test]
fn an_edit_touches_what_it_adds_or_removes_and_with_the_kinds_every_cluster() {
    let place = |server: &str, namespace: &str| json!({"server": server, "namespace": namespace});
    let stored = project(json!({"sourceRepos": ["a"], "destinations": [place("s", "x")]}));
    let after = |field: &str, value: Value| {
        let mut edited = stored.clone();
        edited.set(&["spec", field], value);
        touched(&stored, &edited).iter().map(|(resource, address)| format!("{resource} {address}")).collect::<Vec<_>>()
    };
    assert!(after("destinations", json!([place("s", "x"), place("s", "y")])).is_empty());
    assert!(after("clusterResourceWhitelist", json!([])).is_empty());
    assert_eq!(after("destinations", json!([place("s", "x"), place("t", "x"), place("t", "y")])), ["clusters t"]);
    assert_eq!(after("destinations", json!([{"name": "n"}])), ["clusters n", "clusters s"]);
    assert_eq!(after("sourceRepos", json!(["b"])), ["repositories a", "repositories b"]);
    assert_eq!(after("clusterResourceWhitelist", json!([{"group": "*", "kind": "*"}])), ["clusters s"]);
}
