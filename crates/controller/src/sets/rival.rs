//! Whether Argo CD's own controller for sets is running. While it is, the sets are left to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use wharf_appset::ApplicationSet;
use wharf_appset::rival::{Overrides, last_write, runs_in};
use wharf_cluster::{Event, Query, Resource};

use super::Lead;
use crate::supervisor::complain;
use crate::watching::{is_forbidden, watch_until};

/// It looks at a set with a git generator every three minutes.
const QUIET: Duration = Duration::from_mins(4);

/// What its Deployments in our namespace show.
#[derive(Clone, PartialEq, Eq)]
pub struct Sighting {
    pub is_running: bool,
    pub overrides: Vec<Overrides>,
}

/// Started with the first set.
pub(super) async fn follow(lead: Arc<Lead>) {
    let (mut found, mut is_listed) = (BTreeMap::<String, (bool, Overrides)>::new(), false);
    let on = |event: Event| {
        match &event {
            Event::Listing => (found, is_listed) = Default::default(),
            Event::Seen(deployment) => match Overrides::of(deployment) {
                Some(overrides) => drop(found.insert(deployment.name().to_owned(), (runs_in(deployment), overrides))),
                None => drop(found.remove(deployment.name())),
            },
            Event::Gone(deployment) => drop(found.remove(deployment.name())),
            Event::Listed => is_listed = true,
            // Its writes give it away all the same.
            Event::Failed(_) if is_forbidden(&event) => (found, is_listed) = (BTreeMap::new(), true),
            Event::Failed(error) => complain("cannot watch Deployments", error),
        }
        let running = found.iter().find(|(_, (is_running, _))| *is_running).map(|(name, _)| name);
        let overrides = found.values().map(|(_, overrides)| overrides.clone()).collect();
        let verdict = Some(Sighting { is_running: running.is_some(), overrides });
        if is_listed && *lead.rival.borrow() != verdict {
            if let Some(deployment) = running {
                tracing::warn!(deployment, "ApplicationSets are left to Argo CD until its controller is scaled to 0");
            }
            lead.rival.send_replace(verdict);
        }
        is_forbidden(&event)
    };
    watch_until(&lead.term.world.api, &Resource::deployments(), &Query::whole(&lead.term.config.namespace), on).await;
}

/// Notices such a controller that has no Deployment here, by its writes to one set.
pub struct Trace {
    written: Option<String>,
    until: Option<Instant>,
}

impl Trace {
    pub fn new(set: &ApplicationSet) -> Self {
        Self { written: last_write(set), until: None }
    }

    /// `is_in_sight` says that its Deployment is, which tells better when it has stopped.
    pub fn see(&mut self, set: &ApplicationSet, is_in_sight: bool) {
        let written = last_write(set);
        if written > self.written && !is_in_sight {
            tracing::warn!("Argo CD's controller has written to this set, which is left to it for {QUIET:?}");
            self.until = Some(Instant::now() + QUIET);
        }
        self.written = written.max(self.written.take());
    }

    /// When it will count as stopped.
    pub fn active_until(&self) -> Option<Instant> {
        self.until.filter(|until| *until > Instant::now())
    }
}
