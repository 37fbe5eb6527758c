//! The fields of an app's spec, and which of them say nothing when they are empty.
//!
//! Argo CD writes an app through its Go types, which drop such fields. An app that it made must count as right.

use serde_json::{Map, Value};
use wharf_manifest::drop_nulls;

/// Each list of names has blanks between them.
struct Shape {
    /// Not written when empty.
    plain: &'static str,
    /// Written when empty, though that means the same as absent.
    loose: &'static str,
    /// Zero is a value like any other.
    exact: &'static str,
    /// Maps, or lists of maps.
    parts: &'static [(&'static str, Shape)],
    /// It says something just by being there.
    is_a_switch: bool,
}

const fn plain(plain: &'static str) -> Shape {
    Shape { plain, loose: "", exact: "", parts: &[], is_a_switch: false }
}

const fn switch(shape: Shape) -> Shape {
    Shape { is_a_switch: true, ..shape }
}

const PAIR: Shape = Shape { loose: "name value", ..plain("") };
const VARIABLE: Shape = Shape { plain: "code", ..PAIR };
const HELM: Shape = Shape {
    parts: &[("parameters", plain("name value forceString")), ("fileParameters", plain("name path"))],
    ..plain(
        "valueFiles releaseName values valuesObject version passCredentials ignoreMissingValueFiles skipCrds \
         namespace kubeVersion apiVersions skipTests skipSchemaValidation",
    )
};
const TARGET: Shape = switch(plain("group version kind name namespace annotationSelector labelSelector"));
const KUSTOMIZE: Shape = Shape {
    parts: &[
        ("replicas", Shape { exact: "name count", ..plain("") }),
        ("patches", Shape { parts: &[("target", TARGET)], ..plain("path patch options") }),
    ],
    ..plain(
        "namePrefix nameSuffix images commonLabels version commonAnnotations forceCommonLabels \
         forceCommonAnnotations namespace commonAnnotationsEnvsubst components ignoreMissingComponents \
         labelWithoutSelector labelIncludeTemplates kubeVersion apiVersions",
    )
};
const JSONNET: Shape = Shape { parts: &[("extVars", VARIABLE), ("tlas", VARIABLE)], ..plain("libs") };
const DIRECTORY: Shape = Shape { parts: &[("jsonnet", JSONNET)], ..plain("recurse include exclude") };
const PLUGIN: Shape = switch(Shape {
    parts: &[("env", PAIR), ("parameters", Shape { exact: "string map array", ..plain("name") })],
    ..plain("name")
});
const SOURCE: Shape = Shape {
    loose: "repoURL",
    parts: &[("helm", HELM), ("kustomize", KUSTOMIZE), ("directory", DIRECTORY), ("plugin", PLUGIN)],
    ..plain("path targetRevision chart ref name")
};
/// Argo CD keeps an empty tool here, where it decides how the source is rendered.
const ONE_OF_SOURCES: Shape = Shape {
    parts: &[
        ("helm", switch(HELM)),
        ("kustomize", switch(KUSTOMIZE)),
        ("directory", switch(DIRECTORY)),
        ("plugin", PLUGIN),
    ],
    ..SOURCE
};
const BACKOFF: Shape = Shape { exact: "factor", ..plain("duration maxDuration") };
const SYNC_POLICY: Shape = Shape {
    parts: &[
        ("automated", switch(Shape { loose: "prune selfHeal allowEmpty", exact: "enabled", ..plain("") })),
        ("retry", switch(Shape { parts: &[("backoff", BACKOFF)], ..plain("limit refresh") })),
        ("managedNamespaceMetadata", switch(plain("labels annotations"))),
    ],
    ..plain("syncOptions")
};
const IGNORE_RULE: Shape =
    Shape { loose: "kind", ..plain("group name namespace jsonPointers jqPathExpressions managedFieldsManagers") };
const SPEC: Shape = Shape {
    loose: "project",
    exact: "revisionHistoryLimit",
    parts: &[
        ("source", SOURCE),
        ("sources", ONE_OF_SOURCES),
        ("destination", plain("server name namespace")),
        ("syncPolicy", SYNC_POLICY),
        ("ignoreDifferences", IGNORE_RULE),
        ("info", PAIR),
    ],
    ..plain("sourceHydrator")
};

/// The spec as it is to be written.
pub fn tidy(spec: &Value) -> Value {
    cleaned(spec, false)
}

/// Equal for two specs that mean the same.
pub fn essence(spec: &Value) -> Value {
    cleaned(spec, true)
}

fn cleaned(spec: &Value, is_strict: bool) -> Value {
    let mut spec = spec.clone();
    if is_strict {
        drop_nulls(&mut spec)
    } else {
        drop_null_fields(&mut spec)
    }
    SPEC.clean(&mut spec, is_strict);
    spec
}

/// A null among Helm's values stays, as it removes one of the chart's defaults.
fn drop_null_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_null_fields),
        Value::Object(map) => {
            map.retain(|_, field| !field.is_null());
            map.iter_mut().filter(|(name, _)| *name != "valuesObject").for_each(|(_, field)| drop_null_fields(field));
        }
        _ => {}
    }
}

/// Gives `wanted` the live fields that we do not know, which a newer tool may have set.
pub fn carry_unknown(live: &Value, wanted: &mut Value) {
    SPEC.carry(live, wanted);
}

pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}

fn lists(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| listed == name)
}

impl Shape {
    fn part(&self, name: &str) -> Option<&Self> {
        self.parts.iter().find(|(its, _)| *its == name).map(|(_, shape)| shape)
    }

    fn clean(&self, value: &mut Value, is_strict: bool) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean(item, is_strict)),
            Value::Object(map) => map.retain(|name, field| match self.part(name) {
                Some(part) => {
                    part.clean(field, is_strict);
                    part.is_a_switch && field.is_object() || !is_zero(field)
                }
                None => !is_zero(field) || !(lists(self.plain, name) || is_strict && lists(self.loose, name)),
            }),
            _ => {}
        }
    }

    fn carry(&self, live: &Value, wanted: &mut Value) {
        match (live, wanted) {
            (Value::Object(live), Value::Object(wanted)) => self.carry_fields(live, wanted),
            (Value::Array(live), Value::Array(wanted)) => {
                let is_same = |a: &Value, b: &Value| ["repoURL", "name", "kind"].iter().all(|key| a[key] == b[key]);
                let pairs = live.iter().zip(wanted).filter(|(live, wanted)| is_same(live, wanted));
                pairs.for_each(|(live, wanted)| self.carry(live, wanted));
            }
            _ => {}
        }
    }

    fn carry_fields(&self, live: &Map<String, Value>, wanted: &mut Map<String, Value>) {
        for (name, value) in live {
            match (self.part(name), wanted.get_mut(name)) {
                (Some(part), Some(field)) => part.carry(value, field),
                (None, None) if ![self.plain, self.loose, self.exact].iter().any(|names| lists(names, name)) => {
                    wanted.insert(name.clone(), value.clone());
                }
                _ => {}
            }
        }
    }
}
