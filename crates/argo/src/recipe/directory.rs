//! `source.directory`.

use serde::Deserialize;
use wharf_source::{Directory, Recipe, Variable};

use super::{Variables, refuse_unknown};
use crate::spec::Fields;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    recurse: bool,
    include: String,
    exclude: String,
    jsonnet: Jsonnet,
    #[serde(flatten)]
    other: Fields,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Jsonnet {
    ext_vars: Vec<Argument>,
    tlas: Vec<Argument>,
    libs: Vec<String>,
    #[serde(flatten)]
    other: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Argument {
    name: String,
    value: String,
    code: bool,
}

impl Options {
    pub fn fill(self, recipe: &mut Recipe, variables: &Variables) -> Result<(), String> {
        refuse_unknown("source.directory", &self.other)?;
        refuse_unknown("source.directory.jsonnet", &self.jsonnet.other)?;
        let variable =
            |Argument { name, value, code }| Variable { name, value: variables.expand(&value), is_code: code };
        recipe.directory = Directory { recurse: self.recurse, include: self.include, exclude: self.exclude };
        recipe.jsonnet.external = self.jsonnet.ext_vars.into_iter().map(variable).collect();
        recipe.jsonnet.top_level = self.jsonnet.tlas.into_iter().map(variable).collect();
        recipe.jsonnet.libraries = self.jsonnet.libs;
        Ok(())
    }
}
