//! From one source of an Application to the recipe for rendering it.

mod directory;
mod helm;
mod kustomize;
mod overrides;
mod plugin;
#[cfg(test)]
mod tests;
mod variables;

use serde::de::DeserializeOwned;
use serde_json::Value;
use wharf_source::{Recipe, Release, Tool};

pub use self::overrides::override_files;
use self::variables::Variables;
use crate::condition::{Condition, Kind};
use crate::spec::{Fields, is_blank, set_fields};
use crate::{Application, Settings};

/// The fields that say where the files are, which is not the recipe's concern.
const PLACE_FIELDS: [&str; 6] = ["repoURL", "path", "targetRevision", "chart", "ref", "name"];
const BLOCKS: [(&str, Tool); 4] =
    [("directory", Tool::Directory), ("helm", Tool::Helm), ("kustomize", Tool::Kustomize), ("plugin", Tool::Plugin)];

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub app: &'a Application,
    pub settings: &'a Settings,
    /// The commit, version or digest that the source resolved to.
    pub revision: &'a str,
    /// The path and content of those [`override_files`] that exist, in their order.
    pub overrides: &'a [(String, Vec<u8>)],
    /// As the cluster reports it.
    pub kube_version: &'a str,
    pub api_versions: &'a [String],
}

/// Secret values and age keys are left for the caller to add.
///
/// Rendering without one of a source's options would deploy, and prune, the wrong things. So an unknown one is refused.
pub fn recipe(source: &Value, context: &Context) -> Result<Recipe, Condition> {
    let plain = translate(source, context).map_err(|fault| Kind::InvalidSpecError.saying(fault));
    if context.overrides.is_empty() {
        return plain;
    }
    let merged = overrides::apply(source, context.overrides).map_err(|fault| Kind::ComparisonError.saying(fault))?;
    translate(&merged, context).or_else(|fault| {
        let files: Vec<_> = context.overrides.iter().map(|(file, _)| file.as_str()).collect();
        plain.and(Err(Kind::ComparisonError.saying(format!("with {} merged in, {fault}", files.join(" and ")))))
    })
}

/// Beside a `chart`, a `path` says nothing.
fn folder(source: &Value) -> &str {
    source["path"].as_str().filter(|_| source["chart"].as_str().is_none_or(str::is_empty)).unwrap_or_default()
}

fn translate(source: &Value, context: &Context) -> Result<Recipe, String> {
    let is_known = |name: &str| PLACE_FIELDS.contains(&name) || BLOCKS.iter().any(|(block, _)| *block == name);
    let fields = source.as_object().into_iter().flatten().filter(|(name, _)| !is_known(name));
    refuse_unknown("source", &fields.map(|(name, value)| (name.clone(), value.clone())).collect())?;
    let is_off = |tool: &str| context.settings.get(&format!("{tool}.enable")).is_some_and(|it| it.trim() == "false");
    let mut recipe = Recipe {
        path: folder(source).to_owned(),
        tool: tool(source)?,
        disabled: BLOCKS
            .iter()
            .filter(|(block, tool)| *tool != Tool::Plugin && is_off(block))
            .map(|(_, tool)| *tool)
            .collect(),
        release: Release {
            name: context.app.name().to_owned(),
            namespace: context.app.spec.destination.namespace.clone(),
            kube_version: plain_version(context.kube_version).to_owned(),
            api_versions: context.api_versions.to_vec(),
        },
        ..Recipe::default()
    };
    recipe.jsonnet.disabled = is_off("jsonnet");
    let variables = Variables::new(source, context);
    block::<directory::Options>(source, "directory")?.fill(&mut recipe, &variables)?;
    block::<helm::Options>(source, "helm")?.fill(&mut recipe, &variables, context.settings)?;
    block::<kustomize::Options>(source, "kustomize")?.fill(&mut recipe, &variables, context.settings)?;
    block::<plugin::Options>(source, "plugin")?.fill(&mut recipe, &variables, source, context.app)?;
    recipe.names_revision = variables.gave_revision.get();
    Ok(recipe)
}

/// A block with anything in it decides the tool. Argo CD, too, removes the empty ones, but for a plugin's.
fn tool(source: &Value) -> Result<Option<Tool>, String> {
    let is_set = |block: &str| {
        source[block].as_object().is_some_and(|fields| block == "plugin" || !fields.values().all(is_blank))
    };
    match BLOCKS.iter().filter(|(block, _)| is_set(block)).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [(_, tool)] => Ok(Some(*tool)),
        [(one, _), (other, _), ..] => Err(format!("the source has both {one} and {other}: keep one")),
    }
}

fn block<T: DeserializeOwned + Default>(source: &Value, name: &str) -> Result<T, String> {
    let mut block = source[name].clone();
    drop_nulls(&mut block);
    let read = serde_json::from_value::<Option<T>>(block);
    read.map(Option::unwrap_or_default).map_err(|error| format!("source.{name} cannot be read: {error}"))
}

/// To Go a null field is an absent one. Among a chart's values it removes a default, and so stays.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.iter_mut().filter(|(name, _)| *name != "valuesObject").for_each(|(_, field)| drop_nulls(field));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

fn refuse_unknown(block: &str, fields: &Fields) -> Result<(), String> {
    match set_fields(block, fields).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => Ok(()),
        names => Err(format!("this release cannot render a source with {names}; correct or remove that")),
    }
}

/// Providers add to the version, as in v1.34.3-eks-1, and charts would take that for a pre-release.
fn plain_version(version: &str) -> &str {
    version.trim().split(['-', '+']).next().unwrap_or_default()
}

/// Puts what a block says about the cluster in place of what the cluster says.
fn override_capabilities(release: &mut Release, kube_version: &str, api_versions: Vec<String>) {
    if !kube_version.is_empty() {
        plain_version(kube_version).clone_into(&mut release.kube_version);
    }
    if !api_versions.is_empty() {
        release.api_versions = api_versions;
    }
}
