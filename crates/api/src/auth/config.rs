//! All that signing in and its checks depend on, as it was read at one moment.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::json;
use wharf_argo::Settings;
use wharf_argo::spec::parse_duration;
use wharf_manifest::Object;
use wharf_rbac::{ADMIN, Policy};

use super::AuthError;
use super::account::{self, Account, switch};
use crate::secrets::{self, ARGOCD_SECRET};

pub const KEY: &str = "server.secretkey";
const SESSION: &str = "users.session.duration";
const DAY: Duration = Duration::from_hours(24);

/// Each is empty if it does not exist.
pub struct Stored {
    pub secret: Object,
    pub settings: Object,
    pub policy: Object,
    pub sign_outs: Object,
}

/// Not `Debug`, so that it cannot be logged.
pub struct Config {
    pub stored: Stored,
    pub accounts: BTreeMap<String, Account>,
    pub policy: Policy,
    pub warnings: Vec<String>,
    key: Option<Vec<u8>>,
    settings: OnceLock<Settings>,
}

impl Stored {
    pub fn of(found: [Option<Object>; 4]) -> Self {
        let [secret, settings, policy, sign_outs] = found.map(|it| it.unwrap_or_else(|| json!({}).into()));
        Self { secret, settings, policy, sign_outs }
    }

    pub fn versions(&self) -> [&str; 4] {
        [&self.secret, &self.settings, &self.policy, &self.sign_outs].map(Object::resource_version)
    }
}

impl Config {
    pub fn read(stored: Stored) -> Self {
        let policy = Policy::read(Some(&stored.policy));
        let mut warnings = policy.faults.clone();
        let accounts = account::read_all(&stored.secret, &stored.settings, &mut warnings);
        if switch(stored.settings.text(&["data", "users.anonymous.enabled"])) == Some(true) {
            warnings.push("users.anonymous.enabled in argocd-cm has no effect: everybody must sign in".to_owned());
        }
        let session = stored.settings.text(&["data", SESSION]).trim();
        if !session.is_empty() && duration(session).is_none() {
            warnings.push(format!("{SESSION} in argocd-cm is not a duration such as 8h or 7d, and is taken for 24h"));
        }
        let key = secrets::bytes(&stored.secret, KEY);
        Self { stored, accounts, policy, warnings, key, settings: OnceLock::new() }
    }

    /// A key of `argocd-cm`. Empty if it is not set.
    pub fn setting(&self, key: &str) -> &str {
        self.stored.settings.text(&["data", key]).trim()
    }

    pub fn settings(&self) -> &Settings {
        self.settings.get_or_init(|| Settings::read(Some(&self.stored.settings)))
    }

    /// How long a sign-in with a password holds.
    pub fn session(&self) -> Duration {
        duration(self.setting(SESSION)).unwrap_or(DAY)
    }

    pub fn password_pattern(&self) -> &str {
        Some(self.setting("passwordPattern")).filter(|pattern| !pattern.is_empty()).unwrap_or("^.{8,32}$")
    }

    pub fn lacks_first_password(&self) -> bool {
        self.accounts.get(ADMIN).is_some_and(|admin| admin.enabled && admin.hash.is_none())
    }

    pub fn key(&self) -> Result<&[u8], AuthError> {
        self.key.as_deref().ok_or_else(|| lacking(KEY))
    }
}

pub fn lacking(key: &str) -> AuthError {
    AuthError::Unavailable(format!("{ARGOCD_SECRET} has no {key}"))
}

/// This one setting also takes days.
fn duration(text: &str) -> Option<Duration> {
    let days = || DAY.checked_mul(text.strip_suffix('d')?.parse().ok()?);
    days().or_else(|| parse_duration(text)).filter(|duration| !duration.is_zero())
}

#[cfg(test)]
pub mod tests {
    use serde_json::Value;

    use super::*;

    /// From the keys of `argocd-secret` and of `argocd-cm`.
    pub fn config(secret: &[(&str, &str)], settings: Value) -> Config {
        let mut stored = Stored::of([None, Some(json!({"data": settings}).into()), None, None]);
        for (key, text) in secret {
            secrets::set(&mut stored.secret, key, text);
        }
        Config::read(stored)
    }

    #[test]
    fn settings_have_defaults_and_a_disabled_admin_needs_no_password() {
        let read = |data| config(&[(KEY, "k"), ("admin.password", "")], data);
        let plain = read(json!({"users.session.duration": "soon"}));
        assert!(plain.lacks_first_password() && plain.session() == DAY && plain.warnings.len() == 1);
        let set = read(json!({"admin.enabled": "False", "users.session.duration": "7d"}));
        assert!(!set.lacks_first_password() && set.session() == DAY * 7 && set.warnings.is_empty());
        assert_eq!(duration("90m"), Some(Duration::from_mins(90)));
    }
}
