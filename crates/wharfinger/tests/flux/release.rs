//! A HelmRelease's life: its values, its failures, its drift, and what it leaves.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, definition, items, object, text};

use crate::stage::{SOURCE, Stage, condition, is_ready};

const SETTINGS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {{ toJson .Values.data }}
";

/// The chart `web`, with one ConfigMap made from the value `data`.
fn push_chart(stage: &Stage, more: &[(&str, String)]) -> Result<()> {
    let usual = [
        ("Chart.yaml", "{apiVersion: v2, name: paint, version: 1.0.0}".to_owned()),
        ("values.yaml", "data: {colour: grey}".to_owned()),
        ("templates/settings.yaml", SETTINGS.to_owned()),
    ];
    stage.push(usual.iter().chain(more).map(|(path, content)| (format!("web/{path}"), content.clone()))).map(drop)
}

fn annotated(stage: &Stage, name: &str, key: &str, value: &str) -> String {
    objects::merged(stage.config_map(name, "1"), json!({"metadata": {"annotations": {key: value}}})).to_string()
}

fn revisions(stage: &Stage) -> Result<Vec<String>> {
    let history: Value = serde_json::from_str(&stage.helm(&["history", "web", "-o", "json"])?)?;
    Ok(items(&history).iter().map(|revision| text(&revision["status"]).to_owned()).collect())
}

#[test]
fn a_release_follows_its_values_and_leaves_only_what_is_to_be_kept() -> Result<()> {
    let stage = Stage::new("release-life")?;
    let (client, gadgets) = (stage.client, definition("life.example.com", "Gadget"));
    push_chart(
        &stage,
        &[
            ("crds/gadgets.yaml", gadgets.to_string()),
            (
                "templates/gadget.yaml",
                object("life.example.com/v1", "Gadget", stage.name, "one", json!({})).to_string(),
            ),
            ("templates/kept.yaml", annotated(&stage, "kept", "helm.sh/resource-policy", "keep")),
            ("templates/probe.yaml", annotated(&stage, "probe", "helm.sh/hook", "test")),
        ],
    )?;
    let watched = json!({"metadata": {"labels": {"reconcile.fluxcd.io/watch": "Enabled"}}});
    let secret = objects::merged(objects::secret(stage.name, "paint", json!({"tint": "hunter22"})), watched);
    client.create(&secret)?;
    let patch = json!({"target": {"name": "web"}, "patch": "- {op: add, path: /data/patched, value: sure}"});
    let release = client.create(&stage.helm_release(
        "web",
        json!({
            "values": {"data": {"size": "small"}},
            "valuesFrom": [{"kind": "Secret", "name": "paint", "valuesKey": "tint", "targetPath": "data.colour"}],
            "postRenderers": [{"kustomize": {"patches": [patch]}}],
            "test": {"enable": true},
        }),
    ))?;
    let (live, settings) = (stage.ready(&release)?, stage.config_map("web", ""));
    assert_eq!(condition(&live, "Ready")["reason"], "TestSucceeded");
    assert_eq!(live["status"]["history"][0]["testHooks"]["probe"]["phase"], "Succeeded");
    assert_eq!(items(&live["status"]["inventory"]["entries"]).len(), 4, "{live:#}");
    assert_eq!(client.live(&settings)?["data"], json!({"colour": "hunter22", "size": "small", "patched": "sure"}));

    client.patch(&secret, json!({"stringData": {"tint": "hunter33"}}))?;
    stage.until(&release, "is upgraded", |live| is_ready(live) && live["status"]["history"][0]["version"] == 2)?;
    assert_eq!(client.live(&settings)?["data"]["colour"], "hunter33");

    // Without a mode, drift costs nothing and stays.
    let mark = stage.controller().audit_mark()?;
    client.patch(&settings, json!({"data": {"size": "large"}}))?;
    stage.flux(&["reconcile", "helmrelease", "web"])?;
    let asked = stage.controller().requests_since(mark)?;
    assert!(!asked.iter().any(|it| it.namespace == stage.name && it.resource == "configmaps" && it.verb == "patch"));
    assert!(stage.flux(&["get", "helmreleases"])?.contains("1.0.0"));
    stage.flux(&["reconcile", "helmrelease", "web", "--force"])?;
    assert_eq!(revisions(&stage)?, ["superseded", "superseded", "deployed"]);

    // With its status lost, only a render can tell that the post-renderer has been applied.
    client.patch(&release, json!({"spec": {"suspend": true}}))?;
    client.delete(&release)?;
    client.gone(&release)?;
    client.create(&stage.helm_release("web", release["spec"].clone()))?;
    let live = stage.ready(&release)?;
    assert_eq!(
        (&live["status"]["history"][0]["version"], &condition(&live, "Synced")["status"]),
        (&json!(3), &json!("True"))
    );
    assert!(!format!("{live} {:?} {}", stage.events(&release)?, stage.controller().log()).contains("hunter"));

    let (kept, gadgets) = (client.live(&stage.config_map("kept", ""))?, client.live(&gadgets)?);
    client.delete(&release)?;
    for gone in [&release, &settings, &stage.object(SOURCE, "HelmChart", "release-life-web", json!({}))] {
        client.gone(gone)?;
    }
    assert!(client.is_intact(&kept)? && client.is_intact(&gadgets)?);
    assert_eq!(stage.helm(&["list", "-o", "json"])?.trim(), "[]");
    Ok(())
}

#[test]
fn a_failed_upgrade_is_rolled_back_and_drift_is_healed_on_the_event() -> Result<()> {
    let stage = Stage::new("release-remedy")?;
    let (client, settings) = (stage.client, stage.config_map("web", ""));
    push_chart(&stage, &[])?;
    let release = client.create(&stage.helm_release(
        "web",
        json!({
            "values": {"data": {"free": "a"}},
            "upgrade": {"remediation": {"remediateLastFailure": true}},
            "driftDetection": {"mode": "warn", "ignore": [{"paths": ["/data/free"], "target": {"kind": "Config.*"}}]},
        }),
    ))?;
    stage.ready(&release)?;

    client.patch(&release, json!({"spec": {"values": {"data": {"no key": "b"}}}}))?;
    let live = stage.says(&release, "Stalled", &["Failed to upgrade after 1 attempt"])?;
    assert_eq!(condition(&live, "Ready")["reason"], "RollbackSucceeded");
    assert_eq!(
        (&live["status"]["upgradeFailures"], &condition(&live, "Synced")["status"]),
        (&json!(1), &json!("False"))
    );
    client.patch(&release, json!({"spec": {"values": {"data": {"no key": null}}}}))?;
    stage.ready(&release)?;
    assert_eq!(revisions(&stage)?, ["superseded", "failed", "deployed"]);

    client.patch(&settings, json!({"data": {"colour": "red", "free": "b"}}))?;
    stage.says(&release, "Synced", &["OutOfSync", "_web__ConfigMap"])?;
    client.patch(&release, json!({"spec": {"driftDetection": {"mode": "enabled"}}}))?;
    stage.until(&settings, "is healed", |live| live["data"] == json!({"colour": "grey", "free": "b"}))?;
    client.delete(&settings)?;
    stage.until(&settings, "is back", |live| live["data"]["free"] == "a")?;
    assert_eq!(revisions(&stage)?.len(), 3);

    client.patch(&release, json!({"spec": {"releaseName": "other"}}))?;
    stage.until(&release, "has moved", |live| is_ready(live) && live["status"]["history"][0]["name"] == "other")?;
    client.gone(&settings)
}

#[test]
fn a_release_takes_nothing_that_is_anothers() -> Result<()> {
    let stage = Stage::new("release-others")?;
    let (client, shared) = (stage.client, stage.config_map("web", "theirs"));
    push_chart(
        &stage,
        &[("templates/hook.yaml", annotated(&stage, "mine", "helm.sh/hook", "pre-install,pre-upgrade"))],
    )?;
    let revision = stage.push([("base/web.yaml", &shared), ("base/other.yaml", &stage.config_map("other", "1"))])?;
    let base = client.create(&stage.kustomization("base", json!({})))?;
    stage.applied(&base, &revision)?;
    let (shared, mine) = (client.live(&shared)?, client.create(&stage.config_map("mine", "by hand"))?);

    let release = client.create(&stage.helm_release("web", json!({})))?;
    stage.says(&release, "Ready", &["belongs to the app", "kustomization:base"])?;
    assert_eq!(client.live(&shared)?, shared);
    client.delete(&base)?;
    stage.says(&release, "Stalled", &[])?;
    stage.says(&release, "Ready", &["install failed", "mine exists and is no hook"])?;
    assert_eq!(client.live(&mine)?, mine);

    client.delete(&mine)?;
    stage.flux(&["reconcile", "helmrelease", "web", "--reset"])?;
    let live = client.live(&shared)?;
    assert_eq!((&live["metadata"]["uid"], &live["data"]["colour"]), (&shared["metadata"]["uid"], &json!("grey")));
    Ok(())
}

#[test]
fn a_run_that_was_cut_short_is_unlocked_and_expressions_judge_the_next() -> Result<()> {
    let mut stage = Stage::alone("release-crash", &[])?;
    stage.own()?.start()?;
    let (client, claim) = (stage.client, objects::claim(stage.name, "data"));
    push_chart(
        &stage,
        &[("templates/claim.yaml", format!("{{{{ if .Release.IsInstall }}}}\n{claim}\n{{{{ end }}}}"))],
    )?;
    let release = client.create(&stage.helm_release("web", json!({})))?;
    // No volume is ever bound to it, so Helm waits.
    stage.until(&claim, "exists", |_| true)?;
    stage.own()?.stop()?;
    let rule = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": "true", "failed": "data.colour == 'grey'"});
    client.patch(&release, json!({"spec": {"healthCheckExprs": [rule]}}))?;

    stage.own()?.start()?;
    stage.says(&release, "Ready", &["health check failed", "the expression failed is true"])?;
    // Its intent shows that the release created the claim, so that needs no approval.
    assert!(client.get(&claim)?.is_none_or(|live| live["metadata"]["deletionTimestamp"].is_string()));
    assert_eq!(revisions(&stage)?.last().map(String::as_str), Some("failed"));
    client.patch(&release, json!({"spec": {"values": {"data": {"colour": "blue"}}}}))?;
    stage.ready(&release)?;

    // As under Flux, to delete Helm's Secrets is to detach the release.
    let settings = client.live(&stage.config_map("web", ""))?;
    client.kubectl(&["delete", "secrets", "--selector=owner=helm", "--namespace", stage.name])?;
    client.delete(&release)?;
    client.gone(&release)?;
    stage.spares(&settings)
}
