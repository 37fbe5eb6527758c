//! Follows the Deployments of Flux's own controllers, in every namespace.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch as signal;
use tokio::time::timeout;
use wharf_cluster::{Api, Event, Query, Resource, watch};
use wharf_flux::rival::{Controller, USUAL_NAMESPACE};
use wharf_manifest::{Object, ObjectKey};

use super::resource;
use crate::supervisor::complain;
use crate::watching::is_forbidden;

const POD_POLL: Duration = Duration::from_secs(1);
/// How long a missing right is taken to stay missing.
const RIGHTS_POLL: Duration = Duration::from_secs(15);
const BLIND: &str = "Deployments may not be listed, so it cannot be told whether Flux's own controllers run. Grant \
    the rights in deploy/rbac/flux.yaml";

type Controllers = BTreeMap<ObjectKey, Controller>;

/// Never ends. `home` is the controller's namespace.
pub async fn follow(api: &Api, home: &str, publish: impl Fn(Result<Vec<Controller>, String>)) {
    let (sender, mut seen) = signal::channel(None::<Result<Controllers, String>>);
    let (mut found, mut is_listed) = (Controllers::new(), false);
    let on = move |event: Event| {
        match &event {
            Event::Listing => (found, is_listed) = Default::default(),
            Event::Seen(deployment) => match Controller::of(deployment) {
                Some(controller) => drop(found.insert(deployment.key(), controller)),
                None => drop(found.remove(&deployment.key())),
            },
            Event::Gone(deployment) => drop(found.remove(&deployment.key())),
            Event::Listed => is_listed = true,
            Event::Failed(_) if is_forbidden(&event) => return drop(sender.send_replace(Some(Err(BLIND.to_owned())))),
            Event::Failed(error) => return complain("cannot watch Deployments", error),
        }
        if is_listed && !matches!(&*sender.borrow(), Some(Ok(known)) if *known == found) {
            sender.send_replace(Some(Ok(found.clone())));
        }
    };
    let judge = async {
        let mut lookout = Lookout { api, home, known: Controllers::new(), refusals: BTreeMap::new() };
        loop {
            let latest = seen.borrow_and_update().clone();
            let mut pause = Duration::MAX;
            match latest {
                Some(Ok(found)) => {
                    pause = lookout.take_in(found).await;
                    publish(Ok(lookout.known.values().cloned().collect()));
                }
                Some(Err(reason)) => publish(Err(reason)),
                None => {}
            }
            timeout(pause, seen.changed()).await.ok();
        }
    };
    futures::join!(watch(api.clone(), Resource::deployments(), Query::whole(""), on), judge);
}

/// Adds what a Deployment does not tell.
struct Lookout<'a> {
    api: &'a Api,
    home: &'a str,
    known: Controllers,
    /// When each was last found to be powerless.
    refusals: BTreeMap<ObjectKey, Instant>,
}

impl Lookout<'_> {
    /// Gives the time after which to look again.
    async fn take_in(&mut self, mut found: Controllers) -> Duration {
        let (earlier, mut pause) = (std::mem::take(&mut self.known), Duration::MAX);
        let deleted: Vec<&Controller> = earlier.values().filter(|it| !found.contains_key(&it.key)).collect();
        found.extend(deleted.iter().map(|it| (it.key.clone(), it.stopped())));
        for (key, mut controller) in found {
            let before = earlier.get(&key);
            // A Deployment does not count the Pods that are ending, and those finish what they have begun.
            if !controller.is_running() && before.is_none_or(Controller::is_running) && self.lingers(&controller).await
            {
                (controller.has_pods, pause) = (true, POD_POLL);
            }
            let is_proven = before.is_some_and(|it| !it.is_powerless);
            if !is_proven && ![USUAL_NAMESPACE, self.home].contains(&key.namespace.as_str()) {
                controller.is_powerless = self.is_powerless(&controller).await;
                pause = if controller.is_powerless { pause.min(RIGHTS_POLL) } else { pause };
            }
            if controller.is_running() || deleted.iter().all(|it| it.key != key) {
                self.known.insert(key, controller);
            }
        }
        self.refusals.retain(|key, _| self.known.contains_key(key));
        pause
    }

    /// A Pod on a dead node is not awaited past its deadline.
    async fn lingers(&self, controller: &Controller) -> bool {
        let is_alive = |pod: &Object| {
            let deadline = pod.text(&["metadata", "deletionTimestamp"]).parse::<Timestamp>();
            !matches!(pod.text(&["status", "phase"]), "Succeeded" | "Failed")
                && !deadline.is_ok_and(|deadline| deadline < Timestamp::now())
        };
        let query = Query { labels: controller.pod_labels.clone(), ..Query::whole(&controller.key.namespace) };
        !query.labels.is_empty()
            && match self.api.list(&Resource::core("Pod", "pods"), &query).await {
                Ok(pods) => pods.iter().any(is_alive),
                Err(error) => error.code() != Some(403),
            }
    }

    /// Or any tenant could stop all of us, with a Deployment of the right name. In doubt, it has the power.
    async fn is_powerless(&mut self, controller: &Controller) -> bool {
        if self.refusals.get(&controller.key).is_some_and(|time| time.elapsed() < RIGHTS_POLL) {
            return true;
        }
        let (namespace, kind) = (&controller.key.namespace, resource(controller.program.main_kind()));
        let is_refused =
            matches!(self.api.account_may(namespace, &controller.service_account, "patch", &kind).await, Ok(false));
        is_refused.then(|| self.refusals.insert(controller.key.clone(), Instant::now()));
        is_refused
    }
}
