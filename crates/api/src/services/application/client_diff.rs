//! Makes `argocd app diff` show the plan.
//!
//! That program compares for itself, by a three-way merge with its own ideas of defaults. So it is not given the live
//! object to compare with, but the declared one with the plan's differences undone, and marked as last applied.

use serde_json::{Value, json};
use wharf_engine::desired::{Mark, MarkRole};
use wharf_manifest::{Difference, LAST_APPLIED, Object};

use super::find::find_named;
use super::managed::normalized;
use crate::rpc::{Call, Reply};
use crate::wire::Code;

/// In the diff of an object that is out of sync with no field to show for it.
const NOTE: &str = "wharfinger.dev/out-of-sync";
const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const AS_APPLIED: [&str; 3] = ["metadata", "annotations", LAST_APPLIED];

/// `reason` is there if the object is not Synced.
pub fn stand_in(target: &Object, differences: &[Difference], reason: Option<&str>, marks: &[Mark]) -> Object {
    let mut live = target.clone();
    for Difference { path, before, .. } in differences.iter().rev() {
        match before {
            Some(before) => path.set(live.json_mut(), before.clone()),
            None => path.remove(live.json_mut()),
        }
    }
    if let Some(reason) = reason {
        // For such an object the program merges by field managers, and so sees no removal.
        let options = target.annotation(SYNC_OPTIONS).filter(|options| options.contains("ServerSideApply=true"));
        match options {
            Some(options) if differences.iter().all(|difference| difference.after.is_none()) => {
                live.set(&["metadata", "annotations", SYNC_OPTIONS], format!("{options} ({reason})"));
            }
            _ if live == *target => live.set(&["metadata", "annotations", NOTE], reason),
            _ => {}
        }
    }
    live.set(&AS_APPLIED, live.json().to_string());
    // The program adds these to the manifests of another revision.
    for Mark { slot, role } in marks {
        if let (MarkRole::Written(value), None) = (role, slot.path().get(live.json())) {
            slot.path().set(live.json_mut(), value.as_str().into());
        }
    }
    live
}

/// The program sends back what `ManagedResources` told it, which holds the server's answer already. A manifest of
/// another revision is compared with what Git declares of the live object.
pub async fn server_side(call: Call) -> Reply {
    find_named(&call, call.text("appName"), call.text("appNamespace"), "get").await?;
    let list = |field: &str| call.request[field].as_array().map_or(&[][..], Vec::as_slice);
    if list("liveResources").len() != list("targetManifests").len() {
        return Err(Code::InvalidArgument.saying("give one of targetManifests for each of liveResources"));
    }
    let items: Vec<Value> = list("liveResources").iter().zip(list("targetManifests")).map(compared).collect();
    Ok(json!({"modified": items.iter().any(|item| item["modified"] == true), "items": items}))
}

fn compared((told, target): (&Value, &Value)) -> Value {
    let parsed = |text: &Value| serde_json::from_str(text.as_str()?).ok().filter(Value::is_object).map(Object::new);
    let (live, target) = (parsed(&told["liveState"]), parsed(target));
    let planned = (live.clone().map(|it| normalized(it, live.as_ref())), parsed(&told["predictedLiveState"]));
    let is_current = target == parsed(&told["targetState"]);
    let (before, after) = if is_current && target.is_some() && (planned.0 != planned.1 || told["modified"] != true) {
        planned
    } else {
        let mut declared = parsed(&told["normalizedLiveState"]);
        declared.iter_mut().for_each(|it| drop(it.remove(&AS_APPLIED)));
        (declared, target)
    };
    let text = |object: &Option<Object>| object.as_ref().map_or(&Value::Null, Object::json).to_string();
    json!({
        "group": told["group"], "kind": told["kind"], "namespace": told["namespace"], "name": told["name"],
        "liveState": text(&before), "targetState": text(&after), "modified": before != after,
    })
}

#[cfg(test)]
mod tests {
    use wharf_manifest::Path;

    use super::*;

    #[test]
    fn the_stand_in_differs_from_the_target_just_where_the_plan_does() {
        let target = Object::new(json!({"metadata": {"name": "a"}, "data": {"changed": "2", "new": "3"}}));
        let difference = |key, before: Option<&str>, after: Option<&str>| Difference {
            path: Path::of_fields(&["data", key]),
            before: before.map(Value::from),
            after: after.map(Value::from),
        };
        let applied = |differences: &[Difference], reason| -> Object {
            Object::new(serde_json::from_str(stand_in(&target, differences, reason, &[]).text(&AS_APPLIED)).unwrap())
        };
        assert_eq!(applied(&[], None), target);
        assert_eq!(applied(&[], Some("refused")).annotation(NOTE), Some("refused"));
        let differences = [
            difference("changed", Some("1"), Some("2")),
            difference("new", None, Some("3")),
            difference("old", Some("0"), None),
        ];
        assert_eq!(
            applied(&differences, Some("changes")).json(),
            &json!({"metadata": {"name": "a"}, "data": {"changed": "1", "old": "0"}})
        );
    }
}
