//! What a browser keeps for us, so that any replica can go on where another left off.
//!
//! Each purpose has a key of its own, made from the signing key. So nothing sealed is a token for anything else.

use ring::hmac::{self, HMAC_SHA256, Key, Tag};
use serde_json::Value;

use crate::auth::jwt::{self, Jwt};
use crate::auth::{AuthError, Config};

/// A sign-in that has gone to the provider, and has not come back yet.
pub const UNDER_WAY: &str = "wharfinger sign-in under way";
/// An ID token, with the groups that the provider gave separately.
pub const USER_INFO: &str = "wharfinger user info";

fn key(purpose: &str, config: &Config) -> Result<Tag, AuthError> {
    Ok(hmac::sign(&Key::new(HMAC_SHA256, config.key()?), purpose.as_bytes()))
}

/// The claims must have an `exp`.
pub fn close(purpose: &str, claims: &Value, config: &Config) -> Result<String, AuthError> {
    Ok(jwt::sign(claims, key(purpose, config)?.as_ref()))
}

pub fn open<'a>(purpose: &str, token: &'a Jwt, config: &Config, now: i64) -> Option<&'a Value> {
    let holds = token.is_signed_with(key(purpose, config).ok()?.as_ref()) && token.check_times(true, now).is_ok();
    holds.then_some(&token.claims)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::auth::config::KEY;
    use crate::auth::config::tests::config;

    #[test]
    fn a_seal_holds_for_one_purpose_and_for_a_time() {
        let config = config(&[(KEY, "k")], json!({}));
        let sealed = close(UNDER_WAY, &json!({"exp": 10}), &config).unwrap();
        let sealed = Jwt::parse(&sealed).unwrap();
        assert!(open(UNDER_WAY, &sealed, &config, 9).is_some() && open(UNDER_WAY, &sealed, &config, 10).is_none());
        assert!(open(USER_INFO, &sealed, &config, 9).is_none() && !sealed.is_signed_with(b"k"));
    }
}
