//! The ledger as it is stored.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, text};
use wharf_testbed::{App, Content, until};

use crate::stage::{Stage, condition};

#[test]
fn an_object_that_matches_is_adopted_without_a_write() -> Result<()> {
    let stage = Stage::new("adopting")?;
    let (theirs, login) =
        (stage.config_map("theirs", "1"), objects::secret("adopting", "login", json!({"password": "llama"})));
    let before = stage.client.create(&theirs)?;
    let app = stage.app(&[&theirs, &login], json!({}))?;
    app.refresh()?;
    assert!(stage.entries()?.is_empty());
    app.sync(json!({}))?;
    assert_eq!(stage.entries()?, ["adopting login", "adopting theirs adopted"]);
    assert_eq!(stage.client.live(&theirs)?, before);
    let stored = Value::from(stage.ledgers()?).to_string();
    assert!(!stored.contains("llama") && !stored.contains("bGxhbWE"));
    Ok(())
}

#[test]
fn a_missing_chunk_stops_the_app_and_prunes_nothing() -> Result<()> {
    let mut stage = Stage::new("chunks")?;
    let many: Vec<Value> = (0..450).map(|number| stage.config_map(&format!("item-{number}"), "1")).collect();
    let app = stage.app(&[&stage.config_map("anchor", "1")], App::automated())?;
    app.push([("many.json", json!({"apiVersion": "v1", "kind": "List", "items": many}).to_string())])?;
    app.synced()?;
    assert_eq!(stage.entries()?.len(), 451);
    stage.controller.stop()?;
    let second = stage.ledgers()?.into_iter().find(|ledger| text(&ledger["metadata"]["name"]).ends_with("-1"));
    let mut second = second.expect("the ledger has several chunks");
    stage.client.delete(&second)?;
    stage.repo.commit([("many.json", Content::Removed)])?;
    stage.controller.start()?;
    condition(&app, "LedgerError", &["chunk 1 is missing"])?;
    stage.spares(&stage.client.live(&many[0])?)?;

    second["metadata"]["resourceVersion"].take();
    stage.client.create(&second)?;
    until("the restored ledger prunes", || Ok(stage.entries()? == ["chunks anchor"]))
}

#[test]
fn the_objects_of_a_deleted_definition_are_forgotten() -> Result<()> {
    let stage = Stage::new("undefined")?;
    let definition = objects::definition("undefined.example.com", "Widget");
    stage.client.define(std::slice::from_ref(&definition))?;
    let widget = objects::object("undefined.example.com/v1", "Widget", "undefined", "widget", json!({}));
    let app = stage.app(&[&widget, &stage.config_map("other", "1")], json!({}))?;
    app.sync(json!({}))?;
    stage.client.delete(&definition)?;
    stage.client.gone(&definition)?;
    app.refresh()?;
    assert!(text(&app.try_sync(json!({}))?["message"]).contains("does not serve Widget"));
    app.push([("widget.yaml", Content::Removed)])?;
    app.synced()?;
    assert_eq!(stage.entries()?, ["undefined other"]);
    Ok(())
}
