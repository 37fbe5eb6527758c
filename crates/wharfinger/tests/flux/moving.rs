//! From Flux's own controllers to Wharfinger, and back.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged, text};
use wharf_testbed::{Content, flux, throughout, until};

use crate::stage::*;

const THREE: &str = "--components=source-controller,kustomize-controller,helm-controller";

fn deployment(components: &[Value], name: &str) -> Value {
    components
        .iter()
        .find(|it| it["kind"] == "Deployment" && it["metadata"]["name"] == name)
        .cloned()
        .unwrap_or_default()
}

fn with_flag(mut deployment: Value, flag: &str) -> Value {
    let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array_mut();
    args.into_iter().for_each(|args| args.push(flag.into()));
    deployment
}

fn scale(stage: &Stage, deployment: &Value, replicas: u8) -> Result<()> {
    stage.client.patch(deployment, json!({"spec": {"replicas": replicas}})).map(drop)
}

/// Waits for the Event, and sees that it is the only one with these words.
fn is_left_alone(stage: &Stage, object: &Value, words: &str) -> Result<()> {
    let count = || {
        Ok::<_, anyhow::Error>(stage.events(object)?.iter().filter(|it| text(&it["message"]).contains(words)).count())
    };
    until(&format!("an Event says {words:?}"), || Ok(count()? > 0))?;
    assert!(count()? == 1 && stage.controller().log().contains(words));
    Ok(())
}

#[test]
fn objects_are_left_to_fluxs_controllers_and_no_limit_on_tenants_is_lost() -> Result<()> {
    let mut stage = Stage::alone("rivals", &[])?;
    let (client, components) = (stage.client, flux::components(&[THREE, "--namespace=gitops"])?);
    // Its rights are what sets it apart from a tenant's namesake.
    for object in
        components.iter().filter(|it| !["Deployment", "CustomResourceDefinition"].contains(&text(&it["kind"])))
    {
        client.apply(object)?;
    }
    let on_a_node = json!({"spec": {"template": {"spec": {"nodeName": "first"}}}});
    let helm = merged(with_flag(deployment(&components, "helm-controller"), "--no-cross-namespace-refs"), on_a_node);
    client.create(&helm)?;
    let pod = until("it has a Pod", || Ok(client.list("v1", "Pod", "gitops")?.pop()))?;
    let settings = stage.config_map("settings", "1");
    stage.repo.commit([("apps/settings.yaml", &settings)])?;
    let (source, apps) =
        (client.create(&stage.git_repository())?, client.create(&stage.kustomization("apps", json!({})))?);
    stage.own()?.start()?;
    is_left_alone(&stage, &source, "Deployment gitops/helm-controller) is running")?;
    stage.own()?.restart()?;

    // No kubelet ends the Pod, which the Deployment has stopped counting.
    scale(&stage, &helm, 0)?;
    until("it counts no Pod", || Ok(client.live(&helm)?["status"]["replicas"].is_null()))?;
    throughout(Duration::from_millis(1500), "the Pod is awaited", || {
        Ok(!stage.controller().log().contains("tenants"))
    })?;
    client.kubectl(&["-n", "gitops", "delete", "pod", text(&pod["metadata"]["name"]), "--force"])?;
    is_left_alone(&stage, &apps, "would gain rights. Put flux.noCrossNamespaceRefs")?;
    is_left_alone(&stage, &apps, "helm-controller) is running")?;
    assert_eq!(
        (client.live(&source)?, client.live(&apps)?, client.get(&settings)?),
        (source.clone(), apps.clone(), None)
    );

    client.ensure_namespace("rivals-tenant")?;
    let namesake = json!({"metadata": {"namespace": "rivals-tenant"}});
    client.create(&merged(deployment(&components, "kustomize-controller"), namesake))?;
    client.create(&with_flag(deployment(&components, "source-controller"), "--watch-label-selector=shard=flux"))?;
    let of_the_shard = json!({"metadata": {"name": "sharded", "labels": {"shard": "flux"}}});
    let sharded = client.create(&merged(stage.git_repository(), of_the_shard))?;
    is_left_alone(&stage, &sharded, "keeps what its --watch-label-selector selects")?;
    stage.configure(json!({"flux.noCrossNamespaceRefs": "true"}))?;
    stage.ready(&apps)?;
    assert_eq!(client.live(&sharded)?, sharded);

    // Going back takes no more than starting Flux.
    let earlier = stage.controller().log().matches("helm-controller) is running").count();
    scale(&stage, &helm, 1)?;
    until("it stands aside", || Ok(stage.controller().log().matches("helm-controller) is running").count() > earlier))?;
    client.delete(&settings)?;
    throughout(Duration::from_secs(1), "nothing is healed", || Ok(client.get(&settings)?.is_none()))
}

#[test]
fn a_bootstrap_is_applied_without_fluxs_controllers_and_outlives_its_components() -> Result<()> {
    let mut stage = Stage::alone("flux-system", &[])?;
    let (client, components) = (stage.client, flux::components(&[THREE])?);
    let (root, settings) = (stage.kustomization("cluster", json!({})), stage.config_map("settings", "1"));
    let marks =
        json!({"kustomize.toolkit.fluxcd.io/name": "cluster", "kustomize.toolkit.fluxcd.io/namespace": stage.name});
    let sync = [stage.git_repository(), root.clone()];
    let mut entries = Vec::new();
    for object in components.iter().chain(&sync) {
        client.apply_as("kustomize-controller", &merged(object.clone(), json!({"metadata": {"labels": marks}})))?;
        let (group, version) = text(&object["apiVersion"]).split_once('/').unwrap_or(("", "v1"));
        let [namespace, name] = ["namespace", "name"].map(|field| text(&object["metadata"][field]));
        entries.push(json!({"id": format!("{namespace}_{name}_{group}_{}", text(&object["kind"])), "v": version}));
    }
    client.patch_status_as("gotk-kustomize-controller", &root, json!({"inventory": {"entries": entries}}))?;
    stage.repo.commit([
        ("cluster/flux-system/gotk-components.yaml", Content::from(flux::export(&[THREE])?)),
        ("cluster/flux-system/gotk-sync.yaml", json!(sync).into()),
        ("cluster/settings.yaml", (&settings).into()),
    ])?;

    let controllers =
        ["source-controller", "kustomize-controller", "helm-controller"].map(|it| deployment(&components, it));
    controllers.iter().try_for_each(|it| scale(&stage, it, 0))?;
    client.delete(&controllers[2])?;
    stage.own()?.start()?;
    stage.says(
        &root,
        "RivalHeldWarning",
        &["source-controller is not started", "helm-controller is not", "flux-system/kustomization.yaml"],
    )?;
    stage.ready(&root)?;
    client.live(&settings)?;
    assert_eq!((&client.live(&controllers[0])?["spec"]["replicas"], client.get(&controllers[2])?), (&json!(0), None));

    let told = stage.wharf(&["doctor"], 1)?;
    assert!(
        told.contains("Deployment flux-system/source-controller: Kustomization flux-system/cluster deploys it"),
        "{told}"
    );

    let definition = client.live(&objects::definition("kustomize.toolkit.fluxcd.io", "Kustomization"))?;
    let namespace = client.live(&objects::namespace(stage.name))?;
    let revision = stage.push([("cluster/flux-system/gotk-components.yaml", Content::Removed)])?;
    stage.applied(&root, &revision)?;
    client.gone(&controllers[0])?;
    let held =
        stage.says(&root, "DeletionHeldWarning", &["Namespace flux-system", "helmcharts.source", "runs on it"])?;
    assert!(condition(&held, "RivalHeldWarning").is_null());
    client.patch(
        &root,
        json!({"metadata": {"annotations": {"argocd.argoproj.io/deletion-approved": jiff::Timestamp::now()}}}),
    )?;
    stage.reconcile(&root)?;
    stage.spares(&namespace)?;
    assert!(client.is_intact(&definition)?);
    client.gone(&objects::definition("source.toolkit.fluxcd.io", "Bucket"))?;
    client.gone(&objects::definition("source.toolkit.fluxcd.io", "ExternalArtifact"))
}
