//! Makes `argocd app diff` show the plan.
//!
//! That program compares for itself, by a three-way merge with its own ideas of defaults. So it is not given the live
//! object to compare with, but the declared one with the plan's differences undone, and marked as applied.

use serde_json::{Value, json};
use wharf_engine::desired::{Mark, MarkRole};
use wharf_manifest::{Difference, LAST_APPLIED, Object};

use super::find::find_named;
use super::managed::normalized;
use crate::rpc::{Call, Reply};
use crate::wire::{Code, without_blanks};

/// In the diff of an object that is out of sync with no field to show for it.
const NOTE: &str = "wharfinger.dev/out-of-sync";
const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const AS_APPLIED: [&str; 3] = ["metadata", "annotations", LAST_APPLIED];
/// No manager owns these.
const IDENTITY: [&[&str]; 6] = [
    &["."],
    &["f:apiVersion"],
    &["f:kind"],
    &["f:metadata", "."],
    &["f:metadata", "f:name"],
    &["f:metadata", "f:namespace"],
];

/// The program gives these kinds their defaults, and would show each that the stand-in lacks as added.
const DEFAULTED_GROUPS: [&str; 7] = [
    "",
    "apps",
    "batch",
    "autoscaling",
    "networking.k8s.io",
    "rbac.authorization.k8s.io",
    "admissionregistration.k8s.io",
];

pub struct StandIn {
    /// What would be declared if the app were Synced.
    pub declared: Object,
    /// The same as if it had been applied.
    pub live: Object,
}

impl StandIn {
    /// `reason` is there if the object is not Synced.
    pub fn new(
        target: &Object,
        real: Option<&Object>,
        differences: &[Difference],
        reason: Option<&str>,
        marks: &[Mark],
    ) -> Self {
        let mut declared = target.clone();
        for Difference { path, before, .. } in differences.iter().rev() {
            match before {
                Some(before) => path.set(declared.json_mut(), before.clone()),
                None => path.remove(declared.json_mut()),
            }
        }
        if let Some(reason) = reason.filter(|_| declared == *target) {
            declared.set(&["metadata", "annotations", NOTE], reason);
        }
        let options = target.annotation(SYNC_OPTIONS).unwrap_or_default();
        let by_server = options.split(',').any(|option| option.trim() == "ServerSideApply=true");
        let mut live = applied(&declared, by_server);
        if let Some(real) = real.filter(|real| DEFAULTED_GROUPS.contains(&real.group())) {
            // The program replaces most lists whole, so an item with more in it would make a Synced object differ.
            let enters =
                |list: &str| reason.is_some() || (!by_server && matches!(list, "containers" | "initContainers"));
            let mut real = real.clone();
            real.remove(&["metadata"]);
            real.remove(&["status"]);
            fill(live.json_mut(), real.json(), &enters);
        }
        // The program adds these to the manifests of another revision.
        for object in [&mut declared, &mut live] {
            for Mark { slot, role } in marks {
                if let (MarkRole::Written(value), None) = (role, slot.path().get(object.json())) {
                    slot.path().set(object.json_mut(), value.as_str().into());
                }
            }
        }
        Self { declared, live }
    }
}

/// The program sees that a field would go only if it seems to have been applied, in the way that it will be.
fn applied(declared: &Object, by_server: bool) -> Object {
    let mut live = declared.clone();
    if by_server {
        let mut fields = Object::new(fields_of(declared.json()));
        for path in IDENTITY {
            fields.remove(path);
        }
        let (version, fields) = (declared.api_version(), fields.into_json());
        let entry = json!({"operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": fields});
        live.set(&["metadata", "managedFields"], json!([entry]));
    } else {
        live.set(&AS_APPLIED, declared.json().to_string());
    }
    live
}

/// Adds the fields that only `real` has. Items pair up by name or, with none, by place.
fn fill(value: &mut Value, real: &Value, enters: &dyn Fn(&str) -> bool) {
    let (Some(fields), Some(real)) = (value.as_object_mut(), real.as_object()) else { return };
    for (name, real) in real {
        match (fields.get_mut(name), real) {
            (None, _) => drop(fields.insert(name.clone(), real.clone())),
            (Some(Value::Array(items)), Value::Array(others)) if enters(name) => {
                for (place, item) in items.iter_mut().enumerate() {
                    let other = match &item["name"] {
                        Value::Null => others.get(place),
                        name => others.iter().find(|other| other["name"] == *name),
                    };
                    other.into_iter().for_each(|other| fill(item, other, enters));
                }
            }
            (Some(field), _) => fill(field, real, enters),
        }
    }
}

/// As `managedFields` has them. The program has no schemas, so a list is one value to it, and its manager has no name.
fn fields_of(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten().map(|(name, field)| (format!("f:{name}"), fields_of(field)));
    let itself = value.as_object().filter(|fields| !fields.is_empty()).map(|_| (".".to_owned(), json!({})));
    Value::Object(fields.chain(itself).collect())
}

/// In place of an object with secret values, since the program fails on a mask that stands for a number.
pub fn outline(object: &Object) -> Object {
    let metadata = without_blanks(json!({"name": object.name(), "namespace": object.namespace()}));
    json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata}).into()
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
        (parsed(&told["diff"]).or(planned.0), target)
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
            let StandIn { declared, live } = StandIn::new(&target, None, differences, reason, &[]);
            assert_eq!(live.text(&AS_APPLIED), declared.json().to_string());
            declared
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

    #[test]
    fn defaults_go_into_other_lists_than_containers_only_if_the_object_differs_anyway() {
        let pod = |spec: Value| Object::new(json!({"apiVersion": "v1", "kind": "Pod", "spec": spec}));
        let target = pod(json!({"priority": "1", "containers": [{"name": "b"}], "tolerations": [{}]}));
        let containers = json!([{"name": "a"}, {"name": "b", "tty": true}]);
        let real = pod(json!({"priority": 1, "os": 2, "containers": containers, "tolerations": [{"key": 3}]}));
        for (reason, toleration) in [(None, json!({})), (Some("changes"), json!({"key": 3}))] {
            let expected =
                json!({"priority": "1", "os": 2, "containers": [containers[1]], "tolerations": [toleration]});
            assert_eq!(*StandIn::new(&target, Some(&real), &[], reason, &[]).live.at(&["spec"]), expected);
        }
    }
}
