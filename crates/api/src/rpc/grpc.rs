//! gRPC and gRPC-Web, which differ only in how an answer ends.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;
use wharf_proto::{Message, SIGNATURES, Signature};

use super::{Backend, Call, Method, Replies, gate};
use crate::wire::{ApiError, Code, read_body};

/// Proxies limit the size of headers.
const LONGEST_ERROR: usize = 2000;
/// How long a stream's headers wait for an error that they could carry.
const FIRST_ANSWER: Duration = Duration::from_secs(2);
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const TRAILERS: u8 = 0x80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Plain,
    Web,
}

impl Dialect {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        match headers.get(CONTENT_TYPE)?.as_bytes() {
            b"application/grpc" | b"application/grpc+proto" => Some(Self::Plain),
            b"application/grpc-web" | b"application/grpc-web+proto" => Some(Self::Web),
            _ => None,
        }
    }

    fn media_type(self) -> &'static str {
        if self == Self::Web { "application/grpc-web+proto" } else { "application/grpc" }
    }

    fn last_frame(self, status: HeaderMap) -> Frame<Bytes> {
        if self == Self::Plain {
            return Frame::trailers(status);
        }
        let lines =
            status.iter().map(|(name, value)| [name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        Frame::data(framed(TRAILERS, &lines.flatten().collect::<Vec<u8>>()))
    }
}

/// Answers whatever is gRPC by its content type, and passes on the rest.
pub async fn intercept(
    State((backend, methods)): State<(Backend, Arc<[Method]>)>,
    request: Request,
    next: Next,
) -> Response {
    let Some(dialect) = Dialect::of(request.headers()).filter(|_| request.method() == "POST") else {
        return next.run(request).await;
    };
    let mut response = match start(backend, &methods, request).await {
        Ok((schema, replies)) => Response::new(body(dialect, schema, replies)),
        // The `argocd` program looks for an error only in the headers, yet wants gRPC-Web's last frame.
        Err(error) => {
            let last = dialect.last_frame(status(Some(&error))).into_data().unwrap_or_default();
            (status(Some(&error)), Body::from(last)).into_response()
        }
    };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(dialect.media_type()));
    gate::seal(response).await
}

async fn start(
    backend: Backend,
    methods: &[Method],
    request: Request,
) -> Result<(&'static Message, Replies), ApiError> {
    let (head, body) = request.into_parts();
    let name = head.uri.path().trim_start_matches('/');
    let method = methods.iter().find(|method| method.name == name);
    let user = gate::admit(&backend.sessions, &head, method.is_some_and(|method| method.is_open)).await?;
    let (Some(method), Some(signature)) = (method, SIGNATURES.iter().find(|it| it.name == name)) else {
        return Err(
            Code::Unimplemented.saying(format!("Wharfinger does not serve {name}: its API's page lists what it does"))
        );
    };
    let bytes = read_body(body, method.most_mib).await?;
    let Backend { view, sessions } = backend;
    let (request, schema, headers) = (unframed(signature, &bytes)?, signature.request, head.headers);
    let call = Call { view, sessions, user, request, schema, headers, is_grpc: true, cookie: Arc::default() };
    let mut replies = (method.handler)(call).await?;
    let first = tokio::time::timeout(FIRST_ANSWER, replies.next()).await;
    let replies = match first {
        Ok(Some(first)) => stream::iter([Ok(first?)]).chain(replies).boxed(),
        Ok(None) => stream::empty().boxed(),
        Err(_) => replies,
    };
    Ok((signature.response, replies))
}

fn unframed(signature: &Signature, mut bytes: &[u8]) -> Result<Value, ApiError> {
    const MOST_MESSAGES: usize = 1 << 16;
    let (broken, mut messages) = (|| Code::InvalidArgument.saying("the body is not gRPC"), Vec::new());
    while let Some((&[flag, a, b, c, d], rest)) = bytes.split_first_chunk() {
        if flag != 0 {
            return Err(Code::Unimplemented.saying("compressed messages are not supported"));
        }
        let message;
        (message, bytes) = rest.split_at_checked(u32::from_be_bytes([a, b, c, d]) as usize).ok_or_else(broken)?;
        messages.push(signature.request.decode(message)?);
        if messages.len() > MOST_MESSAGES {
            return Err(broken());
        }
    }
    match (signature.takes_stream, messages.len(), bytes) {
        (true, _, []) => Ok(messages.into()),
        (false, 1, []) => Ok(messages.swap_remove(0)),
        _ => Err(broken()),
    }
}

fn body(dialect: Dialect, schema: &'static Message, replies: Replies) -> Body {
    let frames = stream::unfold(Some(replies), move |replies| async move {
        let mut replies = replies?;
        Some(match replies.next().await {
            Some(Ok(reply)) => (Frame::data(framed(0, &schema.encode(&reply))), Some(replies)),
            end => (dialect.last_frame(status(end.and_then(Result::err).as_ref())), None),
        })
    });
    Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>)))
}

fn framed(flag: u8, message: &[u8]) -> Bytes {
    let length = u32::try_from(message.len()).unwrap_or(u32::MAX).to_be_bytes();
    [&[flag][..], &length, message].concat().into()
}

fn status(error: Option<&ApiError>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert("grpc-status", error.map_or(0, |error| error.code as u16).into());
    let message = error.map(|ApiError { message, .. }| message[..message.floor_char_boundary(LONGEST_ERROR)].trim());
    if let Some(Ok(message)) = message.map(|message| utf8_percent_encode(message, ESCAPED).to_string().try_into()) {
        headers.insert("grpc-message", message);
    }
    headers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_whole_messages_and_one_unless_it_is_a_stream() {
        let signature = |name: &str| SIGNATURES.iter().find(|it| it.name.ends_with(name)).unwrap();
        let (get, one) = (signature("ApplicationService/Get"), framed(0, b"\x0a\x01a"));
        assert_eq!(unframed(get, &one).unwrap()["name"], "a");
        for bad in [&[][..], &one[..one.len() - 1], &[&one[..], &[0]].concat(), &one.repeat(2), &framed(1, b"")] {
            assert!(unframed(get, bad).is_err(), "{bad:?}");
        }
        let stream = unframed(signature("GetManifestsWithFiles"), &framed(0, b"").repeat(2)).unwrap();
        assert_eq!(stream, serde_json::json!([{}, {}]));
    }

    #[test]
    fn an_error_stays_within_its_header() {
        let headers = status(Some(&Code::NotFound.saying("50% é\r\nx: y")));
        assert_eq!(headers["grpc-status"], "5");
        assert_eq!(headers["grpc-message"], "50%25 %C3%A9%0D%0Ax: y");
    }
}
