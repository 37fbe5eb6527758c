//! A stand-in for an older Cilium agent, which copies the labels of Pods to an identity that nothing owns.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::kinds::Kind;
use super::operator::{Operator, owned_by};
use crate::client::Client;
use crate::objects::{merged, text};

const ENDPOINT: Kind = Kind::namespaced("cilium.io/v2", "CiliumEndpoint", "ciliumendpoints");
const IDENTITY: Kind = Kind::cluster("cilium.io/v2", "CiliumIdentity", "ciliumidentities");
pub(super) const KINDS: &[Kind] = &[ENDPOINT, IDENTITY];

/// Gives each Pod an endpoint, and all of them one identity for the `labels` that they share.
pub(super) fn connect(client: &Client, namespace: &str, labels: &Value, pods: &[Value]) -> Result<()> {
    let agent = Operator { client, manager: "stand-in-cilium-agent" };
    let labels = merged(labels.clone(), json!({"io.kubernetes.pod.namespace": namespace}));
    let security: Map<_, _> =
        labels.as_object().into_iter().flatten().map(|(key, value)| (format!("k8s:{key}"), value.clone())).collect();
    let id = number(&labels);
    agent
        .make(IDENTITY.object("", &id.to_string(), json!({"security-labels": security})), json!({"labels": labels}))?;

    for pod in pods {
        let metadata = json!({"labels": pod["metadata"]["labels"], "ownerReferences": owned_by(pod)});
        let endpoint = agent.make(ENDPOINT.object(namespace, text(&pod["metadata"]["name"]), json!({})), metadata)?;
        agent.report(&endpoint, json!({"identity": {"id": id}, "state": "ready"}))?;
    }
    Ok(())
}

/// Cilium allocates these; deriving them from the labels keeps namespaces apart without any state.
fn number(labels: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    labels.to_string().hash(&mut hasher);
    10_000 + hasher.finish() % 50_000
}
