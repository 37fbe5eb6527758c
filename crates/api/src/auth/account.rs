//! The local accounts, which `argocd-cm` names and whose passwords and tokens are in `argocd-secret`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wharf_manifest::Object;
use wharf_rbac::ADMIN;

use crate::secrets;

pub const LOGIN: &str = "login";
pub const API_KEY: &str = "apiKey";

/// Not `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct Account {
    pub name: String,
    pub enabled: bool,
    pub capabilities: Vec<&'static str>,
    pub hash: Option<String>,
    /// In seconds. No token from before then holds.
    pub password_changed: i64,
    pub tokens: Vec<ApiToken>,
}

/// What is kept of a token, which is not enough to make it again.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ApiToken {
    pub id: String,
    pub iat: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exp: Option<i64>,
}

/// By name. The admin is always among them.
pub fn read_all(secret: &Object, settings: &Object, warnings: &mut Vec<String>) -> BTreeMap<String, Account> {
    let mut admin = Account::stored(ADMIN, secret);
    admin.capabilities.push(LOGIN);
    admin.enabled = switch(settings.text(&["data", "admin.enabled"])) != Some(false);
    let mut accounts = BTreeMap::from([(ADMIN.to_owned(), admin)]);
    for (key, text) in settings.at(&["data"]).as_object().into_iter().flatten() {
        let (Some(rest), Some(text)) = (key.strip_prefix("accounts."), text.as_str()) else { continue };
        let (name, field) = rest.split_once('.').unwrap_or((rest, ""));
        if name.is_empty() || !["", "enabled"].contains(&field) {
            warnings.push(format!("{key} in argocd-cm is passed over: an account's name has no dot"));
            continue;
        }
        let account = accounts.entry(name.to_owned()).or_insert_with(|| Account::stored(name, secret));
        if field == "enabled" {
            account.enabled = switch(text) == Some(true);
            warnings.extend(switch(text).is_none().then(|| format!("{key} in argocd-cm is taken for false")));
            continue;
        }
        for word in text.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            match [LOGIN, API_KEY].into_iter().find(|known| *known == word) {
                Some(capability) if !account.may(capability) => account.capabilities.push(capability),
                Some(_) => {}
                None => warnings.push(format!("{word:?} in {key} of argocd-cm is neither {LOGIN} nor {API_KEY}")),
            }
        }
    }
    accounts
}

/// As Go reads a boolean.
pub fn switch(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

/// Where `argocd-secret` has that field of the account.
pub fn key(name: &str, field: &str) -> String {
    if name == ADMIN { format!("{ADMIN}.{field}") } else { format!("accounts.{name}.{field}") }
}

pub fn set_password(secret: &mut Object, name: &str, hash: &str) {
    secrets::set(secret, &key(name, "password"), hash);
    secrets::set(secret, &key(name, "passwordMtime"), &format!("{:.0}", Timestamp::now()));
}

pub fn set_tokens(secret: &mut Object, name: &str, tokens: &[ApiToken]) {
    if tokens.is_empty() {
        secret.remove(&["data", &key(name, "tokens")]);
    } else {
        secrets::set(secret, &key(name, "tokens"), &serde_json::json!(tokens).to_string());
    }
}

impl Account {
    fn stored(name: &str, secret: &Object) -> Self {
        let text = |field| secrets::text(secret, &key(name, field));
        let changed = text("passwordMtime").and_then(|time| time.parse().ok());
        Self {
            name: name.to_owned(),
            enabled: true,
            capabilities: Vec::new(),
            hash: text("password"),
            password_changed: changed.map_or(i64::MIN, Timestamp::as_second),
            tokens: text("tokens").and_then(|list| serde_json::from_str(&list).ok()).unwrap_or_default(),
        }
    }

    /// An ID can be given out again, and must not revive the token that had it.
    pub fn lists_token(&self, id: &str, issued: i64) -> bool {
        !id.is_empty() && self.tokens.iter().any(|token| token.id == id && issued >= token.iat)
    }

    /// Tells one password from the next, and nothing about either: the hash has a salt.
    pub fn password_mark(&self) -> String {
        URL_SAFE_NO_PAD.encode(&Sha256::digest(self.hash.as_deref().unwrap_or_default())[..6])
    }

    pub fn may(&self, capability: &str) -> bool {
        self.capabilities.contains(&capability)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn accounts_are_named_in_the_settings_and_completed_from_the_secret() {
        let mut secret = Object::new(json!({}));
        set_password(&mut secret, "ann", "hash");
        set_password(&mut secret, "unnamed", "hash");
        set_tokens(&mut secret, ADMIN, &[ApiToken { id: "one".into(), iat: 5, exp: None }]);
        assert_eq!(secrets::text(&secret, "admin.tokens").unwrap(), r#"[{"iat":5,"id":"one"}]"#);
        let settings = json!({"data": {
            "accounts.admin": "apiKey, login", "accounts.ann": "login, sudo", "accounts.a.b": "login",
            "accounts.bob": "apiKey", "accounts.bob.enabled": "no",
        }});
        let mut warnings = Vec::new();
        let accounts = read_all(&secret, &settings.into(), &mut warnings);
        let shown = |it: &Account| format!("{} {} {:?} {}", it.name, it.enabled, it.hash, it.capabilities.join("+"));
        let expected = ["admin true None login+apiKey", "ann true Some(\"hash\") login", "bob false None apiKey"];
        assert_eq!(accounts.values().map(shown).collect::<Vec<_>>(), expected);
        assert_eq!((warnings.len(), accounts[ADMIN].tokens.len()), (3, 1));
    }
}
