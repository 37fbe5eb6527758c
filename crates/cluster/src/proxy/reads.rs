//! Reads and watches, less what Helm believes that it has deleted.

use std::collections::BTreeSet;

use http::{Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Bytes, Frame};
use serde_json::Value;
use tokio::time::timeout;

use super::route::{Place, parameter};
use super::upstream::{Answer, Ask, Stream, respond};
use super::{State, marks, storage};
use crate::call::{DEADLINE, JSON};
use crate::lock;

/// The namespaces and names of the hidden objects of one kind.
struct Veil(BTreeSet<(String, String)>);

impl State {
    pub(super) async fn read(&self, mut place: Place, mut ask: Ask) -> Result<Response<Stream>, Answer> {
        if storage::is_asked_for(&self.rules, &place, &ask) {
            place.namespace.clone_from(&self.rules.storage_namespace);
        }
        let veil = self.veil(&place);
        if veil.0.contains(&(place.namespace.clone(), place.name.clone())) {
            return Err(Answer::absent(&place));
        }
        if !veil.0.is_empty() {
            ask.accept = JSON.to_owned();
        }
        if parameter(&ask.query, "watch").is_some_and(|it| it != "false" && it != "0") {
            return self.watch(&place, &ask, veil).await;
        }
        let answer = self.fetch(&place.path(), &place.plural, &ask).await?;
        if answer.code != StatusCode::OK || (place.name.is_empty() && veil.0.is_empty()) {
            return Ok(answer.into_response());
        }
        let mut json = answer.json();
        if json.is_null() {
            return Ok(answer.into_response());
        } else if !place.name.is_empty() {
            json.pointer_mut("/metadata/managedFields").into_iter().for_each(marks::swap_managers);
        } else if let Some(Value::Array(items)) = json.get_mut("items") {
            items.retain(|item| !veil.covers(item));
        }
        Ok(Answer::of(answer.code, &json).into_response())
    }

    fn veil(&self, place: &Place) -> Veil {
        let hidden = lock(&self.hidden);
        let of_kind = hidden.iter().filter(|it| it.group == place.group && it.plural == place.plural);
        Veil(of_kind.map(|it| (it.namespace.clone(), it.name.clone())).collect())
    }

    /// Helm starts to watch for a deletion only after it has asked for it, so the veil is whole by then.
    async fn watch(&self, place: &Place, ask: &Ask, veil: Veil) -> Result<Response<Stream>, Answer> {
        let opened = timeout(DEADLINE, self.open(&place.path(), &place.plural, ask)).await;
        let (head, body) = opened.unwrap_or_else(|_| Err(self.api.timed_out()))?.into_parts();
        if veil.0.is_empty() || !head.status.is_success() {
            return Ok(respond(head.status, &head.headers, body.boxed_unsync()));
        }
        let mut unfinished = Vec::new();
        let sift = move |frame: Frame<Bytes>| frame.map_data(|piece| Bytes::from(veil.sift(&mut unfinished, &piece)));
        Ok(respond(head.status, &head.headers, body.map_frame(sift).boxed_unsync()))
    }
}

impl Veil {
    fn covers(&self, object: &Value) -> bool {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default().to_owned();
        self.0.contains(&(field("namespace"), field("name")))
    }

    /// The events that `piece` completes, one to a line, without those about hidden objects.
    fn sift(&self, unfinished: &mut Vec<u8>, piece: &[u8]) -> Vec<u8> {
        let mut shown = Vec::new();
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            unfinished.extend_from_slice(part);
            if part.ends_with(b"\n") {
                let line = std::mem::take(unfinished);
                if !serde_json::from_slice::<Value>(&line).is_ok_and(|event| self.covers(&event["object"])) {
                    shown.extend(line);
                }
            }
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_hidden_objects_events_go_however_the_stream_is_cut() {
        let veil = Veil(BTreeSet::from([("shop".to_owned(), "data".to_owned())]));
        let event =
            |namespace, name| format!("{}\n", json!({"object": {"metadata": {"namespace": namespace, "name": name}}}));
        let stream = [event("shop", "web"), event("shop", "data"), event("bank", "data")];
        for size in 1..200 {
            let mut unfinished = Vec::new();
            let shown: Vec<u8> =
                stream.concat().as_bytes().chunks(size).flat_map(|it| veil.sift(&mut unfinished, it)).collect();
            assert_eq!(String::from_utf8(shown).unwrap(), format!("{}{}", stream[0], stream[2]));
        }
    }
}
