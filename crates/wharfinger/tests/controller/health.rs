//! Users' health scripts, in the controller and in `wharf health`.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::{App, objects};

use crate::stage::{Stage, annotated, waiting};

const BY_KEY: &str = "resource.customizations.health.ConfigMap";

fn health_is(app: &App, status: &str) -> Result<Value> {
    app.until(&format!("it is {status}"), |app| app["status"]["health"]["status"] == status)
}

#[test]
fn a_script_holds_a_wave_and_is_replaced_without_a_restart() -> Result<()> {
    let mut stage = Stage::stopped("scripted", &[])?;
    let script = "return {status = obj.metadata.labels and obj.metadata.labels.health or 'Progressing'}";
    stage.controller.configure(json!({BY_KEY: script}))?;
    stage.controller.start()?;
    let (first, second) =
        (stage.config_map("first", "1"), annotated(stage.config_map("second", "1"), "sync-wave", "1"));
    let app = stage.app(&[&first, &second], App::automated())?;
    waiting(&app, "first")?;
    assert_eq!(stage.client.get(&second)?, None);
    stage.client.patch(&first, json!({"metadata": {"labels": {"health": "Healthy"}}}))?;
    app.synced()?;
    health_is(&app, "Progressing")?;

    stage.controller.configure(json!({BY_KEY: "return {status = 'Degraded', message = 'out of ' .. 'tea'}"}))?;
    health_is(&app, "Degraded")?;
    let tree = stage.controller.command(&["tree", app.name(), "--namespace", stage.controller.namespace()])?;
    assert!(String::from_utf8(tree.stdout)?.contains("out of tea"));

    stage.controller.configure(json!({BY_KEY: "return obj.no.such.field"}))?;
    health_is(&app, "Unknown")?;
    stage.controller.configure(json!({BY_KEY: ""}))?;
    health_is(&app, "Healthy").map(drop)
}

#[test]
fn the_command_judges_a_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let health = |object: &Value, script: Option<&str>| -> Result<String> {
        std::fs::write(folder.path().join("object.json"), object.to_string())?;
        std::fs::write(folder.path().join("check.lua"), script.unwrap_or_default())?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_wharf"));
        command.current_dir(&folder).args(["health", "object.json"]).args(script.map(|_| "--script=check.lua"));
        let output = command.output()?;
        Ok(String::from_utf8([output.stdout, output.stderr].concat())?)
    };
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "aHVudGVyMg=="}});
    let web = objects::merged(objects::deployment("shop", "web"), json!({"spec": {"replicas": 3}}));
    assert_eq!(health(&web, None)?, "Progressing 0 of 3 pods are updated\n");
    assert_eq!(health(&secret, None)?, "None\n");
    assert_eq!(health(&secret, Some("error(obj.data.key)"))?, "Unknown The health script fails on line 1\n");
    let told = health(&secret, Some("return {status = ('healthy'):gsub('^h', 'H'), message = 'fine'}"))?;
    assert!(told.starts_with("Healthy fine\nnote: ") && told.contains("useOpenLibs"), "{told}");
    assert!(health(&json!({"kind": "Pod"}), None)?.starts_with("error: object.json: line 1: apiVersion is missing"));
    Ok(())
}
