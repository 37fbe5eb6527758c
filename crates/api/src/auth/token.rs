//! The tokens that Argo CD and we accept from each other: of sign-ins, of API keys and of project roles.

use serde_json::json;
use wharf_rbac::project_role;

use super::AuthError;
use super::account::{API_KEY, Account, LOGIN};
use super::config::Config;
use super::jwt::{self, Jwt};

pub const ISSUER: &str = "argocd";
const PASSWORD_MARK: &str = "pwd";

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
    if let Some(account) = subject.split_once(':').and_then(|(name, _)| config.accounts.get(name)) {
        claims[PASSWORD_MARK] = account.password_mark().into();
    }
    Ok(jwt::sign(&claims, config.key()?))
}

/// Times are in whole seconds, so for the second of the change the mark decides. Argo CD's tokens have none.
fn predates_password(token: &Jwt, issued: i64, account: &Account) -> bool {
    let has_other_mark = !["", &account.password_mark()].contains(&token.text(PASSWORD_MARK));
    issued < account.password_changed || (issued == account.password_changed && has_other_mark)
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
    } else if predates_password(token, issued, account) {
        bad("the password has changed since the token was issued")
    } else if capability == LOGIN {
        Ok(Bearer::SignedIn(name))
    } else if account.lists_token(token.text("jti"), issued) {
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
        let changed_at_once = [(KEY, "a"), ("admin.passwordMtime", "1970-01-01T00:16:40Z"), ("admin.password", "new")];
        assert!(!holds(&token, &config(&changed_at_once, json!({})), 1000));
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
