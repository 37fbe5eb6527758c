//! The index keeps little of what no app cares about, and reads no more for that.

use anyhow::Result;
use serde_json::json;
use wharf_testbed::{App, AuditMark, Fault, Proxy, until};

use crate::stage::{Stage, plane};

/// The ConfigMaps of the stage that were asked for by name.
fn touched(stage: &Stage, mark: AuditMark) -> Result<Vec<String>> {
    let requests = stage.controller.requests_since(mark)?.into_iter();
    let ours = requests.filter(|it| it.resource == "configmaps" && it.namespace == stage.name);
    Ok(ours.map(|it| it.name).collect())
}

#[test]
fn an_object_that_was_foreign_is_read_once_and_then_followed() -> Result<()> {
    let mut stage = Stage::new("was-foreign")?;
    let (first, second) = (stage.config_map("first", "1"), stage.config_map("second", "1"));
    stage.client.create(&second)?;
    let app = stage.app(&[&first], App::automated())?;
    app.synced()?;
    app.push([("second.yaml", &second)])?;
    app.synced()?;
    until("it is adopted", || Ok(stage.entries()? == ["was-foreign first", "was-foreign second adopted"]))?;
    app.refresh()?;

    let mark = stage.controller.audit_mark()?;
    app.refresh()?;
    stage.controller.restart()?;
    app.refresh()?;
    assert_eq!(touched(&stage, mark)?, [""; 0]);
    stage.client.patch(&second, json!({"data": {"key": "drifted"}}))?;
    until("the drift is healed", || Ok(stage.value_of(&second)? == "1"))
}

#[test]
fn a_new_list_brings_what_the_watch_missed_and_nothing_else() -> Result<()> {
    let mut stage = Stage::stopped("relisted", &[])?;
    let proxy = Proxy::start(plane()?, stage.controller.user())?;
    stage.controller = stage.controller.through(&proxy);
    stage.controller.start()?;
    let maps = ["calm", "edited", "deleted"].map(|name| stage.config_map(name, "1"));
    let app = stage.app(&maps.each_ref(), App::automated())?;
    app.synced()?;
    app.refresh()?;

    let mark = stage.controller.audit_mark()?;
    proxy.inject(|call| call.is_about("configmaps").then_some(Fault::ListForbidden));
    proxy.cut_watches(|call| call.is_about("configmaps"));
    until("the kind is dark", || Ok(stage.controller.log().contains("cannot watch this kind")))?;
    stage.client.patch(&maps[1], json!({"data": {"key": "drifted"}}))?;
    stage.client.delete(&maps[2])?;
    proxy.calm()?;
    until("both are healed", || Ok(stage.client.get(&maps[2])?.is_some() && stage.value_of(&maps[1])? == "1"))?;
    assert!(!touched(&stage, mark)?.contains(&"calm".to_owned()));
    Ok(())
}
