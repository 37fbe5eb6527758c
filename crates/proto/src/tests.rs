use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn request(method: &str) -> &'static Message {
    SIGNATURES.iter().find(|it| it.name == format!("application.ApplicationService/{method}")).unwrap().request
}

fn app() -> &'static Message {
    request("Create").within("application").unwrap()
}

fn sample() -> Value {
    json!({
        "metadata": {"name": "shop", "labels": {"a": "", "b": "c"}, "creationTimestamp": "2026-01-02T03:04:05Z"},
        "spec": {
            "project": "", "destination": {}, "revisionHistoryLimit": 0,
            "syncPolicy": {"automated": {"enabled": false}, "retry": {"limit": -1}},
            "sources": [
                {"repoURL": "r", "helm": {"valuesObject": {"a": [1, null, {"b": 1.5}]}}},
                {"repoURL": "r", "plugin": {"parameters": [{"array": []}, {"map": {}}, {"string": ""}, {"array": [""]}]}},
                {"repoURL": "r", "kustomize": {
                    "replicas": [{"name": "a", "count": 0}, {"name": "b", "count": "3"}],
                    "patches": [{"target": {"kind": "Job", "name": "n", "labelSelector": "a=b"}, "options": {"x": false}}],
                }},
            ],
        },
        "operation": {"sync": {"syncStrategy": {"hook": {"force": true}}}},
        "status": {"history": [{"id": 0}]},
    })
}

#[test]
fn an_app_comes_back_as_it_was() {
    assert_eq!(app().decode(&app().encode(&sample())), Ok(sample()));
}

#[test]
fn the_bytes_are_protobufs() {
    let json = json!({"name": "a", "id": 300, "prune": true});
    assert_eq!(request("Rollback").encode(&json), b"\x0a\x01a\x10\xac\x02\x20\x01");
    for form in [&b"\x70\x01\x70\x02"[..], b"\x72\x02\x01\x02"] {
        assert_eq!(request("Sync").decode(form), Ok(json!({"sourcePositions": [1, 2]})));
    }
}

#[test]
fn an_unknown_field_is_refused_unless_it_is_zero() {
    let decoded = |bytes: &[u8]| request("Rollback").decode(bytes);
    assert_eq!(decoded(b"\x78\x00\x7a\x00\x7a\x04\x0a\x00\x10\x00"), Ok(json!({})));
    for set in [&b"\x78\x01"[..], b"\x7a\x01a", b"\x7a\x02\x10\x01"] {
        assert_eq!(decoded(set), Err(Error::Unsupported { message: "RollbackRequest", number: 15 }));
    }
}

#[test]
fn an_edit_keeps_what_the_schema_lacks() {
    let spec = app().within("spec").unwrap();
    let source = |url: &str, extra: Value| json!({"repoURL": url, "extra": extra});
    let stored = json!({
        "novel": 1, "syncPolicy": {"novel": 2}, "source": {"directory": {"jsonnet": {"novel": 3}}},
        "sources": [source("a", 4.into()), source("b", 5.into()), source("c", 6.into())],
    });
    let edit = |change: fn(&mut Value)| {
        let mut edited = spec.decode(&spec.encode(&stored)).unwrap();
        change(&mut edited);
        spec.keep_unknown(&stored, &mut edited);
        edited
    };
    assert_eq!(edit(|_| {}), stored);
    assert_eq!(edit(|it| it["sources"][1]["repoURL"] = "x".into())["sources"][1], source("x", 5.into()));
    let shorter = edit(|it| drop(it["sources"].as_array_mut().unwrap().remove(0)));
    assert_eq!(shorter["sources"], json!([source("b", 5.into()), source("c", 6.into())]));
    assert!(edit(|it| drop(it.as_object_mut().unwrap().remove("syncPolicy")))["syncPolicy"].is_null());
}

#[test]
fn an_edit_keeps_what_is_false_or_empty_and_may_change_one_item_while_it_adds_another() {
    let spec = app().within("spec").unwrap();
    let source = |path: &str| json!({"repoURL": "r", "path": path, "targetRevision": "v1"});
    let mut stored = json!({"info": [], "sources": [source("a"), source("b")]});
    stored["sources"][1]["directory"] = json!({"recurse": false, "exclude": ""});
    stored["sources"][1]["novel"] = 1.into();
    let mut edited = spec.decode(&spec.encode(&stored)).unwrap();
    let change = |it: &mut Value| {
        it["sources"][1]["targetRevision"] = "v2".into();
        it["sources"].as_array_mut().unwrap().insert(0, source("c"));
    };
    change(&mut edited);
    spec.keep_unknown(&stored, &mut edited);
    change(&mut stored);
    assert_eq!(edited, stored);
}

#[test]
fn json_is_checked_without_being_quoted() {
    assert_eq!(request("Create").check(&json!({"application": {"spec": {"novel": 1}}, "upsert": null})), Ok(()));
    for bad in [json!({"llama": true}), json!({"upsert": "llama"}), json!({"application": {"spec": ["llama"]}})] {
        assert!(!request("Create").check(&bad).unwrap_err().to_string().contains("llama"));
    }
}

#[test]
fn words_get_the_types_of_their_fields() {
    let (sync, mut json) = (request("Sync"), json!({"project": "a"}));
    for (path, text) in [("prune", "True"), ("revisions", "1"), ("revisions", "2"), ("retryStrategy.limit", "3")] {
        sync.assign(&mut json, path, text).unwrap();
    }
    assert_eq!(json, json!({"project": "a", "prune": true, "revisions": ["1", "2"], "retryStrategy": {"limit": 3}}));
    assert_eq!(sync.assign(&mut json, "project", "b"), Err(Error::Conflicting("project")));
    assert!(sync.assign(&mut json, "dryRun", "yes").is_err() && sync.assign(&mut json, "dryrun", "true").is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn what_damaged_bytes_decode_to_is_stable(changes in prop::collection::vec(any::<(usize, u8)>(), 1..4)) {
        let mut bytes = app().encode(&sample());
        for (place, byte) in changes {
            let place = place % bytes.len();
            bytes[place] = byte;
        }
        if let Ok(json) = app().decode(&bytes) {
            prop_assert_eq!(app().check(&json), Ok(()));
            prop_assert_eq!(app().decode(&app().encode(&json)), Ok(json));
        }
    }
}
