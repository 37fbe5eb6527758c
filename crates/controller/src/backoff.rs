//! When to try again what nothing will tell us has changed.

use std::time::{Duration, Instant};

pub struct Backoff {
    first: Duration,
    longest: Duration,
    pause: Duration,
    due: Option<Instant>,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, pause: first, due: None }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Whether the time has come. It then needs to be set again.
    pub fn take_due(&mut self, now: Instant) -> bool {
        self.due.take_if(|due| *due <= now).is_some()
    }

    /// Sets a time while there is trouble, each further off than the last.
    pub fn set(&mut self, troubled: bool, now: Instant) {
        if !troubled {
            (self.pause, self.due) = (self.first, None);
        } else if self.due.is_none() {
            self.due = Some(now + self.pause);
            self.pause = (self.pause * 2).min(self.longest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_to_its_limit_and_starts_over_after_a_success() {
        let (mut backoff, mut now) = (Backoff::new(Duration::from_secs(1), Duration::from_secs(5)), Instant::now());
        let pauses = [true, true, true, true, false, true].map(|troubled| {
            backoff.set(troubled, now);
            let pause = backoff.due()? - now;
            assert!(!backoff.take_due(now) && backoff.take_due(now + pause));
            now += pause;
            Some(pause.as_secs())
        });
        assert_eq!(pauses, [Some(1), Some(2), Some(4), Some(5), None, Some(1)]);
    }
}
