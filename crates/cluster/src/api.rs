//! The connection to one API server.
//!
//! kube supplies authentication and TLS. Its typed calls are not used, because they log and quote the bodies that
//! they cannot parse, and those may be Secrets.

use std::path::PathBuf;
use std::sync::Arc;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use wharf_engine::login::Login;

use crate::call::Call;
use crate::error::Error;
use crate::login::{Link, tuned};
use crate::queue::{Queue, Rank, Room, Slot, Width};
use crate::traffic::{Sort, Tally, Traffic};
use crate::urgency::Urgency;

/// So many watches list their kind at once.
const MOST_LISTS: usize = 4;

/// How to find the cluster, as kubectl does: a file, else `KUBECONFIG`, else `~/.kube/config`, else the Pod's own.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// What can be connected to: `&Connection` or `&Login`.
pub enum Target<'a> {
    Kubeconfig(&'a Connection),
    Login(&'a Login),
}

impl<'a> From<&'a Connection> for Target<'a> {
    fn from(connection: &'a Connection) -> Self {
        Self::Kubeconfig(connection)
    }
}

impl<'a> From<&'a Login> for Target<'a> {
    fn from(login: &'a Login) -> Self {
        Self::Login(login)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot connect to a cluster: {0}. Check --kubeconfig, KUBECONFIG and --context")]
    Kubeconfig(String),
    #[error("cannot connect to the cluster {server}: {fault}. Correct its Secret")]
    Login { server: String, fault: String },
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        // The parser's message shows the lines around a fault, which may hold a token.
        let text = error.to_string();
        let first_line = text.lines().next().unwrap_or_default();
        Self::Kubeconfig(
            if matches!(error, KubeconfigError::Parse(_)) { "the kubeconfig is not valid YAML" } else { first_line }
                .to_owned(),
        )
    }
}

#[derive(Clone)]
pub struct Api {
    pub(crate) link: Arc<Link>,
    /// Whom to impersonate.
    pub(crate) user: Option<Arc<str>>,
    pub(crate) queue: Queue,
    lists: Queue,
    is_for_reports: bool,
    traffic: Arc<Traffic>,
    /// Where its requests are counted, if not with the connection's.
    tally: Option<Arc<Tally>>,
}

impl Api {
    /// With a `Login` this only checks its form: nothing is sent, and no plugin runs, before the first call.
    pub async fn connect<'a>(target: impl Into<Target<'a>>) -> Result<Self, ConnectError> {
        let link = match target.into() {
            Target::Kubeconfig(connection) => Link::fixed(Self::client_of(connection).await?, None),
            Target::Login(login) => {
                Link::new(login).map_err(|fault| ConnectError::Login { server: login.server.clone(), fault })?
            }
        };
        Ok(Self {
            link: Arc::new(link),
            user: None,
            queue: Queue::new(Room::Adaptive(Width::default())),
            lists: Queue::new(Room::Turns(MOST_LISTS)),
            is_for_reports: false,
            traffic: Arc::default(),
            tally: None,
        })
    }

    async fn client_of(connection: &Connection) -> Result<kube::Client, ConnectError> {
        let options = KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
        let file = match &connection.kubeconfig {
            Some(path) => Kubeconfig::read_from(path),
            None => Kubeconfig::read(),
        };
        let named =
            connection.kubeconfig.is_some() || connection.context.is_some() || std::env::var_os("KUBECONFIG").is_some();
        let config = match file {
            Ok(file) => kube::Config::from_custom_kubeconfig(file, &options).await?,
            Err(error) if named => return Err(error.into()),
            Err(error) => kube::Config::incluster().map_err(|_| error)?,
        };
        kube::Client::try_from(tuned(config)).map_err(|error| ConnectError::Kubeconfig(error.to_string()))
    }

    /// The same connections and queues, with the rights of another user, such as `system:serviceaccount:shop:deployer`.
    pub fn impersonating(&self, user: &str) -> Self {
        Self { user: Some(user.into()), ..self.clone() }
    }

    /// The same connection and queue, with its requests counted apart.
    pub fn counted_in(&self, tally: &Arc<Tally>) -> Self {
        Self { tally: Some(tally.clone()), ..self.clone() }
    }

    pub fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    /// `code` is 0 if no answer came.
    pub(crate) fn count(&self, call: &Call<'_>, code: u16) {
        self.traffic.heard(code);
        let sort = Sort::of(&call.method, &call.path, call.resource, code);
        match &self.tally {
            Some(tally) => tally.add(sort),
            // Namespaces come and go, and the connection stays.
            None => self.traffic.requests.add(Sort { namespace: String::new(), ..sort }),
        }
    }

    /// The namespace of the kubeconfig's context, or of the Pod.
    pub fn default_namespace(&self) -> &str {
        self.link.default_namespace()
    }

    /// The same connection and queue, for status and Events, which go after real writes.
    pub fn for_reports(&self) -> Self {
        Self { is_for_reports: true, ..self.clone() }
    }

    /// The same connection with a queue of its own, for calls that must neither wait behind others nor hold them up.
    pub fn with_own_lane(&self, width: usize) -> Self {
        Self { queue: Queue::new(Room::Fixed(width)), lists: Queue::new(Room::Turns(MOST_LISTS)), ..self.clone() }
    }

    pub(crate) fn rank(&self) -> Rank {
        match (self.is_for_reports, Urgency::current()) {
            (false, Urgency::Pressing) => Rank::Pressing,
            (false, Urgency::Bulk) => Rank::Bulk,
            (true, Urgency::Pressing) => Rank::PressingReport,
            (true, Urgency::Bulk) => Rank::BulkReport,
        }
    }

    /// To be held by a watch while it lists, so that those which start or expire together do not all list at once.
    pub(crate) async fn turn_to_list(&self) -> Slot {
        self.lists.enter(self.rank(), "").await
    }
}

/// The innermost cause says the most: "connection refused", "certificate expired".
pub(crate) fn innermost(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn unreachable(error: impl std::error::Error + 'static) -> Error {
    let text = innermost(&error);
    // A failing credential plugin is reported with all that it printed.
    let is_auth = matches!((&error as &dyn std::error::Error).downcast_ref(), Some(kube::Error::Auth(_)));
    Error::Unreachable(if is_auth { "the kubeconfig's credentials could not be had".to_owned() } else { text })
}
