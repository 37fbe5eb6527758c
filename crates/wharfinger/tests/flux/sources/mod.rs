//! Sources, and their artifacts as another controller gets them.

mod artifacts;
mod charts;
mod git;
mod oci;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use wharf_testbed::objects::text;

use crate::stage::Stage;

fn revision(live: &Value) -> &str {
    text(&live["status"]["artifact"]["revision"])
}

impl Stage<'_> {
    /// Creates a source, and gives it once it is ready.
    fn stored(&self, source: &Value) -> Result<Value> {
        self.client.create(source)?;
        self.ready(source)
    }

    /// Creates a source, and gives the message with which it fails.
    fn refused(&self, source: &Value, reason: &str) -> Result<String> {
        self.client.create(source)?;
        self.failed(source, reason)
    }
}

fn tar(folder: &Path, words: &[&str]) -> Result<Vec<u8>> {
    let output = Command::new("tar").current_dir(folder).args(words).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

fn sha256(bytes: &[u8]) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(bytes).iter().fold("sha256:".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}

fn chart_yaml(name: &str, version: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: {version}\n")
}

/// Packs versions of the chart `lib` into a folder, and indexes that.
fn publish(stage: &Stage, folder: &Path, versions: &[&str]) -> Result<()> {
    let (chart, path) = (tempfile::tempdir()?, folder.to_string_lossy());
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'lib-{{ .Chart.Version }}'}}";
    std::fs::create_dir(chart.path().join("templates"))?;
    std::fs::write(chart.path().join("templates/a.yaml"), template)?;
    std::fs::write(chart.path().join("large.yaml"), "size: large")?;
    for version in versions {
        std::fs::write(chart.path().join("Chart.yaml"), chart_yaml("lib", version))?;
        stage.helm(&["package", &chart.path().to_string_lossy(), "--destination", &path])?;
    }
    stage.helm(&["repo", "index", &path]).map(drop)
}
