//! What the stand-ins have in common: writing under a field manager, owning, and providing storage.

use anyhow::Result;
use serde_json::{Value, json};

use crate::client::Client;
use crate::objects::{self, describe, merged, text};
use crate::wait::until;

const PROVISIONER: &str = "stand-in-csi-provisioner";

pub(super) struct Operator<'a> {
    pub(super) client: &'a Client,
    pub(super) manager: &'static str,
}

impl Operator<'_> {
    /// Applies the object with `metadata` merged in, and gives it as it is live.
    pub(super) fn make(&self, object: Value, metadata: Value) -> Result<Value> {
        self.client.apply_as(self.manager, &merged(object, json!({"metadata": metadata})))
    }

    pub(super) fn report(&self, object: &Value, status: Value) -> Result<()> {
        self.client.patch_status_as(self.manager, object, status).map(drop)
    }
}

/// Owner references that name one live object, though not as the controller.
pub(super) fn owned_by(owner: &Value) -> Value {
    json!([owner_reference(owner)])
}

pub(super) fn controlled_by(owner: &Value) -> Value {
    json!([merged(owner_reference(owner), json!({"controller": true}))])
}

fn owner_reference(owner: &Value) -> Value {
    merged(reference(owner), json!({"uid": owner["metadata"]["uid"]}))
}

pub(super) fn reference(object: &Value) -> Value {
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"]})
}

/// The entries of an object's `labels` or `annotations` whose keys pass.
pub(super) fn copied(object: &Value, field: &str, passes: impl Fn(&str) -> bool) -> Value {
    let entries = object["metadata"][field].as_object().into_iter().flatten();
    Value::Object(entries.filter(|(key, _)| passes(key)).map(|(key, value)| (key.clone(), value.clone())).collect())
}

pub(super) fn service(namespace: &str, name: &str, selector: &Value, port: u16) -> Value {
    objects::object(
        "v1",
        "Service",
        namespace,
        name,
        json!({"spec": {"selector": selector, "ports": [{"port": port}]}}),
    )
}

pub(super) fn headless(service: Value) -> Value {
    merged(service, json!({"spec": {"clusterIP": "None"}}))
}

/// Each Pod gets a claim from the template `data`.
pub(super) fn stateful_set(namespace: &str, name: &str, selector: &Value, replicas: usize, size: &str) -> Value {
    let claim = merged(objects::claim("", "data"), json!({"spec": {"resources": {"requests": {"storage": size}}}}));
    let spec = json!({
        "replicas": replicas,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": selector},
        "template": {
            "metadata": {"labels": selector},
            "spec": {"containers": [{"name": "main", "image": "example.com/stand-in:1"}]},
        },
        "volumeClaimTemplates": [claim],
    });
    objects::object("apps/v1", "StatefulSet", namespace, name, json!({"spec": spec}))
}

/// Makes a volume for each claim as a CSI provisioner would, and waits until Kubernetes has bound them.
pub fn provision(client: &Client, namespace: &str, claims: &[String]) -> Result<()> {
    let claims = claims.iter().map(|name| client.live(&objects::claim(namespace, name))).collect::<Result<Vec<_>>>()?;
    for claim in &claims {
        let name = format!("pvc-{}", text(&claim["metadata"]["uid"]));
        let spec = json!({
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": merged(owner_reference(claim), json!({"namespace": namespace})),
            "csi": {"driver": "stand-in.example.com", "volumeHandle": name},
            "persistentVolumeReclaimPolicy": "Delete",
        });
        client.apply_as(PROVISIONER, &objects::object("v1", "PersistentVolume", "", &name, json!({"spec": spec})))?;
    }
    claims.iter().try_for_each(|claim| await_phase(client, claim, "Bound").map(drop))
}

/// Waits for the kubelet's stand-in, and gives the Pod.
pub(super) fn running_pod(client: &Client, namespace: &str, name: &str) -> Result<Value> {
    await_phase(client, &objects::object("v1", "Pod", namespace, name, json!({})), "Running")
}

fn await_phase(client: &Client, object: &Value, phase: &str) -> Result<Value> {
    until(&format!("{} is {phase}", describe(object)), || {
        Ok(client.get(object)?.filter(|live| live["status"]["phase"] == phase))
    })
}
