//! Deleting an app.

use anyhow::Result;
use serde_json::json;
use wharf_testbed::objects;
use wharf_testbed::{App, until};

use crate::stage::{Stage, annotated, cascading, condition};

#[test]
fn without_the_finalizer_only_the_ledger_goes_even_while_the_controller_is_down() -> Result<()> {
    let mut stage = Stage::new("orphaning")?;
    let settings = stage.config_map("settings", "1");
    let app = stage.app(&[&settings], App::automated())?;
    app.synced()?;
    stage.controller.crash();
    stage.client.delete(app.address())?;
    stage.controller.start()?;
    until("the ledger is released", || Ok(stage.ledgers()?.is_empty()))?;
    stage.spares(&stage.client.live(&settings)?)
}

#[test]
fn what_is_protected_stays_with_its_namespace_and_holds_nothing_up() -> Result<()> {
    let stage = Stage::new("sheltered")?;
    let data = annotated(objects::claim("sheltered-own", "data"), "sync-options", "delete=False");
    let (plain, definition) = (
        objects::config_map("sheltered-own", "plain", json!({})),
        objects::definition("sheltered.example.com", "Thing"),
    );
    let app = stage.app(&[&objects::namespace("sheltered-own"), &data, &plain, &definition], cascading())?;
    app.synced()?;
    stage.client.delete(app.address())?;
    stage.client.gone(app.address())?;
    assert_eq!(stage.client.get(&plain)?, None);
    for object in [data, definition, objects::namespace("sheltered-own")] {
        stage.spares(&stage.client.live(&object)?)?;
    }
    Ok(())
}

#[test]
fn a_confirmation_holds_everything_and_waves_go_backwards() -> Result<()> {
    let stage = Stage::new("farewell")?;
    let first = stage.config_map("first", "1");
    let mut last = annotated(stage.config_map("last", "1"), "sync-wave", "1");
    last["metadata"]["finalizers"] = json!(["example.com/slow"]);
    let asked = annotated(stage.config_map("asked", "1"), "sync-options", "Delete=confirm");
    let app = stage.app(&[&first, &last, &asked], cascading())?;
    app.synced()?;
    stage.client.kubectl(&["delete", "-n", stage.controller.namespace(), "application/farewell", "--wait=false"])?;
    condition(&app, "DeletionHeldWarning", &["ConfigMap farewell/asked is not deleted"])?;
    stage.spares(&stage.client.live(&last)?)?;
    stage.approve(&app)?;
    until("the last wave is deleted", || Ok(stage.client.live(&last)?["metadata"]["deletionTimestamp"].is_string()))?;
    stage.spares(&stage.client.live(&first)?)?;
    stage.client.patch(&last, json!({"metadata": {"finalizers": null}}))?;
    stage.client.gone(app.address())?;
    stage.client.gone(&asked)
}

#[test]
fn what_another_app_declares_is_passed_on_with_no_write() -> Result<()> {
    let stage = Stage::new("renamed")?;
    let data = objects::claim("renamed", "data");
    stage.repo.commit([("old/data.yaml", &data), ("new/data.yaml", &data)])?;
    let old = stage.app_for("old", cascading())?;
    old.synced()?;
    let (new, mark) = (stage.app_for("new", cascading())?, stage.controller.audit_mark()?);
    condition(&new, "SharedResourceWarning", &["belongs to the app old"])?;
    stage.client.delete(old.address())?;
    new.synced()?;
    until("it has passed over", || Ok(stage.entries()? == ["new data"]))?;
    assert_eq!(stage.controller.writes_since(mark)?.len(), 0);
    Ok(())
}

#[test]
fn an_object_that_the_app_tolerates_goes_with_it() -> Result<()> {
    let stage = Stage::new("tolerant")?;
    let generated = annotated(stage.config_map("generated", "1"), "compare-options", "IgnoreExtraneous");
    let app = stage.app(&[&generated], cascading())?;
    app.synced()?;
    stage.client.delete(app.address())?;
    stage.client.gone(&generated)
}
