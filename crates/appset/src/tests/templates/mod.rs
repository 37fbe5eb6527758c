//! Our results against those of the real Argo CD.

use serde_json::{Value, json};
use wharf_argo::SECRET_TYPE;
use wharf_manifest::{Object, yaml};
use wharf_testbed::{ArgocdServer, ControlPlane, objects};

use super::{World, secret, set_of};
use crate::{Cluster, items};

struct Case {
    about: String,
    spec: Value,
    /// Whether the result is that of one text, rather than whole apps.
    is_text: bool,
    /// Null is a failure.
    recorded: Value,
    /// Where we differ on purpose.
    ours: Option<Value>,
}

impl Case {
    fn result(&self, apps: Option<Vec<Value>>) -> Value {
        match apps {
            None => Value::Null,
            Some(apps) if self.is_text => apps[0]["spec"]["info"][0]["value"].as_str().unwrap_or_default().into(),
            Some(apps) => apps.into_iter().map(comparable).collect(),
        }
    }

    fn our_result(&self) -> Value {
        let world = World { clusters: vec![Cluster::of(&cluster())], ..World::default() };
        self.result(
            world.apps(&set_of(self.spec.clone())).ok().map(|it| it.into_iter().map(Object::into_json).collect()),
        )
    }
}

/// Without the namespace, which the `argocd` program does not send, and the empty maps that Go's types add.
fn comparable(app: Value) -> Value {
    let mut app = Object::new(app);
    for path in ["apiVersion", "kind", "status", "metadata.namespace"] {
        app.remove(&path.split('.').collect::<Vec<_>>());
    }
    for path in [["spec", "destination"], ["operation", "initiatedBy"], ["operation", "retry"]] {
        if *app.at(&path) == json!({}) {
            app.remove(&path);
        }
    }
    app.into_json()
}

fn cluster() -> Object {
    let data = json!({"name": "East_1", "server": "https://east.invalid"});
    let mut secret = secret(json!({SECRET_TYPE: "cluster", "stage": "prod"}), data);
    secret.set(&["metadata", "annotations", "team"], "shop");
    secret
}

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for section in items(&yaml::parse(include_str!("texts.yaml")).unwrap()) {
        cases.extend(items(&section["cases"]).iter().map(|row| {
            let mut spec = section["spec"].clone();
            let info = json!([{"name": "result", "value": row[0]}]);
            spec["template"] = json!({"metadata": {"name": "a"}, "spec": {"project": "default", "info": info}});
            let about = format!("{}: {}", section["about"], row[0]);
            Case { about, spec, is_text: true, recorded: row[1].clone(), ours: row.get(2).cloned() }
        }));
    }
    let sets = yaml::parse(include_str!("sets.yaml")).unwrap();
    cases.extend(items(&sets["cases"]).iter().map(|case| {
        let mut spec = sets["base"].as_object().unwrap().clone();
        crate::params::overlay(&mut spec, case["spec"].as_object().unwrap());
        let (recorded, ours) = (case["apps"].clone(), case.get("ours").cloned());
        Case { about: case["about"].to_string(), spec: spec.into(), is_text: false, recorded, ours }
    }));
    cases
}

#[test]
fn we_give_the_recorded_results() {
    let (cases, mut wrong) = (cases(), Vec::new());
    for case in &cases {
        assert_ne!(case.ours.as_ref(), Some(&case.recorded), "{} is no difference", case.about);
        let (result, expected) = (case.our_result(), case.ours.as_ref().unwrap_or(&case.recorded));
        if result != *expected {
            wrong.push(format!("{}\n  gives {result}\n  and not {expected}", case.about));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(cases.len() >= 500);
}

#[test]
#[ignore = "starts the real Argo CD's server, and runs the argocd program once for each case"]
fn argocd_gives_the_recorded_results() {
    let plane = ControlPlane::start().unwrap();
    plane.client().ensure_namespace("cd").unwrap();
    plane.client().create(&objects::object("v1", "Secret", "cd", "s", cluster().into_json())).unwrap();
    let server = ArgocdServer::start(&plane, "cd").unwrap();
    let (argocd, file) = (server.cli().unwrap(), plane.folder().join("set.json"));
    let generate = |case: &Case| {
        let set = objects::object("argoproj.io/v1alpha1", "ApplicationSet", "cd", "fleet", json!({"spec": case.spec}));
        std::fs::write(&file, set.to_string()).unwrap();
        let output = argocd.output(&["appset", "generate", file.to_str().unwrap(), "-o", "json"]).unwrap();
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let is_of_the_set =
                ["unable to generate Applications", "unrecognized option"].map(|it| complaint.contains(it));
            assert!(is_of_the_set.contains(&true), "{}: {complaint}", case.about);
            return None;
        }
        match serde_json::from_slice(&output.stdout).unwrap() {
            Value::Array(apps) => Some(apps),
            app => Some(vec![app]),
        }
    };

    let (cases, mut same, mut wrong) = (cases(), 0, Vec::new());
    for case in &cases {
        let result = case.result(generate(case));
        same += usize::from(case.ours.is_none() && result == case.our_result());
        if result != case.recorded {
            wrong.push(format!("{}\n  gives {result}\n  and not {}", case.about, case.recorded));
        }
    }
    let count = cases.iter().filter(|case| case.ours.is_none()).count();
    println!("{same} of {count} results are the same; {} more differ on purpose", cases.len() - count);
    assert!(wrong.is_empty() && same == count, "{}", wrong.join("\n"));
}
