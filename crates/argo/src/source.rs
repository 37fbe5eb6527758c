//! From an Application's source to a recipe for rendering it.

use serde::Deserialize;
use serde_json::Value;
use wharf_source::{Directory, Recipe, Release, Tool, display_url};

use crate::application::Application;
use crate::condition::{Condition, Kind};
use crate::spec::{Source, is_blank, set_fields};

/// Where an app's objects come from.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub url: String,
    pub revision: String,
    /// Without the cluster's capabilities, which the caller adds.
    pub recipe: Recipe,
    /// The source as the status echoes it: see [`echo`].
    pub written: Value,
}

impl Origin {
    pub fn of(app: &Application) -> Result<Self, Condition> {
        if !app.spec.sources.is_empty() {
            return Err(unsupported(&["spec.sources".to_owned()]));
        }
        Self::from_source(app, app.object.at(&["spec", "source"]))
    }

    /// Rendering without one of a source's options would deploy, and prune, the wrong things. So those are refused.
    pub fn from_source(app: &Application, written: &Value) -> Result<Self, Condition> {
        let source = Source::deserialize(written).ok().filter(|source| !source.repo_url.is_empty());
        let source = source
            .ok_or_else(|| Kind::InvalidSpecError.saying("spec.source.repoURL is missing: name a Git repository"))?;
        let lacking = unsupported_fields(&source);
        if !lacking.is_empty() {
            return Err(unsupported(&lacking));
        }
        let directory = source.directory.clone().unwrap_or_default();
        let release_name =
            source.helm.as_ref().and_then(|helm| helm.get("releaseName")?.as_str()).filter(|name| !name.is_empty());
        let recipe = Recipe {
            path: source.path.clone(),
            tool: tool(written)?,
            directory: Directory { recurse: directory.recurse, include: directory.include, exclude: directory.exclude },
            release: Release {
                name: release_name.unwrap_or(app.name()).to_owned(),
                namespace: app.spec.destination.namespace.clone(),
                ..Release::default()
            },
        };
        // A source that was read back from the status has lost the credentials in its URL.
        let own = app.sources().iter().map(|own| &own.repo_url).find(|own| display_url(own) == source.repo_url);
        let url = own.cloned().unwrap_or(source.repo_url);
        Ok(Self { url, revision: source.target_revision, recipe, written: echo(written) })
    }
}

/// A source as the user wrote it, but for any credentials in its URL.
pub fn echo(source: &Value) -> Value {
    let mut echo = source.clone();
    if let Some(Value::String(url)) = echo.get_mut("repoURL") {
        *url = display_url(url);
    }
    echo
}

/// The fields of a source that this release cannot render.
pub fn unsupported_fields(source: &Source) -> Vec<String> {
    let helm = source.helm.iter().flat_map(|helm| set_fields("source.helm", helm));
    (set_fields("source", &source.other))
        .chain(source.directory.iter().flat_map(|directory| set_fields("source.directory", &directory.other)))
        .chain(helm.filter(|field| !matches!(field.as_str(), "source.helm.releaseName" | "source.helm.version")))
        .chain(source.kustomize.iter().flat_map(|kustomize| set_fields("source.kustomize", kustomize)))
        .chain(source.plugin.iter().map(|_| "source.plugin".to_owned()))
        .collect()
}

fn unsupported(fields: &[String]) -> Condition {
    Kind::InvalidSpecError.saying(format!(
        "this release cannot render a source with {}, and leaves the app alone. Remove that, or leave the app to Argo CD",
        fields.join(", ")
    ))
}

/// A block with anything in it decides the tool. Argo CD, too, removes the empty ones before it looks.
fn tool(source: &Value) -> Result<Option<Tool>, Condition> {
    let blocks = [("directory", Tool::Directory), ("helm", Tool::Helm), ("kustomize", Tool::Kustomize)];
    let is_set = |block: &str| source[block].as_object().is_some_and(|fields| !fields.values().all(is_blank));
    match blocks.iter().filter(|(block, _)| is_set(block)).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [(_, tool)] => Ok(Some(*tool)),
        [(one, _), (other, _), ..] => {
            Err(Kind::InvalidSpecError.saying(format!("the source has both {one} and {other}: keep one")))
        }
    }
}

pub fn source_type(tool: Tool) -> &'static str {
    match tool {
        Tool::Directory => "Directory",
        Tool::Kustomize => "Kustomize",
        Tool::Helm => "Helm",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn origin(mut source: Value) -> Result<Origin, String> {
        source["repoURL"] = "https://example.com/repo".into();
        let app = Application::new(json!({"metadata": {"name": "shop"}, "spec": {"source": source}}).into());
        Origin::of(&app).map_err(|condition| condition.message)
    }

    #[test]
    fn empty_blocks_decide_nothing() {
        let recipe =
            origin(json!({"directory": {"recurse": false, "jsonnet": {}}, "helm": {"valueFiles": []}})).unwrap().recipe;
        assert_eq!((recipe.tool, recipe.release.name.as_str()), (None, "shop"));
        assert_eq!(origin(json!({"directory": {"recurse": true}})).unwrap().recipe.tool, Some(Tool::Directory));
    }

    #[test]
    fn credentials_are_fetched_with_and_not_echoed() {
        let url = "https://ada:llama@example.com/repo";
        let app = Application::new(json!({"spec": {"source": {"repoURL": url}}}).into());
        let origin = Origin::of(&app).unwrap();
        assert_eq!((origin.url.as_str(), &origin.written), (url, &json!({"repoURL": "https://example.com/repo"})));
        assert_eq!(Origin::from_source(&app, &origin.written), Ok(origin));
    }

    #[test]
    fn an_option_that_would_change_the_render_is_refused_by_name() {
        assert!(origin(json!({"helm": {"values": "a: 1"}})).unwrap_err().contains("source.helm.values"));
        let switched_off = json!({"helm": {"valuesObject": {"ingress": {"enabled": false}}}});
        assert!(origin(switched_off).unwrap_err().contains("source.helm.valuesObject"));
        assert!(origin(json!({"chart": "redis"})).unwrap_err().contains("source.chart"));
        assert!(origin(json!({"plugin": {}})).unwrap_err().contains("source.plugin"));
    }
}
