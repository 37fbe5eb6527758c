//! Every release must open what format 1 stored. Never edit the fixture: add another.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use wharf_engine::desired::Slot;
use wharf_engine::guard::{Protection, Protections, Report};
use wharf_engine::ledger::format::Chunk;
use wharf_engine::ledger::{AppId, Claim, Damage, Entry, Origin, State, arrange, assemble};
use wharf_manifest::{FieldSet, ObjectKey};

const FORMAT_1: &str = include_str!("../fixtures/ledger-format-1.json");

fn chunks() -> Vec<Chunk> {
    serde_json::from_str(FORMAT_1).unwrap()
}

#[test]
fn format_1_opens_whole() {
    let ledger = assemble(&chunks(), "here").unwrap().unwrap();
    let time = |text: &str| text.parse().unwrap();
    let config = |name| ObjectKey::new("", "ConfigMap", "shop", name);
    let created = time("2026-01-02T03:04:05Z");
    assert_eq!(
        *ledger.app(),
        AppId { created, uid: "app-uid".into(), namespace: "argocd".into(), name: "shop".into() }
    );
    let marks =
        [Slot::Label("app.kubernetes.io/instance".into()), Slot::Annotation("argocd.argoproj.io/tracking-id".into())];
    assert_eq!(*ledger.marks(), BTreeSet::from(marks));
    assert_eq!(*ledger.wanted(), BTreeSet::from([config("wanted")]));
    assert_eq!(ledger.elsewhere().collect::<Vec<_>>(), [&config("left")]);

    let uid = |uid: &str| Claim::Uid(uid.into());
    let plain = |claim, state| {
        let (matched, fields, protections, report) = Default::default();
        Entry {
            claim,
            origin: Origin::Created,
            state,
            matched,
            fields,
            file: String::new(),
            protections,
            report,
            confidential: false,
        }
    };
    let full = Entry {
        file: "shop/web.yaml".into(),
        claim: uid("uid-db"),
        origin: Origin::Adopted,
        confidential: false,
        state: State::PruneRequested,
        matched: Some(("ab".parse().unwrap(), "ffffffffffffffffffffffffffffffcd".parse().unwrap())),
        fields: Arc::new(FieldSet::from_json(&json!({"f:spec": {"f:replicas": {}}}))),
        protections: Protections { prune: Protection::Confirm, delete: Protection::Never },
        report: Some(Report {
            since: time("2026-02-01T00:00:00Z"),
            earlier_approval: Some(time("2026-01-15T00:00:00Z")),
            stakes: ["AdoptedData", "Unconfirmed", "uid-db"].map(String::from).into(),
        }),
    };
    let entries = [
        (ObjectKey::new("apps", "StatefulSet", "shop", "db"), full),
        (ObjectKey::new("", "Namespace", "", "shop"), plain(uid("uid-shop"), State::Owned)),
        (config("new"), plain(Claim::Intent(time("2026-03-01T00:00:00.5Z")), State::Owned)),
        (config("inherited"), plain(uid("uid-1"), State::Inherited)),
        (config("offered"), plain(uid("uid-2"), State::Offered)),
        (config("deleting"), plain(uid("uid-3"), State::Deleting)),
    ];
    assert_eq!(*ledger.entries(), entries.into());
}

#[test]
fn format_1_is_written_back_the_same() {
    let written = arrange(&assemble(&chunks(), "here").unwrap().unwrap(), &chunks());
    assert_eq!(json!(written), serde_json::from_str::<Value>(FORMAT_1).unwrap());
}

#[test]
fn a_newer_format_is_refused() {
    let mut chunks = chunks();
    chunks[1].format = 2;
    assert_eq!(assemble(&chunks, "here"), Err(Damage::Newer(2)));
}

#[test]
fn hooks_and_confidential_entries_open_whole_from_any_cluster() {
    let stored: Value = serde_json::from_str(include_str!("../fixtures/ledger-format-1-hooks.json")).unwrap();
    let chunks: Vec<Chunk> = serde_json::from_value(stored.clone()).unwrap();
    let mut ledger = assemble(&chunks, "there").unwrap().unwrap();
    assert_eq!(json!(arrange(&ledger, &chunks)), stored);
    ledger.face("here");
    assert_eq!(json!(arrange(&ledger, &chunks)), stored);
    assert!(ledger.get(&ObjectKey::new("", "ConfigMap", "shop", "settings")).unwrap().confidential);
    assert_eq!(ledger.hook_warrant(&ObjectKey::new("batch", "Job", "shop", "migrate")).unwrap().uid(), "uid-migrate");
}
