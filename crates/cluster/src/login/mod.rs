//! Signing in to a cluster from its Secret, and renewing what expires.

mod aws;
mod exec;

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::USER_AGENT;
use http::{HeaderValue, Uri};
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use wharf_engine::login::{Login, Proof};

const DEADLINE: Duration = Duration::from_secs(30);
/// How long a failure stands, and the least time between two renewals that a 401 causes.
const PAUSE: Duration = Duration::from_secs(5);
/// A credential is renewed this long before it expires.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// A client, and what to say with each request.
pub(crate) struct Session {
    pub client: kube::Client,
    pub authorization: Option<HeaderValue>,
    expires: Option<Timestamp>,
}

/// What a plugin or AWS gave us.
#[derive(Default)]
struct Credential {
    token: String,
    /// A certificate and its key.
    identity: Option<(String, String)>,
    expires: Option<Timestamp>,
}

pub(crate) enum Link {
    Fixed(Arc<Session>),
    Renewed(Box<Renewer>),
}

pub(crate) struct Renewer {
    login: Login,
    config: kube::Config,
    /// Serves every credential that brings no certificate, so that connections outlive tokens.
    client: kube::Client,
    /// Held while renewing, so that one plugin runs for all who wait.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    failure: Option<(Instant, String)>,
    refused: Option<Instant>,
}

impl Link {
    pub fn fixed(client: kube::Client, authorization: Option<HeaderValue>) -> Self {
        Self::Fixed(Arc::new(Session { client, authorization, expires: None }))
    }

    /// Sends nothing and runs nothing.
    pub fn new(login: &Login) -> Result<Self, String> {
        let config = config(login)?;
        let client = client(config.clone())?;
        let authorization = match &login.proof {
            Proof::None => None,
            Proof::Bearer(token) => Some(header("Bearer", token)?),
            Proof::Basic { username, password } => {
                Some(header("Basic", &STANDARD.encode(format!("{username}:{password}")))?)
            }
            Proof::Exec(_) | Proof::Aws(_) => {
                let renewer = Renewer { login: login.clone(), config, client, state: Mutex::default() };
                return Ok(Self::Renewed(Box::new(renewer)));
            }
        };
        Ok(Self::fixed(client, authorization))
    }

    pub fn default_namespace(&self) -> &str {
        match self {
            Self::Fixed(session) => session.client.default_namespace(),
            Self::Renewed(renewer) => renewer.client.default_namespace(),
        }
    }

    pub async fn session(&self) -> Result<Arc<Session>, String> {
        let renewer = match self {
            Self::Fixed(session) => return Ok(session.clone()),
            Self::Renewed(renewer) => renewer,
        };
        let mut state = renewer.state.lock().await;
        let is_fresh = |session: &Arc<Session>| {
            session.expires.is_none_or(|expires| Timestamp::now().duration_until(expires) > MARGIN)
        };
        if let Some(session) = state.session.clone().filter(is_fresh) {
            return Ok(session);
        }
        if let Some((_, failure)) = state.failure.as_ref().filter(|(time, _)| time.elapsed() < PAUSE) {
            return Err(failure.clone());
        }
        let renewed = renewer.renew().await.map(Arc::new);
        state.session = renewed.clone().ok();
        state.failure = renewed.clone().err().map(|failure| (Instant::now(), failure));
        renewed
    }

    /// Takes note of a 401, and tells whether another try would bring another credential.
    pub async fn refused(&self, session: &Arc<Session>) -> bool {
        let Self::Renewed(renewer) = self else { return false };
        let mut state = renewer.state.lock().await;
        if state.session.as_ref().is_some_and(|current| Arc::ptr_eq(current, session)) {
            if state.refused.is_some_and(|time| time.elapsed() < PAUSE) {
                return false;
            }
            *state = State { refused: Some(Instant::now()), ..State::default() };
        }
        true
    }
}

impl Renewer {
    async fn renew(&self) -> Result<Session, String> {
        let fetch = async {
            match &self.login.proof {
                Proof::Exec(plugin) => exec::run(plugin, &self.login).await,
                Proof::Aws(cluster) => aws::token(cluster, &self.login.server).await,
                _ => Ok(Credential::default()),
            }
        };
        let late = |_| format!("the cluster's credential did not come within {} seconds", DEADLINE.as_secs());
        let Credential { token, identity, expires } = timeout(DEADLINE, fetch).await.map_err(late)??;
        let client = match identity {
            Some((certificate, key)) => {
                let mut config = self.config.clone();
                identify(&mut config, certificate.as_bytes(), key.as_bytes());
                client(config)?
            }
            None => self.client.clone(),
        };
        let authorization = (!token.is_empty()).then(|| header("Bearer", &token)).transpose()?;
        Ok(Session { client, authorization, expires })
    }
}

fn config(login: &Login) -> Result<kube::Config, String> {
    let mut config = if login.is_own_server {
        let own = kube::Config::incluster();
        own.map_err(|_| "a token for the controller's own cluster works only in a Pod".to_owned())?
    } else {
        let url = if login.server.contains("://") { login.server.clone() } else { format!("https://{}", login.server) };
        kube::Config::new(url_with(&url, &["https", "http"]).ok_or("server is not an https URL")?)
    };
    config.auth_info = kube::config::AuthInfo::default();
    let tls = &login.tls;
    if !tls.authority.is_empty() {
        let found = CertificateDer::pem_slice_iter(&tls.authority).flatten().map(|certificate| certificate.to_vec());
        let found = Some(found.collect::<Vec<_>>()).filter(|found| !found.is_empty());
        config.root_cert = Some(found.ok_or("caData holds no certificate in PEM")?);
    } else if tls.insecure {
        // The system's authorities are not needed, and there may be none.
        config.root_cert = Some(Vec::new());
    }
    if !tls.certificate.is_empty() {
        identify(&mut config, &tls.certificate, &tls.key);
    }
    config.accept_invalid_certs = tls.insecure;
    config.tls_server_name = Some(tls.server_name.clone()).filter(|name| !name.is_empty());
    config.proxy_url = match &*login.proxy_url {
        "" => None,
        url => Some(url_with(url, &["http", "https", "socks5"]).ok_or("proxyUrl is not an http, https or socks5 URL")?),
    };
    Ok(config)
}

fn url_with(text: &str, schemes: &[&str]) -> Option<Uri> {
    text.parse().ok().filter(|url: &Uri| url.scheme_str().is_some_and(|scheme| schemes.contains(&scheme)))
}

fn identify(config: &mut kube::Config, certificate: &[u8], key: &[u8]) {
    // kube joins the two, and neither need end with a line break.
    let encoded = |pem: &[u8]| STANDARD.encode([pem, b"\n"].concat());
    config.auth_info.client_certificate_data = Some(encoded(certificate));
    config.auth_info.client_key_data = Some(encoded(key).into());
}

/// Retries and deadlines are ours to keep.
pub(crate) fn tuned(mut config: kube::Config) -> kube::Config {
    config.default_retry = false;
    config.read_timeout = None;
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("wharfinger/", env!("CARGO_PKG_VERSION")))));
    config
}

/// kube's error is not passed on, as it may quote a key or a proxy's password.
fn client(config: kube::Config) -> Result<kube::Client, String> {
    kube::Client::try_from(tuned(config)).map_err(|_| {
        "TLS cannot be set up: the authority, the certificate and its key must be PEM and belong together, and with no \
         authority the system must have its own"
            .to_owned()
    })
}

fn header(scheme: &str, credential: &str) -> Result<HeaderValue, String> {
    let value = HeaderValue::try_from(format!("{scheme} {}", credential.trim()));
    let mut value = value.map_err(|_| "the token has a line break or a control character in it")?;
    value.set_sensitive(true);
    Ok(value)
}
