//! Apps that deploy to a second control plane.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{App, ControlPlane, until};

use crate::metrics::shows;
use crate::stage::{Stage, condition, plane};

/// The Secret by which the controller knows `plane` as `name`.
pub fn registration(stage: &Stage, name: &str, plane: &ControlPlane) -> Result<Value> {
    let kubeconfig: Value = serde_json::from_slice(&std::fs::read(plane.admin_kubeconfig(name)?)?)?;
    let (cluster, user) = (&kubeconfig["clusters"][0]["cluster"], &kubeconfig["users"][0]["user"]);
    let tls = json!({
        "caData": cluster["certificate-authority-data"], "certData": user["client-certificate-data"], "keyData": user["client-key-data"],
    });
    let data =
        json!({"name": name, "server": cluster["server"], "config": json!({"tlsClientConfig": tls}).to_string()});
    let labels = json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}});
    Ok(merged(objects::secret(stage.controller.namespace(), name, data), labels))
}

pub fn to(cluster: &str) -> Value {
    merged(App::automated(), json!({"spec": {"destination": {"server": "", "name": cluster}}}))
}

#[test]
fn each_cluster_has_its_own_owners_and_what_an_app_leaves_behind_needs_an_approval() -> Result<()> {
    let (mut stage, far) = (Stage::new("roaming")?, ControlPlane::start()?);
    far.client().ensure_namespace(stage.name)?;
    let settings = stage.config_map("settings", "1");
    stage.repo.commit([("near/all.yaml", &settings), ("far/all.yaml", &settings)])?;
    let (near, roamer) = (stage.app_for("near", App::automated())?, stage.app_for("far", to("far"))?);
    condition(&roamer, "InvalidSpecError", &["no cluster has the name far"])?;
    let secret = stage.client.create(&registration(&stage, "far", &far)?)?;
    near.synced()?;
    roamer.synced()?;

    stage.controller.restart()?;
    far.client().patch(&settings, json!({"data": {"key": "drift"}}))?;
    until("the drift is healed", || Ok(far.client().live(&settings)?["data"]["key"] == "1"))?;
    assert_eq!(stage.entries()?, ["far settings", "near settings"]);
    shows(&stage.controller, "argocd_cluster_info", &[r#"name="far""#], 1.0)?;
    shows(&stage.controller, "argocd_cluster_connection_status", &["127.0.0.1"], 1.0)?;

    let left = far.client().live(&settings)?;
    stage.repo.commit([("far/all.yaml", &stage.config_map("moved", "1"))])?;
    let refresh = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}});
    stage.client.patch(roamer.address(), merged(to("in-cluster"), refresh))?;
    condition(&roamer, "DeletionHeldWarning", &["settings", "no longer targets", "wharf approve far"])?;
    shows(&stage.controller, "wharfinger_app_held_prunes", &[r#"reason="Abandoned""#], 1.0)?;
    assert!(far.client().is_intact(&left)?);
    stage.approve(&roamer)?;
    far.client().gone(&settings)?;
    until("the entry is gone", || Ok(stage.entries()? == ["far moved", "near settings"]))?;

    // A cluster that is no longer registered can only be forgotten.
    stage.client.patch(
        near.address(),
        merged(to("far"), json!({"spec": {"syncPolicy": {"automated": {"selfHeal": false}}}})),
    )?;
    let left = far.client().live(&settings)?;
    near.refresh()?;
    near.synced()?;
    stage.client.patch(near.address(), to("in-cluster"))?;
    stage.client.delete(&secret)?;
    condition(&near, "DeletionHeldWarning", &["cannot reach"])?;
    stage.approve(&near)?;
    until("the entry is forgotten", || Ok(stage.entries()? == ["far moved", "near settings"]))?;
    assert!(far.client().is_intact(&left)?);
    Ok(())
}

#[test]
fn two_addresses_of_one_cluster_share_its_owners() -> Result<()> {
    let stage = Stage::new("aliased")?;
    stage.client.create(&registration(&stage, "alias", plane()?)?)?;
    let settings = stage.config_map("settings", "1");
    stage.repo.commit([("first/all.yaml", &settings), ("second/all.yaml", &settings)])?;
    stage.app_for("first", App::automated())?.synced()?;
    condition(&stage.app_for("second", to("alias"))?, "SharedResourceWarning", &["the app first"])?;
    Ok(())
}
