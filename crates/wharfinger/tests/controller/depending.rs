//! Apps that wait for other apps.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::App;
use wharf_testbed::objects::{self, merged};

use crate::stage::{Stage, condition};

fn after(names: &str) -> Value {
    merged(App::automated(), json!({"metadata": {"annotations": {"wharfinger.dev/depends-on": names}}}))
}

#[test]
fn an_app_waits_until_the_other_is_synced_and_healthy_at_the_same_commit() -> Result<()> {
    let stage = Stage::new("depending")?;
    let (schema, web) = (stage.config_map("schema", "1"), stage.config_map("web", "1"));
    stage.repo.commit([("database/all.yaml", &schema), ("web/all.yaml", &web)])?;
    let app = stage.app_for("web", after("database"))?;
    condition(&app, "DependencyInfo", &["database (absent)"])?;
    let database = stage.app_for("database", json!({}))?;
    condition(&app, "DependencyInfo", &["database (OutOfSync)"])?;
    assert_eq!(stage.client.get(&web)?, None);
    database.sync(json!({}))?;
    app.synced()?;

    // Only the dependent is told of this commit.
    let claim = objects::claim(stage.name, "data");
    app.push([("database/claim.yaml", &claim), ("web/all.yaml", &stage.config_map("web", "2"))])?;
    condition(&app, "DependencyInfo", &["database (OutOfSync)"])?;
    database.sync(json!({}))?;
    condition(&app, "DependencyInfo", &["database (Progressing)"])?;
    assert_eq!(stage.value_of(&web)?, "1");
    stage.client.patch(app.address(), after(""))?;
    app.synced()?;
    Ok(())
}

#[test]
fn a_cycle_is_reported() -> Result<()> {
    let stage = Stage::new("circling")?;
    stage
        .repo
        .commit([("hen/all.yaml", &stage.config_map("hen", "1")), ("egg/all.yaml", &stage.config_map("egg", "1"))])?;
    for app in [stage.app_for("hen", after("egg"))?, stage.app_for("egg", after("hen"))?] {
        condition(&app, "DependencyError", &["/hen → ", "/egg → "])?;
    }
    Ok(())
}
