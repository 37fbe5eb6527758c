//! What Flux's status has no field for, as conditions of our own: whether the app is Synced, and its objects' health.

use std::collections::BTreeMap;

use wharf_engine::health::Status;
use wharf_engine::plan::{Item, Plan, SyncStatus};
use wharf_manifest::{Object, ObjectKey};

use crate::inventory::{id_of, key_of};
use crate::{READY, Report, Truth, condition};

/// Its message has a line for each object that is not Synced: its state, and its ID as in the inventory.
pub const SYNCED: &str = "Synced";
/// Its reason is the worst health among the objects, by the checks that the tree uses. Ready does not depend on it.
pub const OBJECTS_HEALTHY: &str = "ObjectsHealthy";
const MOST_LINES: usize = 40;
const MORE: &str = "and more";
const DROPPED: &str = "Dropped";

/// Without a plan, nothing is known.
pub fn report(report: &mut Report, app: &ObjectKey, plan: Option<&Plan>) {
    let Some(plan) = plan else {
        report.remove(OBJECTS_HEALTHY);
        return report.set(SYNCED, Truth::Unknown, SyncStatus::Unknown.as_str(), "It has not been compared");
    };
    let line = |item: &Item| {
        format!("{} {}", if item.is_declared() { item.status().as_str() } else { DROPPED }, id_of(&item.key))
    };
    let mut lines = plan.items.iter().filter(|item| item.status() != SyncStatus::Synced).map(line);
    let mut shown: Vec<String> = lines.by_ref().take(MOST_LINES).collect();
    shown.extend(lines.next().map(|_| MORE.to_owned()));
    let (status, message) = match plan.status() {
        SyncStatus::Synced => (Truth::True, "A sync would change nothing".to_owned()),
        SyncStatus::OutOfSync => (Truth::False, shown.join("\n")),
        SyncStatus::Unknown => (Truth::Unknown, shown.join("\n")),
    };
    report.set(SYNCED, status, plan.status().as_str(), &message);

    // An app that declares itself would never leave a bad verdict.
    let others = plan.items.iter().filter(|item| item.is_declared() && item.key != *app && item.live.is_some());
    let worst = others.filter_map(Item::health).max().unwrap_or(Status::Healthy);
    let truth = if worst == Status::Healthy { Truth::True } else { Truth::False };
    report.set(OBJECTS_HEALTHY, truth, worst.as_str(), "The worst health among the objects");
}

/// Whether a condition of this type is one of those that an Application has in its `status.conditions`.
pub fn is_remark(kind: &str) -> bool {
    ["Warning", "Error", "Info"].iter().any(|ending| kind.ends_with(ending))
}

/// Replaces those conditions. A type can appear only once, so its message has a line for each remark.
pub fn remark(report: &mut Report, remarks: impl Iterator<Item = (String, String)>) {
    let mut by_type: BTreeMap<String, Vec<String>> = BTreeMap::new();
    remarks.for_each(|(kind, message)| by_type.entry(kind).or_default().push(message.replace('\n', " ")));
    report.retain(|kind| !is_remark(kind) || by_type.contains_key(kind));
    by_type.iter().for_each(|(kind, lines)| report.set(kind, Truth::True, kind, &lines.join("\n")));
}

/// With only the conditions that Flux writes too.
pub fn without_ours(app: &Object) -> Object {
    let is_ours = |kind: &str| is_remark(kind) || [SYNCED, OBJECTS_HEALTHY].contains(&kind);
    let theirs = app.items(&["status", "conditions"]).iter().filter(|it| !it["type"].as_str().is_some_and(is_ours));
    let mut copy = app.clone();
    copy.set(&["status", "conditions"], theirs.cloned().collect::<Vec<_>>());
    copy
}

/// What [`report`] has said, or what can be told from a status that Flux wrote.
pub struct Standing {
    /// Synced, OutOfSync or Unknown.
    pub sync: String,
    pub health: String,
    /// The objects that are not Synced, each with its status and whether Git has dropped it.
    pub unsynced: BTreeMap<ObjectKey, (String, bool)>,
    /// The status of any other object.
    pub of_others: &'static str,
}

impl Standing {
    pub fn of(app: &Object) -> Self {
        let ready = condition(app, READY).unwrap_or_default();
        let is_current = |it: &crate::Condition| it.observed_generation == crate::generation(app);
        let synced = condition(app, SYNCED).filter(is_current).unwrap_or_default();
        let read = |line: &str| {
            let (word, id) = line.split_once(' ')?;
            let status = if word == DROPPED { SyncStatus::OutOfSync.as_str() } else { word };
            Some((key_of(id)?, (status.to_owned(), word == DROPPED)))
        };
        let unsynced: BTreeMap<_, _> = synced.message.lines().filter_map(read).collect();
        let is_whole = synced.status == Truth::True || !(unsynced.is_empty() || is_cut(&synced.message));
        let health = match (condition(app, OBJECTS_HEALTHY), ready.status) {
            _ if crate::is_suspended(app) => Status::Suspended.as_str().to_owned(),
            (_, Truth::False) if ready.reason != "DependencyNotReady" => Status::Degraded.as_str().to_owned(),
            (Some(objects), _) if objects.status != Truth::True => objects.reason,
            (_, Truth::True) => Status::Healthy.as_str().to_owned(),
            _ => Status::Progressing.as_str().to_owned(),
        };
        Self {
            sync: if synced.reason.is_empty() { SyncStatus::Unknown.as_str().to_owned() } else { synced.reason },
            health,
            unsynced,
            of_others: if is_whole { SyncStatus::Synced } else { SyncStatus::Unknown }.as_str(),
        }
    }
}

fn is_cut(message: &str) -> bool {
    message.ends_with(MORE) || message.ends_with('…')
}
