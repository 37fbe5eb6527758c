//! What the real `flux` program would install. It has the manifests built in, so nothing is fetched.

use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::process::output_of;
use crate::programs;

/// The text of `gotk-components.yaml`, for these flags of `flux install`.
pub fn export(flags: &[&str]) -> Result<String> {
    output_of(Command::new(programs::find("flux")?).args(["install", "--export"]).args(flags))
}

/// The objects of [`export`].
pub fn components(flags: &[&str]) -> Result<Vec<Value>> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(&export(flags)?)?;
    Ok(objects.into_iter().filter(Value::is_object).collect())
}

/// Flux's own CustomResourceDefinitions, for sources, Kustomizations and HelmReleases.
pub fn definitions() -> Result<Vec<Value>> {
    let all = components(&["--components=source-controller,kustomize-controller,helm-controller"])?;
    Ok(all.into_iter().filter(|object| object["kind"] == "CustomResourceDefinition").collect())
}
