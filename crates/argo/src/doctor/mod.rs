//! What is wrong with an installation of Argo CD, and what would stand in the way of a takeover.
//!
//! Nothing is rendered, so what Git declares is known only from the status and the field owners that Argo CD left.

mod access;
mod census;
mod claims;
mod itself;
mod protections;
mod prunes;
mod sets;
mod shared;
#[cfg(test)]
pub(crate) mod tests;
mod unsupported;
mod workarounds;

use std::collections::BTreeSet;

use serde::Serialize;
use wharf_manifest::{GroupKind, Object, ObjectKey};

pub use self::census::{Census, Interest};
pub(crate) use self::protections::unheeded_protections;
pub(crate) use self::prunes::{holds_data, maker, prune_option};
pub use self::sets::{SetReview, generators, unsupported_generators};

use crate::admission::{Rules, targets_this_cluster};
use crate::application::Application;
use crate::handover::is_ours;
use crate::settings::{CONFIG_MAP, Settings};

/// All that the doctor looks at.
#[derive(Debug, Default)]
pub struct Setup {
    /// The controller's.
    pub namespace: String,
    pub settings: Settings,
    /// Those in other namespaces too.
    pub apps: Vec<Application>,
    /// None if what they come from may not be read.
    pub rules: Option<Rules>,
    pub application_sets: Vec<SetReview>,
    /// The Deployments of Argo CD's own controller for sets.
    pub set_controllers: Vec<ObjectKey>,
    /// What is wrong with `argocd-rbac-cm`.
    pub policy_faults: Vec<String>,
    pub served: BTreeSet<GroupKind>,
    pub census: Census,
}

/// Worst first. The names are a public format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Check {
    WouldPrune,
    UnheededProtection,
    LimitWouldBeLost,
    ClaimWouldFail,
    SharedObject,
    Unsupported,
    FirstSyncFails,
    FirstSyncDeletes,
    FirstSyncChanges,
    FluxMustStop,
    StaysWithFlux,
    WorksDifferently,
    Workaround,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something can be lost.
    Danger,
    /// Something fails, now or after a takeover.
    Warning,
    Note,
}

impl Check {
    pub fn severity(self) -> Severity {
        match self {
            Self::WouldPrune | Self::UnheededProtection => Severity::Danger,
            Self::ClaimWouldFail | Self::SharedObject | Self::Unsupported => Severity::Warning,
            Self::LimitWouldBeLost | Self::FirstSyncFails | Self::FirstSyncDeletes => Severity::Warning,
            Self::FirstSyncChanges | Self::FluxMustStop | Self::StaysWithFlux => Severity::Note,
            Self::WorksDifferently | Self::Workaround => Severity::Note,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::WouldPrune => "Argo CD would prune objects that it never applied",
            Self::UnheededProtection => "Protections that Argo CD does not honour as spelt",
            Self::ClaimWouldFail => "Claims whose next sync would fail",
            Self::SharedObject => "Objects that apps fight over",
            Self::Unsupported => "What Wharfinger does not support",
            Self::LimitWouldBeLost => "Limits on tenants that Flux has and Wharfinger lacks",
            Self::FirstSyncFails => "What Wharfinger's first sync would fail on",
            Self::FirstSyncDeletes => "What Wharfinger's first sync would delete",
            Self::FirstSyncChanges => "What Wharfinger's first sync would change",
            Self::FluxMustStop => "Flux's controllers, and what would start them again",
            Self::StaysWithFlux => "What a controller of Flux can stay for",
            Self::WorksDifferently => "Settings that work differently under Wharfinger",
            Self::Workaround => "Workarounds that you can drop after a takeover",
        }
    }

    pub fn finds(self, object: ObjectKey, problem: impl ToString, cure: impl ToString) -> Finding {
        let (problem, cure) = (problem.to_string(), cure.to_string());
        Finding {
            check: self,
            severity: self.severity(),
            object,
            apps: Vec::new(),
            holds_data: false,
            restarts_pods: false,
            problem,
            cure,
        }
    }
}

/// Its JSON is a public format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub check: Check,
    pub severity: Severity,
    pub object: ObjectKey,
    /// The apps that it concerns. None for a setting that they all share.
    pub apps: Vec<String>,
    pub holds_data: bool,
    /// Whether the cure would.
    pub restarts_pods: bool,
    pub problem: String,
    /// It names no object, so that findings can share one.
    pub cure: String,
}

impl Finding {
    fn within(mut self, app: &Application) -> Self {
        self.apps.push(app.name().to_owned());
        self
    }
}

/// Worst first.
pub fn examine(setup: &Setup) -> Vec<Finding> {
    let mut findings = shared::findings(&setup.apps);
    findings.extend(unsupported::of_installation(setup));
    findings.extend(sets::findings(setup));
    findings.extend(access::findings(setup));
    findings.extend(workarounds::of_installation(setup));
    for app in &setup.apps {
        findings.extend(unsupported::of_app(app, setup));
        findings.extend(workarounds::of_app(app, setup));
        findings.extend(itself::findings(app, setup));
        // What Argo CD would do to an app that it no longer runs is for `wharf handback` to say.
        if !is_ours(app) {
            findings.extend(protections::findings(app, setup));
            if targets_this_cluster(app) {
                findings.extend(prunes::findings(app, setup));
                findings.extend(claims::findings(app, &setup.census));
            }
        }
    }
    in_order(findings)
}

/// Worst first, and those that share a cure together.
pub fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_cached_key(|found| (found.check, found.cure.clone(), !found.holds_data, found.object.clone()));
    findings.dedup();
    findings
}

impl Setup {
    fn settings_key(&self) -> ObjectKey {
        ObjectKey::new("", "ConfigMap", &self.namespace, CONFIG_MAP)
    }

    /// The name that stands for the app in tracking marks.
    fn mark_of(&self, app: &Application) -> String {
        match app.object.namespace() {
            home if home == self.namespace => app.name().to_owned(),
            other => format!("{other}_{}", app.name()),
        }
    }

    /// The live objects that the app lists, or that carry its mark.
    fn objects_of(&self, app: &Application) -> Vec<&Object> {
        if !targets_this_cluster(app) {
            return Vec::new();
        }
        let mut keys = crate::takeover::listed(app);
        keys.extend(self.census.marked(&self.mark_of(app)).map(Object::key));
        keys.iter().filter_map(|key| self.census.get(key)).collect()
    }
}
