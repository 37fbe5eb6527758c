//! Reads what the doctor examines. It only gets and lists.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use futures::StreamExt;
use serde::Serialize;
use wharf_appset::{Answers, ApplicationSet, Terms, generate, rival};
use wharf_argo::admission::Rules;
use wharf_argo::clusters::Cluster;
use wharf_argo::doctor::{Census, Interest, SetReview, Setup};
use wharf_argo::{Application, Settings, settings};
use wharf_cluster::{Api, Catalog, Error, Query, Resource};
pub use wharf_controller::application_sets;
use wharf_controller::{applications, config_maps, projects, secrets};
use wharf_engine::guard::list;
use wharf_manifest::{GroupKind, Object};
use wharf_rbac::Policy;

use crate::output::Progress;

/// How many kinds are listed at once.
const WIDTH: usize = 8;

/// A kind that could not be listed in all namespaces.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unread {
    #[serde(flatten)]
    kind: GroupKind,
    reason: String,
}

impl Unread {
    pub(super) fn new(resource: &Resource, error: &Error) -> Self {
        let reason = if error.code() == Some(403) { "you may not list them".to_owned() } else { error.to_string() };
        Self { kind: resource.kind.clone(), reason }
    }

    pub(super) fn uncompared(app: &Application) -> Self {
        let reason = "the first sync cannot be told without the rights that `wharf plan` takes".to_owned();
        Self { kind: app.real().group_kind(), reason }
    }

    /// A line for each reason.
    pub fn summary(unread: &[Self]) -> Vec<String> {
        let mut by_reason: BTreeMap<&str, Vec<&GroupKind>> = BTreeMap::new();
        unread.iter().for_each(|unread| by_reason.entry(&unread.reason).or_default().push(&unread.kind));
        by_reason.into_iter().map(|(reason, kinds)| format!("{}: {reason}", list(kinds))).collect()
    }
}

pub async fn setup(api: &Api, catalog: &Catalog, namespace: &str, progress: &Progress) -> Result<(Setup, Vec<Unread>)> {
    progress.note(format!("Reading the apps and settings in {namespace}"));
    let mut unread = BTreeSet::new();
    let apps = apps(api, namespace, &mut unread).await?;
    // Under the wrong tracking method, every finding would be wrong.
    let config_map = api.get(&config_maps(), namespace, settings::CONFIG_MAP).await;
    let settings =
        Settings::read(config_map.context("cannot read argocd-cm; ask for read access to it")?.as_ref()).at(namespace);

    let mut optional = async |resource: Resource, query: Query| match api.list(&resource, &query).await {
        Ok(objects) => Some(objects),
        Err(Error::Unserved(_)) => Some(Vec::new()),
        Err(error) => {
            unread.insert(Unread::new(&resource, &error));
            None
        }
    };
    let projects = optional(projects(), Query::whole(namespace)).await;
    let secrets =
        optional(secrets(), Query { labels: wharf_argo::SECRET_TYPE.to_owned(), ..Query::whole(namespace) }).await;
    let maps = optional(config_maps(), Query::whole(namespace)).await;
    let map = |name: &str| maps.iter().flatten().find(|map| map.name() == name);
    let policy_faults = Policy::read(map(wharf_rbac::CONFIG_MAP)).faults;
    let of_sets = wharf_appset::Settings::read(namespace, map(settings::PARAMETERS_MAP));
    let mut sets = optional(application_sets(), Query::whole(of_sets.scope())).await.unwrap_or_default();
    sets.retain(|set| of_sets.covers(set.namespace()));
    let (mut set_controllers, mut overrides) = (Vec::new(), Vec::new());
    if !sets.is_empty() {
        let deployments = optional(Resource::deployments(), Query::whole(namespace)).await.unwrap_or_default();
        set_controllers.extend(deployments.iter().filter(|it| rival::runs_in(it)).map(Object::key));
        overrides.extend(deployments.iter().filter_map(rival::Overrides::of));
    }
    let named = |all: Vec<Object>| all.into_iter().map(|object| (object.name().to_owned(), object)).collect();
    let rules = projects.zip(secrets).zip(maps).map(|((projects, secrets), maps)| {
        Rules::read(&settings, &named(maps), &named(projects), &secrets.iter().collect::<Vec<_>>())
    });

    let (census, unlisted) =
        census(api, catalog, &Cluster::own(), &Interest::new(&apps, &settings), &settings, progress).await;
    unread.extend(unlisted);
    let setup = Setup {
        namespace: namespace.to_owned(),
        application_sets: sets.into_iter().map(|set| review(set, &of_sets, &overrides, rules.as_ref())).collect(),
        set_controllers,
        policy_faults,
        rules,
        served: catalog.all().map(|resource| resource.kind.clone()).collect(),
        settings,
        apps,
        census,
    };
    Ok((setup, unread.into_iter().collect()))
}

/// What the controller would say of the set before it asks a generator anything.
fn review(
    object: Object,
    settings: &wharf_appset::Settings,
    overrides: &[rival::Overrides],
    rules: Option<&Rules>,
) -> SetReview {
    let set = ApplicationSet::new(object);
    let verdict = rules.map_or(Ok(Vec::new()), |rules| Terms::of(&set, settings, rules).map(|terms| terms.notes));
    let failure = || generate(&set, settings, &Answers::new()).err().map(|failure| failure.message);
    let (refusal, notes) = verdict.map_or_else(|refusal| (Some(refusal), Vec::new()), |notes| (failure(), notes));
    let refusal = overrides.iter().find_map(|it| it.objection(&set, settings)).or(refusal);
    SetReview { object: set.object, refusal, notes }
}

/// Those in the namespace, and those elsewhere whose status says that this installation runs them.
async fn apps(api: &Api, namespace: &str, unread: &mut BTreeSet<Unread>) -> Result<Vec<Application>> {
    let listed = match api.list(&applications(), &Query::whole("")).await {
        Err(error) if error.code() == Some(403) => {
            unread.insert(Unread::new(&applications(), &error));
            api.list(&applications(), &Query::whole(namespace)).await
        }
        listed => listed,
    };
    let objects = listed
        .with_context(|| format!("cannot list the Applications in {namespace}; check --context and --namespace"))?;
    let is_run_here =
        |app: &Object| [app.namespace(), app.text(&["status", "controllerNamespace"])].contains(&namespace);
    Ok(objects.into_iter().filter(is_run_here).map(Application::new).collect())
}

fn silent_groups(catalog: &Catalog, settings: &Settings) -> impl Iterator<Item = Unread> {
    let stale = catalog.stale_groups().iter().map(|group| GroupKind::new(group, "*"));
    stale
        .filter(|kind| !settings.excludes(kind))
        .map(|kind| Unread { kind, reason: "their API server does not answer".to_owned() })
}

/// Lists every kind that Argo CD watches.
pub async fn census(
    api: &Api,
    catalog: &Catalog,
    cluster: &Cluster,
    interest: &Interest<'_>,
    settings: &Settings,
    progress: &Progress,
) -> (Census, Vec<Unread>) {
    let is_watched =
        |resource: &Resource| resource.can("list") && resource.can("watch") && !settings.excludes(&resource.kind);
    let kinds: Vec<&Resource> = catalog.all().map(AsRef::as_ref).filter(|resource| is_watched(resource)).collect();
    progress.note(format!("Looking for tracking marks in {} kinds", kinds.len()));
    let places =
        kinds.into_iter().flat_map(|kind| cluster.scopes(kind.namespaced).into_iter().map(move |it| (kind, it)));
    let lists = places.map(|(resource, namespace)| async move {
        of_interest(api, resource, namespace, interest).await.or_else(|error| match error {
            // Its definition went after discovery, and the objects with it.
            Error::Unserved(_) => Ok(Vec::new()),
            error => Err(Unread::new(resource, &error)),
        })
    });
    let (mut objects, mut unread) = (Vec::new(), Vec::new());
    for outcome in futures::stream::iter(lists).buffer_unordered(WIDTH).collect::<Vec<_>>().await {
        match outcome {
            Ok(found) => objects.extend(found),
            Err(failure) => unread.push(failure),
        }
    }
    unread.extend(silent_groups(catalog, settings));
    unread.sort();
    unread.dedup();
    (Census::new(objects, settings), unread)
}

/// Bodies are fetched only for a kind that needs them, and whose metadata showed anything of interest.
async fn of_interest(
    api: &Api,
    resource: &Resource,
    namespace: &str,
    interest: &Interest<'_>,
) -> Result<Vec<Object>, Error> {
    let scan = async |query: Query| {
        let mut kept = Vec::new();
        api.scan(resource, &query, |live| kept.extend(Some(live).filter(|live| interest.includes(live)))).await?;
        Ok(kept)
    };
    match scan(Query::metadata(namespace)).await? {
        kept if !kept.is_empty() && Interest::needs_bodies(&resource.kind) => scan(Query::whole(namespace)).await,
        kept => Ok(kept),
    }
}
