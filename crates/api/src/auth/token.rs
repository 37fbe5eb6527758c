//! JWTs that Argo CD and we accept from each other.
//!
//! The algorithm is always HS256, whatever a token says, and nothing in one is read before its signature holds.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;

use super::account::Account;
use super::{ADMIN, AuthError, User};

pub const ISSUER: &str = "argocd";
/// The same key signs for Argo CD's other accounts, its project roles and its API keys, which can be revoked.
const SUBJECT: &str = "admin:login";
/// How far another replica's clock may be ahead of ours.
const SKEW_SECONDS: i64 = 60;

pub fn issue(account: &Account, id: &str, now: Timestamp) -> Result<String, AuthError> {
    let now = now.as_second();
    let expiry = now.saturating_add_unsigned(account.session.as_secs());
    let claims = json!({"iss": ISSUER, "sub": SUBJECT, "iat": now, "nbf": now, "exp": expiry, "jti": id});
    sign(&json!({"alg": "HS256", "typ": "JWT"}), &claims, account)
}

pub fn check(token: &str, account: &Account, now: Timestamp) -> Result<User, AuthError> {
    let claims = signed_claims(token, mac(account)?).ok_or(AuthError::BadToken("the token is not signed by us"))?;
    let (now, time) = (now.as_second(), |name: &str| claims[name].as_i64());
    let changed = account.password_changed.map_or(i64::MIN, Timestamp::as_second);
    let fault = if claims["iss"] != ISSUER || claims["sub"] != SUBJECT {
        "the token is not from a sign-in of the admin"
    } else if time("exp").is_none_or(|expiry| expiry <= now) {
        "the token has expired"
    } else if time("nbf").is_some_and(|start| start > now + SKEW_SECONDS) {
        "the token is not valid yet"
    } else if time("iat").is_none_or(|issued| issued < changed) {
        "the password has changed since the token was issued"
    } else if !account.enabled {
        return Err(AuthError::Disabled);
    } else {
        return Ok(User { name: ADMIN.to_owned() });
    };
    Err(AuthError::BadToken(fault))
}

fn mac(account: &Account) -> Result<Hmac<Sha256>, AuthError> {
    Hmac::new_from_slice(account.key()?).map_err(AuthError::unavailable)
}

fn sign(header: &Value, claims: &Value, account: &Account) -> Result<String, AuthError> {
    let message = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = mac(account)?.chain_update(&message).finalize().into_bytes();
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

fn signed_claims(token: &str, mac: Hmac<Sha256>) -> Option<Value> {
    let (message, signature) = token.rsplit_once('.')?;
    mac.chain_update(message).verify_slice(&URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
    let json = |part| serde_json::from_slice::<Value>(&URL_SAFE_NO_PAD.decode(part).ok()?).ok();
    let (header, claims) = message.split_once('.')?;
    json(claims).filter(|_| json(header).is_some_and(|header| header["alg"] == "HS256"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn account(key: &str) -> Account {
        Account { key: Some(key.into()), password_changed: Some(at(1000)), ..Account::read(None, None) }
    }

    #[test]
    fn a_token_holds_for_one_key_password_and_session() {
        let token = issue(&account("a"), "id", at(1000)).unwrap();
        assert_eq!(check(&token, &account("a"), at(87_399)).unwrap().name, "admin");
        assert!(check(&token, &account("a"), at(87_400)).is_err());
        assert!(check(&token, &account("b"), at(1000)).is_err());
        assert!(check(&token, &Account { password_changed: Some(at(1001)), ..account("a") }, at(1002)).is_err());
        assert_eq!(check(&token, &Account { enabled: false, ..account("a") }, at(1000)), Err(AuthError::Disabled));
    }

    #[test]
    fn a_good_signature_is_not_enough() {
        let holds = |algorithm: &str, name: &str, value: Value| {
            let mut claims = json!({"iss": ISSUER, "sub": SUBJECT, "iat": 1000, "exp": 9000});
            claims[name] = value;
            check(&sign(&json!({"alg": algorithm}), &claims, &account("a")).unwrap(), &account("a"), at(1000)).is_ok()
        };
        assert!(holds("HS256", "jti", json!("id")) && !holds("none", "jti", json!("id")));
        for subject in ["alice:login", "admin", "admin:apiKey", "proj:default:admin"] {
            assert!(!holds("HS256", "sub", json!(subject)), "{subject}");
        }
        for (name, value) in [("iss", json!("dex")), ("exp", json!(null)), ("iat", json!(null)), ("nbf", json!(5000))] {
            assert!(!holds("HS256", name, value), "{name}");
        }
    }
}
