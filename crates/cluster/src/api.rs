//! The connection to one API server.
//!
//! kube supplies authentication and TLS. Its typed calls are not used, because they log and quote the bodies that
//! they cannot parse, and those may be Secrets.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{Method, Response, StatusCode};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use wharf_engine::login::Login;

use crate::error::Error;
use crate::lease::Permit;
use crate::login::{Link, Session, tuned};
use crate::traffic::{Sort, Tally, Traffic};

/// A little longer than the server's own limit, so that its verdict arrives.
const DEADLINE: Duration = Duration::from_secs(65);
const MOST_IN_FLIGHT: usize = 24;
const MOST_REPORTS_IN_FLIGHT: usize = 4;
const MOST_THROTTLED_RETRIES: u32 = 5;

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
    link: Arc<Link>,
    /// Whom to impersonate.
    user: Option<Arc<str>>,
    lane: Arc<Semaphore>,
    reports: Arc<Semaphore>,
    traffic: Arc<Traffic>,
    /// Where its requests are counted, if not with the connection's.
    tally: Option<Arc<Tally>>,
}

pub(crate) struct Call<'a> {
    pub method: Method,
    pub path: String,
    /// The plural name of what is asked for.
    pub resource: &'a str,
    pub accept: &'static str,
    pub body: Option<(&'static str, &'a Value)>,
    /// Checked at the last moment before sending.
    pub permit: Option<&'a Permit>,
    /// A refusal must not quote the body.
    pub confidential: bool,
}

pub(crate) const JSON: &str = "application/json";

impl<'a> Call<'a> {
    pub fn get(path: String, resource: &'a str) -> Self {
        Self { method: Method::GET, path, resource, accept: JSON, body: None, permit: None, confidential: false }
    }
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
        let lane = |width| Arc::new(Semaphore::new(width));
        Ok(Self {
            link: Arc::new(link),
            user: None,
            lane: lane(MOST_IN_FLIGHT),
            reports: lane(MOST_REPORTS_IN_FLIGHT),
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
    fn count(&self, call: &Call<'_>, code: u16) {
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

    /// The same connection, through the narrow queue for status and Events, which must not crowd out real writes.
    pub fn for_reports(&self) -> Self {
        Self { lane: self.reports.clone(), ..self.clone() }
    }

    /// The same connection with a queue of its own, for calls that must neither wait behind others nor hold them up.
    pub fn with_own_lane(&self, width: usize) -> Self {
        Self { lane: Arc::new(Semaphore::new(width)), ..self.clone() }
    }

    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Value, Error> {
        let bytes = self.call_for_bytes(call).await?;
        serde_json::from_slice(&bytes).map_err(|_| Error::Unreachable("its answer is not JSON".to_owned()))
    }

    pub(crate) async fn call_for_bytes(&self, call: Call<'_>) -> Result<Vec<u8>, Error> {
        let _slot = self.lane.acquire().await;
        let exchange =
            async { Ok(self.open(&call).await?.into_body().collect_bytes().await.map_err(unreachable)?.into()) };
        timeout(DEADLINE, exchange).await.unwrap_or_else(|_| {
            self.traffic.heard(0);
            Err(Error::Unreachable("the call timed out".to_owned()))
        })
    }

    /// The successful response, with its body still to be read.
    pub(crate) async fn open(&self, call: &Call<'_>) -> Result<Response<Body>, Error> {
        let mut throttled = 0;
        loop {
            let response = self.send(call).await.inspect_err(|error| {
                if *error != Error::NoLease {
                    self.count(call, 0);
                }
            })?;
            let code = response.status().as_u16();
            self.count(call, code);
            if response.status().is_success() {
                return Ok(response);
            }
            let pause = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
            let bytes = response.into_body().collect_bytes().await.map_err(unreachable)?;
            if code != 429 || throttled == MOST_THROTTLED_RETRIES {
                return Err(Error::from_status_of(
                    code,
                    &serde_json::from_slice(&bytes).unwrap_or_default(),
                    call.resource,
                    call.confidential,
                ));
            }
            throttled += 1;
            sleep(Duration::from_secs(pause.unwrap_or(1).min(30))).await;
        }
    }

    async fn send(&self, call: &Call<'_>) -> Result<Response<Body>, Error> {
        let session = self.link.session().await.map_err(Error::Unreachable)?;
        let response = self.send_in(&session, call).await?;
        if response.status() != StatusCode::UNAUTHORIZED || !self.link.refused(&session).await {
            return Ok(response);
        }
        let session = self.link.session().await.map_err(Error::Unreachable)?;
        self.send_in(&session, call).await
    }

    async fn send_in(&self, session: &Session, call: &Call<'_>) -> Result<Response<Body>, Error> {
        let mut request = http::Request::builder().method(&call.method).uri(&call.path).header(ACCEPT, call.accept);
        if let Some(authorization) = &session.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(user) = self.user.as_deref() {
            // The server would take an empty name for no impersonation.
            request =
                request.header("impersonate-user", if user.trim().is_empty() { "system:anonymous" } else { user });
        }
        let request = match call.body {
            Some((content_type, body)) => request.header(CONTENT_TYPE, content_type).body(encoded(body).into()),
            None => request.body(Body::empty()),
        };
        if call.permit.is_some_and(|permit| !permit.is_valid()) {
            return Err(Error::NoLease);
        }
        session.client.send(request.map_err(unreachable)?).await.map_err(unreachable)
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

/// The server reads an apply's JSON as YAML, which forbids some characters that JSON allows, and takes others for line
/// breaks. They can only stand in strings, where an escape means the same to both.
fn encoded(body: &Value) -> Vec<u8> {
    let is_risky =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let text = body.to_string();
    if !text.contains(is_risky) {
        return text.into_bytes();
    }
    let escape = |c: char| if is_risky(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into_bytes()
}
