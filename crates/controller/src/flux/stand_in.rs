//! A Kustomization or a HelmRelease in the shape of an Application, for all that apps have in common: the board, the
//! replicas, the tree and the plan. It exists only in memory, and nothing is ever written to it.

use serde::Deserialize;
use serde_json::{Value, json};
use wharf_argo::{Application, GROUP, IN_CLUSTER_SERVER, VERSION};
use wharf_flux::standing::{self, Standing};
use wharf_flux::{Kind, READY, Reference, Truth, condition, generation, inventory, is_suspended, marks};
use wharf_manifest::{OWN_MANAGER, Object, ObjectKey, managers};

use super::{PROJECT, kubeconfig_of};

/// How the server of an app that deploys to another cluster begins. The rest names its Secret.
pub const KUBECONFIG: &str = "kubeconfig/";

/// None for an Application.
pub fn kind_of(app: &Application) -> Option<Kind> {
    Kind::of(&app.stands_for.as_ref()?.key())
}

/// What has the artifact that the app deploys. For a HelmRelease with a `chart`, that is the HelmChart made for it.
pub fn source_of(object: &Object) -> ObjectKey {
    let reference = |path: &[&str]| Reference::deserialize(object.at(path)).ok().map(|it| it.key(object.namespace()));
    let chart = || {
        let place = reference(&["spec", "chart", "spec", "sourceRef"]).map(|it| it.namespace).unwrap_or_default();
        Kind::HelmChart.named(&place, &format!("{}-{}", object.namespace(), object.name()))
    };
    reference(&["spec", "sourceRef"]).or_else(|| reference(&["spec", "chartRef"])).unwrap_or_else(chart)
}

/// Without a ledger, nothing tells into which of its objects they went.
pub fn renders_secret_values(object: &Object) -> bool {
    let lists = [&["spec", "valuesFrom"][..], &["spec", "postBuild", "substituteFrom"]];
    !object.at(&["spec", "decryption"]).is_null()
        || lists.into_iter().flat_map(|list| object.items(list)).any(|it| it["kind"] == "Secret")
}

pub fn as_app(mut object: Object) -> Application {
    let kind = Kind::of(&object.key()).unwrap_or(Kind::Kustomization);
    // Flux keeps the conditions that it does not know, so ours outlive their truth after going back.
    let is_with_flux = managers(&object).any(|it| it.owns(&["status", "conditions"]) && it.name() != OWN_MANAGER);
    let status = if is_with_flux { status(&standing::without_ours(&object)) } else { status(&object) };
    let mut stand_in = Object::new(json!({
        "apiVersion": format!("{GROUP}/{VERSION}"),
        "kind": "Application",
        "metadata": {"name": kind.app_name(object.name())},
        "spec": spec(&object, kind),
        "status": status,
    }));
    let copied = ["namespace", "uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "labels"];
    for field in copied.into_iter().filter(|field| !object.at(&["metadata", field]).is_null()) {
        stand_in.set(&["metadata", field], object.at(&["metadata", field]).clone());
    }
    if let Some(approval) = object.annotation(Application::APPROVAL) {
        stand_in.set(&["metadata", "annotations", Application::APPROVAL], approval);
    }
    // Who wrote these last tells whether Flux's own controller runs it, and whether that has changed its objects.
    let writers =
        [(&["status", "conditions"][..], "f:conditions"), (&["status", "inventory", "entries"], "f:resources")];
    let writers = writers.into_iter().filter_map(|(path, field)| {
        let writer = managers(&object).find(|entry| entry.owns(path))?;
        Some(json!({"manager": writer.name(), "fieldsV1": {"f:status": {field: {}}}}))
    });
    stand_in.set(&["metadata", "managedFields"], writers.collect::<Value>());
    object.remove(&["metadata", "managedFields"]);
    Application { stands_for: Some(Box::new(object)), ..Application::new(stand_in) }
}

/// Apps with the same source are each other's siblings, so that takes the place of the repository.
fn spec(object: &Object, kind: Kind) -> Value {
    let (source, text) = (source_of(object), |field| object.text(&["spec", field]));
    let url = format!("{}/{}/{}", source.kind, source.namespace, source.name);
    let source = match kind {
        Kind::HelmRelease => {
            let names = [object.text(&["spec", "chart", "spec", "chart"]), &source.name];
            json!({"repoURL": url, "chart": names.into_iter().find(|name| !name.is_empty())})
        }
        _ => json!({"repoURL": url, "path": text("path")}),
    };
    let remote = kubeconfig_of(object).map(|secret| format!("{KUBECONFIG}{}/{}", secret.namespace, secret.name));
    let is_at_home = kind == Kind::HelmRelease && text("targetNamespace").is_empty();
    let prune = kind == Kind::HelmRelease || object.at(&["spec", "prune"]) == true;
    json!({
        "project": PROJECT,
        "source": source,
        "destination": {
            "server": remote.as_deref().unwrap_or(IN_CLUSTER_SERVER),
            "namespace": if is_at_home { object.namespace() } else { text("targetNamespace") },
        },
        "syncPolicy": {"automated": {"enabled": !is_suspended(object), "prune": prune, "selfHeal": true}},
        // With this, any change of the real spec is one of this spec.
        "info": [{"name": "generation", "value": generation(object).to_string()}],
    })
}

fn status(object: &Object) -> Value {
    let standing = Standing::of(object);
    let mut versions: std::collections::BTreeMap<ObjectKey, &str> = inventory::entries(object).collect();
    standing.unsynced.keys().for_each(|key| _ = versions.entry(key.clone()).or_default());
    let resource = |(key, version): (ObjectKey, &str)| {
        let (status, is_dropped) = standing.unsynced.get(&key).map_or((standing.of_others, false), |it| (&it.0, it.1));
        let ObjectKey { group, kind, namespace, name } = key;
        let mut resource = json!({"group": group, "kind": kind, "namespace": namespace, "name": name, "version": version, "status": status});
        if is_dropped {
            resource["requiresPruning"] = true.into();
        }
        resource
    };
    let revisions = ["lastAttemptedRevision", "lastAppliedRevision"].map(|field| object.text(&["status", field]));
    json!({
        "sync": {"status": standing.sync, "revision": revisions.into_iter().find(|it| !it.is_empty()).unwrap_or_default()},
        "health": {"status": standing.health},
        "resources": versions.into_iter().map(resource).collect::<Value>(),
        "conditions": conditions(object),
    })
}

/// Ours, one for each line, and the reason for which it is not Ready.
fn conditions(object: &Object) -> Vec<Value> {
    let failed = condition(object, READY).filter(|ready| ready.status == Truth::False).map(|ready| {
        let kind = match ready.reason.as_str() {
            "DependencyNotReady" => "DependencyInfo",
            "ArtifactFailed" | "BuildFailed" => "ComparisonError",
            _ => "SyncError",
        };
        json!({"type": kind, "message": ready.message, "lastTransitionTime": ready.last_transition_time})
    });
    let all = object.items(&["status", "conditions"]).iter();
    let ours = all.filter(|it| standing::is_remark(it["type"].as_str().unwrap_or_default())).flat_map(|it| {
        let line = |line| json!({"type": it["type"], "message": line, "lastTransitionTime": it["lastTransitionTime"]});
        it["message"].as_str().unwrap_or_default().lines().map(line)
    });
    failed.into_iter().chain(ours).collect()
}

/// The cures for a hold name Argo CD's options. This puts Flux's in their place.
pub fn in_flux_words(message: &str, kind: Kind) -> String {
    let (key, value) = if kind == Kind::HelmRelease { marks::KEEP } else { marks::NO_PRUNE };
    let option = format!("{key}: {value}");
    message.replace("Prune=false", &option).replace("Delete=false", &option)
}

#[cfg(test)]
mod tests {
    use wharf_argo::takeover::{listed_as_declared, listed_for_pruning};

    use super::*;

    #[test]
    fn the_stand_in_tells_what_the_status_does() {
        let ours = |kind: &str, status: &str, reason: &str, message: &str| json!({"type": kind, "status": status, "reason": reason, "message": message, "observedGeneration": 1});
        let app = as_app(Object::new(json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
            "metadata": {"name": "apps", "namespace": "team", "uid": "u", "generation": 1},
            "spec": {"sourceRef": {"kind": "GitRepository", "name": "main"}, "prune": true},
            "status": {
                "inventory": {"entries": [{"id": "team_a__ConfigMap", "v": "v1"}]},
                "conditions": [
                    ours("Ready", "True", "ReconciliationSucceeded", ""),
                    ours("Synced", "False", "OutOfSync", "Dropped team_b__Secret"),
                    ours("DeletionHeldWarning", "True", "DeletionHeldWarning", "one\ntwo"),
                ],
            },
        })));
        assert_eq!((app.name(), app.fault.as_ref()), ("kustomization:apps", None));
        assert_eq!(app.key(), Kind::Kustomization.named("team", "apps"));
        assert_eq!(app.sources()[0].repo_url, "GitRepository/team/main");
        assert_eq!(Vec::from_iter(listed_as_declared(&app)), [ObjectKey::new("", "ConfigMap", "team", "a")]);
        assert_eq!(Vec::from_iter(listed_for_pruning(&app)), [ObjectKey::new("", "Secret", "team", "b")]);
        assert_eq!(app.object.text(&["status", "sync", "status"]), "OutOfSync");
        assert_eq!(app.object.items(&["status", "conditions"]).len(), 2);

        let mut gone_back = app.real().clone();
        let fields = json!({"f:status": {"f:conditions": {}}});
        gone_back
            .set(&["metadata", "managedFields"], json!([{"manager": "gotk-kustomize-controller", "fieldsV1": fields}]));
        let app = as_app(gone_back);
        assert_eq!(app.object.text(&["status", "sync", "status"]), "Unknown");
        assert!(app.object.items(&["status", "conditions"]).is_empty());
    }
}
