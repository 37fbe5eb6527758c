//! What a commit costs the apps that it does not touch, and that it reaches all that it does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::merged;
use wharf_testbed::{App, programs};

use crate::stage::Stage;

/// The real kustomize, with the ID of this run in the place of `RUN`.
const STAMPING: &str = "#!/bin/sh\n\"${0%/bin/*}/lib/kustomize\" \"$@\" | sed \"s/RUN/run-$$/\"\n";

fn with_source(source: Value) -> Value {
    merged(App::automated(), json!({"spec": {"source": source}}))
}

/// Waits until the app is Synced at the repository's head.
fn catch_up(app: &App) -> Result<()> {
    let head = app.repo().head()?;
    app.refresh()?;
    let is_there =
        |app: &Value| app["status"]["sync"]["revision"] == head && app["status"]["sync"]["status"] == "Synced";
    app.until("it is Synced at the new commit", is_there).map(drop)
}

#[test]
fn a_commit_runs_kustomize_only_for_the_apps_that_it_touches() -> Result<()> {
    let (stage, tools) = (Stage::new("commit-cost")?, tempfile::tempdir()?);
    let [script, real] = ["bin/kustomize", "lib/kustomize"].map(|path| tools.path().join(path));
    ["bin", "lib"].iter().try_for_each(|folder| fs::create_dir(tools.path().join(folder)))?;
    fs::copy(programs::find("kustomize")?, real)?;
    fs::write(&script, STAMPING)?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
    stage.controller.configure(json!({"kustomize.path.stamping": script}))?;

    let names = ["one", "two", "three"];
    stage.repo.commit([("base/kustomization.yaml", "resources: []\nnamePrefix: a-")])?;
    for name in names {
        let resources = if name == "one" { json!(["run.yaml"]) } else { json!(["run.yaml", "../base"]) };
        stage.repo.commit([
            (format!("{name}/run.yaml"), stage.config_map(name, "RUN")),
            (format!("{name}/kustomization.yaml"), json!({"resources": resources})),
        ])?;
    }
    let source = with_source(json!({"kustomize": {"version": "stamping"}}));
    let apps = names.iter().map(|name| stage.app_for(name, source.clone())).collect::<Result<Vec<_>>>()?;
    let runs = || -> Result<Vec<String>> {
        apps.iter().try_for_each(catch_up)?;
        names.iter().map(|name| stage.value_of(&stage.config_map(name, ""))).collect()
    };
    let mut before = runs()?;
    assert!(before.iter().all(|run| run.starts_with("run-")), "{before:?}");
    for (path, content, touched) in [
        ("one/kustomization.yaml", "resources: [run.yaml] # Again", vec!["one"]),
        ("README.md", "Text", vec![]),
        ("base/kustomization.yaml", "resources: []\nnamePrefix: b-", vec!["two", "three"]),
        ("two/.argocd-source-two.yaml", "kustomize: {images: [a=b]}", vec!["two"]),
    ] {
        stage.repo.commit([(path, content)])?;
        let after = runs()?;
        let ran: Vec<_> = (0..names.len()).filter(|at| before[*at] != after[*at]).map(|at| names[at]).collect();
        assert_eq!(ran, touched, "after a change to {path}");
        before = after;
    }
    Ok(())
}

#[test]
fn a_commit_reaches_an_app_through_its_imports_and_through_the_revision() -> Result<()> {
    let stage = Stage::new("commit-reach")?;
    let main = |key| {
        format!(
            "{{ apiVersion: 'v1', kind: 'ConfigMap', metadata: {{ name: std.extVar('name') }}, data: {{ key: {key} }} }}"
        )
    };
    stage.repo.commit([
        ("imports/main.jsonnet", main("importstr 'value'")),
        ("stamped/main.jsonnet", main("std.extVar('value')")),
        ("vendor/value", "first".to_owned()),
    ])?;
    let create = |name: &str, value: &str| {
        let variables = json!([{"name": "name", "value": name}, {"name": "value", "value": value}]);
        stage.app_for(
            name,
            with_source(json!({"directory": {"jsonnet": {"extVars": variables, "libs": ["vendor", "late"]}}})),
        )
    };
    let apps = [create("imports", "")?, create("stamped", "$ARGOCD_APP_REVISION")?];
    for (path, value) in [("README.md", "first"), ("vendor/value", "second"), ("late/value", "nearer")] {
        let commit = stage.repo.commit([(path, value)])?;
        apps.iter().try_for_each(catch_up)?;
        assert_eq!(stage.value_of(&stage.config_map("imports", ""))?, value);
        assert_eq!(stage.value_of(&stage.config_map("stamped", ""))?, commit);
    }
    Ok(())
}
