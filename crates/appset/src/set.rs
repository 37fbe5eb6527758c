//! An ApplicationSet, read from its object.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wharf_argo::spec::Fields;
use wharf_argo::{Application, GROUP, VERSION};
use wharf_manifest::{Object, drop_nulls};

use crate::question::Feed;
use crate::spec::Spec;
use crate::status::{Condition, ERROR, UP_TO_DATE};
use crate::{FINALIZER, KIND, items, read};

#[derive(Clone, Debug)]
pub struct ApplicationSet {
    pub object: Object,
    /// Empty if it cannot be read.
    pub spec: Spec,
    /// Why the spec cannot be read.
    pub fault: Option<String>,
}

impl ApplicationSet {
    pub const REFRESH: &str = "argocd.argoproj.io/application-set-refresh";

    pub fn new(object: Object) -> Self {
        // A null in a list's element is a parameter like any other.
        let mut spec = object.at(&["spec"]).as_object().cloned().unwrap_or_default();
        spec.retain(|_, value| !value.is_null());
        spec.iter_mut().filter(|(name, _)| *name != "generators").for_each(|(_, value)| drop_nulls(value));
        match read(&spec.into()) {
            Ok(spec) => Self { object, spec, fault: None },
            Err(fault) => Self { object, spec: Spec::default(), fault: Some(fault) },
        }
    }

    pub fn name(&self) -> &str {
        self.object.name()
    }

    /// That of its template, as it is written: it may hold parameters.
    pub fn project(&self) -> &str {
        self.object.text(&["spec", "template", "spec", "project"])
    }

    /// The project, unless parameters decide it.
    pub fn fixed_project(&self) -> Option<&str> {
        Some(self.project()).filter(|project| !project.is_empty() && !project.contains("{{"))
    }

    /// Every project that its apps may get, as written: a generator's own template can name another.
    pub fn projects(&self) -> BTreeSet<&str> {
        let bodies = self.object.items(&["spec", "generators"]).iter().filter_map(Value::as_object).flatten();
        let others = bodies.filter_map(|(_, body)| body["template"]["spec"]["project"].as_str());
        others.filter(|project| !project.is_empty()).chain([self.project()]).collect()
    }

    pub fn conditions(&self) -> Vec<Condition> {
        self.object.items(&["status", "conditions"]).iter().filter_map(|it| read(it).ok()).collect()
    }

    /// What its status says has gone wrong.
    pub fn error(&self) -> Option<String> {
        self.conditions().into_iter().find(|it| it.r#type == ERROR && it.is_true()).map(|it| it.message)
    }

    pub fn owns(&self, app: &Application) -> bool {
        app.object.namespace() == self.object.namespace()
            && Self::owner_of(&app.object).is_some_and(|uid| uid == self.object.uid())
    }

    /// The UID of the set that controls an app.
    pub fn owner_of(app: &Object) -> Option<&str> {
        let is_a_set = |owner: &&Value| {
            let group = owner["apiVersion"].as_str().and_then(|version| version.split('/').next());
            owner["controller"] == true && owner["kind"] == KIND && group == Some(GROUP)
        };
        app.items(&["metadata", "ownerReferences"]).iter().find(is_a_set)?["uid"].as_str().filter(|uid| !uid.is_empty())
    }

    pub(crate) fn owner_reference(&self) -> Value {
        json!({
            "apiVersion": format!("{GROUP}/{VERSION}"), "kind": KIND, "name": self.name(), "uid": self.object.uid(),
            "controller": true, "blockOwnerDeletion": true,
        })
    }

    /// Whether somebody is waiting for the refresh annotation to go.
    pub fn wants_refresh(&self) -> bool {
        self.object.annotation(Self::REFRESH).is_some()
    }

    /// Asks whichever replica runs it to ask its generators again. A refresh that is under way may have asked them
    /// already, so the value changes.
    pub fn patch_to_refresh(&self) -> Value {
        let value = if self.wants_refresh() { self.object.resource_version() } else { "true" };
        json!({"metadata": {"annotations": {Self::REFRESH: value}}})
    }

    pub fn patch_to_finish_refresh(&self) -> Value {
        self.patch_of(json!({"annotations": {Self::REFRESH: null}}))
    }

    /// The patch by which it gains or loses the finalizer that waits for us, if it needs one.
    pub fn patch_to_hold(&self, is_held: bool) -> Option<Value> {
        let others = self.object.finalizers().filter(|name| *name != FINALIZER);
        let finalizers: Vec<&str> = others.chain(is_held.then_some(FINALIZER)).collect();
        (self.object.finalizers().any(|name| name == FINALIZER) != is_held)
            .then(|| self.patch_of(json!({"finalizers": finalizers})))
    }

    /// Whether no app that it generates has the cascading finalizer. One that it made earlier may have.
    pub fn spares_objects(&self) -> bool {
        self.spec.sync_policy.preserve_resources_on_deletion
            && !self.object.at(&["spec"]).to_string().contains("finalizers")
    }

    /// Whether it is being deleted by somebody who wants its apps to stay.
    pub fn orphans_its_apps(&self) -> bool {
        self.object.finalizers().any(|name| name == "orphan")
    }

    fn patch_of(&self, mut metadata: Value) -> Value {
        metadata["resourceVersion"] = self.object.resource_version().into();
        json!({"metadata": metadata})
    }

    /// Each generator's kind and fields, and whether it is inside another.
    pub(crate) fn all_generators(&self) -> Vec<(&str, &Value, bool)> {
        let mut ahead: Vec<(&Fields, bool)> = self.spec.generators.iter().flatten().map(|it| (it, false)).collect();
        let mut all = Vec::new();
        while let Some((generator, is_nested)) = ahead.pop() {
            for (kind, body) in generator {
                all.push((kind.as_str(), body, is_nested));
                ahead.extend(items(&body["generators"]).iter().filter_map(|child| Some((child.as_object()?, true))));
            }
        }
        all
    }

    /// What its generators follow, as written: parameters are not filled in.
    pub fn feeds(&self) -> Vec<Feed> {
        let feed = |(kind, body, _): (&str, &Value, bool)| {
            let text = |field: &str| body[field].as_str().unwrap_or_default().to_owned();
            match kind {
                "git" => Some(Feed::Git { url: text("repoURL"), revision: text("revision") }),
                "pullRequest" => Feed::of_pull_requests(body),
                _ => None,
            }
        };
        self.all_generators().into_iter().filter_map(feed).collect()
    }

    /// The `api` of each generator that has one, as written.
    pub fn forge_apis(&self) -> Vec<String> {
        let providers = self.all_generators().into_iter().flat_map(|(_, body, _)| [&body["github"], &body["gitlab"]]);
        providers.filter_map(|provider| provider["api"].as_str()).map(str::to_owned).collect()
    }

    pub fn summary(&self) -> Summary {
        let condition = self.conditions().into_iter().find(|it| it.r#type == UP_TO_DATE);
        Summary {
            namespace: self.object.namespace().to_owned(),
            name: self.name().to_owned(),
            reason: condition.map_or_else(|| "Unknown".to_owned(), |it| it.reason),
            apps: self.object.at(&["status", "resourcesCount"]).as_u64().unwrap_or_default(),
        }
    }
}

/// What the metrics say of a set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    /// That of its condition ResourcesUpToDate.
    pub reason: String,
    pub apps: u64,
}
