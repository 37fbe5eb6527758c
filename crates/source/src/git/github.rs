//! Trades a GitHub App's key for a token of its installation.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use ureq::http::Method;

use crate::answers::Answers;
use crate::url::Remote;
use crate::web::{Request, SMALL_MIB};
use crate::{Error, GitHubApp};

/// A token must outlast the fetch that it is taken for.
const MARGIN: Duration = Duration::from_secs(5 * 60);

/// Each token with its end, shared by all repositories of an installation.
#[derive(Default)]
pub(crate) struct Tokens(Answers<(String, Timestamp)>);

impl Tokens {
    pub(super) async fn get(&self, app: &GitHubApp, remote: &Remote) -> Result<String, Error> {
        let (asked, scope) = (Timestamp::now(), app.installation.is_none().then_some(&remote.url));
        let question = (app, scope, &remote.login.proxy, &remote.trust);
        let is_good = |(_, end): &(String, Timestamp)| end.duration_since(asked).as_secs_f64() > MARGIN.as_secs_f64();
        Ok(self.0.lasting(question, is_good, Box::pin(exchange(app, remote))).await?.0)
    }
}

async fn exchange(app: &GitHubApp, remote: &Remote) -> Result<(String, Timestamp), Error> {
    let proof =
        sign(app).ok_or_else(|| remote.failure("githubAppPrivateKey in its Secret is not an RSA key in PEM"))?;
    let api = if app.api_url.is_empty() { "https://api.github.com" } else { app.api_url.trim_end_matches('/') };
    let request = |method, path: String| Request {
        method,
        accept: "application/vnd.github+json",
        ..Request::get(format!("{api}/{path}"), Some(format!("Bearer {proof}")), SMALL_MIB)
    };
    let installation = match app.installation {
        Some(id) => Value::from(id),
        None => {
            let mut parts = remote.url.trim_end_matches(".git").rsplit('/');
            let (name, owner) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
            let found = request(Method::GET, format!("repos/{owner}/{name}/installation")).send(remote).await?;
            found.json(remote)?["id"].as_u64().into()
        }
    };
    let grant = request(Method::POST, format!("app/installations/{installation}/access_tokens"));
    let grant = grant.send(remote).await?.json(remote)?;
    let token = grant["token"].as_str().filter(|token| !token.contains(char::is_control)).map(str::to_owned);
    let end = grant["expires_at"].as_str().and_then(|end| end.parse().ok());
    token.zip(end).ok_or_else(|| remote.failure("GitHub gave no token; check githubAppEnterpriseBaseUrl in its Secret"))
}

/// A JSON Web Token, dated back a minute in case GitHub's clock is behind. It takes none that lasts over ten.
fn sign(app: &GitHubApp) -> Option<String> {
    let key = match PrivateKeyDer::from_pem_slice(app.private_key.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok()?,
        other => RsaKeyPair::from_pkcs8(other.secret_der()).ok()?,
    };
    let now = Timestamp::now().as_second();
    let parts =
        [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": app.id.to_string(), "iat": now - 60, "exp": now + 300})];
    let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
    Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
