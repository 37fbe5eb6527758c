//! Watches of kinds that may be absent or forbidden.

use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wharf_cluster::{Api, Event, Query, Resource, watch};

/// How long a missing right is taken to stay missing.
pub const LONGEST_PAUSE: Duration = Duration::from_mins(5);

pub fn is_forbidden(event: &Event) -> bool {
    matches!(event, Event::Failed(error) if error.code() == Some(403))
}

pub async fn watch_until(api: &Api, resource: &Resource, query: &Query, mut ends: impl FnMut(Event) -> bool) {
    let done = CancellationToken::new();
    let on = |event| {
        if !done.is_cancelled() && ends(event) {
            done.cancel();
        }
    };
    done.run_until_cancelled(watch(api.clone(), resource.clone(), query.clone(), on)).await;
}
