//! What a sync did to each object: `operationState.syncResult.resources`.

use std::collections::BTreeMap;

use wharf_engine::guard::list;
use wharf_engine::hook::{Phase, Script};
use wharf_engine::ledger::journal::{Run, RunState};
use wharf_engine::plan::{Action, Item, Plan};
use wharf_engine::sync::{Order, Outcome, Progress};
use wharf_manifest::ObjectKey;

use super::VersionOf;
use crate::operation::ResourceResult;

const MOST_RESULTS: usize = 1000;
const LONGEST_MESSAGE: usize = 300;
const UNCHANGED: &str = "unchanged";

pub struct SyncRecord<'a> {
    pub plan: &'a Plan,
    pub order: &'a Order,
    pub progress: &'a Progress,
    pub failures: &'a [(ObjectKey, String)],
    pub script: &'a Script,
    /// Of the hooks that have begun.
    pub runs: &'a [Run],
}

impl SyncRecord<'_> {
    pub fn results(&self, version_of: VersionOf) -> Vec<ResourceResult> {
        let mut rows: BTreeMap<&ObjectKey, (&str, String)> = BTreeMap::new();
        for item in self.plan.items.iter().filter(|item| self.order.selects(&item.key)) {
            rows.extend(self.untouched(item).map(|row| (&item.key, row)));
        }
        rows.extend(self.progress.outcomes().iter().map(|(key, outcome)| match outcome {
            Outcome::Created => (key, ("Synced", "created".to_owned())),
            Outcome::Updated => (key, ("Synced", "configured".to_owned())),
            Outcome::Pruned => (key, ("Pruned", "pruned".to_owned())),
            Outcome::Failed(message) => (key, ("SyncFailed", message.clone())),
        }));
        let failures = self.failures.iter().filter(|(key, _)| !self.runs.iter().any(|run| run.object == *key));
        rows.extend(failures.map(|(key, message)| (key, ("SyncFailed", message.clone()))));

        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_key(|(_, (status, message))| (*status != "SyncFailed", message == UNCHANGED));
        let versions: BTreeMap<&ObjectKey, &str> = self
            .plan
            .items
            .iter()
            .filter_map(|item| Some((&item.key, item.desired.as_ref()?.body.version())))
            .collect();
        let result = |(key, (status, message)): (&ObjectKey, (&str, String))| ResourceResult {
            group: key.group.clone(),
            version: versions.get(key).map_or_else(|| version_of(key), |version| (*version).to_owned()),
            kind: key.kind.clone(),
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            status: status.to_owned(),
            message: message.chars().take(LONGEST_MESSAGE).collect(),
            hook_phase: if status == "SyncFailed" { "Failed" } else { "Succeeded" }.to_owned(),
            sync_phase: "Sync".to_owned(),
            hook_type: String::new(),
        };
        let mut results = rows.into_iter().take(MOST_RESULTS).map(result).collect();
        let rehearse =
            |(key, phase): (&ObjectKey, _)| Run::new(key.clone(), phase, RunState::Succeeded, "created (dry run)");
        let would_run =
            |(_, phase): &(_, Phase)| self.order.dry_run && self.failures.is_empty() && *phase != Phase::SyncFail;
        let runs: Vec<Run> = self.script.hooks().filter(would_run).map(rehearse).chain(self.runs.to_vec()).collect();
        set_hook_results(&mut results, &runs, version_of);
        results
    }

    /// The message of a sync that succeeded.
    pub fn summary(&self) -> String {
        let count = |test: fn(&Item) -> bool| {
            self.plan.items.iter().filter(|item| self.order.selects(&item.key) && test(item)).count()
        };
        let held = if self.order.prune { count(|item| !item.holds().is_empty() && !item.is_rival()) } else { 0 };
        let shared = count(|item| matches!(item.action, Action::Shared(_)));
        match (held, shared) {
            (0, 0) if count(Item::is_rival) > 0 => {
                "successfully synced (a rival controller was not started; see the conditions)".to_owned()
            }
            (0, 0) => "successfully synced (all tasks run)".to_owned(),
            _ => format!(
                "successfully synced (deletions held: {held}, objects left to other apps: {shared}; see the conditions)"
            ),
        }
    }

    /// The row of an object that the sync did not write, if it has one.
    fn untouched(&self, item: &Item) -> Option<(&'static str, String)> {
        let dry_run = self.order.dry_run;
        Some(match &item.action {
            Action::Nothing => ("Synced", UNCHANGED.to_owned()),
            Action::Shared(app) => ("Synced", format!("left alone: it belongs to the app {app}")),
            Action::Held(holds) if item.is_rival() => ("Synced", format!("left alone: {}", list(holds))),
            _ if item.is_declared() && dry_run => {
                ("Synced", format!("{} (dry run)", if item.live.is_some() { "configured" } else { "created" }))
            }
            _ if item.is_declared() => return None,
            _ if !self.progress.may_prune(item, self.order) => {
                ("PruneSkipped", "ignored (requires pruning)".to_owned())
            }
            Action::Held(holds) => ("PruneSkipped", format!("held: {}", list(holds))),
            Action::Delete if dry_run => ("Pruned", "pruned (dry run)".to_owned()),
            _ => return None,
        })
    }
}

/// Puts the rows of these hooks first, in place of any that are there.
pub fn set_hook_results(results: &mut Vec<ResourceResult>, runs: &[Run], version_of: VersionOf) {
    let row = |run: &Run| {
        let ObjectKey { group, kind, namespace, name } = run.object.clone();
        let (status, hook_phase) = match run.state {
            RunState::Intended => return None,
            RunState::Running => ("Synced", "Running"),
            RunState::Succeeded => ("Synced", "Succeeded"),
            RunState::Failed => ("SyncFailed", "Failed"),
        };
        Some(ResourceResult {
            group,
            version: version_of(&run.object),
            kind,
            namespace,
            name,
            status: status.to_owned(),
            message: if run.message.is_empty() { "created" } else { &run.message }
                .chars()
                .take(LONGEST_MESSAGE)
                .collect(),
            hook_type: run.phase.to_string(),
            hook_phase: hook_phase.to_owned(),
            sync_phase: run.phase.to_string(),
        })
    };
    results.retain(|result| result.hook_type.is_empty());
    results.splice(0..0, runs.iter().filter_map(row));
}

pub fn failure_message(plan: &Plan, script: &Script, failures: &[(ObjectKey, String)]) -> String {
    let describe = |(key, message): &(ObjectKey, String)| {
        let desired = plan.items.iter().find(|item| item.key == *key).and_then(|item| item.desired.as_ref());
        let desired = desired.or(script.hook_of(key).map(|hook| &hook.desired));
        format!("{}{key}: {message}", desired.map(|desired| format!("{}: ", desired.file)).unwrap_or_default())
    };
    let shown: Vec<String> = failures.iter().take(5).map(describe).collect();
    let more = Some(failures.len() - shown.len()).filter(|more| *more > 0).map(|more| format!("; and {more} more"));
    format!("one or more objects failed to sync: {}{}", shown.join("; "), more.unwrap_or_default())
}
