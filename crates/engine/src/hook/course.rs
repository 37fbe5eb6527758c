//! The course of an attempt: its hooks by phase and wave, with the steps of the plain sync in between.

use wharf_manifest::ObjectKey;

use super::keeper::{is_for, or_done};
use super::script::{Task, carries};
use super::{Keeper, Move, Phase, Script, Then, first};
use crate::ledger::journal::{Attempt, Run, RunState};
use crate::observed::Sight;
use crate::order::rank;
use crate::plan::{Item, Plan};
use crate::sync::{self, Cause, Order, Progress, Reach, Step, Sync, Wait};

pub struct Course<'a> {
    /// Any earlier attempt in its journal must be over: see [`Keeper::stop`].
    pub keeper: Keeper<'a>,
    pub script: &'a Script,
    pub plan: &'a Plan,
    pub order: &'a Order,
    pub progress: &'a Progress,
}

impl Course<'_> {
    pub fn next(&self) -> Move {
        let attempt = self.keeper.journal().attempt().filter(|attempt| attempt.id == self.script.id);
        or_done(match attempt {
            _ if self.script.tasks.is_empty() => step(Some(sync::next(self.plan, self.order, self.progress))),
            None => self.open(),
            Some(attempt) => self.keeper.tend().and_then(|()| self.go_on(attempt)),
        })
    }

    fn sync(&self) -> Sync<'_> {
        let first_hook = self.script.tasks.first().and_then(|task| match task.phase {
            Phase::PreSync => Some((i64::MIN, 0)),
            Phase::Sync => Some((task.wave, rank(&task.key))),
            _ => None,
        });
        Sync::new(self.plan, self.order, self.progress, first_hook)
    }

    /// Checks everything, then opens the attempt. A failure here has changed nothing, so it runs no SyncFail hook.
    fn open(&self) -> Then {
        let (keeper, earlier) = (&self.keeper, &self.script.earlier);
        if earlier.is_empty() {
            step(self.sync().check())?;
            self.check_hooks()?;
        }
        if self.order.dry_run {
            return Ok(());
        }
        let leftovers = keeper.journal().objects();
        keeper.look_at_all(leftovers.iter().map(|entry| &entry.object).chain(earlier.iter().map(|run| &run.object)))?;
        let sight = |key: &ObjectKey| keeper.findings.live.get(key).map(|found| &found.sight);
        keeper.store(|journal| {
            journal.objects.retain(|entry| match sight(&entry.object) {
                _ if entry.pinned => true,
                Some(Sight::Present(live)) => is_for(entry, live) && keeper.ledger.get(&entry.object).is_none(),
                Some(Sight::Absent) => false,
                _ => true,
            });
            journal.attempt = Some(Attempt { id: self.script.id.clone(), ..Attempt::default() });
            for task in &self.script.tasks {
                let Some(run) = earlier.iter().find(|run| run.phase == task.phase && run.object == task.key) else {
                    continue;
                };
                let uid = sight(&task.key).and_then(Sight::record).map(|live| live.uid.as_str());
                journal.enter(&task.key, uid).pinned = true;
                journal.put(task.run(run.state, &run.message));
            }
        })
    }

    fn check_hooks(&self) -> Then {
        let mut failures = Vec::new();
        for (index, task) in self.script.tasks.iter().enumerate() {
            let desired = &task.hook.desired;
            if let Some(fault) = &desired.fault {
                failures.push((task.key.clone(), fault.to_string()));
                continue;
            }
            let Some(setback) = self.keeper.findings.dry_runs.get(&task.key) else {
                return first(Move::DryRun(task.request(&self.keeper.stamp(&self.script.id, task.phase), None)));
            };
            let Some(setback) = setback else { continue };
            let follows_something = index > 0
                || task.phase != Phase::PreSync
                || desired.handling.kind_may_come
                || self.plan.items.iter().any(|item| item.needs_applying() && is_needed_by(item, task))
                || self.keeper.found(&task.key)?.record().is_some();
            if !(setback.may_pass() && follows_something) {
                failures.push((task.key.clone(), setback.message()));
            }
        }
        step((!failures.is_empty()).then_some(Step::Fail(failures)))
    }

    fn go_on(&self, attempt: &Attempt) -> Then {
        if attempt.over {
            return step(Some(ending(attempt)));
        }
        if attempt.stopped {
            return self.keeper.conclude(attempt);
        }
        if !attempt.failures.is_empty() {
            return self.after_failure(attempt).and_then(|()| self.keeper.conclude(attempt));
        }
        match self.forward(attempt).map_err(|next| *next) {
            Ok(()) => self.keeper.conclude(attempt),
            Err(Move::Step(Step::Fail(failures))) => {
                self.keeper.store(|journal| journal.attempt.get_or_insert_default().fail(failures))
            }
            Err(next) => first(next),
        }
    }

    fn forward(&self, attempt: &Attempt) -> Then {
        let failures: Vec<_> = attempt.runs.iter().filter_map(failure).chain(self.progress.failures()).collect();
        step((!failures.is_empty()).then_some(Step::Fail(failures)))?;
        let sync = self.sync();
        // Once a PostSync hook has begun, the objects have had their turn, whatever has become of them since.
        let is_past = attempt.runs.iter().any(|run| run.phase == Phase::PostSync);
        let reach = |reach| if is_past { Ok(()) } else { step(sync.check().or_else(|| sync.until(reach))) };
        for wave in self.waves(|phase| phase != Phase::SyncFail) {
            for task in wave.iter().filter(|task| is_pending(attempt, task)) {
                match task.phase {
                    Phase::Sync => reach(Reach::Kind(task.wave, rank(&task.key)))?,
                    Phase::PostSync => reach(Reach::Health(i64::MAX))?,
                    _ => {}
                }
                step(sync.ahead_of_turn(|item| is_needed_by(item, task)))?;
                self.launch(attempt, task)?;
            }
            if let Some(task) = wave.first().filter(|task| task.phase == Phase::Sync) {
                reach(Reach::Wave(task.wave))?;
            }
            await_hooks(attempt, wave)?;
        }
        if let Some(task) = self.script.tasks.iter().rfind(|task| task.phase == Phase::Sync) {
            reach(Reach::Health(task.wave))?;
        }
        reach(Reach::End)
    }

    /// The hooks that are running get to finish. Then all SyncFail hooks run, even if one of them fails.
    fn after_failure(&self, attempt: &Attempt) -> Then {
        for run in attempt.unfinished().filter(|run| run.phase != Phase::SyncFail) {
            if run.state == RunState::Intended {
                let message = "not started".to_owned();
                return self
                    .keeper
                    .store(|journal| journal.put(Run { state: RunState::Failed, message, ..run.clone() }));
            }
            step(Some(Step::Wait(Wait { cause: Cause::Hook, objects: vec![run.object.clone()] })))?;
        }
        let sync = self.sync();
        for wave in self.waves(|phase| phase == Phase::SyncFail) {
            for task in wave.iter().filter(|task| is_pending(attempt, task)) {
                // What is there already is not changed by a sync that has failed.
                let groundwork = sync.ahead_of_turn(|item| item.live.is_none() && is_needed_by(item, task));
                step(groundwork.filter(|step| !matches!(step, Step::Fail(_))))?;
                self.launch(attempt, task)?;
            }
            await_hooks(attempt, wave)?;
        }
        Ok(())
    }

    fn waves(&self, wanted: fn(Phase) -> bool) -> impl Iterator<Item = &[Task]> {
        let waves = self.script.tasks.chunk_by(|a, b| a.stage() == b.stage());
        waves.filter(move |wave| wave.iter().all(|task| wanted(task.phase)))
    }
}

fn step(step: Option<Step>) -> Then {
    step.map_or(Ok(()), |step| first(Move::Step(step)))
}

fn is_pending(attempt: &Attempt, task: &Task) -> bool {
    attempt.run(task.phase, &task.key).is_none_or(|run| run.state == RunState::Intended)
}

/// Its namespace, its definition, or the ordinary object that Git declares under the same name.
fn is_needed_by(item: &Item, task: &Task) -> bool {
    let desired = item.desired.as_ref();
    desired.is_some_and(|desired| carries(desired, &task.key) || (desired.key == task.key && desired.is_tracked()))
}

fn await_hooks(attempt: &Attempt, wave: &[Task]) -> Then {
    let runs = wave.iter().filter_map(|task| attempt.run(task.phase, &task.key));
    let objects: Vec<ObjectKey> = runs.filter(|run| !run.has_ended()).map(|run| run.object.clone()).collect();
    step((!objects.is_empty()).then_some(Step::Wait(Wait { cause: Cause::Hook, objects })))
}

fn failure(run: &Run) -> Option<(ObjectKey, String)> {
    let reason = if run.message.is_empty() { String::new() } else { format!(": {}", run.message) };
    (run.state == RunState::Failed).then(|| (run.object.clone(), format!("the {} hook failed{reason}", run.phase)))
}

fn ending(attempt: &Attempt) -> Step {
    if attempt.failures.is_empty() && !attempt.stopped {
        return Step::Done;
    }
    let causes = attempt.failures.iter().map(|failure| (failure.object.clone(), failure.message.clone()));
    let later = attempt.runs.iter().filter(|run| run.phase == Phase::SyncFail || attempt.failures.is_empty());
    Step::Fail(causes.chain(later.filter_map(failure)).collect())
}
