//! Single sign-on by OpenID Connect, with any provider or with the Dex that came with Argo CD.
//!
//! The provider's ID token is the session, for the `argocd` program and for browsers, so nothing is stored.

mod browser;
mod config;
mod dex;
mod keys;
mod provider;
mod seal;

use std::sync::{Arc, Mutex};

use serde_json::Value;
use wharf_cluster::lock;
use wharf_manifest::yaml;
use wharf_rbac::Caller;

pub use self::browser::{SIGN_IN_ROUTES, sign_in_router};
use self::config::Oidc;
pub use self::config::{connectors, urls};
use self::dex::Dex;
use self::provider::Provider;
use super::jwt::Jwt;
use super::{AuthError, Config, FRESHNESS, Origin, Sessions, User};
use crate::recent::Recent;
use crate::secrets;

type Reading = Result<Option<Arc<Provider>>, AuthError>;

#[derive(Default)]
pub struct State {
    current: Recent<Reading>,
    /// Kept while its settings stay the same, with the keys that it has fetched.
    last: Mutex<Option<Arc<Provider>>>,
}

impl Sessions {
    /// The name of the identity provider, if one is set up. One that is set up wrongly is offered too, for
    /// `/auth/login` says what is wrong.
    pub async fn single_sign_on(&self) -> Option<String> {
        let name = match self.provider().await {
            Ok(provider) => provider?.oidc.name.clone(),
            Err(AuthError::Provider(_)) => String::new(),
            Err(_) => return None,
        };
        Some(if name.is_empty() { "single sign-on".to_owned() } else { name })
    }

    pub(crate) async fn provider(&self) -> Reading {
        let read = async {
            let oidc = self.read_oidc(&*self.config(FRESHNESS).await?).await?;
            let mut last = lock(&self.0.sso.last);
            if last.as_ref().map(|provider| &provider.oidc) != oidc.as_ref() {
                for key in oidc.iter().flat_map(|oidc| oidc.other.keys()) {
                    tracing::warn!("{key} in oidc.config of argocd-cm has no effect");
                }
                *last = oidc.map(|oidc| Arc::new(Provider::new(oidc)));
            }
            Ok(last.clone())
        };
        self.0.sso.current.get(FRESHNESS, read).await
    }

    async fn read_oidc(&self, config: &Config) -> Result<Option<Oidc>, AuthError> {
        let (api, namespace) = (&self.0.api, &self.0.namespace);
        let oidc = match config.setting("oidc.config") {
            "" if !config::has_dex(config) => return Ok(None),
            "" => Oidc::of_dex(Dex::find(api, namespace).await?, config),
            text => {
                // The parser's complaint could quote the client's secret.
                let broken = |_| AuthError::Provider("oidc.config in argocd-cm is not valid YAML".to_owned());
                let mut fields = yaml::parse(text).map_err(broken)?;
                for (key, field) in fields.as_object_mut().into_iter().flatten() {
                    let values = match field {
                        Value::Array(items) => &mut items[..],
                        value => std::slice::from_mut(value),
                    };
                    for value in values {
                        let Some(reference) = value.as_str().and_then(|text| text.strip_prefix('$')) else { continue };
                        let found = secrets::referred_to(api, namespace, &config.stored.secret, reference).await?;
                        *value = found.ok_or_else(|| dangling(key))?.into();
                    }
                }
                Oidc::read(fields, config)
            }
        };
        oidc.map(Some).map_err(AuthError::Provider)
    }

    pub(super) async fn verify_outsider(&self, token: &Jwt<'_>, config: &Config, now: i64) -> Result<User, AuthError> {
        let provider = self.provider().await?.ok_or(AuthError::BadToken("the token is not signed by us"))?;
        let sealed = seal::open(seal::USER_INFO, token, config, now);
        let inner = sealed.and_then(|claims| Jwt::parse(claims["idToken"].as_str()?));
        let token = inner.as_ref().unwrap_or(token);
        provider.verify(token, now).await?;

        let claim = |name: &String| sealed.filter(|_| name == "groups").unwrap_or(&token.claims)[name].clone();
        let groups: Vec<String> = config.policy.scopes.iter().map(claim).flat_map(texts).collect();
        // Dex's own subject is an encoding of this and the connector.
        let upstream = token.claims["federated_claims"]["user_id"].as_str().filter(|id| !id.is_empty());
        let subject = upstream.unwrap_or(token.text("sub"));
        let is_account = &|name: &str| config.accounts.contains_key(name);
        let name = match Some(token.text("email")).filter(|email| !email.is_empty()).unwrap_or(subject) {
            // An Event must not blame the wrong one.
            name if is_account(name) || name.starts_with("proj:") => format!("sso:{name}"),
            name => name.to_owned(),
        };
        let (issuer, issued_at) = (provider.oidc.issuer.clone(), token.time("iat").unwrap_or_default());
        let origin = Origin::Provider { issuer, groups: groups.clone(), issued_at };
        let projects = self.projects().await?;
        Ok(self.user(&name, origin, Caller::Outsider { subject, groups: &groups, is_account }, config, &projects))
    }
}

fn dangling(key: &str) -> AuthError {
    AuthError::Provider(format!(
        "{key} in oidc.config of argocd-cm refers to nothing: write $KEY for a key of argocd-secret, or $SECRET:KEY \
         for one of a Secret with the label app.kubernetes.io/part-of=argocd"
    ))
}

/// A claim is one text or a list of them.
fn texts(claim: Value) -> Vec<String> {
    let items = if let Value::Array(items) = claim { items } else { vec![claim] };
    items.into_iter().filter_map(|item| if let Value::String(text) = item { Some(text) } else { None }).collect()
}
