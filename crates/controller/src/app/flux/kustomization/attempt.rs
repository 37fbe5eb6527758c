//! One attempt to bring a Kustomization's objects to its revision and see them healthy, and the heals that follow.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use wharf_argo::status::failure_message;
use wharf_engine::guard::list;
use wharf_engine::hook::Script;
use wharf_engine::plan::{Item, Plan, SyncStatus};
use wharf_engine::sync::{self, Order};
use wharf_flux::kustomization::{Spec, checked, is_spent, pause_after, timeout_of};
use wharf_flux::{Failure, REQUESTED_AT, generation};
use wharf_manifest::ObjectKey;

use crate::app::drive::{Drive, Ending, Stop};
use crate::app::{Actor, Fault};
use crate::flux::health::{Unready, unready};
use crate::target::Target;

/// A watch wakes the app for most changes of health, but not for all that kstatus or an expression can see.
const POLL: Duration = Duration::from_secs(2);
const FAILED: &str = "ReconciliationFailed";

pub struct Attempt {
    /// The revision, the digest of the objects, the generation and the request.
    of: (String, String, i64, Option<String>),
    round: u64,
    began: Instant,
    stage: Stage,
}

enum Stage {
    Syncing(Drive, Order),
    /// With those that have yet to be healthy, once all have been looked at, and how often they have been.
    Checking(Option<Vec<ObjectKey>>, u32),
    Done {
        is_checked: bool,
    },
    Failed(Failure),
}

pub enum Outcome {
    Paused,
    /// With what it waits for.
    Syncing(String),
    Checking(String),
    /// It is looked at until it is healthy after all.
    Unhealthy(Failure),
    Failed(Failure),
    Applied {
        is_checked: bool,
    },
}

impl Attempt {
    pub fn is_under_way(&self) -> bool {
        matches!(self.stage, Stage::Syncing(..) | Stage::Checking(..))
    }

    pub fn age(&self) -> Duration {
        self.began.elapsed()
    }
}

impl Actor {
    /// Takes the attempt as far as it can go without waiting, and `plan` along.
    pub(super) async fn attempt(
        &mut self,
        spec: &Spec,
        target: &Target,
        digest: &str,
        plan: &mut Plan,
    ) -> Result<Outcome, Fault> {
        let (object, round) = (self.app.real(), self.flux.round);
        let request = object.annotation(REQUESTED_AT).map(str::to_owned);
        let of = (target.aim.revisions.concat(), digest.to_owned(), generation(object), request);
        let goes_on = |it: &Attempt| it.of == of && (it.round == round || it.is_under_way());
        let mut attempt = self.flux.kustomization.attempt.take().filter(|it| goes_on(it)).unwrap_or_else(|| {
            let stage = match plan.status() {
                SyncStatus::Synced if !plan.items.iter().any(Item::needs_claiming) => Stage::Checking(None, 0),
                _ => Stage::Syncing(Drive::default(), Order { prune: spec.prune, ..Order::default() }),
            };
            Box::new(Attempt { of, round, began: Instant::now(), stage })
        });
        attempt.round = round;
        let outcome = self.advance_attempt(&mut attempt, spec, target, plan).await;
        self.flux.kustomization.attempt = Some(attempt);
        outcome
    }

    async fn advance_attempt(
        &mut self,
        attempt: &mut Attempt,
        spec: &Spec,
        target: &Target,
        plan: &mut Plan,
    ) -> Result<Outcome, Fault> {
        if matches!(attempt.stage, Stage::Checking(..) | Stage::Done { .. })
            && let Some(only) = self.due_for_healing(spec, plan)
        {
            if matches!(attempt.stage, Stage::Done { .. }) {
                attempt.began = Instant::now();
            }
            let order = Order { prune: spec.prune, only: Some(only), ..Order::default() };
            attempt.stage = Stage::Syncing(Drive::default(), order);
        }
        let timeout = timeout_of(self.app.real());
        loop {
            attempt.stage = match &mut attempt.stage {
                Stage::Done { is_checked } => return Ok(Outcome::Applied { is_checked: *is_checked }),
                Stage::Failed(failure) => return Ok(Outcome::Failed(failure.clone())),
                Stage::Syncing(drive, order) => {
                    let Stop { plan: after, ending } = self.drive_flux(drive, order, target).await?;
                    *plan = after;
                    let left = timeout.saturating_sub(attempt.began.elapsed());
                    let next = match ending {
                        // Each of those that have a patience of their own ends without harm.
                        Ending::Waiting(wait, patience) if patience.is_some() || !left.is_zero() => {
                            self.wake_in(patience.unwrap_or(left));
                            return Ok(Outcome::Syncing(wait.to_string()));
                        }
                        Ending::Waiting(wait, _) => Stage::Failed(Failure::new(FAILED, format!("timed out {wait}"))),
                        Ending::Failed(failures) => {
                            Stage::Failed(Failure::new(FAILED, failure_message(plan, &Script::default(), &failures)))
                        }
                        Ending::Done => Stage::Checking(None, 0),
                    };
                    self.announce_changes(drive, plan);
                    // What came in meanwhile, or what the sync left undone, is for the next pass.
                    self.wake_in(Duration::ZERO);
                    next
                }
                Stage::Checking(pending, looks) => {
                    let Some(all) = checked(spec, &self.app.key(), plan) else {
                        attempt.stage = Stage::Done { is_checked: false };
                        continue;
                    };
                    let keys =
                        all.into_iter().filter(|key| pending.as_ref().is_none_or(|it| it.binary_search(key).is_ok()));
                    let unready = unready(&self.world, &keys.collect::<Vec<_>>(), &spec.health_check_exprs).await;
                    if !unready.is_empty() {
                        *pending = Some(unready.iter().map(|it| it.key.clone()).collect());
                        return Ok(self.wait_for_health(&unready, attempt.began.elapsed() >= timeout, looks));
                    }
                    // Those that were healthy at first may no longer be.
                    if pending.is_some() { Stage::Checking(None, *looks) } else { Stage::Done { is_checked: true } }
                }
            };
        }
    }

    /// Those that have drifted, and prunes that a guard has released, unless another writer keeps undoing that.
    fn due_for_healing(&mut self, spec: &Spec, plan: &Plan) -> Option<BTreeSet<ObjectKey>> {
        let now = Timestamp::now();
        let wants = |item: &&Item| {
            ((item.needs_applying() || item.needs_claiming()) && !is_spent(item)) || (spec.prune && item.is_prunable())
        };
        let (due, later): (Vec<&Item>, Vec<&Item>) =
            plan.items.iter().filter(wants).partition(|item| self.fights.due(&item.key, now) <= now);
        later.iter().map(|item| self.fights.due(&item.key, now)).min().into_iter().for_each(|at| self.wake_at(at));
        due.iter().for_each(|item| _ = self.fights.heal(item, now));
        (!due.is_empty()).then(|| due.iter().map(|item| item.key.clone()).collect())
    }

    fn wait_for_health(&mut self, unready: &[Unready], is_late: bool, looks: &mut u32) -> Outcome {
        let failed: Vec<&Unready> = unready.iter().filter(|it| it.has_failed).collect();
        if failed.is_empty() && !is_late {
            self.wake_in(POLL);
            // What a rollout says changes with every Pod, and each change would be a write.
            return Outcome::Checking(list(unready.iter().map(|it| &it.key)));
        }
        *looks = looks.saturating_add(1);
        self.wake_in(pause_after(self.app.real(), *looks).clamp(POLL, Duration::from_mins(1)));
        let message = match failed.is_empty() {
            true => format!("health check failed: timeout waiting for {}", list(unready)),
            false => format!("health check failed: {}", list(failed)),
        };
        Outcome::Unhealthy(Failure::new("HealthCheckFailed", message))
    }

    fn announce_changes(&self, drive: &mut Drive, plan: &Plan) {
        let line = |(key, outcome): (&ObjectKey, &sync::Outcome)| match outcome {
            sync::Outcome::Created => Some(format!("{key} created")),
            sync::Outcome::Updated => Some(format!("{key} configured")),
            sync::Outcome::Pruned => Some(format!("{key} deleted")),
            sync::Outcome::Failed(_) => None,
        };
        let lines: Vec<String> = drive.progress(plan).outcomes().iter().filter_map(line).collect();
        if !lines.is_empty() {
            self.flux_event("Normal", "Progressing", &lines.join("\n"));
        }
    }
}
