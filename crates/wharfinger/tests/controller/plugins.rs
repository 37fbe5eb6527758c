//! Apps that a plugin renders, with our own sidecar.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::Result;
use serde_json::json;
use wharf_testbed::objects::merged;
use wharf_testbed::{App, Content, until};

use crate::stage::{Stage, condition, plane};

const PLUGIN: &str = r#"
kind: ConfigManagementPlugin
metadata: {name: stamp}
spec:
  version: v1
  discover: {fileName: "*.stamp"}
  generate:
    command: [sh, -c]
    args:
      - |
        test -e broken && { echo "cannot read \"$(cat broken)\" with $VAULT_TOKEN" >&2; exit 1; }
        echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: $ARGOCD_APP_NAME}, data: {key: $(cat a.stamp)$ARGOCD_ENV_END$PARAM_MORE}}"
"#;

struct Sidecar(Child);

impl Sidecar {
    /// As a Pod that was written for Argo CD starts it.
    fn start(pod: &Path) -> Result<Self> {
        let mut command = Command::new(pod.join("argocd-cmp-server"));
        command.args(["--loglevel=warn", "--allow-service-account-token", "--config-dir-path"]).arg(pod);
        command.env("ARGOCD_PLUGINSOCKFILEPATH", pod).env("ARGOCD_CMP_WORKDIR", pod).env("VAULT_TOKEN", "hunter2");
        Ok(Self(command.stderr(Stdio::null()).spawn()?))
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_plugin_renders_its_apps_and_no_other_tool_stands_in_for_it() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let pod = folder.path();
    std::fs::write(pod.join("plugin.yaml"), PLUGIN)?;
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_wharf"), pod.join("argocd-cmp-server"))?;
    let mut stage =
        Stage::stopped("plugins", &["--poll-interval", "300ms", "--plugin-sockets", &pod.to_string_lossy()])?;
    stage.controller.start()?;
    // Read as a plain directory, `found` would be the decoy alone.
    let decoy = stage.config_map("decoy", "1");
    let decoy_text = decoy.to_string();
    stage.repo.commit([("named/a.stamp", "one"), ("found/a.stamp", "two"), ("found/decoy.json", &decoy_text)])?;
    let plugin = json!({
        "name": "stamp-v1",
        "env": [{"name": "END", "value": "-$ARGOCD_APP_SOURCE_PATH"}],
        "parameters": [{"name": "more", "string": "-more"}],
    });
    let named = stage.app_for("named", merged(App::automated(), json!({"spec": {"source": {"plugin": plugin}}})))?;
    condition(&named, "ComparisonError", &["no plugin named \"stamp-v1\""])?;

    let sidecar = Sidecar::start(pod)?;
    assert_eq!(named.synced()?["status"]["sourceType"], "Plugin");
    assert_eq!(stage.value_of(&stage.config_map("named", ""))?, "one-named-more");
    let found = stage.app_for("found", App::automated())?;
    assert_eq!(found.synced()?["status"]["sourceType"], "Plugin");
    let made = stage.client.live(&stage.config_map("found", ""))?;
    assert_eq!(made["data"]["key"], "two");

    for app in ["named", "found"] {
        let mut plan = Command::new(env!("CARGO_BIN_EXE_wharf"));
        plan.args(["plan", app, "-n", stage.controller.namespace(), "--kubeconfig"]).arg(plane()?.kubeconfig());
        let output = plan.env("XDG_CACHE_HOME", pod).output()?;
        let said = String::from_utf8([output.stdout, output.stderr].concat())?;
        assert!(output.status.code() == Some(2) && said.contains("only in the controller's sidecars"), "{said}");
    }

    // Argo CD's sidecar takes its socket away when it stops.
    drop(sidecar);
    std::fs::remove_file(pod.join("stamp-v1.sock"))?;
    stage.repo.commit([("found/a.stamp", "three"), ("named/broken", "swordfish")])?;
    found.refresh()?;
    condition(&found, "ComparisonError", &["the plugin stamp-v1 does not answer"])?;
    stage.controller.stop()?;
    stage.controller.start()?;
    condition(&found, "ComparisonError", &["a plugin last rendered this app"])?;
    stage.spares(&made)?;

    let _sidecar = Sidecar::start(pod)?;
    until("the plugin renders again", || Ok(stage.value_of(&made)? == "three"))?;
    let failure = "the plugin stamp-v1 failed: generate ended with exit status 1: cannot read (hidden) with ++++++++";
    condition(&named, "ComparisonError", &[failure])?;
    assert_eq!(stage.client.get(&decoy)?, None);

    found.push([("found/a.stamp", Content::Removed)])?;
    found.until("it has left the plugin", |app| app["status"]["sourceType"] == "Directory").map(drop)
}
