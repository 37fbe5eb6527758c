//! Signing in, and telling who sent a request.

pub(crate) mod account;
mod attempts;
mod config;
mod first_password;
pub(crate) mod headers;
mod identify;
mod jwt;
pub(crate) mod password;
mod roles;
mod sign_out;
pub(crate) mod sso;
pub(crate) mod token;
mod user;

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;
use wharf_argo::settings::CONFIG_MAP;
use wharf_cluster::{Api, lock};
use wharf_controller::config_maps;

use self::attempts::Attempts;
pub(crate) use self::config::Config;
use self::config::Stored;
use self::headers::COOKIE_NAME;
use self::roles::Roles;
pub(crate) use self::token::ISSUER;
pub(crate) use self::user::Origin;
pub use self::user::{Denied, User};
use crate::recent::Recent;
use crate::secrets::{self, ARGOCD_SECRET};

const MOST_WAITING: usize = 64;
/// How often a conditional write is tried.
pub(crate) const MOST_ROUNDS: usize = 10;
/// How long a changed password, policy or setting can go unnoticed.
pub(crate) const FRESHNESS: Duration = Duration::from_secs(1);
const PREPARATION: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthError {
    /// Also the answer after too many failures, so that guessing on teaches nothing.
    #[error("Invalid username or password")]
    WrongPassword,
    #[error("the account is disabled")]
    Disabled,
    #[error("no session information")]
    NoToken,
    #[error("invalid session: {0}")]
    BadToken(&'static str),
    #[error("too many people are signing in: try again in a moment")]
    Busy,
    #[error("nobody can sign in: {0}")]
    Unavailable(String),
    /// The identity provider has failed us, or its settings have.
    #[error("single sign-on does not work: {0}")]
    Provider(String),
}

impl AuthError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::WrongPassword | Self::Disabled | Self::NoToken | Self::BadToken(_) => StatusCode::UNAUTHORIZED,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Provider(_) => StatusCode::BAD_GATEWAY,
        }
    }

    fn unavailable(reason: impl ToString) -> Self {
        Self::Unavailable(reason.to_string())
    }
}

impl From<wharf_cluster::Error> for AuthError {
    fn from(error: wharf_cluster::Error) -> Self {
        Self::unavailable(error)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SessionOptions {
    /// Marks the cookie `Secure`.
    pub tls: bool,
    /// Leaves it to Argo CD to complete its Secret.
    pub read_only: bool,
}

#[derive(Clone)]
pub struct Sessions(Arc<Shared>);

struct Shared {
    api: Api,
    namespace: String,
    options: SessionOptions,
    config: Recent<Result<Arc<Config>, AuthError>>,
    /// Kept while its objects stay the same, so that a policy is compiled, and complained of, once.
    last_config: std::sync::Mutex<Option<Arc<Config>>>,
    roles: Roles,
    sso: sso::State,
    /// Held while a password is checked, so that checks use one core and every failure counts before the next try.
    attempts: Arc<Mutex<Attempts>>,
    waiting: Semaphore,
}

impl Sessions {
    /// `namespace` is the controller's. Nothing is read yet.
    pub fn new(api: &Api, namespace: &str, options: SessionOptions) -> Self {
        Self(Arc::new(Shared {
            api: api.with_own_lane(4),
            namespace: namespace.to_owned(),
            options,
            config: Recent::default(),
            last_config: std::sync::Mutex::default(),
            roles: Roles::default(),
            sso: sso::State::default(),
            attempts: Arc::default(),
            waiting: Semaphore::new(MOST_WAITING),
        }))
    }

    /// Makes the first password and the signing key if there are none. After a failure, each sign-in tries again.
    pub async fn prepare(&self) {
        let prepared = timeout(PREPARATION, self.completed_config()).await;
        if let Err(error) = prepared.unwrap_or_else(|_| Err(AuthError::unavailable("the API server is slow"))) {
            tracing::warn!(%error, "sign-in is not ready");
        }
    }

    /// It holds while the role lists its ID.
    pub async fn project_token(
        &self,
        project: &str,
        role: &str,
        id: &str,
        issued_at: i64,
        expires_at: Option<i64>,
    ) -> Result<String, AuthError> {
        token::issue(&*self.config(FRESHNESS).await?, &format!("proj:{project}:{role}"), id, issued_at, expires_at)
    }

    /// The value of a `Set-Cookie` header.
    pub fn cookie(&self, token: &str) -> String {
        let secure = if self.0.options.tls { "; Secure" } else { "" };
        format!("{COOKIE_NAME}={token}; Path=/; HttpOnly; SameSite=Lax{secure}")
    }

    pub fn expired_cookie(&self) -> String {
        format!("{}; Max-Age=0", self.cookie(""))
    }

    async fn completed_config(&self) -> Result<Arc<Config>, AuthError> {
        let config = self.config(Duration::ZERO).await?;
        let needs_password = config.lacks_first_password();
        if (config.key().is_ok() && !needs_password) || self.0.options.read_only {
            return Ok(config);
        }
        first_password::complete(&self.0.api, &self.0.namespace, needs_password).await?;
        self.config(Duration::ZERO).await
    }

    /// As it was at most `age` ago.
    pub(crate) async fn config(&self, age: Duration) -> Result<Arc<Config>, AuthError> {
        self.0.config.get(age, self.read_config()).await
    }

    async fn read_config(&self) -> Result<Arc<Config>, AuthError> {
        let Shared { api, namespace, last_config, .. } = &*self.0;
        let (secrets, maps) = (secrets::resource(), config_maps());
        let read = futures::try_join!(
            api.get(&secrets, namespace, ARGOCD_SECRET),
            api.get(&maps, namespace, CONFIG_MAP),
            api.get(&maps, namespace, wharf_rbac::CONFIG_MAP),
            api.get(&maps, namespace, sign_out::CONFIG_MAP),
        )?;
        let stored = Stored::of(read.into());
        let mut last = lock(last_config);
        if let Some(same) = last.as_ref().filter(|last| last.stored.versions() == stored.versions()) {
            return Ok(same.clone());
        }
        let config = Arc::new(Config::read(stored));
        for warning in config.warnings.iter().filter(|it| last.as_ref().is_none_or(|last| !last.warnings.contains(it)))
        {
            tracing::warn!("{warning}");
        }
        Ok(last.insert(config).clone())
    }
}

pub(crate) fn random_text<const BYTES: usize>() -> Result<String, AuthError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(AuthError::unavailable)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}
