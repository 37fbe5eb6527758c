//! What can go wrong with a request, and the words in which a real API server says so.

use std::time::Duration;

use serde_json::{Value, json};

use crate::git::http::Request;

/// A request, as far as a rule needs to know it.
pub struct Call<'a>(pub(super) &'a Request);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The connection closes, and the server hears nothing.
    Dropped,
    Delayed(Duration),
    /// The connection closes at once, and the write reaches the server this much later.
    LandsLate(Duration),
    /// 429.
    Throttled,
    /// 503 with `Retry-After`, as from a server that is shutting down.
    Unavailable,
    /// 500, and the server hears nothing.
    Failed,
    /// The write takes effect, and the connection closes.
    AnswerLost,
    /// The write takes effect and is answered with 500, as when etcd is slow.
    FailedAfterAll,
    /// 410 for a watch, as an event.
    WatchExpired,
    /// 410 for a later page of a list.
    ListExpired,
    /// 403 for a list or a watch.
    ListForbidden,
}

impl Call<'_> {
    pub fn method(&self) -> &str {
        &self.0.method
    }

    /// Whether it is about this plural, such as `configmaps`.
    pub fn is_about(&self, resource: &str) -> bool {
        self.0.path.rsplit('/').take(2).any(|part| part == resource)
    }

    /// A dry run is none.
    pub fn is_write(&self) -> bool {
        self.method() != "GET" && self.parameter("dryRun").is_none()
    }

    pub fn is_watch(&self) -> bool {
        self.parameter("watch").is_some()
    }

    pub fn is_list(&self) -> bool {
        self.parameter("limit").is_some()
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        let pairs = self.0.query.split('&').filter_map(|pair| pair.split_once('='));
        pairs.filter(|(key, value)| *key == name && !value.is_empty()).map(|(_, value)| value).next()
    }
}

impl Fault {
    /// Whether it can happen to such a request.
    pub fn suits(self, call: &Call) -> bool {
        match self {
            Self::Dropped | Self::Delayed(_) | Self::Throttled | Self::Unavailable | Self::Failed => true,
            Self::LandsLate(_) | Self::AnswerLost | Self::FailedAfterAll => call.is_write(),
            Self::WatchExpired => call.is_watch(),
            Self::ListExpired => call.parameter("continue").is_some(),
            Self::ListForbidden => call.is_list() || call.is_watch(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Dropped => "dropped",
            Self::Delayed(_) => "delayed",
            Self::LandsLate(_) => "landed late",
            Self::Throttled => "429",
            Self::Unavailable => "503",
            Self::Failed => "500",
            Self::AnswerLost => "answer lost",
            Self::FailedAfterAll => "500 after the write",
            Self::WatchExpired => "410 on a watch",
            Self::ListExpired => "410 on a list",
            Self::ListForbidden => "list forbidden",
        }
    }

    /// The code and the body, unless the connection just closes.
    pub(super) fn answer(self, call: &Call) -> Option<(u16, Value)> {
        let status = |code: u16, reason: &str, message: &str| {
            let body = json!({
                "kind": "Status", "apiVersion": "v1", "metadata": {},
                "status": "Failure", "code": code, "reason": reason, "message": message,
            });
            (code, body)
        };
        Some(match self {
            Self::Dropped | Self::Delayed(_) | Self::LandsLate(_) | Self::AnswerLost => return None,
            Self::Throttled => status(429, "TooManyRequests", "Too many requests, please try again later."),
            Self::Unavailable => status(503, "ServiceUnavailable", "the server is shutting down"),
            Self::Failed => status(500, "", "etcdserver: leader changed"),
            Self::FailedAfterAll => status(500, "", "etcdserver: request timed out"),
            Self::WatchExpired => {
                (200, json!({"type": "ERROR", "object": status(410, "Expired", "too old resource version").1}))
            }
            Self::ListExpired => status(410, "Expired", "The provided continue parameter is too old"),
            Self::ListForbidden => {
                let kind = call.0.path.rsplit('/').next().unwrap_or_default();
                status(403, "Forbidden", &format!(r#"{kind} is forbidden: User "wharf" cannot list resource "{kind}""#))
            }
        })
    }
}
