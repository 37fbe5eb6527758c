//! Between Helm's runs: heals drift, and prunes what a guard has released.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use wharf_argo::Condition;
use wharf_argo::status::failure_message;
use wharf_engine::guard::list;
use wharf_engine::hook::Script;
use wharf_engine::plan::{Item, Plan};
use wharf_engine::sync::{Order, Outcome};
use wharf_flux::release::{Course, DriftMode};
use wharf_manifest::ObjectKey;

use crate::app::drive::{Drive, Ending, Stop};
use crate::app::{Actor, Fault};
use crate::flux::release::Place;
use crate::survey::Survey;
use crate::target::Target;

/// While somebody else's helm is at work.
const POLL: Duration = Duration::from_secs(2);

impl Actor {
    pub(super) async fn keep_up(&mut self, course: &Course) -> Result<(Option<Plan>, Vec<Condition>), Fault> {
        let Some(target) = self.current.target.clone() else { return Ok((None, Vec::new())) };
        // What a failed revision lacks may still be in use by the one before it.
        let is_deployed = self.flux.release.declared.as_ref().is_some_and(|basis| basis.is_deployed);
        let mut plan = self.compare_release(&target, is_deployed).await;
        self.announce_drift(&plan);
        let (now, heals) = (Timestamp::now(), course.spec.drift_detection.mode == DriftMode::Enabled);
        let drifted = plan.items.iter().filter(|item| is_deployed && heals && item.needs_applying());
        let (due, later): (Vec<&Item>, Vec<&Item>) = drifted.partition(|item| self.fights.due(&item.key, now) <= now);
        later.iter().map(|item| self.fights.due(&item.key, now)).min().into_iter().for_each(|at| self.wake_at(at));
        let dropped = plan.items.iter().filter(|item| item.is_overdue() || (is_deployed && item.is_prunable()));
        let only: BTreeSet<ObjectKey> = due.iter().copied().chain(dropped).map(|item| item.key.clone()).collect();
        let mut is_busy = false;
        if !only.is_empty() && !self.is_paused() && self.is_still_stored(course).await? {
            due.iter().for_each(|item| _ = self.fights.heal(item, now));
            let (mut drive, order) = (Drive::default(), Order { prune: true, only: Some(only), ..Order::default() });
            let Stop { plan: after, ending } = self.drive_flux(&mut drive, &order, &target).await?;
            (is_busy, plan) = (!matches!(ending, Ending::Done), after);
            self.announce_upkeep(&mut drive, &plan, &ending);
        }
        self.cluster_retry.set(is_busy || Survey::is_troubled(&plan, true), Instant::now());
        let mut conditions = target.declared.conditions.clone();
        conditions.extend(self.tend_abandoned().await?);
        Ok((Some(plan), conditions))
    }

    /// What the chart has dropped and asked to keep is the app's no longer.
    async fn compare_release(&mut self, target: &Target, is_deployed: bool) -> Plan {
        let (goal, ledger) = (target.goal(&self.app, &self.around), &mut self.books.ledger);
        match is_deployed {
            true => self.current.survey.plan_letting_go(&self.world, &goal, ledger, true).await,
            false => self.current.survey.plan(&self.world, &goal, ledger).await,
        }
    }

    /// Helm's storage is not watched, and nothing may be healed or pruned by a revision that is no longer the newest.
    async fn is_still_stored(&mut self, course: &Course) -> Result<bool, Fault> {
        let Some(stamp) = self.flux.release.declared.as_ref().and_then(|basis| basis.stamp.clone()) else {
            return Ok(true);
        };
        let revisions = Place::of(course).list(&self.world).await?;
        match revisions.last().map(|(_, secret)| secret) {
            Some(secret) if secret.resource_version() == stamp => Ok(true),
            Some(secret)
                if secret
                    .label("status")
                    .is_some_and(|status| status.starts_with("pending-") || status == "uninstalling") =>
            {
                self.wake_in(POLL);
                Ok(false)
            }
            _ => {
                self.flux.next_round =
                    Some(self.flux.next_round.map_or(Instant::now(), |at| at.min(Instant::now() + POLL)));
                Ok(false)
            }
        }
    }

    fn announce_drift(&mut self, plan: &Plan) {
        let drifted: Vec<ObjectKey> =
            plan.items.iter().filter(|it| it.needs_applying()).map(|it| it.key.clone()).collect();
        if drifted.iter().any(|key| !self.flux.release.drifted.contains(key)) {
            self.flux_event("Warning", "DriftDetected", &format!("{} has drifted from the release", list(&drifted)));
        }
        self.flux.release.drifted = drifted;
    }

    fn announce_upkeep(&mut self, drive: &mut Drive, plan: &Plan, ending: &Ending) {
        let outcomes = drive.progress(plan).outcomes();
        for (reason, done, wanted) in [
            ("DriftCorrected", "corrected", &[Outcome::Created, Outcome::Updated][..]),
            ("Progressing", "deleted", &[Outcome::Pruned]),
        ] {
            let keys = list(outcomes.iter().filter(|(_, outcome)| wanted.contains(outcome)).map(|(key, _)| key));
            if !keys.is_empty() {
                self.flux_event("Normal", reason, &format!("{keys} {done}"));
            }
        }
        if let Ending::Failed(failures) = ending {
            self.flux_event("Warning", "DriftCorrectionFailed", &failure_message(plan, &Script::default(), failures));
        }
        self.announce_drift(plan);
    }
}
