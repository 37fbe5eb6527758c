//! The Lua health scripts in `argocd-cm`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use wharf_engine::health::Script;
use wharf_manifest::{GroupKind, Object, yaml};

use crate::glob;

const KEY: &str = "resource.customizations";

/// By `<group>/<Kind>`, or `<Kind>` in the core group, or a pattern for those.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HealthScripts(BTreeMap<String, Entry>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Entry {
    source: Option<Arc<str>>,
    open_libraries: bool,
}

impl HealthScripts {
    /// Also gives a warning for each key that cannot be followed.
    pub fn read(config_map: &Object) -> (Self, Vec<String>) {
        let (mut scripts, mut warnings) = (Self::default(), Vec::new());
        // The older single key comes first, as the others overrule it. That it is not YAML is a fault of the settings.
        let single = yaml::parse(config_map.text(&["data", KEY])).unwrap_or_default();
        for (selector, fields) in single.as_object().into_iter().flatten() {
            for (field, value) in fields.as_object().into_iter().flatten() {
                let Some(field) = field.strip_prefix("health.lua") else { continue };
                let warning = scripts.set(selector, field.strip_prefix('.').unwrap_or("health"), value).err();
                warnings
                    .extend(warning.map(|warning| format!("health.lua{field} for {selector} in argocd-cm {warning}")));
            }
        }
        for (key, value) in config_map.at(&["data"]).as_object().into_iter().flatten() {
            let parts = key.strip_prefix(KEY).and_then(|rest| rest.strip_prefix('.')?.split_once('.'));
            let Some((field, selector)) = parts else { continue };
            let selector = if selector == "all" { "*/*".to_owned() } else { selector.replace('_', "/") };
            let warning = scripts.set(&selector, field, value).err();
            warnings.extend(warning.map(|warning| format!("{key} in argocd-cm {warning}")));
        }
        (scripts, warnings)
    }

    fn set(&mut self, selector: &str, field: &str, value: &Value) -> Result<(), &'static str> {
        match (field, value) {
            (_, Value::Null) => {}
            ("health", Value::String(source)) => {
                self.entry(selector).source = Some(source.as_str().into()).filter(|_| !source.trim().is_empty());
            }
            ("health", _) => return Err("is not text, so it is not run"),
            ("useOpenLibs", _) => {
                self.entry(selector).open_libraries =
                    truth(value).ok_or("is neither true nor false, so it is ignored")?;
            }
            _ => {}
        }
        Ok(())
    }

    fn entry(&mut self, selector: &str) -> &mut Entry {
        self.0.entry(selector.to_owned()).or_default()
    }

    /// The script under the kind's own name, or else under the longest pattern that fits. Argo CD takes any that fits.
    pub fn script_for(&self, kind: &GroupKind) -> Option<Script> {
        let name = if kind.group.is_empty() { kind.kind.clone() } else { format!("{}/{}", kind.group, kind.kind) };
        let fitting =
            self.0.iter().filter(|(selector, entry)| entry.source.is_some() && glob::matches(selector, &name));
        let (_, entry) = fitting.max_by_key(|(selector, _)| (**selector == name, selector.len()))?;
        Some(Script { source: entry.source.clone()?, open_libraries: entry.open_libraries })
    }
}

/// As Go reads one.
fn truth(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| match value.as_str()?.trim() {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_exact_key_wins_then_the_longest_pattern() {
        let (scripts, warnings) = HealthScripts::read(&Object::new(json!({"data": {
            KEY: "
                '*.example.com/*': {health.lua: group, health.lua.useOpenLibs: true}
                '*.example.com/Ga*': {health.lua: longer}
                a.example.com/Gap: {health.lua: old, health.lua.useOpenLibs: true}
                a.example.com/Dial: {ignoreDifferences: ''}
            ",
            "resource.customizations.health.a.example.com_Gap": "new",
            "resource.customizations.health.all": "all",
            "resource.customizations.health.Service": "core",
            "resource.customizations.useOpenLibs.Service": "true\n",
            "resource.customizations.useOpenLibs.all": "yes",
        }})));
        let found = |group, kind| {
            let script = scripts.script_for(&GroupKind::new(group, kind));
            script.map(|script| format!("{} {}", script.source, script.open_libraries)).unwrap_or_default()
        };
        assert_eq!(found("a.example.com", "Gap"), "new true");
        assert_eq!(found("a.example.com", "Gauge"), "longer false");
        assert_eq!(found("a.example.com", "Dial"), "group true");
        assert_eq!(found("serving.knative.dev", "Service"), "all false");
        assert_eq!(found("", "Service"), "core true");
        assert_eq!(found("", "Pod"), "");
        assert!(matches!(&warnings[..], [warning] if warning.starts_with("resource.customizations.useOpenLibs.all ")));
    }
}
