//! The stand-ins leave the traps that the real operators do.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::ControlPlane;
use wharf_testbed::objects::{merged, text};
use wharf_testbed::standins::{StandIn, Strays};

const INSTANCE: &str = "app.kubernetes.io/instance";
const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

fn is_ownerless(object: &Value) -> bool {
    object["metadata"]["ownerReferences"].is_null()
}

#[test]
fn children_carry_marks_but_no_owner() -> Result<()> {
    let plane = ControlPlane::start()?;
    let client = plane.client();
    for stand_in in StandIn::ALL {
        let name = stand_in.name();
        client.define(&stand_in.definitions())?;
        client.ensure_namespace(name)?;
        for (_, object) in stand_in.manifests(name) {
            let marks = json!({"labels": {INSTANCE: name}, "annotations": {TRACKING_ID: name}});
            client.create(&merged(object, json!({"metadata": marks})))?;
        }
        stand_in.operate(client, name)?;
    }

    let claims = client.list("v1", "PersistentVolumeClaim", StandIn::Kafka.name())?;
    assert_eq!(claims.len(), 3);
    for claim in &claims {
        assert!(is_ownerless(claim) && claim["status"]["phase"] == "Bound", "{claim}");
        assert_eq!(claim["metadata"]["labels"][INSTANCE], StandIn::Kafka.name());
    }

    let composite = &client.list("platform.example.com/v1", "XPostgreSQLInstance", "")?[0];
    assert!(is_ownerless(composite) && composite["metadata"]["labels"][INSTANCE].is_null(), "{composite}");
    assert_eq!(composite["metadata"]["annotations"][TRACKING_ID], StandIn::Crossplane.name());
    let server = &client.list("rds.aws.upbound.io/v1beta1", "Instance", "")?[0];
    assert_eq!(server["metadata"]["ownerReferences"][0]["uid"], composite["metadata"]["uid"]);
    assert_eq!(server["status"]["conditions"][0]["status"], "False");

    let identity = &client.list("cilium.io/v2", "CiliumIdentity", "")?[0];
    assert!(is_ownerless(identity) && identity["metadata"]["labels"][INSTANCE] == StandIn::Minio.name(), "{identity}");
    let endpoints = client.list("cilium.io/v2", "CiliumEndpoint", StandIn::Minio.name())?;
    let ids: Vec<_> = endpoints.iter().map(|endpoint| endpoint["status"]["identity"]["id"].to_string()).collect();
    assert_eq!(ids, [text(&identity["metadata"]["name"]); 2]);

    let strays = Strays::create(client, "strays", "shop")?;
    assert_eq!(strays.look_alike["metadata"]["labels"][INSTANCE], "shop");
    assert!(is_ownerless(&strays.left_behind) && client.is_intact(&strays.left_behind)?);
    assert!(client.list("apps/v1", "StatefulSet", "strays")?.is_empty());
    Ok(())
}
