//! The sync, as a function from the current plan to the next step.
//!
//! What is left to do is read from the plan each time, not from a list made at the start. A sync therefore resumes
//! after a crash by starting again, and never acts on a state of the cluster that has passed.

mod check;
mod progress;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use wharf_manifest::ObjectKey;

pub use self::progress::{Outcome, Progress};
use crate::guard::{Hold, list};
use crate::health::Status;
use crate::ledger::State;
use crate::order::rank;
use crate::plan::{Action, Item, Plan};

/// What a sync was asked to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Order {
    pub prune: bool,
    /// For a partial sync.
    pub only: Option<BTreeSet<ObjectKey>>,
    pub dry_run: bool,
    pub fail_on_shared: bool,
    /// Wait for confirmations, rather than leave those prunes for later.
    pub await_confirmation: bool,
}

impl Order {
    pub fn selects(&self, key: &ObjectKey) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(key))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// After the pause, look for these objects' kinds and dry-run their writes.
    Check(Vec<ObjectKey>, Duration),
    /// Store an intent for each that is absent, and adopt the others.
    Claim(Vec<ObjectKey>),
    /// Send their requests, in any order.
    Write(Vec<ObjectKey>),
    /// Read the guards' facts afresh.
    Inspect(Vec<ObjectKey>),
    /// Mark their entries, and store the ledger.
    Condemn(Vec<ObjectKey>),
    Delete(Vec<ObjectKey>),
    Wait(Wait),
    Done,
    Fail(Vec<(ObjectKey, String)>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub cause: Cause,
    pub objects: Vec<ObjectKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Health,
    /// Deleted objects must be gone before the sync can go on.
    Deletion,
    /// Deleted objects had better be gone first, but a finalizer may keep one for days.
    Finalizers,
    Siblings,
    Approval,
    Hook,
    /// Another app is running a hook of the same name.
    OthersHook,
    /// A part of the API is away. To fail would use up a retry, and run the hooks again.
    Outage,
}

impl Cause {
    /// How long to wait before going on regardless: see [`Progress::give_up`].
    pub fn patience(self) -> Option<Duration> {
        match self {
            Self::Finalizers => Some(Duration::from_secs(5)),
            Self::Siblings => Some(Duration::from_secs(30)),
            Self::Outage => Some(Duration::from_secs(60)),
            Self::Health | Self::Deletion | Self::Approval | Self::Hook | Self::OthersHook => None,
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.cause {
            Cause::Health => "healthy state of",
            Cause::Deletion | Cause::Finalizers => "deletion of",
            Cause::Siblings => "other apps to render the commit before pruning",
            Cause::Approval => "approval to delete",
            Cause::Hook => "completion of hook",
            Cause::OthersHook => "another app to finish with its own hook",
            Cause::Outage => "the API server to answer about",
        };
        write!(f, "waiting for {what} {}", list(&self.objects))
    }
}

/// The next step of a sync that runs no hooks. For one that does, see [`crate::hook::Course`].
pub fn next(plan: &Plan, order: &Order, progress: &Progress) -> Step {
    let sync = Sync::new(plan, order, progress, None);
    sync.check().or_else(|| sync.until(Reach::End)).unwrap_or(Step::Done)
}

/// The part of a plan that one sync is about.
pub(crate) struct Sync<'a> {
    items: Vec<&'a Item>,
    order: &'a Order,
    progress: &'a Progress,
    /// The wave and the rank of the first hook. It may clear the way for whatever follows it.
    first_hook: Option<(i64, usize)>,
}

/// How far a sync is to go. In each case the waves before must be healthy.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    /// The kinds of this wave up to this rank are written.
    Kind(i64, usize),
    /// This wave is written and pruned.
    Wave(i64),
    /// This wave is healthy.
    Health(i64),
    End,
}

fn keys<'a>(items: impl IntoIterator<Item = &'a &'a Item>) -> Option<Vec<ObjectKey>> {
    Some(items.into_iter().map(|item| item.key.clone()).collect::<Vec<_>>()).filter(|keys| !keys.is_empty())
}

impl<'a> Sync<'a> {
    pub(crate) fn new(
        plan: &'a Plan,
        order: &'a Order,
        progress: &'a Progress,
        first_hook: Option<(i64, usize)>,
    ) -> Self {
        let wanted = |item: &&Item| order.selects(&item.key) && (item.is_declared() || progress.may_prune(item, order));
        Self { items: plan.items.iter().filter(wanted).collect(), order, progress, first_hook }
    }

    /// An object is written once per sync, even if somebody changes it back at once.
    fn is_unwritten(&self, item: &Item) -> bool {
        item.needs_applying() && self.progress.outcome(&item.key).is_none()
    }

    fn is_unpruned(&self, item: &Item) -> bool {
        item.is_prunable() && self.progress.outcome(&item.key).is_none()
    }

    /// What must be settled before anything is written.
    pub(crate) fn check(&self) -> Option<Step> {
        let failures = self.progress.failures();
        if failures.is_empty() { check::whole_sync(self) } else { Some(Step::Fail(failures)) }
    }

    pub(crate) fn until(&self, reach: Reach) -> Option<Step> {
        if self.order.dry_run {
            return None;
        }
        let is_busy = |item: &&&Item| self.is_unwritten(item) || self.is_unpruned(item);
        let (last, last_busy) = match reach {
            Reach::Kind(wave, _) | Reach::Wave(wave) | Reach::Health(wave) => (wave, Some(wave)),
            Reach::End => (i64::MAX, self.items.iter().filter(is_busy).map(|item| item.wave).max()),
        };
        let items = &self.items[..self.items.partition_point(|item| item.wave <= last)];
        let by_wave = items.chunk_by(|a, b| a.wave == b.wave).find_map(|wave| {
            let more_follows = wave.first().map(|item| item.wave) < last_busy;
            if let (Reach::Kind(_, most), false) = (reach, more_follows) {
                let kinds = &wave[..wave.partition_point(|item| rank(&item.key) <= most)];
                return self.claim(kinds).or_else(|| self.write(kinds));
            }
            let settles = more_follows || matches!(reach, Reach::Health(_));
            (self.claim(wave).or_else(|| self.write(wave)).or_else(|| self.prune(wave)))
                .or_else(|| if settles { self.settle(wave) } else { None })
        });
        match reach {
            Reach::End | Reach::Health(i64::MAX) => {
                by_wave.or_else(|| self.await_finalizers(items)).or_else(|| self.await_confirmation())
            }
            _ => by_wave,
        }
    }

    /// Writes these objects now, whatever their wave.
    pub(crate) fn ahead_of_turn(&self, chosen: impl Fn(&Item) -> bool) -> Option<Step> {
        let items: Vec<&Item> = self.items.iter().copied().filter(|item| chosen(item)).collect();
        self.claim(&items).or_else(|| self.write(&items))
    }

    fn claim(&self, wave: &[&Item]) -> Option<Step> {
        let unclaimed = |item: &&&Item| item.needs_claiming() && self.progress.outcome(&item.key).is_none();
        keys(wave.iter().filter(unclaimed)).map(Step::Claim)
    }

    /// The first kind in the wave that has anything left to write.
    fn write(&self, wave: &[&Item]) -> Option<Step> {
        let first = wave.iter().filter(|item| self.is_unwritten(item)).map(|item| rank(&item.key)).min()?;
        let group: Vec<&Item> =
            wave.iter().filter(|item| rank(&item.key) == first && self.is_unwritten(item)).copied().collect();
        let with =
            |test: fn(&Action) -> bool| group.iter().copied().filter(|item| test(&item.action)).collect::<Vec<_>>();
        keys(&with(|action| matches!(action, Action::Write(_))))
            .map(Step::Write)
            .or_else(|| self.delete(&with(|action| matches!(action, Action::Delete))))
            .or_else(|| wait(Cause::Deletion, &with(|action| matches!(action, Action::Vanishing))))
            .or_else(|| self.clear_the_way(&group))
            .or_else(|| Some(check::again(&group, self.progress)))
    }

    /// Prunes follow the writes of their wave, so that nothing goes before its successor exists. Only an object that
    /// has what its successor needs, such as a node port, goes first.
    fn clear_the_way(&self, group: &[&Item]) -> Option<Step> {
        let colliding: BTreeSet<_> = group.iter().filter_map(|new| check::collides_among(new)).collect();
        let is_in_the_way = |old: &&Item| check::may_make_way_among(old).is_some_and(|kind| colliding.contains(&kind));
        let in_the_way: Vec<&Item> = self.items.iter().copied().filter(is_in_the_way).collect();
        self.prune(&in_the_way).or_else(|| self.await_finalizers(&in_the_way))
    }

    /// The last kind first, so that an operator is still there to finalize its objects.
    fn prune(&self, wave: &[&Item]) -> Option<Step> {
        let dropped: Vec<&Item> = wave.iter().filter(|item| !item.is_declared()).copied().collect();
        let unheard = |item: &&Item| item.holds().iter().any(|hold| matches!(hold, Hold::AwaitingApps(_)));
        if let Some(step) =
            self.wait_a_while(Cause::Siblings, &dropped.iter().copied().filter(unheard).collect::<Vec<_>>())
        {
            return Some(step);
        }
        let unsettled = |item: &&Item| self.is_unpruned(item) || self.may_be_released(item);
        let last = dropped.iter().copied().filter(unsettled).map(|item| rank(&item.key)).max()?;
        let group: Vec<&Item> =
            dropped.iter().copied().filter(|item| rank(&item.key) == last && unsettled(item)).collect();
        self.await_finalizers(&dropped).or_else(|| self.delete(&group))
    }

    /// This sync's earlier steps may have removed the reason for a hold.
    fn may_be_released(&self, item: &Item) -> bool {
        item.holds().iter().any(Hold::needs_polling) && !self.progress.has_inspected(&item.key)
    }

    /// The guards are asked once more just before an entry is marked, and the plan once more after.
    fn delete(&self, group: &[&Item]) -> Option<Step> {
        (keys(group.iter().filter(|item| !self.progress.is_fresh(&item.key))).map(Step::Inspect))
            .or_else(|| keys(group.iter().filter(|item| item.state != Some(State::Deleting))).map(Step::Condemn))
            .or_else(|| keys(group).map(Step::Delete))
    }

    /// A wave is over when what it applied is healthy and what it pruned is gone.
    fn settle(&self, wave: &[&Item]) -> Option<Step> {
        let applied =
            || wave.iter().copied().filter(|item| item.is_declared() && !matches!(item.action, Action::Shared(_)));
        let verdict = |item: &Item| item.live.as_ref().and_then(|live| live.health.clone());
        let degraded = applied().filter_map(|item| {
            let health = verdict(item).filter(|health| health.status == Status::Degraded)?;
            Some((item.key.clone(), format!("it is Degraded, so the next wave cannot start: {}", health.message)))
        });
        let degraded: Vec<_> = degraded.collect();
        if !degraded.is_empty() {
            return Some(Step::Fail(degraded));
        }
        let unhealthy = applied().filter(|item| verdict(item).is_some_and(|health| health.status != Status::Healthy));
        let vanishing =
            wave.iter().copied().filter(|item| !item.is_declared() && matches!(item.action, Action::Vanishing));
        wait(Cause::Health, &unhealthy.collect::<Vec<_>>())
            .or_else(|| wait(Cause::Deletion, &vanishing.collect::<Vec<_>>()))
    }

    fn await_finalizers(&self, items: &[&Item]) -> Option<Step> {
        let just_pruned = |item: &&Item| self.progress.outcome(&item.key) == Some(&Outcome::Pruned);
        self.wait_a_while(Cause::Finalizers, &items.iter().copied().filter(just_pruned).collect::<Vec<_>>())
    }

    fn await_confirmation(&self) -> Option<Step> {
        let unconfirmed = |item: &&Item| {
            item.holds().contains(&Hold::Unconfirmed) && item.holds().iter().all(Hold::yields_to_approval)
        };
        let items: Vec<&Item> = self.items.iter().copied().filter(unconfirmed).collect();
        wait(Cause::Approval, &items).filter(|_| self.order.await_confirmation)
    }

    fn wait_a_while(&self, cause: Cause, items: &[&Item]) -> Option<Step> {
        wait(cause, items).filter(|_| !self.progress.has_given_up(cause))
    }
}

fn wait(cause: Cause, items: &[&Item]) -> Option<Step> {
    keys(items).map(|objects| Step::Wait(Wait { cause, objects }))
}
