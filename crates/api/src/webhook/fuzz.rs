//! What holds for any bytes as a delivery.

use axum::http::{HeaderMap, HeaderValue};

use super::provider::Provider;
use super::push::place;

const EVENTS: [(&str, &str); 4] = [
    ("x-gogs-event", "push"),
    ("x-github-event", "push"),
    ("x-gitlab-event", "Push Hook"),
    ("x-event-key", "repo:push"),
];

pub fn check(bytes: &[u8]) {
    let mut headers = HeaderMap::new();
    headers.extend(
        EVENTS.map(|(name, event)| (axum::http::HeaderName::from_static(name), HeaderValue::from_static(event))),
    );
    let text = String::from_utf8_lossy(bytes);
    for name in ["x-hub-signature", "x-hub-signature-256", "x-gogs-signature", "authorization"] {
        HeaderValue::from_bytes(bytes).ok().and_then(|value| headers.insert(name, value));
    }
    for provider in Provider::ALL {
        if provider == Provider::BitbucketServer {
            headers.insert("x-event-key", HeaderValue::from_static("repo:refs_changed"));
        }
        assert!(!provider.is_genuine(&headers, bytes, "a secret that no seed has"));
        if let Ok(Some(push)) = provider.push(&headers, bytes) {
            assert!((1..=106).contains(&push.places.len()));
            push.moves(">=1.0.0");
        }
    }
    if text.contains("://") {
        assert_eq!(place(&text), place(&format!("{}/", text.trim())));
    }
}

#[cfg(test)]
#[path = "../../../../fuzz/replay.rs"]
mod replay;
