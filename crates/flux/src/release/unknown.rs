//! The fields of a spec that a newer Flux has added. One of them might change what is uninstalled.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::Spec;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Spec>().to_value()
});

pub fn unknown_field(spec: &Value) -> Option<String> {
    first_in(spec, &SCHEMA).map(|path| format!("spec{path}"))
}

fn first_in(value: &Value, schema: &Value) -> Option<String> {
    if let Value::Array(items) = value {
        return items.iter().find_map(|item| first_in(item, &schema["items"]));
    }
    let known = schema["properties"].as_object()?;
    value.as_object()?.iter().find_map(|(name, field)| {
        let rest = known.get(name).map_or(Some(String::new()), |schema| first_in(field, schema));
        rest.map(|rest| format!(".{name}{rest}"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_field_is_found_at_any_depth_but_not_among_the_values() {
        let known = json!({
            "values": {"any": 1},
            "commonMetadata": {"labels": {"any": "1"}},
            "install": {"disableWait": true, "skipCRDs": true, "remediation": {"retries": 1}},
        });
        assert_eq!(unknown_field(&known), None);
        assert_eq!(unknown_field(&json!({"upgrade": {"strategy": {"new": 1}}})).unwrap(), "spec.upgrade.strategy.new");
        assert_eq!(unknown_field(&json!({"valuesFrom": [{"new": 1}]})).unwrap(), "spec.valuesFrom.new");
    }
}
