//! All that one app may use to get its files.

use std::fmt;
use std::sync::Arc;

use crate::digest::fingerprint;

/// The default has no logins and permits every address.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Keyring {
    permits: Permits,
}

impl Keyring {
    /// The same logins, for the addresses that `permits` allows.
    pub fn within(self, permits: Permits) -> Self {
        Self { permits }
    }

    pub fn permits(&self, url: &str) -> bool {
        self.permits.rule.as_ref().is_none_or(|rule| rule(url))
    }

    /// Changes with any login or rule. What is cached under it is never given to an app that could not have fetched it.
    pub(crate) fn fingerprint(&self) -> [u8; 32] {
        fingerprint(&(self.permits.rule.is_some(), &self.permits.identity))
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyring").finish_non_exhaustive()
    }
}

type Rule = dyn Fn(&str) -> bool + Send + Sync;

/// Which addresses a project allows. The default allows all.
#[derive(Clone, Default)]
pub struct Permits {
    identity: Arc<str>,
    rule: Option<Arc<Rule>>,
}

impl Permits {
    /// Rules with equal identities must give equal answers, so make it from all that the rule reads.
    pub fn new(identity: &str, rule: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { identity: identity.into(), rule: Some(Arc::new(rule)) }
    }
}

impl PartialEq for Permits {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity && self.rule.is_some() == other.rule.is_some()
    }
}

impl Eq for Permits {}
