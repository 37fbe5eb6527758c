//! The limit on failed sign-ins. Other names than the admin's always fail, and alike, so they need no count.

use std::time::{Duration, Instant};

const MOST_FAILURES: u32 = 5;
const WINDOW: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Attempts {
    failures: u32,
    last_failure: Option<Instant>,
}

impl Attempts {
    /// Whether to let this attempt in. One made during a lockout does not prolong it.
    pub fn admit(&mut self, is_right: bool, now: Instant) -> bool {
        if self.last_failure.is_some_and(|last| now.duration_since(last) > WINDOW) {
            *self = Self::default();
        }
        if self.failures >= MOST_FAILURES {
            return false;
        }
        *self = if is_right { Self::default() } else { Self { failures: self.failures + 1, last_failure: Some(now) } };
        if self.failures == MOST_FAILURES {
            tracing::warn!(seconds = WINDOW.as_secs(), "too many wrong passwords: the admin is locked out");
        }
        is_right
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_failures_in_a_row_lock_for_the_window() {
        let (mut attempts, now) = (Attempts::default(), Instant::now());
        for (failures, admitted) in [(4, true), (4, true), (5, false)] {
            assert!((0..failures).all(|_| !attempts.admit(false, now)));
            assert_eq!(attempts.admit(true, now), admitted);
        }
        assert!(!attempts.admit(false, now + WINDOW));
        assert!(attempts.admit(true, now + WINDOW + Duration::from_secs(1)));
    }
}
