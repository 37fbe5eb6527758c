//! A HelmRelease among its neighbours: a registry, Jobs, another cluster, Flux, a Kustomization and a tenant.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;
use wharf_testbed::objects::{self, definition, items, merged, object, text};
use wharf_testbed::remotes::Registry;
use wharf_testbed::{Content, Kubelet, until};

use crate::stage::{HELM, SOURCE, Stage, condition, is_ready};

/// It renders the objects in its values.
const CHART: [(&str, &str); 2] = [
    ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
    ("web/templates/all.yaml", "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}"),
];

fn chart_on_disk(more: &[(&str, &str)]) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    ["web/templates", "web/crds"].iter().try_for_each(|path| fs::create_dir_all(folder.path().join(path)))?;
    CHART.iter().chain(more).try_for_each(|(path, text)| fs::write(folder.path().join(path), text))?;
    Ok(folder)
}

fn with(objects: &[&Value]) -> Value {
    json!({"values": {"objects": objects}})
}

fn job(stage: &Stage, event: &str, policy: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/job:1"}]});
    let annotations = json!({"helm.sh/hook": event, "helm.sh/hook-delete-policy": policy});
    let fields = json!({"metadata": {"annotations": annotations}, "spec": {"template": {"spec": pod}}});
    object("batch/v1", "Job", stage.name, event, fields)
}

/// Waits for a run of the Job, and lets it succeed. Gives the Job's UID.
fn finish(stage: &Stage, job: &Value) -> Result<Value> {
    let pod = until("the Job has a new Pod", || {
        let uid = stage.client.get(job)?.unwrap_or_default()["metadata"]["uid"].take();
        let is_due =
            |pod: &Value| pod["metadata"]["ownerReferences"][0]["uid"] == uid && pod["status"]["phase"] == "Pending";
        Ok(stage.client.list("v1", "Pod", stage.name)?.into_iter().find(is_due))
    })?;
    stage.client.patch_status(&pod, json!({"phase": "Succeeded"}))?;
    Ok(pod["metadata"]["ownerReferences"][0]["uid"].clone())
}

fn released(stage: &Stage, release: &Value, version: u64) -> Result<Value> {
    stage.until(release, &format!("is at revision {version}"), |live| {
        is_ready(live) && live["status"]["history"][0]["version"] == version
    })
}

#[test]
fn a_chart_from_a_registry_runs_its_jobs_and_replaces_its_definitions() -> Result<()> {
    let Some(registry) = Registry::start_or_skip()? else { return Ok(()) };
    let stage = Stage::new("paths-registry")?;
    let (client, gadgets) = (stage.client, definition("paths.example.com", "Gadget"));
    let publish = |short_name: &str| {
        let gadgets = merged(gadgets.clone(), json!({"spec": {"names": {"shortNames": [short_name]}}}));
        let folder = chart_on_disk(&[("web/crds/gadgets.yaml", &gadgets.to_string())])?;
        let path = folder.path().to_string_lossy();
        stage.helm(&["package", &format!("{path}/web"), "--destination", &path])?;
        stage.helm(&["push", "--plain-http", &format!("{path}/web-1.0.0.tgz"), &format!("oci://{}", registry.host)])
    };
    publish("first")?;
    let spec = json!({"url": format!("oci://{}/web", registry.host), "insecure": true, "ref": {"tag": "1.0.0"}});
    let source = client.create(&stage.object(SOURCE, "OCIRepository", "web", spec))?;
    let (setup, migration) =
        (job(&stage, "pre-install", "hook-succeeded"), job(&stage, "pre-upgrade", "before-hook-creation"));
    let (farewell, settings) = (job(&stage, "pre-delete", "hook-succeeded"), stage.config_map("settings", "1"));
    let spec = json!({"chartRef": {"kind": "OCIRepository", "name": "web"}, "upgrade": {"crds": "CreateReplace"}});
    let spec = merged(spec, with(&[&setup, &migration, &farewell, &settings]));
    let release = client.create(&stage.object(HELM, "HelmRelease", "web", spec))?;
    stage.until(&setup, "runs", |_| true)?;
    assert_eq!(client.get(&settings)?, None);
    finish(&stage, &setup)?;
    let live = released(&stage, &release, 1)?;
    let digest = text(&live["status"]["history"][0]["ociDigest"]);
    assert_eq!(live["status"]["history"][0]["chartVersion"], format!("1.0.0+{}", &digest["sha256:".len()..][..12]));
    client.gone(&setup)?;

    // The same tag is pushed again while the app is paused.
    stage.wharf(&["pause", "paths-registry/helmrelease:web"], 0)?;
    publish("second")?;
    stage.reconcile(&source)?;
    stage.failed(&release, "Paused")?;
    assert_eq!(client.live(&gadgets)?["spec"]["names"]["shortNames"], json!(["first"]));
    stage.wharf(&["resume", "paths-registry/helmrelease:web"], 0)?;
    let first_run = finish(&stage, &migration)?;
    released(&stage, &release, 2)?;
    assert_eq!(client.live(&gadgets)?["spec"]["names"]["shortNames"], json!(["second"]));
    client.patch(&release, json!({"spec": {"values": {"unused": 1}}}))?;
    assert_ne!(finish(&stage, &migration)?, first_run);
    released(&stage, &release, 3)?;

    let gadget = client.create(&object("paths.example.com/v1", "Gadget", stage.name, "mine", json!({})))?;
    let settings = client.live(&settings)?;
    client.delete(&release)?;
    stage.until(&farewell, "runs", |_| true)?;
    assert!(client.is_intact(&settings)?);
    finish(&stage, &farewell)?;
    [&release, &settings, &farewell].into_iter().try_for_each(|object| client.gone(object))?;
    assert!(client.is_intact(&gadget)?);
    Ok(())
}

#[test]
fn fluxs_release_in_another_cluster_is_taken_over_and_outlasts_a_crash() -> Result<()> {
    let (mut stage, remote) = (Stage::alone("paths-remote", &[])?, Stage::new("paths-remote")?);
    let flat = remote.client.kubectl(&["config", "view", "--raw", "--flatten"])?;
    stage.client.create(&objects::secret(stage.name, "there", json!({"value": flat})))?;
    let labels = json!({"helm.toolkit.fluxcd.io/name": "web", "helm.toolkit.fluxcd.io/namespace": stage.name});
    let [kept, old] =
        ["kept", "old"].map(|name| merged(stage.config_map(name, "1"), json!({"metadata": {"labels": labels}})));
    let (folder, spec) = (chart_on_disk(&[])?, with(&[&kept, &old]));
    let given = format!("--set-json={}", spec["values"]);
    remote.helm(&["install", "web", &folder.path().join("web").to_string_lossy(), &given])?;
    let stored: Value = serde_json::from_str(&remote.helm(&["status", "web", "-o", "json"])?)?;

    let more = json!({"kubeConfig": {"secretRef": {"name": "there"}}, "driftDetection": {"mode": "enabled"}});
    let release = stage.helm_release("web", merged(spec, more));
    let release = merged(release, json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}}));
    stage.client.create(&release)?;
    let made: jiff::Timestamp = text(&stored["info"]["last_deployed"]).parse()?;
    let made = jiff::Timestamp::from_second(made.as_second())?;
    let snapshot = json!({"apiVersion": "v2", "name": "web", "namespace": stage.name, "version": 1, "action": "install",
        "status": "deployed", "chartName": "web", "chartVersion": "1.0.0", "digest": "sha256:0",
        "configDigest": "sha256:0", "firstDeployed": made, "lastDeployed": made});
    let conditions = ["Ready", "Released"].map(|kind| {
        json!({"type": kind, "status": "True", "reason": "InstallSucceeded", "message": "", "observedGeneration": 1,
            "lastTransitionTime": made})
    });
    let status = json!({"observedGeneration": 1, "lastAttemptedGeneration": 1, "lastAttemptedRevision": "1.0.0",
        "lastAttemptedReleaseAction": "install", "storageNamespace": stage.name, "helmChart": "paths-remote/paths-remote-web",
        "history": [snapshot], "conditions": conditions});
    stage.client.patch_status_as("helm-controller", &release, status)?;
    let mark = remote.plane.audit_mark()?;
    stage.own()?.start()?;
    stage.push(CHART)?;
    stage.until(&release, "is Synced", |live| is_ready(live) && condition(live, "Synced")["status"] == "True")?;
    let mut writes = remote.plane.writes_since(mark)?;
    writes
        .retain(|it| it.namespace == stage.name && (it.resource == "secrets" || ["kept", "old"].contains(&&*it.name)));
    assert_eq!(writes, []);

    // Without a kubelet, Helm waits.
    let (kept_live, workload) = (remote.client.live(&kept)?, objects::deployment(stage.name, "web"));
    stage.client.patch(&release, json!({"spec": with(&[&kept, &workload])}))?;
    let workload = remote.until(&workload, "exists", |_| true)?;
    stage.own()?.crash();
    let _kubelet = Kubelet::start(remote.client, stage.name);
    stage.own()?.start()?;
    let live = released(&stage, &release, 3)?;
    assert_eq!(items(&live["status"]["inventory"]["entries"]).len(), 2, "{live:#}");
    remote.client.gone(&old)?;
    assert!(remote.client.is_intact(&kept_live)? && remote.client.is_intact(&workload)?);

    stage.client.delete(&release)?;
    stage.client.gone(&release)?;
    [&kept, &workload].into_iter().try_for_each(|object| remote.client.gone(object))?;
    assert_eq!(remote.helm(&["list", "-o", "json"])?.trim(), "[]");
    Ok(())
}

#[test]
fn a_claim_moves_into_a_release_and_back_and_the_namespace_can_go() -> Result<()> {
    let stage = Stage::new("paths-move")?;
    let (client, plain, moving) = (stage.client, stage.config_map("plain", "1"), objects::claim(stage.name, "moving"));
    // Nothing binds the claim.
    let impatient = json!({"upgrade": {"disableWait": true}});
    let release = |objects: &[&Value]| stage.helm_release("web", merged(impatient.clone(), with(objects)));
    let commit = |in_chart: &[&Value], beside: Content| {
        stage.push([("apps/release.yaml", (&release(in_chart)).into()), ("apps/moving.yaml", beside)])
    };
    let lists = |live: &Value| live["status"]["inventory"].to_string().contains("_moving_");
    stage.push(CHART)?;
    commit(&[&plain], (&moving).into())?;
    let (apps, web) = (client.create(&stage.kustomization("apps", json!({})))?, release(&[]));
    released(&stage, &web, 1)?;
    let before = client.live(&moving)?;

    let revision = commit(&[&plain, &moving], Content::Removed)?;
    released(&stage, &web, 2)?;
    stage.applied(&apps, &revision)?;
    stage.until(&apps, "has let go", |live| !lists(live) && condition(live, "Synced")["status"] == "True")?;
    assert!(client.is_intact(&before)?);
    assert!(stage.flux(&["tree", "kustomization", "apps"])?.contains("ConfigMap/paths-move/plain"));

    commit(&[&plain], (&moving).into())?;
    released(&stage, &web, 3)?;
    stage.until(&apps, "has it back", |live| lists(live) && condition(live, "Synced")["status"] == "True")?;
    stage.until(&web, "has let go", |live| !lists(live) && condition(live, "Synced")["status"] == "True")?;
    assert!(client.is_intact(&before)?);

    client.delete(&objects::namespace(stage.name))?;
    client.gone(&web)?;
    client.gone(&apps)
}
