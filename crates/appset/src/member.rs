//! An app that a set owns, reduced to what the set looks at.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};
use wharf_argo::{Application, Edition};
use wharf_manifest::Object;

use crate::items;
use crate::set::ApplicationSet;
use crate::shape::essence;

const METADATA: [&str; 8] =
    ["name", "namespace", "uid", "labels", "annotations", "finalizers", "ownerReferences", "deletionTimestamp"];

#[derive(Clone, Debug)]
pub struct Member {
    /// At rest, and with no status.
    object: Object,
    pub resource_version: String,
    /// Changes with all that a set may write.
    pub digest: u64,
    pub is_terminating: bool,
    pub standing: Standing,
}

/// What its status says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub sync: String,
    pub health: String,
    pub revisions: Vec<String>,
    /// The status is about the present sources and destination.
    pub is_current: bool,
    pub is_syncing: bool,
    pub is_refreshing: bool,
}

impl Member {
    pub fn of(app: &Object) -> Self {
        let present = METADATA.into_iter().map(|field| (field, app.at(&["metadata", field])));
        let metadata: Value = present.filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, it.clone())).collect();
        let (mut object, mut hasher) = (json!({"metadata": metadata, "spec": app.at(&["spec"])}), DefaultHasher::new());
        object.hash(&mut hasher);
        (object["apiVersion"], object["kind"]) = (app.api_version().into(), app.kind().into());
        let mut object = Object::new(object);
        object.rest();
        let phase = app.text(&["status", "operationState", "phase"]);
        let standing = Standing {
            sync: app.text(&["status", "sync", "status"]).to_owned(),
            health: app.text(&["status", "health", "status"]).to_owned(),
            revisions: Edition::read(app.at(&["status", "sync"])).all_revisions().to_vec(),
            is_current: subject(app.at(&["spec"])) == subject(app.at(&["status", "sync", "comparedTo"])),
            is_syncing: app.at(&["operation"]).is_object() || matches!(phase, "Running" | "Terminating"),
            is_refreshing: app.annotation(Application::REFRESH).is_some(),
        };
        let resource_version = app.resource_version().to_owned();
        Self { object, resource_version, digest: hasher.finish(), is_terminating: app.is_terminating(), standing }
    }

    pub fn name(&self) -> &str {
        self.object.name()
    }

    pub fn uid(&self) -> &str {
        self.object.uid()
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.object.label(key)
    }

    /// A copy to read, so that this one goes on resting.
    pub fn object(&self) -> Object {
        self.object.clone()
    }

    pub fn app(&self) -> Application {
        Application::new(self.object())
    }

    /// Whether this is a later version than `other`, or a later app of the same name.
    pub fn is_newer_than(&self, other: &Self) -> bool {
        let version = |member: &Self| member.resource_version.parse::<u128>().ok();
        version(self).zip(version(other)).is_some_and(|(ours, theirs)| ours > theirs)
    }

    /// Makes a merge patch hold for this version only.
    pub fn conditional(&self, patch: Value) -> Value {
        let mut patch = Object::new(patch);
        patch.set(&["metadata", "resourceVersion"], self.resource_version.as_str());
        patch.into_json()
    }

    /// Adds to a merge patch what makes the app the set's.
    pub fn patch_to_adopt(&self, set: &ApplicationSet, patch: Value) -> Value {
        let (object, mut patch) = (self.object(), Object::new(patch));
        let others = object.items(&["metadata", "ownerReferences"]).iter().filter(|it| it["uid"] != set.object.uid());
        patch.set(&["metadata", "ownerReferences"], others.cloned().chain([set.owner_reference()]).collect::<Value>());
        patch.into_json()
    }

    /// The patch by which it outlives its set.
    pub fn patch_to_disown(&self, set_uid: &str) -> Value {
        let object = self.object();
        let rest = object.items(&["metadata", "ownerReferences"]).iter().filter(|owner| owner["uid"] != set_uid);
        self.conditional(json!({"metadata": {"ownerReferences": rest.collect::<Vec<_>>()}}))
    }

    /// The patch by which its deletion leaves its objects behind, if it would not already.
    pub fn patch_to_spare_objects(&self) -> Option<Value> {
        let object = self.object();
        let rest: Vec<&str> = object.finalizers().filter(|name| !Application::is_cascade_finalizer(name)).collect();
        (rest.len() < object.finalizers().count()).then(|| self.conditional(json!({"metadata": {"finalizers": rest}})))
    }
}

/// What a comparison is about. A status hides the credentials in an address.
fn subject(spec: &Value) -> Value {
    let shown = |source: &Value| {
        let mut source = source.clone();
        if let Some(Value::String(url)) = source.get_mut("repoURL") {
            *url = wharf_source::display_url(url);
        }
        source
    };
    let (field, sources) = match items(&spec["sources"]) {
        [] => ("source", shown(&spec["source"])),
        sources => ("sources", sources.iter().map(shown).collect()),
    };
    essence(&json!({field: sources, "destination": spec["destination"]}))
}
