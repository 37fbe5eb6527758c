//! A Kustomization: what to render, what that declares, and what its status says.

mod declare;
mod health;
mod history;
mod inputs;
mod spec;

use std::time::Duration;

use wharf_manifest::Object;

pub use self::declare::{Context, Declared, declare, dress};
pub use self::health::{checked, is_spent};
pub use self::history::{digest_of, record};
pub use self::inputs::{Input, inputs_of, recipe};
pub use self::spec::{DeletionPolicy, Spec, Status};
use crate::common::{interval_of, span_of};

const SHORTEST_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a sync and its health checks may take.
pub fn timeout_of(object: &Object) -> Duration {
    let by_interval = || interval_of(object).unwrap_or_default().saturating_sub(SHORTEST_TIMEOUT);
    span_of(object, "timeout").unwrap_or_else(by_interval).max(SHORTEST_TIMEOUT)
}

/// The pause after so many failures in a row: a second, twice as long each time, and at most `retryInterval`.
pub fn pause_after(object: &Object, failures: u32) -> Duration {
    let longest = span_of(object, "retryInterval").or(interval_of(object)).unwrap_or(Duration::from_mins(10));
    Duration::from_secs(1 << failures.saturating_sub(1).min(20)).min(longest)
}

#[cfg(test)]
mod tests;
