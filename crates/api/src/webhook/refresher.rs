//! Turns pushes into refresh annotations, in rounds, so that a flood of them costs each app one patch at a time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::json;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, sleep};
use wharf_argo::Application;
use wharf_argo::control::{Mode, Runner, runner};
use wharf_cluster::{Api, Permit};
use wharf_controller::applications;
use wharf_view::Observatory;

use super::push::{Push, place};

const PAUSE: Duration = Duration::from_millis(200);
const MOST_IN_FLIGHT: usize = 8;
const MOST_PER_ROUND: usize = 512;
/// By then polling has found the commit.
const PATIENCE: Duration = Duration::from_mins(3);

/// Ends with the last sender.
pub async fn run(observatory: Observatory, mode: Mode, mut queue: Receiver<Push>) {
    let api = observatory.api().with_own_lane(MOST_IN_FLIGHT);
    // The apps that are still to be asked, by UID, and since when.
    let mut owed: HashMap<String, Instant> = HashMap::new();
    loop {
        let mut pushes = Vec::new();
        if (owed.is_empty() || !queue.is_empty()) && queue.recv_many(&mut pushes, MOST_PER_ROUND).await == 0 {
            return;
        }
        owed.retain(|_, since| since.elapsed() < PATIENCE);
        let apps = observatory.apps().await.unwrap_or_else(|error| {
            if !pushes.is_empty() {
                tracing::warn!(%error, "a push is left to polling, as the apps cannot be listed");
            }
            Vec::new()
        });
        let ours = || apps.iter().map(|app| &**app).filter(|app| runner(app, mode) == Runner::Us);
        owed.extend(followers(&pushes, ours()).map(|app| (app.object.uid().to_owned(), Instant::now())));

        // A refresh that is under way may have read the repository before the push, so ours follows it.
        let ready = ours().filter(|app| owed.contains_key(app.object.uid()) && app.refresh().is_none());
        let requests: Vec<_> = ready.map(|app| ask(&api, app)).collect();
        let settled: Vec<_> = stream::iter(requests).buffer_unordered(MOST_IN_FLIGHT).collect().await;
        for uid in settled.into_iter().flatten() {
            owed.remove(uid);
        }
        sleep(PAUSE).await;
    }
}

pub fn followers<'a>(
    pushes: &[Push],
    apps: impl Iterator<Item = &'a Application>,
) -> impl Iterator<Item = &'a Application> {
    let mut by_place: BTreeMap<&str, Vec<&Push>> = BTreeMap::new();
    for push in pushes {
        push.places.iter().for_each(|place| by_place.entry(place).or_default().push(push));
    }
    apps.filter(move |app| {
        !by_place.is_empty()
            && app.sources().iter().any(|source| {
                let pushes = by_place.get(&*place(&source.repo_url));
                pushes.is_some_and(|pushes| pushes.iter().any(|push| push.moves(&source.target_revision)))
            })
    })
}

/// Gives the app's UID, unless the app has changed meanwhile and must be asked again.
async fn ask<'a>(api: &Api, app: &'a Application) -> Option<&'a str> {
    let object = &app.object;
    let metadata =
        json!({"resourceVersion": object.resource_version(), "annotations": {Application::REFRESH: "normal"}});
    let patch = json!({"metadata": metadata});
    match api.patch(&Permit::for_command(), &applications(), object.namespace(), object.name(), &patch).await {
        Ok(_) => tracing::info!(app = object.name(), "a push asked for a refresh"),
        Err(error) if error.code() == Some(409) => return None,
        Err(error) => tracing::warn!(app = object.name(), %error, "a push is left to polling"),
    }
    Some(object.uid())
}
