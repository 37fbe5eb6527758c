//! Signing in with a password.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use wharf_rbac::ADMIN;

use super::account::{self, LOGIN};
use super::config::{Config, lacking};
use super::{AuthError, Sessions, random_text, token};

/// bcrypt ignores whatever follows.
pub const LONGEST: usize = 72;
const COST: u32 = 10;

pub async fn hash(password: String) -> Result<String, AuthError> {
    let hashed = tokio::task::spawn_blocking(move || bcrypt::hash(password, COST)).await;
    hashed.map_err(AuthError::unavailable)?.map_err(AuthError::unavailable)
}

impl Sessions {
    /// Returns a token.
    pub async fn sign_in(&self, username: &str, password: &str) -> Result<String, AuthError> {
        let config = self.check_password(username, password).await?;
        tracing::info!(user = username, "signed in");
        let now = Timestamp::now().as_second();
        let expiry = now.saturating_add_unsigned(config.session().as_secs());
        token::issue(&config, &format!("{username}:{LOGIN}"), &random_text::<16>()?, now, Some(expiry))
    }

    pub(crate) async fn check_password(&self, name: &str, password: &str) -> Result<Arc<Config>, AuthError> {
        if password.is_empty() || password.len() > LONGEST {
            return Err(AuthError::WrongPassword);
        }
        let _place = self.0.waiting.try_acquire().map_err(|_| AuthError::Busy)?;
        let mut attempts = self.0.attempts.clone().lock_owned().await;
        let config = self.completed_config().await?;
        let account = config.accounts.get(name);
        // Everybody knows that this account exists, and may be told what is the matter with it.
        match account.filter(|_| name == ADMIN) {
            Some(admin) if !admin.enabled => return Err(AuthError::Disabled),
            Some(admin) if admin.hash.is_none() => return Err(lacking(&account::key(ADMIN, "password"))),
            _ => {}
        }
        let hash = account.filter(|account| account.may(LOGIN)).and_then(|account| account.hash.clone());
        let (name, password) = (name.to_owned(), password.to_owned());
        // This runs to its end even if the client hangs up, and costs the same for any name.
        let check = move || {
            let Some(hash) = hash else {
                std::hint::black_box(bcrypt::hash(password, COST).ok());
                return Ok(false);
            };
            let unreadable = |_| format!("{} in argocd-secret is not a bcrypt hash", account::key(&name, "password"));
            let matches = bcrypt::verify(password, &hash).map_err(unreadable).map_err(AuthError::Unavailable)?;
            Ok::<_, AuthError>(attempts.admit(&name, matches, Instant::now()))
        };
        if !tokio::task::spawn_blocking(check).await.map_err(AuthError::unavailable)?? {
            return Err(AuthError::WrongPassword);
        }
        if account.is_some_and(|account| account.enabled) { Ok(config) } else { Err(AuthError::Disabled) }
    }
}
