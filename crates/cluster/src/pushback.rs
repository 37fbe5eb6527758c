//! What a server means by refusing to serve a request now.

use std::time::Duration;

use http::HeaderMap;
use http::header::{DATE, RETRY_AFTER};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use crate::error::Error;

/// For a 429 that names no time.
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// How long the server wants us to wait before we ask again, if it wants that.
pub fn pause_after(code: u16, headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let date = |text: &str| DateTimeParser::new().parse_timestamp(text).ok();
    let named = text(RETRY_AFTER).and_then(|value| {
        // The server's clock may not be ours.
        let until = || Some(date(value)?.duration_since(text(DATE).and_then(date).unwrap_or(now)));
        value.parse().ok().map(Duration::from_secs).or_else(|| Some(until()?.try_into().unwrap_or_default()))
    });
    let pause = match code {
        429 => named.unwrap_or(USUAL_PAUSE),
        503 => named?,
        _ => return None,
    };
    Some(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
}

/// Whether a failure may tell of the server's load. A webhook picks its own code, and a kind whose cache is not ready
/// gets 429 from an idle server, for as long as its conversion webhook is away.
pub fn is_about_load(error: &Error) -> bool {
    matches!(error, Error::Unreachable(message) if !message.contains("storage is (re)initializing"))
}

/// Between `duration` and half as much again, so that those who wait do not come back in step.
pub fn jittered(duration: Duration) -> Duration {
    duration.mul_f64(1.0 + f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX) / 2.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pause_is_named_in_seconds_or_by_a_date() {
        let now = "2026-01-05T10:00:00Z".parse().unwrap();
        let (early, late) = ("Mon, 05 Jan 2026 09:59:00 GMT", "Mon, 05 Jan 2026 10:00:07 GMT");
        for (code, retry_after, date, millis) in [
            (429, "3", "", Some(3000)),
            (503, " 3", "", Some(3000)),
            (429, "", "", Some(1000)),
            (429, "-1", "", Some(1000)),
            (503, "soon", "", None),
            (500, "3", "", None),
            (503, late, "", Some(7000)),
            (503, late, early, Some(67_000)),
            (429, early, "", Some(100)),
            (429, "18446744073709551615", "", Some(3_600_000)),
        ] {
            let headers = [(RETRY_AFTER, retry_after), (DATE, date)].into_iter().filter(|(_, it)| !it.is_empty());
            let headers = headers.map(|(name, value)| (name, value.parse().unwrap())).collect();
            assert_eq!(pause_after(code, &headers, now), millis.map(Duration::from_millis), "{code} {retry_after}");
        }
    }

    #[test]
    fn one_webhook_or_one_kind_does_not_speak_for_the_server() {
        let is_load = |message: &str| is_about_load(&Error::from_status(429, &json!({"message": message}), "secrets"));
        assert!(is_load("Too many requests, please try again later."));
        assert!(!is_load("storage is (re)initializing") && !is_load(r#"admission webhook "gate" denied the request"#));
    }

    #[test]
    fn jitter_never_shortens_a_pause() {
        let pauses: Vec<u128> = (0..100).map(|_| jittered(USUAL_PAUSE).as_millis()).collect();
        assert!(pauses.iter().all(|it| (1000..=1500).contains(it)) && pauses.iter().any(|it| *it != pauses[0]));
    }
}
