//! `source.kustomize`, and the settings for Kustomize in `argocd-cm`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use wharf_source::{Kustomize, Recipe};

use super::{Variables, override_capabilities, refuse_unknown};
use crate::Settings;
use crate::spec::Fields;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Options {
    name_prefix: String,
    name_suffix: String,
    namespace: String,
    images: Vec<String>,
    replicas: Vec<Replicas>,
    common_labels: BTreeMap<String, String>,
    force_common_labels: bool,
    label_without_selector: bool,
    label_include_templates: bool,
    common_annotations: BTreeMap<String, String>,
    force_common_annotations: bool,
    common_annotations_envsubst: bool,
    patches: Vec<Value>,
    components: Vec<String>,
    ignore_missing_components: bool,
    version: String,
    kube_version: String,
    api_versions: Vec<String>,
    #[serde(flatten)]
    other: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Replicas {
    name: String,
    count: Value,
}

impl Replicas {
    fn read(self) -> Result<(String, i64), String> {
        match self.count.as_i64().or_else(|| self.count.as_str()?.parse().ok()) {
            Some(count) => Ok((self.name, count)),
            None => Err(format!("the count for {:?} in source.kustomize.replicas must be a whole number", self.name)),
        }
    }
}

impl Options {
    pub fn fill(mut self, recipe: &mut Recipe, variables: &Variables, settings: &Settings) -> Result<(), String> {
        refuse_unknown("source.kustomize", &self.other)?;
        let annotations = self.common_annotations.values_mut().filter(|_| self.common_annotations_envsubst);
        for text in self.images.iter_mut().chain(self.common_labels.values_mut()).chain(annotations) {
            *text = variables.expand(text);
        }
        let (program, build_options) = build(&self.version, settings)?;
        recipe.kustomize = Kustomize {
            name_prefix: self.name_prefix,
            name_suffix: self.name_suffix,
            namespace: self.namespace,
            images: self.images,
            replicas: self.replicas.into_iter().map(Replicas::read).collect::<Result<_, _>>()?,
            labels: self.common_labels,
            force_labels: self.force_common_labels,
            labels_without_selector: self.label_without_selector,
            labels_include_templates: self.label_include_templates,
            annotations: self.common_annotations,
            force_annotations: self.force_common_annotations,
            patches: self.patches,
            components: self.components,
            ignore_missing_components: self.ignore_missing_components,
            program,
            build_options,
        };
        override_capabilities(&mut recipe.release, &self.kube_version, self.api_versions);
        Ok(())
    }
}

/// The program and its flags. A named version may have flags of its own, in place of the common ones.
fn build(version: &str, settings: &Settings) -> Result<(String, String), String> {
    let setting = |key: &str| Some(settings.get(key)?.trim().to_owned()).filter(|text| !text.is_empty());
    let common = setting("kustomize.buildOptions").unwrap_or_default();
    if version.is_empty() {
        return Ok((String::new(), common));
    }
    let key = format!("kustomize.path.{version}");
    let program = (setting(&key).or_else(|| setting(&format!("kustomize.version.{version}"))))
        .ok_or_else(|| format!("Kustomize {version} is not registered; set {key} in argocd-cm to its program"))?;
    Ok((program, setting(&format!("kustomize.buildOptions.{version}")).unwrap_or(common)))
}
