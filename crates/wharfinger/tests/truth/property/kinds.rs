//! The objects of a history, and the edits that can be made to each.

use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};

use crate::support::service;

/// A place, with list items written as `key=value`, and what may stand there. Null is absence.
pub type Slot = (String, Vec<Value>);

pub struct Kind {
    pub base: Value,
    pub slots: Vec<Slot>,
}

/// Its lists and maps are of each sort that a schema can ask for.
pub fn definition() -> Value {
    let text = json!({"type": "string"});
    let item = json!({"type": "object", "required": ["name"], "properties": {"name": text, "a": text, "b": text}});
    let properties = json!({
        "size": {"type": "integer", "default": 1},
        "args": {"type": "array", "items": text},
        "parts": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
        "selector": {"type": "object", "additionalProperties": text, "x-kubernetes-map-type": "atomic"},
        "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        "fixed": text,
    });
    let mut definition = objects::definition("example.com", "Widget");
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    definition
}

pub fn all(namespace: &str) -> Vec<Kind> {
    let two = json!(["one", "two"]);
    let encoded = json!(["b25l", "dHdv"]);
    let rule = |verb: &str| json!({"apiGroups": [""], "resources": ["pods"], "verbs": [verb]});
    let ports = json!({"ports": [{"name": "http", "port": 80}]});
    vec![
        kind(objects::config_map(namespace, "it", Value::Null), json!({"data/a": two, "data/b": two, "data/c": two})),
        kind(
            objects::secret(namespace, "it", Value::Null),
            json!({"data/a": encoded, "data/b": encoded, "stringData/b": two, "stringData/c": two}),
        ),
        kind(objects::deployment(namespace, "it"), deployment_slots()),
        kind(
            service(namespace, "it", ports),
            json!({
                "spec/type": ["NodePort", "ClusterIP"],
                "spec/selector": [{"app": "one"}, {"app": "two", "tier": "web"}],
                "spec/sessionAffinity": ["ClientIP"],
                "spec/ports/port=80/targetPort": [8080, "web"],
                "spec/ports/port=443": [{"name": "https"}, {"name": "tls", "targetPort": 8443}],
                "spec/ports/port=9090": [{"name": "metrics"}],
            }),
        ),
        kind(
            merged(objects::claim(namespace, "it"), json!({"spec": {"storageClassName": "slow"}})),
            json!({"spec/storageClassName": ["slow"], "spec/volumeMode": ["Filesystem"]}),
        ),
        kind(
            objects::object("rbac.authorization.k8s.io/v1", "Role", namespace, "it", json!({})),
            json!({"rules": [[rule("get")], [rule("list"), rule("get")]]}),
        ),
        kind(
            objects::object("example.com/v1", "Widget", namespace, "it", json!({"spec": {"fixed": "yes"}})),
            json!({
                "spec/size": [2, 3],
                "spec/args": [["a"], ["b", "a"]],
                "spec/parts/name=x": [{"a": "1"}, {"a": "2", "b": "1"}],
                "spec/parts/name=y": [{"b": "1"}],
                "spec/selector": [{"a": "1"}, {"b": "2"}],
                "spec/values/deep/a": two,
                "spec/values/deep/b": two,
            }),
        ),
    ]
}

fn deployment_slots() -> Value {
    let two = json!(["one", "two"]);
    let reference = json!({"valueFrom": {"configMapKeyRef": {"name": "it", "key": "a"}}});
    json!({
        "spec/replicas": [0, 2],
        "spec/strategy": [{"type": "Recreate"}, {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}}],
        "spec/template/metadata/annotations/note": two,
        "POD/containers/name=main/args": [["a"], ["b", "a"]],
        "POD/containers/name=main/env/name=A": [{"value": "one"}, {"value": "two"}, reference],
        "POD/containers/name=main/env/name=B": [{"value": "one"}, {"value": "two"}],
        "POD/containers/name=main/ports/containerPort=80": [{"name": "http"}, {"name": "web"}],
        "POD/containers/name=main/ports/containerPort=53": [{"name": "dns", "protocol": "UDP"}],
        "POD/containers/name=main/resources/limits/cpu": ["1", "500m"],
        "POD/containers/name=side": [{"image": "one"}, {"image": "two", "env": [{"name": "C", "value": "one"}]}],
        "POD/volumes/name=scratch": [{"emptyDir": {"medium": "Memory"}}, {"configMap": {"name": "it"}}],
        "POD/nodeSelector": [{"zone": "a"}, {"disk": "ssd"}],
    })
}

fn kind(base: Value, slots: Value) -> Kind {
    let two = json!(["one", "two"]);
    let slots = merged(slots, json!({"metadata/labels/a": two, "metadata/annotations/b": two}));
    let slot = |(place, values): (&String, &Value)| {
        (place.replace("POD", "spec/template/spec"), [objects::items(values), &[Value::Null]].concat())
    };
    Kind { base, slots: slots.as_object().into_iter().flatten().map(slot).collect() }
}

/// Sets or, with null, removes the value at `place`. What that leaves empty goes too.
pub fn put(parent: &mut Value, place: &str, value: &Value) {
    let (step, rest) = place.split_once('/').map_or((place, None), |(step, rest)| (step, Some(rest)));
    let change = |child: &mut Value| match rest {
        Some(rest) => put(child, rest, value),
        None => *child = value.clone(),
    };
    if let Some((key, name)) = step.split_once('=') {
        let name = name.parse::<u16>().map_or_else(|_| name.into(), Value::from);
        let mut items = objects::items(parent).to_vec();
        let index = items.iter().position(|item| item[key] == name).unwrap_or(items.len());
        let mut item = if index < items.len() { items.remove(index) } else { Value::Null };
        change(&mut item);
        if !item.is_null() {
            item[key] = name;
            items.insert(index, item);
        }
        *parent = if items.is_empty() { Value::Null } else { items.into() };
    } else {
        let mut map = parent.as_object().cloned().unwrap_or_default();
        change(map.entry(step).or_insert(Value::Null));
        map.retain(|_, field| !field.is_null());
        *parent = if map.is_empty() { Value::Null } else { map.into() };
    }
}
