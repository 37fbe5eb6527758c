//! The queue in which calls wait for their turn on a connection.

mod line;
mod width;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use self::line::{Line, Ticket};
pub use self::line::{Rank, Room};
pub use self::width::{Signal, Width};
use crate::lock;

#[derive(Clone)]
pub struct Queue(Arc<Mutex<State>>);

struct State {
    line: Line<oneshot::Sender<()>>,
    /// The earliest time at which a task will look at the line again.
    alarm: Option<Instant>,
}

/// A place in the queue, and then among the calls in flight. Dropping it gives up either.
pub struct Slot {
    queue: Queue,
    ticket: Ticket,
    signal: Option<Signal>,
}

impl Queue {
    pub fn new(room: Room) -> Self {
        Self(Arc::new(Mutex::new(State { line: Line::new(room), alarm: None })))
    }

    pub async fn enter(&self, rank: Rank, resource: &str) -> Slot {
        let (admit, admitted) = oneshot::channel();
        let ticket = self.change(|state| state.line.join(rank, resource, admit));
        let slot = Slot { queue: self.clone(), ticket, signal: None };
        admitted.await.ok();
        slot
    }

    pub fn slow_down(&self, resource: &str, span: Duration) {
        self.change(|state| state.line.slow_down(resource, Instant::now(), span));
    }

    /// Makes the change, and starts the calls that then may.
    fn change<T>(&self, edit: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.0);
        let result = edit(&mut state);
        self.advance(&mut state);
        result
    }

    fn advance(&self, state: &mut State) {
        let now = Instant::now();
        while let Some(caller) = state.line.admit(now) {
            caller.send(()).ok();
        }
        let sooner = state.line.next_chance(now).filter(|time| state.alarm.is_none_or(|alarm| *time < alarm));
        if let (Some(time), Ok(runtime)) = (sooner, Handle::try_current()) {
            state.alarm = Some(time);
            let queue = self.clone();
            runtime.spawn(async move {
                tokio::time::sleep_until(time.into()).await;
                queue.change(|state| state.alarm.take_if(|alarm| *alarm == time));
            });
        }
    }
}

impl Slot {
    pub fn finish(mut self, signal: Option<Signal>) {
        self.signal = signal;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.queue.change(|state| state.line.leave(&self.ticket, self.signal));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_cancelled_call_leaks_no_slot() {
        let queue = Queue::new(Room::Fixed(1));
        let enter = || Box::pin(queue.enter(Rank::Bulk, "pods"));
        let (first, mut waiting, mut admitted) = (enter().await, enter(), enter());
        assert!((&mut waiting).now_or_never().is_none() && (&mut admitted).now_or_never().is_none());
        drop(waiting);
        drop(first);
        assert!(enter().now_or_never().is_none());
        drop(admitted);
        assert!(enter().now_or_never().is_some());
    }

    #[tokio::test]
    async fn a_call_starts_though_none_before_it_ends() {
        let (queue, mut hung) = (Queue::new(Room::Adaptive(Width::default())), Vec::new());
        while let Some(slot) = queue.enter(Rank::Pressing, "widgets").now_or_never() {
            hung.push(slot);
        }
        assert!(tokio::time::timeout(Duration::from_secs(60), queue.enter(Rank::Bulk, "pods")).await.is_ok());
    }
}
