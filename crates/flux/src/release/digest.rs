//! The digests in a status. Flux upgrades a release whose digests it cannot reproduce, so these hash the same bytes.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wharf_manifest::to_canonical_json;

/// A field of one of Go's structs, which are written in the order of their fields.
#[derive(Clone, Copy)]
enum Field {
    /// Left out if it is empty.
    Optional(&'static str),
    /// Written even if it is empty.
    Text(&'static str),
    /// Written even if it is null.
    Always(&'static str),
    /// A struct, or a list of them.
    Nested(&'static str, &'static [Field]),
}
use Field::{Always, Nested, Optional, Text};

#[rustfmt::skip]
const INFO: &[Field] = &[
    Optional("first_deployed"), Optional("last_deployed"), Optional("deleted"), Optional("description"),
    Optional("status"), Optional("notes"), Optional("resources"),
];
#[rustfmt::skip]
const CHART: &[Field] = &[
    Optional("name"), Optional("home"), Optional("sources"), Optional("version"), Optional("description"),
    Optional("keywords"), Nested("maintainers", &[Optional("name"), Optional("email"), Optional("url")]),
    Optional("icon"), Optional("apiVersion"), Optional("condition"), Optional("tags"), Optional("appVersion"),
    Optional("deprecated"), Optional("annotations"), Optional("kubeVersion"),
    Nested("dependencies", &[
        Text("name"), Optional("version"), Text("repository"), Optional("condition"), Optional("tags"),
        Optional("enabled"), Optional("import-values"), Optional("alias"),
    ]),
    Optional("type"),
];
#[rustfmt::skip]
const HOOK: &[Field] = &[
    Optional("name"), Optional("kind"), Optional("path"), Optional("manifest"), Optional("events"),
    Nested("last_run", &[Optional("started_at"), Optional("completed_at"), Text("phase")]),
    Optional("weight"), Optional("delete_policies"), Optional("output_log_policies"),
];
#[rustfmt::skip]
const REVISION: &[Field] = &[
    Text("name"), Always("version"), Nested("info", INFO), Nested("chartMetadata", CHART), Always("config"),
    Text("manifest"),
];
#[rustfmt::skip]
const POST_RENDERER: &[Field] = &[Nested("kustomize", &[
    Nested("patches", &[Text("patch"), Nested("target", &[
        Optional("group"), Optional("version"), Optional("kind"), Optional("namespace"), Optional("name"),
        Optional("annotationSelector"), Optional("labelSelector"),
    ])]),
    Nested("images", &[Text("name"), Optional("newName"), Optional("newTag"), Optional("digest")]),
])];

pub fn hex(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn of_line(text: &str) -> String {
    format!("sha256:{}", hex(&format!("{text}\n")))
}

pub fn of_values(values: &Value) -> Result<String, String> {
    if is_empty(values) {
        return Ok(format!("sha256:{}", hex("")));
    }
    wharf_template::to_sorted_yaml(values).map(|text| of_line(&text)).map_err(|error| error.to_string())
}

/// Of a revision as Helm stores it. Tests are left out, so that running them changes nothing.
pub fn of_revision(stored: &Value, oci_digest: &str) -> String {
    let or_empty = |value: &Value| if value.is_null() { json!({}) } else { value.clone() };
    let head = json!({
        "name": stored["name"],
        "version": stored["version"].as_u64().unwrap_or_default(),
        "info": or_empty(&stored["info"]),
        "chartMetadata": or_empty(&stored["chart"]["metadata"]),
        "config": Some(&stored["config"]).filter(|config| !is_empty(config)),
        "manifest": stored["manifest"],
    });
    let hooks: Vec<&Value> = stored["hooks"].as_array().into_iter().flatten().filter(|hook| !is_test(hook)).collect();
    let mut fields = fields(&head, REVISION);
    fields.push(format!("\"hooks\":{}", encode(&if hooks.is_empty() { Value::Null } else { json!(hooks) }, HOOK)));
    let tail = json!({"namespace": stored["namespace"], "ociDigest": oci_digest});
    fields.extend(self::fields(&tail, &[Text("namespace"), Optional("ociDigest")]));
    of_line(&format!("{{{}}}", fields.join(",")))
}

pub fn is_test(hook: &Value) -> bool {
    hook["events"].as_array().is_some_and(|events| events.iter().any(|event| event == "test"))
}

/// Empty if the spec has none.
pub fn of_post_renderers(list: &Value) -> String {
    if list.is_null() { String::new() } else { of_line(&encode(list, POST_RENDERER)) }
}

/// Empty if the spec has none.
pub fn of_common_metadata(metadata: &Value) -> String {
    if metadata.is_null() {
        String::new()
    } else {
        of_line(&encode(metadata, &[Optional("annotations"), Optional("labels")]))
    }
}

/// As Go's `omitempty` sees it.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(truth) => !truth,
        Value::Number(number) => number.as_i64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

fn encode(value: &Value, layout: &[Field]) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(|it| encode(it, layout)).collect::<Vec<_>>().join(",")),
        Value::Object(_) => format!("{{{}}}", fields(value, layout).join(",")),
        other => to_canonical_json(other),
    }
}

fn fields(value: &Value, layout: &[Field]) -> Vec<String> {
    let write = |field: &Field| {
        let (Optional(name) | Text(name) | Always(name) | Nested(name, _)) = *field;
        let text = match (*field, &value[name]) {
            (Nested(_, inner), found) if found.is_object() || !is_empty(found) => encode(found, inner),
            (Optional(_) | Nested(..), found) if is_empty(found) => return None,
            (Text(_), Value::Null) => "\"\"".to_owned(),
            (_, found) => to_canonical_json(found),
        };
        Some(format!("\"{name}\":{text}"))
    };
    layout.iter().filter_map(write).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_hashed_as_yaml_with_keys_in_the_order_of_their_bytes() {
        let values = json!({"a10": [{"on": 1.5, "B": "1"}], "a9": {}, "b": null, "big": 12_000_000});
        let yaml = "a10:\n- B: \"1\"\n  \"on\": 1.5\na9: {}\nb: null\nbig: 12000000";
        assert_eq!(of_values(&values).unwrap(), of_line(yaml));
        assert_eq!(of_values(&json!({})).unwrap(), format!("sha256:{}", hex("")));
    }

    #[test]
    fn a_revision_is_hashed_in_the_order_of_gos_fields_without_its_tests_or_helm_3s_empty_times() {
        let stored = json!({
            "name": "web", "namespace": "shop", "version": 2, "manifest": "a<b", "config": {},
            "info": {"status": "deployed", "deleted": "", "first_deployed": "2026-01-02T03:04:05.6Z"},
            "chart": {"metadata": {"version": "1.0.0", "name": "c", "dependencies": [{"name": "d"}]}, "values": {}},
            "hooks": [{"events": ["test"]}, {"name": "h", "last_run": {"started_at": "", "phase": ""}, "weight": 0}],
        });
        let text = concat!(
            r#"{"name":"web","version":2,"info":{"first_deployed":"2026-01-02T03:04:05.6Z","status":"deployed"},"#,
            r#""chartMetadata":{"name":"c","version":"1.0.0","dependencies":[{"name":"d","repository":""}]},"#,
            r#""config":null,"manifest":"a\u003cb","hooks":[{"name":"h","last_run":{"phase":""}}],"#,
            r#""namespace":"shop","ociDigest":"sha256:1"}"#,
        );
        assert_eq!(of_revision(&stored, "sha256:1"), of_line(text));
    }

    #[test]
    fn post_renderers_keep_an_empty_target() {
        let list = json!([{"kustomize": {"images": [], "patches": [{"target": {}, "patch": "p"}]}}]);
        assert_eq!(of_post_renderers(&list), of_line(r#"[{"kustomize":{"patches":[{"patch":"p","target":{}}]}}]"#));
        assert_eq!(of_post_renderers(&Value::Null), "");
    }
}
