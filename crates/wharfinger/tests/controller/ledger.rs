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

/// As the first release stored it, in the middle of a sync. Never edit it: add another.
const STORED: &str = include_str!("../../../engine/tests/fixtures/ledger-format-1-stored.json");

#[test]
fn a_ledger_that_the_first_release_stored_is_taken_up() -> Result<()> {
    let mut stage = Stage::stopped("soak-1", &[])?;
    let [kept, dropped, replaced] =
        ["anchor-app-03", "configmap-21", "configmap-22"].map(|it| stage.config_map(it, "1"));
    let pinned = json!({"metadata": {"finalizers": ["argocd.argoproj.io/hook-finalizer"]}});
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/task:1"}]});
    let fields = objects::merged(pinned, json!({"spec": {"suspend": true, "template": {"spec": pod}}}));
    let hook = objects::object("batch/v1", "Job", stage.name, "app-03-presync", fields);
    stage.repo.commit([("app-03/anchor.yaml", &kept)])?;
    let app = stage.app_for("app-03", App::automated())?;

    // Only the UIDs are this cluster's.
    let spec = &serde_json::from_str::<Value>(STORED)?["spec"];
    let twins = [
        (&spec["app"]["uid"], app.read()?),
        (&spec["entries"][0]["cluster"], stage.client.live(&objects::namespace("kube-system"))?),
        (&spec["entries"][0]["uid"], stage.client.create(&kept)?),
        (&spec["entries"][1]["uid"], stage.client.create(&dropped)?),
        (&spec["hooks"][0]["objects"][0]["uid"], stage.client.create(&hook)?),
    ];
    let stored =
        twins.iter().fold(STORED.to_owned(), |it, (old, new)| it.replace(text(old), text(&new["metadata"]["uid"])));
    stage.client.create(&serde_json::from_str(&stored)?)?;
    let stranger = stage.client.create(&replaced)?;
    stage.controller.start()?;
    app.synced()?;
    stage.client.gone(&dropped)?;
    until("only the declared object is left, as created", || Ok(stage.entries()? == ["app-03 anchor-app-03"]))?;
    until("the hook is let go", || Ok(stage.client.live(&hook)?["metadata"]["finalizers"].is_null()))?;
    stage.spares(&stranger)
}

#[test]
fn a_newer_ledger_is_never_written_or_released_and_its_objects_are_left_alone() -> Result<()> {
    let mut stage = Stage::new("newer")?;
    let [first, second] = ["first", "second"].map(|name| stage.config_map(name, "1"));
    stage.repo.commit([("first/all.yaml", &first), ("second/all.yaml", &second)])?;
    let apps = [stage.app_for("first", App::automated())?, stage.app_for("second", App::automated())?];
    apps.iter().try_for_each(|app| app.synced().map(drop))?;
    let live = [stage.client.live(&first)?, stage.client.live(&second)?];
    stage.controller.stop()?;
    for (mut ledger, state) in stage.ledgers()?.into_iter().zip(["Owned", "OfAnotherShape"]) {
        ledger["spec"]["entries"][0]["state"] = state.into();
        stage.client.patch(&ledger, json!({"spec": {"format": 2, "entries": ledger["spec"]["entries"]}}))?;
    }
    let ledgers = stage.ledgers()?;
    stage.controller.start()?;
    for app in &apps {
        condition(app, "LedgerError", &["format 2", "Run that release"])?;
        stage.client.delete(app.address())?;
    }
    until("a release is refused", || Ok(stage.controller.log().contains("the ledger is left as it is")))?;

    // After a restart no app is left to tell whose the objects are.
    stage.controller.restart()?;
    let changed = ["first", "second", "own"].map(|name| stage.config_map(name, "2"));
    stage.repo.commit([("heir/all.yaml", json!(changed))])?;
    let heir = stage.app_for("heir", App::automated())?;
    condition(&heir, "SharedResourceWarning", &["newer ledger"])?;
    stage.client.live(&changed[2])?;
    assert_eq!([stage.client.live(&first)?, stage.client.live(&second)?], live);
    for ledger in &ledgers {
        assert_eq!(stage.client.live(ledger)?, *ledger);
        stage.client.delete(ledger)?;
    }
    heir.synced().map(drop)
}

#[test]
fn releasing_a_ledger_does_not_make_the_server_read_all_the_others() -> Result<()> {
    let stage = Stage::new("by-name")?;
    let app = stage.app(&[&stage.config_map("settings", "1")], App::automated())?;
    app.synced()?;
    let mark = stage.controller.audit_mark()?;
    stage.client.delete(app.address())?;
    until("the ledger is released", || Ok(stage.ledgers()?.is_empty()))?;
    let requests = stage.controller.requests_since(mark)?;
    let names: Vec<_> = requests.iter().filter(|it| it.resource == "ledgers").map(|it| &it.name).collect();
    assert!(!names.is_empty() && names.iter().all(|name| !name.is_empty()), "{names:?}");
    Ok(())
}
