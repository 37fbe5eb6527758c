//! Creating, replacing and recreating whole objects.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, config_map, merged};
use wharf_testbed::{Admission, Webhook};

use crate::support::{Case, annotated, containers, service};

#[test]
fn a_create_never_overwrites_an_object_that_has_appeared() -> Result<()> {
    let case = Case::new("appeared", json!({}))?;
    let mark = "argocd.argoproj.io/tracking-id";
    let ours = config_map(case.ns(), "settings", json!({"by": "git"}));
    let theirs = annotated(ours.clone(), json!({mark: "theirs"}));
    // The other writer gets in while our create is being admitted, which is as late as can be.
    let (client, rival, first) = (case.client.clone(), theirs.clone(), AtomicBool::new(true));
    let _webhook = Webhook::start(case.client, case.ns(), move |object| {
        if object["data"]["by"] == "git" && first.swap(false, Ordering::SeqCst) {
            client.create_as("operator", &rival).ok();
        }
        Admission::Patch(Vec::new())
    })?;
    case.deploy(&[&ours])?;
    let live = case.live(&ours)?;
    assert_eq!(live["metadata"]["annotations"][mark], "theirs");
    assert_eq!(objects::items(&live["metadata"]["managedFields"]).len(), 1, "{live}");
    Ok(())
}

#[test]
fn replace_drops_what_others_added_but_only_with_a_change() -> Result<()> {
    let case = Case::with_options("replace", &["Replace=true"])?;
    let front = |port: u16| service(case.ns(), "front", json!({"ports": [{"port": port}]}));
    case.deploy(&[&front(80)])?;
    let added = json!({"metadata": {"labels": {"theirs": "1"}, "finalizers": ["example.com/hold"]}});
    let before = case.client.patch_as("operator", &front(80), added)?;
    assert_eq!(case.deploy(&[&front(80)])?, [""; 0]);

    case.deploy(&[&front(81)])?;
    let after = case.live(&before)?;
    assert_eq!(
        (&after["spec"]["ports"][0]["port"], &after["metadata"]["labels"]["theirs"]),
        (&json!(81), &Value::Null)
    );
    for pointer in ["/metadata/uid", "/metadata/finalizers", "/spec/clusterIP"] {
        assert_eq!(after.pointer(pointer), before.pointer(pointer));
    }
    Ok(())
}

#[test]
fn force_recreates_a_job_and_an_immutable_config_map() -> Result<()> {
    let case = Case::new("force", json!({}))?;
    let pair = |version: &str| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": version}]});
        let job = objects::object("batch/v1", "Job", case.ns(), "once", json!({"spec": {"template": {"spec": pod}}}));
        [job, merged(config_map(case.ns(), "frozen", json!({"version": version})), json!({"immutable": true}))]
    };
    let forced =
        |version| pair(version).map(|it| annotated(it, json!({"argocd.argoproj.io/sync-options": "Force=true"})));
    case.deploy(&pair("one").each_ref())?;
    assert!(case.refused(&pair("two").each_ref())?.contains("immutable"));

    let [job, frozen] = forced("two");
    case.deploy(&[&job, &frozen])?;
    assert_eq!([&containers(&case.live(&job)?)[0]["image"], &case.live(&frozen)?["data"]["version"]], ["two"; 2]);
    Ok(())
}

#[test]
fn an_app_wide_force_spares_a_claim() -> Result<()> {
    let case = Case::with_options("force-claim", &["Force=true"])?;
    let claim = |class: &str| merged(objects::claim(case.ns(), "data"), json!({"spec": {"storageClassName": class}}));
    let frozen = |value: &str| merged(config_map(case.ns(), "frozen", json!({"a": value})), json!({"immutable": true}));
    case.deploy(&[&claim("slow"), &frozen("1")])?;
    let before = case.live(&claim("slow"))?;
    assert!(case.refused(&[&claim("fast"), &frozen("2")])?.contains("immutable"));
    case.deploy(&[&claim("slow"), &frozen("2")])?;
    assert_eq!(case.live(&frozen(""))?["data"]["a"], "2");
    assert!(case.client.is_intact(&before)?);
    Ok(())
}

#[test]
fn a_renamed_service_keeps_its_node_port() -> Result<()> {
    let case = Case::new("node-port", json!({}))?;
    // The server picks no port this low by itself while it has others.
    let named =
        |name| service(case.ns(), name, json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30007}]}));
    case.deploy(&[&named("old")])?;
    case.deploy(&[&named("new")])?;
    assert_eq!(case.live(&named("new"))?["spec"]["ports"][0]["nodePort"], 30007);
    assert_eq!(case.client.get(&named("old"))?, None);
    Ok(())
}
