//! Trades a GitHub App's key for a token of its installation.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use wharf_source::GitHubApp;

use crate::client::{Client, now};
use crate::forge::{Site, is_plain_address, origin};
use crate::{Access, Error};

/// `installation` is the path that tells which one to use, should the Secret not say.
pub(crate) async fn sign_in(
    site: &Site,
    app: &GitHubApp,
    installation: &str,
    authorities: String,
) -> Result<Client, Error> {
    let wrong = |problem: &str| Error::new(format!("appSecretName: in the Secret {}, {problem}", site.app_secret));
    let api = if app.api_url.is_empty() { site.forge.public_api() } else { &app.api_url };
    // The Secret is the administrator's, so a set cannot send what it signs elsewhere.
    if !is_plain_address(api) || (!site.api.is_empty() && origin(&site.api) != origin(api)) {
        return Err(wrong("githubAppEnterpriseBaseUrl must name the server that the generator's api does"));
    }
    let proof = sign(app).ok_or_else(|| wrong("githubAppPrivateKey is not an RSA key in PEM"))?;
    let client = Client::new(site, api, Access { token: proof, authorities: authorities.clone() })?;
    let id = match app.installation {
        Some(id) => id,
        None => {
            let found = client.get(installation).await?.and_then(|it| it["id"].as_u64());
            found.ok_or_else(|| client.failure(installation, "was not found; install the GitHub App there"))?
        }
    };
    let path = format!("app/installations/{id}/access_tokens");
    let grant = client.post(&path).await?;
    let token = grant["token"].as_str().filter(|it| !it.is_empty()).ok_or_else(|| client.odd(&path))?;
    Client::new(site, api, Access { token: token.to_owned(), authorities })
}

/// A JSON Web Token, dated back a minute in case GitHub's clock is behind.
fn sign(app: &GitHubApp) -> Option<String> {
    let key = match PrivateKeyDer::from_pem_slice(app.private_key.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok()?,
        other => RsaKeyPair::from_pkcs8(other.secret_der()).ok()?,
    };
    let claims = json!({"iss": app.id.to_string(), "iat": now().saturating_sub(60), "exp": now() + 300});
    let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
    let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
    Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
