//! Parameters: nested for Go templates, and flat text with dotted keys for plain ones.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use wharf_manifest::Object;
use wharf_template::Templates;

pub type Params = Map<String, Value>;

/// Fills in strings, in a set's style.
pub struct Filler {
    pub templates: Templates,
    pub is_go: bool,
}

impl Filler {
    pub fn new(is_go: bool, options: &[String]) -> Result<Self, String> {
        let templates = Templates::new(is_go, options).map_err(|error| format!("goTemplateOptions: {error}"))?;
        Ok(Self { templates, is_go })
    }

    pub fn text(&self, text: &str, params: &Params) -> Result<String, String> {
        self.templates.render(text, params).map_err(|error| error.to_string())
    }

    /// Every string in it, keys included. An error begins with the path to its string.
    pub fn tree(&self, value: &Value, params: &Params) -> Result<Value, String> {
        crate::template::fill(&mut self.templates.scope(params), "", value)
    }

    /// Adds a generator's `values`. They see the other parameters, and not each other.
    pub fn with_values(&self, mut params: Params, values: &BTreeMap<String, String>) -> Result<Params, String> {
        let mut filled = Params::new();
        for (key, value) in values {
            let value = self.text(value, &params).map_err(|error| format!("values.{key}: {error}"))?;
            filled.insert(if self.is_go { key.clone() } else { format!("values.{key}") }, value.into());
        }
        if self.is_go && !filled.is_empty() {
            params.insert("values".to_owned(), filled.into());
        } else {
            params.extend(filled);
        }
        Ok(params)
    }
}

/// `{a: {b: [1]}}` gives `{"a.b.0": "1"}`.
pub fn flatten(params: &Params) -> Params {
    fn add(flat: &mut Params, path: String, value: &Value) {
        match value {
            Value::Object(map) => map.iter().for_each(|(key, value)| add(flat, format!("{path}.{key}"), value)),
            Value::Array(items) => items.iter().zip(0..).for_each(|(it, at)| add(flat, format!("{path}.{at}"), it)),
            _ => drop(flat.insert(path, printed(value).into())),
        }
    }
    let mut flat = Params::new();
    params.iter().for_each(|(key, value)| add(&mut flat, key.clone(), value));
    flat
}

/// As Go prints what it has read from JSON. Apps are named by it, so even `1e+06` must match.
pub fn printed(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::String(text) => text.clone(),
        Value::Number(number) => {
            let number = number.as_f64().unwrap_or_default();
            let scientific = format!("{number:e}");
            let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
            match exponent.parse::<i32>().unwrap_or_default() {
                -4..6 => number.to_string(),
                exponent => format!("{digits}e{exponent:+03}"),
            }
        }
        Value::Array(items) => format!("[{}]", items.iter().map(printed).collect::<Vec<_>>().join(" ")),
        Value::Object(map) => {
            let pairs: Vec<_> = map.iter().map(|(key, value)| format!("{key}:{}", printed(value))).collect();
            format!("map[{}]", pairs.join(" "))
        }
    }
}

/// Maps are merged, and anything else is replaced.
pub fn overlay(under: &mut Params, over: &Params) {
    for (key, value) in over {
        match (under.get_mut(key), value) {
            (Some(Value::Object(under)), Value::Object(over)) => overlay(under, over),
            _ => drop(under.insert(key.clone(), value.clone())),
        }
    }
}

pub fn secret_text(secret: &Object, key: &str) -> String {
    String::from_utf8_lossy(&BASE64_STANDARD.decode(secret.text(&["data", key])).unwrap_or_default()).into_owned()
}
