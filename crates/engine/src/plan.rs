//! The plan: what a sync would do to each object. The sync status, the diff and the sync all read this one value.

use std::collections::BTreeSet;
use std::sync::Arc;

use wharf_manifest::{Difference, ObjectKey, Path};

use crate::compare::{Change, ChangeKind, Comparison, Verdict};
use crate::desired::{Declaration, Desired};
use crate::guard::{self, Candidate, Circumstances, Disposal, Facts, Fates, Hold, Purpose, Report};
use crate::health::Status;
use crate::ledger::{Entry, Ledger, Origin, State};
use crate::observed::{Holder, Observed, Record, Sight};
use crate::order;
use crate::request::Refusal;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// By wave, kind and name.
    pub items: Vec<Item>,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub key: ObjectKey,
    pub wave: i64,
    /// None for an object that Git dropped.
    pub desired: Option<Arc<Desired>>,
    pub live: Option<Arc<Record>>,
    pub comparison: Option<Arc<Comparison>>,
    /// The state of its entry, if the ledger has this very object, or the intent to create it.
    pub state: Option<State>,
    pub disposal: Disposal,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// It is as Git declares it.
    Nothing,
    Write(Arc<Change>),
    Refused(Refusal),
    /// The server does not serve its kind, or not yet.
    Unserved,
    /// It belongs to the named app.
    Shared(String),
    /// It could not be read or compared.
    Unknown(String),
    /// A prune or, if it is declared, the first half of a recreation.
    Delete,
    Held(Vec<Hold>),
    /// It has been deleted, and is not gone yet.
    Vanishing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SyncStatus {
    Synced,
    OutOfSync,
    Unknown,
}

impl SyncStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Synced => "Synced",
            Self::OutOfSync => "OutOfSync",
            Self::Unknown => "Unknown",
        }
    }
}

impl Item {
    pub fn is_declared(&self) -> bool {
        self.desired.is_some()
    }

    pub fn holds(&self) -> &[Hold] {
        if let Action::Held(holds) = &self.action { holds } else { &[] }
    }

    pub fn status(&self) -> SyncStatus {
        match self.action {
            Action::Nothing => SyncStatus::Synced,
            Action::Unknown(_) => SyncStatus::Unknown,
            _ => SyncStatus::OutOfSync,
        }
    }

    /// Whether a sync would try to bring it to its declared state.
    pub fn needs_applying(&self) -> bool {
        self.is_declared()
            && !matches!(self.action, Action::Nothing | Action::Shared(_) | Action::Unknown(_))
            && !self.is_rival()
    }

    /// Whether a sync would enter it in the ledger, as an intent or by adopting it.
    pub fn needs_claiming(&self) -> bool {
        let is_spared = self.comparison.as_ref().is_some_and(|comparison| comparison.is_spared);
        let may_own = |it: &Arc<Desired>| it.is_tracked() && !(is_spared && it.handling.restraint.adopts_only_kept_up);
        self.desired.as_ref().is_some_and(may_own)
            && self.state.is_none()
            && matches!(self.action, Action::Nothing | Action::Write(_) | Action::Delete)
    }

    /// A sync goes on without it.
    pub fn is_rival(&self) -> bool {
        self.holds().contains(&Hold::Rival)
    }

    /// Whether its write would give Pods to a workload that has none. A masked count may be zero.
    fn would_start(&self) -> bool {
        let scales_from_zero = |difference: &Difference| {
            difference.path == Path::of_fields(&["spec", "replicas"])
                && difference.before.as_ref().and_then(|count| count.as_u64()).is_none_or(|count| count == 0)
        };
        match &self.action {
            Action::Write(change) => self.live.is_none() || change.differences.iter().any(scales_from_zero),
            Action::Delete => true,
            _ => false,
        }
    }

    pub fn is_prunable(&self) -> bool {
        !self.is_declared() && matches!(self.action, Action::Delete)
    }

    /// A prune that was asked for earlier, and that nothing holds any longer.
    pub fn is_overdue(&self) -> bool {
        self.is_prunable() && matches!(self.state, Some(State::PruneRequested | State::Deleting))
    }

    /// None for a kind that has no health check.
    pub fn health(&self) -> Option<Status> {
        match (&self.live, &self.action) {
            (Some(live), _) => live.health.as_ref().map(|health| health.status),
            (None, Action::Unknown(_) | Action::Held(_)) if !self.is_rival() => Some(Status::Unknown),
            (None, _) => Some(Status::Missing),
        }
    }

    fn is_tolerated(&self) -> bool {
        !self.is_declared() && self.disposal.tolerated
    }
}

impl Plan {
    pub fn status(&self) -> SyncStatus {
        self.items.iter().filter(|item| !item.is_tolerated()).map(Item::status).max().unwrap_or(SyncStatus::Synced)
    }
}

/// `ledger` must have observed the same `declaration` and `observed`.
pub fn plan(declaration: &Declaration, ledger: &Ledger, observed: &Observed, circumstances: &Circumstances) -> Plan {
    let waves = order::waves(declaration);
    let declared = declaration.objects.values().map(|desired| {
        let wave = waves.get(&desired.key).copied().unwrap_or_default();
        Item { wave, ..declared_item(desired, ledger, observed) }
    });
    let dropped = ledger.entries().keys().filter(|key| !declaration.objects.contains_key(key));
    let mut items: Vec<Item> = declared.chain(dropped.filter_map(|key| dropped_item(key, ledger, observed))).collect();
    for item in items.iter_mut().filter(|item| circumstances.rivals.contains(&item.key) && item.would_start()) {
        item.action = Action::Held(vec![Hold::Rival]);
    }
    apply_guards(&mut items, ledger, observed, circumstances);

    let prunes = items.iter().filter(|item| !item.is_declared());
    let reversed = order::reversed(&prunes.map(|item| item.disposal.wave).collect());
    for item in items.iter_mut().filter(|item| !item.is_declared()) {
        if circumstances.purpose == Purpose::AppDeletion {
            (item.disposal.last, item.disposal.tolerated) = (false, false);
        }
        let last = item.disposal.last;
        item.wave = reversed.get(&item.disposal.wave).copied().filter(|_| !last).unwrap_or(i64::MAX);
    }
    Plan { items: in_order(items) }
}

fn in_order(items: Vec<Item>) -> Vec<Item> {
    fn place((rank, item): &(usize, Item)) -> (i64, usize, &str, &str) {
        (item.wave, *rank, &item.key.kind, &item.key.name)
    }
    let mut ranked: Vec<(usize, Item)> = items.into_iter().map(|item| (order::rank(&item.key), item)).collect();
    ranked.sort_by(|a, b| place(a).cmp(&place(b)));
    ranked.into_iter().map(|(_, item)| item).collect()
}

fn declared_item(desired: &Arc<Desired>, ledger: &Ledger, observed: &Observed) -> Item {
    let key = &desired.key;
    let live = observed.record(key).cloned();
    let entry = ledger.get(key).filter(|_| desired.is_tracked());
    let state = entry
        .filter(|entry| live.as_ref().map_or(entry.is_open_intent(), |live| entry.is_for(live)))
        .map(|entry| entry.state);
    let comparison = observed.comparison(key).filter(|comparison| comparison.desired == desired.digest);
    let is_in_force =
        |holder: &&Holder| live.is_some() || !holder.entry.as_ref().is_some_and(Entry::is_withdrawn_intent);
    let holder = observed.holder(key).filter(|_| entry.is_none_or(Entry::is_withdrawn_intent)).filter(is_in_force);
    let action = match (observed.live.get(key), comparison.map(|comparison| &comparison.verdict)) {
        (Some(Sight::Unknown(error)), _) => Action::Unknown(error.clone()),
        (Some(Sight::Unserved), _) => Action::Unserved,
        // A destination namespace that another app owns is that app's to label.
        (Some(Sight::Present(_)), _) if !desired.is_tracked() && holder.is_some() => Action::Nothing,
        _ if let Some(holder) = holder.filter(|_| desired.is_tracked()) => Action::Shared(holder.app.clone()),
        (Some(Sight::Present(live)), _) if live.terminating && state == Some(State::Deleting) => Action::Vanishing,
        (_, Some(Verdict::Same(_))) => Action::Nothing,
        (_, Some(Verdict::Refused(refusal))) => Action::Refused(refusal.clone()),
        (_, Some(Verdict::Change(change))) if change.kind == ChangeKind::Recreate => recreation(desired),
        (_, Some(Verdict::Change(change))) => Action::Write(change.clone()),
        (_, None) => Action::Unknown(error_in(observed.comparisons.get(key))),
    };
    let (desired, comparison) = (Some(desired.clone()), comparison.cloned());
    Item { key: key.clone(), wave: 0, desired, live, comparison, state, disposal: Disposal::default(), action }
}

/// Only a ledger gives the right to delete.
fn recreation(desired: &Desired) -> Action {
    let reason = "it would have to be deleted and created again, but the app does not own it";
    if desired.is_tracked() { Action::Delete } else { Action::Refused(Refusal::invalid(reason.to_owned())) }
}

fn dropped_item(key: &ObjectKey, ledger: &Ledger, observed: &Observed) -> Option<Item> {
    let entry = ledger.get(key)?;
    let (live, action) = match observed.live.get(key) {
        Some(Sight::Present(live)) if entry.is_for(live) => {
            (Some(live.clone()), if live.terminating { Action::Vanishing } else { Action::Delete })
        }
        Some(Sight::Present(_) | Sight::Absent | Sight::Excluded) => return None,
        Some(Sight::Unknown(error)) => (None, unverified(error.clone())),
        Some(Sight::Unserved) | None => (None, unverified("its kind is not being served".to_owned())),
    };
    let (key, state) = (key.clone(), Some(entry.state));
    Some(Item { key, wave: 0, desired: None, live, comparison: None, state, disposal: Disposal::default(), action })
}

fn unverified(error: String) -> Action {
    Action::Held(vec![Hold::Unverified(error)])
}

fn error_in<T>(result: Option<&Result<T, String>>) -> String {
    result.and_then(|result| result.as_ref().err()).cloned().unwrap_or_else(|| "it has not been read yet".to_owned())
}

/// Turns each `Delete` that a guard objects to into `Held`.
fn apply_guards(items: &mut [Item], ledger: &Ledger, observed: &Observed, circumstances: &Circumstances) {
    let judge = |item: &Item, facts: &Facts, contents: Option<Hold>| {
        let key = &item.key;
        let entry = ledger.get(key).filter(|_| item.state.is_some());
        let declared = item.desired.as_ref().map(|desired| desired.handling.protections);
        let candidate = Candidate {
            key,
            purpose: if item.is_declared() { Purpose::Recreation } else { circumstances.purpose },
            adopted: entry.is_none_or(|entry| entry.origin == Origin::Adopted),
            in_git: declared.or(entry.map(|entry| entry.protections)).unwrap_or_default(),
            facts,
            declared_by: observed.declared_by(key).or(observed.holder(key).map(|holder| holder.app.as_str())),
            circumstances,
        };
        let holds = candidate.holds().into_iter().chain(contents).collect();
        let report = entry.and_then(|entry| entry.report.as_ref());
        delete_unless(Report::release(report, holds, circumstances.approval))
    };
    let mut containers = Vec::new();
    for (index, item) in items.iter_mut().enumerate() {
        match (observed.facts.get(&item.key), &item.action) {
            (Some(Ok(facts)), Action::Delete) => {
                (item.disposal, item.action) = (facts.disposal, judge(item, facts, None));
                containers.extend((!facts.contents.is_empty()).then_some((index, facts)));
            }
            (Some(Ok(facts)), _) => item.disposal = facts.disposal,
            (failed, Action::Delete) => item.action = unverified(error_in(failed)),
            _ => {}
        }
    }
    // Holding one container keeps what it owns alive, which can hold another.
    let mut going_before = usize::MAX;
    while !containers.is_empty() {
        let going =
            uids(items, |item| !item.is_declared() && matches!(item.action, Action::Delete | Action::Vanishing));
        if std::mem::replace(&mut going_before, going.len()) <= going.len() {
            break;
        }
        let kept = uids(items, |item| item.holds().iter().any(Hold::is_for_keeps));
        let declared =
            uids(items, |item| item.is_declared() && item.live.as_ref().is_some_and(|live| !live.terminating));
        let fates = Fates { going, kept, declared };
        let verdict = |&(index, facts): &(usize, &Facts)| {
            (index, judge(&items[index], facts, guard::occupied(&facts.contents, &fates)))
        };
        for (index, action) in containers.iter().map(verdict).collect::<Vec<_>>() {
            items[index].action = action;
        }
    }
}

fn delete_unless(holds: Vec<Hold>) -> Action {
    if holds.is_empty() { Action::Delete } else { Action::Held(holds) }
}

fn uids(items: &[Item], test: impl Fn(&Item) -> bool) -> BTreeSet<&str> {
    items.iter().filter(|item| test(item)).filter_map(|item| Some(item.live.as_ref()?.uid.as_str())).collect()
}
