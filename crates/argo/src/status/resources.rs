//! `status.resources` and `status.health`.

use wharf_engine::desired::Tracking;
use wharf_engine::guard::Hold;
use wharf_engine::health::Status;
use wharf_engine::plan::{Item, Plan, SyncStatus};

use super::Compared;
use super::types::{Health, Resource};
use crate::application::Application;
use crate::condition::{Condition, Kind};

/// With the result of a sync, this many still fit into one object in etcd.
const MOST_RESOURCES: usize = 2500;

/// The destination namespace is nobody's resource, and shows only while it keeps the app from being Synced.
fn shown(plan: &Plan) -> impl Iterator<Item = &Item> {
    let is_untracked =
        |item: &Item| item.desired.as_ref().is_some_and(|desired| desired.handling.tracking != Tracking::Ledger);
    plan.items.iter().filter(move |item| !is_untracked(item) || item.status() != SyncStatus::Synced)
}

/// The worst. An absent object counts only when all are absent.
pub fn health(app: &Application, plan: &Plan) -> Status {
    let itself = app.object.key();
    // With a script for Applications, an app that declares itself would never leave a bad verdict.
    let is_moot = |item: &Item| {
        item.key == itself
            || (item.key.is(crate::GROUP, "Application")
                && item.live.is_some()
                && matches!(item.health(), Some(Status::Missing | Status::Unknown)))
    };
    let opts_out = |item: &Item| {
        item.desired
            .as_ref()
            .is_some_and(|desired| desired.body.annotation("argocd.argoproj.io/ignore-healthcheck") == Some("true"))
    };
    let verdicts: Vec<Option<Status>> =
        shown(plan).filter(|item| !opts_out(item) && !is_moot(item)).map(Item::health).collect();
    if !verdicts.is_empty() && verdicts.iter().all(|verdict| *verdict == Some(Status::Missing)) {
        return Status::Missing;
    }
    verdicts.into_iter().flatten().filter(|status| *status != Status::Missing).max().unwrap_or(Status::Healthy)
}

pub fn list(compared: &Compared) -> Vec<Resource> {
    let mut items: Vec<&Item> = shown(compared.plan).collect();
    if items.len() > MOST_RESOURCES {
        items.sort_by_key(|item| item.status() == SyncStatus::Synced && item.health() <= Some(Status::Healthy));
        items.truncate(MOST_RESOURCES);
    }
    items.sort_by_key(|item| &item.key);
    items.into_iter().map(|item| resource(item, compared)).collect()
}

pub fn truncation(plan: &Plan) -> Option<Condition> {
    let count = shown(plan).count();
    let message =
        || format!("status.resources lists {MOST_RESOURCES} of {count} objects, those that need attention first");
    (count > MOST_RESOURCES).then(|| Kind::StatusTruncatedInfo.saying(message()))
}

fn resource(item: &Item, compared: &Compared) -> Resource {
    let key = item.key.clone();
    // What a rollout says changes with every Pod, and each change would be a write.
    let verdict =
        item.live.as_ref().and_then(|live| live.health.as_ref()).filter(|health| health.status >= Status::Degraded);
    let message = verdict.map(|health| health.message.chars().take(200).collect()).unwrap_or_default();
    Resource {
        version: item
            .desired
            .as_ref()
            .map_or_else(|| (compared.version_of)(&key), |desired| desired.body.version().to_owned()),
        group: key.group,
        kind: key.kind,
        namespace: key.namespace,
        name: key.name,
        status: compared.rendered.map_or(SyncStatus::Unknown, |_| item.status()).as_str().to_owned(),
        health: item.health().map(|status| Health { status: status.as_str().to_owned(), message }),
        requires_pruning: !item.is_declared(),
        requires_deletion_confirmation: item.holds().iter().any(Hold::yields_to_approval),
        sync_wave: item.desired.as_ref().map_or(item.disposal.wave, |desired| desired.handling.wave),
    }
}
