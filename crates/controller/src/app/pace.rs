//! Lets few apps at a time do work that nobody waits for, so that the others find the processor and the server free.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use wharf_cluster::Urgency;

use super::pass::Rendering;
use super::{Actor, Fault};
use crate::mailbox::Mail;

/// For each cluster, so that a dead one holds up only its own apps.
const MOST_AT_ONCE: usize = 16;
/// A pass that takes longer goes on without its place.
const TURN: Duration = Duration::from_secs(10);
const BREATH_PER_OBJECT: Duration = Duration::from_micros(500);
const SHORTEST_BREATH: Duration = Duration::from_millis(50);
const LONGEST_BREATH: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Pace(Arc<Semaphore>);

impl Default for Pace {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MOST_AT_ONCE)))
    }
}

impl Pace {
    pub async fn place(&self) -> Option<OwnedSemaphorePermit> {
        timeout(TURN, self.0.clone().acquire_owned()).await.ok()?.ok()
    }
}

impl Actor {
    /// A pass costs by the app's size, and a sync that waits for thousands of objects has news all the time.
    pub(super) async fn draw_breath(&self) {
        let pause = BREATH_PER_OBJECT.saturating_mul(self.books.ledger.entries().len().try_into().unwrap_or(u32::MAX));
        if (self.run.is_some() || self.deletion.is_some() || self.flux.is_waiting()) && pause >= SHORTEST_BREATH {
            sleep(pause.min(LONGEST_BREATH)).await;
        }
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
                let changed = self.mailbox.take_changed();
                self.views().for_each(|view| view.survey.hint(changed.iter().cloned()));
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
