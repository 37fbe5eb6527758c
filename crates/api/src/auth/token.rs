//! The tokens that Argo CD and we accept from each other: of sign-ins, of API keys and of project roles.

use serde_json::json;
use wharf_rbac::project_role;

use super::AuthError;
use super::account::{API_KEY, LOGIN};
use super::config::Config;
use super::jwt::{self, Jwt};

pub const ISSUER: &str = "argocd";

#[derive(Debug, PartialEq, Eq)]
pub enum Bearer<'a> {
    SignedIn(&'a str),
    ApiKey(&'a str),
    /// Whether it has been revoked is for that project to say.
    RoleIn(&'a str),
}

/// `subject` is `ACCOUNT:login`, `ACCOUNT:apiKey` or `proj:PROJECT:ROLE`.
pub fn issue(config: &Config, subject: &str, id: &str, at: i64, expiry: Option<i64>) -> Result<String, AuthError> {
    let mut claims = json!({"iss": ISSUER, "sub": subject, "iat": at, "nbf": at, "jti": id});
    if let Some(expiry) = expiry {
        claims["exp"] = expiry.into();
    }
    Ok(jwt::sign(&claims, config.key()?))
}

pub fn check<'a>(token: &'a Jwt, config: &Config, now: i64) -> Result<Bearer<'a>, AuthError> {
    let bad = |fault| Err(AuthError::BadToken(fault));
    if !token.is_signed_with(config.key()?) || token.text("iss") != ISSUER {
        return bad("the token is not signed by us");
    }
    let subject = token.text("sub");
    // The oldest API keys name no capability.
    let (name, capability) = subject.split_once(':').unwrap_or((subject, API_KEY));
    token.check_times(capability == LOGIN, now).map_err(AuthError::BadToken)?;
    let Some(issued) = token.time("iat") else { return bad("the token has no time of issue") };
    if let Some((project, _)) = project_role(subject) {
        return Ok(Bearer::RoleIn(project));
    }
    let Some(account) = config.accounts.get(name) else { return bad("the token's account does not exist") };
    if !account.enabled {
        Err(AuthError::Disabled)
    } else if !account.may(capability) {
        bad("the account no longer has the capability that the token needs")
    } else if issued < account.password_changed {
        bad("the password has changed since the token was issued")
    } else if capability == LOGIN {
        Ok(Bearer::SignedIn(name))
    // An ID can be given out again, and must not revive the token that had it.
    } else if account.tokens.iter().any(|it| it.id == token.text("jti") && !it.id.is_empty() && issued >= it.iat) {
        Ok(Bearer::ApiKey(name))
    } else {
        bad("the token has been revoked")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::auth::config::KEY;
    use crate::auth::config::tests::config;

    fn holds(token: &str, config: &Config, now: i64) -> bool {
        check(&Jwt::parse(token).unwrap(), config, now).is_ok()
    }

    #[test]
    fn a_sign_in_holds_for_one_key_password_and_session() {
        let with = |key, changed, data| config(&[(KEY, key), ("admin.passwordMtime", changed)], data);
        let plain = with("a", "1970-01-01T00:16:40Z", json!({}));
        let token = issue(&plain, "admin:login", "id", 1000, Some(2000)).unwrap();
        assert_eq!(check(&Jwt::parse(&token).unwrap(), &plain, 1999), Ok(Bearer::SignedIn("admin")));
        assert!(!holds(&token, &plain, 2000) && !holds(&token, &with("b", "", json!({})), 1000));
        assert!(!holds(&token, &with("a", "1970-01-01T00:16:41Z", json!({})), 1002));
        assert!(!holds(&token, &with("a", "", json!({"admin.enabled": "false"})), 1000));
    }

    #[test]
    fn an_api_key_holds_while_its_account_lists_it() {
        let with =
            |list, capability| config(&[(KEY, "a"), ("accounts.ci.tokens", list)], json!({"accounts.ci": capability}));
        let listed = r#"[{"id": "one", "iat": 1000}]"#;
        for subject in ["ci:apiKey", "ci"] {
            let token = issue(&with("", ""), subject, "one", 1000, None).unwrap();
            assert!(holds(&token, &with(listed, "apiKey"), i64::from(i32::MAX)));
            assert!(!holds(&token, &with(listed, "login"), 1000));
            for list in ["", "broken", r#"[{"id": "two", "iat": 1000}]"#, r#"[{"id": "one", "iat": 1001}]"#] {
                assert!(!holds(&token, &with(list, "apiKey"), 1001), "{list}");
            }
        }
    }

    #[test]
    fn a_good_signature_is_not_enough() {
        let holds = |algorithm: &str, name: &str, value: Value| {
            let mut claims = json!({"iss": ISSUER, "sub": "admin:login", "iat": 1000, "exp": 9000});
            claims[name] = value;
            holds(&jwt::sign_as(algorithm, &claims, b"a"), &config(&[(KEY, "a")], json!({})), 1000)
        };
        assert!(holds("HS256", "jti", json!("id")) && !holds("none", "jti", json!("id")));
        for subject in ["alice:login", "admin", "admin:apiKey", "admin:login:x", ""] {
            assert!(!holds("HS256", "sub", json!(subject)), "{subject}");
        }
        for (name, value) in [("iss", json!("dex")), ("exp", json!(null)), ("iat", json!(null)), ("nbf", json!(5000))] {
            assert!(!holds("HS256", name, value), "{name}");
        }
    }
}
