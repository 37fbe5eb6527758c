//! What Argo CD's notifications controller reads of an app, and that what it writes disturbs nothing.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged, text};
use wharf_testbed::{App, throughout, until};

use crate::stage::{Stage, condition};

const NOTIFIED: &str = "notified.notifications.argoproj.io";

fn notified(state: &str) -> Value {
    json!({"metadata": {"annotations": {NOTIFIED: state}}})
}

#[test]
fn the_status_has_what_the_triggers_read() -> Result<()> {
    let stage = Stage::new("heard")?;
    // Older releases of Argo CD noted no time with the health.
    let inherited = merged(notified("{}"), json!({"status": {"health": {"status": "Healthy"}}}));
    let app = stage.app(&[&stage.config_map("settings", "1")], merged(App::automated(), inherited))?;
    let live = app.synced()?;
    let (status, state) = (&live["status"], &live["status"]["operationState"]);
    assert_eq!((text(&state["phase"]), text(&status["health"]["status"])), ("Succeeded", "Healthy"));
    assert_eq!(state["syncResult"]["revision"], stage.repo.head()?);
    let time = |value: &Value| text(value).parse::<jiff::Timestamp>();
    let finished = time(&state["finishedAt"])?;
    assert!(time(&state["startedAt"])? <= finished && finished <= time(&status["health"]["lastTransitionTime"])?);
    assert!(finished <= time(&status["reconciledAt"])?, "or no trigger is evaluated");
    assert_eq!(live["metadata"]["annotations"][NOTIFIED], "{}");
    Ok(())
}

#[test]
fn an_automated_sync_shows_as_running_if_a_trigger_waits_for_that() -> Result<()> {
    let mut stage = Stage::stopped("announced", &[])?;
    let trigger = json!({"trigger.on-sync-running": "- when: app.status.operationState.phase in ['Running']"});
    stage.client.create(&objects::config_map(stage.controller.namespace(), "argocd-notifications-cm", trigger))?;
    let was_broken = json!({"status": {"sync": {"status": "Unknown"}}});
    let app = stage.app(&[&stage.config_map("settings", "1")], merged(App::automated(), was_broken))?;
    let since = app.read()?["metadata"]["resourceVersion"].take();
    stage.controller.start()?;
    app.synced()?;
    let path = format!(
        "/apis/argoproj.io/v1alpha1/namespaces/{}/applications?watch=true&timeoutSeconds=2&resourceVersion={}",
        stage.controller.namespace(),
        text(&since)
    );
    let mut told = Vec::new();
    until("every version has been read", || {
        told.clear();
        for line in stage.client.request("GET", &path, None)?.body.lines() {
            let status = serde_json::from_str::<Value>(line)?["object"]["status"].take();
            let state = &status["operationState"];
            told.push(
                [&state["phase"], &state["syncResult"]["revision"], &status["sync"]["status"]].map(text).join(" "),
            );
        }
        told.dedup();
        Ok(told.last().is_some_and(|last| last.starts_with("Succeeded")))
    })?;
    let head = stage.repo.head()?;
    assert_eq!(told, [format!("Running {head} OutOfSync"), format!("Succeeded {head} Synced")]);
    Ok(())
}

#[test]
fn its_annotation_survives_and_causes_no_comparison_and_no_write() -> Result<()> {
    let stage = Stage::new("annotated")?;
    let app = stage.app(&[&stage.config_map("settings", "1")], App::automated())?;
    app.synced()?;
    let passes = || {
        let page = stage.controller.text("/metrics")?;
        anyhow::Ok(page.lines().find(|line| line.starts_with("argocd_app_reconcile_count")).map(str::to_owned))
    };
    for state in ["sound", "broken"] {
        let (mark, before) = (stage.controller.audit_mark()?, passes()?);
        stage.client.patch(app.address(), notified(state))?;
        until("the app is looked at", || Ok(passes()? != before))?;
        throughout(Duration::from_millis(300), "it is left as it is", || {
            let requests = stage.controller.requests_since(mark)?;
            Ok(!requests.iter().any(|it| it.dry_run || (it.is_write() && it.resource == "applications")))
        })?;
        app.push([("broken.yaml", "{")])?;
        assert_eq!(condition(&app, "ComparisonError", &["broken.yaml"])?["metadata"]["annotations"][NOTIFIED], state);
    }
    Ok(())
}
