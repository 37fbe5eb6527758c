//! The process: its Lease, its stop, its restart, and what it does at rest.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, text};
use wharf_testbed::{App, throughout, until};

use crate::stage::{Stage, plane};

#[test]
fn it_waits_for_a_holder_that_does_not_share_and_yields_to_one() -> Result<()> {
    let mut stage = Stage::stopped("lease", &[])?;
    let lease = objects::object("coordination.k8s.io/v1", "Lease", "lease-home", "wharfinger-shard-0", json!({}));
    let held_by = |holder: Value| json!({"spec": {"holderIdentity": holder}});
    stage.client.create(&objects::merged(lease.clone(), held_by("older:8080".into())))?;
    let settings = stage.config_map("settings", "git");
    let app = stage.app(&[&settings], App::automated())?;
    let mark = stage.controller.audit_mark()?;
    stage.controller.start()?;
    let waits = |times| until("it waits", || Ok(stage.controller.log().matches("does not share").count() == times));
    waits(1)?;
    assert!(!stage.controller.requests_since(mark)?.iter().any(|it| it.is_write() && it.resource != "secrets"));
    stage.client.patch(&lease, held_by(Value::Null))?;
    app.synced()?;

    stage.client.patch(&lease, held_by("older:8080".into()))?;
    waits(2)?;
    stage.client.patch(&settings, json!({"data": {"key": "drift"}}))?;
    throughout(Duration::from_millis(500), "it writes nothing", || Ok(stage.value_of(&settings)? == "drift"))?;
    stage.client.patch(&lease, held_by(Value::Null))?;
    until("the drift is healed", || Ok(stage.value_of(&settings)? == "git"))?;
    assert!(stage.controller.stop()?.success());
    for line in stage.controller.log().lines() {
        let entry: Value = serde_json::from_str(line)?;
        assert!(!text(&entry["level"]).is_empty(), "{line}");
        assert!(entry["message"] != "wrote" || entry["span"]["app"] == "lease", "{line}");
    }
    Ok(())
}

#[test]
fn a_restart_and_a_quiet_poll_neither_dry_run_nor_write() -> Result<()> {
    let mut stage = Stage::stopped("resting", &["--poll-interval", "200ms"])?;
    stage.controller.start()?;
    let app = stage.app(
        &[&stage.config_map("settings", "1"), &objects::secret("resting", "login", json!({"a": "b"}))],
        App::automated(),
    )?;
    app.synced()?;
    stage.controller.stop()?;
    let (mark, traffic) = (stage.controller.audit_mark()?, stage.repo.traffic());
    stage.controller.start()?;
    until("Git has been polled", || Ok(stage.repo.traffic().listings > traffic.listings + 3))?;
    throughout(Duration::from_millis(300), "nothing is written", || {
        let requests = stage.controller.requests_since(mark)?;
        Ok(!requests.iter().any(|request| request.dry_run || (request.is_write() && request.resource != "leases")))
    })?;
    assert_eq!(stage.repo.traffic().fetches, traffic.fetches + 1, "one fetch at the start, and none for a poll");
    stage.repo.commit([("settings.yaml", &stage.config_map("settings", "2"))])?;
    app.synced().map(drop)
}

#[test]
fn the_apps_of_a_repository_share_one_fetch() -> Result<()> {
    let mut stage = Stage::stopped("sharing", &[])?;
    let folders = ["a", "b", "c", "d"];
    stage.repo.commit(folders.map(|name| (format!("{name}/all.yaml"), stage.config_map(name, "1"))))?;
    let apps: Vec<App> = folders.iter().map(|folder| stage.app_for(folder, App::automated())).collect::<Result<_>>()?;
    stage.controller.start()?;
    apps.iter().try_for_each(|app| app.synced().map(drop))?;
    assert_eq!(stage.repo.traffic().fetches, 1);
    Ok(())
}

#[test]
fn a_kind_that_may_not_be_listed_darkens_only_itself() -> Result<()> {
    let mut stage = Stage::stopped("dark", &[])?;
    stage.controller = stage.controller.unprivileged(plane()?)?;
    let rbac = |kind, fields| objects::object("rbac.authorization.k8s.io/v1", kind, "", "dark", fields);
    let rule = |groups: &[&str], resources: &[&str], verbs: &[&str]| json!({"apiGroups": groups, "resources": resources, "verbs": verbs});
    let rules = [
        rule(&["argoproj.io", "wharfinger.dev", "coordination.k8s.io"], &["*"], &["*"]),
        rule(&[""], &["configmaps", "events", "namespaces"], &["*"]),
        rule(&[""], &["secrets"], &["get", "create", "patch"]),
    ];
    stage.client.create(&rbac("ClusterRole", json!({"rules": rules})))?;
    let subjects = json!([{"kind": "User", "name": stage.controller.user()}]);
    stage.client.create(&rbac(
        "ClusterRoleBinding",
        json!({"roleRef": {"kind": "ClusterRole", "name": "dark"}, "subjects": subjects}),
    ))?;
    stage.controller.start()?;
    let (seen, unseen) = (stage.config_map("seen", "1"), objects::secret("dark", "unseen", json!({"a": "b"})));
    let app = stage.app(&[&seen, &unseen], App::automated())?;
    app.synced()?;
    stage.client.kubectl(&["delete", "-n", "dark", "configmap/seen", "secret/unseen", "--wait=false"])?;
    stage.client.live(&seen)?;
    app.refresh()?;
    stage.client.live(&unseen).map(drop)
}
