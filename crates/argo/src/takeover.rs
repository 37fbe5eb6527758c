//! The evidence from which an app with no ledger starts one.
//!
//! Argo CD's status lists whatever carries the app's mark, operators' objects included. An object was Argo CD's only
//! if Argo CD also wrote it.

use std::collections::BTreeSet;

use serde_json::Value;
use wharf_manifest::{Object, ObjectKey, managers};

use crate::application::Application;
use crate::hooks::is_hook;
use crate::marks::app_named_by;
use crate::settings::Settings;

/// The objects that the app's status lists, hooks and the app itself aside.
pub fn listed(app: &Application) -> BTreeSet<ObjectKey> {
    resources(app, |_| true)
}

/// Those of them that Git declared when the status was written.
pub fn listed_as_declared(app: &Application) -> BTreeSet<ObjectKey> {
    resources(app, |resource| resource["requiresPruning"] != true)
}

pub fn listed_for_pruning(app: &Application) -> BTreeSet<ObjectKey> {
    resources(app, |resource| resource["requiresPruning"] == true)
}

/// The hooks that were alive when the status was written.
pub fn listed_hooks(app: &Application) -> BTreeSet<ObjectKey> {
    let resources = app.object.items(&["status", "resources"]).iter();
    resources.filter(|resource| resource["hook"] == true).map(key_of).collect()
}

/// The object that an item of `status.resources` is about.
pub fn key_of(resource: &Value) -> ObjectKey {
    let [group, kind, namespace, name] =
        ["group", "kind", "namespace", "name"].map(|field| resource[field].as_str().unwrap_or_default());
    ObjectKey::new(group, kind, namespace, name)
}

fn resources(app: &Application, test: impl Fn(&Value) -> bool) -> BTreeSet<ObjectKey> {
    let resources =
        app.object.items(&["status", "resources"]).iter().filter(|resource| resource["hook"] != true && test(resource));
    resources.map(key_of).filter(|key| *key != app.key()).collect()
}

/// For an object that the status lists. Its metadata is enough.
pub fn was_argo_cds(live: &Object, app: &Application, settings: &Settings) -> bool {
    app_named_by(live, settings) == Some(&settings.instance_name(app)) && was_applied_by_argo_cd(live) && !is_hook(live)
}

pub fn was_applied_by_argo_cd(live: &Object) -> bool {
    // On a child Application the second name also stands for the controller that writes its status.
    let wrote_a_manifest = |fields: &Value| !live.is(crate::GROUP, "Application") || !fields["f:spec"].is_null();
    managers(live).any(|entry| {
        entry.is(crate::MANAGER) || (entry.is("argocd-application-controller") && wrote_a_manifest(entry.raw_fields()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::settings::tests::settings;

    #[test]
    fn it_takes_the_mark_and_the_field_manager() {
        let app = Application::new(json!({"metadata": {"name": "kafka"}}).into());
        let settings = settings(json!({"application.resourceTrackingMethod": "label"}));
        let was = |label: &str, manager: &str, annotations: Value| {
            let metadata = json!({"labels": {"app.kubernetes.io/instance": label}, "annotations": annotations, "managedFields": [{"manager": manager}]});
            was_argo_cds(&json!({"metadata": metadata}).into(), &app, &settings)
        };
        assert!(
            was("kafka", "argocd-controller", json!({})) && was("kafka", "argocd-application-controller", json!({}))
        );
        assert!(!was("kafka", "strimzi-cluster-operator", json!({})) && !was("other", "argocd-controller", json!({})));
        assert!(!was("kafka", "argocd-controller", json!({"argocd.argoproj.io/hook": "PreSync"})));
    }
}
