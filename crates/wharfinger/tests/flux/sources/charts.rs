use anyhow::Result;
use serde_json::json;
use wharf_testbed::objects;
use wharf_testbed::remotes::{Response, WebServer};

use super::{chart_yaml, publish, revision, sha256};
use crate::stage::*;

#[test]
fn a_chart_follows_its_repositorys_index() -> Result<()> {
    let (stage, folder) = (Stage::new("source-index")?, tempfile::tempdir()?);
    publish(&stage, folder.path(), &["1.0.0", "2.0.0"])?;
    let root = folder.path().to_owned();
    let server = WebServer::with_mutual_tls(move |asked| Response::file(&root, &asked.path))?;
    let certificates = json!({"ca.crt": server.authority, "tls.crt": server.client.0, "tls.key": server.client.1});
    stage.client.create(&objects::secret(stage.name, "tls", certificates))?;
    let spec = json!({"chart": "lib", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
    let chart = stage.object(SOURCE, "HelmChart", "lib", spec);
    stage.refused(&chart, "SourceUnavailable")?;

    let spec = json!({"url": server.url, "certSecretRef": {"name": "tls"}});
    let live = stage.stored(&stage.object(SOURCE, "HelmRepository", "charts", spec))?;
    assert_eq!(revision(&live), sha256(&std::fs::read(folder.path().join("index.yaml"))?));
    stage.says(&chart, "Ready", &["pulled 'lib' chart with version '1.0.0'"])?;

    publish(&stage, folder.path(), &["1.1.0"])?;
    assert_eq!(revision(&stage.reconcile(&chart)?), "1.0.0");
    stage.flux(&["reconcile", "source", "helm", "charts"])?;
    stage.until(&chart, "has the new version", |live| revision(live) == "1.1.0")?;

    stage.client.patch(&chart, json!({"spec": {"valuesFiles": ["large.yaml", "absent.yaml"]}}))?;
    stage.says(&chart, "BuildFailed", &["absent.yaml"])?;
    stage.client.patch(&chart, json!({"spec": {"ignoreMissingValuesFiles": true}}))?;
    let live = stage.ready(&chart)?;
    assert_eq!((revision(&live), &live["status"]["observedValuesFiles"]), ("1.1.0+3", &json!(["large.yaml"])));
    stage.client.patch(&chart, json!({"spec": {"version": "3.x"}}))?;
    assert!(stage.failed(&chart, "InvalidChartReference")?.contains("no version \"3.x\""));
    Ok(())
}

#[test]
fn a_chart_in_git_is_packed_again_by_its_strategy() -> Result<()> {
    let stage = Stage::new("source-strategy")?;
    stage.push([("web/Chart.yaml", chart_yaml("web", "1.0.0"))])?;
    let [by_version, by_revision] = ["ChartVersion", "Revision"].map(|strategy| {
        let source = json!({"kind": "GitRepository", "name": "main"});
        let spec = json!({"chart": "./web", "sourceRef": source, "reconcileStrategy": strategy});
        stage.object(SOURCE, "HelmChart", &strategy.to_lowercase(), spec)
    });
    let (before, _) = (stage.stored(&by_version)?, stage.stored(&by_revision)?);

    let pushed = stage.push([("web/values.yaml", "a: 1")])?;
    let wanted = format!("1.0.0+{}", &stage.repo.head()?[..12]);
    stage.until(&by_revision, "has the commit", |live| revision(live) == wanted)?;
    let live =
        stage.until(&by_version, "has looked", |live| live["status"]["observedSourceArtifactRevision"] == pushed)?;
    assert_eq!(live["status"]["artifact"], before["status"]["artifact"]);

    stage.push([("web/Chart.yaml", chart_yaml("web", "1.1.0"))])?;
    stage.says(&by_version, "Ready", &["packaged 'web' chart with version '1.1.0'"]).map(drop)
}

#[test]
fn a_suspended_chart_that_flux_left_stays_at_its_version() -> Result<()> {
    let stage = Stage::new("source-frozen")?;
    let first = stage.push([("web/Chart.yaml", chart_yaml("web", "1.0.0"))])?;
    stage.push([("web/Chart.yaml", chart_yaml("web", "2.0.0"))])?;
    let spec = json!({"chart": "web", "sourceRef": {"kind": "GitRepository", "name": "main"}, "suspend": true});
    let chart = stage.client.create(&stage.object(SOURCE, "HelmChart", "web", spec))?;
    let artifact = json!({"path": "a", "url": format!("{}/a.tgz", stage.repo.url()), "digest": sha256(b""),
        "revision": "1.0.0", "lastUpdateTime": "2020-01-01T00:00:00Z"});
    let ready = json!({"type": "Ready", "status": "True", "reason": "Succeeded", "message": "",
        "observedGeneration": 1, "lastTransitionTime": "2020-01-01T00:00:00Z"});
    let status = json!({"artifact": artifact, "observedSourceArtifactRevision": first, "observedGeneration": 1,
        "conditions": [ready]});
    stage.client.patch_status(&chart, status)?;
    let spec = json!({"chartRef": {"kind": "HelmChart", "name": "web"}});
    let live = stage.stored(&stage.object(HELM, "HelmRelease", "web", spec))?;
    assert_eq!(live["status"]["history"][0]["chartVersion"], "1.0.0");
    Ok(())
}
