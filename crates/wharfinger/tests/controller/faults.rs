//! Single requests that go wrong. `cargo xtask soak` mixes them at random.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use wharf_testbed::objects;
use wharf_testbed::{App, Call, Content, Fault, Proxy, until};

use crate::stage::{Stage, annotated, cascading, condition, plane, policy};

const LATE: Fault = Fault::LandsLate(Duration::from_secs(4));

fn behind_a_proxy(name: &'static str) -> Result<(Stage, Proxy)> {
    let mut stage = Stage::stopped(name, &[])?;
    let proxy = Proxy::start(plane()?, stage.controller.user())?;
    stage.controller = stage.controller.through(&proxy);
    stage.controller.start()?;
    Ok((stage, proxy))
}

/// The next requests that `chosen` picks each get one of the faults.
fn inject<const N: usize>(proxy: &Proxy, faults: [Fault; N], chosen: fn(&Call) -> bool) {
    let mut faults = faults.into_iter();
    proxy.inject(move |call| if chosen(call) { faults.next() } else { None });
}

fn await_faults(proxy: &Proxy, count: usize) -> Result<()> {
    until("the faults are injected", || Ok(proxy.injected().values().sum::<usize>() == count))
}

#[test]
fn a_sync_outlasts_requests_that_get_no_verdict_and_runs_its_hook_once() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("outage")?;
    let hook = annotated(objects::secret(stage.name, "migrate", json!({})), "hook", "PreSync");
    let app = stage.app(&[&hook, &stage.config_map("settings", "1")], json!({}))?;
    app.refresh()?;
    let mark = stage.controller.audit_mark()?;
    inject(&proxy, [Fault::Dropped, Fault::Failed, Fault::FailedAfterAll], |call| {
        call.is_about("configmaps") && call.is_write()
    });
    app.sync(json!({}))?;
    let writes = stage.controller.writes_since(mark)?;
    assert_eq!(writes.iter().filter(|write| write.verb == "create").count(), 1, "{writes:?}");
    assert_eq!(stage.entries()?, ["outage settings"]);

    app.push([("settings.yaml", &stage.config_map("settings", "2"))])?;
    inject(&proxy, [Fault::Failed, Fault::Dropped], |call| {
        call.is_about("configmaps") && call.method() == "PATCH" && !call.is_write()
    });
    app.sync(json!({}))?;
    await_faults(&proxy, 5)
}

#[test]
fn the_lease_is_renewed_through_a_server_that_answers_slowly() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("slow-lease")?;
    stage.app(&[&stage.config_map("settings", "1")], App::automated())?.synced()?;
    let mark = stage.controller.audit_mark()?;
    proxy.inject(|call| (call.is_about("leases") && call.is_write()).then_some(Fault::Delayed(Duration::from_secs(6))));
    until("renewals keep landing", || {
        let requests = stage.controller.requests_since(mark)?;
        Ok(requests.iter().filter(|it| it.resource == "leases" && it.is_write() && it.status == 200).count() > 2)
    })
}

#[test]
fn a_hook_whose_create_lands_late_runs_once() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("late-hook")?;
    let hook = annotated(objects::secret(stage.name, "migrate", json!({})), "hook", "PreSync");
    let hook = annotated(hook, "hook-delete-policy", "HookSucceeded");
    let app = stage.app(&[&hook, &stage.config_map("settings", "1")], json!({}))?;
    app.refresh()?;
    let mark = stage.controller.audit_mark()?;
    inject(&proxy, [LATE], |call| call.is_about("secrets") && call.is_write());
    app.sync(json!({}))?;
    proxy.calm()?;
    let writes = stage.controller.writes_since(mark)?;
    assert_eq!(writes.iter().filter(|write| write.verb == "create").count(), 1, "{writes:?}");
    stage.client.gone(&hook)
}

#[test]
fn a_deleted_app_waits_for_a_create_that_lands_late() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("late-create")?;
    proxy.inject(|call| (call.is_about("configmaps") && call.is_write() && call.method() == "PATCH").then_some(LATE));
    let settings = stage.config_map("settings", "1");
    let app = stage.app(&[&settings], cascading())?;
    until("a create is under way", || Ok(!proxy.injected().is_empty()))?;
    stage.client.delete(app.address())?;
    stage.client.gone(app.address())?;
    proxy.calm()?;
    stage.client.gone(&settings)
}

#[test]
fn a_create_that_was_sent_twice_does_not_outlive_its_delete() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("twice")?;
    inject(&proxy, [Fault::LandsLate(Duration::from_secs(7))], |call| {
        call.is_about("configmaps") && call.is_write() && call.method() == "PATCH"
    });
    let settings = stage.config_map("settings", "1");
    let app = stage.app(&[&settings], cascading())?;
    stage.client.live(&settings)?;
    stage.client.delete(app.address())?;
    stage.client.gone(app.address())?;
    proxy.calm()?;
    stage.client.gone(&settings)
}

#[test]
fn a_ledger_that_lands_after_its_app_has_gone_is_released() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("late-ledger")?;
    inject(&proxy, [LATE], |call| call.is_about("ledgers") && call.is_write());
    let app = stage.app(&[&stage.config_map("settings", "1")], json!({}))?;
    await_faults(&proxy, 1)?;
    stage.client.delete(app.address())?;
    proxy.calm()?;
    until("no ledger is left", || Ok(stage.ledgers()?.is_empty()))
}

#[test]
fn an_automated_app_that_ran_out_of_retries_in_an_outage_syncs_once_that_is_over() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("dead-webhook")?;
    // The API server does not trust the proxy's certificate.
    let webhook = json!({
        "name": "dead.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": proxy.url()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": stage.name}},
        "rules": [{"operations": ["UPDATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
    });
    let kind = "ValidatingWebhookConfiguration";
    let gate = objects::object("admissionregistration.k8s.io/v1", kind, "", stage.name, json!({"webhooks": [webhook]}));
    let settings = stage.config_map("settings", "1");
    let app = stage.app(&[&settings], policy(json!({"automated": {}, "retry": {"limit": 0}})))?;
    app.synced()?;
    stage.client.create(&gate)?;
    until("the webhook is called", || Ok(stage.client.patch(&settings, json!({})).is_err()))?;
    app.push([("settings.yaml", &stage.config_map("settings", "2"))])?;
    condition(&app, "SyncError", &["failed calling webhook"])?;
    stage.client.delete(&gate)?;
    app.synced().map(drop)
}

#[test]
fn an_object_that_moves_away_and_back_in_two_quick_commits_stays() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("to-and-fro")?;
    let moving = objects::secret(stage.name, "moving", json!({}));
    let anchors = ["a", "b"].map(|name| (format!("{name}/anchor.yaml"), stage.config_map(name, "1")));
    stage.repo.commit(anchors.into_iter().chain([("a/moving.yaml".to_owned(), moving.clone())]))?;
    let automated = |folder| stage.app_for(folder, App::automated());
    let (a, b) = (automated("a")?, automated("b")?);
    a.synced().and(b.synced())?;
    let live = stage.client.live(&moving)?;

    stage.repo.commit([("a/moving.yaml", Content::Removed), ("b/moving.yaml", Content::from(&moving))])?;
    // The app reads what it is about to prune just before it asks the other.
    let mut back = Some((stage.repo.clone(), [("b/moving.yaml", Content::Removed), ("a/moving.yaml", moving.into())]));
    proxy.inject(move |call| {
        let (repo, files) = back.take_if(|_| call.is_about("secrets") && !call.is_watch())?;
        repo.commit(files).ok().map(|_| Fault::Delayed(Duration::ZERO))
    });
    a.refresh()?;
    await_faults(&proxy, 1)?;
    stage.spares(&live)?;
    a.synced().map(drop)
}

#[test]
fn a_long_prune_ends_when_the_app_stops_asking_for_it() -> Result<()> {
    let (stage, proxy) = behind_a_proxy("long-prune")?;
    let maps: Vec<_> = (0..300).map(|number| stage.config_map(&format!("map-{number}"), "1")).collect();
    stage.repo.commit([("maps.yaml", Content::Objects(maps))])?;
    let app = stage.app(&[&objects::secret(stage.name, "stays", json!({}))], App::automated())?;
    app.synced()?;
    proxy.inject(|call| (call.method() == "DELETE").then_some(Fault::Delayed(Duration::from_millis(300))));
    let mark = stage.controller.audit_mark()?;
    stage.repo.commit([("maps.yaml", Content::Removed)])?;
    stage.client.patch(app.address(), annotated(json!({}), "refresh", "normal"))?;
    until("the deletes have begun", || Ok(!proxy.injected().is_empty()))?;
    stage.client.patch(app.address(), json!({"spec": {"project": "absent"}}))?;
    condition(&app, "InvalidSpecError", &["absent"])?;
    assert!(stage.controller.writes_since(mark)?.iter().filter(|write| write.verb == "delete").count() < 300);
    Ok(())
}
