//! What we ask of an identity provider: its addresses and keys, tokens for a code, and a user's groups.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use form_urlencoded::{Serializer, byte_serialize};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use wharf_cluster::lock;
use wharf_source::{Errand, display_url};

use super::config::{Oidc, is_web};
use super::keys::Keys;
use super::texts;
use crate::auth::AuthError;
use crate::auth::jwt::Jwt;
use crate::recent::Recent;

/// After this long, a key that the provider has withdrawn no longer counts.
const TRUSTED: Duration = Duration::from_mins(15);
/// How long the old keys are used, without asking again, when the provider does not answer.
const GRACE: Duration = Duration::from_mins(1);
/// However many unknown keys are named, the provider is asked no more often.
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(10);
/// Anybody can come back with a code.
const MOST_AT_ONCE: usize = 32;

pub struct Provider {
    pub oidc: Oidc,
    /// With the time until which it is used.
    known: Mutex<Option<(Arc<Published>, Instant)>>,
    fetched: Recent<Result<Arc<Published>, AuthError>>,
    places: Arc<Semaphore>,
}

pub struct Published {
    /// The discovery document.
    about: Value,
    keys: Keys,
}

impl Published {
    pub fn endpoint(&self, name: &str) -> Result<&str, AuthError> {
        endpoint(&self.about, name)
    }

    pub fn offers_pkce(&self) -> bool {
        texts(self.about["code_challenge_methods_supported"].clone()).iter().any(|method| method == "S256")
    }
}

fn endpoint<'a>(about: &'a Value, name: &str) -> Result<&'a str, AuthError> {
    let is_plain = about["issuer"].as_str().is_some_and(|issuer| issuer.starts_with("http:"));
    let url = about[name].as_str().filter(|url| is_web(url) && (is_plain || url.starts_with("https:")));
    url.ok_or_else(|| AuthError::Provider(format!("the provider names no {name} that starts with https://")))
}

impl Provider {
    pub fn new(oidc: Oidc) -> Self {
        Self { oidc, known: Mutex::default(), fetched: Recent::default(), places: Semaphore::new(MOST_AT_ONCE).into() }
    }

    pub async fn verify(self: &Arc<Self>, token: &Jwt<'_>, now: i64) -> Result<(), AuthError> {
        check_claims(token, &self.oidc, now).map_err(AuthError::BadToken)?;
        if self.published().await?.keys.vouch_for(token) || self.refreshed().await?.keys.vouch_for(token) {
            return Ok(());
        }
        Err(AuthError::BadToken("the token is not signed by the identity provider"))
    }

    pub async fn published(self: &Arc<Self>) -> Result<Arc<Published>, AuthError> {
        let old = match &mut *lock(&self.known) {
            Some((known, until)) if Instant::now() < *until => return Ok(known.clone()),
            Some((known, until)) => {
                *until = Instant::now() + GRACE;
                Some(known.clone())
            }
            None => None,
        };
        self.refreshed().await.or_else(|error| old.ok_or(error))
    }

    /// In a task, so that a client that hangs up can neither cut a fetch short nor cause another.
    async fn refreshed(self: &Arc<Self>) -> Result<Arc<Published>, AuthError> {
        let provider = self.clone();
        tokio::spawn(async move { provider.refresh().await }).await.map_err(AuthError::unavailable)?
    }

    async fn refresh(&self) -> Result<Arc<Published>, AuthError> {
        let fetch = async {
            let published = self.fetch().await.inspect_err(|error| tracing::warn!("{error}"))?;
            Ok(lock(&self.known).insert((Arc::new(published), Instant::now() + TRUSTED)).0.clone())
        };
        self.fetched.get(SHORTEST_PAUSE, fetch).await
    }

    async fn fetch(&self) -> Result<Published, AuthError> {
        let issuer = &self.oidc.issuer;
        let about =
            self.get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')), None).await?;
        if about["issuer"] != **issuer {
            return Err(AuthError::Provider(format!(
                "the provider at {} gives itself another name: the issuer must be the same, letter for letter",
                display_url(issuer)
            )));
        }
        Ok(Published { keys: Keys::read(&self.get(endpoint(&about, "jwks_uri")?, None).await?), about })
    }

    /// The provider's answer for a code, with the tokens in it.
    pub async fn redeem(self: &Arc<Self>, fields: &[(&str, &str)]) -> Result<Value, AuthError> {
        let published = self.published().await?;
        let (url, Oidc { client_id, client_secret, .. }) = (published.endpoint("token_endpoint")?, &self.oidc);
        let form = |more: &[(&str, &str)]| {
            Some(Serializer::new(String::new()).extend_pairs(fields).extend_pairs(more).finish())
        };
        if client_secret.is_empty() {
            return json_of(url, self.send(url, None, form(&[("client_id", client_id)])).await?);
        }
        // Providers differ in where they want the secret, and do not all say so.
        let pair = [client_id, client_secret].map(|part| byte_serialize(part.as_bytes()).collect::<String>()).join(":");
        let mut answer = self.send(url, Some(format!("Basic {}", STANDARD.encode(pair))), form(&[])).await?;
        if matches!(answer.0, 400..=403) {
            answer = self.send(url, None, form(&[("client_id", client_id), ("client_secret", client_secret)])).await?;
        }
        json_of(url, answer)
    }

    pub async fn user_info(self: &Arc<Self>, access_token: &str) -> Result<Value, AuthError> {
        let url = match self.oidc.user_info_path.as_str() {
            "" => self.published().await?.endpoint("userinfo_endpoint")?.to_owned(),
            path => format!("{}/{}", self.oidc.issuer.trim_end_matches('/'), path.trim_start_matches('/')),
        };
        self.get(&url, Some(format!("Bearer {access_token}"))).await
    }

    async fn get(&self, url: &str, authorization: Option<String>) -> Result<Value, AuthError> {
        json_of(url, self.send(url, authorization, None).await?)
    }

    async fn send(&self, url: &str, authorization: Option<String>, form: Option<String>) -> Result<Answer, AuthError> {
        let (authorities, insecure) = (self.oidc.root_ca.clone(), self.oidc.is_insecure);
        let errand = Errand { url: url.to_owned(), authorization, form, authorities, insecure };
        if let Some(dex) = &self.oidc.dex {
            return dex.run(errand).await;
        }
        // The place stays taken for as long as the request runs, though we may stop waiting for it.
        let place = self.places.clone().try_acquire_owned().map_err(|_| AuthError::Busy)?;
        let sent = timeout(DEADLINE, tokio::spawn(async { (errand.send().await, place).0 })).await;
        let silent = || AuthError::Provider(format!("{} does not answer", display_url(url)));
        let answer = sent.map_err(|_| silent())?.map_err(|_| silent())?.map_err(|error| {
            AuthError::Provider(error.to_string().replace("argocd-tls-certs-cm", "rootCA in oidc.config"))
        })?;
        Ok((answer.status, answer.body))
    }
}

/// The status and the body.
pub type Answer = (u16, Vec<u8>);

/// An error never quotes the body, which may repeat the secret.
fn json_of(url: &str, (status, body): Answer) -> Result<Value, AuthError> {
    let fault = |what: String| AuthError::Provider(format!("{} {what}", display_url(url)));
    match status {
        200..300 => serde_json::from_slice(&body).map_err(|_| fault("did not answer in JSON".to_owned())),
        400 | 401 => {
            Err(fault(format!("answered with status {status}: try again, or check the client's ID and secret")))
        }
        _ => Err(fault(format!("answered with status {status}"))),
    }
}

fn check_claims(token: &Jwt, oidc: &Oidc, now: i64) -> Result<(), &'static str> {
    let is_for_us = match &token.claims["aud"] {
        Value::Null => oidc.skip_audience_check_when_token_has_no_audience,
        audiences => texts(audiences.clone()).iter().any(|audience| oidc.accepts_audience(audience)),
    };
    if token.text("iss") != oidc.issuer {
        Err("the token is from another issuer")
    } else if !is_for_us {
        Err("the token is for another client")
    } else if token.text("sub").is_empty() {
        Err("the token names nobody")
    } else {
        token.check_times(true, now)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auth::jwt::sign;

    #[test]
    fn a_token_is_from_our_provider_for_us_and_for_now() {
        let oidc = Oidc {
            issuer: "https://id".into(),
            client_id: "ui".into(),
            cli_client_id: "cli".into(),
            ..Oidc::default()
        };
        let holds = |name: &str, value: Value, oidc: &Oidc| {
            let mut claims = json!({"iss": "https://id", "aud": "ui", "sub": "ann", "exp": 1001.5});
            claims[name] = value;
            check_claims(&Jwt::parse(&sign(&claims, b"")).unwrap(), oidc, 1000).is_ok()
        };
        assert!(holds("aud", json!(["other", "cli"]), &oidc));
        for (name, value) in
            [("iss", json!("https://id/")), ("aud", json!("other")), ("exp", json!(1000)), ("nbf", json!(2000))]
        {
            assert!(!holds(name, value, &oidc) && (name == "nbf" || !holds(name, Value::Null, &oidc)), "{name}");
        }
        let lenient = Oidc { skip_audience_check_when_token_has_no_audience: true, ..oidc };
        assert!(holds("aud", Value::Null, &lenient) && !holds("aud", json!("other"), &lenient));
        assert!(!holds("sub", json!(""), &lenient));
    }

    #[test]
    fn a_provider_with_tls_cannot_send_us_anywhere_without() {
        let about = json!({"issuer": "https://id", "a": "https://keys/a", "b": "http://keys/b", "c": "javascript:c"});
        assert_eq!(["a", "b", "c", "d"].map(|name| endpoint(&about, name).is_ok()), [true, false, false, false]);
    }
}
