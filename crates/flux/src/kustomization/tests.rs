use serde_json::{Value, json};
use wharf_engine::desired::Force;
use wharf_engine::digest::Digester;
use wharf_engine::guard::Protection;
use wharf_manifest::{GroupKind, ObjectKey};
use wharf_source::{Document, Rendered, Tool};

use super::*;
use crate::{Failure, Kind, Report, Settings};

fn spec(json: Value) -> Spec {
    serde_json::from_value(json).unwrap()
}

fn declared(spec: &Spec, manifests: &[Value]) -> Result<Declared, Failure> {
    let document = |it: &Value| Document { file: "a.yaml".to_owned(), line: None, object: Object::new(it.clone()) };
    let (secrets, looked, generated) = Default::default();
    let documents = manifests.iter().map(document).collect();
    let rendered = Rendered { tool: Tool::Kustomize, documents, secrets, looked, generated };
    let is_namespaced = &|kind: &GroupKind| Some(kind.kind != "Namespace");
    let (app, digester) = (&Kind::Kustomization.named("team", "apps"), &Digester::new([0; 64]));
    declare(&rendered, &Context { app, spec, digester, is_namespaced })
}

fn map(name: &str, option: &str, value: &str) -> Value {
    let annotations = json!({format!("kustomize.toolkit.fluxcd.io/{option}"): value});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "team", "annotations": annotations}})
}

#[test]
fn the_options_of_an_object_reach_its_handling() {
    let manifests = [
        map("a", "prune", "Disabled"),
        map("b", "force", "enabled"),
        map("c", "ssa", "ifnotpresent"),
        map("d", "ssa", "Ignore"),
        map("e", "prune", "false"),
    ];
    let Declared { declaration, notes } = declared(&spec(json!({"force": true})), &manifests).unwrap();
    let handling: Vec<_> = declaration.objects.values().map(|it| &it.handling).collect();
    assert_eq!((handling[0].protections.prune, handling[0].force), (Protection::Never, Force::App));
    assert_eq!(handling[1].force, Force::Object);
    assert!(handling[2].restraint.only_if_absent);
    assert_eq!(Vec::from_iter(declaration.spared), [ObjectKey::new("", "ConfigMap", "team", "d")]);
    assert!(notes.len() == 1 && notes[0].contains("ConfigMap team/e"), "{notes:?}");
}

#[test]
fn a_fault_names_the_file_the_object_and_the_cure() {
    let homeless = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let message = declared(&Spec::default(), &[homeless]).unwrap_err().message;
    assert!(message.starts_with("a.yaml: ConfigMap a has no namespace: set"), "{message}");
    let ledger =
        json!({"apiVersion": "wharfinger.dev/v1", "kind": "Ledger", "metadata": {"name": "a", "namespace": "b"}});
    assert!(declared(&Spec::default(), &[ledger]).is_err());
}

#[test]
fn later_variables_win_and_the_specs_own_win_over_all() {
    let optional = json!({"kind": "Secret", "name": "b", "optional": true});
    let from = json!([{"kind": "ConfigMap", "name": "a"}, {"kind": "Secret", "name": "a"}, optional]);
    let spec = spec(json!({"postBuild": {"substitute": {"Z": "own"}, "substituteFrom": from}}));
    let read = |key: ObjectKey| {
        let data = match key.kind.as_str() {
            "ConfigMap" => json!({"X": "map", "Y": "map"}),
            _ => json!({"Y": "c2VjcmV0", "Z": "c2VjcmV0"}),
        };
        let object = (key.name == "a").then(|| Object::new(json!({"kind": key.kind, "data": data})));
        (key, object)
    };
    let inputs: Vec<Input> = inputs_of(&spec, "team").into_iter().map(read).collect();
    let made = recipe(&spec, &inputs, &Settings::default()).unwrap();
    let overlay = made.flux.unwrap();
    assert_eq!(json!(overlay.variables.0), json!({"X": "map", "Y": "secret", "Z": "own"}));
    assert_eq!(Vec::from_iter(overlay.secret_variables), ["Y"]);
    assert!(recipe(&spec, &[], &Settings::default()).unwrap_err().message.contains("ConfigMap a"));
}

#[test]
fn a_field_of_a_newer_flux_is_refused() {
    let failure = recipe(&spec(json!({"ignore": [{"paths": ["/spec"]}]})), &[], &Settings::default()).unwrap_err();
    assert!(failure.is_final && failure.message.contains("spec.ignore"));
}

#[test]
fn objects_go_with_the_kustomization_as_its_policy_says() {
    let cases = [
        (json!({"prune": true}), true),
        (json!({"prune": false}), false),
        (json!({"prune": true, "suspend": true}), false),
        (json!({"prune": true, "deletionPolicy": "Orphan"}), false),
        (json!({"prune": false, "deletionPolicy": "Delete"}), true),
    ];
    cases.into_iter().for_each(|(json, cascades)| assert_eq!(spec(json.clone()).cascades(), cascades, "{json}"));
}

#[test]
fn times_follow_the_interval() {
    let object = |spec| Object::new(json!({"spec": spec}));
    assert_eq!(timeout_of(&object(json!({"interval": "10m"}))).as_secs(), 570);
    assert_eq!(timeout_of(&object(json!({"interval": "10m", "timeout": "1s"}))).as_secs(), 30);
    let retried = object(json!({"interval": "1h", "retryInterval": "1m"}));
    assert_eq!([1, 3, u32::MAX].map(|failures| pause_after(&retried, failures).as_secs()), [1, 4, 60]);
}

#[test]
fn the_history_changes_only_with_the_outcome() {
    let object = Object::new(json!({}));
    let mut report = Report::new(&object, jiff::Timestamp::UNIX_EPOCH);
    for (digest, revision) in [("a", "1"), ("a", "1"), ("b", "2"), ("a", "3")] {
        record(&mut report, digest, "ReconciliationSucceeded", revision, Duration::ZERO);
    }
    let history = report.field("history").as_array().unwrap();
    let seen: Vec<_> = history.iter().map(|it| json!([it["digest"], it["totalReconciliations"]])).collect();
    assert_eq!(seen, [json!(["a", 2]), json!(["b", 1])]);
}
