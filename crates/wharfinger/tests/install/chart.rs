//! The chart, through the real helm.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged};
use wharf_testbed::{ControlPlane, until};

use crate::support::*;

const NO_CLUSTER: &str = "/dev/null";

fn chart() -> String {
    deploy("chart").display().to_string()
}

#[test]
fn the_chart_renders_what_install_prints() -> Result<()> {
    let (nowhere, chart) = (Path::new(NO_CLUSTER), chart());
    helm(nowhere, &["lint", "--strict", &chart], 0)?;
    assert!(
        std::fs::read_to_string(deploy("chart/definitions.yaml"))? == wharf(nowhere, &["crds"], 0)?,
        "run `wharf crds > deploy/chart/definitions.yaml`"
    );
    let all = ["--alongside", "--insecure", "--artifacts", "--replicas=3", "--image=example.com/wharf:7"];
    let values = "alongside=true,insecure=true,artifacts.enabled=true,replicas=3,\
        image.repository=example.com/wharf,image.tag=7";
    for (flags, values) in [(&[][..], "replicas=1"), (&all, values)] {
        let mut printed = objects_in(&wharf(nowhere, &[&["install", "--dry-run", "-n", "123"], flags].concat(), 0)?)?;
        printed.retain(|object| object["kind"] != "Namespace");
        let mut rendered = objects_in(&helm(nowhere, &["template", &chart, "-n", "123", "--set", values], 0)?)?;
        for definition in rendered.iter_mut().filter(|object| object["kind"] == "CustomResourceDefinition") {
            *definition = merged(definition.take(), json!({"metadata": {"annotations": null}}));
        }
        assert_eq!(rendered.len(), printed.len());
        rendered.iter().zip(&printed).for_each(|(rendered, printed)| assert_eq!(rendered, printed));
    }
    assert!(helm(nowhere, &["template", &chart, "--set", "alongsid=true"], 1)?.contains("alongsid"));
    Ok(())
}

#[test]
fn every_value_gives_a_restricted_pod_and_no_sidecar_gets_the_token() -> Result<()> {
    let (plane, home, chart) = (plane()?, "valued", chart());
    restricted_namespace(plane.client(), home)?;
    let argo_cd = plane.client().create(&argo_cds_controller(home, 1))?;
    let container =
        json!({"env": [{"name": "A", "value": "1"}], "volumeMounts": [{"name": "keys", "mountPath": "/keys"}]});
    let values = json!({
        "image": {"digest": format!("sha256:{}", "0".repeat(64)), "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "registry"}], "extraArgs": ["--log-level=debug"], "env": container["env"],
        "envFrom": [{"secretRef": {"name": "proxy"}}], "resources": {"limits": {"memory": "1Gi"}},
        "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}], "volumeMounts": container["volumeMounts"],
        "plugins": [{"name": "cue-v1.2", "image": "example.com/cue:1", "configMap": "cue", "container": container}],
        "podLabels": {"team": "a"}, "tolerations": [{"key": "system", "operator": "Exists"}],
        "service": {"type": "NodePort", "annotations": {"a": "b"}}, "serviceAccount": {"annotations": {"a": "b"}},
    });
    let file = plane.folder().join("values.json").display().to_string();
    std::fs::write(&file, values.to_string())?;
    let install =
        |status| helm(plane.kubeconfig(), &["install", "wharfinger", &chart, "-n", home, "-f", &file], status);
    assert!(install(1)?.contains("Set alongside=true"));
    plane.client().patch(&argo_cd, json!({"spec": {"replicas": 0}}))?;
    until("its Pod is gone", || Ok(plane.client().live(&argo_cd)?["status"]["replicas"] == 0))?;
    install(0)?;

    let pod = new_pod(plane.client(), home)?;
    let [ours, sidecar] = [0, 1].map(|index| &pod["spec"]["containers"][index]);
    assert!(items(&ours["args"]).ends_with(&["--plugins=cue-v1.2".into(), "--log-level=debug".into()]));
    let mounts = |container: &Value, path: &str| container["volumeMounts"].to_string().contains(path);
    assert!(mounts(ours, "serviceaccount") && !mounts(sidecar, "serviceaccount"));
    assert!([ours, sidecar].iter().all(|it| mounts(it, "cmp-server/plugins") && mounts(it, "/keys")));
    assert!(wharf_in(home, &["install"], 2)?.contains("helm upgrade"));
    Ok(())
}

/// Definitions belong to the whole cluster, so this has one of its own.
#[test]
fn definitions_are_made_if_absent_upgraded_if_ours_and_never_deleted() -> Result<()> {
    let (plane, chart) = (ControlPlane::start()?, chart());
    let (client, kubeconfig) = (plane.client(), plane.kubeconfig());
    let [apps, projects, ledgers] =
        [("argoproj.io", "Application"), ("argoproj.io", "AppProject"), ("wharfinger.dev", "Ledger")]
            .map(|(group, kind)| objects::definition(group, kind));
    let mut argos = apps.clone();
    argos["spec"]["versions"][0]["name"] = "v1alpha1".into();
    client.define(&[argos])?;
    let foreign = client.live(&apps)?;

    helm(kubeconfig, &["install", "wharfinger", &chart, "-n", "helmed", "--create-namespace"], 0)?;
    let made = [client.live(&projects)?, client.live(&ledgers)?];
    helm(kubeconfig, &["upgrade", "wharfinger", &chart, "-n", "helmed"], 0)?;
    helm(kubeconfig, &["uninstall", "wharfinger", "-n", "helmed"], 0)?;
    assert!(client.is_intact(&made[0])? && client.is_intact(&made[1])?);

    let mut older = made[0]["spec"]["versions"].clone();
    older[0]["schema"]["openAPIV3Schema"]["properties"] = json!({});
    client.patch(&projects, json!({"spec": {"versions": older}}))?;
    client.delete(&ledgers)?;
    client.gone(&ledgers)?;
    assert!(!wharf(kubeconfig, &["install", "--dry-run"], 0)?.contains("name: applications.argoproj.io"));
    let text = wharf(kubeconfig, &["install"], 0)?;
    assert!(text.contains("Namespace argocd created") && text.contains("ledgers.wharfinger.dev created"));
    assert_eq!(client.live(&projects)?["spec"], made[0]["spec"]);
    helm(kubeconfig, &["install", "second", &chart, "-n", "helmed"], 0)?;
    assert!(wharf(kubeconfig, &["uninstall"], 2)?.contains("installed in argocd, helmed"));
    assert_eq!(client.live(&apps)?["metadata"], foreign["metadata"]);
    Ok(())
}
