//! Carries out the engine's steps, until it says to wait or to stop.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use wharf_cluster::Error;
use wharf_engine::compare::ChangeKind;
use wharf_engine::hook::{Course, Keeper, Script};
use wharf_engine::plan::{Action, Item, Plan};
use wharf_engine::sync::{Cause, Order, Outcome, Progress, Step, Wait};
use wharf_manifest::ObjectKey;

use super::books::Books;
use super::hooks::Hands;
use super::premises::Premises;
use super::{Fault, Term};
use crate::survey::{BATCH, Goal, HookSurvey, Survey, concurrently};
use crate::target::misjudged;
use crate::world::World;

/// One attempt at a sync, or at deleting an app's objects.
#[derive(Default)]
pub struct Drive {
    progress: Option<Progress>,
    waiting: Option<(Cause, Instant)>,
}

pub struct Scene<'a> {
    pub term: &'a Term,
    pub world: &'a World,
    pub goal: &'a Goal<'a>,
    pub premises: Premises<'a>,
    pub books: &'a mut Books,
    pub survey: &'a mut Survey,
    pub hooks: &'a mut HookSurvey,
}

pub struct Stop {
    pub plan: Plan,
    pub ending: Ending,
}

pub enum Ending {
    /// With the time after which to go on regardless, if there is one.
    Waiting(Wait, Option<Duration>),
    Done,
    Failed(Vec<(ObjectKey, String)>),
}

impl Drive {
    pub fn progress(&mut self, plan: &Plan) -> &mut Progress {
        self.progress.get_or_insert_with(|| Progress::new(plan))
    }

    pub async fn go(&mut self, scene: &mut Scene<'_>, order: &Order, script: &Script) -> Result<Stop, Fault> {
        loop {
            let plan = scene.survey.plan(scene.world, scene.goal, &mut scene.books.ledger).await;
            if misjudged(scene.goal.declaration, &scene.world.discovery.catalog()).next().is_some() {
                return Err(Fault::Overtaken);
            }
            let progress = self.progress(&plan);
            let pause = progress.take_pause();
            let course = |keeper: Keeper| Course { keeper, script, plan: &plan, order, progress }.next();
            let step = match pause {
                Some(pause) => pause,
                None => scene.hands().work(course).await?,
            };
            scene.confirm(&step)?;
            // The claim brings news of what other replicas have stored, which the plan must take in.
            if matches!(step, Step::Write(_) | Step::Delete(_)) && !scene.books.is_claimed() {
                scene.books.claim(scene.term).await?;
                continue;
            }
            if let Step::Condemn(keys) | Step::Delete(keys) = &step
                && let Some(pause) = scene.books.in_flight.remaining(keys)
            {
                let wait = Wait { cause: Cause::Outage, objects: keys.clone() };
                progress.begin(&Step::Wait(wait.clone()));
                return Ok(Stop { plan, ending: Ending::Waiting(wait, Some(pause)) });
            }
            progress.begin(&step);
            tracing::debug!(?step, "taking a step");
            match step.clone() {
                Step::Check(keys, pause) => {
                    tokio::time::sleep(pause).await;
                    scene.survey.check(&keys);
                }
                Step::Claim(keys) => scene.claim(&items(&plan, &keys)).await?,
                Step::Write(keys) => {
                    scene.books.store_entries_of(scene.term, &keys).await?;
                    for batch in items(&plan, &keys).chunks(BATCH) {
                        scene.confirm(&step)?;
                        scene.write(batch, progress).await?;
                    }
                }
                Step::Inspect(keys) => scene.survey.inspect(&keys),
                Step::Condemn(keys) => {
                    keys.iter().for_each(|key| scene.books.ledger.condemn(key));
                    scene.books.store(scene.term).await?;
                }
                Step::Delete(keys) => {
                    for batch in items(&plan, &keys).chunks(BATCH) {
                        scene.confirm(&step)?;
                        scene.delete(batch, progress).await?;
                    }
                }
                // Giving up would run the hooks again.
                Step::Wait(wait) if wait.cause == Cause::Outage && scene.has_begun(script) => {
                    return Ok(Stop { plan, ending: Ending::Waiting(wait, None) });
                }
                Step::Wait(wait) => match self.patience_for(wait.cause) {
                    Some(Duration::ZERO) => self.progress(&plan).give_up(wait.cause),
                    patience => return Ok(Stop { plan, ending: Ending::Waiting(wait, patience) }),
                },
                Step::Done => return Ok(Stop { plan, ending: Ending::Done }),
                Step::Fail(failures) => return Ok(Stop { plan, ending: Ending::Failed(failures) }),
            }
        }
    }

    /// How much longer to wait.
    fn patience_for(&mut self, cause: Cause) -> Option<Duration> {
        let since = self.waiting.filter(|(earlier, _)| *earlier == cause).map_or_else(Instant::now, |(_, since)| since);
        self.waiting = Some((cause, since));
        cause.patience().map(|patience| patience.saturating_sub(since.elapsed()))
    }
}

/// The status does not keep the reason of an outage that passes.
fn fail(progress: &mut Progress, key: &ObjectKey, reason: String) {
    tracing::warn!(object = %key, reason, "a request failed");
    progress.failed(key, reason);
}

fn items<'a>(plan: &'a Plan, keys: &[ObjectKey]) -> Vec<&'a Item> {
    let by_key: BTreeMap<&ObjectKey, &Item> = plan.items.iter().map(|item| (&item.key, item)).collect();
    keys.iter().filter_map(|key| by_key.get(key).copied()).collect()
}

impl Scene<'_> {
    pub fn hands(&mut self) -> Hands<'_> {
        let Self { term, world, goal, premises, books, hooks, .. } = self;
        Hands { term, world, terms: goal.terms(), premises, books, hooks }
    }

    fn confirm(&self, step: &Step) -> Result<(), Fault> {
        self.premises.allow(step, self.term, self.world).then_some(()).ok_or(Fault::Overtaken)
    }

    fn has_begun(&self, script: &Script) -> bool {
        self.books.ledger.journal().attempt().is_some_and(|attempt| attempt.id == script.id())
    }

    async fn claim(&mut self, items: &[&Item]) -> Result<(), Fault> {
        for item in items {
            match &item.live {
                Some(live) => self.books.ledger.adopt(&item.key, &live.uid),
                None => self.books.ledger.intend(&item.key, Timestamp::now()),
            }
        }
        self.books.store(self.term).await
    }

    async fn write(&mut self, items: &[&Item], progress: &mut Progress) -> Result<(), Fault> {
        let (world, permit) = (self.world, &self.term.permit);
        let writes = items.iter().filter_map(|item| {
            let (Action::Write(change), route) = (&item.action, self.survey.route(&item.key).cloned()) else {
                return None;
            };
            let (desired, comparison) = (item.desired.as_ref()?, item.comparison.as_ref()?);
            Some(async move {
                let answer = match route {
                    Some(route) => world.writer.change(permit, &route, change).await,
                    None => Err(Error::Unserved(desired.key.kind.clone())),
                };
                (desired, comparison, change.kind, answer)
            })
        });
        let mut outcome = Ok(());
        for (desired, comparison, kind, answer) in concurrently(writes.collect()).await {
            let key = &desired.key;
            match answer {
                Ok(written) => {
                    let done = if kind == ChangeKind::Update { Outcome::Updated } else { Outcome::Created };
                    tracing::info!(object = %key, outcome = ?done, "wrote");
                    if done == Outcome::Created && desired.is_tracked() {
                        self.books.ledger.created(key, written.uid());
                    }
                    self.survey.wrote(world, desired, comparison, &written).await;
                    progress.record(key, done);
                    continue;
                }
                Err(Error::NoLease) => outcome = Err(Error::NoLease.into()),
                Err(Error::Refused(refusal))
                    if refusal.is_stale() || (refusal.code == 404 && kind == ChangeKind::Update) =>
                {
                    progress.conflicted(key)
                }
                // A dry run will tell whether another request would pass, or whether to wait.
                Err(Error::Refused(_) | Error::Unserved(_)) if kind == ChangeKind::Unchecked => {
                    self.survey.check([key])
                }
                Err(error) => {
                    if matches!(error, Error::Unreachable(_)) {
                        self.books.in_flight.add(key.clone());
                    }
                    fail(progress, key, error.to_string())
                }
            }
            self.survey.doubt([key]);
        }
        outcome
    }

    async fn delete(&mut self, items: &[&Item], progress: &mut Progress) -> Result<(), Fault> {
        let (world, permit) = (self.world, &self.term.permit);
        if items.iter().any(|item| self.books.warrant(&item.key).is_none()) {
            self.books.store(self.term).await?;
        }
        let deletes = items.iter().map(|item| {
            let papers = self.books.warrant(&item.key).zip(self.survey.route(&item.key).cloned());
            async move {
                let Some((warrant, route)) = papers else { return (item, Err(Error::Unserved(item.key.kind.clone()))) };
                (item, world.writer.delete(permit, &route, &warrant, item.disposal.propagation).await)
            }
        });
        let mut outcome = Ok(());
        for (item, answer) in concurrently(deletes.collect()).await {
            match answer {
                Ok(()) => {
                    tracing::info!(object = %item.key, "deleted");
                    self.survey.deleted(&item.key);
                    // Half a recreation has no outcome yet, but must not be repeated for ever either.
                    if item.is_declared() {
                        progress.conflicted(&item.key)
                    } else {
                        progress.record(&item.key, Outcome::Pruned)
                    }
                }
                Err(Error::NoLease) => outcome = Err(Error::NoLease.into()),
                Err(error) => fail(progress, &item.key, format!("it cannot be deleted: {error}")),
            }
            self.survey.doubt([&item.key]);
        }
        outcome
    }
}
