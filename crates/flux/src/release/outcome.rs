//! What an action of Helm's leaves in the status.

use std::time::Duration;

use super::status::{BARRED, RELEASED, REMEDIATED, TEST_SUCCESS};
use super::{Action, Course, Snapshot, Storage};
use crate::{Failure, READY, Report, Truth};

/// For an Event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct News {
    pub is_good: bool,
    pub reason: &'static str,
    pub message: String,
}

/// How an action ended.
pub struct Ending<'a> {
    pub outcome: Result<(), String>,
    /// Helm was stopped before it wrote any object, so there is nothing to remedy.
    pub was_barred: bool,
    /// The newest revision when it began.
    pub before: Option<&'a Snapshot>,
    pub storage: Storage<'a>,
    pub took: Duration,
}

/// How far a release has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Done,
    Paused,
    /// An action has failed, as its condition says.
    Retrying,
    Stalled(Failure),
    /// Helm could not be run.
    Hindered(Failure),
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unlock => "unlock",
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Test => "test",
            Self::Rollback(_) => "rollback",
            Self::Remove | Self::Uninstall => "uninstall",
        }
    }

    /// Whether it renders the chart, and makes a revision of that.
    pub fn releases(self) -> bool {
        matches!(self, Self::Install | Self::Upgrade)
    }

    /// Its condition, and the reasons for a success and for a failure.
    fn words(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Unlock => (RELEASED, "PendingRelease", "PendingRelease"),
            Self::Install => (RELEASED, "InstallSucceeded", "InstallFailed"),
            Self::Upgrade => (RELEASED, "UpgradeSucceeded", "UpgradeFailed"),
            Self::Test => (TEST_SUCCESS, "TestSucceeded", "TestFailed"),
            Self::Rollback(_) => (REMEDIATED, "RollbackSucceeded", "RollbackFailed"),
            Self::Remove => (REMEDIATED, "UninstallSucceeded", "UninstallFailed"),
            Self::Uninstall => (RELEASED, "UninstallSucceeded", "UninstallFailed"),
        }
    }
}

impl Course {
    /// Gives what to say while it runs.
    pub fn begin(&mut self, action: Action) -> String {
        if action.releases() {
            self.spend_force();
            action.name().clone_into(&mut self.status.last_attempted_release_action);
            self.status.unmark(TEST_SUCCESS);
            self.status.unmark(REMEDIATED);
        }
        if action == Action::Install {
            self.status.history.clear();
        }
        format!("Running '{}' action with timeout of {}", action.name(), spelt(self.timeout_of(action)))
    }

    pub fn timeout_of(&self, action: Action) -> Duration {
        let spec = &self.spec;
        spec.timeout_of(match action {
            Action::Unlock => None,
            Action::Install => spec.install.attempt.manner.timeout,
            Action::Upgrade => spec.upgrade.attempt.manner.timeout,
            Action::Test => spec.test.timeout,
            Action::Rollback(_) => spec.rollback.manner.timeout,
            Action::Remove | Action::Uninstall => spec.uninstall.timeout,
        })
    }

    pub fn end(&mut self, action: Action, Ending { outcome, was_barred, before, storage, took }: Ending) -> News {
        let is_good = outcome.is_ok();
        let is_new = self.note_revisions(action, before, storage);
        let subject = match (action, self.status.history.first()) {
            (Action::Rollback(version), _) => self.status.history.iter().find(|known| known.version == version),
            (Action::Unlock, _) => before,
            (_, latest) if is_new || !action.releases() => latest.or(before),
            _ => None,
        };
        let subject = subject.map_or_else(|| format!("release {}/{}", self.namespace, self.name), Snapshot::title);
        let link = if matches!(action, Action::Rollback(_)) { "to" } else { "for" };
        let message = match &outcome {
            Ok(()) => format!("Helm {} succeeded {link} {subject}", action.name()),
            Err(error) => {
                format!("Helm {} failed {link} {subject}: {}{}", action.name(), error.trim(), cure(action, error))
            }
        };
        let (condition, good, bad) = action.words();
        let reason = match action {
            _ if is_good => good,
            Action::Install if was_barred => BARRED,
            _ => bad,
        };
        let holds = is_good && !matches!(action, Action::Unlock | Action::Uninstall);
        self.status.mark(condition, if holds { Truth::True } else { Truth::False }, reason, &message);
        self.status.failures += i64::from(!is_good);
        match action {
            Action::Install | Action::Upgrade => self.after_release(is_good, is_new && !was_barred, took),
            Action::Test => self.after_test(is_good, storage),
            Action::Remove | Action::Uninstall if is_good => self.after_uninstall(action),
            _ => {}
        }
        News { is_good, reason, message }
    }

    /// The reason and the message of `Ready`.
    pub fn readiness(&self) -> Result<(&str, &str), (&str, &str)> {
        let tests = Some(TEST_SUCCESS).filter(|_| self.spec.test.enable && !self.ignores_tests());
        let mut kinds = [Some(REMEDIATED), tests, Some(RELEASED)].into_iter().flatten();
        match kinds.find_map(|kind| self.status.condition(kind)) {
            Some(it) if it.status == Truth::True && it.r#type != REMEDIATED => Ok((&it.reason, &it.message)),
            Some(it) => Err((&it.reason, &it.message)),
            None => Err(("Progressing", "The release has not been made yet")),
        }
    }

    /// Writes the status, with `Ready`.
    pub fn conclude(&self, report: &mut Report, standing: &Standing) {
        self.status.write_to(report);
        let (reason, message) = match (standing, self.readiness()) {
            (Standing::Paused, _) => {
                return report.fail(&Failure::new("Paused", "The release waits for the app to be resumed"));
            }
            (Standing::Hindered(failure), _) => return report.fail(failure),
            (Standing::Done, Ok((reason, message))) => return report.succeed(reason, message),
            (Standing::Stalled(failure), _) if self.status.failures == 0 => return report.fail(failure),
            (_, Ok(_)) => ("ProgressingWithRetry", "The release is not yet as the spec asks"),
            (_, Err(words)) => words,
        };
        match standing {
            Standing::Stalled(failure) => report.fail(failure),
            _ => report.fail(&Failure::new("", message)),
        }
        report.set(READY, Truth::False, reason, message);
    }

    /// Says whether there is a new revision.
    fn note_revisions(&mut self, action: Action, before: Option<&Snapshot>, storage: Storage) -> bool {
        let status = &mut self.status;
        for stored in storage.former.into_iter().chain(storage.latest) {
            let found = Snapshot::of(stored, "");
            status.history.iter_mut().filter(|known| known.is(&found)).for_each(|known| known.follow(stored));
        }
        let Some(stored) = storage.latest else { return false };
        let (oci_digest, config_digest) = match action {
            Action::Rollback(version) => match status.history.iter().find(|known| known.version == version) {
                Some(known) => (&known.oci_digest, &known.config_digest),
                None => return false,
            },
            _ if action.releases() => (&status.last_attempted_revision_digest, &status.last_attempted_config_digest),
            _ => return false,
        };
        // Under `preserveValues`, Helm stores more values than were given.
        let (action, config_digest) = (action.name().to_owned(), config_digest.clone());
        let new = Snapshot { action, config_digest, ..Snapshot::of(stored, oci_digest) };
        if before.is_some_and(|before| before.is(&new)) {
            return false;
        }
        // A release that was found can be rolled back too.
        let found = storage.former.filter(|_| status.history.is_empty()).map(|former| Snapshot::of(former, ""));
        status.history.extend(found.filter(|found| found.chart_name == new.chart_name));
        status.history.retain(|known| known.version < new.version);
        status.history.insert(0, new);
        true
    }

    fn after_release(&mut self, is_good: bool, has_written: bool, took: Duration) {
        self.status.last_attempted_release_action_duration = spelt(took);
        if !is_good && has_written {
            self.count_failure();
        }
        if !is_good {
            return;
        }
        self.differs = false;
        self.observe_post_renderers();
        if self.retry_interval().is_some() {
            self.status.clear_failures();
        }
        if self.spec.test.enable {
            self.status.mark(TEST_SUCCESS, Truth::Unknown, "AwaitingTests", "The tests have not run yet");
        }
    }

    fn after_test(&mut self, is_good: bool, storage: Storage) {
        let Some((latest, stored)) = self.status.history.first_mut().zip(storage.latest) else { return };
        latest.note_tests(stored);
        if is_good {
            return;
        }
        if !latest.has_failed_tests() {
            // They never ran.
            latest.test_hooks = None;
        } else if !self.ignores_tests() {
            self.count_failure();
        }
    }

    fn after_uninstall(&mut self, action: Action) {
        let status = &mut self.status;
        status.inventory = None;
        if action == Action::Uninstall {
            status.history.clear();
            status.storage_namespace.clear();
            status.last_attempted_release_action.clear();
            status.clear_failures();
        } else if let Some(latest) = status.history.first_mut() {
            (latest.status, latest.action) = ("uninstalled".to_owned(), "uninstall-remediation".to_owned());
        }
    }

    fn count_failure(&mut self) {
        // A release that was taken over has had no attempt yet.
        if self.active().is_none() {
            Action::Upgrade.name().clone_into(&mut self.status.last_attempted_release_action);
        }
        match self.active() {
            Some((_, Action::Install, _)) => self.status.install_failures += 1,
            _ => self.status.upgrade_failures += 1,
        }
    }
}

/// No retry helps a hook whose namespace is being deleted, and that namespace may be waiting for the HelmRelease.
fn cure(action: Action, error: &str) -> &'static str {
    match action {
        Action::Uninstall if error.contains("because it is being terminated") => {
            ". To go on without its hooks, set spec.uninstall.disableHooks"
        }
        _ => "",
    }
}

/// In Go's notation.
fn spelt(span: Duration) -> String {
    let (minutes, seconds) = (span.as_secs() / 60, (span.as_millis() % 60_000) as f64 / 1000.0);
    if minutes > 0 { format!("{minutes}m{seconds}s") } else { format!("{seconds}s") }
}
