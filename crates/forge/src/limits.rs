//! Rate limits. A forge may ban a client that goes on asking, so a limit holds for all sets that share the token.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// What GitHub asks for when it names no time.
pub(crate) const USUAL_WAIT: Duration = Duration::from_secs(60);
/// Neither forge has a longer window.
const LONGEST_SECONDS: u64 = 3600;

/// A digest of the server and the token.
pub(crate) type Caller = Vec<u8>;

/// How long to send nothing after this answer. `now` is in seconds since 1970.
pub(crate) fn wait<'a>(status: u16, header: impl Fn(&str) -> &'a str, now: u64) -> Option<Duration> {
    let number = |name: &str| header(name).trim().parse::<u64>().ok();
    let asked = number("retry-after").filter(|_| matches!(status, 403 | 429 | 503));
    // GitHub's names, then GitLab's. The last request that is allowed has them too.
    let reset = ["x-ratelimit", "ratelimit"].into_iter().find_map(|prefix| {
        number(&format!("{prefix}-reset")).filter(|_| number(&format!("{prefix}-remaining")) == Some(0))
    });
    let seconds = asked.or(reset.map(|at| at.saturating_sub(now)));
    let named = seconds.map(|it| Duration::from_secs(it.clamp(1, LONGEST_SECONDS)));
    named.or((status == 429).then_some(USUAL_WAIT))
}

pub(crate) fn pause(caller: &Caller, wait: Duration) {
    pauses().insert(caller.clone(), Instant::now() + wait);
}

pub(crate) fn pause_left(caller: &Caller) -> Option<Duration> {
    pauses().get(caller).map(|end| end.saturating_duration_since(Instant::now()))
}

fn pauses() -> MutexGuard<'static, BTreeMap<Caller, Instant>> {
    static PAUSES: Mutex<BTreeMap<Caller, Instant>> = Mutex::new(BTreeMap::new());
    let mut pauses = PAUSES.lock().unwrap_or_else(PoisonError::into_inner);
    pauses.retain(|_, end| *end > Instant::now());
    pauses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_is_the_one_that_each_forge_documents() {
        for (status, headers, seconds) in [
            (403, "retry-after=7 x-ratelimit-remaining=12 x-ratelimit-reset=1900", Some(7)),
            (403, "x-ratelimit-remaining=0 x-ratelimit-reset=1900", Some(900)),
            (200, "x-ratelimit-remaining=0 x-ratelimit-reset=1900", Some(900)),
            (200, "x-ratelimit-remaining=1 x-ratelimit-reset=1900", None),
            (429, "ratelimit-remaining=0 ratelimit-reset=1030", Some(30)),
            (429, "ratelimit-remaining=0 ratelimit-reset=5", Some(1)),
            (429, "retry-after=18446744073709551615", Some(3600)),
            (429, "retry-after=soon", Some(60)),
            (503, "retry-after=20", Some(20)),
            (403, "", None),
        ] {
            let header = |name: &str| {
                headers.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
            };
            assert_eq!(wait(status, header, 1000).map(|it| it.as_secs()), seconds, "{status} {headers}");
        }
    }
}
