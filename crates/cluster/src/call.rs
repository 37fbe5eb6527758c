//! One request: its turn in the queue, its deadline, and its repetition when the server asks for that.

use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{Method, Response, StatusCode};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::client::Body;
use serde_json::Value;
use tokio::time::{sleep, timeout_at};

use crate::api::{Api, unreachable};
use crate::error::Error;
use crate::lease::Permit;
use crate::login::Session;
use crate::pushback::{is_about_load, jittered, pause_after};
use crate::queue::{Signal, Slot};

/// A little longer than the server's own limit, so that its verdict arrives.
pub(crate) const DEADLINE: Duration = Duration::from_secs(65);
const MOST_RETRIES: u32 = 5;
/// A call fails rather than pause for longer than this in all.
const MOST_PAUSE: Duration = Duration::from_secs(60);

pub(crate) struct Call<'a> {
    pub method: Method,
    pub path: String,
    /// The plural name of what is asked for.
    pub resource: &'a str,
    pub accept: &'static str,
    pub body: Option<(&'static str, &'a Value)>,
    /// Checked at the last moment before sending.
    pub permit: Option<&'a Permit>,
    /// A refusal must not quote the body.
    pub confidential: bool,
}

pub(crate) const JSON: &str = "application/json";

impl<'a> Call<'a> {
    pub fn get(path: String, resource: &'a str) -> Self {
        Self { method: Method::GET, path, resource, accept: JSON, body: None, permit: None, confidential: false }
    }
}

/// A call that has succeeded so far, with its body still to be read.
struct Opened {
    body: Body,
    slot: Slot,
    latency: Duration,
    deadline: Instant,
}

/// A call that has failed.
struct Setback {
    error: Error,
    signal: Option<Signal>,
    /// After which the server wants to be asked again.
    pause: Option<Duration>,
    /// The call has had no effect, and will have none.
    is_void: bool,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { error, signal: None, pause: None, is_void: false }
    }
}

impl Api {
    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Value, Error> {
        let bytes = self.call_for_bytes(call).await?;
        serde_json::from_slice(&bytes).map_err(|_| Error::Unreachable("its answer is not JSON".to_owned()))
    }

    pub(crate) async fn call_for_bytes(&self, call: Call<'_>) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let keep = |piece: &[u8]| {
            bytes.extend_from_slice(piece);
            Ok(())
        };
        self.call_in_pieces(call, keep).await?;
        Ok(bytes)
    }

    /// Hands over the answer as it arrives.
    pub(crate) async fn call_in_pieces(
        &self,
        call: Call<'_>,
        each: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Opened { body, slot, latency, deadline } = self.open(&call).await?;
        let Ok(read) = timeout_at(deadline.into(), read_pieces(body, each)).await else {
            slot.finish(Some(Signal::Failed));
            return Err(self.timed_out());
        };
        slot.finish(Some(Signal::Answered(latency)));
        read
    }

    /// For an answer that has no end in sight. It waits for no other call, as changes go unseen meanwhile.
    pub(crate) async fn stream(
        &self,
        call: Call<'_>,
        each: impl FnMut(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        read_pieces(self.open_stream(call).await?, each).await
    }

    pub(crate) async fn open_stream(&self, call: Call<'_>) -> Result<Body, Error> {
        Ok(self.with_own_lane(1).open(&call).await?.body)
    }

    /// Whether the server would answer. The answer is not read.
    pub(crate) async fn probe(&self, call: Call<'_>) -> Result<(), Error> {
        self.open(&call).await.map(drop)
    }

    async fn open(&self, call: &Call<'_>) -> Result<Opened, Error> {
        let (mut retries, mut paused) = (0, Duration::ZERO);
        loop {
            let slot = self.queue.enter(self.rank(), call.resource).await;
            let began = Instant::now();
            let deadline = began + DEADLINE;
            let Setback { error, signal, pause, is_void } = match timeout_at(deadline.into(), self.attempt(call)).await
            {
                Ok(Ok(body)) => return Ok(Opened { body, slot, latency: began.elapsed(), deadline }),
                Ok(Err(setback)) => setback,
                Err(_) => Setback { signal: Some(Signal::Failed), ..self.timed_out().into() },
            };
            if let Some(pause) = pause.filter(|_| is_about_load(&error)) {
                self.queue.slow_down(call.resource, pause.min(MOST_PAUSE));
            }
            slot.finish(signal);
            let Some(pause) = pause.filter(|pause| is_void && retries < MOST_RETRIES && paused + *pause <= MOST_PAUSE)
            else {
                return Err(error);
            };
            (retries, paused) = (retries + 1, paused + pause);
            sleep(jittered(pause)).await;
        }
    }

    /// Boxed, so that the many calls that wait are small.
    fn attempt<'a>(&'a self, call: &'a Call<'a>) -> BoxFuture<'a, Result<Body, Setback>> {
        Box::pin(async move {
            let began = Instant::now();
            let response = self.send(call).await.inspect_err(|error| {
                if *error != Error::NoLease {
                    self.count(call, 0);
                }
            })?;
            let code = response.status().as_u16();
            self.count(call, code);
            if response.status().is_success() {
                return Ok(response.into_body());
            }
            let pause = pause_after(code, response.headers(), Timestamp::now());
            let bytes = response.into_body().collect_bytes().await.map_err(unreachable)?;
            let status = serde_json::from_slice(&bytes).unwrap_or_default();
            let error = Error::from_status_of(code, &status, call.resource, call.confidential);
            let signal = match code {
                429 if is_about_load(&error) => Signal::Throttled,
                503 | 504 if is_about_load(&error) => Signal::Failed,
                _ => Signal::Answered(began.elapsed()),
            };
            // A proxy may answer 503 for a write that it has passed on.
            Err(Setback { error, signal: Some(signal), pause, is_void: code == 429 || call.permit.is_none() })
        })
    }

    pub(crate) fn timed_out(&self) -> Error {
        self.traffic().heard(0);
        Error::Unreachable("the call timed out".to_owned())
    }

    async fn send(&self, call: &Call<'_>) -> Result<Response<Body>, Error> {
        let session = self.link.session().await.map_err(Error::Unreachable)?;
        let response = self.send_in(&session, call).await?;
        if response.status() != StatusCode::UNAUTHORIZED || !self.link.refused(&session).await {
            return Ok(response);
        }
        let session = self.link.session().await.map_err(Error::Unreachable)?;
        self.send_in(&session, call).await
    }

    /// A request that says who we are.
    pub(crate) fn request_in(&self, session: &Session) -> http::request::Builder {
        let mut request = http::Request::builder();
        if let Some(authorization) = &session.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(user) = self.user.as_deref() {
            // The server would take an empty name for no impersonation.
            request =
                request.header("impersonate-user", if user.trim().is_empty() { "system:anonymous" } else { user });
        }
        request
    }

    async fn send_in(&self, session: &Session, call: &Call<'_>) -> Result<Response<Body>, Error> {
        let request = self.request_in(session).method(&call.method).uri(&call.path).header(ACCEPT, call.accept);
        let request = match call.body {
            Some((content_type, body)) => request.header(CONTENT_TYPE, content_type).body(encoded(body).into()),
            None => request.body(Body::empty()),
        };
        if call.permit.is_some_and(|permit| !permit.is_valid()) {
            return Err(Error::NoLease);
        }
        session.client.send(request.map_err(unreachable)?).await.map_err(unreachable)
    }
}

async fn read_pieces(mut body: Body, mut each: impl FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
    while let Some(frame) = body.frame().await {
        if let Ok(data) = frame.map_err(unreachable)?.into_data() {
            each(&data)?;
        }
    }
    Ok(())
}

/// The server reads an apply's JSON as YAML, which forbids some characters that JSON allows, and takes others for line
/// breaks. They can only stand in strings, where an escape means the same to both.
pub(crate) fn encoded(body: &Value) -> Vec<u8> {
    let is_risky =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let text = body.to_string();
    if !text.contains(is_risky) {
        return text.into_bytes();
    }
    let escape = |c: char| if is_risky(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into_bytes()
}
