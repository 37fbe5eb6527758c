//! Wakes the apps that follow a push: directly if they run here, and otherwise by a refresh annotation.
//!
//! It works in rounds, so that a flood of pushes costs each app one patch at a time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, sleep};
use wharf_argo::Application;
use wharf_argo::control::{Mode, Runner, runner};
use wharf_cluster::{Api, Permit};
use wharf_controller::{Answer, Concern, Doorbell, Folder, applications, patch_to_refresh};
use wharf_view::Observatory;

use super::push::{Push, place};
use super::sets::News;

const PAUSE: Duration = Duration::from_millis(200);
const MOST_IN_FLIGHT: usize = 8;
const MOST_PER_ROUND: usize = 512;
/// By then polling has found the commit.
const PATIENCE: Duration = Duration::from_mins(3);

/// Ends with the last sender.
pub async fn run(observatory: Observatory, doorbell: Doorbell, mode: Mode, mut queue: Receiver<Push>) {
    let api = observatory.api().with_own_lane(MOST_IN_FLIGHT);
    // The apps that are still to be asked, by UID, and since when.
    let mut owed: HashMap<String, Instant> = HashMap::new();
    loop {
        let mut pushes = Vec::new();
        if (owed.is_empty() || !queue.is_empty()) && queue.recv_many(&mut pushes, MOST_PER_ROUND).await == 0 {
            return;
        }
        owed.retain(|_, since| since.elapsed() < PATIENCE);
        let (news, pushes) = (News::of(&pushes), Pushes::of(&pushes));
        let Answer { woken, is_all } = doorbell.ring(|folder| pushes.concern(folder));
        if !woken.is_empty() {
            tracing::info!(apps = woken.len(), "a push woke the apps that follow it");
        }
        if mode == Mode::Alone {
            news.tell_sets(&doorbell, &api, observatory.namespace()).await;
        }
        if is_all && owed.is_empty() {
            sleep(PAUSE).await;
            continue;
        }
        let apps = observatory.apps().await.unwrap_or_else(|error| {
            if !pushes.0.is_empty() {
                tracing::warn!(%error, "a push is left to polling, as the apps cannot be listed");
            }
            Vec::new()
        });
        let ours = || apps.iter().map(|app| &**app).filter(|app| runner(app, mode) == Runner::Us);
        let others = ours().filter(|app| pushes.are_followed_by(app) && !woken.contains(app.object.uid()));
        owed.extend(others.map(|app| (app.object.uid().to_owned(), Instant::now())));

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

/// By place.
pub struct Pushes<'a>(BTreeMap<&'a str, Vec<&'a Push>>);

impl<'a> Pushes<'a> {
    pub fn of(pushes: &'a [Push]) -> Self {
        let mut by_place: BTreeMap<&str, Vec<&Push>> = BTreeMap::new();
        for push in pushes {
            push.places.iter().for_each(|place| by_place.entry(place).or_default().push(push));
        }
        Self(by_place)
    }

    pub fn concern(&self, folder: &Folder) -> Concern {
        let pushes = self.0.get(&*place(&folder.url)).into_iter().flatten().filter(|it| it.moves(&folder.revision));
        let concerns = pushes.map(|push| if push.touches(&folder.path) { Concern::Touched } else { Concern::Moved });
        concerns.max().unwrap_or(Concern::Unmoved)
    }

    pub fn are_followed_by(&self, app: &Application) -> bool {
        !self.0.is_empty() && app.sources().iter().any(|source| self.concern(&Folder::of(source)) != Concern::Unmoved)
    }
}

/// Gives the app's UID, unless the app has changed meanwhile and must be asked again.
async fn ask<'a>(api: &Api, app: &'a Application) -> Option<&'a str> {
    let (object, patch) = (&app.object, patch_to_refresh(app));
    match api.patch(&Permit::for_command(), &applications(), object.namespace(), object.name(), &patch).await {
        Ok(_) => tracing::info!(app = object.name(), "a push asked for a refresh"),
        Err(error) if error.code() == Some(409) => return None,
        Err(error) => tracing::warn!(app = object.name(), %error, "a push is left to polling"),
    }
    Some(object.uid())
}
