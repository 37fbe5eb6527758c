//! A stand-in for MinIO's operator up to version 6, which copies all of a Tenant's marks down to its Pods.

use anyhow::Result;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::operator::{Operator, controlled_by, copied, headless, provision, running_pod, service, stateful_set};
use super::{cilium, ready};
use crate::client::Client;
use crate::objects::merged;

const TENANT: Kind = Kind::namespaced("minio.min.io/v2", "Tenant", "tenants");
pub(super) const KINDS: &[Kind] = &[TENANT];

const NAME: &str = "media";
const POOL: &str = "pool-0";
const SERVERS: usize = 2;
const SIZE: &str = "500Gi";

pub(super) fn manifests(namespace: &str) -> Vec<(&'static str, Value)> {
    vec![("tenant.yaml", tenant(namespace))]
}

fn tenant(namespace: &str) -> Value {
    let template = json!({"spec": {"resources": {"requests": {"storage": SIZE}}}});
    let pool = json!({"name": POOL, "servers": SERVERS, "volumesPerServer": 1, "volumeClaimTemplate": template});
    TENANT.object(namespace, NAME, json!({"spec": {"pools": [pool]}}))
}

pub(super) fn operate(client: &Client, namespace: &str) -> Result<()> {
    let operator = Operator { client, manager: "stand-in-minio-operator" };
    let tenant = client.live(&tenant(namespace))?;
    let owned = json!({"ownerReferences": controlled_by(&tenant)});
    let of_tenant = json!({"v1.min.io/tenant": NAME});
    for service in [
        service(namespace, "minio", &of_tenant, 443),
        headless(service(namespace, &format!("{NAME}-hl"), &of_tenant, 9000)),
        service(namespace, &format!("{NAME}-console"), &of_tenant, 9443),
    ] {
        operator.make(service, merged(owned.clone(), json!({"labels": of_tenant})))?;
    }

    let selector = merged(of_tenant, json!({"v1.min.io/pool": POOL, "v1.min.io/console": format!("{NAME}-console")}));
    let marks = json!({
        "labels": merged(copied(&tenant, "labels", |_| true), selector.clone()),
        "annotations": copied(&tenant, "annotations", |_| true),
    });
    let name = format!("{NAME}-{POOL}");
    let mut set = stateful_set(namespace, &name, &selector, SERVERS, SIZE);
    set["spec"]["template"]["metadata"] = marks.clone();
    set["spec"]["volumeClaimTemplates"][0]["metadata"]["name"] = "data0".into();
    operator.make(set, merged(owned, marks.clone()))?;

    let pods: Vec<_> = (0..SERVERS).map(|ordinal| format!("{name}-{ordinal}")).collect();
    provision(client, namespace, &pods.iter().map(|pod| format!("data0-{pod}")).collect::<Vec<_>>())?;
    let pods = pods.iter().map(|pod| running_pod(client, namespace, pod)).collect::<Result<Vec<_>>>()?;
    cilium::connect(client, namespace, &marks["labels"], &pods)?;
    operator.report(&tenant, merged(ready(), json!({"currentState": "Initialized", "availableReplicas": SERVERS})))
}
