//! The limit on wrong passwords. A name that is no account's always fails, and alike, so it needs no count.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const MOST_FAILURES: u32 = 5;
const WINDOW: Duration = Duration::from_mins(5);

/// By account: the failures in a row, and when the last one was.
#[derive(Default)]
pub struct Attempts(HashMap<String, (u32, Instant)>);

impl Attempts {
    /// Whether to let this attempt in. One made during a lockout does not prolong it.
    pub fn admit(&mut self, account: &str, is_right: bool, now: Instant) -> bool {
        self.0.retain(|_, (_, last)| now.duration_since(*last) <= WINDOW);
        let failures = self.0.get(account).map_or(0, |(failures, _)| *failures);
        if failures >= MOST_FAILURES {
            return false;
        }
        if is_right {
            self.0.remove(account);
        } else {
            self.0.insert(account.to_owned(), (failures + 1, now));
            if failures + 1 == MOST_FAILURES {
                tracing::warn!(account, seconds = WINDOW.as_secs(), "too many wrong passwords: locked out");
            }
        }
        is_right
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_failures_in_a_row_lock_one_account_for_the_window() {
        let (mut attempts, now) = (Attempts::default(), Instant::now());
        for (failures, admitted) in [(4, true), (4, true), (5, false)] {
            assert!((0..failures).all(|_| !attempts.admit("ann", false, now)));
            assert!(attempts.admit("bob", true, now));
            assert_eq!(attempts.admit("ann", true, now), admitted);
        }
        assert!(!attempts.admit("ann", false, now + WINDOW));
        assert!(attempts.admit("ann", true, now + WINDOW + Duration::from_secs(1)) && attempts.0.is_empty());
    }
}
