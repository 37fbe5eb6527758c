//! What a commit costs the apps that it does not touch, and that it reaches all that it does.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::remotes::program_or_skip;
use wharf_testbed::{App, programs};

use crate::projects::{in_team, set_project};
use crate::stage::{Stage, condition};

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

#[test]
fn a_commit_that_touches_nothing_still_needs_its_signature() -> Result<()> {
    let Some(_) = program_or_skip("gpg-agent", "gnupg")? else { return Ok(()) };
    let (stage, home) = (Stage::new("commit-signed")?, tempfile::tempdir()?);
    let run = |program: &str, arguments: &[&str]| -> Result<String> {
        let mut command = Command::new(program);
        command.env("GNUPGHOME", home.path()).env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(stage.repo.folder());
        let output = command.args(arguments).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    run("gpg", &["--batch", "--passphrase=", "--quick-generate-key", "Testbed <testbed@example.com>", "ed25519"])?;
    let (key, listing) = (run("gpg", &["--export", "--armor"])?, run("gpg", &["--list-keys", "--with-colons"])?);
    let id = listing.lines().find_map(|line| line.strip_prefix("pub:")?.split(':').nth(3)).context("no key")?;
    let sign = || -> Result<String> {
        run("git", &["commit", "--allow-empty", "--gpg-sign", "--message=Signed"])?;
        run("gpgconf", &["--kill", "gpg-agent"])
    };
    let keys = objects::config_map(stage.controller.namespace(), "argocd-gpg-keys-cm", json!({id: key}));
    stage.client.apply(&merged(keys, json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}})))?;
    set_project(&stage, json!({"signatureKeys": [{"keyID": id}]}))?;
    stage.repo.commit([("signed/a.yaml", stage.config_map("signed", "1"))])?;
    sign()?;
    let app = stage.app_for("signed", in_team(App::automated()))?;
    catch_up(&app)?;

    stage.repo.commit([("README.md", "Text")])?;
    app.refresh()?;
    condition(&app, "ComparisonError", &["has no GnuPG signature"])?;
    sign()?;
    catch_up(&app)
}
