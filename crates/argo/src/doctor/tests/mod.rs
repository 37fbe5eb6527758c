//! An installation in `argocd` with one app, `shop`, tracked by label.

mod objects;
mod setup;

use serde_json::{Value, json};
use wharf_manifest::Object;

use super::{Census, Check, Finding, Setup, examine};
use crate::options::ANNOTATION;
use crate::settings::DEFAULT_LABEL;
use crate::{Application, IN_CLUSTER_SERVER, Settings};

pub fn patched(object: Object, patch: Value) -> Object {
    fn merge(base: &mut Value, patch: Value) {
        match patch {
            Value::Object(fields) if base.is_object() => {
                fields.into_iter().for_each(|(name, value)| merge(&mut base[name], value));
            }
            other => *base = other,
        }
    }
    let mut json = object.into_json();
    merge(&mut json, patch);
    json.into()
}

pub fn app(name: &str, declared: &[&Object], patch: Value) -> Application {
    let resources: Vec<Value> = declared
        .iter()
        .map(|live| patched(json!(live.key()).into(), json!({"status": "Synced"})).into_json())
        .collect();
    let object = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name, "namespace": "argocd"},
        "spec": {"source": {"repoURL": "https://git.example.com/team/shop"}, "destination": {"server": IN_CLUSTER_SERVER}},
        "status": {"sync": {"status": "Synced"}, "resources": resources},
    });
    Application::new(patched(object.into(), patch))
}

pub fn marked(kind: &str, name: &str, manager: &str) -> Object {
    let metadata = json!({"name": name, "namespace": "shop", "labels": {DEFAULT_LABEL: "shop"}, "managedFields": [{"manager": manager}]});
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}).into()
}

pub fn options(object: Object, text: &str) -> Object {
    patched(object, json!({"metadata": {"annotations": {ANNOTATION: text}}}))
}

fn settings(data: Value) -> Settings {
    Settings::read(Some(&json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}, "data": data}).into()))
}

pub fn by_label() -> Settings {
    settings(json!({"application.resourceTrackingMethod": "label"}))
}

fn setup(apps: Vec<Application>, live: &[&Object]) -> Setup {
    let census = Census::new(live.iter().copied().cloned(), &by_label());
    Setup { namespace: "argocd".to_owned(), settings: by_label(), apps, census, ..Setup::default() }
}

fn found(setup: &Setup, check: Check) -> Vec<Finding> {
    examine(setup).into_iter().filter(|finding| finding.check == check).collect()
}

fn problems(setup: &Setup, check: Check) -> String {
    found(setup, check).iter().map(|finding| format!("{}: {}\n", finding.object, finding.problem)).collect()
}
