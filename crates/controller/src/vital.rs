//! Finds the objects that the controller runs on, which no app may delete.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;
use wharf_argo::{control, repositories, settings};
use wharf_cluster::{Api, Detail, Error, KEY_SECRET, Query, Resource};
use wharf_flux::Kind;
use wharf_manifest::{Object, ObjectKey};

const RBAC: &str = "rbac.authorization.k8s.io";
const DEFINITIONS: [&str; 4] =
    ["applications.argoproj.io", "applicationsets.argoproj.io", "appprojects.argoproj.io", "ledgers.wharfinger.dev"];
const CONFIG_MAPS: [&str; 6] = [
    settings::CONFIG_MAP,
    settings::PARAMETERS_MAP,
    "argocd-rbac-cm",
    control::SETTINGS_MAP,
    control::PAUSES_MAP,
    control::LINEAGE_MAP,
];

/// By default that of another cluster, where nothing is.
#[derive(Default)]
pub struct Vital {
    always: Arc<BTreeSet<ObjectKey>>,
    /// Also Flux's definitions.
    with_flux: Arc<BTreeSet<ObjectKey>>,
    runs_flux: AtomicBool,
}

impl Vital {
    pub fn new(always: BTreeSet<ObjectKey>) -> Self {
        let definitions = Kind::ALL.map(|kind| Resource::definitions().kind.named("", &kind.definition()));
        let with_flux = Arc::new(always.iter().cloned().chain(definitions).collect());
        Self { always: Arc::new(always), with_flux, runs_flux: AtomicBool::new(false) }
    }

    pub fn set_runs_flux(&self, runs_any: bool) {
        self.runs_flux.store(runs_any, Ordering::Relaxed);
    }

    pub fn keys(&self) -> Arc<BTreeSet<ObjectKey>> {
        if self.runs_flux.load(Ordering::Relaxed) { self.with_flux.clone() } else { self.always.clone() }
    }

    /// For one of Flux's apps. A bootstrapped one declares the Namespace that it lies in, and a prune of that would
    /// delete the app itself, and so all that it has deployed.
    pub fn keys_for_flux(&self, spared_namespace: Option<&str>) -> Arc<BTreeSet<ObjectKey>> {
        let mut keys = self.with_flux.clone();
        if let Some(name) = spared_namespace.filter(|_| !keys.is_empty()) {
            Arc::make_mut(&mut keys).insert(ObjectKey::new("", "Namespace", "", name));
        }
        keys
    }
}

/// `identity` is the controller's host name and port. In a cluster, its host name is its Pod's.
pub async fn find(api: &Api, namespace: &str, identity: Option<&str>) -> Result<BTreeSet<ObjectKey>, Error> {
    let mut vital = BTreeSet::from([ObjectKey::new("", "Namespace", "", namespace)]);
    vital.extend(DEFINITIONS.map(|name| Resource::definitions().kind.named("", name)));
    let maps = CONFIG_MAPS.into_iter().chain(repositories::CONFIG_MAPS);
    vital.extend(maps.map(|name| ObjectKey::new("", "ConfigMap", namespace, name)));
    vital.extend(["argocd-secret", KEY_SECRET].map(|name| ObjectKey::new("", "Secret", namespace, name)));
    let host = identity.and_then(|identity| Some(identity.rsplit_once(':')?.0)).unwrap_or_default();
    if let Some(pod) = if_allowed(api.get(&Resource::core("Pod", "pods"), namespace, host).await)? {
        vital.extend(workload(api, &pod).await?);
        // It comes to select us when Argo CD is retired, which is after this process has started.
        vital.insert(ObjectKey::new("", "Service", namespace, "argocd-server"));
        vital.extend(selectors(api, &pod).await?);
        vital.extend(rights(api, namespace, pod.text(&["spec", "serviceAccountName"])).await?);
    }
    Ok(vital)
}

async fn workload(api: &Api, pod: &Object) -> Result<Vec<ObjectKey>, Error> {
    let replica_sets = Resource::namespaced("apps", "v1", "ReplicaSet", "replicasets");
    let mut owners = pod.owners();
    if let Some(set) = owners.iter().find(|owner| owner.kind == replica_sets.kind) {
        let set = if_allowed(api.get_in(Detail::Metadata, &replica_sets, pod.namespace(), &set.name).await)?;
        owners.extend(set.iter().flat_map(Object::owners));
    }
    Ok(owners.iter().map(|owner| owner.kind.named(pod.namespace(), &owner.name)).chain([pod.key()]).collect())
}

/// The Services by which people and webhooks reach the Pod, and its disruption budgets.
async fn selectors(api: &Api, pod: &Object) -> Result<Vec<ObjectKey>, Error> {
    let budgets = Resource::namespaced("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets");
    let mut keys = Vec::new();
    for (resource, path) in [
        (Resource::core("Service", "services"), &["spec", "selector"][..]),
        (budgets, &["spec", "selector", "matchLabels"]),
    ] {
        let selects = |object: &&Object| {
            let labels = object.at(path).as_object().filter(|labels| !labels.is_empty());
            labels.is_some_and(|labels| labels.iter().all(|(key, value)| pod.label(key) == value.as_str()))
        };
        let all = if_allowed(api.list(&resource, &Query::whole(pod.namespace())).await)?;
        keys.extend(all.iter().filter(selects).map(Object::key));
    }
    Ok(keys)
}

/// The service account, its bindings and their roles.
async fn rights(api: &Api, namespace: &str, account: &str) -> Result<Vec<ObjectKey>, Error> {
    let mut keys = vec![ObjectKey::new("", "ServiceAccount", namespace, account)];
    let is_us = |subject: &Value| {
        subject["kind"] == "ServiceAccount" && subject["name"] == account && subject["namespace"] == namespace
    };
    for resource in [
        Resource::cluster_scoped(RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings"),
        Resource::namespaced(RBAC, "v1", "RoleBinding", "rolebindings"),
    ] {
        let bindings = if_allowed(api.list(&resource, &Query::whole(namespace)).await)?;
        for binding in bindings.iter().filter(|binding| binding.items(&["subjects"]).iter().any(is_us)) {
            let kind = binding.text(&["roleRef", "kind"]);
            let role = ObjectKey::new(
                RBAC,
                kind,
                if kind == "Role" { namespace } else { "" },
                binding.text(&["roleRef", "name"]),
            );
            keys.extend([binding.key(), role]);
        }
    }
    Ok(keys)
}

/// An installation with few rights must still start.
fn if_allowed<T: Default>(result: Result<T, Error>) -> Result<T, Error> {
    result.or_else(|error| if error.code() == Some(403) { Ok(T::default()) } else { Err(error) })
}
