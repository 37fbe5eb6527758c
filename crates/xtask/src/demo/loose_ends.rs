//! Gives the plan and the unmanaged view something to show.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, describe, items, merged};
use wharf_testbed::standins::{Strays, provision};
use wharf_testbed::{App, Content};

use super::{Stage, confirm};

/// The name of the manual app, its repository and its namespace.
pub const BILLING: &str = "billing";
const ARCHIVE: &str = "invoice-archive";

/// The look-alike carries the marks of `imitated`.
pub fn leave(stage: &Stage, imitated: &App) -> Result<()> {
    println!("\n5. Some things are left for you to find.");
    a_manual_app_falls_behind(stage)?;
    let strays = Strays::create(stage.plane.client(), "sandbox", imitated.name())?;
    confirm(&format!("{} only looks as if it were {}'s", describe(&strays.look_alike), imitated.name()));
    confirm(&format!("{} came from no app", describe(&strays.hand_made)));
    confirm(&format!("{} has outlived its StatefulSet", describe(&strays.left_behind)));
    Ok(())
}

fn a_manual_app_falls_behind(stage: &Stage) -> Result<()> {
    let client = stage.plane.client();
    client.ensure_namespace(BILLING)?;
    let repo = stage.git.repo(BILLING)?;
    repo.commit([
        ("api.yaml", api("1.4", 2)),
        ("gateway.yaml", gateway("stand-in-first-key")),
        ("old-rates.yaml", objects::config_map(BILLING, "old-rates", json!({"vat": "19"}))),
        ("archive.yaml", objects::claim(BILLING, ARCHIVE)),
    ])?;
    let app = App::create(&stage.controller, BILLING, &repo, json!({}))?;
    app.sync(json!({}))?;
    provision(client, BILLING, &[ARCHIVE.to_owned()])?;

    let head = app.push([
        ("api.yaml", api("1.5", 3).into()),
        ("gateway.yaml", gateway("stand-in-second-key").into()),
        ("rates.yaml", objects::config_map(BILLING, "rates", json!({"vat": "20", "currency": "EUR"})).into()),
        ("old-rates.yaml", Content::Removed),
        ("archive.yaml", Content::Removed),
    ])?;
    let live = app.until("OutOfSync at the new commit", |app| {
        app["status"]["sync"]["status"] == "OutOfSync" && app["status"]["sync"]["revision"] == head.as_str()
    })?;
    let differing = items(&live["status"]["resources"]).iter().filter(|it| it["status"] == "OutOfSync").count();
    ensure!(differing == 5, "{differing} objects differ, though the commit touched 5\n{}", app.diagnosis());
    confirm(&format!("the manual app {BILLING} is OutOfSync: one object is new, two changed and two left Git"));
    Ok(())
}

fn api(version: &str, replicas: u32) -> Value {
    let containers = json!([{"name": "api", "image": format!("example.com/billing:{version}")}]);
    let spec = json!({"replicas": replicas, "template": {"spec": {"containers": containers}}});
    merged(objects::deployment(BILLING, "api"), json!({"spec": spec}))
}

fn gateway(key: &str) -> Value {
    objects::secret(BILLING, "payment-gateway", json!({"key": key}))
}
