//! Watches every kind in the cluster, and reduces each object to a node on arrival.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::{Notify, watch as signal};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use wharf_argo::control::{LINEAGE_MAP, OwnSettings, SETTINGS_MAP};
use wharf_argo::settings::{self, Settings, TrackingMethod};
use wharf_cluster::{
    Api, Detail, Discovery, Error, Event, Judge, Ledgers, Query, Resource, Ruling, judged_watch, lock,
};
use wharf_controller::{Tools, applications, config_maps};
use wharf_engine::health;
use wharf_engine::lineage::{Context, Rules};
use wharf_manifest::{GroupKind, Object};

use crate::map::{Map, Sighting};

const CONFIG_MAPS: [&str; 3] = [settings::CONFIG_MAP, SETTINGS_MAP, LINEAGE_MAP];
/// A kind that has not been listed by then is reported, rather than keep everything else from being shown.
const PATIENCE: Duration = Duration::from_secs(20);
/// Discovery follows a new definition after a moment.
const SETTLING: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];
const POLL: Duration = Duration::from_secs(60);

pub struct Atlas {
    shared: Arc<Shared>,
    started: Instant,
    /// The last map, and the edition of the state that it was made from.
    drawn: tokio::sync::Mutex<Option<(u64, Arc<Map>)>>,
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
    /// None until a kind's first list has succeeded or failed.
    kinds: BTreeMap<GroupKind, Option<Result<Sightings, Error>>>,
    stale_groups: Vec<String>,
    /// Served, but turned off or not watchable.
    unwatched: BTreeSet<GroupKind>,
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
    pub fn start(tools: &Tools, discovery: Arc<Discovery>, home: &str, changes: signal::Sender<()>) -> Self {
        let shared =
            Arc::new(Shared { home: home.to_owned(), state: Mutex::default(), changes, unsettled: Notify::new() });
        let keeper = Keeper {
            api: tools.api.clone(),
            judge: Judge::new(tools.lua.clone()),
            discovery,
            shared: shared.clone(),
            basis: None,
            watches: HashMap::new(),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(keeper.run()));
        Self { shared, started: Instant::now(), drawn: tokio::sync::Mutex::default(), _task: task }
    }

    pub async fn map(&self) -> Result<Arc<Map>, Error> {
        self.await_lists().await;
        let mut drawn = self.drawn.lock().await;
        let (edition, rules, sightings, problems, unseen) = {
            let state = lock(&self.shared.state);
            if let Some((_, map)) = drawn.as_ref().filter(|(edition, _)| *edition == state.edition) {
                return Ok(map.clone());
            }
            let rules = state
                .rules
                .clone()
                .unwrap_or_else(|| Err(Error::Unreachable("the settings are not read yet".to_owned())))?;
            let sightings: Vec<Sighting> =
                state.kinds.values().flatten().flatten().flat_map(HashMap::values).cloned().collect();
            (state.edition, rules, sightings, state.problems(), state.unseen())
        };
        let map = tokio::task::spawn_blocking(move || Arc::new(Map::new(sightings, rules, problems, unseen))).await;
        let map = map.map_err(|error| Error::Unreachable(error.to_string()))?;
        *drawn = Some((edition, map.clone()));
        Ok(map)
    }

    /// After the start, a kind that is slow to list gets only a moment.
    async fn await_lists(&self) {
        let is_ready = || {
            let state = lock(&self.shared.state);
            state.rules.is_some() && state.kinds.values().all(Option::is_some)
        };
        let patience = PATIENCE.saturating_sub(self.started.elapsed()).max(Duration::from_secs(2));
        timeout(patience, self.shared.changes.subscribe().wait_for(|()| is_ready())).await.ok();
    }
}

impl State {
    fn unseen(&self) -> BTreeSet<GroupKind> {
        let dark = self.kinds.iter().filter(|(_, state)| !matches!(state, Some(Ok(_))));
        dark.map(|(kind, _)| kind).chain(&self.unwatched).cloned().collect()
    }

    fn problems(&self) -> Vec<String> {
        let dark = self.kinds.iter().filter_map(|(kind, state)| match state {
            None => Some(format!("{kind} is not shown: it is still being listed")),
            Some(Err(error)) if error.code() == Some(403) => {
                Some(format!("{kind} is not shown: listing it is forbidden"))
            }
            Some(Err(error)) => Some(format!("{kind} is not shown: {error}")),
            Some(Ok(_)) => None,
        });
        let is_served = |kind: &GroupKind| self.kinds.contains_key(kind) || self.unwatched.contains(kind);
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

/// Keeps one watch running for each kind that is to be shown.
struct Keeper {
    api: Api,
    judge: Judge,
    discovery: Arc<Discovery>,
    shared: Arc<Shared>,
    /// The rules, and what they were made from.
    basis: Option<((Context, Value), Arc<Rules>)>,
    watches: HashMap<Arc<Resource>, AbortOnDropHandle<()>>,
}

impl Keeper {
    async fn run(mut self) {
        loop {
            let pause = if self.adjust_or_report().await { POLL } else { SETTLING[1] };
            if timeout(pause, self.shared.unsettled.notified()).await.is_ok() {
                sleep(SETTLING[0]).await;
                self.adjust_or_report().await;
                sleep(SETTLING[1]).await;
            }
        }
    }

    /// Once there are rules, a failure leaves everything as it is.
    async fn adjust_or_report(&mut self) -> bool {
        let Err(error) = self.adjust().await else { return true };
        if self.basis.is_none() {
            self.shared.edit(|state| state.rules.replace(Err(error)).is_none());
        }
        false
    }

    async fn adjust(&mut self) -> Result<(), Error> {
        let [argo, own, lineage] = self.config_maps().await?;
        let catalog = self.discovery.refresh(Instant::now()).await?;
        let (settings, own) = (Settings::read(argo.as_ref()), OwnSettings::read(own.as_ref()));
        self.judge.set_scripts(move |kind| settings.health_scripts.script_for(kind));
        let mark_label = (settings.tracking != TrackingMethod::Annotation).then_some(settings.label_key);
        let basis = (
            Context { home: self.shared.home.clone(), mark_label },
            lineage.map(|map| map.at(&["data"]).clone()).unwrap_or_default(),
        );
        let rules = match self.basis.take().filter(|(known, _)| *known == basis) {
            Some((_, rules)) => rules,
            None => {
                // Nodes hold only what the old rules asked for, so everything is listed again.
                self.watches.clear();
                Arc::new(read_rules(&basis))
            }
        };
        self.basis = Some((basis, rules.clone()));

        // Without these two, nothing would be known to come from Git.
        let essential = [Ledgers::resource().kind, applications().kind];
        let is_wanted = |resource: &&Arc<Resource>| {
            resource.can("list")
                && resource.can("watch")
                && (own.watches(&resource.kind) || essential.contains(&resource.kind))
        };
        let (wanted, unwatched): (Vec<&Arc<Resource>>, Vec<_>) = catalog.all().partition(is_wanted);
        self.watches.retain(|resource, _| wanted.contains(&resource));
        let new: Vec<&Arc<Resource>> =
            wanted.into_iter().filter(|resource| !self.watches.contains_key(*resource)).collect();
        self.shared.edit(|state| {
            let before = (state.kinds.len(), std::mem::take(&mut state.stale_groups));
            state.kinds.retain(|kind, _| self.watches.keys().any(|resource| resource.kind == *kind));
            state.kinds.extend(new.iter().map(|resource| (resource.kind.clone(), None)));
            state.stale_groups.extend(catalog.stale_groups().iter().cloned());
            state.unwatched = unwatched.iter().map(|resource| resource.kind.clone()).collect();
            state.rules = Some(Ok(rules.clone()));
            !new.is_empty() || before != (state.kinds.len(), state.stale_groups.clone())
        });
        for resource in new {
            let query = Query { detail: detail_for(&resource.kind, &rules), ..Query::default() };
            let mut reducer = Reducer {
                kind: resource.kind.clone(),
                rules: rules.clone(),
                shared: self.shared.clone(),
                listing: None,
            };
            let on = move |event, ruling| reducer.on(event, ruling);
            let task =
                tokio::spawn(judged_watch(self.api.clone(), (**resource).clone(), query, self.judge.clone(), on));
            self.watches.insert(resource.clone(), AbortOnDropHandle::new(task));
        }
        Ok(())
    }

    /// Somebody who may not read them sees the cluster by the defaults.
    async fn config_maps(&self) -> Result<[Option<Object>; 3], Error> {
        let mut maps = [None, None, None];
        for (map, name) in maps.iter_mut().zip(CONFIG_MAPS) {
            *map = match self.api.get(&config_maps(), &self.shared.home, name).await {
                Err(error) if error.code() == Some(403) => None,
                read => read?,
            };
        }
        Ok(maps)
    }
}

fn read_rules((context, data): &(Context, Value)) -> Rules {
    let texts = data
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, text)| Some((format!("{LINEAGE_MAP}/{key}"), text.as_str()?)));
    let texts: BTreeMap<String, &str> = texts.collect();
    let rules = Rules::new(context.clone(), texts.iter().map(|(source, text)| (source.as_str(), *text)));
    rules.problems.iter().for_each(|problem| tracing::warn!(problem, "a lineage rule cannot be used"));
    rules
}

/// Any custom resource may have a `Ready` condition, or hold data.
fn detail_for(kind: &GroupKind, rules: &Rules) -> Detail {
    let group = kind.group.as_str();
    let is_custom = group.contains('.')
        && (!group.ends_with(".k8s.io") || matches!(group, "snapshot.storage.k8s.io" | "gateway.networking.k8s.io"));
    if is_custom || health::has_check(kind) || rules.needs_body_of(kind) { Detail::Whole } else { Detail::Metadata }
}

struct Reducer {
    kind: GroupKind,
    rules: Arc<Rules>,
    shared: Arc<Shared>,
    listing: Option<Sightings>,
}

impl Reducer {
    fn on(&mut self, event: Event, ruling: Ruling) {
        let listing = match event {
            Event::Listing => return self.listing = Some(Sightings::new()),
            Event::Seen(object) => {
                return self.set(&object, Some(Sighting::of(&object, ruling, &self.rules, &self.shared.home)));
            }
            Event::Gone(object) => return self.set(&object, None),
            Event::Listed => Ok(self.listing.take().unwrap_or_default()),
            Event::Failed(error) => Err(error),
        };
        // A kind that is no longer served may have lost its definition. And a list may hold a change of settings
        // or definitions for which no event will come.
        let may_hide_news =
            listing.is_ok() && matches!(self.kind.kind.as_str(), "ConfigMap" | "CustomResourceDefinition");
        if may_hide_news || matches!(listing, Err(Error::Unserved(_))) {
            self.shared.unsettled.notify_one();
        }
        self.edit(|slot| {
            *slot = Some(listing);
            true
        });
    }

    fn set(&mut self, object: &Object, sighting: Option<Sighting>) {
        let place = format!("{}/{}", object.namespace(), object.name());
        if let Some(listing) = &mut self.listing {
            return listing.extend(sighting.map(|sighting| (place, sighting)));
        }
        let is_setting = object.is("", "ConfigMap")
            && object.namespace() == self.shared.home
            && CONFIG_MAPS.contains(&object.name());
        if is_setting || object.key().is_definition() || object.kind() == "APIService" {
            self.shared.unsettled.notify_one();
        }
        self.edit(|slot| match (slot, sighting) {
            (Some(Ok(known)), Some(sighting)) => known.insert(place, sighting.clone()) != Some(sighting),
            (Some(Ok(known)), None) => known.remove(&place).is_some(),
            _ => false,
        });
    }

    /// A watch that was ended may get one more word in. Its nodes were made by other rules.
    fn edit(&self, change: impl FnOnce(&mut Option<Result<Sightings, Error>>) -> bool) {
        self.shared.edit(|state| {
            let is_current = matches!(&state.rules, Some(Ok(rules)) if Arc::ptr_eq(rules, &self.rules));
            is_current && state.kinds.get_mut(&self.kind).is_some_and(change)
        });
    }
}
