//! An Application, read from its object.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use wharf_engine::guard::Propagation;
use wharf_engine::ledger::AppId;
use wharf_manifest::{Object, ObjectKey, managers};

use crate::edition::Edition;
use crate::operation::{OperationState, Phase};
use crate::options::Options;
use crate::spec::{Automated, Source, Spec};

const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

#[derive(Clone, Debug)]
pub struct Application {
    pub object: Object,
    /// Empty if it cannot be read.
    pub spec: Spec,
    /// Why the spec cannot be read.
    pub fault: Option<String>,
    /// The object of another tool, if `object` is only made up from it. That one is the one to show and to patch.
    pub stands_for: Option<Box<Object>>,
}

impl Application {
    pub const REFRESH: &str = "argocd.argoproj.io/refresh";
    pub const APPROVAL: &str = "argocd.argoproj.io/deletion-approved";

    pub fn new(object: Object) -> Self {
        match Spec::deserialize(object.at(&["spec"])) {
            Ok(spec) => Self { object, spec, fault: None, stands_for: None },
            Err(error) => Self { object, spec: Spec::default(), fault: Some(error.to_string()), stands_for: None },
        }
    }

    pub fn name(&self) -> &str {
        self.object.name()
    }

    /// The object that is in the cluster.
    pub fn real(&self) -> &Object {
        self.stands_for.as_deref().unwrap_or(&self.object)
    }

    /// Of that object.
    pub fn key(&self) -> ObjectKey {
        self.real().key()
    }

    /// See [`Object::rest`].
    pub fn rest(&mut self) {
        self.stands_for.iter_mut().map(Box::as_mut).chain([&mut self.object]).for_each(Object::rest);
    }

    pub fn id(&self) -> AppId {
        AppId {
            created: self.object.text(&["metadata", "creationTimestamp"]).parse().unwrap_or_default(),
            uid: self.object.uid().to_owned(),
            namespace: self.object.namespace().to_owned(),
            name: self.name().to_owned(),
        }
    }

    pub fn project(&self) -> &str {
        if self.spec.project.is_empty() { "default" } else { &self.spec.project }
    }

    pub fn sources(&self) -> &[Source] {
        if self.spec.sources.is_empty() { self.spec.source.as_slice() } else { &self.spec.sources }
    }

    /// For telling later whether the spec has changed. It is a tenth of the tree's size.
    pub fn spec_text(&self) -> Arc<str> {
        self.object.at(&["spec"]).to_string().into()
    }

    /// The revisions that its status is about.
    pub fn compared(&self) -> Edition {
        Edition::read(self.object.at(&["status", "sync"]))
    }

    pub fn automated(&self) -> Option<&Automated> {
        self.spec.sync_policy.automated.as_ref().filter(|automated| automated.enabled != Some(false))
    }

    pub fn options(&self) -> Options {
        Options::of_app(&self.spec.sync_policy.sync_options)
    }

    /// The value of the refresh annotation, if somebody is waiting for it to go.
    pub fn refresh(&self) -> Option<&str> {
        self.object.annotation(Self::REFRESH)
    }

    pub fn approval(&self) -> Option<Timestamp> {
        self.object.annotation(Self::APPROVAL)?.trim().parse().ok()
    }

    pub fn operation(&self) -> Option<&Value> {
        Some(self.object.at(&["operation"])).filter(|operation| operation.is_object())
    }

    pub fn operation_state(&self) -> Option<OperationState> {
        OperationState::deserialize(self.object.at(&["status", "operationState"])).ok()
    }

    /// The state of a sync that has begun and not ended. Most apps have none, and then the record is not read.
    pub fn unfinished_operation(&self) -> Option<OperationState> {
        let phase = Phase::deserialize(self.object.at(&["status", "operationState", "phase"])).ok()?;
        if phase.is_final() { None } else { self.operation_state() }
    }

    /// How to delete its objects, if its deletion is to cascade.
    pub fn cascade(&self) -> Option<Propagation> {
        let finalizer = self.object.finalizers().find(|name| Self::is_cascade_finalizer(name))?;
        Some(if finalizer.ends_with("/background") { Propagation::Background } else { Propagation::Foreground })
    }

    pub fn is_cascade_finalizer(name: &str) -> bool {
        matches!(name.strip_prefix(CASCADE), Some("" | "/foreground" | "/background"))
    }

    /// The field manager that last set the field.
    pub fn writer_of(&self, field: &[&str]) -> Option<&str> {
        managers(&self.object).find(|entry| entry.owns(field)).map(|entry| entry.name())
    }

    /// Whether this is a later version of the same app than `other`.
    pub fn is_newer_than(&self, other: &Self) -> bool {
        let version = |app: &Self| app.object.resource_version().parse::<u128>().ok();
        match (version(self), version(other)) {
            (Some(ours), Some(theirs)) => ours > theirs,
            _ => self.object.resource_version() != other.object.resource_version(),
        }
    }
}
