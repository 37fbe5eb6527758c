//! A request of Helm's on its way to the API server, and the answer on its way back.

use std::time::Instant;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use kube::client::Body;
use serde_json::{Value, json};
use tokio::time::timeout;
use wharf_manifest::Object;

use super::State;
use super::route::Place;
use crate::Error;
use crate::api::unreachable;
use crate::call::{Call, DEADLINE, JSON};
use crate::login::Session;
use crate::queue::Signal;

const MOST_ANSWER_BYTES: usize = 128 << 20;

pub(super) type Stream = UnsyncBoxBody<Bytes, kube::Error>;

/// A request, but for its path.
#[derive(Clone, Default)]
pub(super) struct Ask {
    pub method: Method,
    pub query: String,
    pub accept: String,
    pub content_type: String,
    pub body: Bytes,
}

/// A whole response.
pub(super) struct Answer {
    pub code: StatusCode,
    headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn of(code: StatusCode, json: &Value) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(JSON))]);
        Self { code, headers, body: json.to_string().into() }
    }

    pub fn failure(code: u16, reason: &str, message: &str) -> Self {
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message,
        });
        Self::of(StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY), &status)
    }

    pub fn forbidden(message: &str) -> Self {
        Self::failure(403, "Forbidden", message)
    }

    pub fn absent(place: &Place) -> Self {
        Self::failure(404, "NotFound", &format!("{} {:?} not found", place.plural, place.name))
    }

    /// Null if it is something else.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn into_response(self) -> Response<Stream> {
        respond(self.code, &self.headers, Full::new(self.body).map_err(|never| match never {}).boxed_unsync())
    }
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        Self::failure(if error == Error::NoLease { 403 } else { 502 }, "", &error.to_string())
    }
}

pub(super) fn respond(code: StatusCode, headers: &HeaderMap, body: Stream) -> Response<Stream> {
    let mut response = Response::new(body);
    *response.status_mut() = code;
    let kept =
        [CONTENT_TYPE, RETRY_AFTER].into_iter().filter_map(|name| Some((name.clone(), headers.get(name)?.clone())));
    response.headers_mut().extend(kept);
    response
}

impl State {
    /// The server's answer, whatever its code. The error is for when there is none.
    pub(super) async fn fetch(&self, path: &str, plural: &str, ask: &Ask) -> Result<Answer, Answer> {
        let slot = self.api.queue.enter(self.api.rank(), plural).await;
        let began = Instant::now();
        let whole = async {
            let (head, body) = self.open(path, plural, ask).await?.into_parts();
            let body = Limited::new(body, MOST_ANSWER_BYTES).collect().await;
            let body = body.map_err(|error| Error::Unreachable(error.to_string()))?.to_bytes();
            Ok::<_, Error>(Answer { code: head.status, headers: head.headers, body })
        };
        let outcome = timeout(DEADLINE, whole).await.unwrap_or_else(|_| Err(self.api.timed_out()));
        slot.finish(outcome.as_ref().ok().map(|answer| match answer.code {
            StatusCode::TOO_MANY_REQUESTS => Signal::Throttled,
            _ => Signal::Answered(began.elapsed()),
        }));
        Ok(outcome?)
    }

    /// `None` only if the server says that it does not exist.
    pub(super) async fn live(&self, place: &Place) -> Result<Option<Object>, Answer> {
        let answer =
            self.fetch(&place.path(), &place.plural, &Ask { accept: JSON.to_owned(), ..Ask::default() }).await?;
        match (answer.code, Object::new(answer.json())) {
            (StatusCode::NOT_FOUND, _) => Ok(None),
            (StatusCode::OK, live) if !live.name().is_empty() => Ok(Some(live)),
            (StatusCode::OK, _) => Err(Error::Unreachable("its answer is no object".to_owned()).into()),
            _ => Err(answer),
        }
    }

    pub(super) async fn open(&self, path: &str, plural: &str, ask: &Ask) -> Result<Response<Body>, Error> {
        let path = if ask.query.is_empty() { path.to_owned() } else { format!("{path}?{}", ask.query) };
        let send = async {
            let session = self.api.link.session().await.map_err(Error::Unreachable)?;
            let response = self.send_in(&session, &path, ask).await?;
            if response.status() != StatusCode::UNAUTHORIZED || !self.api.link.refused(&session).await {
                return Ok(response);
            }
            let session = self.api.link.session().await.map_err(Error::Unreachable)?;
            self.send_in(&session, &path, ask).await
        };
        let outcome = Box::pin(send).await;
        if !matches!(outcome, Err(Error::NoLease)) {
            let code = outcome.as_ref().map_or(0, |response| response.status().as_u16());
            self.api.count(&Call { method: ask.method.clone(), ..Call::get(path, plural) }, code);
        }
        outcome
    }

    async fn send_in(&self, session: &Session, path: &str, ask: &Ask) -> Result<Response<Body>, Error> {
        let mut request = self.api.request_in(session).method(&ask.method).uri(path);
        for (name, value) in [(ACCEPT, &ask.accept), (CONTENT_TYPE, &ask.content_type)] {
            if !value.is_empty() {
                request = request.header(name, value);
            }
        }
        let request = request.body(Body::from(ask.body.clone())).map_err(unreachable)?;
        if ask.method != Method::GET && !self.rules.permit.as_ref().is_some_and(crate::Permit::is_valid) {
            return Err(Error::NoLease);
        }
        session.client.send(request).await.map_err(unreachable)
    }
}
