//! Stand-ins for operators: each makes the objects, owners and labels that the real one would, and runs nothing.
//!
//! The definitions are our own and accept any fields. The names of cluster-scoped objects differ from namespace to
//! namespace, so tests can share a control plane.

mod cilium;
mod crossplane;
mod kafka;
mod kinds;
mod minio;
mod operator;
mod strays;

use anyhow::Result;
use serde_json::{Value, json};

pub use self::operator::provision;
pub use self::strays::Strays;
use crate::{App, Client, Controller, GitServer, Kubelet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    /// Like Strimzi. Git has the Kafka `NAMESPACE` and the KafkaNodePool `brokers`. They get the StrimziPodSet
    /// `NAMESPACE-brokers`, with three Pods and the ownerless claims `data-NAMESPACE-brokers-0` to `-2`.
    Kafka,
    /// Git has the claim PostgreSQLInstance `orders-db`. Its ownerless XPostgreSQLInstance has four managed resources,
    /// of which the Instance is not ready yet.
    Crossplane,
    /// Like MinIO 6 under Cilium. Git has the Tenant `media`. It gets the StatefulSet `media-pool-0`, whose two Pods
    /// share a CiliumIdentity.
    Minio,
}

impl StandIn {
    pub const ALL: [Self; 3] = [Self::Kafka, Self::Crossplane, Self::Minio];

    /// A name for its app that cannot be mistaken for the real thing.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kafka => "kafka-stand-in",
            Self::Crossplane => "crossplane-stand-in",
            Self::Minio => "minio-stand-in",
        }
    }

    pub fn definitions(self) -> Vec<Value> {
        let kinds = match self {
            Self::Kafka => kafka::KINDS.to_vec(),
            Self::Crossplane => crossplane::KINDS.to_vec(),
            Self::Minio => [minio::KINDS, cilium::KINDS].concat(),
        };
        kinds.iter().map(kinds::Kind::definition).collect()
    }

    /// What goes into Git, by file name.
    pub fn manifests(self, namespace: &str) -> Vec<(&'static str, Value)> {
        match self {
            Self::Kafka => kafka::manifests(namespace),
            Self::Crossplane => crossplane::manifests(namespace),
            Self::Minio => minio::manifests(namespace),
        }
    }

    /// Waits for the manifests to be live, then acts once, as the operator would. Returns when all of the objects
    /// exist, the Pods are ready and the claims are bound.
    pub fn operate(self, client: &Client, namespace: &str) -> Result<()> {
        let _kubelet = Kubelet::start(client, namespace);
        match self {
            Self::Kafka => kafka::operate(client, namespace),
            Self::Crossplane => crossplane::operate(client, namespace),
            Self::Minio => minio::operate(client, namespace),
        }
    }

    /// All of it: the definitions, then a namespace, a repository and an automated app called `name`, then the
    /// operator's work.
    pub fn deploy(self, controller: &Controller, git: &GitServer, name: &str) -> Result<App> {
        let client = controller.client();
        client.define(&self.definitions())?;
        client.ensure_namespace(name)?;
        let repo = git.repo(name)?;
        repo.commit(self.manifests(name))?;
        let app = App::create(controller, name, &repo, App::automated())?;
        app.synced()?;
        self.operate(client, name)?;
        Ok(app)
    }
}

/// The status of an object that is ready.
fn ready() -> Value {
    json!({"conditions": [{"type": "Ready", "status": "True", "reason": "Available"}]})
}
