//! Lineage, from objects to edges.
#![allow(clippy::unwrap_used, clippy::panic)]

mod any_input;
mod graph;
mod rules;

use std::sync::Arc;

use serde_json::{Value, json};
use wharf_engine::lineage::{Context, Evidence, Graph, Node, NodeId, Rules};
use wharf_manifest::{Object, yaml};

fn rules(extra: &str) -> Arc<Rules> {
    Arc::new(Rules::new(Context { home: "argocd".into(), mark_label: Some("instance".into()) }, [("mine", extra)]))
}

fn list(text: &str) -> Vec<Value> {
    yaml::parse(text).unwrap().as_array().unwrap().clone()
}

/// From the short form that `fixtures.yaml` describes.
fn object(short: &Value) -> Object {
    let words: Vec<&str> = short["is"].as_str().unwrap().split(' ').collect();
    let (namespace, name) = words[2].split_once('/').unwrap_or(("", words[2]));
    let owners = short["owners"].as_array().into_iter().flatten();
    let owners: Vec<Value> =
        owners.map(|uid| json!({"apiVersion": "v1", "kind": "Owner", "name": uid, "uid": uid})).collect();
    let mut object = Object::new(short.clone());
    object.set(&["apiVersion"], words[0]);
    object.set(&["kind"], words[1]);
    let metadata = json!({
        "namespace": namespace, "name": name, "uid": name, "ownerReferences": owners, "labels": short["labels"],
        "annotations": short["annotations"], "managedFields": [{"manager": short["manager"]}],
    });
    object.set(&["metadata"], metadata);
    object
}

fn graph_of(shorts: &[Value], rules: Arc<Rules>) -> Graph {
    let objects: Vec<Object> = shorts.iter().map(object).collect();
    let nodes = objects.iter().map(|object| Arc::new(Node::of(object, &rules))).collect();
    Graph::new(nodes, rules, |node| {
        Some(objects.iter().find(|object| object.key() == node.key)?.at(&["app"]).as_str()?.into())
    })
}

fn name(graph: &Graph, id: NodeId) -> &str {
    &graph.node(id).key.name
}

/// Those that rules found, as `rule: child < Kind parent`.
fn edges(graph: &Graph) -> Vec<String> {
    let all = graph.ids().flat_map(|id| graph.parents(id).iter().map(move |edge| (id, edge)));
    let by_rule = all.filter(|(_, edge)| matches!(edge.evidence, Evidence::Rule(_)));
    let mut edges: Vec<String> = by_rule
        .map(|(id, edge)| {
            let parent = &graph.node(edge.parent).key;
            format!("{}: {} < {} {}", edge.evidence.name(), name(graph, id), parent.kind, parent.name)
        })
        .collect();
    edges.sort();
    edges
}
