//! Looks after the hooks that have begun: stores their results, removes their finalizers, and deletes their objects.
//!
//! All of this works from the journal alone, so it needs no render, and outlives the sync that it is for.

use std::cmp::Reverse;

use wharf_manifest::ObjectKey;

use super::{Findings, Found, Move, Phase, Then, first};
use crate::guard::{Circumstances, Hold, Purpose, holds_on_hook, list};
use crate::health::Status;
use crate::ledger::Ledger;
use crate::ledger::journal::{Attempt, HookEntry, Journal, Run, RunState};
use crate::observed::{Record, Sight};
use crate::order::rank;
use crate::request::NO_ANSWER;
use crate::sync::{Cause, Step, Wait};

#[derive(Clone, Copy)]
pub struct Keeper<'a> {
    /// Its journal must be the stored one.
    pub ledger: &'a Ledger,
    pub findings: &'a Findings,
    pub circumstances: &'a Circumstances,
}

impl<'a> Keeper<'a> {
    /// Only stores results and removes finalizers, which is all that a paused app allows.
    pub fn watch(&self) -> Move {
        or_done(self.tend())
    }

    /// Ends an attempt that no sync stands behind any longer. Its hooks that are still running are deleted.
    pub fn stop(&self) -> Move {
        or_done(self.tend().and_then(|()| self.stop_attempt()))
    }

    /// Deletes what hooks have left, for an app that is being deleted. What a guard holds stays.
    pub fn sweep(&self) -> Move {
        let mut entries: Vec<&HookEntry> = self.journal().objects().iter().collect();
        entries.sort_by_key(|entry| Reverse(rank(&entry.object)));
        let mut failures = Vec::new();
        for entry in entries {
            match self.dispose_of(&entry.object, Purpose::AppDeletion) {
                Err(next) => return *next,
                Ok(holds) => failures.extend(holds.into_iter().filter_map(|hold| match hold {
                    Hold::Unverified(error) => Some((entry.object.clone(), error)),
                    _ => None,
                })),
            }
        }
        Move::Step(if failures.is_empty() { Step::Done } else { Step::Fail(failures) })
    }

    pub(super) fn journal(&self) -> &'a Journal {
        self.ledger.journal()
    }

    pub(super) fn store<T>(&self, edit: impl FnOnce(&mut Journal)) -> Then<T> {
        let mut journal = self.journal().clone();
        edit(&mut journal);
        first(Move::Store(journal))
    }

    pub(super) fn found(&self, key: &ObjectKey) -> Then<&'a Found> {
        self.findings.live.get(key).map_or_else(|| first(Move::Look(vec![key.clone()])), Ok)
    }

    pub(super) fn look_at_all<'k>(&self, keys: impl Iterator<Item = &'k ObjectKey>) -> Then {
        let unread: Vec<ObjectKey> = keys.filter(|key| !self.findings.live.contains_key(key)).cloned().collect();
        if unread.is_empty() { Ok(()) } else { first(Move::Look(unread)) }
    }

    pub(super) fn stamp(&self, attempt: &str, phase: Phase) -> String {
        self.ledger.hook_stamp() + &format!("{attempt} {phase}")
    }

    /// Brings the journal up to date with the hooks that may have the finalizer.
    pub(super) fn tend(&self) -> Then {
        let pinned = || self.journal().objects().iter().filter(|entry| entry.pinned);
        self.look_at_all(pinned().map(|entry| &entry.object))?;
        for entry in pinned() {
            let found = self.found(&entry.object)?;
            let attempt = self.journal().attempt();
            match attempt.and_then(|it| Some((it, it.unfinished().find(|run| run.object == entry.object)?))) {
                Some((attempt, run)) if run.state == RunState::Intended => self.recognise(attempt, run, found)?,
                Some((_, run)) => self.judge(run, entry, found)?,
                None => self.unpin(entry, found)?,
            }
        }
        Ok(())
    }

    fn recognise(&self, attempt: &Attempt, run: &Run, found: &Found) -> Then {
        let Some(live) = found.record().filter(|_| found.stamp == self.stamp(&attempt.id, run.phase)) else {
            return Ok(());
        };
        self.store(|journal| {
            let adopted = journal.get(&run.object).is_some_and(|entry| entry.adopted && is_for(entry, live));
            journal.enter(&run.object, Some(&live.uid)).adopted = adopted;
            journal.put(Run { state: RunState::Running, ..run.clone() });
        })
    }

    fn judge(&self, run: &Run, entry: &HookEntry, found: &Found) -> Then {
        let deleted = (RunState::Failed, "it was deleted before it had finished");
        let (state, message) = match &found.sight {
            Sight::Present(live) if is_for(entry, live) => match &live.health {
                None => (RunState::Succeeded, ""),
                Some(health) => match health.status {
                    Status::Healthy => (RunState::Succeeded, health.message.as_str()),
                    Status::Degraded | Status::Unknown => (RunState::Failed, health.message.as_str()),
                    _ if live.terminating => deleted,
                    _ => return Ok(()),
                },
            },
            Sight::Present(_) | Sight::Absent => deleted,
            Sight::Unserved | Sight::Excluded | Sight::Unknown(_) => return Ok(()),
        };
        let mut ended = Run { state, ..run.clone() };
        ended.note(message);
        self.store(|journal| journal.put(ended))
    }

    fn unpin(&self, entry: &HookEntry, found: &Found) -> Then {
        let key = &entry.object;
        match &found.sight {
            Sight::Present(live) if is_for(entry, live) || self.ledger.has_stamped(&found.stamp) => {
                if !found.pinned {
                    self.store(|journal| journal.enter(key, Some(&live.uid)).pinned = false)
                } else if self.findings.stuck.contains_key(key) {
                    Ok(())
                } else {
                    first(Move::Unpin(key.clone(), live.uid.clone()))
                }
            }
            Sight::Present(_) | Sight::Absent => self.store(|journal| journal.forget(key)),
            Sight::Unserved | Sight::Excluded | Sight::Unknown(_) => Ok(()),
        }
    }

    fn stop_attempt(&self) -> Then {
        let Some(attempt) = self.journal().attempt().filter(|attempt| !attempt.over) else { return Ok(()) };
        if attempt.stopped {
            return self.conclude(attempt);
        }
        self.store(|journal| {
            for run in attempt.unfinished() {
                let delete_on_failure = run.delete_on_failure || run.state == RunState::Running;
                let message = "terminated".to_owned();
                journal.put(Run { state: RunState::Failed, message, delete_on_failure, ..run.clone() });
            }
            journal.attempt.get_or_insert_default().stopped = true;
        })
    }

    /// Follows the delete policies, and closes the attempt. They go by how the whole attempt ended.
    pub(super) fn conclude<T>(&self, attempt: &Attempt) -> Then<T> {
        let has_failed = attempt.stopped || !attempt.failures.is_empty();
        let is_due = |run: &&Run| match has_failed {
            // Such a hook never sees a sync succeed, so there its own success counts.
            true if run.phase == Phase::SyncFail && run.state == RunState::Succeeded && run.delete_on_success => true,
            true => run.delete_on_failure,
            false => run.delete_on_success,
        };
        let mut due: Vec<&Run> = attempt.runs.iter().filter(is_due).collect();
        due.sort_by_key(|run| Reverse(rank(&run.object)));
        let mut kept = Vec::new();
        for run in due {
            let holds = self.dispose_of(&run.object, Purpose::Prune)?;
            // A part of the API that stays dead must not keep a finished sync running.
            if matches!(&holds[..], [Hold::Unverified(error)] if error.contains(NO_ANSWER))
                && !self.findings.stuck.contains_key(&run.object)
            {
                return first(Move::Step(Step::Wait(Wait { cause: Cause::Outage, objects: vec![run.object.clone()] })));
            }
            if !holds.is_empty() {
                let mut run = run.clone();
                run.note(&format!("not deleted: {}", list(holds)));
                kept.push(run);
            }
        }
        self.store(|journal| {
            kept.into_iter().for_each(|run| journal.put(run));
            journal.attempt.get_or_insert_default().over = true;
        })
    }

    /// Deletes the object that the journal has under this name, or says what holds it.
    fn dispose_of(&self, key: &ObjectKey, purpose: Purpose) -> Then<Vec<Hold>> {
        let Some(entry) = self.journal().get(key).filter(|_| self.ledger.get(key).is_none()) else {
            return Ok(Vec::new());
        };
        let found = self.found(key)?;
        match &found.sight {
            Sight::Present(live) if is_for(entry, live) && !live.terminating => self.delete(key, live, purpose),
            Sight::Unknown(error) => Ok(vec![Hold::Unverified(error.clone())]),
            _ => Ok(Vec::new()),
        }
    }

    /// Makes the next move towards deleting `live`, unless there are holds on it.
    pub(super) fn delete(&self, key: &ObjectKey, live: &Record, purpose: Purpose) -> Then<Vec<Hold>> {
        if let Some(app) = &self.found(key)?.owner {
            return Ok(vec![Hold::DeclaredBy(app.clone())]);
        }
        let facts = match (self.findings.stuck.get(key), self.findings.facts.get(key)) {
            (Some(error), _) | (_, Some(Err(error))) => return Ok(vec![Hold::Unverified(error.clone())]),
            (_, Some(Ok(facts))) => facts,
            (_, None) => return first(Move::Inspect(key.clone())),
        };
        let entry = self.journal().get(key).filter(|entry| is_for(entry, live));
        let holds = holds_on_hook(key, entry, facts, purpose, self.circumstances);
        match entry {
            _ if !holds.is_empty() => Ok(holds),
            Some(entry) if entry.deleting => first(Move::Delete(key.clone())),
            _ => self.store(|journal| journal.enter(key, Some(&live.uid)).deleting = true),
        }
    }
}

pub(super) fn is_for(entry: &HookEntry, live: &Record) -> bool {
    entry.uid.as_ref() == Some(&live.uid)
}

pub(super) fn or_done(then: Then) -> Move {
    then.map_or_else(|next| *next, |()| Move::Step(Step::Done))
}
