//! The clusters that apps deploy to. Each is connected to when the first app needs it, and shared from then on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use wharf_argo::clusters::{Cluster, Clusters};
use wharf_argo::{Condition, ConditionKind};
use wharf_cluster::{Api, Discovery, Error, lock, throwaway_digester};
use wharf_engine::login::Login;

use crate::flux::KUBECONFIG;
use crate::world::{Tools, World};

const CONNECT_DEADLINE: Duration = Duration::from_secs(20);
const SEARCH_DEADLINE: Duration = Duration::from_secs(5);
/// For this long, a failure to connect answers all who ask.
const FAILURE_LIFETIME: Duration = Duration::from_secs(3);

pub struct Fleet {
    home: Arc<World>,
    /// By server. Secrets with other names may give one server several logins.
    links: Mutex<HashMap<String, Vec<Arc<Link>>>>,
}

type Attempt = Result<Arc<World>, String>;

struct Link {
    cluster: Arc<Cluster>,
    /// The last attempt, and when it ended.
    outcome: tokio::sync::Mutex<Option<(Attempt, Instant)>>,
    /// What came of that, for those who cannot wait for the next.
    settled: Mutex<Option<Attempt>>,
}

impl Link {
    fn serves(&self, cluster: &Cluster) -> bool {
        (&self.cluster.login, &self.cluster.namespaces) == (&cluster.login, &cluster.namespaces)
    }
}

impl Fleet {
    pub(crate) fn new(home: Arc<World>) -> Self {
        Self { home, links: Mutex::default() }
    }

    /// For a reader that runs no apps. `namespace` is the controller's.
    pub async fn open(tools: &Tools, namespace: &str) -> Result<Self, Error> {
        Ok(Self::new(Arc::new(World::open(tools, namespace, throwaway_digester(), None).await?)))
    }

    /// The discovery stays the same one for as long as the connection does.
    pub async fn connection(&self, cluster: &Arc<Cluster>) -> Result<(Api, Arc<Discovery>), Condition> {
        let world = self.reach(cluster).await?;
        Ok((world.api.clone(), world.discovery.clone()))
    }

    pub(crate) async fn reach(&self, cluster: &Arc<Cluster>) -> Result<Arc<World>, Condition> {
        let Some(login) = &cluster.login else { return Ok(self.home.clone()) };
        let link = self.link(cluster);
        let mut last = link.outcome.lock().await;
        let known = last.take().filter(|(outcome, at)| outcome.is_ok() || at.elapsed() < FAILURE_LIFETIME);
        let (outcome, _) = match known {
            Some(known) => last.insert(known),
            None => {
                let attempt = tokio::time::timeout(CONNECT_DEADLINE, self.connect(&cluster.server, login)).await;
                let attempt = attempt.unwrap_or_else(|_| Err("it does not answer".to_owned()));
                *lock(&link.settled) = Some(attempt.clone());
                last.insert((attempt, Instant::now()))
            }
        };
        outcome.clone().map_err(|reason| {
            ConditionKind::ComparisonError.saying(format!(
                "cannot connect to the cluster {}: {reason}. Check that it is up, and its Secret",
                wharf_source::display_url(&cluster.server)
            ))
        })
    }

    /// Each server that has been tried, once for each login, with the connection if there is one.
    pub(crate) fn attempts(&self) -> Vec<(String, Option<Arc<World>>)> {
        let attempt = |link: &Arc<Link>| Some((link.cluster.server.clone(), lock(&link.settled).clone()?.ok()));
        lock(&self.links).values().flatten().filter_map(attempt).collect()
    }

    /// Lets go of the credentials of clusters that are no longer registered.
    pub fn keep(&self, clusters: &Clusters) {
        lock(&self.links).retain(|server, links| {
            // A kubeconfig is registered nowhere. Its link goes when no app uses it.
            let is_kubeconfig = server.starts_with(KUBECONFIG);
            links.retain(|link| {
                is_kubeconfig || clusters.iter().any(|cluster| cluster.server == *server && link.serves(cluster))
            });
            !links.is_empty()
        });
    }

    /// Lets go of the clusters in which no app is any more, and so ends their watches.
    pub(crate) fn let_go_of_unused(&self) {
        // An app's world shares the discovery. One that is only about to be made holds the link, or this world.
        let is_unused = |link: &Arc<Link>| {
            let is_idle =
                |world: &Arc<World>| Arc::strong_count(world) <= 2 && Arc::strong_count(&world.discovery) == 1;
            Arc::strong_count(link) == 1
                && lock(&link.settled).as_ref().is_some_and(|it| it.as_ref().is_ok_and(is_idle))
        };
        lock(&self.links).retain(|_, links| {
            links.retain(|link| !is_unused(link));
            !links.is_empty()
        });
    }

    /// The cluster with this ID among `candidates`. One that is slow to answer holds up nobody for long.
    pub(crate) async fn find<'a, T>(
        &self,
        id: &str,
        candidates: &'a [(Arc<Cluster>, T)],
    ) -> Option<(Arc<World>, &'a T)> {
        let reach = |(cluster, with): &'a (Arc<Cluster>, T)| async move {
            Some((self.reach(cluster).await.ok().filter(|world| world.cluster() == id)?, with))
        };
        let mut attempts: FuturesUnordered<_> = candidates.iter().map(reach).collect();
        let first = async {
            loop {
                if let Some(found) = attempts.next().await? {
                    return Some(found);
                }
            }
        };
        tokio::time::timeout(SEARCH_DEADLINE, first).await.ok()?
    }

    fn link(&self, cluster: &Arc<Cluster>) -> Arc<Link> {
        let mut links = lock(&self.links);
        let links = links.entry(cluster.server.clone()).or_default();
        links.iter().find(|link| link.serves(cluster)).cloned().unwrap_or_else(|| {
            let link =
                Arc::new(Link { cluster: cluster.clone(), outcome: Default::default(), settled: Mutex::default() });
            links.push(link.clone());
            link
        })
    }

    async fn connect(&self, server: &str, login: &Login) -> Attempt {
        let api = Api::connect(login).await.map_err(|error| error.to_string())?;
        let id = async {
            match api.cluster_id().await {
                // Credentials that are good for a few namespaces only.
                Err(error) if error.code() == Some(403) => Ok(wharf_source::display_url(server)),
                id => id,
            }
        };
        let (discovery, id) =
            futures::try_join!(Discovery::start(api.clone()), id).map_err(|error| error.to_string())?;
        let home = &*self.home;
        let world = World {
            writer: api.clone(),
            api,
            discovery: Arc::new(discovery),
            ledgers: home.ledgers.facing(&id),
            board: home.board.of_server(server, &id),
            vital: if id == home.cluster() { home.vital.clone() } else { Arc::default() },
            is_ours_alone: home.is_ours_alone && id == home.cluster(),
            pace: Default::default(),
            index: None,
            ..home.clone()
        };
        Ok(Arc::new(if home.index.is_some() { world.watched() } else { world }))
    }
}
