//! Starts one hook, and first deals with whatever has its name.

use std::time::Duration;

use super::course::Course;
use super::script::Task;
use super::{Move, Then, first};
use crate::desired::Force;
use crate::guard::{Hold, Purpose, list};
use crate::health::Status;
use crate::ledger::journal::{Attempt, Run, RunState};
use crate::observed::{Record, Sight};
use crate::request::is_outage;
use crate::sync::{Cause, Step, Wait};

impl Course<'_> {
    /// For a hook that has not begun, or only has an intent. There is always a move to make.
    pub(super) fn launch(&self, attempt: &Attempt, task: &Task) -> Then {
        let (keeper, key) = (&self.keeper, &task.key);
        let end = |state, message: &str| {
            keeper.store(|journal| journal.put(Run::new(key.clone(), task.phase, state, message)))
        };
        let wait = |cause| first(Move::Step(Step::Wait(Wait { cause, objects: vec![key.clone()] })));
        if keeper.ledger.get(key).is_some() {
            return end(RunState::Succeeded, "left alone: it is also one of the app's ordinary objects");
        }
        if let Some(error) = keeper.findings.stuck.get(key) {
            return end(RunState::Failed, error);
        }
        let found = keeper.found(key)?;
        if let Some(app) = &found.owner {
            // A Namespace or an account serves its purpose by being there. A Job that did not run does not.
            let will_do = found.record().is_some_and(|live| live.health.is_none()) && !self.order.fail_on_shared;
            let state = if will_do { RunState::Succeeded } else { RunState::Failed };
            return end(state, &format!("left alone: it belongs to the app {app}"));
        }
        match &found.sight {
            Sight::Unknown(error) if is_outage(error) => wait(Cause::Outage),
            Sight::Unknown(_) if attempt.run(task.phase, key).is_some() => wait(Cause::Hook),
            Sight::Unknown(error) => end(RunState::Failed, error),
            Sight::Absent | Sight::Unserved | Sight::Excluded => self.start(attempt, task, None, ""),
            Sight::Present(_)
                if found.pinned && !found.stamp.is_empty() && !keeper.ledger.has_stamped(&found.stamp) =>
            {
                wait(Cause::OthersHook)
            }
            Sight::Present(live) if found.pinned => first(Move::Unpin(key.clone(), live.uid.clone())),
            Sight::Present(live) if live.terminating => wait(Cause::Deletion),
            Sight::Present(live) if !is_to_be_replaced(task, live) => self.start(attempt, task, Some(live), ""),
            Sight::Present(live) => match keeper.delete(key, live, Purpose::Recreation)?.as_slice() {
                [Hold::Unverified(error)] if is_outage(error) => wait(Cause::Outage),
                [Hold::Unverified(error)] => end(RunState::Failed, &format!("the old one cannot be deleted: {error}")),
                holds => self.start(attempt, task, Some(live), &format!("applied in place: {}", list(holds))),
            },
        }
    }

    fn start(&self, attempt: &Attempt, task: &Task, over: Option<&Record>, note: &str) -> Then {
        let (keeper, uid) = (&self.keeper, over.map(|live| live.uid.as_str()));
        let entry = keeper.journal().get(&task.key);
        let is_announced = entry.is_some_and(|entry| entry.pinned && !entry.deleting && entry.uid.as_deref() == uid);
        if !is_announced || attempt.run(task.phase, &task.key).is_none() {
            return keeper.store(|journal| {
                let entry = journal.enter(&task.key, uid);
                (entry.pinned, entry.deleting) = (true, false);
                entry.confidential |= task.hook.desired.handling.confidential;
                journal.put(task.run(RunState::Intended, note));
            });
        }
        let tries = keeper.findings.tries.get(&task.key).copied().unwrap_or_default();
        let pause = tries.checked_sub(1).map_or(Duration::ZERO, |doublings| Duration::from_millis(25 << doublings));
        first(Move::Start(task.request(&keeper.stamp(&attempt.id, task.phase), uid), pause))
    }
}

/// Applying over a Job that has ended would not run it, but repeat its result. So one that failed goes whatever its
/// policy, and so does one that only outlived its policy because something else failed.
fn is_to_be_replaced(task: &Task, live: &Record) -> bool {
    let (policy, status) = (task.hook.policy, live.health.as_ref().map(|health| health.status));
    policy.before_creation
        || task.hook.desired.handling.force == Force::Object
        || status == Some(Status::Degraded)
        || (status == Some(Status::Healthy) && policy.on_success)
}
