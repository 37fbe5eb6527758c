//! Watches every kind in one cluster, and reduces each object to a node on arrival.

mod keeper;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch as signal};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use wharf_argo::clusters::Cluster;
use wharf_cluster::{Api, Discovery, Error, lock};
use wharf_controller::Tools;
use wharf_engine::lineage::Rules;
use wharf_manifest::GroupKind;

use self::keeper::Keeper;
use crate::map::{Map, Sighting, Whence};
use crate::site::Residence;

/// A kind that has not been listed by then is reported, rather than keep everything else from being shown.
const PATIENCE: Duration = Duration::from_secs(20);

/// The cluster that an atlas is of.
#[derive(Clone)]
pub struct Ground {
    pub api: Api,
    pub discovery: Arc<Discovery>,
    /// Unless it is the controller's own: its registration, and the namespace at home in which to list the apps.
    pub remote: Option<(Arc<Cluster>, String)>,
}

impl Ground {
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.discovery, &other.discovery) && self.remote == other.remote
    }
}

pub struct Atlas {
    pub ground: Ground,
    shared: Arc<Shared>,
    started: Instant,
    /// The last map, and the edition of the state and the rules that it was made from.
    drawn: tokio::sync::Mutex<Option<(u64, Residence, Arc<Map>)>>,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    home: String,
    state: Mutex<State>,
    changes: signal::Sender<()>,
    /// The settings or the served kinds may have changed.
    unsettled: Notify,
}

#[derive(Default)]
struct State {
    edition: u64,
    /// None until the settings have been read.
    rules: Option<Result<Arc<Rules>, Error>>,
    /// None until the first list has succeeded or failed.
    feeds: BTreeMap<Feed, Option<Result<Sightings, Error>>>,
    stale_groups: Vec<String>,
    /// Served, but turned off or not watchable.
    unwatched: BTreeSet<GroupKind>,
}

/// What one watch covers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Feed {
    kind: GroupKind,
    /// Empty for all.
    namespace: String,
    whence: Whence,
}

/// By namespace and name, since some aggregated servers give no UID.
type Sightings = HashMap<String, Sighting>;

impl Shared {
    fn edit(&self, change: impl FnOnce(&mut State) -> bool) {
        let mut state = lock(&self.state);
        if change(&mut state) {
            state.edition += 1;
            // Whoever waits for a change reads the state while holding the channel's lock.
            drop(state);
            self.changes.send_replace(());
        }
    }
}

impl Atlas {
    pub fn start(tools: &Tools, ground: Ground, home: &str, changes: signal::Sender<()>) -> Self {
        let shared =
            Arc::new(Shared { home: home.to_owned(), state: Mutex::default(), changes, unsettled: Notify::new() });
        let keeper = Keeper::new(tools, ground.clone(), shared.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(keeper.run()));
        Self { ground, shared, started: Instant::now(), drawn: tokio::sync::Mutex::default(), _task: task }
    }

    pub async fn map(&self, residence: &Residence) -> Result<Arc<Map>, Error> {
        self.await_lists().await;
        let mut drawn = self.drawn.lock().await;
        let (edition, rules, sightings, problems, unseen) = {
            let state = lock(&self.shared.state);
            if let Some((edition, known, map)) = &*drawn
                && *edition == state.edition
                && known.has_the_rules_of(residence)
            {
                return Ok(map.clone());
            }
            state.outage().map_or(Ok(()), Err)?;
            let rules = state
                .rules
                .clone()
                .unwrap_or_else(|| Err(Error::Unreachable("the settings are not read yet".to_owned())))?;
            let sightings: Vec<Sighting> =
                state.feeds.values().flatten().flatten().flat_map(HashMap::values).cloned().collect();
            (state.edition, rules, sightings, state.problems(), state.unseen())
        };
        let here = residence.clone();
        let map =
            tokio::task::spawn_blocking(move || Arc::new(Map::new(sightings, rules, problems, unseen, &here))).await;
        let map = map.map_err(|error| Error::Unreachable(error.to_string()))?;
        *drawn = Some((edition, residence.clone(), map.clone()));
        Ok(map)
    }

    /// After the start, a kind that is slow to list gets only a moment.
    async fn await_lists(&self) {
        let is_ready = || {
            let state = lock(&self.shared.state);
            state.rules.is_some() && state.feeds.values().all(Option::is_some)
        };
        let patience = PATIENCE.saturating_sub(self.started.elapsed()).max(Duration::from_secs(2));
        timeout(patience, self.shared.changes.subscribe().wait_for(|()| is_ready())).await.ok();
    }
}

impl State {
    /// A cluster that has gone must not pass for one in which nothing can be seen.
    fn outage(&self) -> Option<Error> {
        let mut own = self.feeds.iter().filter(|(feed, _)| feed.whence == Whence::Remote).map(|(_, state)| state);
        let silence = own
            .clone()
            .flatten()
            .find_map(|state| state.as_ref().err().filter(|error| matches!(error, Error::Unreachable(_))));
        silence.filter(|_| !own.any(|state| matches!(state, Some(Ok(_))))).cloned()
    }

    fn unseen(&self) -> BTreeSet<GroupKind> {
        let dark =
            self.feeds.iter().filter(|(feed, state)| feed.whence != Whence::Guest && !matches!(state, Some(Ok(_))));
        dark.map(|(feed, _)| &feed.kind).chain(&self.unwatched).cloned().collect()
    }

    fn problems(&self) -> Vec<String> {
        let dark = self.feeds.iter().filter_map(|(Feed { kind, whence, .. }, state)| match state {
            Some(Err(error)) if *whence == Whence::Guest => Some(format!(
                "what is from Git may look unmanaged, as {kind} cannot be listed in the controller's cluster: {error}"
            )),
            None => Some(format!("{kind} is not shown: it is still being listed")),
            Some(Err(error)) if error.code() == Some(403) => {
                Some(format!("{kind} is not shown: listing it is forbidden"))
            }
            Some(Err(error)) => Some(format!("{kind} is not shown: {error}")),
            Some(Ok(_)) => None,
        });
        let mut dark: Vec<String> = dark.collect();
        dark.dedup();
        let is_served =
            |kind: &GroupKind| self.feeds.keys().any(|feed| feed.kind == *kind) || self.unwatched.contains(kind);
        let doubts = self.rules.iter().flatten().flat_map(|rules| rules.doubts(is_served));
        doubts
            .chain(dark)
            .chain(
                self.stale_groups
                    .iter()
                    .map(|group| format!("the API group {group} is not answering, so its objects may not be shown")),
            )
            .collect()
    }
}
