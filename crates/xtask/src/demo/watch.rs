//! Prints what happens to an app while the user commits.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use wharf_testbed::objects::{items, text};
use wharf_testbed::{App, Controller};

const STEP: Duration = Duration::from_millis(200);

/// What is known about each subject: the app, its last sync, a resource or a condition.
type Facts = BTreeMap<String, String>;

/// Returns when interrupted, and fails if the controller ends.
pub fn follow(controller: &mut Controller, app: &App, interrupted: &AtomicBool) -> Result<()> {
    let mut known = Facts::new();
    while !interrupted.load(Ordering::Relaxed) {
        controller.ensure_running()?;
        // Deleting the app is something that the user may well try.
        let now = app.read().map_or_else(|error| Facts::from([("App".into(), error.to_string())]), |app| facts(&app));
        for change in changes(&known, &now) {
            println!("  {change}");
        }
        known = now;
        sleep(STEP);
    }
    Ok(())
}

/// A commit's SHA as git abbreviates it.
pub fn short(revision: &str) -> &str {
    revision.get(..7).unwrap_or(revision)
}

fn facts(app: &Value) -> Facts {
    let status = &app["status"];
    let sync = format!("{} at {}", text(&status["sync"]["status"]), short(text(&status["sync"]["revision"])));
    let mut facts = Facts::from([("App".into(), join(&[&sync, text(&status["health"]["status"])]))]);
    let operation = &status["operationState"];
    if !operation.is_null() {
        let said = [&operation["phase"], &operation["finishedAt"], &operation["message"]].map(text);
        facts.insert("Last sync".into(), join(&said));
    }
    for resource in items(&status["resources"]) {
        let state = join(&[text(&resource["status"]), text(&resource["health"]["status"])]);
        facts.insert(format!("{} {}", text(&resource["kind"]), text(&resource["name"])), state);
    }
    for condition in items(&status["conditions"]) {
        let messages = facts.entry(text(&condition["type"]).to_owned()).or_default();
        *messages = join(&[messages, text(&condition["message"])]);
    }
    facts
}

fn changes(before: &Facts, after: &Facts) -> Vec<String> {
    let changed = after.iter().filter(|(subject, state)| before.get(*subject) != Some(state));
    let gone = before.keys().filter(|subject| !after.contains_key(*subject));
    changed
        .map(|(subject, state)| format!("{subject}: {state}"))
        .chain(gone.map(|subject| format!("{subject}: no longer listed")))
        .collect()
}

fn join(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_changed_is_told() {
        let web = json!({"kind": "Deployment", "name": "web", "status": "Synced", "health": {"status": "Healthy"}});
        let banner = json!({"kind": "ConfigMap", "name": "banner", "status": "Synced"});
        let app = |revision: &str, resources: Value| {
            facts(&json!({"status": {"sync": {"status": "Synced", "revision": revision}, "resources": resources}}))
        };
        let (before, after) = (app("aaaaaaaaaa", json!([web, banner])), app("bbbbbbbbbb", json!([web])));
        assert_eq!(changes(&before, &after), ["App: Synced at bbbbbbb", "ConfigMap banner: no longer listed"]);
        assert!(changes(&after, &after).is_empty());
    }
}
