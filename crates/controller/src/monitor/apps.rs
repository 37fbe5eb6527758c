//! The series about apps.

use std::collections::BTreeMap;
use std::fmt::Result;

use wharf_argo::ConditionKind;
use wharf_argo::metrics::label_name;

use super::clusters::Clusters;
use super::meter::Reading;
use super::page::Page;
use crate::app::Term;

/// The series that Argo CD exports only on request.
#[derive(Clone, Debug, Default)]
pub struct MetricsOptions {
    /// The keys of labels, by the name that each has in a series.
    labels: BTreeMap<String, String>,
    conditions: Vec<String>,
}

impl MetricsOptions {
    /// Prometheus would refuse a whole scrape in which one series has a label twice.
    pub fn new(label_keys: &[String], conditions: &[String]) -> std::result::Result<Self, String> {
        let mut labels = BTreeMap::new();
        for key in label_keys.iter().map(|key| key.trim()).filter(|key| !key.is_empty()) {
            if let Some(other) = labels.insert(label_name(key), key.to_owned()).filter(|other| other != key) {
                return Err(format!("{other} and {key} would both be called {}; leave one out", label_name(key)));
            }
        }
        Ok(Self { labels, conditions: conditions.iter().map(|kind| kind.trim().to_owned()).collect() })
    }
}

type Pair<'a> = (&'a str, &'a str);

impl Reading {
    /// The labels that name the app, and then `more`.
    pub(super) fn with<'a, T>(&'a self, more: T) -> ([Pair<'a>; 3], T) {
        let app = &*self.summary;
        ([("namespace", &app.namespace), ("name", &app.name), ("project", &app.project)], more)
    }

    fn count(&self, kind: ConditionKind) -> u64 {
        self.summary.conditions.get(&kind.to_string()).copied().unwrap_or_default()
    }

    fn conditions(
        &self,
        wanted: impl Fn(&String) -> bool,
    ) -> impl Iterator<Item = (([Pair<'_>; 3], [Pair<'_>; 1]), u64)> {
        let conditions = self.summary.conditions.iter().filter(move |(kind, _)| wanted(kind));
        conditions.map(|(kind, count)| (self.with([("condition", kind.as_str())]), *count))
    }
}

pub fn truth(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

pub fn write_as_argo(page: &mut Page, apps: &[&Reading], options: &MetricsOptions) -> Result {
    let infos = apps.iter().map(|app| {
        let it = &*app.summary;
        let labels = [
            ("autosync_enabled", truth(it.is_automated)),
            ("repo", &it.repo),
            ("dest_server", &it.server),
            ("dest_namespace", &it.destination),
            ("sync_status", &it.sync),
            ("health_status", &it.health),
            ("operation", it.operation),
        ];
        (app.with(labels), 1_u64)
    });
    page.gauges("argocd_app_info", "The state of each app.", infos)?;
    if !options.labels.is_empty() {
        let labelled = apps.iter().map(|app| {
            let value = |key: &String| app.summary.labels[key].as_str().unwrap_or_default();
            let labels: Vec<Pair> = options.labels.iter().map(|(name, key)| (name.as_str(), value(key))).collect();
            (app.with(labels), 1_u64)
        });
        page.gauges("argocd_app_labels", "The chosen labels of each app.", labelled)?;
    }
    if !options.conditions.is_empty() {
        let conditions = apps.iter().flat_map(|app| app.conditions(|kind| options.conditions.contains(kind)));
        page.gauges("argocd_app_condition", "The app's conditions of each chosen type.", conditions)?;
    }
    let syncs = apps.iter().flat_map(|app| {
        app.syncs.iter().map(|((phase, dry_run), count)| {
            let labels = [("dest_server", app.summary.server.as_str()), ("phase", phase), ("dry_run", truth(*dry_run))];
            (app.with(labels), *count)
        })
    });
    page.counters("argocd_app_sync_total", "Syncs that have ended.", syncs)?;
    let synced = apps.iter().filter(|app| !app.syncs.is_empty());
    let seconds = synced.map(|app| (app.with([("dest_server", app.summary.server.as_str())]), app.sync_seconds));
    page.counters("argocd_app_sync_duration_seconds_total", "The time that those syncs took.", seconds)
}

/// An app has these only while they are not zero.
pub fn write_our_own(page: &mut Page, apps: &[Reading], clusters: &Clusters) -> Result {
    let held =
        apps.iter().flat_map(|app| app.held.iter().map(|(reason, count)| (app.with([("reason", *reason)]), *count)));
    page.gauges("wharfinger_app_held_prunes", "Objects whose delete is held back, by reason.", held)?;
    let errors = apps.iter().flat_map(|app| app.conditions(|kind| kind.ends_with("Error")));
    page.gauges("wharfinger_app_errors", "The app's error conditions, by type.", errors)?;
    let mut each = |name, help, count: &dyn Fn(&Reading) -> u64| {
        let counts = apps.iter().map(|app| (app.with(()).0, count(app)));
        page.gauges(name, help, counts.filter(|(_, count)| *count > 0))
    };
    each("wharfinger_app_look_alikes", "Ownerless objects with the app's mark that are in no ledger.", &|app| {
        let found = clusters.get(&app.summary.server).map(|cluster| &cluster.look_alikes);
        found.and_then(|found| found.get(app.summary.mark.as_str())).copied().unwrap_or_default()
    })?;
    each("wharfinger_app_fights", "Objects that another writer keeps changing back.", &|app| {
        app.count(ConditionKind::FightWarning)
    })?;
    each("wharfinger_app_paused", "Whether the app is paused.", &|app| app.count(ConditionKind::PausedWarning).min(1))
}

pub fn write_passes(page: &mut Page, term: Option<&Term>, apps: &[Reading]) -> Result {
    let Some(term) = term else { return Ok(()) };
    let passes = term.meters.passes();
    let passes = passes
        .iter()
        .map(|((namespace, server), passes)| ([("namespace", namespace.as_str()), ("dest_server", server)], &**passes));
    page.histograms("argocd_app_reconcile", "The seconds that a pass over an app takes.", passes)?;
    let behind = || apps.iter().filter_map(|app| app.behind_since);
    let depth = [([("name", "app_reconciliation_queue")], behind().count())];
    page.gauges("workqueue_depth", "Apps with news that has not been worked off.", depth)?;
    let age = behind().min().map_or(0.0, |since| since.elapsed().as_secs_f64());
    page.gauge("wharfinger_queue_age_seconds", "The age of the oldest news that has not been worked off.", age)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_labels_cannot_share_a_name() {
        let options = |keys: [&str; 2]| MetricsOptions::new(&keys.map(str::to_owned), &[]);
        assert_eq!(options(["team", " team"]).unwrap().labels.len(), 1);
        assert!(options(["a.b", "a-b"]).unwrap_err().contains("both be called label_a_b"));
    }
}
