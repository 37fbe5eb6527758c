use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::remotes::{Guard, Registry};

use super::{publish, revision, sha256, tar};
use crate::stage::*;

const CONTENT: &str = "application/vnd.cncf.flux.content.v1.tar+gzip";

#[test]
fn files_and_charts_come_from_a_registry() -> Result<()> {
    let Some(open) = Registry::start_or_skip()? else { return Ok(()) };
    let stage = Stage::new("source-oci")?;
    let [kept, dropped] = ["kept", "dropped"].map(|name| stage.config_map(name, "1"));
    stage.repo.commit([("apps/kept.yaml", &kept), ("apps/dropped.yaml", &dropped)])?;
    let layer = tar(stage.repo.folder(), &["-cz", "apps"])?;
    let plain = open.push("shop", "latest", &[(CONTENT, &layer)])?;
    let layered = open.push("shop", "1.1.0", &[("text/plain", b"notes"), (CONTENT, &layer)])?;
    open.push("shop", "1.2.0", &[("text/plain", b"notes")])?;
    let source = |name: &str, spec: Value| {
        let usual = json!({"url": format!("oci://{}/shop", open.host), "insecure": true});
        stage.object(SOURCE, "OCIRepository", name, merged(usual, spec))
    };

    assert_eq!(revision(&stage.stored(&source("main", json!({"ignore": "dropped.yaml"})))?), format!("latest@{plain}"));
    let apps = stage.client.create(&stage.kustomization("apps", json!({"sourceRef": {"kind": "OCIRepository"}})))?;
    stage.applied(&apps, &format!("latest@{plain}"))?;
    assert!(stage.client.get(&kept)?.is_some() && stage.client.get(&dropped)?.is_none());

    let selector = json!({"mediaType": CONTENT, "operation": "copy"});
    let copy = source("copy", json!({"ref": {"semver": "1.x", "semverFilter": r"^1\.1"}, "layerSelector": selector}));
    let live = stage.stored(&copy)?;
    assert_eq!(revision(&live), format!("1.1.0@{layered}"));
    assert_eq!(live["status"]["artifact"]["digest"], sha256(&layer));
    stage.client.patch(&copy, json!({"spec": {"ref": {"semverFilter": null}}}))?;
    assert!(stage.failed(&copy, "OCIArtifactLayerOperationFailed")?.contains("no layer of the type"));
    stage.client.patch(&copy, json!({"spec": {"ref": {"digest": plain}}}))?;
    assert_eq!(revision(&stage.ready(&copy)?), plain);
    stage.refused(&source("cloud", json!({"provider": "aws"})), "InvalidProviderConfiguration")?;

    let folder = tempfile::tempdir()?;
    publish(&stage, folder.path(), &["1.0.0+b"])?;
    let archive = folder.path().join("lib-1.0.0+b.tgz");
    stage.helm(&["push", "--plain-http", &archive.to_string_lossy(), &format!("oci://{}/team", open.host)])?;
    let guarded = open.guarded(Guard::Token("team/lib"))?;
    let config = json!({"auths": {&guarded.host: {"auth": "bWU6aHVudGVyMg=="}}}).to_string();
    stage.client.create(&objects::secret(stage.name, "pull", json!({".dockerconfigjson": config})))?;
    stage.client.create(&objects::secret(stage.name, "ca", json!({"ca.crt": guarded.authority})))?;
    let (url, trust) = (format!("oci://{}/team", guarded.host), json!({"name": "ca"}));
    let spec = json!({"type": "oci", "url": url, "secretRef": {"name": "pull"}, "certSecretRef": trust});
    let repository = stage.client.create(&stage.object(SOURCE, "HelmRepository", "team", spec))?;
    let spec = json!({"chart": "lib", "version": "1.x", "sourceRef": {"kind": "HelmRepository", "name": "team"}});
    let live = stage.stored(&stage.object(SOURCE, "HelmChart", "lib", spec))?;
    assert_eq!(revision(&live), "1.0.0+b");
    assert_eq!(live["status"]["artifact"]["digest"], sha256(&std::fs::read(archive)?));
    assert_eq!(stage.client.live(&repository)?, repository);

    let account = json!({"imagePullSecrets": [{"name": "pull"}]});
    stage.client.create(&objects::object("v1", "ServiceAccount", stage.name, "puller", account))?;
    let spec = json!({"url": format!("{url}/lib"), "insecure": false, "ref": {"semver": "*"},
        "serviceAccountName": "puller", "certSecretRef": trust});
    let live = stage.stored(&source("lib", spec))?;
    assert!(revision(&live).starts_with("1.0.0_b@sha256:"));
    assert_eq!(live["status"]["artifact"]["metadata"]["org.opencontainers.image.title"], "lib");
    Ok(())
}
