//! What `argocd-secret` and `argocd-cm` say about the admin.

use std::time::Duration;

use jiff::Timestamp;
use wharf_argo::spec::parse_duration;
use wharf_manifest::Object;

use super::AuthError;
use crate::secrets::{self, ARGOCD_SECRET};

pub const HASH: &str = "admin.password";
pub const CHANGED: &str = "admin.passwordMtime";
pub const KEY: &str = "server.secretkey";
const DAY: Duration = Duration::from_hours(24);

/// Not `Debug`, so that it cannot be logged.
pub struct Account {
    pub enabled: bool,
    pub session: Duration,
    pub password_changed: Option<Timestamp>,
    pub hash: Option<String>,
    pub key: Option<Vec<u8>>,
}

impl Account {
    pub fn read(secret: Option<&Object>, settings: Option<&Object>) -> Self {
        let setting = |key| settings.map_or("", |map| map.text(&["data", key])).trim();
        let text = |key| secrets::text(secret?, key);
        Self {
            enabled: !matches!(setting("admin.enabled").to_lowercase().as_str(), "false" | "f" | "0"),
            session: duration(setting("users.session.duration")).unwrap_or(DAY),
            password_changed: text(CHANGED).and_then(|time| time.parse().ok()),
            hash: text(HASH),
            key: secret.and_then(|secret| secrets::bytes(secret, KEY)),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.key.is_some() && (self.hash.is_some() || !self.enabled)
    }

    pub fn hash(&self) -> Result<&str, AuthError> {
        self.hash.as_deref().ok_or_else(|| lacking(HASH))
    }

    pub fn key(&self) -> Result<&[u8], AuthError> {
        self.key.as_deref().ok_or_else(|| lacking(KEY))
    }
}

fn lacking(key: &str) -> AuthError {
    AuthError::Unavailable(format!("{ARGOCD_SECRET} has no {key}"))
}

/// This one setting also takes days.
fn duration(text: &str) -> Option<Duration> {
    let days = || DAY.checked_mul(text.strip_suffix('d')?.parse().ok()?);
    days().or_else(|| parse_duration(text)).filter(|duration| !duration.is_zero())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_have_defaults_and_a_disabled_admin_needs_no_password() {
        let secret = Object::new(json!({"data": {KEY: "aw==", HASH: ""}}));
        let read = |data| Account::read(Some(&secret), Some(&json!({"data": data}).into()));
        let plain = read(json!({"users.session.duration": "soon"}));
        assert!(plain.enabled && !plain.is_complete() && plain.session == DAY);
        let set = read(json!({"admin.enabled": "False", "users.session.duration": "7d"}));
        assert!(!set.enabled && set.is_complete() && set.session == DAY * 7);
        assert_eq!(duration("90m"), Some(Duration::from_mins(90)));
    }
}
