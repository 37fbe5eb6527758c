//! `source.helm`.

use serde::Deserialize;
use serde_json::Value;
use wharf_source::{Confidential, Helm, Location, Parameter, Recipe, display_url};

use super::{Variables, override_capabilities, refuse_unknown};
use crate::Settings;
use crate::spec::Fields;

const SCHEMES: &str = "helm.valuesFileSchemes";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Options {
    value_files: Vec<String>,
    ignore_missing_value_files: bool,
    values: String,
    values_object: Option<Value>,
    parameters: Vec<Set>,
    file_parameters: Vec<SetFile>,
    release_name: String,
    namespace: String,
    kube_version: String,
    api_versions: Vec<String>,
    skip_crds: bool,
    skip_tests: bool,
    skip_schema_validation: bool,
    pass_credentials: bool,
    version: String,
    #[serde(flatten)]
    other: Fields,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Set {
    name: String,
    value: String,
    /// Argo CD Image Updater writes it in lower case, which Go does not mind.
    #[serde(alias = "forcestring")]
    force_string: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SetFile {
    name: String,
    path: String,
}

impl Options {
    pub fn fill(self, recipe: &mut Recipe, variables: &Variables, settings: &Settings) -> Result<(), String> {
        refuse_unknown("source.helm", &self.other)?;
        if !matches!(self.version.as_str(), "" | "v3" | "v4") {
            return Err(format!("source.helm.version is {:?}, and only v3 and v4 exist; remove it", self.version));
        }
        let locate = |written: &String| location(written, variables, settings);
        let parameter =
            |Set { name, value, force_string }| Parameter { name, value: variables.expand(&value), force_string };
        let file_parameter = |SetFile { name, path }| locate(&path).map(|file| (name, file));
        recipe.helm = Helm {
            value_files: self.value_files.iter().map(locate).collect::<Result<_, _>>()?,
            secret_values: Vec::new(),
            values: self.values_object.map_or(self.values, |object| object.to_string()),
            parameters: self.parameters.into_iter().map(parameter).collect(),
            file_parameters: self.file_parameters.into_iter().map(file_parameter).collect::<Result<_, _>>()?,
            ignore_missing_value_files: self.ignore_missing_value_files,
            pass_credentials: self.pass_credentials,
            skip_crds: self.skip_crds,
            skip_tests: self.skip_tests,
            skip_schema_validation: self.skip_schema_validation,
        };
        let release = &mut recipe.release;
        for (field, value) in [(&mut release.name, self.release_name), (&mut release.namespace, self.namespace)] {
            if !value.is_empty() {
                *field = value;
            }
        }
        override_capabilities(release, &self.kube_version, self.api_versions);
        Ok(())
    }
}

fn location(written: &str, variables: &Variables, settings: &Settings) -> Result<Location, String> {
    let expanded = variables.expand(written);
    let is_ref_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if let Some((name, path)) = written.strip_prefix('$').and_then(|rest| rest.split_once('/'))
        && is_ref_name(name)
    {
        return Ok(Location::Ref { name: name.to_owned(), path: variables.expand(path), otherwise: expanded });
    }
    let Some(scheme) = scheme(&expanded) else { return Ok(Location::Path(expanded)) };
    let mut allowed = settings.get(SCHEMES).unwrap_or("https,http").split(',');
    let shown = display_url(&expanded);
    if !allowed.any(|allowed| allowed.trim().eq_ignore_ascii_case(&scheme)) {
        Err(format!("the values file {shown} has the scheme {scheme}, which {SCHEMES} in argocd-cm does not allow"))
    } else if scheme == "http" || scheme == "https" {
        Ok(Location::Url(Confidential(expanded)))
    } else {
        Err(format!(
            "the values file {shown} needs a Helm plugin, and those are not run. Name a SOPS-encrypted file by its \
             plain path, or render the chart with a config management plugin"
        ))
    }
}

fn scheme(text: &str) -> Option<String> {
    let (scheme, _) = text.split_once(':')?;
    let is_valid = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    is_valid.then(|| scheme.to_ascii_lowercase())
}
