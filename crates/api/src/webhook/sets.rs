//! Wakes the ApplicationSets that follow a delivery: directly if they run here, and otherwise by an annotation.

use wharf_appset::{ApplicationSet, Feed, Settings};
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_cluster::{Api, Error, Permit, Query};
use wharf_controller::{Concern, Doorbell, Folder, application_sets, config_maps};

use super::push::Push;
use super::refresher::Pushes;

pub struct News<'a> {
    all: &'a [Push],
    pushes: Pushes<'a>,
}

impl<'a> News<'a> {
    pub fn of(all: &'a [Push]) -> Self {
        Self { all, pushes: Pushes::of(all) }
    }

    /// A feed that still has parameters in it may stand for any.
    pub fn is_about(&self, feed: &Feed) -> bool {
        let mut pulled = self.all.iter().flat_map(|push| &push.pull_requests);
        match feed {
            Feed::PullRequests(name) => pulled.any(|it| it == name || feed.is_templated()),
            Feed::Git { .. } if feed.is_templated() => self.all.iter().any(|push| !push.places.is_empty()),
            Feed::Git { url, revision } => {
                let root = Folder { url: url.clone(), revision: revision.clone(), path: String::new() };
                self.pushes.concern(&root) != Concern::Unmoved
            }
        }
    }

    pub async fn tell_sets(&self, doorbell: &Doorbell, api: &Api, namespace: &str) {
        if self.all.is_empty() || doorbell.ring_sets(|feed| self.is_about(feed)) {
            return;
        }
        match self.annotate(api, namespace).await {
            Ok(()) | Err(Error::Unserved(_)) => {}
            Err(error) if error.code() == Some(403) => {}
            Err(error) => tracing::warn!(%error, "the ApplicationSets are left to polling"),
        }
    }

    async fn annotate(&self, api: &Api, namespace: &str) -> Result<(), Error> {
        let parameters = api.get(&config_maps(), namespace, PARAMETERS_MAP).await?;
        let (settings, route, mut due) =
            (Settings::read(namespace, parameters.as_ref()), application_sets(), Vec::new());
        let pick = |set| {
            let set = ApplicationSet::new(set);
            if settings.covers(set.object.namespace()) && set.feeds().iter().any(|feed| self.is_about(feed)) {
                due.push((set.object.key(), set.patch_to_refresh()));
            }
        };
        api.scan(&route, &Query::whole(settings.scope()), pick).await?;
        for (set, patch) in due {
            match api.patch(&Permit::for_command(), &route, &set.namespace, &set.name, &patch).await {
                Ok(_) => tracing::info!(set = set.name, "a delivery asked for a refresh"),
                Err(error) => tracing::warn!(set = set.name, %error, "a delivery is left to polling"),
            }
        }
        Ok(())
    }
}
