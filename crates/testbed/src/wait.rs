//! Polling with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Generous, because it only costs time when a test fails, and tests share few cores with a control plane.
const PATIENCE: Duration = Duration::from_secs(60);
const STEP: Duration = Duration::from_millis(50);

/// What a check may answer: `false` and `None` mean "not yet".
pub trait Outcome {
    type Value;

    fn reached(self) -> Option<Self::Value>;
}

impl Outcome for bool {
    type Value = ();

    fn reached(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn reached(self) -> Option<T> {
        self
    }
}

/// Polls for up to a minute. An error from `check` ends the wait at once.
pub fn until<O: Outcome>(what: &str, check: impl FnMut() -> Result<O>) -> Result<O::Value> {
    within(PATIENCE, what, check)
}

/// [`until`] with a deadline of the caller's.
pub fn within<O: Outcome>(limit: Duration, what: &str, mut check: impl FnMut() -> Result<O>) -> Result<O::Value> {
    let start = Instant::now();
    loop {
        if let Some(value) = check()?.reached() {
            return Ok(value);
        }
        ensure!(start.elapsed() < limit, "not within {limit:?}: {what}");
        sleep(STEP);
    }
}

/// Fails as soon as `check` stops holding. For claims that something does not happen, which no event can confirm.
pub fn throughout(span: Duration, what: &str, mut check: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    loop {
        ensure!(check()?, "no longer true after {:.1?}: {what}", start.elapsed());
        if start.elapsed() >= span {
            return Ok(());
        }
        sleep(STEP);
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn a_wait_gives_the_first_value() {
        let mut answers = [None, None, Some(3), Some(4)].into_iter();
        assert_eq!(until("a value", || Ok(answers.next().flatten())).unwrap(), 3);
    }

    #[test]
    fn a_missed_deadline_names_what_was_awaited() {
        let error = within(Duration::from_millis(10), "pigs fly", || Ok(false)).unwrap_err();
        assert_eq!(error.to_string(), "not within 10ms: pigs fly");
    }

    #[test]
    fn an_error_ends_the_wait() {
        assert_eq!(until::<bool>("anything", || Err(anyhow!("broken"))).unwrap_err().to_string(), "broken");
    }

    #[test]
    fn one_lapse_breaks_a_lasting_claim() {
        let mut answers = [true, false].into_iter();
        assert!(throughout(PATIENCE, "it holds", || Ok(answers.next().unwrap_or(true))).is_err());
    }
}
