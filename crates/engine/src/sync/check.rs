//! Check everything, then write: one refusal fails a sync before its first write.
//!
//! The exception is an object that the sync itself may clear the way for. It is checked again when its turn comes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use wharf_manifest::{GroupKind, ObjectKey};

use super::{Cause, Progress, Step, Sync, keys, wait};
use crate::compare::ChangeKind;
use crate::guard::{Hold, list};
use crate::order::rank;
use crate::plan::{Action, Item};
use crate::request::{Refusal, is_outage};

/// A new definition, role or service account takes a moment to take effect. The pauses add up to about 13 seconds.
const MOST_CHECKS: u32 = 10;

pub(super) fn whole_sync(sync: &Sync) -> Option<Step> {
    let unwritten: Vec<&Item> = sync.items.iter().copied().filter(|item| sync.is_unwritten(item)).collect();
    let to_come = Groundwork::of(unwritten.iter().copied().filter(|item| item.live.is_none()));
    let unchecked = |item: &&&Item| {
        matches!(&item.action, Action::Write(change) if change.kind == ChangeKind::Unchecked) && !to_come.carries(item)
    };
    if let Some(keys) = keys(unwritten.iter().filter(unchecked)).filter(|_| sync.progress.careful || sync.order.dry_run)
    {
        return Some(Step::Check(keys, Duration::ZERO));
    }

    let touched = |item: &&Item| sync.is_unwritten(item) || sync.progress.outcome(&item.key).is_some();
    let groundwork = Groundwork::of(sync.items.iter().copied().filter(touched));
    let is_doomed = |item: &Item| match &item.action {
        Action::Unknown(_) => true,
        Action::Shared(_) => sync.order.fail_on_shared,
        _ if !sync.is_unwritten(item) => false,
        Action::Held(holds) => !holds.iter().all(Hold::yields_to_approval),
        Action::Refused(_) | Action::Unserved => !may_clear(item, &groundwork, sync),
        _ => false,
    };
    let doomed: Vec<&Item> = sync.items.iter().copied().filter(|item| is_doomed(item)).collect();
    if !doomed.is_empty() {
        return Some(fail_or_wait(&doomed, sync.progress));
    }

    // A recreation that needs an approval must have an entry for the approval to refer to.
    let held: Vec<&Item> =
        unwritten.iter().copied().filter(|item| !item.holds().is_empty() && !sync.order.dry_run).collect();
    keys(held.iter().filter(|item| item.state.is_none())).map(Step::Claim).or_else(|| wait(Cause::Approval, &held))
}

/// For objects whose turn has come, and that were refused when last checked.
pub(super) fn again(group: &[&Item], progress: &Progress) -> Step {
    match progress.checks {
        0 => Step::Check(keys(group).unwrap_or_default(), Duration::ZERO),
        count @ ..MOST_CHECKS => Step::Check(keys(group).unwrap_or_default(), Duration::from_millis(25 << (count - 1))),
        _ => fail_or_wait(group, progress),
    }
}

/// A group and a kind.
type Kind<'a> = (&'a str, &'a str);

/// Its kind, if it was refused for a port, address or host that another of that kind has.
pub(super) fn collides_among(new: &Item) -> Option<Kind<'_>> {
    let collides = matches!(&new.action, Action::Refused(refusal) if refusal.is_collision());
    collides.then_some((&new.key.group, &new.key.kind))
}

/// Its kind, if Git dropped it and it may go before its turn.
pub(super) fn may_make_way_among(old: &Item) -> Option<Kind<'_>> {
    let may_go = old.holds().iter().all(|hold| matches!(hold, Hold::AwaitingApps(_))) && !old.disposal.last;
    (!old.is_declared() && may_go).then_some((&old.key.group, &old.key.kind))
}

fn may_clear(item: &Item, groundwork: &Groundwork, sync: &Sync) -> bool {
    let follows_a_hook = sync.first_hook.is_some_and(|first| first < (item.wave, rank(&item.key)));
    let follows_a_wave = follows_a_hook || groundwork.first_wave.is_some_and(|first| first < item.wave);
    let Action::Refused(refusal) = &item.action else {
        let announced = item.desired.as_ref().is_some_and(|desired| desired.handling.kind_may_come);
        return announced || follows_a_wave || groundwork.kinds.contains(&item.key.group_kind());
    };
    let is_pruned_peer = |key: &ObjectKey| key.is(&item.key.group, &item.key.kind) && *key != item.key;
    groundwork.kinds.contains(&item.key.group_kind())
        || (refusal.is_circumstantial() && (follows_a_wave || groundwork.carries(item)))
        // A chart's hook may delete the object that cannot be changed.
        || (refusal.is_immutable() && follows_a_hook)
        || groundwork.named_in(&refusal.message).any(|key| *key != item.key && refusal.misses(&key.name))
        || collides_among(item).is_some_and(|kind| sync.items.iter().any(|old| may_make_way_among(old) == Some(kind)))
        || (refusal.is_collision() && sync.progress.outcomes().keys().any(is_pruned_peer))
}

/// What some of a sync's writes provide to the others.
#[derive(Default)]
struct Groundwork<'a> {
    first_wave: Option<i64>,
    namespaces: BTreeSet<&'a str>,
    kinds: BTreeSet<GroupKind>,
    /// Objects that admission looks up.
    names: BTreeMap<&'a str, Vec<&'a ObjectKey>>,
}

impl<'a> Groundwork<'a> {
    fn of(items: impl Iterator<Item = &'a Item>) -> Self {
        let mut groundwork = Self::default();
        for item in items {
            let Some(desired) = item.desired.as_ref().filter(|_| !matches!(item.action, Action::Refused(_))) else {
                continue;
            };
            groundwork.first_wave = groundwork.first_wave.or(Some(item.wave));
            groundwork.kinds.extend(desired.defines());
            groundwork.names.entry(&item.key.name).or_default().push(&item.key);
            if item.key.is_namespace() {
                groundwork.namespaces.insert(&item.key.name);
            }
        }
        groundwork
    }

    fn named_in(&self, message: &str) -> impl Iterator<Item = &'a ObjectKey> {
        let words = message.split(|c: char| c.is_whitespace() || matches!(c, '"' | '/'));
        words.filter_map(|word| self.names.get(word)).flatten().copied()
    }

    /// Whether the object's namespace or definition is among them.
    fn carries(&self, item: &Item) -> bool {
        self.namespaces.contains(item.key.namespace.as_str()) || self.kinds.contains(&item.key.group_kind())
    }
}

fn fail_or_wait(items: &[&Item], progress: &Progress) -> Step {
    let is_out_of_reach = |item: &&Item| match &item.action {
        Action::Unknown(message) | Action::Refused(Refusal { message, .. }) => is_outage(message),
        _ => false,
    };
    let may_pass = items.iter().all(is_out_of_reach) && !progress.has_given_up(Cause::Outage);
    wait(Cause::Outage, items).filter(|_| may_pass).unwrap_or_else(|| fail(items))
}

fn fail(items: &[&Item]) -> Step {
    let reason = |item: &Item| match &item.action {
        Action::Refused(refusal) if refusal.is_unknown_field() => {
            format!("{refusal}. Correct the field's name, or turn validation off to have it dropped")
        }
        Action::Refused(refusal) => refusal.to_string(),
        Action::Unknown(error) => error.clone(),
        Action::Shared(app) => format!("it belongs to the app {app}"),
        Action::Held(holds) => format!("it would have to be deleted and created again, but {}", list(holds)),
        _ => {
            let version = item.desired.as_ref().map(|desired| desired.body.api_version()).unwrap_or_default();
            format!(
                "the cluster does not serve {} in {version}: install its definition, or correct the apiVersion",
                item.key.kind
            )
        }
    };
    Step::Fail(items.iter().map(|item| (item.key.clone(), reason(item))).collect())
}
