use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wharf_argo::control::{CONTROLLER, SKIP_RECONCILE};

use super::*;

fn app(metadata: Value, spec: Value) -> Object {
    json!({"metadata": metadata, "spec": spec}).into()
}

fn draft(wanted: &Object, live: &Object) -> Option<Draft> {
    Draft::new(wanted, live, &terms(&set_of(json!({"preservedFields": {"labels": ["kept"], "annotations": ["note"]}}))))
}

fn spec_patch(wanted: Value, live: Value, pointers: &[&str]) -> Option<Value> {
    let draft = draft(&app(json!({}), wanted), &app(json!({}), live))?;
    let ignored: Vec<_> = pointers.iter().map(|pointer| draft.pointed_at(pointer)).collect();
    Some(draft.patch(&ignored)?["spec"].clone())
}

fn merged(target: &Value, patch: &Value) -> Value {
    let Value::Object(patch) = patch else { return patch.clone() };
    let mut fields = target.as_object().cloned().unwrap_or_default();
    fields.extend(patch.iter().map(|(name, value)| (name.clone(), merged(&target[name], value))));
    fields.retain(|_, value| !value.is_null());
    fields.into()
}

#[test]
fn what_gos_types_drop_or_add_is_no_difference() {
    let wanted = json!({
        "source": {"repoURL": URL, "path": "", "helm": {"valueFiles": []}, "directory": {"recurse": true}},
        "syncPolicy": {"automated": {"prune": false}, "syncOptions": []}, "ignoreDifferences": [{"group": "", "kind": "Pod"}],
    });
    let live = json!({
        "source": {"repoURL": URL, "directory": {"recurse": true, "jsonnet": {}}}, "destination": {},
        "syncPolicy": {"automated": {}}, "ignoreDifferences": [{"kind": "Pod"}],
    });
    assert_eq!(spec_patch(wanted, live, &[]), None);
    for meaningful in [
        json!({"syncPolicy": {"automated": {}}}),
        json!({"revisionHistoryLimit": 0}),
        json!({"source": {"plugin": {}}}),
        json!({"source": {"helm": {"valuesObject": {"a": false}}}}),
        json!({"sources": [{"directory": {}}]}),
    ] {
        assert_eq!(spec_patch(meaningful.clone(), json!({}), &[]), Some(meaningful));
    }
}

#[test]
fn an_update_keeps_what_we_do_not_know_and_what_others_are_waiting_on() {
    let annotations = json!({
        CONTROLLER: "wharfinger", SKIP_RECONCILE: "true", "argocd.argoproj.io/deletion-approved": "now", "note": "live",
        "argocd.argoproj.io/refresh": "hard", "edit": "x",
    });
    let hook = "post-delete-finalizer.argocd.argoproj.io/cleanup";
    let live = app(
        json!({"annotations": annotations, "labels": {"kept": "1", "edit": "x"}, "finalizers": [hook, "stray"]}),
        json!({"future": 1, "revisionHistoryLimit": 3, "sources": [{"repoURL": URL, "path": "old", "future": 2}]}),
    );
    let wanted = app(
        json!({"annotations": {"note": "template"}, "finalizers": [FINALIZER]}),
        json!({"sources": [{"repoURL": URL, "path": "new"}]}),
    );
    let patch = json!({
        "metadata": {"annotations": {"edit": null}, "labels": {"edit": null}, "finalizers": [FINALIZER, hook]},
        "spec": {"revisionHistoryLimit": null, "sources": [{"repoURL": URL, "path": "new", "future": 2}]},
    });
    assert_eq!(draft(&wanted, &live).unwrap().patch(&[]), Some(patch));
}

#[test]
fn an_ignored_field_keeps_its_live_value_or_its_absence() {
    let spec = |path: &str, policy: Value| json!({"source": {"path": path}, "syncPolicy": policy});
    let (on, off) = (json!({"automated": {"selfHeal": true}}), json!({"syncOptions": ["A=b"]}));
    assert_eq!(spec_patch(spec("a", on.clone()), spec("a", off.clone()), &["/spec/syncPolicy"]), None);
    let path_only = Some(json!({"source": {"path": "b"}}));
    assert_eq!(spec_patch(spec("b", on.clone()), spec("a", off.clone()), &["/spec/syncPolicy"]), path_only);
    assert_eq!(spec_patch(spec("b", on.clone()), json!({"source": {"path": "a"}}), &["/spec/syncPolicy"]), path_only);
    // Keeping a field of `automated` must not keep the app automated.
    let patch = spec_patch(spec("a", off), spec("a", on), &["/spec/syncPolicy/automated/selfHeal"]).unwrap();
    assert_eq!(patch["syncPolicy"], json!({"automated": null, "syncOptions": ["A=b"]}));
}

#[test]
fn an_ignored_item_survives_a_change_to_its_list() {
    let app = |pairs: &[(&str, &str)]| {
        let parameters: Value = pairs.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        app(json!({}), json!({"source": {"helm": {"parameters": parameters}}}))
    };
    let places = |steps: &[&str]| -> Vec<Place> {
        steps
            .iter()
            .map(|it| format!("spec/source/helm/parameters/{it}").split('/').map(Into::into).collect())
            .collect()
    };
    let live = app(&[("tag", "live"), ("size", "1")]);
    let result =
        |wanted: Object, ignored| merged(live.json(), &draft(&wanted, &live).unwrap().patch(&[ignored]).unwrap());
    let moved = Ignored { live: places(&["0/value"]), wanted: places(&["1/value"]) };
    assert_eq!(&result(app(&[("size", "2"), ("tag", "git")]), moved), app(&[("size", "2"), ("tag", "live")]).json());
    let added = Ignored { live: places(&["0"]), wanted: Vec::new() };
    assert_eq!(&result(app(&[("size", "2")]), added), app(&[("tag", "live"), ("size", "2")]).json());
}

fn any_spec() -> impl Strategy<Value = Value> {
    let names = ["source", "sources", "helm", "path", "syncPolicy", "automated", "prune", "parameters", "name", "new"];
    let leaf = prop::sample::select(vec![json!(""), json!("a"), json!(false), json!(true), json!({}), json!([])]);
    let map = move |inner| {
        prop::collection::vec((prop::sample::select(names.to_vec()), inner), 0..5).prop_map(Value::from_iter)
    };
    let tree = leaf.prop_recursive(3, 30, 4, move |inner| {
        prop_oneof![3 => map(inner.clone()), 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    });
    map(tree.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    /// Otherwise a set would write to its app for ever.
    #[test]
    fn a_patched_app_needs_no_patch(
        wanted in any_spec(),
        live in any_spec(),
        pointers in prop::sample::subsequence(vec!["/spec/source/path", "/spec/syncPolicy", "/spec/source/helm/parameters"], 0..3),
    ) {
        let wanted = crate::shape::tidy(&wanted);
        if let Some(patch) = spec_patch(wanted.clone(), live.clone(), &pointers).filter(Value::is_object) {
            prop_assert_eq!(spec_patch(wanted, merged(&live, &patch), &pointers), None);
        }
    }
}
