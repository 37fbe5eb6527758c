use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, text};
use wharf_testbed::remotes::{Response, WebServer};
use wharf_testbed::until;

use super::{chart_yaml, publish, sha256, tar};
use crate::stage::*;

/// From the port that the controller's log names last. Gives the status and the body.
fn get(stage: &Stage, path: &str) -> Result<(u16, Vec<u8>)> {
    get_as(stage, path, "another-controller")
}

fn get_as(stage: &Stage, path: &str, name: &str) -> Result<(u16, Vec<u8>)> {
    let address = until("artifacts are served", || {
        let log = stage.controller().log();
        let line = log
            .lines()
            .rev()
            .take_while(|it| !it.contains(r#""starting""#))
            .find(|it| it.contains("serving artifacts"));
        Ok(line.map(serde_json::from_str::<Value>).transpose()?.map(|line| text(&line["address"]).to_owned()))
    })?;
    let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
    let mut response = agent.get(format!("http://{address}/{path}")).header("User-Agent", name).call()?;
    Ok((response.status().as_u16(), response.body_mut().read_to_vec()?))
}

/// Checks the digest and the size, and gives the file.
fn download(stage: &Stage, live: &Value) -> Result<PathBuf> {
    let artifact = &live["status"]["artifact"];
    assert_eq!(artifact["url"], format!("http://artifacts.test/{}", text(&artifact["path"])));
    let (status, bytes) = get(stage, text(&artifact["path"]))?;
    assert_eq!(json!([status, sha256(&bytes), bytes.len()]), json!([200, artifact["digest"], artifact["size"]]));
    let file = stage.plane.folder().join("artifact.tgz");
    std::fs::write(&file, bytes)?;
    Ok(file)
}

#[test]
fn artifacts_are_taken_over_and_made_again_from_the_status() -> Result<()> {
    let (mut stage, charts) = (Stage::alone("source-serve", &["--artifact-listen=127.0.0.1:0"])?, tempfile::tempdir()?);
    stage.configure(json!({"flux.artifactAddress": "artifacts.test"}))?;
    publish(&stage, charts.path(), &["1.0.0"])?;
    let root = charts.path().to_owned();
    let server = WebServer::plain(move |asked| match asked.authorization.as_str() {
        "Basic bWU6aHVudGVyMg==" => Response::file(&root, &asked.path),
        _ => Response::status(401),
    })?;
    stage.client.create(&objects::secret(stage.name, "login", json!({"username": "me", "password": "hunter2"})))?;
    let spec = json!({"url": format!("{}/", server.url), "secretRef": {"name": "login"}});
    let repository = stage.client.create(&stage.object(SOURCE, "HelmRepository", "charts", spec))?;
    let dependencies = format!(
        "dependencies: [{{name: lib, version: 1.x, repository: '{}'}}, {{name: near, version: '*', repository: 'file://../near'}}]",
        server.url
    );
    let template = |name: &str| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{name}'}} }}");
    let commit = stage.repo.commit([
        ("web/Chart.yaml", chart_yaml("web", "v1.0") + &dependencies),
        ("web/values.yaml", "a: {b: left, c: unused}".to_owned()),
        ("web/.helmignore", "skipped.yaml".to_owned()),
        ("web/templates/a.yaml", template("{{ .Values.a.b }}-{{ .Values.a.c }}-{{ .Chart.Version }}")),
        ("web/templates/skipped.yaml", template("skipped")),
        ("near/Chart.yaml", chart_yaml("near", "0.1.0")),
        ("near/templates/a.yaml", template("near")),
        ("prod.yaml", "a: {c: right}".to_owned()),
        ("logo.png", String::new()),
    ])?;
    let source = stage.client.create(&stage.git_repository())?;
    let left = json!({"path": "a", "url": format!("{}/flux.tar.gz", server.url), "digest": sha256(b""),
        "revision": format!("main@sha1:{commit}"), "lastUpdateTime": "2020-01-01T00:00:00Z"});
    stage.client.patch_status(&source, json!({"artifact": left, "observedGeneration": 1}))?;
    let spec = json!({"chart": "web", "sourceRef": {"kind": "GitRepository", "name": "main"},
        "valuesFiles": ["web/values.yaml", "prod.yaml"]});
    let chart = stage.client.create(&stage.object(SOURCE, "HelmChart", "web", spec))?;
    stage.own()?.start()?;

    let file = download(&stage, &stage.ready(&source)?)?;
    let listing = String::from_utf8(tar(stage.plane.folder(), &["-tf", &file.to_string_lossy()])?)?;
    assert!(listing.contains("near/templates/a.yaml\n") && !listing.contains("logo.png"), "{listing}");
    download(&stage, &stage.ready(&repository)?)?;
    let rendered = stage.helm(&["template", &download(&stage, &stage.ready(&chart)?)?.to_string_lossy()])?;
    let names = ["left-right-1.0.0+1", "lib-1.0.0", "near", "skipped"];
    assert_eq!(names.map(|name| rendered.contains(&format!("'{name}'"))), [true, true, true, false], "{rendered}");
    assert!(server.log().iter().all(|asked| asked.path != "/flux.tar.gz"));
    assert_eq!(get(&stage, "helmchart/source-serve/web/latest.tar.gz")?.0, 200);
    assert_eq!(get_as(&stage, "helmchart/source-serve/web/latest.tar.gz", "wharfinger")?.0, 403);
    assert_eq!(get(&stage, "helmchart/source-serve/web/web-0.9.0.tgz")?.0, 404);

    // The chart stays that of the first commit, with the first version of its dependency.
    publish(&stage, charts.path(), &["1.1.0"])?;
    let pushed = stage.push([("prod.yaml", "a: {c: wrong}")])?;
    let chart = stage.until(&chart, "has looked", |live| live["status"]["observedSourceArtifactRevision"] == pushed)?;
    let source = stage.ready(&source)?;
    let spec = json!({"chart": "lib", "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
    let pulled = stage.stored(&stage.object(SOURCE, "HelmChart", "lib", spec))?;
    stage.client.patch(&repository, json!({"spec": {"suspend": true}}))?;
    stage.own()?.restart()?;
    for live in [&source, &chart, &pulled] {
        download(&stage, live)?;
        std::fs::remove_dir_all(stage.controller().cache()).ok();
        download(&stage, live)?;
        assert_eq!(stage.reconcile(live)?["status"]["artifact"], live["status"]["artifact"]);
    }
    Ok(())
}

#[test]
fn another_controllers_artifact_is_downloaded_and_checked() -> Result<()> {
    let stage = Stage::new("source-bucket")?;
    let declared = stage.config_map("from-bucket", "1");
    stage.repo.commit([("apps/a.yaml", &declared)])?;
    let archive = tar(stage.repo.folder(), &["-cz", "apps"])?;
    let digest = sha256(&archive);
    let server = WebServer::plain(move |_| Response::ok(archive.clone()))?;
    let spec = json!({"bucketName": "b", "endpoint": server.url});
    let bucket = stage.client.create(&stage.object(SOURCE, "Bucket", "main", spec))?;
    let artifact = json!({"path": "a", "url": format!("{}/a.tar.gz", server.url), "digest": sha256(b"another"),
        "revision": digest, "lastUpdateTime": "2020-01-01T00:00:00Z"});
    stage.client.patch_status(&bucket, json!({"artifact": artifact}))?;
    let apps = stage.kustomization("apps", json!({"sourceRef": {"kind": "Bucket"}}));
    assert!(stage.refused(&apps, "ArtifactFailed")?.contains("does not match"));
    stage.client.patch_status(&bucket, json!({"artifact": {"digest": digest}}))?;
    stage.reconcile(&apps)?;
    stage.applied(&apps, &digest)?;
    stage.client.live(&declared).map(drop)
}
