//! `/metrics`: what it says of apps, who says it, and that the alert rules find their series.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, Controller, until};

use crate::stage::{Stage, annotated, plane};

const ALERTS: &str = include_str!("../../../../deploy/alerts.yaml");
const HOME: &str = r#"server="https://kubernetes.default.svc""#;

/// The values of the series of that name whose line has all of `labels`.
fn values(page: &str, name: &str, labels: &[&str]) -> Vec<f64> {
    let is_it = |line: &&str| line.split(['{', ' ']).next() == Some(name) && labels.iter().all(|it| line.contains(it));
    page.lines().filter(is_it).filter_map(|line| line.rsplit(' ').next()?.parse().ok()).collect()
}

/// Waits for one such series, and gives the page.
pub fn shows(controller: &Controller, name: &str, labels: &[&str], value: f64) -> Result<String> {
    let mut page = String::new();
    let seen = until(&format!("{name} {labels:?} is {value}"), || {
        page = controller.text("/metrics")?;
        Ok(values(&page, name, labels) == [value])
    });
    seen.map_err(|error| anyhow!("{error}\n{page}"))?;
    Ok(page)
}

#[test]
fn an_app_has_argo_cds_series_from_one_replica_until_it_is_deleted() -> Result<()> {
    let flags = ["--metrics-application-labels=team-name", "--metrics-application-conditions=SyncOptionWarning"];
    let mut stage = Stage::stopped("metered", &flags)?;
    stage.controller.start()?;
    let source = json!({"repoURL": stage.repo.url().replace("://", "://me:llama@")});
    let overrides = json!({
        "metadata": {"labels": {"team-name": "a"}},
        "spec": {"source": source, "syncPolicy": {"syncOptions": ["Typo=true"]}},
    });
    let app = stage.app(&[&stage.config_map("settings", "1")], overrides)?;
    app.sync(json!({"dryRun": true}))?;
    app.sync(json!({}))?;
    let (first, it) = (&stage.controller, r#"{namespace="metered-home",name="metered",project="default","#);
    let info = format!(
        r#"autosync_enabled="false",repo="{}",dest_{HOME},dest_namespace="metered",sync_status="Synced",health_status="Healthy",operation=""}}"#,
        stage.repo.url().trim_end_matches(".git")
    );
    shows(first, "argocd_app_info", &[it, &info], 1.0)?;
    let page = shows(first, "argocd_app_sync_total", &[it, HOME, r#"phase="Succeeded",dry_run="false""#], 1.0)?;
    let write = [it, HOME, r#"verb="Patch",dry_run="false",response_code="201",resource_kind="configmaps""#];
    for (name, labels) in [
        ("argocd_app_sync_total", &[it, r#"dry_run="true""#][..]),
        ("argocd_app_labels", &[it, r#"label_team_name="a""#]),
        ("argocd_app_condition", &[it, r#"condition="SyncOptionWarning""#]),
        ("argocd_app_k8s_request_total", &write),
        ("argocd_cluster_info", &[HOME, r#"k8s_version="v1."#, r#"name="in-cluster""#]),
        ("argocd_cluster_connection_status", &[HOME]),
        ("argocd_cluster_api_resources", &[HOME]),
        ("argocd_git_request_total", &[r#"request_type="fetch""#]),
        ("wharfinger_leader", &[]),
    ] {
        assert_eq!(values(&page, name, labels), [1.0], "{name} in\n{page}");
    }
    for name in ["argocd_app_reconcile_count", "argocd_cluster_api_resource_objects", "process_cpu_seconds_total"] {
        assert!(values(&page, name, &[])[0] > 0.0, "{name} in\n{page}");
    }
    assert_eq!(values(&page, "argocd_app_reconcile_bucket", &[HOME]).len(), 8);
    assert!(!page.contains("llama"), "{page}");

    let mut second = Controller::install(plane()?, env!("CARGO_BIN_EXE_wharf"), first.namespace())?;
    second.start()?;
    shows(&second, "wharfinger_replicas", &[], 2.0)?;
    shows(&second, "wharfinger_leader", &[], 0.0)?;
    until("one of them has it", || Ok(first.text("/metrics")?.contains(it) != second.text("/metrics")?.contains(it)))?;
    stage.controller.stop()?;
    shows(&second, "argocd_app_info", &[it, &info], 1.0)?;
    shows(&second, "wharfinger_leader", &[], 1.0)?;

    stage.client.delete(app.address())?;
    until("its series go", || Ok(!second.text("/metrics")?.contains(r#"namespace="metered-home""#)))
}

#[test]
fn beside_argo_cd_only_our_apps_count_and_a_scrape_asks_nothing() -> Result<()> {
    let mut stage = Stage::stopped("halved", &["--alongside"])?;
    stage.repo.commit(["ours", "theirs"].map(|name| (format!("{name}/all.yaml"), stage.config_map(name, "1"))))?;
    let run_by = |runner| json!({"metadata": {"annotations": {wharf_argo::control::CONTROLLER: runner}}});
    stage.app_for("theirs", json!({}))?;
    let ours = stage.app_for("ours", run_by("wharfinger"))?;
    stage.controller.start()?;
    shows(&stage.controller, "argocd_app_info", &[r#"sync_status="OutOfSync""#], 1.0)?;
    assert!(!shows(&stage.controller, "wharfinger_queue_age_seconds", &[], 0.0)?.contains("theirs"));
    shows(&stage.controller, "wharfinger_ready", &["settings"], 1.0)?;

    let mark = stage.controller.audit_mark()?;
    (0..20).try_for_each(|_| stage.controller.text("/metrics").map(drop))?;
    let mut requests = stage.controller.requests_since(mark)?;
    requests.retain(|request| request.resource != "leases");
    assert!(requests.len() < 10, "{requests:?}");

    stage.client.patch(ours.address(), run_by("argocd"))?;
    until("its series go", || Ok(!stage.controller.text("/metrics")?.contains(r#"name="ours""#)))
}

#[test]
fn trouble_shows_in_every_series_that_the_alert_rules_use() -> Result<()> {
    let stage = Stage::new("troubled")?;
    let (controller, it) = (&stage.controller, r#"name="troubled""#);
    let contested = stage.config_map("contested", "git");
    let precious = annotated(stage.config_map("precious", "1"), "sync-options", "Prune=confirm");
    let app = stage.app(&[&contested, &precious], App::automated())?;
    app.synced()?;

    let id = "troubled:/ConfigMap:troubled/contested";
    let copy = |name| annotated(stage.config_map(name, "1"), "tracking-id", id);
    let uid = stage.client.live(&contested)?["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "contested", "uid": uid});
    stage.client.create(&merged(copy("child"), json!({"metadata": {"ownerReferences": [owner]}})))?;
    stage.client.create(&copy("stray"))?;
    shows(controller, "wharfinger_app_look_alikes", &[it], 1.0)?;

    until("there is a fight", || {
        stage.client.patch(&contested, json!({"data": {"key": "theirs"}}))?;
        Ok(values(&controller.text("/metrics")?, "wharfinger_app_fights", &[it]) == [1.0])
    })?;
    app.push([("precious.yaml", "")])?;
    shows(controller, "wharfinger_app_held_prunes", &[it, r#"reason="Unconfirmed""#], 1.0)?;

    let lost = json!({"spec": {"destination": {"server": "", "name": "far", "namespace": "a\"b\\c\nd"}}});
    // A port that speaks no TLS.
    let closed = json!({"name": "far", "server": controller.url().replace("http:", "https:"), "config": "{}"});
    let label = json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}});
    stage.client.create(&merged(objects::secret(controller.namespace(), "far", closed), label))?;
    stage.app_for("lost", lost)?;
    shows(controller, "argocd_app_info", &[r#"dest_namespace="a\"b\\c\nd""#], 1.0)?;
    shows(controller, "argocd_cluster_connection_status", &["127.0.0.1"], 0.0)?;
    shows(controller, "wharfinger_app_errors", &[r#"name="lost""#, r#"condition="ComparisonError""#], 1.0)?;
    assert!(controller.text("/readyz")?.ends_with("\nready\n"));

    assert!(controller.command(&["pause", "troubled", "-n", controller.namespace()])?.status.success());
    let page = shows(controller, "wharfinger_app_paused", &[it], 1.0)?;
    let rules: Value = serde_saphyr::from_str(ALERTS)?;
    let words = items(&rules["groups"][0]["rules"])
        .iter()
        .flat_map(|rule| text(&rule["expr"]).split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let used: BTreeSet<_> =
        words.filter(|word| word.starts_with("argocd_") || word.starts_with("wharfinger_")).collect();
    assert!(used.len() > 10, "{used:?}");
    for name in used {
        assert!(!values(&page, name, &[]).is_empty(), "{name} is not in\n{page}");
    }
    Ok(())
}
