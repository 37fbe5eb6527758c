//! The next status of an object, in the form that the `flux` command and kstatus read.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wharf_manifest::Object;

use crate::{REQUESTED_AT, generation};

pub const READY: &str = "Ready";
/// This and [`STALLED`] are present only while they are true.
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
/// The schema allows four times as much, but the whole object must fit into etcd.
const LONGEST_MESSAGE: usize = 8000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Truth {
    True,
    False,
    #[default]
    Unknown,
}

/// One aspect of the object's state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: Truth,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    pub last_transition_time: String,
}

/// Why an object is not Ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// As Flux names it.
    pub reason: &'static str,
    pub message: String,
    /// Only a change of the object or the settings can cure it.
    pub is_final: bool,
}

impl Failure {
    pub fn new(reason: &'static str, message: impl fmt::Display) -> Self {
        Self { reason, message: message.to_string(), is_final: false }
    }

    pub fn stalled(reason: &'static str, message: impl fmt::Display) -> Self {
        Self { is_final: true, ..Self::new(reason, message) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

pub fn condition(object: &Object, kind: &str) -> Option<Condition> {
    let found = object.items(&["status", "conditions"]).iter().find(|it| it["type"] == kind)?;
    Condition::deserialize(found).ok()
}

/// At its current generation.
pub fn is_ready(object: &Object) -> bool {
    object.at(&["status", "observedGeneration"]) == generation(object)
        && condition(object, READY).is_some_and(|ready| ready.status == Truth::True)
}

/// Starts as the stored status, so that what is not touched stays.
pub struct Report<'a> {
    object: &'a Object,
    fields: Map<String, Value>,
    conditions: Vec<Condition>,
    now: Timestamp,
}

impl<'a> Report<'a> {
    pub fn new(object: &'a Object, now: Timestamp) -> Self {
        let mut fields = object.at(&["status"]).as_object().cloned().unwrap_or_default();
        let conditions = fields.remove("conditions").and_then(|list| serde_json::from_value(list).ok());
        let now = Timestamp::from_second(now.as_second()).unwrap_or(now);
        Self { object, fields, conditions: conditions.unwrap_or_default(), now }
    }

    /// In whole seconds, as Kubernetes writes times.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn field(&self, name: &str) -> &Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }

    /// Null removes it.
    pub fn set_field(&mut self, name: &str, value: impl Into<Value>) {
        match value.into() {
            Value::Null => self.fields.remove(name),
            value => self.fields.insert(name.to_owned(), value),
        };
    }

    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|known| known.r#type == kind)
    }

    pub fn set(&mut self, kind: &str, status: Truth, reason: &str, message: &str) {
        let cut = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
        let stored = condition(self.object, kind).filter(|stored| stored.status == status);
        let new = Condition {
            r#type: kind.to_owned(),
            status,
            reason: reason.to_owned(),
            message: if cut.len() < message.len() { format!("{cut}…") } else { cut.to_owned() },
            observed_generation: generation(self.object),
            last_transition_time: stored.map_or_else(|| self.now.to_string(), |stored| stored.last_transition_time),
        };
        match self.conditions.iter_mut().find(|known| known.r#type == kind) {
            Some(known) => *known = new,
            None => self.conditions.push(new),
        }
    }

    pub fn remove(&mut self, kind: &str) {
        self.retain(|known| known != kind);
    }

    /// By type.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.conditions.retain(|known| keep(&known.r#type));
    }

    /// Work is under way.
    pub fn progress(&mut self, message: &str) {
        self.remove(STALLED);
        self.set(RECONCILING, Truth::True, "Progressing", message);
        self.set(READY, Truth::Unknown, "Progressing", message);
    }

    pub fn succeed(&mut self, reason: &str, message: &str) {
        self.retain(|kind| kind != RECONCILING && kind != STALLED);
        self.set(READY, Truth::True, reason, message);
        self.set_field("observedGeneration", generation(self.object));
        self.answer_request();
    }

    pub fn fail(&mut self, Failure { reason, message, is_final }: &Failure) {
        self.set(READY, Truth::False, reason, message);
        if *is_final {
            self.remove(RECONCILING);
            self.set(STALLED, Truth::True, reason, message);
            self.set_field("observedGeneration", generation(self.object));
        } else {
            self.remove(STALLED);
            self.set(RECONCILING, Truth::True, "ProgressingWithRetry", "It will be tried again");
        }
        self.answer_request();
    }

    /// Tells `flux reconcile` that what it asked for is done.
    pub fn answer_request(&mut self) {
        self.object
            .annotation(REQUESTED_AT)
            .into_iter()
            .for_each(|token| self.set_field("lastHandledReconcileAt", token));
    }

    /// The merge patch for the status of this version of the object. None if there is nothing to say.
    pub fn patch(mut self) -> Option<Value> {
        let place = |it: &Condition| [STALLED, RECONCILING, READY].iter().position(|kind| *kind == it.r#type);
        self.conditions.sort_by_key(|it| (place(it).unwrap_or(usize::MAX), it.r#type.clone()));
        if !self.conditions.is_empty() {
            self.fields.insert("conditions".to_owned(), json!(self.conditions));
        }
        let changes = merge_patch(self.object.at(&["status"]), self.fields);
        (!changes.is_empty())
            .then(|| json!({"metadata": {"resourceVersion": self.object.resource_version()}, "status": changes}))
    }
}

fn merge_patch(old: &Value, new: Map<String, Value>) -> Map<String, Value> {
    let names = old.as_object().into_iter().flat_map(Map::keys);
    let mut patch: Map<_, _> = names.filter(|it| !new.contains_key(*it)).map(|it| (it.clone(), Value::Null)).collect();
    for (name, value) in new.into_iter().filter(|(name, value)| old[name] != *value) {
        let change = match value {
            Value::Object(fields) => merge_patch(&old[&name], fields).into(),
            value => value,
        };
        patch.insert(name, change);
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(object: &Object, second: i64, edit: impl Fn(&mut Report)) -> Option<Object> {
        let mut report = Report::new(object, Timestamp::from_second(second).unwrap());
        edit(&mut report);
        let mut next = object.clone();
        report.patch()?["status"].as_object()?.iter().for_each(|(name, it)| next.set(&["status", name], it.clone()));
        Some(next)
    }

    #[test]
    fn the_same_outcome_is_written_once_and_leaves_no_trace_of_a_failure() {
        let object = Object::new(json!({"metadata": {"generation": 2, "annotations": {REQUESTED_AT: "now"}}}));
        let failed = after(&object, 1, |report| report.fail(&Failure::new("BuildFailed", "no"))).unwrap();
        assert!(!is_ready(&failed) && !crate::is_requested(&failed) && condition(&failed, RECONCILING).is_some());
        let succeed = |report: &mut Report| {
            report.progress("on it");
            report.succeed("Succeeded", "yes");
        };
        let ready = after(&failed, 2, succeed).unwrap();
        assert!(is_ready(&ready) && ready.items(&["status", "conditions"]).len() == 1);
        assert!(after(&ready, 3, succeed).is_none());
    }

    #[test]
    fn a_field_that_is_gone_is_removed_at_any_depth() {
        let object = Object::new(json!({"status": {"artifact": {"size": 1, "path": "a"}, "url": "u"}}));
        let mut report = Report::new(&object, Timestamp::UNIX_EPOCH);
        report.set_field("artifact", json!({"path": "a"}));
        report.set_field("url", Value::Null);
        assert_eq!(report.patch().unwrap()["status"], json!({"artifact": {"size": null}, "url": null}));
    }
}
