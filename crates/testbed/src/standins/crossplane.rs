//! A stand-in for Crossplane and a provider, whose chain leaves the claim's namespace through an ownerless composite.

use anyhow::Result;
use serde_json::{Value, json};

use super::kinds::Kind;
use super::operator::{Operator, controlled_by, copied, reference};
use super::ready;
use crate::client::Client;
use crate::objects::{self, merged, text};

const CLAIM: Kind = Kind::namespaced("platform.example.com/v1", "PostgreSQLInstance", "postgresqlinstances");
const COMPOSITE: Kind = Kind::cluster("platform.example.com/v1", "XPostgreSQLInstance", "xpostgresqlinstances");
const INSTANCE: Kind = Kind::cluster("rds.aws.upbound.io/v1beta1", "Instance", "instances");
const SUBNETS: Kind = Kind::cluster("rds.aws.upbound.io/v1beta1", "SubnetGroup", "subnetgroups");
const PARAMETERS: Kind = Kind::cluster("rds.aws.upbound.io/v1beta1", "ParameterGroup", "parametergroups");
const FIREWALL: Kind = Kind::cluster("ec2.aws.upbound.io/v1beta1", "SecurityGroup", "securitygroups");
const USAGE: Kind = Kind::cluster("aws.upbound.io/v1beta1", "ProviderConfigUsage", "providerconfigusages");
pub(super) const KINDS: &[Kind] = &[CLAIM, COMPOSITE, INSTANCE, SUBNETS, PARAMETERS, FIREWALL, USAGE];

/// What the composite is made of: the kind, its name in the composition, and whether it is ready.
const MANAGED: [(Kind, &str, bool); 4] = [
    (SUBNETS, "subnets", true),
    (FIREWALL, "firewall", true),
    (PARAMETERS, "parameters", true),
    (INSTANCE, "server", false),
];

const NAME: &str = "orders-db";
const CONNECTION: &str = "orders-db-connection";

pub(super) fn manifests(namespace: &str) -> Vec<(&'static str, Value)> {
    vec![("database.yaml", claim(namespace))]
}

fn claim(namespace: &str) -> Value {
    let spec = json!({"parameters": {"storageGB": 20}, "writeConnectionSecretToRef": {"name": CONNECTION}});
    CLAIM.object(namespace, NAME, json!({"spec": spec}))
}

pub(super) fn operate(client: &Client, namespace: &str) -> Result<()> {
    let operator = Operator { client, manager: "stand-in-crossplane" };
    let claim = client.live(&claim(namespace))?;
    let suffix: String = text(&claim["metadata"]["uid"]).chars().take(5).collect();
    let name = format!("{NAME}-{suffix}");
    let labels = json!({
        "crossplane.io/claim-name": NAME,
        "crossplane.io/claim-namespace": namespace,
        "crossplane.io/composite": name,
    });

    let parts = MANAGED.map(|(kind, part, _)| reference(&kind.object("", &format!("{name}-{part}"), json!({}))));
    let spec = json!({
        "claimRef": merged(reference(&claim), json!({"namespace": namespace})),
        "parameters": claim["spec"]["parameters"],
        "resourceRefs": parts,
    });
    let composite = COMPOSITE.object("", &name, json!({"spec": spec}));
    client.patch_as(operator.manager, &claim, json!({"spec": {"resourceRef": reference(&composite)}}))?;
    let metadata = json!({
        "labels": merged(copied(&claim, "labels", is_copied), labels.clone()),
        "annotations": copied(&claim, "annotations", is_copied),
    });
    let composite = operator.make(composite, metadata)?;

    for (kind, part, is_ready) in MANAGED {
        let spec = json!({"forProvider": {"region": "eu-west-1"}, "providerConfigRef": {"name": "default"}});
        let metadata = json!({
            "labels": labels,
            "annotations": {"crossplane.io/composition-resource-name": part},
            "ownerReferences": controlled_by(&composite),
        });
        let managed = operator.make(kind.object("", &format!("{name}-{part}"), json!({"spec": spec})), metadata)?;
        provide(client, &managed, is_ready)?;
    }

    let connection =
        objects::secret(namespace, CONNECTION, json!({"username": "orders", "password": "stand-in-password"}));
    operator.make(connection, json!({"ownerReferences": controlled_by(&claim)}))?;
    // As under a composition that exempts the server from its readiness checks: only the tree shows what lags.
    operator.report(&composite, ready())?;
    operator.report(&claim, ready())
}

/// The provider's share of the work on one managed resource.
fn provide(client: &Client, managed: &Value, is_ready: bool) -> Result<()> {
    let provider = Operator { client, manager: "stand-in-provider" };
    let fields = json!({"providerConfigRef": {"name": "default"}, "resourceRef": reference(managed)});
    let metadata =
        json!({"labels": {"crossplane.io/provider-config": "default"}, "ownerReferences": controlled_by(managed)});
    provider.make(USAGE.object("", text(&managed["metadata"]["uid"]), fields), metadata)?;
    let creating = json!({"type": "Ready", "status": "False", "reason": "Creating", "message": "Still being created"});
    provider.report(managed, if is_ready { ready() } else { json!({"conditions": [creating]}) })
}

fn is_copied(key: &str) -> bool {
    let prefix = key.split('/').next().unwrap_or_default();
    !prefix.ends_with("kubernetes.io") && !prefix.ends_with("k8s.io")
}
