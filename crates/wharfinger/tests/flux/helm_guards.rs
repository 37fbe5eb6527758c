//! The promises hold when Helm does the writing.

use std::fs;

use anyhow::Result;
use serde_json::{Map, Value, json};
use wharf_testbed::Kubelet;
use wharf_testbed::objects::{self, items, merged, text};

use crate::stage::{Stage, condition, is_ready};

const MARK: &str = "helm.toolkit.fluxcd.io/name";
const HELD: &str = "DeletionHeldWarning";
/// It renders the objects in its values.
const CHART: [(&str, &str); 2] = [
    ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
    ("web/templates/all.yaml", "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}"),
];

fn values(objects: &[&Value]) -> Value {
    json!({"objects": objects})
}

/// Nothing binds a claim here, so the release does not wait.
fn impatient() -> Value {
    json!({"install": {"disableWait": true}, "upgrade": {"disableWait": true}})
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    merged(object, json!({"metadata": {"annotations": Map::from_iter([(key.to_owned(), value.into())])}}))
}

fn install(stage: &Stage, objects: &[&Value], spec: Value) -> Result<Value> {
    stage.push(CHART)?;
    let release = stage.helm_release("web", merged(json!({"values": values(objects)}), spec));
    stage.client.create(&release).map(|_| release)
}

fn declare(stage: &Stage, release: &Value, objects: &[&Value]) -> Result<()> {
    stage.client.patch(release, json!({"spec": {"values": values(objects)}})).map(drop)
}

fn released(stage: &Stage, release: &Value, version: u64) -> Result<Value> {
    stage.until(release, &format!("is at revision {version}"), |live| {
        is_ready(live) && live["status"]["history"][0]["version"] == version
    })
}

fn approve(stage: &Stage, release: &Value) -> Result<()> {
    let annotations = json!({"argocd.argoproj.io/deletion-approved": jiff::Timestamp::now()});
    stage.client.patch(release, json!({"metadata": {"annotations": annotations}})).map(drop)
}

fn revisions(stage: &Stage, namespace: &str) -> Result<usize> {
    Ok(stage.client.list("v1", "Secret", namespace)?.iter().filter(|it| it["type"] == "helm.sh/release.v1").count())
}

/// A release with one object that may go, and with others that each have a reason to stay.
struct Stakes {
    release: Value,
    plain: Value,
    /// Until an approval.
    held: [Value; 2],
    /// For good.
    spared: [Value; 2],
}

impl Stakes {
    fn raise(stage: &Stage) -> Result<Self> {
        let (client, room) = (stage.client, format!("{}-room", stage.name));
        let (plain, kept) = (stage.config_map("plain", "1"), stage.config_map("kept", "1"));
        let kept = annotated(kept, "helm.sh/resource-policy", "keep");
        let (claim, namespace) = (objects::claim(stage.name, "data"), objects::namespace(&room));
        client.create(&claim)?;
        let release = install(stage, &[&plain, &kept, &claim, &namespace], impatient())?;
        released(stage, &release, 1)?;
        client.create(&objects::config_map(&room, "lodger", json!({})))?;
        let marks = client.live(&plain)?["metadata"].clone();
        let marks = json!({"metadata": {"labels": marks["labels"], "annotations": marks["annotations"]}});
        let copy = client.create(&merged(stage.config_map("copy", "1"), marks))?;
        Ok(Self {
            release,
            plain,
            held: [client.live(&claim)?, client.live(&namespace)?],
            spared: [client.live(&kept)?, copy],
        })
    }

    fn hold_until_approved(&self, stage: &Stage) -> Result<()> {
        stage.says(&self.release, HELD, &["lodger", "PersistentVolumeClaim"])?;
        stage.client.gone(&self.plain)?;
        self.held.iter().try_for_each(|live| stage.spares(live))?;
        approve(stage, &self.release)?;
        self.held.iter().try_for_each(|live| stage.client.gone(live))?;
        self.spared.iter().try_for_each(|live| stage.spares(live))
    }
}

#[test]
fn an_upgrade_deletes_only_what_the_guards_release() -> Result<()> {
    let stage = Stage::new("helm-prunes")?;
    let stakes = Stakes::raise(&stage)?;
    declare(&stage, &stakes.release, &[&stage.config_map("new", "1")])?;
    released(&stage, &stakes.release, 2)?;
    stakes.hold_until_approved(&stage)?;
    stage.until(&stakes.release, "holds nothing", |live| condition(live, HELD).is_null())?;
    assert_eq!(revisions(&stage, stage.name)?, 2);
    Ok(())
}

#[test]
fn an_uninstall_deletes_only_what_the_guards_release() -> Result<()> {
    let stage = Stage::new("helm-leaves")?;
    let stakes = Stakes::raise(&stage)?;
    stage.client.delete(&stakes.release)?;
    stakes.hold_until_approved(&stage)?;
    stage.client.gone(&stakes.release)?;
    assert_eq!(revisions(&stage, stage.name)?, 0);
    Ok(())
}

#[test]
fn neither_a_hook_nor_a_second_release_takes_what_is_not_theirs() -> Result<()> {
    let stage = Stage::new("helm-takes")?;
    let (shared, claim) = (stage.config_map("shared", "first"), objects::claim(stage.name, "data"));
    let stranger = stage.client.create(&claim)?;
    let first = install(&stage, &[&shared], impatient())?;
    released(&stage, &first, 1)?;

    let rival = stage.helm_release("web", json!({"values": values(&[&stage.config_map("shared", "second")])}));
    let rival = merged(rival, json!({"metadata": {"name": "rival"}}));
    stage.client.create(&rival)?;
    stage.says(&rival, "Ready", &["shared", "web"])?;
    stage.client.delete(&rival)?;
    stage.client.gone(&rival)?;
    assert_eq!(stage.client.live(&shared)?["data"]["key"], "first");

    // Helm deletes whatever has a hook's name, before it applies the hook or after.
    for (version, policy) in [(2, "before-hook-creation"), (3, "hook-succeeded")] {
        let hook =
            annotated(annotated(claim.clone(), "helm.sh/hook", "pre-upgrade"), "helm.sh/hook-delete-policy", policy);
        declare(&stage, &first, &[&shared, &hook])?;
        stage.until(&first, "has failed", |live| {
            let latest = &live["status"]["history"][0];
            latest["version"] == version && latest["status"] == "failed"
        })?;
        stage.says(&first, "Ready", &["data exists and is no hook"])?;
    }
    stage.spares(&stranger)
}

#[test]
fn an_object_may_become_a_hook_and_a_hook_with_data_is_written_over() -> Result<()> {
    let stage = Stage::new("helm-hooks")?;
    let hook = |object| annotated(object, "helm.sh/hook", "pre-install,pre-upgrade");
    let login = |user: &str| hook(objects::secret(stage.name, "login", json!({"user": user})));
    let (setup, plain) = (stage.config_map("setup", "1"), stage.config_map("plain", "1"));
    let release = install(&stage, &[&plain, &setup, &login("a")], json!({"install": {"serverSideApply": false}}))?;
    released(&stage, &release, 1)?;
    let filled = stage.client.patch(&login("a"), json!({"stringData": {"password": "generated"}}))?;

    declare(&stage, &release, &[&plain, &hook(setup), &login("b")])?;
    released(&stage, &release, 2)?;
    let live = stage.client.live(&filled)?;
    assert_eq!(
        (&live["metadata"]["uid"], &live["data"]["password"]),
        (&filled["metadata"]["uid"], &filled["data"]["password"])
    );
    assert_ne!(live["data"]["user"], filled["data"]["user"]);
    Ok(())
}

#[test]
fn a_release_of_the_helm_program_is_taken_over_as_it_is() -> Result<()> {
    let stage = Stage::new("helm-takeover")?;
    let _kubelet = Kubelet::start(stage.client, stage.name);
    let (workload, old) = (objects::deployment(stage.name, "web"), stage.config_map("old", "1"));
    let folder = tempfile::tempdir()?;
    fs::create_dir_all(folder.path().join("web/templates"))?;
    CHART.iter().try_for_each(|(path, text)| fs::write(folder.path().join(path), text))?;
    let given = format!("--set-json={}", values(&[&workload, &old]));
    stage.helm(&["install", "web", &folder.path().join("web").to_string_lossy(), &given, "--wait"])?;

    let (before, mark) = (stage.client.live(&workload)?, stage.plane.audit_mark()?);
    let release = install(&stage, &[&workload, &old], json!({}))?;
    released(&stage, &release, 1)?;
    stage.reconcile(&release)?;
    let mut writes = stage.writes_since(mark)?;
    writes.retain(|it| matches!(&*it.resource, "deployments" | "configmaps" | "secrets"));
    assert_eq!(writes, []);

    let new = stage.config_map("new", "1");
    declare(&stage, &release, &[&workload, &new])?;
    released(&stage, &release, 2)?;
    stage.client.gone(&old)?;
    let after = stage.client.live(&workload)?;
    for field in ["labels", "annotations", "generation"] {
        assert_eq!(after["metadata"][field], before["metadata"][field], "{field}");
    }
    assert_eq!(stage.client.live(&new)?["metadata"]["labels"][MARK], "web");
    assert!(stage.helm(&["get", "manifest", "web"])?.matches(MARK).count() >= 2);
    Ok(())
}

#[test]
fn helm_has_only_the_accounts_rights_in_the_target_and_in_the_storage() -> Result<()> {
    let (stage, target) = (Stage::new("helm-tenant")?, "helm-tenant-target");
    stage.client.ensure_namespace(target)?;
    stage.client.kubectl(&["create", "serviceaccount", "deployer", "--namespace", stage.name])?;
    for (namespace, resource) in [(stage.name, "--resource=secrets"), (target, "--resource=configmaps")] {
        stage.client.kubectl(&["create", "role", "deployer", "--namespace", namespace, "--verb=*", resource])?;
        let binding = ["--role=deployer", "--serviceaccount=helm-tenant:deployer"];
        stage
            .client
            .kubectl(&[&["create", "rolebinding", "deployer", "--namespace", namespace][..], &binding].concat())?;
    }
    let inside = objects::config_map(target, "inside", json!({}));
    let release = install(&stage, &[&inside], json!({"serviceAccountName": "deployer", "targetNamespace": target}))?;
    let live = released(&stage, &release, 1)?;
    assert_eq!((revisions(&stage, stage.name)?, revisions(&stage, target)?), (1, 0));
    assert_eq!(text(&items(&live["status"]["history"])[0]["namespace"]), target);

    let outside = stage.config_map("outside", "1");
    declare(&stage, &release, &[&inside, &outside])?;
    stage.says(&release, "Ready", &["system:serviceaccount:helm-tenant:deployer", "cannot"])?;
    assert_eq!(stage.client.get(&outside)?, None);

    stage.client.delete(&release)?;
    stage.client.gone(&release)?;
    assert_eq!((stage.client.get(&inside)?, revisions(&stage, stage.name)?), (None, 0));
    Ok(())
}
