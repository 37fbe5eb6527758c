//! What one attempt at a sync has done so far. Losing it costs nothing but a few repeated checks.

use std::collections::{BTreeMap, BTreeSet};

use wharf_manifest::ObjectKey;

use super::{Cause, Order, Step, Wait};
use crate::plan::{Item, Plan, SyncStatus};
use crate::request::is_outage;

/// How often a write is planned again because the object changed under it.
const MOST_CONFLICTS: u32 = 8;
/// How often an entry is claimed or marked. Each conflict may cost a claim; a rival that keeps creating the object
/// would cost them without end.
const MOST_ENTRIES: u32 = 2 * MOST_CONFLICTS;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created,
    Updated,
    Pruned,
    Failed(String),
}

#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// Whether the app had anything live to begin with. If not, a failure halfway breaks nothing.
    pub(super) careful: bool,
    began_synced: bool,
    outcomes: BTreeMap<ObjectKey, Outcome>,
    conflicts: BTreeMap<ObjectKey, u32>,
    entered: BTreeMap<ObjectKey, u32>,
    inspected: BTreeSet<ObjectKey>,
    /// Inspected since the last wait, and since the name last passed to another object.
    fresh: BTreeSet<ObjectKey>,
    given_up: BTreeSet<Cause>,
    unanswered: Vec<ObjectKey>,
    /// Checks since the last write.
    pub(super) checks: u32,
}

impl Progress {
    pub fn new(plan: &Plan) -> Self {
        let is_ours = |item: &Item| item.desired.as_ref().is_none_or(|desired| desired.is_tracked());
        let careful = plan.items.iter().any(|item| item.live.is_some() && is_ours(item));
        Self { careful, began_synced: plan.status() == SyncStatus::Synced, ..Self::default() }
    }

    /// To be called with each step that is carried out.
    pub fn begin(&mut self, step: &Step) {
        match step {
            Step::Check(..) => self.checks += 1,
            Step::Write(_) => self.checks = 0,
            Step::Delete(keys) => {
                self.checks = 0;
                self.forget_inspection(keys);
            }
            Step::Claim(keys) => {
                self.count_entries(keys);
                self.forget_inspection(keys);
            }
            Step::Condemn(keys) => self.count_entries(keys),
            Step::Inspect(keys) => {
                self.inspected.extend(keys.iter().cloned());
                self.fresh.extend(keys.iter().cloned());
            }
            Step::Wait(_) => self.fresh.clear(),
            Step::Done | Step::Fail(_) => {}
        }
    }

    fn forget_inspection(&mut self, keys: &[ObjectKey]) {
        for key in keys {
            self.fresh.remove(key);
        }
    }

    fn count_entries(&mut self, keys: &[ObjectKey]) {
        for key in keys {
            let count = self.entered.entry(key.clone()).or_default();
            *count += 1;
            if *count >= MOST_ENTRIES {
                self.record(key, Outcome::Failed("something else keeps replacing it".to_owned()));
            }
        }
    }

    pub fn record(&mut self, key: &ObjectKey, outcome: Outcome) {
        self.outcomes.insert(key.clone(), outcome);
    }

    /// A write or a delete went wrong. After an outage it is planned again, from what has become of the object.
    pub fn failed(&mut self, key: &ObjectKey, message: String) {
        if is_outage(&message) && !self.has_given_up(Cause::Outage) {
            self.unanswered.push(key.clone());
        } else {
            self.record(key, Outcome::Failed(message));
        }
    }

    /// The pause that must follow such an outage, before any other step.
    pub fn take_pause(&mut self) -> Option<Step> {
        let objects = std::mem::take(&mut self.unanswered);
        (!objects.is_empty()).then_some(Step::Wait(Wait { cause: Cause::Outage, objects }))
    }

    /// The object changed between the plan and the write.
    pub fn conflicted(&mut self, key: &ObjectKey) {
        let count = self.conflicts.entry(key.clone()).or_default();
        *count += 1;
        if *count >= MOST_CONFLICTS {
            self.record(key, Outcome::Failed("it keeps changing while it is being written".to_owned()));
        }
    }

    /// The patience for `cause` has run out.
    pub fn give_up(&mut self, cause: Cause) {
        self.given_up.insert(cause);
    }

    pub fn outcome(&self, key: &ObjectKey) -> Option<&Outcome> {
        self.outcomes.get(key)
    }

    pub fn outcomes(&self) -> &BTreeMap<ObjectKey, Outcome> {
        &self.outcomes
    }

    pub(crate) fn failures(&self) -> Vec<(ObjectKey, String)> {
        let failure = |(key, outcome): (&ObjectKey, &Outcome)| match outcome {
            Outcome::Failed(message) => Some((key.clone(), message.clone())),
            _ => None,
        };
        self.outcomes.iter().filter_map(failure).collect()
    }

    /// A sync of a Synced app deletes nothing, not even what the app tolerates, unless it names the object.
    pub fn may_prune(&self, item: &Item, order: &Order) -> bool {
        order.prune && !(item.disposal.tolerated && self.began_synced && order.only.is_none())
    }

    pub(super) fn has_inspected(&self, key: &ObjectKey) -> bool {
        self.inspected.contains(key)
    }

    pub(super) fn is_fresh(&self, key: &ObjectKey) -> bool {
        self.fresh.contains(key)
    }

    pub(super) fn has_given_up(&self, cause: Cause) -> bool {
        self.given_up.contains(&cause)
    }
}
