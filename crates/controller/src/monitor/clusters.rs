//! The series about clusters, and about the requests to them and to Git.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Result;
use std::sync::Arc;

use wharf_argo::IN_CLUSTER_SERVER;
use wharf_argo::metrics::kubernetes_version;
use wharf_cluster::{Census, Sort, Traffic};
use wharf_manifest::GroupKind;
use wharf_source::{Timings, display_url};

use super::SILENCE;
use super::apps::truth;
use super::meter::Reading;
use super::page::Page;
use crate::app::Term;
use crate::world::World;

/// By server, without credentials.
pub type Clusters = BTreeMap<String, Cluster>;

/// All connections to one server, of which there is one for each login.
#[derive(Default)]
pub struct Cluster {
    name: String,
    version: String,
    is_lost: bool,
    census: Census,
    events: BTreeMap<GroupKind, u64>,
    /// Empty for the controller's own connection, which a standby has too.
    requests: BTreeMap<Sort, u64>,
    /// By the mark that they carry.
    pub look_alikes: HashMap<Arc<str>, u64>,
}

/// Nobody calls a cluster that no app targets, so what was last known of it may long be untrue.
pub fn read(term: &Term, apps: &[Reading]) -> Clusters {
    let targeted: HashSet<&str> = apps.iter().map(|app| app.summary.server.as_str()).collect();
    let mut clusters = Clusters::new();
    let home = clusters.entry(IN_CLUSTER_SERVER.to_owned()).or_default();
    home.take_in(&term.world);
    let traffic = term.world.api.traffic();
    home.is_lost = traffic.is_lost() || !traffic.has_answered_within(SILENCE);
    let attempts = term.fleet.attempts().into_iter().map(|(server, world)| (display_url(&server), world));
    for (server, world) in attempts.filter(|(server, _)| targeted.contains(server.as_str())) {
        // A login that no app uses any more is never tried again, so one that works speaks for the server.
        let cluster = clusters.entry(server).or_insert_with(|| Cluster { is_lost: true, ..Cluster::default() });
        cluster.is_lost &= world.as_ref().is_none_or(|world| world.api.traffic().is_lost());
        if let Some(world) = world {
            cluster.take_in(&world);
            add(&mut cluster.requests, world.api.traffic().requests.counts());
        }
    }
    let rules = term.surroundings.borrow().rules.clone();
    for known in rules.clusters.iter() {
        let cluster = clusters.get_mut(&display_url(&known.server)).filter(|cluster| cluster.name.is_empty());
        cluster.into_iter().for_each(|cluster| cluster.name.clone_from(&known.name));
    }
    clusters
}

impl Cluster {
    fn take_in(&mut self, world: &World) {
        self.version = kubernetes_version(&world.discovery.catalog().server_version).to_owned();
        add(&mut self.events, world.api.traffic().events());
        let Some(index) = &world.index else { return };
        let mut look_alikes = HashMap::<_, u64>::new();
        for (key, mark) in index.marked() {
            if !world.board.knows(&key) {
                *look_alikes.entry(mark).or_default() += 1;
            }
        }
        // Two logins may see the same objects.
        for (mark, count) in look_alikes {
            let most = self.look_alikes.entry(mark).or_default();
            *most = count.max(*most);
        }
        index.count(&mut self.census);
    }
}

fn add<K: Ord>(sums: &mut BTreeMap<K, u64>, counts: BTreeMap<K, u64>) {
    counts.into_iter().for_each(|(key, count)| *sums.entry(key).or_default() += count);
}

pub fn write(page: &mut Page, clusters: &Clusters) -> Result {
    let all = || clusters.iter().map(|(server, cluster)| (("server", server.as_str()), cluster));
    let infos = all().map(|(server, it)| ([server, ("k8s_version", &it.version), ("name", &it.name)], 1_u64));
    page.gauges("argocd_cluster_info", "Each cluster that is in use.", infos)?;
    let states = all().map(|(server, it)| ([server, ("k8s_version", &it.version)], u64::from(!it.is_lost)));
    page.gauges("argocd_cluster_connection_status", "Whether the cluster answers.", states)?;
    let kinds = all().map(|(server, it)| ([server], it.census.kinds));
    page.gauges("argocd_cluster_api_resources", "The managed kinds that are watched.", kinds)?;
    let objects = all().map(|(server, it)| ([server], it.census.objects));
    page.gauges("argocd_cluster_api_resource_objects", "The objects of those kinds.", objects)?;
    let dark = all().map(|(server, it)| ([server], it.census.dark));
    page.gauges("wharfinger_cluster_unwatched_kinds", "The managed kinds that cannot be watched.", dark)?;
    let ages = all().map(|(server, it)| ([server], it.census.listed.map_or(-1.0, |at| at.elapsed().as_secs() as f64)));
    page.gauges("argocd_cluster_cache_age_seconds", "The age of the oldest list that a watch follows, or -1.", ages)?;
    let events = all().flat_map(|(server, it)| {
        it.events.iter().map(move |(kind, count)| ([server, ("group", &kind.group), ("kind", &kind.kind)], *count))
    });
    page.counters("argocd_cluster_events_total", "Events that watches have brought.", events)
}

pub fn write_requests(page: &mut Page, home: &Traffic, clusters: &Clusters, apps: &[Reading]) -> Result {
    let mut shared: BTreeMap<&str, _> = clusters.iter().map(|(at, it)| (at.as_str(), it.requests.clone())).collect();
    add(shared.entry(IN_CLUSTER_SERVER).or_default(), home.requests.counts());
    // An empty `namespace` would override the scrape's own, by which dashboards select.
    let shared = shared.into_iter().map(|(server, counts)| (Vec::new(), server, counts));
    let own = apps.iter().map(|app| (app.with(()).0.to_vec(), app.summary.server.as_str(), app.requests.counts()));
    let series = shared.chain(own).flat_map(|(app, server, counts)| {
        counts.into_iter().map(move |(Sort { verb, resource, namespace, dry_run, code }, count)| {
            let fixed = [("server", server), ("verb", verb), ("dry_run", truth(dry_run))];
            let sort =
                [("response_code", code.to_string()), ("resource_kind", resource), ("resource_namespace", namespace)];
            ((app.clone(), (fixed, sort)), count)
        })
    });
    page.counters("argocd_app_k8s_request_total", "Requests to API servers.", series)
}

pub fn write_git(page: &mut Page) -> Result {
    let all = Timings::all();
    let series = || {
        all.iter().flat_map(|(url, timings)| {
            [("ls-remote", &timings.listings), ("fetch", &timings.fetches)]
                .map(|(request, times)| ([("repo", url.as_str()), ("request_type", request)], times))
        })
    };
    let counts = series().map(|(labels, times)| (labels, times.begun.get()));
    page.counters("argocd_git_request_total", "Requests to Git servers.", counts)?;
    page.histograms(
        "argocd_git_request_duration_seconds",
        "The time that they take.",
        series().map(|(labels, times)| (labels, &times.seconds)),
    )
}
