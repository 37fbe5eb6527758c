//! A Kustomization's life: syncs, drift, health, options and deletion.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{Content, Kubelet, until};

use crate::stage::*;

pub fn with_option(object: &Value, option: &str, value: &str) -> Value {
    merged(
        object.clone(),
        json!({"metadata": {"annotations": {format!("kustomize.toolkit.fluxcd.io/{option}"): value}}}),
    )
}

pub fn inventory(live: &Value) -> Vec<&str> {
    items(&live["status"]["inventory"]["entries"]).iter().map(|entry| text(&entry["id"])).collect()
}

#[test]
fn it_applies_heals_and_prunes_and_writes_only_what_changes() -> Result<()> {
    let stage = Stage::new("ks-life")?;
    let [one, two] = ["one", "two"].map(|name| stage.config_map(name, "git"));
    let first = stage.push([("apps/one.yaml", &one), ("apps/deep/two.yaml", &two)])?;
    let apps =
        stage.client.create(&stage.kustomization("apps", json!({"commonMetadata": {"labels": {"tier": "a"}}})))?;
    let live = stage.applied(&apps, &first)?;
    assert_eq!(inventory(&live), ["ks-life_one__ConfigMap", "ks-life_two__ConfigMap"]);
    assert_eq!(condition(&live, "Synced")["status"], "True");
    assert_eq!(live["status"]["history"][0]["metadata"]["revision"], first);
    assert_eq!(stage.client.live(&one)?["metadata"]["labels"]["tier"], "a");
    assert!(stage.flux(&["trace", "configmap/one"])?.contains("apps"));

    // The interval is an hour.
    stage.client.patch(&one, json!({"data": {"key": "by hand"}}))?;
    until("the drift is healed", || Ok(stage.client.live(&one)?["data"]["key"] == "git"))?;

    let mark = stage.controller().audit_mark()?;
    let second = stage.push([("apps/deep/two.yaml", Content::Removed)])?;
    assert_eq!(inventory(&stage.applied(&apps, &second)?), ["ks-life_one__ConfigMap"]);
    stage.flux(&["reconcile", "kustomization", "apps"])?;
    let writes = stage.writes_since(mark)?;
    let managed: Vec<_> =
        writes.iter().filter(|it| it.resource == "configmaps").map(|it| (&*it.verb, &*it.name)).collect();
    assert_eq!(managed, [("delete", "two")]);
    assert!(stage.flux(&["events", "--for", "Kustomization/apps"])?.contains("ks-life/two deleted"));

    // A commit that does not render deletes nothing, and a request is answered all the same.
    let before = stage.client.live(&one)?;
    stage.push([("apps/one.yaml", "kind: [")])?;
    assert!(stage.failed(&apps, "BuildFailed")?.contains("one.yaml"));
    assert_eq!(inventory(&stage.reconcile(&apps)?), ["ks-life_one__ConfigMap"]);
    assert!(stage.client.is_intact(&before)?);

    stage.client.delete(&apps)?;
    stage.client.gone(&one)?;
    stage.client.gone(&apps)
}

#[test]
fn the_options_of_objects_are_honoured() -> Result<()> {
    let stage = Stage::new("ks-options")?;
    let map = |name, value| stage.config_map(name, value);
    let frozen = |value| with_option(&merged(map("frozen", value), json!({"immutable": true})), "force", "enabled");
    let files = |value| {
        let options = [
            ("once", "ssa", "IfNotPresent"),
            ("found", "ssa", "IfNotPresent"),
            ("ignored", "ssa", "Ignore"),
            ("merged", "ssa", "Merge"),
        ];
        let all = options.map(|(name, option, word)| with_option(&map(name, value), option, word));
        json!([&all[..], &[frozen(value), map("paused", value)]].concat())
    };
    let by_kubectl = stage.plane.folder().join("ks-options.json");
    std::fs::write(&by_kubectl, objects::config_map(stage.name, "merged", json!({"extra": "kubectl"})).to_string())?;
    stage.client.kubectl(&["apply", "-f", &by_kubectl.to_string_lossy()])?;
    let found = stage.client.create(&map("found", "by hand"))?;
    let kept = with_option(&map("kept", "1"), "prune", "Disabled");
    let apps = stage.client.create(&stage.kustomization("apps", json!({})))?;
    stage.applied(&apps, &stage.push([("apps/all.yaml", files("1")), ("apps/kept.yaml", kept.clone())])?)?;
    stage
        .client
        .patch(&map("paused", ""), json!({"metadata": with_option(&json!({}), "reconcile", "disabled")["metadata"]}))?;

    let revision = stage.push([("apps/all.yaml", files("2").into()), ("apps/kept.yaml", Content::Removed)])?;
    let live = stage.applied(&apps, &revision)?;
    assert_eq!(condition(&live, "Synced")["status"], "True");
    let data = |name| Ok::<_, anyhow::Error>(stage.client.get(&map(name, ""))?.unwrap_or_default()["data"].clone());
    assert_eq!([data("once")?, data("paused")?, data("kept")?], [(); 3].map(|()| json!({"key": "1"})));
    assert_eq!((data("frozen")?, data("ignored")?), (json!({"key": "2"}), Value::Null));
    assert_eq!(data("merged")?, json!({"key": "2", "extra": "kubectl"}));

    // What was kept is no longer the app's, so losing its annotation does not endanger it.
    let kept = stage.client.patch(&kept, json!({"metadata": {"annotations": null}}))?;
    stage.client.delete(&apps)?;
    stage.client.gone(&apps)?;
    assert!(
        stage.client.is_intact(&found)?
            && stage.client.is_intact(&kept)?
            && data("paused")?.is_object()
            && data("once")?.is_null()
    );
    Ok(())
}

#[test]
fn what_is_not_to_be_pruned_stays_whatever_is_switched_on_later() -> Result<()> {
    let stage = Stage::new("ks-policy")?;
    let [dropped, declared, orphan, asleep] =
        ["dropped", "declared", "orphan", "asleep"].map(|it| stage.config_map(it, "1"));
    let files = [("a/1.yaml", &dropped), ("a/2.yaml", &declared), ("b/1.yaml", &orphan), ("c/1.yaml", &asleep)];
    let revision = stage.push(files)?;
    let specs = [
        ("a", json!({"prune": false, "deletionPolicy": "Delete"})),
        ("b", json!({"deletionPolicy": "Orphan"})),
        ("c", json!({})),
    ];
    let apps = specs.map(|(name, spec)| stage.kustomization(name, spec));
    for app in &apps {
        stage.applied(&stage.client.create(app)?, &revision)?;
    }
    stage.applied(&apps[0], &stage.push([("a/1.yaml", Content::Removed)])?)?;
    stage.client.patch(&apps[0], json!({"spec": {"prune": true}}))?;
    stage.ready(&apps[0])?;
    stage.flux(&["suspend", "kustomization", "c"])?;
    // It stays Ready for those that depend on it.
    stage.ready(&apps[2])?;
    for app in &apps {
        stage.client.delete(app)?;
        stage.client.gone(app)?;
    }
    stage.client.gone(&declared)?;
    assert_eq!(
        stage.client.list("v1", "ConfigMap", stage.name)?.iter().filter(|it| it["data"]["key"] == "1").count(),
        3
    );
    Ok(())
}

#[test]
fn health_holds_back_those_that_depend_on_it() -> Result<()> {
    let stage = Stage::new("ks-health")?;
    let widget = objects::object("health.example.com/v1", "Widget", stage.name, "db", json!({}));
    let web = objects::deployment(stage.name, "web");
    let base = json!([objects::definition("health.example.com", "Widget"), widget, web]);
    let revision = stage.push([
        ("base/all.yaml", base),
        ("apps/map.yaml", stage.config_map("after", "1")),
        ("eager/map.yaml", stage.config_map("eager", "1")),
    ])?;
    let rule = json!({"apiVersion": "health.example.com/v1", "kind": "Widget", "current": "status.phase == 'Up'", "failed": "status.phase == 'Broken'"});
    let base = stage.client.create(&stage.kustomization("base", json!({"wait": true, "healthCheckExprs": [rule]})))?;
    let apps = stage.client.create(&stage.kustomization("apps", json!({"dependsOn": [{"name": "base"}]})))?;
    let eager = json!({"dependsOn": [{"name": "base", "readyExpr": "has(dep.status.inventory) && self.spec.prune"}]});
    stage.applied(&stage.client.create(&stage.kustomization("eager", eager))?, &revision)?;
    stage.says(&base, "Healthy", &["Widget ks-health/db", "Deployment ks-health/web"])?;

    stage.client.patch(&widget, json!({"status": {"phase": "Broken"}}))?;
    assert!(stage.failed(&base, "HealthCheckFailed")?.contains("Widget ks-health/db"));
    stage.failed(&apps, "DependencyNotReady")?;
    assert!(stage.client.get(&stage.config_map("after", ""))?.is_none());

    stage.client.patch(&widget, json!({"status": {"phase": "Up"}}))?;
    let _kubelet = Kubelet::start(stage.client, stage.name);
    stage.applied(&apps, &revision)?;

    stage.client.patch(&base, json!({"spec": {"dependsOn": [{"name": "apps"}]}}))?;
    stage.says(&apps, "Ready", &["waits for itself", "Kustomization ks-health/base"]).map(drop)
}

#[test]
fn variables_follow_their_secret_and_stay_out_of_the_status() -> Result<()> {
    let stage = Stage::new("ks-variables")?;
    let secret = |value| {
        let watched = json!({"metadata": {"labels": {"reconcile.fluxcd.io/watch": "Enabled"}}});
        merged(objects::secret(stage.name, "vars", json!({"WORD": value})), watched)
    };
    let map = merged(stage.config_map("map", "${WORD}"), json!({"metadata": {"labels": {"word": "${WORD}"}}}));
    let revision = stage.push([("apps/map.yaml", &map)])?;
    let spec = json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "vars"}]}});
    let apps = stage.client.create(&stage.kustomization("apps", spec))?;
    assert!(stage.failed(&apps, "BuildFailed")?.contains("Secret vars"));
    stage.client.apply(&secret("first-password"))?;
    stage.applied(&apps, &revision)?;
    stage.client.apply(&secret("second-password"))?;
    until("the new value arrives", || Ok(stage.client.live(&map)?["data"]["key"] == "second-password"))?;

    // The server quotes a label that it refuses.
    stage.client.apply(&secret("third password"))?;
    stage.failed(&apps, "ReconciliationFailed")?;
    let shown = format!("{} {:?} {}", stage.client.live(&apps)?, stage.events(&apps)?, stage.controller().log());
    assert!(!shown.contains("third password") && !shown.contains("second-password"), "{shown}");
    Ok(())
}
