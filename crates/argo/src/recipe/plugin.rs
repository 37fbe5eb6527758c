//! `source.plugin`, and the variables that a plugin gets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wharf_source::{Confidential, Plugin, Recipe, Tool};

use super::refuse_unknown;
use super::variables::Variables;
use crate::Application;
use crate::source::source_type;
use crate::spec::Fields;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Options {
    name: String,
    env: Vec<Variable>,
    parameters: Option<Vec<Parameter>>,
    #[serde(flatten)]
    other: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: String,
}

/// In the order in which Argo CD writes the fields.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Parameter {
    #[serde(skip_serializing_if = "Option::is_none")]
    array: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    map: Option<BTreeMap<String, String>>,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    string: Option<String>,
}

impl Options {
    /// Any source whose tool is still open may go to a plugin, and so gets its variables.
    pub fn fill(self, recipe: &mut Recipe, build: &Variables, source: &Value, app: &Application) -> Result<(), String> {
        refuse_unknown("source.plugin", &self.other)?;
        if recipe.tool.is_some_and(|tool| tool != Tool::Plugin) {
            return Ok(());
        }
        let release = &recipe.release;
        let mut all = build.clone();
        all.known.push(("KUBE_VERSION", release.kube_version.trim_start_matches('v').to_owned()));
        all.known.push(("KUBE_API_VERSIONS", release.api_versions.join(",")));
        let mut variables: Vec<_> = all.known.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect();
        for Variable { name, value } in &self.env {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err("each item of source.plugin.env needs a name, with no = in it".to_owned());
            }
            variables.push((format!("ARGOCD_ENV_{name}"), all.expand(value)));
        }
        if recipe.tool.is_some() {
            let json = serde_json::to_string(&self.parameters).map_err(|error| error.to_string())?;
            variables.push(("ARGOCD_APP_PARAMETERS".to_owned(), json));
        }
        variables.extend(self.parameters.iter().flatten().flat_map(Parameter::variables));
        if let Some((name, _)) = variables.iter().find(|(_, value)| value.contains('\0')) {
            return Err(format!("source.plugin puts a NUL character in {name}, which no variable can hold"));
        }
        let position = position(source, app);
        let status = |field| app.object.at(&["status", field]);
        let before = status("sourceTypes").get(position).or((position == 0).then(|| status("sourceType")));
        recipe.plugin = Plugin {
            name: self.name,
            variables: Confidential(variables),
            seat: format!("{}/{}/{position}", app.object.namespace(), app.name()),
            rendered_before: before.is_some_and(|tool| tool == source_type(Tool::Plugin)),
        };
        Ok(())
    }
}

impl Parameter {
    fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let whole = self.string.iter().map(|value| (String::new(), value));
        let entries = self.map.iter().flatten().map(|(key, value)| (format!("_{}", shout(key)), value));
        let items = self.array.iter().flatten().enumerate().map(|(index, value)| (format!("_{index}"), value));
        whole
            .chain(entries)
            .chain(items)
            .map(|(end, value)| (format!("PARAM_{}{end}", shout(&self.name)), value.clone()))
    }
}

fn shout(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect()
}

/// Where the source stands among the app's. A sync or an override file may have changed some of its fields.
fn position(source: &Value, app: &Application) -> usize {
    let sources = app.object.items(&["spec", "sources"]);
    let is_alike = |own: &Value| ["repoURL", "path", "chart"].iter().all(|field| own[field] == source[field]);
    sources.iter().position(|own| own == source).or_else(|| sources.iter().position(is_alike)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::{Context, recipe};
    use super::*;

    fn translate(source: &Value, app: Value) -> Result<Recipe, String> {
        let (app, settings) = (&Application::new(app.into()), &crate::Settings::default());
        let api_versions = &["v1".to_owned(), "apps/v1".to_owned()];
        let context =
            Context { app, settings, revision: "abc", overrides: &[], kube_version: "v1.34.3-eks", api_versions };
        recipe(source, &context).map_err(|condition| condition.message)
    }

    #[test]
    fn a_plugin_gets_the_variables_that_argo_cd_gives() {
        let source = json!({"plugin": {
            "name": "tanka-v1",
            "env": [{"name": "TAG", "value": "$ARGOCD_APP_NAME@${KUBE_VERSION} $$HOME$HOME"}],
            "parameters": [
                {"name": "values-files", "array": ["a", "$b"]},
                {"name": "set", "map": {"image.tag": "1"}, "string": ""},
            ],
        }});
        let recipe = translate(&source, json!({"metadata": {"name": "shop"}})).unwrap();
        assert_eq!((recipe.tool, recipe.plugin.name.as_str()), (Some(Tool::Plugin), "tanka-v1"));
        let lines: Vec<_> = recipe.plugin.variables.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert!(lines.contains(&"ARGOCD_APP_REVISION=abc".to_owned()));
        let expected = [
            "KUBE_VERSION=1.34.3",
            "KUBE_API_VERSIONS=v1,apps/v1",
            "ARGOCD_ENV_TAG=shop@1.34.3 $HOME",
            r#"ARGOCD_APP_PARAMETERS=[{"array":["a","$b"],"name":"values-files"},{"map":{"image.tag":"1"},"name":"set","string":""}]"#,
            "PARAM_VALUES_FILES_0=a",
            "PARAM_VALUES_FILES_1=$b",
            "PARAM_SET=",
            "PARAM_SET_IMAGE_TAG=1",
        ];
        assert_eq!(lines[lines.len() - expected.len()..], expected);
    }

    #[test]
    fn even_an_empty_block_asks_for_a_plugin() {
        assert_eq!(translate(&json!({"plugin": {}}), json!({})).unwrap().tool, Some(Tool::Plugin));
        let both = translate(&json!({"plugin": {}, "helm": {"releaseName": "a"}}), json!({}));
        assert!(both.unwrap_err().contains("both helm and plugin"));
        assert!(translate(&json!({"plugin": {"env": [{"name": "A=B"}]}}), json!({})).unwrap_err().contains("no ="));
    }

    #[test]
    fn the_status_tells_which_source_a_plugin_rendered() {
        let sources = [json!({"path": "a"}), json!({"path": "b"})];
        let before = |status: Value| {
            let app = json!({"spec": {"sources": sources}, "status": status});
            sources.each_ref().map(|source| translate(source, app.clone()).unwrap().plugin.rendered_before)
        };
        assert_eq!(before(json!({"sourceTypes": ["Helm", "Plugin"]})), [false, true]);
        assert_eq!(before(json!({"sourceType": "Plugin"})), [true, false]);
    }
}
