//! Decides on the syncs that nobody asked for just now: a new commit, a drift, a prune that was released.

use jiff::Timestamp;
use serde_json::Value;
use wharf_engine::fights::Fights;
use wharf_engine::ledger::{Ledger, State};
use wharf_engine::plan::{Action, Item, Plan, SyncStatus};
use wharf_engine::request::{DEAD_WEBHOOK, is_outage};
use wharf_manifest::OWN_MANAGER;

use crate::application::Application;
use crate::condition::{Condition, Kind};
use crate::declare::Declared;
use crate::edition::Edition;
use crate::operation::{Initiator, Operation, OperationState, Phase, Selected, SyncRequest};
use crate::spec::Retry;

const DEFAULT_RETRIES: i64 = 5;
/// A partial sync lists its objects in the app, which must fit into etcd. The rest get the next one.
const MOST_SELECTED: usize = 500;

/// An app with no operation under way.
pub struct Situation<'a> {
    pub app: &'a Application,
    pub edition: &'a Edition,
    pub declared: &'a Declared,
    pub plan: &'a Plan,
    pub ledger: &'a Ledger,
    pub now: Timestamp,
}

#[derive(Debug, Default)]
pub struct Decision {
    pub start: Option<Operation>,
    /// Why an app that is out of sync stays so.
    pub obstacle: Option<Condition>,
    /// When to decide again.
    pub again_at: Option<Timestamp>,
}

/// What became of the last sync of this commit and source.
enum Attempt {
    None,
    Succeeded,
    Failed(String),
    /// It failed, through no fault of the commit.
    Interrupted(String),
}

pub fn decide(situation: &Situation, fights: &mut Fights) -> Decision {
    let Situation { app, plan, declared, .. } = *situation;
    let Some(policy) = app.automated().filter(|_| plan.status() == SyncStatus::OutOfSync) else {
        // It finishes what a user's sync began, so it goes under that user's name.
        let by = || app.operation_state().map(|state| state.parsed().initiated_by).unwrap_or_default();
        return situation.when_due(Item::is_overdue, fights, |items| situation.partial(items, by()));
    };
    if policy.prune
        && !policy.allow_empty
        && declared.declaration.tracked().next().is_none()
        && plan.items.iter().any(|item| !item.is_declared())
    {
        return blocked(format!(
            "Skipping sync attempt to {}: it would prune every object of the app. Set allowEmpty, or sync by hand",
            situation.edition.label()
        ));
    }
    let prunes = |item: &Item| item.is_overdue() || (policy.prune && item.is_prunable());
    let automated = Initiator { automated: true, ..Initiator::default() };
    let last = app.operation_state();
    match situation.attempt(last.as_ref()) {
        _ if !plan.items.iter().any(|item| item.needs_applying() || prunes(item)) => Decision::default(),
        Attempt::None => {
            let retry =
                app.spec.sync_policy.retry.clone().unwrap_or(Retry { limit: DEFAULT_RETRIES, ..Retry::default() });
            Decision {
                start: Some(Operation { retry, ..situation.whole(policy.prune, automated) }),
                ..Decision::default()
            }
        }
        Attempt::Interrupted(message) if !plan.items.iter().any(is_in_doubt) => Decision {
            obstacle: Some(situation.failure(&message)),
            ..situation.when_due(
                |item| item.needs_applying() || prunes(item),
                fights,
                |_| situation.whole(policy.prune, automated),
            )
        },
        // A refused delete is tried again, along with whatever it kept the sync from reaching.
        Attempt::Failed(message) | Attempt::Interrupted(message) => Decision {
            obstacle: Some(situation.failure(&message)),
            ..situation.when_due(Item::is_overdue, fights, |_| situation.whole(policy.prune, automated))
        },
        Attempt::Succeeded => {
            let heals =
                |item: &Item| item.needs_applying() && (policy.self_heal || item.state == Some(State::Inherited));
            let is_real = |state: &OperationState| state.sync_result.is_some() && !state.parsed().is_dry_run();
            let failed = last.filter(|state| state.phase != Phase::Succeeded && is_real(state));
            Decision {
                obstacle: failed.map(|state| situation.failure(&state.message)),
                ..situation.when_due(
                    |item| heals(item) || prunes(item),
                    fights,
                    |items| situation.partial(items, automated),
                )
            }
        }
    }
}

/// The plan cannot tell when a hook would fare better, so each new try would only run the hooks before it again.
fn was_interrupted(state: &OperationState) -> bool {
    let mut results = state.sync_result.iter().flat_map(|result| &result.resources);
    let has_failed_hook = results.any(|result| !result.hook_type.is_empty() && result.hook_phase == "Failed");
    // An error is a source that could not be read, or a ledger that could not be stored.
    !has_failed_hook
        && (state.phase == Phase::Error || is_outage(&state.message) || state.message.contains(DEAD_WEBHOOK))
}

fn is_in_doubt(item: &Item) -> bool {
    matches!(item.action, Action::Unknown(_) | Action::Refused(_))
}

fn blocked(reason: String) -> Decision {
    Decision { obstacle: Some(Kind::SyncError.saying(reason)), ..Decision::default() }
}

impl Situation<'_> {
    fn attempt(&self, last: Option<&OperationState>) -> Attempt {
        let real = last.filter(|state| !state.parsed().is_dry_run());
        let Some((state, result)) = real.and_then(|state| Some((state, state.sync_result.as_ref()?))) else {
            return self.by_history();
        };
        let operation = state.parsed();
        match (operation.is_partial(), operation.initiated_by.automated) {
            _ if !result.edition.is(self.edition) => return Attempt::None,
            // A user's partial sync says nothing of the rest of the commit.
            (true, false) => return self.by_history(),
            // Only a commit that has been synced is healed, and a heal that failed has its own back-off.
            (true, true) => return self.deployed(),
            _ if state.phase == Phase::Succeeded => return self.deployed(),
            _ => {}
        }
        // What failed under Argo CD, or with other options, deserves another try.
        let is_ours = self.app.writer_of(&["status", "operationState", "finishedAt"]) == Some(OWN_MANAGER);
        let same_options =
            operation.sync.is_some_and(|sync| sync.sync_options == self.app.spec.sync_policy.sync_options);
        let message = state.message.clone();
        match (is_ours && same_options, was_interrupted(state)) {
            (false, _) => Attempt::None,
            (true, false) => Attempt::Failed(message),
            (true, true) => Attempt::Interrupted(message),
        }
    }

    fn by_history(&self) -> Attempt {
        let last = self.app.object.items(&["status", "history"]).last();
        let is_current = |entry: &Value| Edition::read(entry).is(self.edition);
        if last.is_some_and(is_current) { self.deployed() } else { Attempt::None }
    }

    /// The same commit can come to declare other objects, as with a new destination. Pruning the old ones without
    /// creating the new ones would be no sync at all.
    fn deployed(&self) -> Attempt {
        let any = |test: &dyn Fn(&Item) -> bool| self.plan.items.iter().any(test);
        let has_new = any(&|item| item.needs_applying() && self.ledger.wanted().contains(&item.key));
        if has_new && (any(&|item| !item.is_declared()) || self.ledger.elsewhere().next().is_some()) {
            Attempt::None
        } else {
            Attempt::Succeeded
        }
    }

    fn failure(&self, message: &str) -> Condition {
        Kind::SyncError.saying(format!("Failed last sync attempt to {}: {message}", self.edition.label()))
    }

    /// An operation for the chosen items whose back-off has passed.
    fn when_due(
        &self,
        chosen: impl Fn(&Item) -> bool,
        fights: &mut Fights,
        operation: impl FnOnce(&[&Item]) -> Operation,
    ) -> Decision {
        let (mut due, later): (Vec<&Item>, Vec<&Item>) = self
            .plan
            .items
            .iter()
            .filter(|item| chosen(item))
            .partition(|item| fights.due(&item.key, self.now) <= self.now);
        due.truncate(MOST_SELECTED);
        let start = due.iter().map(|item| fights.heal(item, self.now)).max().map(|earlier| {
            let mut operation = operation(&due);
            operation.sync.iter_mut().for_each(|sync| sync.auto_heal_attempts_count = i64::from(earlier) + 1);
            operation
        });
        Decision { start, obstacle: None, again_at: later.iter().map(|item| fights.due(&item.key, self.now)).min() }
    }

    fn whole(&self, prune: bool, initiated_by: Initiator) -> Operation {
        let sync_options = self.app.spec.sync_policy.sync_options.clone();
        let Edition { revision, revisions, .. } = self.edition.clone();
        let sync = SyncRequest { revision, revisions, prune, sync_options, ..SyncRequest::default() };
        Operation { initiated_by, sync: Some(sync), ..Operation::default() }
    }

    fn partial(&self, items: &[&Item], initiated_by: Initiator) -> Operation {
        let mut operation = self.whole(items.iter().any(|item| !item.is_declared()), initiated_by);
        operation
            .sync
            .iter_mut()
            .for_each(|sync| sync.resources = items.iter().map(|item| Selected::of(&item.key)).collect());
        operation
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_outage_that_failed_no_hook_earns_another_try() {
        let interrupted = |message: &str, hook_type: &str| {
            let result = json!({"resources": [{"hookType": hook_type, "hookPhase": "Failed"}]});
            let state = json!({
                "operation": {}, "phase": "Failed", "startedAt": "2026-01-01T00:00:00Z", "message": message,
                "syncResult": result,
            });
            was_interrupted(&serde_json::from_value(state).unwrap())
        };
        assert!(interrupted(DEAD_WEBHOOK, ""));
        assert!(!interrupted(DEAD_WEBHOOK, "Sync") && !interrupted("the field is immutable", ""));
    }
}
