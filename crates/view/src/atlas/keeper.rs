//! The watches behind an atlas.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use wharf_argo::control::{LINEAGE_MAP, OwnSettings, SETTINGS_MAP};
use wharf_argo::settings::{self, Settings, TrackingMethod};
use wharf_cluster::{Api, Catalog, Detail, Error, Event, Judge, Ledgers, Query, Resource, Ruling, judged_watch};
use wharf_controller::{Tools, applications, config_maps};
use wharf_engine::health;
use wharf_engine::lineage::{Context, Rules};
use wharf_flux::Kind;
use wharf_manifest::{GroupKind, Object};

use super::{Feed, Ground, Shared, Sightings};
use crate::map::{Sighting, Whence};

const CONFIG_MAPS: [&str; 3] = [settings::CONFIG_MAP, SETTINGS_MAP, LINEAGE_MAP];
/// Discovery follows a new definition after a moment.
const SETTLING: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];
const POLL: Duration = Duration::from_secs(60);

/// Keeps one watch running for each kind that is to be shown.
pub(super) struct Keeper {
    home_api: Api,
    judge: Judge,
    ground: Ground,
    shared: Arc<Shared>,
    /// The rules, and what they were made from.
    basis: Option<((Context, Value), Arc<Rules>)>,
    watches: HashMap<(Feed, Arc<Resource>), AbortOnDropHandle<()>>,
}

impl Keeper {
    pub fn new(tools: &Tools, ground: Ground, shared: Arc<Shared>) -> Self {
        let (home_api, judge) = (tools.api.clone(), Judge::new(tools.lua.clone()));
        Self { home_api, judge, ground, shared, basis: None, watches: HashMap::new() }
    }

    pub async fn run(mut self) {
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
        let catalog = self.ground.discovery.refresh(Instant::now()).await?;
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

        let (wanted, unwatched) = self.feeds(&catalog, &own);
        self.watches.retain(|watch, _| wanted.contains(watch));
        let new: Vec<_> = wanted.into_iter().filter(|watch| !self.watches.contains_key(watch)).collect();
        self.shared.edit(|state| {
            let before = (state.feeds.len(), std::mem::take(&mut state.stale_groups));
            let watched: BTreeSet<&Feed> = self.watches.keys().map(|(feed, _)| feed).collect();
            state.feeds.retain(|feed, _| watched.contains(feed));
            state.feeds.extend(new.iter().map(|(feed, _)| (feed.clone(), None)));
            state.stale_groups.extend(catalog.stale_groups().iter().cloned());
            state.unwatched = unwatched;
            state.rules = Some(Ok(rules.clone()));
            !new.is_empty() || before != (state.feeds.len(), state.stale_groups.clone())
        });
        for (feed, resource) in new {
            let query = Query { detail: detail_for(&feed.kind, &rules), ..Query::whole(&feed.namespace) };
            let api = if feed.whence == Whence::Guest { &self.home_api } else { &self.ground.api };
            let mut reducer =
                Reducer { feed: feed.clone(), rules: rules.clone(), shared: self.shared.clone(), listing: None };
            let on = move |event, ruling| reducer.on(event, ruling);
            let task = tokio::spawn(judged_watch(api.clone(), (*resource).clone(), query, self.judge.clone(), on));
            self.watches.insert((feed, resource), AbortOnDropHandle::new(task));
        }
        Ok(())
    }

    /// What to watch, and the kinds that are served and left out.
    fn feeds(&self, catalog: &Catalog, own: &OwnSettings) -> (HashSet<(Feed, Arc<Resource>)>, BTreeSet<GroupKind>) {
        let feed = |resource: &Arc<Resource>, namespace: &str, whence| {
            (Feed { kind: resource.kind.clone(), namespace: namespace.to_owned(), whence }, resource.clone())
        };
        // Without the ledgers and the apps, nothing would be known to come from Git.
        let (ledgers, apps) = (Arc::new(Ledgers::resource()), Arc::new(applications()));
        let (mut wanted, mut unwatched) = (HashSet::new(), BTreeSet::new());
        for resource in catalog.all() {
            let is_essential = [&ledgers.kind, &apps.kind].contains(&&resource.kind)
                || Kind::APPS.iter().any(|kind| resource.kind == GroupKind::new(kind.group(), kind.name()));
            let is_wanted =
                resource.can("list") && resource.can("watch") && (is_essential || own.watches(&resource.kind));
            let (scopes, whence) = match &self.ground.remote {
                Some((cluster, _)) => (cluster.scopes(resource.namespaced), Whence::Remote),
                None => (vec![""], Whence::Home),
            };
            if is_wanted && !scopes.is_empty() {
                wanted.extend(scopes.into_iter().map(|scope| feed(resource, scope, whence)));
            } else {
                unwatched.insert(resource.kind.clone());
            }
        }
        if let Some((_, scope)) = &self.ground.remote {
            wanted.extend([feed(&ledgers, &self.shared.home, Whence::Guest), feed(&apps, scope, Whence::Guest)]);
        }
        (wanted, unwatched)
    }

    /// Somebody who may not read them sees the cluster by the defaults.
    async fn config_maps(&self) -> Result<[Option<Object>; 3], Error> {
        let mut maps = [None, None, None];
        for (map, name) in maps.iter_mut().zip(CONFIG_MAPS) {
            *map = match self.home_api.get(&config_maps(), &self.shared.home, name).await {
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
    feed: Feed,
    rules: Arc<Rules>,
    shared: Arc<Shared>,
    listing: Option<Sightings>,
}

impl Reducer {
    fn on(&mut self, event: Event, ruling: Ruling) {
        let listing = match event {
            Event::Listing => return self.listing = Some(Sightings::new()),
            Event::Seen(object) => {
                return self.set(
                    &object,
                    Some(Sighting::of(&object, ruling, &self.rules, &self.shared.home, self.feed.whence)),
                );
            }
            Event::Gone(object) => return self.set(&object, None),
            Event::Listed => Ok(self.listing.take().unwrap_or_default()),
            Event::Failed(error) => Err(error),
        };
        // A kind that is no longer served may have lost its definition. And a list may hold a change of settings
        // or definitions for which no event will come.
        let may_hide_news =
            listing.is_ok() && matches!(self.feed.kind.kind.as_str(), "ConfigMap" | "CustomResourceDefinition");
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
            is_current && state.feeds.get_mut(&self.feed).is_some_and(change)
        });
    }
}
