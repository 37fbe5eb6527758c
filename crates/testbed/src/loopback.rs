//! Plain HTTP with JSON bodies, to the programs that we start.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use ureq::{Agent, http};

use crate::client::Reply;

/// Long enough for a browser to start on a busy machine.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn request(method: &str, url: &str, token: Option<&str>, body: Option<&Value>) -> Result<Reply> {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false).timeout_global(Some(TIMEOUT)).build();
    let mut head = http::Request::builder().method(method).uri(url);
    if let Some(token) = token {
        head = head.header("Authorization", format!("Bearer {token}"));
    }
    Reply::to(&config.new_agent(), head, body.map(|body| ("application/json", body)))
}
