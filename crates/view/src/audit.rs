//! Every change that somebody asks for leaves an Event with their name.

use jiff::Timestamp;
use wharf_argo::status::event;
use wharf_cluster::{Permit, Resource};
use wharf_manifest::Object;

use crate::Observatory;

/// Argo CD's reasons for Events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    ResourceCreated,
    ResourceUpdated,
    ResourceDeleted,
    ResourceActionRan,
    OperationStarted,
}

impl Observatory {
    /// `about` is in the controller's cluster, and `what` follows the name, as in "created application". The change has
    /// been made by now, so an Event that cannot be stored is only logged.
    pub async fn record(&self, about: &Object, user: &str, deed: Deed, what: &str) {
        tracing::info!(user, kind = about.kind(), namespace = about.namespace(), name = about.name(), "{what}");
        let mut event = event(about, "Normal", &format!("{deed:?}"), &format!("{user} {what}"), Timestamp::now());
        event.set(&["metadata", "annotations", "user"], user);
        if let Err(error) = self.api().put(&Permit::for_command(), &Resource::core("Event", "events"), event).await {
            tracing::warn!(%error, user, "the Event for a change cannot be stored");
        }
    }
}
