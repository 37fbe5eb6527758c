//! An app of ten objects, as it is after its first sync.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use wharf_argo::declare::{Context, Declared, declare};
use wharf_argo::status::{self, Compared, Update};
use wharf_argo::{Application, Edition, IN_CLUSTER_SERVER, MANAGER, Settings};
use wharf_engine::compare::{Answers, Comparison, Matches, Question, Subject, compare};
use wharf_engine::desired::Desired;
use wharf_engine::digest::Digester;
use wharf_engine::guard::Circumstances;
use wharf_engine::ledger::{Adoption, Ledger};
use wharf_engine::observed::{Observed, Record, Sight};
use wharf_engine::plan::{Plan, SyncStatus, plan};
use wharf_manifest::{FieldSet, Object, yaml};
use wharf_source::{Document, Rendered, Tool};

pub const MANIFESTS: &[u8] = include_bytes!("service.yaml");
pub const NOW: Timestamp = Timestamp::UNIX_EPOCH;

pub struct Synced {
    pub app: Application,
    pub settings: Settings,
    pub digester: Digester,
    pub rendered: Rendered,
    pub declared: Declared,
    /// In the order of the declared objects.
    pub live: Vec<Object>,
    pub observed: Observed,
    pub ledger: Ledger,
}

impl Synced {
    pub fn new() -> Self {
        let document = |it: yaml::Located| Document { object: it.object, file: "web.yaml".into(), line: Some(it.line) };
        let documents = yaml::read_objects(MANIFESTS).0.into_iter().map(document).collect();
        let mut it = Self {
            app: application(),
            settings: Settings::default().at("argocd"),
            digester: Digester::new([7; 64]),
            rendered: Rendered::new(Tool::Directory, documents),
            declared: Declared::default(),
            live: Vec::new(),
            observed: Observed::default(),
            ledger: Ledger::new(application().id(), "cluster"),
        };
        it.declared = it.declare();
        for (key, desired) in &it.declared.declaration.objects {
            let live = applied(desired);
            it.observed.live.insert(key.clone(), Sight::Present(Arc::new(Record::of(&live, &it.digester))));
            it.observed.comparisons.insert(key.clone(), Ok(Arc::new(compare_unchanged(desired, &live))));
            it.live.push(live);
        }
        it.ledger.observe(&it.declared.declaration, &it.observed, Adoption::OnSight, NOW);
        let plan = it.plan();
        assert_eq!((plan.status(), it.ledger.entries().len()), (SyncStatus::Synced, 10));
        let patch = it.patch(&plan, "first").expect("a new app has a status to write");
        for (field, value) in patch["status"].as_object().into_iter().flatten() {
            it.app.object.set(&["status", field], value.clone());
        }
        assert_eq!(it.patch(&plan, "first"), None);
        it
    }

    pub fn declare(&self) -> Declared {
        let context = Context {
            app: &self.app,
            settings: &self.settings,
            options: &self.app.options(),
            earlier_marks: &BTreeSet::new(),
            digester: &self.digester,
            is_namespaced: &|_| Some(true),
        };
        declare(&self.rendered, &context).expect("the manifests are sound")
    }

    pub fn plan(&self) -> Plan {
        plan(&self.declared.declaration, &self.ledger, &self.observed, &Circumstances::default())
    }

    pub fn patch(&self, plan: &Plan, revision: &str) -> Option<Value> {
        let edition = Edition { revision: revision.to_owned(), ..Edition::default() };
        let rendered = Some((&edition, &[Some(Tool::Directory)][..]));
        let compared = Compared { plan, declared: &self.declared, rendered, version_of: &|_| String::new() };
        status::patch(&self.app, &Update { home: "argocd", compared: Some(compared), ..Update::default() }, NOW)
    }
}

/// Every dry run is answered with the live object.
pub fn compare_unchanged(desired: &Desired, live: &Object) -> Comparison {
    let (remembered, jq_matches) = (&FieldSet::default(), &Matches::default());
    let mut answers = Answers::default();
    loop {
        match compare(&Subject { desired, live: Some(live), remembered, jq_matches }, &answers) {
            Ok(comparison) => return comparison,
            Err(Question::DryRun(request)) => answers.dry_runs.push((request, Ok(live.clone()))),
            Err(Question::Autoscaled) => answers.autoscaled = Some(false),
        }
    }
}

fn application() -> Application {
    let source = json!({"repoURL": "https://example.com/shop.git", "path": "web", "targetRevision": "main"});
    let destination = json!({"server": IN_CLUSTER_SERVER, "namespace": "shop"});
    let deployed = |id| json!({"id": id, "revision": "first", "source": source, "deployedAt": NOW});
    let state = json!({
        "operation": {"sync": {"revision": "first"}, "initiatedBy": {"automated": true}},
        "phase": "Succeeded", "startedAt": NOW, "finishedAt": NOW, "syncResult": {"revision": "first", "source": source},
    });
    Application::new(Object::new(json!({
        "metadata": {"namespace": "argocd", "name": "web", "uid": "app", "resourceVersion": "1"},
        "spec": {"source": source, "destination": destination, "syncPolicy": {"automated": {"prune": true}}},
        "status": {"history": Vec::from_iter((0..10).map(deployed)), "operationState": state},
    })))
}

fn applied(desired: &Desired) -> Object {
    let mut live = desired.body.clone();
    let mut fields = Object::new(fields_of(live.json()));
    for identity in ["f:apiVersion", "f:kind", "f:metadata"] {
        fields.remove(&[identity]);
    }
    live.set(&["metadata", "managedFields"], json!([{"manager": MANAGER, "operation": "Apply", "fieldsV1": fields}]));
    live.set(&["metadata", "uid"], desired.key.to_string());
    live
}

/// Lists are keyed where their items have names.
fn fields_of(value: &Value) -> Value {
    let item = |item: &Value| {
        let (name, mut fields) = (item.get("name")?, fields_of(item));
        fields["."] = json!({});
        Some((format!("k:{}", json!({"name": name})), fields))
    };
    Value::Object(match value {
        Value::Object(map) => map.iter().map(|(name, field)| (format!("f:{name}"), fields_of(field))).collect(),
        Value::Array(items) => items.iter().filter_map(item).collect(),
        _ => Map::new(),
    })
}
