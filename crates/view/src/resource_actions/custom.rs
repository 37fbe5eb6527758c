//! Users' Lua actions in `argocd-cm`.

use serde::Deserialize;
use serde_json::Value;
use wharf_argo::Settings;
use wharf_manifest::{GroupKind, drop_nulls, yaml};

use super::{Parameter, ResourceAction};

const KEY: &str = "resource.customizations";

/// Those of one kind.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scripts {
    #[serde(rename = "discovery.lua")]
    pub discovery: String,
    definitions: Vec<Definition>,
    #[serde(rename = "mergeBuiltinActions")]
    pub keeps_builtin: bool,
}

#[derive(Debug, Deserialize)]
struct Definition {
    name: String,
    #[serde(rename = "action.lua")]
    source: String,
}

impl Scripts {
    /// Under the kind's own key, or else in the older single one. As in Argo CD, no pattern counts.
    pub fn of(settings: &Settings, kind: &GroupKind) -> Result<Option<Self>, String> {
        let selector = |separator: &str| match kind.group.as_str() {
            "" => kind.kind.clone(),
            group => format!("{group}{separator}{}", kind.kind),
        };
        let own_key = format!("{KEY}.actions.{}", selector("_"));
        let (place, value) = match settings.get(&own_key) {
            Some(text) => (own_key, text.into()),
            None => {
                // That it is not YAML is a fault of the settings, which every app reports.
                let single = yaml::parse(settings.get(KEY).unwrap_or_default()).unwrap_or_default();
                (format!("actions for {} in {KEY}", selector("/")), single[selector("/")]["actions"].clone())
            }
        };
        let mut value = match value {
            Value::String(text) => {
                yaml::parse(&text).map_err(|error| format!("{place} in argocd-cm is not valid YAML: {error}"))?
            }
            value => value,
        };
        drop_nulls(&mut value);
        serde_json::from_value(value).map_err(|error| format!("{place} in argocd-cm has the wrong form: {error}"))
    }

    pub fn source_of(&self, action: &str) -> Option<&str> {
        self.definitions.iter().find(|definition| definition.name == action).map(|definition| &*definition.source)
    }
}

/// What `discovery.lua` returned. An error reads on from "the script".
pub fn discovered(answer: &Value) -> Result<Vec<ResourceAction>, String> {
    const FORM: &str = "must return a table that has a table for each action's name";
    let text = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    };
    let action = |(name, fields): (&String, &Value)| {
        let parameters = fields["params"].as_array().into_iter().flatten();
        let parameters = parameters.map(|it| Parameter { name: text(&it["name"]), suggestion: text(&it["default"]) });
        let action = ResourceAction {
            name: name.clone(),
            display_name: text(&fields["displayName"]),
            icon_class: text(&fields["iconClass"]),
            disabled: fields["disabled"] == true,
            parameters: parameters.collect(),
        };
        match fields {
            _ if action.parameters.iter().any(|it| it.name.is_empty()) => Err("must name each of an action's params"),
            Value::Object(_) | Value::Array(_) => Ok(action),
            _ => Err(FORM),
        }
    };
    Ok(answer.as_object().ok_or(FORM)?.iter().map(action).collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scripts(data: Value, group: &str, kind: &str) -> Result<Option<Scripts>, String> {
        let map = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}, "data": data});
        Scripts::of(&Settings::read(Some(&map.into())), &GroupKind::new(group, kind))
    }

    #[test]
    fn a_kinds_own_key_overrules_the_older_form() {
        let actions = |source: &str| json!({"definitions": [{"name": "go", "action.lua": source}]}).to_string();
        let data = json!({
            KEY: json!({"apps/Deployment": {"actions": actions("old")}, "Service": {"actions": actions("core")}}).to_string(),
            "resource.customizations.actions.apps_Deployment": actions("new"),
        });
        let source = |group, kind| Some(scripts(data.clone(), group, kind).unwrap()?.source_of("go")?.to_owned());
        assert_eq!(source("apps", "Deployment").as_deref(), Some("new"));
        assert_eq!(source("", "Service").as_deref(), Some("core"));
        assert!(scripts(data.clone(), "apps", "Service").unwrap().is_none());
        assert!(scripts(json!({}), "", "Service").unwrap().is_none());
    }

    #[test]
    fn a_mistake_names_its_key() {
        let key = "resource.customizations.actions.Service";
        for text in ["discovery: x", "definitions: [{name: go}]", "a: b: c"] {
            assert!(scripts(json!({key: text}), "", "Service").unwrap_err().starts_with(key), "{text}");
        }
    }

    #[test]
    fn a_discovery_gives_names_and_parameters() {
        let actions = discovered(&json!({"a": {}, "b": {"disabled": true, "params": [{"name": "n", "default": 3}]}}));
        let [a, b] = &actions.unwrap()[..] else { unreachable!() };
        assert_eq!((&*a.name, a.disabled, b.disabled, &*b.parameters[0].suggestion), ("a", false, true, "3"));
        for answer in [json!(null), json!(["a"]), json!({"a": true}), json!({"a": {"params": [{}]}})] {
            assert!(discovered(&answer).is_err(), "{answer}");
        }
    }
}
