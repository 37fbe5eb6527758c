//! What a process tells of itself: whether it is ready, and its metrics. Both are answered from memory.

mod apps;
mod clusters;
mod flux;
mod meter;
mod page;
mod process;
mod readiness;
mod sets;

use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::registry::Registry;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use wharf_cluster::{Api, Detail, Error, Lease, Ledgers, lock};

pub use self::apps::MetricsOptions;
pub(crate) use self::meter::{Meter, Meters};
use self::page::Page;
pub use self::readiness::Readiness;
pub(crate) use self::readiness::Stage;
use self::readiness::{Facts, Installation};
use crate::app::Term;
use crate::doorbell::Doorbell;
use crate::supervisor::complain;
use crate::surroundings::Surroundings;
use crate::world::{applications, projects};

/// The Lease is read or renewed several times within this.
const SILENCE: Duration = Duration::from_secs(30);
const RECHECK: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(2);

/// A handle; its clones share everything.
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

struct Shared {
    api: Api,
    namespace: String,
    options: MetricsOptions,
    stop: CancellationToken,
    started: jiff::Timestamp,
    stage: Mutex<Stage>,
    term: Mutex<Weak<Term>>,
    installation: Mutex<Installation>,
    asked: Notify,
}

impl Monitor {
    pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;

    /// `namespace` is the controller's.
    pub fn new(api: &Api, namespace: &str, options: MetricsOptions, stop: CancellationToken) -> Self {
        Self(Arc::new(Shared {
            api: api.with_own_lane(2),
            namespace: namespace.to_owned(),
            options,
            stop,
            started: jiff::Timestamp::now(),
            stage: Mutex::default(),
            term: Mutex::default(),
            installation: Mutex::default(),
            asked: Notify::new(),
        }))
    }

    pub fn readiness(&self) -> Readiness {
        self.0.asked.notify_one();
        self.0.readiness()
    }

    /// In Prometheus's text format. With many apps this takes a while, so it belongs on a thread that may block.
    pub fn metrics(&self) -> Result<String, fmt::Error> {
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(self.0.clone()));
        prometheus_text::encode(&mut text, &registry).map(|()| text)
    }

    pub fn doorbell(&self) -> Doorbell {
        Doorbell(self.clone())
    }

    /// The term, once it has its apps and while it may write.
    pub(crate) fn running(&self) -> Option<Arc<Term>> {
        let is_running = *lock(&self.0.stage) == Stage::Running;
        lock(&self.0.term).upgrade().filter(|term| is_running && term.permit.is_valid())
    }

    pub(crate) fn reach(&self, stage: Stage) {
        *lock(&self.0.stage) = stage;
    }

    pub(crate) fn follow(&self, term: &Arc<Term>) {
        *lock(&self.0.term) = Arc::downgrade(term);
    }

    /// Checks the installation until it is sound, and after that only while somebody asks for readiness.
    pub(crate) async fn inspect(&self) -> Infallible {
        let Shared { api, namespace, installation, asked, .. } = &*self.0;
        let (mut told, mut has_waited) = (None, false);
        loop {
            let mut found = *lock(installation);
            let kinds = [applications(), projects(), Ledgers::resource()];
            // Only a kind that is served can say that an object is absent.
            let reads = kinds.iter().map(|kind| api.get_in(Detail::Metadata, kind, namespace, "wharfinger-readyz"));
            match futures::future::try_join_all(reads).await {
                Ok(_) => found.has_definitions = true,
                Err(error) if matches!(error, Error::Unserved(_)) || error.code() == Some(403) => {
                    found.has_definitions = false
                }
                Err(_) => {}
            }
            // A standby must show that it could lead, or an upgrade that lost this right would replace the last process
            // that has it. Most processes have the Lease before the second round, and need not ask.
            found.may_lead |= *lock(&self.0.stage) != Stage::Standby;
            if !found.may_lead && std::mem::replace(&mut has_waited, true) {
                found.may_lead = Lease::may_hold(api, namespace).await.unwrap_or_default();
            }
            if found.has_definitions && !found.has_settings {
                let error = Surroundings::load(api, namespace).await.err();
                found.has_settings = error.is_none();
                error.iter().filter(|_| error != told).for_each(|error| complain("cannot read the settings", error));
                told = error;
            }
            *lock(installation) = found;
            if found.has_definitions && found.may_lead && found.has_settings {
                sleep(RECHECK).await;
                asked.notified().await;
            } else {
                sleep(RETRY).await;
            }
        }
    }
}

impl Shared {
    fn readiness(&self) -> Readiness {
        Readiness::of(Facts {
            is_answered: self.api.traffic().has_answered_within(SILENCE),
            installation: *lock(&self.installation),
            stage: *lock(&self.stage),
            is_stopping: self.stop.is_cancelled(),
        })
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Monitor")
    }
}

impl Collector for Shared {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (mut page, stage) = (Page(encoder), *lock(&self.stage));
        let term = lock(&self.term).upgrade().filter(|_| stage != Stage::Standby);
        let version = [("version", env!("CARGO_PKG_VERSION"))];
        page.gauges("wharfinger_build_info", "The version of this process.", [(version, 1_u64)])?;
        // A holder that cannot renew its Lease does no work.
        let works = term.as_ref().map_or(stage != Stage::Standby, |term| term.permit.is_valid());
        let leads = works && term.as_ref().is_some_and(|term| term.crew.tenure.roster().borrow().leads);
        page.gauge("wharfinger_leader", "Whether this process holds the first Lease.", u64::from(leads))?;
        let replicas = term.as_ref().filter(|_| works).map_or(0, |term| term.crew.shares().replicas());
        page.gauge("wharfinger_replicas", "Among how many this process shares the apps, or 0.", replicas as u64)?;
        let checks = self.readiness().0.map(|check| ([("check", check.name)], u64::from(check.fault.is_none())));
        page.gauges("wharfinger_ready", "Whether each check of /readyz passes.", checks)?;
        process::write(&mut page, self.started)?;

        // Its successor may be counting the same apps.
        let term = term.filter(|_| works);
        let apps = term.as_ref().map(|term| term.meters.read()).unwrap_or_default();
        let clusters = term.as_ref().map(|term| clusters::read(term, &apps)).unwrap_or_default();
        let argo_cds = apps.iter().filter(|app| wharf_flux::Kind::of_app(&app.summary.name).is_none());
        apps::write_as_argo(&mut page, &argo_cds.collect::<Vec<_>>(), &self.options)?;
        apps::write_our_own(&mut page, &apps, &clusters)?;
        apps::write_passes(&mut page, term.as_deref(), &apps)?;
        sets::write(&mut page, term.as_ref().map(|term| term.families.summaries()).unwrap_or_default())?;
        flux::write(&mut page, term.as_deref())?;
        clusters::write(&mut page, &clusters)?;
        clusters::write_requests(&mut page, self.api.traffic(), &clusters, &apps)?;
        clusters::write_git(&mut page)
    }
}
