//! From the spec, the status and Helm's storage to the next thing to do.

use serde_json::Value;
use wharf_manifest::{Object, ObjectKey};
use wharf_source::release::Release;

use super::status::{BARRED, RELEASED, REMEDIATED, TEST_SUCCESS};
use super::unknown::unknown_field;
use super::{Ignores, Snapshot, Spec, Status, Wanted, digest};
use crate::marks::app_named_by;
use crate::{Failure, Kind, REQUESTED_AT, Truth};

const FORCE_AT: &str = "reconcile.fluxcd.io/forceAt";
const RESET_AT: &str = "reconcile.fluxcd.io/resetAt";
const LONGEST_NAME: usize = 53;
/// In place of the post-renderers' digest, while only a render can tell what the revision was made from.
const UNKNOWN: &str = "unknown";

/// What Helm's storage holds under the release's name.
#[derive(Clone, Copy, Default)]
pub struct Storage<'a> {
    /// The newest revision's JSON.
    pub latest: Option<&'a Value>,
    /// That of the one before it, if it was the newest when an action began.
    pub former: Option<&'a Value>,
    pub versions: &'a [u64],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Marks a revision as failed that a run has left pending.
    Unlock,
    Install,
    Upgrade,
    Test,
    Rollback(u64),
    /// As the remedy for a failure.
    Remove,
    Uninstall,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Rest,
    /// Render the chart, and tell [`Course::compared`] whether that gives the stored manifest.
    Compare,
    Run(Action),
    /// Nothing can be done. If the failure is final, only a change or a person's request can help.
    Stall(Failure),
}

#[derive(Debug)]
pub struct Course {
    pub spec: Spec,
    pub status: Status,
    pub ignores: Ignores,
    /// What Helm calls the release.
    pub name: String,
    /// Where its objects go.
    pub namespace: String,
    pub storage_namespace: String,
    app: ObjectKey,
    generation: i64,
    /// Of the post-renderers and the common metadata.
    pub(super) digests: (String, String),
    pub(super) force: Option<String>,
    reset: Option<String>,
    /// The render is not the stored manifest.
    pub(super) differs: bool,
}

impl Course {
    /// `status` is the object's, or a newer one that could not be stored yet.
    pub fn new(object: &Object, status: Status) -> Result<Self, Failure> {
        let spec: Spec = crate::spec_of(object).map_err(|error| Failure::stalled("InvalidSpec", error))?;
        if let Some(field) = unknown_field(object.at(&["spec"])) {
            let message = format!("{field} is of a newer Flux, and to ignore it might be unsafe: remove it");
            return Err(Failure::stalled("InvalidSpec", message));
        }
        let or_own = |name: &str| if name.is_empty() { object.namespace() } else { name }.to_owned();
        let request = |key, handled: &str| {
            let token = object.annotation(key).filter(|token| Some(*token) == object.annotation(REQUESTED_AT));
            token.filter(|token| *token != handled).map(str::to_owned)
        };
        Ok(Self {
            name: shorten(match (&spec.release_name, &spec.target_namespace) {
                (name, _) if !name.is_empty() => name.clone(),
                (_, target) if !target.is_empty() => format!("{target}-{}", object.name()),
                _ => object.name().to_owned(),
            }),
            namespace: or_own(&spec.target_namespace),
            storage_namespace: or_own(&spec.storage_namespace),
            app: object.key(),
            generation: crate::generation(object),
            digests: (
                digest::of_post_renderers(object.at(&["spec", "postRenderers"])),
                digest::of_common_metadata(object.at(&["spec", "commonMetadata"])),
            ),
            force: request(FORCE_AT, &status.last_handled_force_at),
            reset: request(RESET_AT, &status.last_handled_reset_at),
            differs: false,
            ignores: Ignores::new(&spec.drift_detection)?,
            spec,
            status,
        })
    }

    /// The name, the namespace and the storage namespace of the release that was last seen, else of the spec's.
    pub fn place(&self) -> (&str, &str, &str) {
        match self.known() {
            Some(known) => (&known.name, &known.namespace, &self.status.storage_namespace),
            None => (&self.name, &self.namespace, &self.storage_namespace),
        }
    }

    /// The newest revision that the status knows. One that was found is known once it is accepted or upgraded.
    pub fn known(&self) -> Option<&Snapshot> {
        self.status.history.first().filter(|_| !self.status.storage_namespace.is_empty())
    }

    /// Whether the release at [`Self::place`] is this object's to uninstall. A first install may have been cut short.
    pub fn owns(&self, release: &Release) -> bool {
        let is_marked = |object: &Object| app_named_by(object, Kind::HelmRelease).as_ref() == Some(&self.app);
        self.known().is_some()
            || (self.status.last_attempted_release_action == Action::Install.name()
                && release.objects().is_ok_and(|objects| objects.iter().any(is_marked)))
    }

    /// Notes what is attempted from now on, and says whether earlier failures no longer count.
    pub fn aim_at(&mut self, wanted: &Wanted) -> bool {
        let status = &mut self.status;
        let attempted =
            (status.last_attempted_generation, &status.last_attempted_revision, &status.last_attempted_config_digest);
        let is_fresh = attempted != (self.generation, &wanted.version, &wanted.config_digest) || self.reset.is_some();
        if is_fresh {
            status.clear_failures();
        }
        self.reset.take().into_iter().for_each(|token| status.last_handled_reset_at = token);
        status.last_attempted_generation = self.generation;
        status.last_attempted_revision.clone_from(&wanted.version);
        status.last_attempted_revision_digest.clone_from(&wanted.oci_digest);
        status.last_attempted_config_digest.clone_from(&wanted.config_digest);
        is_fresh
    }

    /// `storage` is that of [`Self::place`].
    pub fn next(&mut self, storage: Storage, wanted: &Wanted) -> Step {
        let has_moved = self.place() != (&self.name, &self.namespace, &self.storage_namespace);
        if has_moved || self.known().is_some_and(|known| known.chart_name != wanted.name) {
            return Step::Run(Action::Uninstall);
        }
        self.status.storage_namespace.clone_from(&self.storage_namespace);
        let Some(stored) = storage.latest else { return self.attempt(Action::Install) };
        let found = Snapshot::of(stored, "");
        match found.status.as_str() {
            "uninstalled" => return self.attempt(Action::Install),
            _ if found.namespace != self.namespace => {
                let (Self { storage_namespace, name, .. }, other) = (&*self, &found.namespace);
                let fault = format!("the namespace {storage_namespace} has a release {name} for the namespace {other}");
                let message = format!("{fault}: change spec.releaseName or spec.targetNamespace");
                return Step::Stall(Failure::new("ReleaseConflict", message));
            }
            "uninstalling" => return self.half_uninstalled(&found),
            pending if pending.starts_with("pending-") => return Step::Run(Action::Unlock),
            // To remember a stranger's chart would be to uninstall it.
            _ if found.chart_name != wanted.name => {
                self.status.history.clear();
                return self.attempt(Action::Upgrade);
            }
            _ => {}
        }
        let mut current = self.take_in(stored, found.clone());
        // Nothing of it was written, so its install hooks have yet to run.
        if current.action == Action::Install.name()
            && self.status.condition(RELEASED).is_some_and(|it| it.reason == BARRED)
        {
            return self.attempt(Action::Install);
        }
        if self.force.is_some() {
            return self.attempt(Action::Upgrade);
        }
        if current.status != "deployed" {
            return self.after_failure(storage);
        }
        let has_values = [&current.config_digest, &found.config_digest].contains(&&wanted.config_digest);
        let is_as_flux_left_it =
            self.status.observed_generation == self.generation && current.config_digest == wanted.flux_digest;
        if current.chart_version != wanted.version || !(has_values || is_as_flux_left_it) || self.differs {
            return self.attempt(Action::Upgrade);
        }
        let status = &self.status;
        if (&status.observed_post_renderers_digest, &status.observed_common_metadata_digest)
            != (&self.digests.0, &self.digests.1)
        {
            return match self.attempt(Action::Upgrade) {
                Step::Run(_) => Step::Compare,
                stall => stall,
            };
        }
        if self.spec.test.enable && current.has_failed_tests() && !self.ignores_tests() {
            return self.after_failure(storage);
        }
        if has_values {
            current.config_digest.clone_from(&wanted.config_digest);
        }
        self.accept(current)
    }

    pub fn compared(&mut self, agrees: bool) {
        self.differs = !agrees;
        if agrees {
            self.observe_post_renderers();
        }
    }

    pub(super) fn observe_post_renderers(&mut self) {
        (self.status.observed_post_renderers_digest, self.status.observed_common_metadata_digest) =
            self.digests.clone();
    }

    /// Gives what the history says of the revision, after adding it if the release is known.
    fn take_in(&mut self, stored: &Value, found: Snapshot) -> Snapshot {
        let history = &mut self.status.history;
        if let Some(known) = history.first_mut().filter(|known| known.is(&found)) {
            if known.status != found.status {
                known.follow(stored);
            }
            return known.clone();
        }
        if history.is_empty() {
            return found;
        }
        // Somebody has changed a release that was ours, perhaps from another chart of the same version.
        UNKNOWN.clone_into(&mut self.status.observed_post_renderers_digest);
        history.retain(|known| known.version < found.version);
        history.insert(0, found.clone());
        found
    }

    /// The deployed revision is the one that is wanted.
    fn accept(&mut self, current: Snapshot) -> Step {
        let status = &mut self.status;
        if status.condition(RELEASED).is_none_or(|released| released.status != Truth::True) {
            let reason = if current.version == 1 { "InstallSucceeded" } else { "UpgradeSucceeded" };
            status.mark(RELEASED, Truth::True, reason, &format!("Helm {} is as the spec asks", current.title()));
        }
        status.unmark(REMEDIATED);
        let is_untested = self.spec.test.enable && current.test_hooks.is_none();
        status.history.splice(..status.history.len().min(1), [current]);
        if !self.spec.test.enable {
            status.unmark(TEST_SUCCESS);
        }
        self.trim_history();
        if is_untested { Step::Run(Action::Test) } else { Step::Rest }
    }

    /// A forced release is attempted once.
    pub(super) fn spend_force(&mut self) {
        self.force.take().into_iter().for_each(|token| self.status.last_handled_force_at = token);
    }
}

fn shorten(name: String) -> String {
    if name.len() <= LONGEST_NAME {
        return name;
    }
    format!("{}-{}", &name[..name.floor_char_boundary(LONGEST_NAME - 13)], &digest::hex(&name)[..12])
}
