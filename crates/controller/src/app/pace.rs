//! Lets few apps at a time do work that nobody waits for, so that the others find the processor and the server free.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use wharf_cluster::Urgency;

use super::pass::Rendering;
use super::{Actor, Fault};
use crate::mailbox::Mail;

/// For each cluster, so that a dead one holds up only its own apps.
const MOST_AT_ONCE: usize = 16;
/// A pass that takes longer goes on without its place.
const TURN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Pace(Arc<Semaphore>);

impl Default for Pace {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MOST_AT_ONCE)))
    }
}

impl Actor {
    /// Whether to queue again between a sync and its report. Other apps' writes then go first, and the report takes in
    /// what Kubernetes has made of ours meanwhile, which would otherwise need a second one.
    pub(super) fn defers_report(&self) -> bool {
        self.urgency == Urgency::Bulk && self.world.pace.0.available_permits() == 0
    }

    /// Runs the part of a pass that follows the render.
    pub(super) async fn act_in_turn(&mut self, rendering: Rendering) -> Result<(), Fault> {
        if self.urgency == Urgency::Pressing {
            return Urgency::Pressing.scope(Box::pin(self.act(rendering))).await;
        }
        let (place, rendering) = match self.world.pace.0.clone().try_acquire_owned() {
            Ok(place) => (place, rendering),
            Err(_) => {
                // Only a target that nobody else holds can rest.
                let failure = rendering.err();
                let place = self.wait_for_place().await.ok_or(Fault::Overtaken)?;
                let rendering = failure.map(Err).or_else(|| self.current.target.clone().map(Ok));
                (place, rendering.ok_or(Fault::Overtaken)?)
            }
        };
        let mut act = pin!(Box::pin(self.act(rendering)));
        if let Ok(outcome) = timeout(TURN, &mut act).await {
            return outcome;
        }
        drop(place);
        act.await
    }

    /// None if something pressing has come up meanwhile.
    async fn wait_for_place(&mut self) -> Option<OwnedSemaphorePermit> {
        self.rest();
        let has_looked = self.has_looked;
        let is_pressing = |mail: &Mail| {
            (has_looked && !mail.changed.is_empty())
                || mail.pushed.is_some()
                || mail.render_as_of.is_some()
                || mail.app.as_ref().is_some_and(|(app, _)| super::is_requested(app))
        };
        let pressed = async {
            while !self.mailbox.peek(is_pressing) {
                self.mailbox.rung().await;
            }
        };
        tokio::select! {
            place = self.world.pace.0.clone().acquire_owned() => place.ok(),
            () = pressed => None,
        }
    }
}
