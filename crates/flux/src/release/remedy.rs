//! What follows a failure: the retries, the remedy, and the revisions that a rollback needs.

use std::time::Duration;

use super::status::REMEDIATED;
use super::{Action, Attempt, Course, Remedy, Snapshot, Step, Storage, StrategyName};
use crate::Failure;

const MOST_SNAPSHOTS: usize = 5;
const RETRY_INTERVAL: Duration = Duration::from_secs(300);

impl Course {
    /// How long the strategy in force waits between attempts, if it retries rather than remedies.
    pub fn retry_interval(&self) -> Option<Duration> {
        let strategy = self.active()?.0.strategy;
        let interval = strategy.retry_interval.map_or(RETRY_INTERVAL, |span| span.0.max(Duration::from_secs(1)));
        (strategy.name == StrategyName::RetryOnFailure).then_some(interval)
    }

    /// The spec wants the release, so only a remedy of ours is carried on.
    pub(super) fn half_uninstalled(&self, found: &Snapshot) -> Step {
        let was_remedy = self.active().is_some_and(|(.., failures)| failures > 0)
            || self.status.condition(REMEDIATED).is_some_and(|it| it.reason == "UninstallFailed");
        if was_remedy && self.known().is_some_and(|known| known.is(found)) {
            return Step::Run(Action::Remove);
        }
        let cure = "bring it back with `helm rollback`, or finish with `helm uninstall`";
        Step::Stall(Failure::new("StateError", format!("Helm {} is half uninstalled: {cure}", found.title())))
    }

    /// An install or an upgrade, if the retries allow one.
    pub(super) fn attempt(&mut self, action: Action) -> Step {
        let (options, failures) = self.terms_of(action);
        let is_allowed = options.strategy.name == StrategyName::RetryOnFailure || !is_exhausted(options, failures);
        if self.force.is_some() || is_allowed { Step::Run(action) } else { exceeded(action, failures) }
    }

    pub(super) fn after_failure(&mut self, storage: Storage) -> Step {
        self.trim_history();
        let may_remedy = self.retry_interval().is_none() && self.known().is_some();
        let Some((options, action, failures @ 1..)) = self.active().filter(|_| may_remedy) else {
            return Step::Run(Action::Upgrade);
        };
        let remediation = options.remediation;
        let remedies_last =
            remediation.remediate_last_failure.unwrap_or(action == Action::Upgrade && remediation.retries > 0);
        if is_exhausted(options, failures) && (!remedies_last || self.status.condition(REMEDIATED).is_some()) {
            return exceeded(action, failures);
        }
        if action == Action::Install || remediation.strategy == Remedy::Uninstall {
            return Step::Run(Action::Remove);
        }
        match self.status.history.iter().skip(1).find(|earlier| earlier.is_sound(self.ignores_tests())) {
            Some(earlier) if storage.versions.contains(&earlier.version) => {
                Step::Run(Action::Rollback(earlier.version))
            }
            Some(_) => self.attempt(Action::Upgrade),
            None => {
                Step::Stall(Failure::stalled("MissingRollbackTarget", "There is no sound revision to roll back to"))
            }
        }
    }

    /// Keeps the last sound revision before the newest, however old.
    pub(super) fn trim_history(&mut self) {
        let (ignores_tests, may_roll_back) = (self.ignores_tests(), self.retry_interval().is_none());
        let history = &mut self.status.history;
        let sound =
            history.iter().skip(1).position(|earlier| earlier.is_sound(ignores_tests)).filter(|_| may_roll_back);
        history.truncate(sound.map_or(MOST_SNAPSHOTS, |at| at + 2));
        if history.len() > MOST_SNAPSHOTS {
            history.drain(MOST_SNAPSHOTS - 1..history.len() - 1);
        }
    }

    pub(super) fn ignores_tests(&self) -> bool {
        let own = self.active().and_then(|(options, ..)| options.remediation.ignore_test_failures);
        own.unwrap_or(self.spec.test.ignore_failures)
    }

    /// The last install or upgrade: its options, and how often it has failed.
    pub(super) fn active(&self) -> Option<(&Attempt, Action, i64)> {
        let action = match self.status.last_attempted_release_action.as_str() {
            "install" => Action::Install,
            "upgrade" => Action::Upgrade,
            _ => return None,
        };
        let (options, failures) = self.terms_of(action);
        Some((options, action, failures))
    }

    fn terms_of(&self, action: Action) -> (&Attempt, i64) {
        match action {
            Action::Install => (&self.spec.install.attempt, self.status.install_failures),
            _ => (&self.spec.upgrade.attempt, self.status.upgrade_failures),
        }
    }
}

fn is_exhausted(options: &Attempt, failures: i64) -> bool {
    (0..failures).contains(&options.remediation.retries)
}

fn exceeded(action: Action, failures: i64) -> Step {
    Step::Stall(Failure::stalled("RetriesExceeded", format!("Failed to {} after {failures} attempt(s)", action.name())))
}
