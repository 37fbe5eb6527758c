//! Reading `status.conditions`, which most operators fill in the same way.

use serde_json::Value;
use wharf_manifest::Object;

use super::{Health, Status, text};

#[derive(Clone, Copy)]
pub(super) struct Condition<'a> {
    json: &'a Value,
    /// That of its object.
    generation: &'a Value,
}

impl<'a> Condition<'a> {
    pub fn all(object: &'a Object) -> impl Iterator<Item = Self> {
        Self::within(object, object.at(&["status"]))
    }

    /// Those of one part of the status, such as a listener.
    pub fn within(object: &'a Object, part: &'a Value) -> impl Iterator<Item = Self> {
        let generation = object.at(&["metadata", "generation"]);
        part["conditions"].as_array().into_iter().flatten().map(move |json| Self { json, generation })
    }

    pub fn named(object: &'a Object, name: &str) -> Option<Self> {
        Self::all(object).find(|condition| condition.name() == name)
    }

    /// The first of these that is true.
    pub fn holding(object: &'a Object, names: &[&str]) -> Option<Self> {
        Self::all(object).find(|condition| condition.is_true() && names.contains(&condition.name()))
    }

    /// The first of these that is false.
    pub fn failing(object: &'a Object, names: &[&str]) -> Option<Self> {
        Self::all(object).find(|condition| condition.is_false() && names.contains(&condition.name()))
    }

    pub fn name(self) -> &'a str {
        text(&self.json["type"])
    }

    pub fn status(self) -> &'a str {
        text(&self.json["status"])
    }

    pub fn reason(self) -> &'a str {
        text(&self.json["reason"])
    }

    pub fn is_true(self) -> bool {
        self.status() == "True"
    }

    pub fn is_false(self) -> bool {
        self.status() == "False"
    }

    /// Whether it speaks of an earlier spec.
    pub fn is_stale(self) -> bool {
        is_behind(&self.json["observedGeneration"], self.generation)
    }

    /// Its message, or else its reason.
    pub fn words(self) -> &'a str {
        Some(text(&self.json["message"])).filter(|message| !message.is_empty()).unwrap_or(self.reason())
    }

    /// The verdict in this condition's words, unless the condition is out of date.
    pub fn means(self, status: Status) -> Health {
        if self.is_stale() { unseen() } else { status.because(self.words()) }
    }

    /// For a condition that is true when all is well, and false only after a failure.
    pub fn verdict(self) -> Health {
        self.means(match self.status() {
            "True" => Status::Healthy,
            "False" => Status::Degraded,
            _ => Status::Progressing,
        })
    }
}

/// Whether the whole status speaks of an earlier spec. One that does not say is taken to be current.
pub(super) fn is_stale(object: &Object) -> bool {
    is_behind(object.at(&["status", "observedGeneration"]), object.at(&["metadata", "generation"]))
}

/// Argo Rollouts writes generations as text.
pub(super) fn is_behind(observed: &Value, generation: &Value) -> bool {
    let number = |value: &Value| value.as_i64().or_else(|| value.as_str()?.parse().ok());
    number(observed).zip(number(generation)).is_some_and(|(observed, generation)| observed < generation)
}

/// For a kind whose whole state is in one condition.
pub(super) fn by_condition(object: &Object, name: &str) -> Health {
    if is_stale(object) { unseen() } else { Condition::named(object, name).map_or_else(unreported, Condition::verdict) }
}

pub(super) fn unseen() -> Health {
    Status::Progressing.because("Its controller has not seen the latest change yet")
}

pub(super) fn unreported() -> Health {
    Status::Progressing.because("Its controller has not reported on it yet")
}
