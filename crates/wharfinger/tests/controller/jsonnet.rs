//! Jsonnet, which needs our own program as its child.

use anyhow::Result;
use serde_json::json;
use wharf_testbed::App;
use wharf_testbed::objects::merged;

use crate::stage::{Stage, condition};

const MAIN: &str = "function(key) [(import 'make.libsonnet')(std.extVar('name'), key)]";
const MAKE: &str =
    "function(name, key) { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: name }, data: { key: key } }";

#[test]
fn a_file_gets_its_variables_and_overrides_and_a_failure_names_its_line() -> Result<()> {
    let stage = Stage::new("jsonnet")?;
    let overrides = "directory: {jsonnet: {tlas: [{name: key, value: \"'a' + 'b'\", code: true}]}}";
    stage.repo.commit([
        ("made/main.jsonnet", MAIN),
        ("made/.argocd-source.yaml", overrides),
        ("vendor/make.libsonnet", MAKE),
        ("broken/main.jsonnet", "\nerror 'unfinished'"),
    ])?;
    let jsonnet = json!({"extVars": [{"name": "name", "value": "$ARGOCD_APP_NAME"}], "libs": ["vendor"]});
    let source = json!({"spec": {"source": {"directory": {"jsonnet": jsonnet}}}});
    stage.app_for("made", merged(App::automated(), source))?.synced()?;
    assert_eq!(stage.value_of(&stage.config_map("made", ""))?, "ab");
    condition(&stage.app_for("broken", json!({}))?, "ComparisonError", &["broken/main.jsonnet:2: ", "unfinished"])
        .map(drop)
}
