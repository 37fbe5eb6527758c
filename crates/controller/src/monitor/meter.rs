//! What each app's task notes for the metrics. It goes when the app does.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use prometheus_client::metrics::histogram::Histogram;
use wharf_argo::metrics::Summary;
use wharf_argo::operation::OperationState;
use wharf_cluster::{Tally, lock};
use wharf_engine::ledger::AppId;
use wharf_flux::Kind;
use wharf_manifest::ObjectKey;

use crate::mailbox::Mailbox;

/// Argo CD's, in seconds.
const BUCKETS: [f64; 7] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0];

/// A histogram lasts as long as somebody fills it.
type Histograms<K> = Mutex<BTreeMap<K, Weak<Histogram>>>;

#[derive(Default)]
struct Passes {
    /// By the apps' namespace and their server.
    argo: Histograms<(String, String)>,
    flux: Histograms<ObjectKey>,
}

impl Passes {
    /// With Flux's buckets: ten, from 10 ms to half an hour.
    fn of_flux(&self, key: ObjectKey) -> Arc<Histogram> {
        share(&self.flux, key, (0..10).map(|step| 0.01 * 180_000_f64.powf(f64::from(step) / 9.0)))
    }
}

fn share<K: Ord>(all: &Histograms<K>, key: K, buckets: impl IntoIterator<Item = f64>) -> Arc<Histogram> {
    let mut all = lock(all);
    all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        let new = Arc::new(Histogram::new(buckets));
        all.retain(|_, passes| passes.strong_count() > 0);
        all.insert(key, Arc::downgrade(&new));
        new
    })
}

fn living<K: Clone>(all: &Histograms<K>) -> Vec<(K, Arc<Histogram>)> {
    lock(all).iter().filter_map(|(key, passes)| Some((key.clone(), passes.upgrade()?))).collect()
}

#[derive(Default)]
pub struct Meters {
    /// By namespace and name, so that an app never shows beside its predecessor.
    apps: Mutex<BTreeMap<(String, String), Arc<Meter>>>,
    passes: Arc<Passes>,
}

pub struct Meter {
    uid: String,
    mailbox: Arc<Mailbox>,
    passes: Arc<Passes>,
    /// Dry runs, writes and deletes of the app's objects.
    pub requests: Arc<Tally>,
    /// None unless the app is ours.
    reading: Mutex<Option<Reading>>,
}

#[derive(Clone)]
pub struct Reading {
    pub summary: Arc<Summary>,
    pub requests: Arc<Tally>,
    /// By phase, and whether they were dry runs.
    pub syncs: BTreeMap<(String, bool), u64>,
    pub sync_seconds: u64,
    /// By reason.
    pub held: BTreeMap<&'static str, u64>,
    /// When the oldest news came that has not been worked off.
    pub behind_since: Option<Instant>,
    passes: Arc<Histogram>,
}

impl Meters {
    pub fn open(&self, app: &AppId, mailbox: Arc<Mailbox>) -> Arc<Meter> {
        let (uid, passes, requests, reading) = (app.uid.clone(), self.passes.clone(), Arc::default(), Mutex::default());
        let meter = Arc::new(Meter { uid, mailbox, passes, requests, reading });
        lock(&self.apps).insert((app.namespace.clone(), app.name.clone()), meter.clone());
        meter
    }

    pub fn close(&self, app: &AppId) {
        let (mut apps, place) = (lock(&self.apps), (app.namespace.clone(), app.name.clone()));
        if apps.get(&place).is_some_and(|meter| meter.uid == app.uid) {
            apps.remove(&place);
        }
    }

    pub(super) fn read(&self) -> Vec<Reading> {
        let meters: Vec<_> = lock(&self.apps).values().cloned().collect();
        let read = |meter: Arc<Meter>| {
            let reading = lock(&meter.reading).clone()?;
            let behind_since = reading.behind_since.or(meter.mailbox.peek(|mail| mail.since));
            Some(Reading { behind_since, ..reading })
        };
        meters.into_iter().filter_map(read).collect()
    }

    pub(super) fn passes(&self) -> Vec<((String, String), Arc<Histogram>)> {
        living(&self.passes.argo)
    }

    /// For the seconds that each reconciliation of one of Flux's objects takes. The object has series while this is kept.
    pub fn timer(&self, key: &ObjectKey) -> Arc<Histogram> {
        self.passes.of_flux(key.clone())
    }

    pub(super) fn timers(&self) -> Vec<(ObjectKey, Arc<Histogram>)> {
        living(&self.passes.flux)
    }
}

impl Meter {
    /// None if the app is not ours. Counters start anew when the labels that they carry change.
    pub fn see(&self, summary: Option<Summary>) {
        let mut reading = lock(&self.reading);
        let old = reading.take();
        *reading = summary.map(Arc::new).map(|summary| match old {
            Some(old) if (&old.summary.project, &old.summary.server) == (&summary.project, &summary.server) => {
                Reading { summary, ..old }
            }
            _ => self.blank(summary),
        });
    }

    fn blank(&self, summary: Arc<Summary>) -> Reading {
        let passes = match Kind::of_app(&summary.name) {
            Some((kind, name)) => self.passes.of_flux(kind.named(&summary.namespace, name)),
            None => share(&self.passes.argo, (summary.namespace.clone(), summary.server.clone()), BUCKETS),
        };
        self.requests.clear();
        let (syncs, sync_seconds, held, behind_since) = Default::default();
        Reading { summary, requests: self.requests.clone(), syncs, sync_seconds, held, behind_since, passes }
    }

    /// A pass begins, for news from that time.
    pub fn begin(&self, since: Instant) {
        self.note(|reading| reading.behind_since = reading.behind_since.or(Some(since)));
    }

    /// A pass that was cut short has not worked off its news.
    pub fn end(&self, began: Instant, is_done: bool) {
        self.note(|reading| {
            reading.passes.observe(began.elapsed().as_secs_f64());
            reading.behind_since.take_if(|_| is_done);
        });
    }

    pub fn held(&self, reasons: impl IntoIterator<Item = &'static str>) {
        let mut held = BTreeMap::new();
        reasons.into_iter().for_each(|reason| *held.entry(reason).or_default() += 1);
        self.note(|reading| reading.held = held);
    }

    pub fn synced(&self, state: &OperationState) {
        let seconds = state.finished_at.map_or(0, |end| end.duration_since(state.started_at).as_secs());
        self.note(|reading| {
            *reading.syncs.entry((format!("{:?}", state.phase), state.parsed().is_dry_run())).or_default() += 1;
            reading.sync_seconds += u64::try_from(seconds).unwrap_or_default();
        });
    }

    fn note(&self, edit: impl FnOnce(&mut Reading)) {
        lock(&self.reading).as_mut().map(edit);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wharf_argo::{Application, Settings};

    use super::*;

    fn app(uid: &str) -> Application {
        Application::new(json!({"metadata": {"name": "shop", "uid": uid}}).into())
    }

    fn at(server: &str) -> Option<Summary> {
        Some(Summary::of(&app(""), server, &Settings::default()))
    }

    #[test]
    fn an_app_replaces_its_predecessor_and_leaves_nothing_behind() {
        let meters = Meters::default();
        ["old", "new"].into_iter().for_each(|uid| meters.open(&app(uid).id(), Arc::default()).see(at(uid)));
        meters.close(&app("old").id());
        assert_eq!(meters.read().iter().map(|it| it.summary.server.as_str()).collect::<Vec<_>>(), ["new"]);
        assert_eq!(meters.passes().len(), 1);
        meters.close(&app("new").id());
        assert!(meters.read().is_empty() && meters.passes().is_empty());
    }

    #[test]
    fn news_ages_until_a_pass_has_worked_it_off() {
        let (meters, mailbox) = (Meters::default(), Arc::<Mailbox>::default());
        let meter = meters.open(&app("").id(), mailbox.clone());
        let behind = || meters.read()[0].behind_since;
        meter.see(at(""));
        mailbox.nudge();
        let since = behind().unwrap();
        meter.begin(mailbox.take().since.unwrap());
        meter.end(since, false);
        meter.begin(Instant::now());
        assert_eq!(behind(), Some(since));
        meter.end(since, true);
        assert_eq!(behind(), None);
    }
}
