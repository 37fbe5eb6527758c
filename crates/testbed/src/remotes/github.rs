//! The part of GitHub's API that gives an App its tokens.

use std::time::SystemTime;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::{Response, SshKey, WebServer, program_or_skip};

pub struct GitHub {
    /// It answers under `/api/v3`, as an enterprise server does.
    pub server: WebServer,
    /// In PKCS #1, as GitHub hands it out.
    pub private_key: String,
}

impl GitHub {
    pub const APP: u64 = 7;
    pub const INSTALLATION: u64 = 42;
    pub const TOKEN: &str = "installation-token";

    /// Its tokens end at `expires_at`.
    pub fn start_or_skip(expires_at: &'static str) -> Result<Option<Self>> {
        let Some(_) = program_or_skip("ssh-keygen", "openssh-client")? else { return Ok(None) };
        let private_key = SshKey::generate(&["-t", "rsa", "-b", "2048", "-m", "PEM"])?.private;
        let pair = RsaKeyPair::from_der(PrivateKeyDer::from_pem_slice(private_key.as_bytes())?.secret_der());
        let public = pair.map_err(|error| anyhow!("{error}"))?.public().as_ref().to_vec();
        let grant = format!("/api/v3/app/installations/{}/access_tokens", Self::INSTALLATION);
        let server = WebServer::with_tls(move |asked| match asked.method.as_str() {
            _ if verify(&asked.authorization, &public) != Some(true) => Response::status(401),
            "POST" if asked.path == grant => Response {
                status: 201,
                ..Response::ok(json!({"token": Self::TOKEN, "expires_at": expires_at}).to_string())
            },
            "GET" if asked.path.starts_with("/api/v3/repos/") && asked.path.ends_with("/installation") => {
                Response::ok(json!({"id": Self::INSTALLATION}).to_string())
            }
            _ => Response::status(404),
        })?;
        Ok(Some(Self { server, private_key }))
    }
}

fn verify(authorization: &str, public_key: &[u8]) -> Option<bool> {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let (message, signature) = authorization.strip_prefix("Bearer ")?.rsplit_once('.')?;
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, public_key)
        .verify(message.as_bytes(), &decode(signature)?)
        .ok()?;
    let claims: Value = serde_json::from_slice(&decode(message.split_once('.')?.1)?).ok()?;
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
    let is_current = claims["iat"].as_u64()? <= now && (now..=now + 600).contains(&claims["exp"].as_u64()?);
    Some(is_current && claims["iss"].as_str()?.parse() == Ok(GitHub::APP))
}
