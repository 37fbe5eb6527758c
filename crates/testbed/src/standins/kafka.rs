//! A stand-in for Strimzi, whose claims have no owner and look tracked by any app that is named like the cluster.

use anyhow::Result;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::operator::{Operator, controlled_by, copied, headless, owned_by, provision, running_pod, service};
use super::ready;
use crate::client::Client;
use crate::objects::{self, merged};

const KAFKA: Kind = Kind::namespaced("kafka.strimzi.io/v1", "Kafka", "kafkas");
const NODE_POOL: Kind = Kind::namespaced("kafka.strimzi.io/v1", "KafkaNodePool", "kafkanodepools");
const POD_SET: Kind = Kind::namespaced("core.strimzi.io/v1", "StrimziPodSet", "strimzipodsets");
pub(super) const KINDS: &[Kind] = &[KAFKA, NODE_POOL, POD_SET];

const POOL: &str = "brokers";
const BROKERS: usize = 3;
const SIZE: &str = "100Gi";

pub(super) fn manifests(namespace: &str) -> Vec<(&'static str, Value)> {
    vec![("kafka.yaml", kafka(namespace)), ("brokers.yaml", pool(namespace))]
}

/// The cluster is named like its namespace, and so like its app.
fn kafka(cluster: &str) -> Value {
    let spec = json!({
        "kafka": {
            "listeners": [{"name": "plain", "port": 9092, "type": "internal", "tls": false}],
            "rack": {"topologyKey": "topology.kubernetes.io/zone"},
        },
        "clusterCa": {"generateSecretOwnerReference": false},
    });
    KAFKA.object(cluster, cluster, json!({"spec": spec}))
}

fn pool(cluster: &str) -> Value {
    let storage = json!({"type": "persistent-claim", "size": SIZE, "deleteClaim": false});
    let spec = json!({"replicas": BROKERS, "roles": ["broker", "controller"], "storage": storage});
    NODE_POOL.object(cluster, POOL, json!({"metadata": {"labels": {"strimzi.io/cluster": cluster}}, "spec": spec}))
}

pub(super) fn operate(client: &Client, cluster: &str) -> Result<()> {
    let operator = Operator { client, manager: "stand-in-strimzi-operator" };
    let (kafka, pool) = (client.live(&kafka(cluster))?, client.live(&pool(cluster))?);
    make_shared_objects(&operator, cluster, &kafka)?;
    make_brokers(&operator, cluster, &pool)?;
    operator.report(&pool, merged(ready(), json!({"replicas": BROKERS})))?;
    operator.report(&kafka, merged(ready(), json!({"observedGeneration": kafka["metadata"]["generation"]})))
}

fn make_shared_objects(operator: &Operator, cluster: &str, kafka: &Value) -> Result<()> {
    let labels = labels(cluster, kafka);
    let account = format!("{cluster}-kafka");
    for object in [
        service(cluster, &format!("{cluster}-kafka-bootstrap"), &selector(cluster), 9092),
        headless(service(cluster, &format!("{cluster}-kafka-brokers"), &selector(cluster), 9091)),
        objects::object("v1", "ServiceAccount", cluster, &account, json!({})),
    ] {
        operator.make(object, json!({"labels": labels, "ownerReferences": owned_by(kafka)}))?;
    }

    let authority = objects::secret(cluster, &format!("{cluster}-cluster-ca"), json!({"ca.key": "stand-in-ca-key"}));
    let rights = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "stand-in-kafka-broker"},
        "subjects": [{"kind": "ServiceAccount", "namespace": cluster, "name": account}],
    });
    let name = format!("strimzi-{cluster}-{cluster}-kafka-init");
    let binding = objects::object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", &name, rights);
    [authority, binding].into_iter().try_for_each(|object| operator.make(object, json!({"labels": labels})).map(drop))
}

fn make_brokers(operator: &Operator, cluster: &str, pool: &Value) -> Result<()> {
    let in_pool = json!({"strimzi.io/pool-name": POOL});
    let labels = merged(labels(cluster, pool), in_pool.clone());
    let of_pool = json!({"labels": labels, "ownerReferences": owned_by(pool)});
    let name = format!("{cluster}-{POOL}");
    let spec = json!({"selector": {"matchLabels": merged(selector(cluster), in_pool)}});
    let set = operator.make(POD_SET.object(cluster, &name, json!({"spec": spec})), of_pool.clone())?;

    let pods: Vec<_> = (0..BROKERS).map(|id| format!("{name}-{id}")).collect();
    let claims: Vec<_> = pods.iter().map(|pod| format!("data-{pod}")).collect();
    for (id, (pod, claim)) in pods.iter().zip(&claims).enumerate() {
        let settings = objects::config_map(cluster, pod, json!({"server.config": format!("node.id={id}\n")}));
        operator.make(settings, of_pool.clone())?;
        let sized = json!({"spec": {"resources": {"requests": {"storage": SIZE}}}});
        let kept = json!({"labels": labels, "annotations": {"strimzi.io/delete-claim": "false"}});
        operator.make(merged(objects::claim(cluster, claim), sized), kept)?;
        let spec = json!({
            "containers": [{"name": "kafka", "image": "example.com/stand-in:1"}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
        });
        let pod = objects::object("v1", "Pod", cluster, pod, json!({"spec": spec}));
        operator.make(pod, json!({"labels": labels, "ownerReferences": controlled_by(&set)}))?;
    }
    provision(operator.client, cluster, &claims)?;
    pods.iter().try_for_each(|pod| running_pod(operator.client, cluster, pod).map(drop))?;
    operator.report(&set, merged(ready(), json!({"pods": BROKERS, "currentPods": BROKERS, "readyPods": BROKERS})))
}

fn selector(cluster: &str) -> Value {
    json!({"strimzi.io/kind": "Kafka", "strimzi.io/cluster": cluster, "strimzi.io/name": format!("{cluster}-kafka")})
}

/// Strimzi copies most of the parent's labels, then sets its own over them.
fn labels(cluster: &str, parent: &Value) -> Value {
    let own = json!({
        "strimzi.io/component-type": "kafka",
        "app.kubernetes.io/name": "kafka",
        "app.kubernetes.io/instance": cluster,
        "app.kubernetes.io/part-of": format!("strimzi-{cluster}"),
        "app.kubernetes.io/managed-by": "stand-in-strimzi-operator",
    });
    let excluded = |key: &str| key.starts_with("app.kubernetes.io/") || key.starts_with("kustomize.toolkit.fluxcd.io");
    merged(copied(parent, "labels", |key| !excluded(key)), merged(own, selector(cluster)))
}
