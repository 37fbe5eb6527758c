//! How far a RollingSync has come, step by step.

use serde::Deserialize;
use serde_json::Value;
use wharf_appset::ApplicationSet;
use wharf_appset::rollout::Entry;
use wharf_engine::app_name;
use wharf_engine::guard::list;

use super::generators::expression;
use crate::status::Badge;

/// Those that are not done come first, so what is left out matters least.
const MOST_APPS: usize = 20;

pub struct Step {
    pub title: String,
    /// Which apps it takes, and how many at once.
    pub rule: String,
    pub done: usize,
    pub total: usize,
    /// The name, the state and the reason for that.
    pub apps: Vec<(String, Badge, String)>,
}

/// Empty unless the status tells of a rollout.
pub fn steps(set: &ApplicationSet, home: &str) -> Vec<Step> {
    let entries = set.object.items(&["status", "applicationStatus"]).iter();
    let mut entries: Vec<Entry> = entries.filter_map(|entry| Entry::deserialize(entry).ok()).collect();
    if entries.is_empty() {
        return Vec::new();
    }
    entries.sort_by_key(|entry| (entry.status == "Healthy", entry.status == "Waiting"));
    let app = |entry: &&Entry| {
        let badge = match entry.status.as_str() {
            "Waiting" => Badge::of("Suspended"),
            "Pending" => Badge::of("Progressing"),
            status => Badge::of(status),
        };
        let name = app_name::qualified(home, set.object.namespace(), &entry.application);
        (name, Badge { label: entry.status.clone(), ..badge }, entry.message.clone())
    };
    let step = |title: String, rule: String, number: &str| {
        let own: Vec<&Entry> = entries.iter().filter(|entry| entry.step == number).collect();
        let done = own.iter().filter(|entry| entry.status == "Healthy").count();
        Step { title, rule, done, total: own.len(), apps: own.iter().take(MOST_APPS).map(app).collect() }
    };
    let declared = set.object.items(&["spec", "strategy", "rollingSync", "steps"]).iter().zip(1..);
    let declared =
        declared.map(|(it, number): (_, usize)| step(format!("Step {number}"), rule(it), &number.to_string()));
    let rest = step("In no step".to_owned(), "The set does not sync these".to_owned(), "-1");
    declared.chain(Some(rest).filter(|rest| rest.total > 0)).collect()
}

fn rule(step: &Value) -> String {
    let which = list(step["matchExpressions"].as_array().into_iter().flatten().map(expression));
    let which = if which.is_empty() { "Every other app" } else { &which };
    match &step["maxUpdate"] {
        Value::Null => which.to_owned(),
        limit => format!("{which} · {} at a time", limit.to_string().trim_matches('"')),
    }
}
