//! The form of a JWT, and the signature that we make ourselves.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::hmac::{self, HMAC_SHA256, Key};
use serde_json::{Value, json};

/// How far another machine's clock may be ahead of ours.
const SKEW_SECONDS: i64 = 60;
const LONGEST: usize = 128 << 10;

/// Nothing in it is to be believed before its signature has been checked.
pub struct Jwt<'a> {
    pub header: Value,
    pub claims: Value,
    /// What the signature is over.
    pub message: &'a str,
    pub signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let (message, signature) = token.rsplit_once('.').filter(|_| token.len() <= LONGEST)?;
        let (header, claims) = message.split_once('.')?;
        let json = |part| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok().filter(Value::is_object);
        Some(Self {
            header: json(header)?,
            claims: json(claims)?,
            message,
            signature: URL_SAFE_NO_PAD.decode(signature).ok()?,
        })
    }

    /// The algorithm is HS256, whatever the token says.
    pub fn is_signed_with(&self, key: &[u8]) -> bool {
        self.header["alg"] == "HS256"
            && hmac::verify(&Key::new(HMAC_SHA256, key), self.message.as_bytes(), &self.signature).is_ok()
    }

    /// Empty if it is not set.
    pub fn text(&self, claim: &str) -> &str {
        self.claims[claim].as_str().unwrap_or_default()
    }

    /// In whole seconds.
    pub fn time(&self, claim: &str) -> Option<i64> {
        self.claims[claim].as_i64().or_else(|| Some(self.claims[claim].as_f64()? as i64))
    }

    pub fn check_times(&self, must_expire: bool, now: i64) -> Result<(), &'static str> {
        if self.time("exp").map_or(must_expire || !self.claims["exp"].is_null(), |expiry| expiry <= now) {
            Err("the token has expired")
        } else if self.time("nbf").is_some_and(|start| start > now + SKEW_SECONDS) {
            Err("the token is not valid yet")
        } else {
            Ok(())
        }
    }
}

pub fn sign(claims: &Value, key: &[u8]) -> String {
    sign_as("HS256", claims, key)
}

pub(super) fn sign_as(algorithm: &str, claims: &Value, key: &[u8]) -> String {
    let header = json!({"alg": algorithm, "typ": "JWT"});
    let message = [&header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = hmac::sign(&Key::new(HMAC_SHA256, key), message.as_bytes());
    format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature))
}
