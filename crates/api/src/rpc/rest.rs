//! REST, as Argo CD's gateway has it: the request is put together from the body, the query and the path.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE, SET_COOKIE};
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use wharf_manifest::Object;
use wharf_proto::{Message, Signature};

use super::{Backend, Call, Method, Replies, Route, gate};
use crate::wire::{ApiError, Code, Json, read_json};

/// Proxies close a connection that has been silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub async fn answer(
    Backend { view, sessions }: Backend,
    (method, signature, route): (Arc<Method>, &'static Signature, Route),
    request: Request,
) -> Result<Response, ApiError> {
    let (mut head, body) = request.into_parts();
    let user = gate::admit(&sessions, &head, method.is_open).await?;
    let schema = signature.request;
    let mut request = match route.body {
        // Argo CD passes over such a body, and so cascades in spite of a `{"cascade": false}`.
        "" if route.verb == "DELETE" && schema.has_fields() => {
            Some(read_json(body).await?).filter(|it| !it.is_null()).unwrap_or(json!({}))
        }
        "" => json!({}),
        "*" => read_json(body).await?,
        field => json!({field: read_json(body).await?}),
    };
    if let Some(keys) = request.as_object_mut().filter(|_| method.is_lenient) {
        keys.retain(|key, _| schema.has(key));
    }
    schema.check(&request)?;
    if schema.has_fields() && !method.is_lenient {
        add_query(schema, head.uri.query().unwrap_or_default(), &mut request)?;
    }
    let parts = RawPathParams::from_request_parts(&mut head, &()).await;
    let mut request = Object::new(request);
    let fields = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    for (field, (_, text)) in fields.zip(&parts.map_err(|_| Code::InvalidArgument.saying("the path is not UTF-8"))?) {
        // The path counts, whatever the body says.
        request.remove(&field.split('.').collect::<Vec<_>>());
        schema.assign(request.json_mut(), field, text)?;
    }
    let (request, headers, cookie) = (request.into_json(), head.headers.clone(), Arc::<OnceLock<String>>::default());
    let call = Call { view, sessions, user, request, schema, headers, is_grpc: false, cookie: cookie.clone() };
    let mut replies = (method.handler)(call).await?;
    if signature.gives_stream {
        return Ok(streamed(&head.headers, replies));
    }
    let reply = replies.next().await.transpose()?.unwrap_or_default();
    Ok((AppendHeaders(cookie.get().map(|cookie| (SET_COOKIE, cookie.clone()))), Json(reply)).into_response())
}

/// A filter that was ignored would pass for one that matched, so an unknown parameter is refused. An empty one is none.
fn add_query(schema: &Message, query: &str, request: &mut Value) -> Result<(), ApiError> {
    let mut pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).filter(|(_, text)| !text.is_empty()).collect();
    // Of several, the last counts.
    let mut seen = HashSet::new();
    pairs.reverse();
    pairs.retain(|(name, _)| schema.repeats(name) || name == "project" || seen.insert(name.clone()));
    Ok(pairs.iter().rev().try_for_each(|(name, text)| schema.assign(request, name, text))?)
}

/// A line of JSON for each message, or server-sent events if those are asked for.
fn streamed(headers: &HeaderMap, replies: Replies) -> Response {
    let as_events = headers.get(ACCEPT).is_some_and(|accept| accept == "text/event-stream");
    let lines = stream::unfold(Some(replies), move |replies| async move {
        let mut replies = replies?;
        let (json, rest) = loop {
            match tokio::time::timeout(KEEP_ALIVE, replies.next()).await {
                Err(_) if as_events => return Some((":\n\n".to_owned(), Some(replies))),
                Err(_) => {}
                Ok(reply) => match reply? {
                    Ok(result) => break (json!({"result": result}), Some(replies)),
                    Err(error) => {
                        break (json!({"error": {"grpc_code": error.code as u8, "message": error.message}}), None);
                    }
                },
            }
        };
        Some((if as_events { format!("data: {json}\n\n") } else { format!("{json}\n") }, rest))
    });
    let media = if as_events { "text/event-stream" } else { "application/json" };
    ([(CONTENT_TYPE.as_str(), media), ("x-accel-buffering", "no")], Body::from_stream(lines.map(Ok::<_, Infallible>)))
        .into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_repeat_and_unknown_ones_are_refused() {
        let list = wharf_proto::SIGNATURES.iter().find(|it| it.name.ends_with("ApplicationService/List")).unwrap();
        let parsed = |query| {
            let mut request = json!({});
            add_query(list.request, query, &mut request).ok().map(|()| request)
        };
        let expected = json!({"projects": ["a", "b c"], "repo": "y"});
        assert_eq!(parsed("projects=a&projects=b%20c&name=&fields=&repo=x&repo=y"), Some(expected));
        assert_eq!(parsed("fields=items"), None);
    }
}
