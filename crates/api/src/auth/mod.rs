//! Signing in as the admin, and telling who sent a request.

mod account;
mod attempts;
mod first_password;
pub(crate) mod headers;
mod token;
mod user;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;
use wharf_argo::settings::CONFIG_MAP;
use wharf_cluster::Api;
use wharf_controller::config_maps;

use self::account::Account;
use self::attempts::Attempts;
use self::headers::COOKIE_NAME;
pub(crate) use self::token::ISSUER;
pub use self::user::{Denied, User};
use crate::recent::Recent;
use crate::secrets::{self, ARGOCD_SECRET};

const ADMIN: &str = "admin";
/// bcrypt ignores whatever follows.
const LONGEST_PASSWORD: usize = 72;
const MOST_WAITING: usize = 64;
/// How long a changed password or setting can go unnoticed.
const FRESHNESS: Duration = Duration::from_secs(1);
const PREPARATION: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AuthError {
    /// Also the answer after too many failures, so that guessing on teaches nothing.
    #[error("Invalid username or password")]
    WrongPassword,
    #[error("the admin account is disabled")]
    Disabled,
    #[error("no session information")]
    NoToken,
    #[error("invalid session: {0}")]
    BadToken(&'static str),
    #[error("too many people are signing in: try again in a moment")]
    Busy,
    #[error("nobody can sign in: {0}")]
    Unavailable(String),
}

impl AuthError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::WrongPassword | Self::Disabled | Self::NoToken | Self::BadToken(_) => StatusCode::UNAUTHORIZED,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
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
    account: Recent<Result<Arc<Account>, AuthError>>,
    /// Held while a password is checked, so that checks use one core and every failure counts before the next try.
    attempts: Arc<Mutex<Attempts>>,
    waiting: Semaphore,
}

impl Sessions {
    /// `namespace` is the controller's. Nothing is read yet.
    pub fn new(api: &Api, namespace: &str, options: SessionOptions) -> Self {
        Self(Arc::new(Shared {
            api: api.with_own_lane(2),
            namespace: namespace.to_owned(),
            options,
            account: Recent::default(),
            attempts: Arc::default(),
            waiting: Semaphore::new(MOST_WAITING),
        }))
    }

    /// Makes the first password and the signing key if there are none. After a failure, each sign-in tries again.
    pub async fn prepare(&self) {
        let prepared = timeout(PREPARATION, self.completed_account()).await;
        if let Err(error) = prepared.unwrap_or_else(|_| Err(AuthError::unavailable("the API server is slow"))) {
            tracing::warn!(%error, "sign-in is not ready");
        }
    }

    /// Returns a token.
    pub async fn sign_in(&self, username: &str, password: &str) -> Result<String, AuthError> {
        if password.is_empty() || password.len() > LONGEST_PASSWORD {
            return Err(AuthError::WrongPassword);
        }
        let _place = self.0.waiting.try_acquire().map_err(|_| AuthError::Busy)?;
        let mut attempts = self.0.attempts.clone().lock_owned().await;
        let account = self.completed_account().await?;
        if !account.enabled {
            return Err(AuthError::Disabled);
        }
        let (hash, password, is_admin) = (account.hash()?.to_owned(), password.to_owned(), username == ADMIN);
        // This runs to its end even if the client hangs up, and costs the same for any name.
        let check = move || {
            let matches = bcrypt::verify(password, &hash)
                .map_err(|_| AuthError::unavailable("admin.password in argocd-secret is not a bcrypt hash"))?;
            if is_admin && attempts.admit(matches, Instant::now()) { Ok(()) } else { Err(AuthError::WrongPassword) }
        };
        tokio::task::spawn_blocking(check).await.map_err(AuthError::unavailable)??;
        tracing::info!(user = ADMIN, "signed in");
        token::issue(&account, &random_text::<16>()?, Timestamp::now())
    }

    /// By the header `token`, a bearer token or the cookie, whichever comes first.
    pub async fn identify(&self, headers: &HeaderMap) -> Result<User, AuthError> {
        let token = headers::explicit_token(headers).or_else(|| headers::cookie_token(headers));
        self.verify(token.ok_or(AuthError::NoToken)?).await
    }

    pub async fn verify(&self, token: &str) -> Result<User, AuthError> {
        token::check(token, &*self.account(FRESHNESS).await?, Timestamp::now())
    }

    /// The value of a `Set-Cookie` header.
    pub fn cookie(&self, token: &str) -> String {
        let secure = if self.0.options.tls { "; Secure" } else { "" };
        format!("{COOKIE_NAME}={token}; Path=/; HttpOnly; SameSite=Lax{secure}")
    }

    pub fn expired_cookie(&self) -> String {
        format!("{}; Max-Age=0", self.cookie(""))
    }

    async fn completed_account(&self) -> Result<Arc<Account>, AuthError> {
        let account = self.account(Duration::ZERO).await?;
        if account.is_complete() || self.0.options.read_only {
            return Ok(account);
        }
        first_password::complete(&self.0.api, &self.0.namespace, account.enabled).await?;
        self.account(Duration::ZERO).await
    }

    async fn account(&self, age: Duration) -> Result<Arc<Account>, AuthError> {
        let Shared { api, namespace, account, .. } = &*self.0;
        let read = async {
            let secret = api.get(&secrets::resource(), namespace, ARGOCD_SECRET).await?;
            let settings = api.get(&config_maps(), namespace, CONFIG_MAP).await?;
            Ok(Arc::new(Account::read(secret.as_ref(), settings.as_ref())))
        };
        account.get(age, read).await
    }
}

fn random_text<const BYTES: usize>() -> Result<String, AuthError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(AuthError::unavailable)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}
