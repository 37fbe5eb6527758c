//! Clears what an apply chokes on: stale defaults and hand-made list items that contradict what Git now says.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use wharf_manifest::{FieldSet, Object, Path, Step};

use super::attempt::{Trial, without};
use super::removal::is_key_field;
use super::{Ask, Segments};
use crate::request::Request;

/// The server may name a second obstacle only once the first is gone.
const ROUNDS: usize = 6;

/// The update to `merged` that passes with as few undeclared fields cleared as will do.
pub fn clear<'a>(trial: &Trial<'a>, merged: Object, body: &Object) -> Ask<Option<(Request, &'a Object)>> {
    let update = |cleared: &[Path]| trial.update(without(&merged, &cleared.iter().collect::<Vec<_>>()));
    let mut cleared: Vec<Path> = Vec::new();
    for _ in 0..ROUNDS {
        let request = update(&cleared);
        let refusal = match trial.answers.to(&request)? {
            Err(refusal) => refusal,
            Ok(answer) => {
                let mut best = (request, answer);
                for path in cleared.clone() {
                    let fewer: Vec<Path> = cleared.iter().filter(|other| **other != path).cloned().collect();
                    let request = update(&fewer);
                    if let Ok(answer) = trial.answers.to(&request)? {
                        (best, cleared) = ((request, answer), fewer);
                    }
                }
                return Ok(Some(best));
            }
        };
        let news = |search: Search| {
            let found = refusal.fields.iter().flat_map(|field| search(field, &request.body, body, trial.shape));
            Some(found.filter(|path| !cleared.contains(path)).collect::<BTreeSet<_>>()).filter(|new| !new.is_empty())
        };
        let Some(new) = news(suspects).or_else(|| news(alternatives)) else { break };
        cleared.extend(new);
    }
    Ok(None)
}

type Search = fn(&str, &Object, &Object, &FieldSet) -> Vec<Path>;

/// In a list item, the undeclared neighbours of the blamed field. Of `value` and `valueFrom`, or of two sources of a
/// volume, the server blames the same one whichever Git declares.
fn alternatives(field: &str, sent: &Object, body: &Object, shape: &FieldSet) -> Vec<Path> {
    let parent = segments(field).split_last().and_then(|(_, parent)| shape.locate(sent.json(), parent));
    let Some(parent) = parent.filter(|path| path.0.iter().any(|step| matches!(step, Step::Key(_)))) else {
        return Vec::new();
    };
    let names = parent.get(sent.json()).and_then(Value::as_object).into_iter().flat_map(Map::keys);
    names.map(|name| parent.join(Step::field(name))).filter(|path| is_removable(path, body)).collect()
}

fn is_removable(path: &Path, body: &Object) -> bool {
    path.0.first() != Some(&Step::field("metadata")) && !is_key_field(path) && path.get(body.json()).is_none()
}

/// The blamed field and the items of the innermost list on its path, as far as Git does not declare them.
fn suspects(field: &str, sent: &Object, body: &Object, shape: &FieldSet) -> Vec<Path> {
    let segments = segments(field);
    let exact = shape.locate(sent.json(), &segments);
    let nearest = (1..=segments.len()).rev().find_map(|length| shape.locate(sent.json(), &segments[..length]));
    let nearest = nearest.unwrap_or_default();
    let mut lists = (1..=nearest.0.len()).rev().map(|length| Path(nearest.0[..length].to_vec()));
    let items = lists.find_map(|list| {
        let items = list.get(sent.json())?.as_array()?;
        Some(items.iter().filter_map(|item| Some(list.join(shape.at(&list).step_for(item)?))).collect::<Vec<_>>())
    });
    exact.into_iter().chain(items.into_iter().flatten()).filter(|path| is_removable(path, body)).collect()
}

/// Reads the server's notation: `spec.ports[1].name`, `data[app.conf]`.
fn segments(field: &str) -> Segments {
    let mut segments = Vec::new();
    for part in field.split(']') {
        let (names, subscript) = part.split_once('[').map_or((part, None), |(names, inside)| (names, Some(inside)));
        segments.extend(names.split('.').filter(|name| !name.is_empty()).chain(subscript).map(str::to_owned));
    }
    segments
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_git_does_not_declare_is_suspected() {
        let shape = FieldSet::from_json(&json!({"f:spec": {"f:ports": {"k:{\"port\":80}": {".": {}, "f:name": {}}}}}));
        let body = json!({"spec": {"type": "A", "ports": [{"port": 80, "name": "web"}]}});
        let sent = json!({"spec": {"type": "A", "old": 1, "ports": [{"port": 81, "name": "web"}, {"port": 80, "name": "web"}]}});
        let (body, sent) = (body.into(), sent.into());
        let named = |field| suspects(field, &sent, &body, &shape).iter().map(Path::to_string).collect::<Vec<_>>();
        assert_eq!(named("spec.ports[1].name"), ["spec.ports[port=81]"]);
        assert_eq!(named("spec.old"), ["spec.old"]);
        assert!(named("spec.type").is_empty() && named("spec").is_empty() && named("").is_empty());
        assert_eq!(segments("data[app.conf].x"), ["data", "app.conf", "x"]);
    }
}
