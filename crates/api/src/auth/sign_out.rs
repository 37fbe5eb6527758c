//! The sessions that were signed out before their time, which every replica reads from one ConfigMap.

use std::time::Duration;

use axum::http::HeaderMap;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wharf_cluster::Permit;
use wharf_controller::config_maps;
use wharf_manifest::Object;

use super::jwt::Jwt;
use super::{AuthError, Config, MOST_ROUNDS, Origin, Sessions, headers};

/// From a digest of each token to its expiry.
pub const CONFIG_MAP: &str = "wharfinger-sign-outs";
/// Well within the size of an object.
const MOST_LISTED: usize = 10_000;

/// Not of the signature, of which there can be several. An ID token that we have wrapped could be taken out again.
fn digest(token: &Jwt) -> String {
    let message = token.text("idToken").rsplit_once('.').map_or(token.message, |(wrapped, _)| wrapped);
    URL_SAFE_NO_PAD.encode(&Sha256::digest(message)[..18])
}

pub fn is_listed(config: &Config, token: &Jwt) -> bool {
    !config.stored.sign_outs.at(&["data", &digest(token)]).is_null()
}

impl Sessions {
    /// Ends the session that the request comes with, if it has one. The tokens of accounts and project roles are not
    /// sessions: others may be using them, and they are revoked by name.
    pub async fn sign_out(&self, headers: &HeaderMap) -> Result<(), AuthError> {
        let user = match self.identify(headers).await {
            Ok(user) if matches!(user.pass.origin, Origin::SignedIn | Origin::Provider { .. }) => user,
            Err(error @ (AuthError::Unavailable(_) | AuthError::Provider(_))) => return Err(error),
            _ => return Ok(()),
        };
        let token = headers::token(headers).unwrap_or_default();
        let Some(token) = Jwt::parse(&token) else { return Ok(()) };
        for _ in 0..MOST_ROUNDS {
            let mut list = self.config(Duration::ZERO).await?.stored.sign_outs.clone();
            if list.name().is_empty() {
                let metadata = json!({"name": CONFIG_MAP, "namespace": self.0.namespace});
                list = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).into();
            }
            enter(&mut list, &token, Timestamp::now().as_second())?;
            match self.0.api.put(&Permit::for_command(), &config_maps(), list).await {
                Err(error) if error.code() == Some(409) => {}
                Err(error) => return Err(error.into()),
                Ok(_) => {
                    tracing::info!(user = user.name, "signed out");
                    return self.config(Duration::ZERO).await.map(drop);
                }
            }
        }
        Err(AuthError::Unavailable(format!("{CONFIG_MAP} keeps changing")))
    }
}

/// Forgets what has expired, and nothing else: that would let it in again.
fn enter(list: &mut Object, token: &Jwt, now: i64) -> Result<(), AuthError> {
    // Another replica's clock may be behind ours.
    let holds = |expiry: &Value| expiry.as_str().and_then(|it| it.parse().ok()).is_some_and(|it: i64| it > now - 60);
    let mut entries = list.at(&["data"]).as_object().cloned().unwrap_or_default();
    entries.retain(|_, expiry| holds(expiry));
    if entries.len() >= MOST_LISTED {
        return Err(AuthError::Unavailable(format!("{CONFIG_MAP} is full, so the session holds until it expires")));
    }
    entries.insert(digest(token), token.time("exp").unwrap_or(i64::MAX).to_string().into());
    list.set(&["data"], entries);
    list.remove(&["metadata", "managedFields"]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auth::jwt::sign;

    #[test]
    fn a_session_is_listed_until_it_has_expired() {
        let mut list = Object::new(json!({}));
        let mut count_after = |expiry: i64, now| {
            enter(&mut list, &Jwt::parse(&sign(&json!({"exp": expiry}), b"key")).unwrap(), now).unwrap();
            list.at(&["data"]).as_object().unwrap().len()
        };
        assert_eq!([count_after(1000, 0), count_after(5000, 1000), count_after(6000, 2000)], [1, 2, 2]);
    }

    #[test]
    fn a_wrapped_token_is_the_same_session() {
        let inner = sign(&json!({"sub": "ann"}), b"theirs");
        let [outer, other] = [json!({"idToken": inner}), json!({"sub": "bob"})].map(|claims| sign(&claims, b"ours"));
        let [inner, outer, other] = [inner, outer, other].map(|token| digest(&Jwt::parse(&token).unwrap()));
        assert!(inner == outer && inner != other);
    }
}
