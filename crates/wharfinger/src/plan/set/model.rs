//! What `-o json` says of a set. This is a public format, described in `docs/commands.md`.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use wharf_controller::{ChangedApp, Inspector, SetPreview};
use wharf_manifest::{FieldSet, diff, redact};
use wharf_view::plan::{FieldChange, Outcome};

#[derive(Debug, Default, Serialize)]
pub struct SetPlan {
    pub name: String,
    pub outcome: Outcome,
    /// Why there is no plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub unchanged: usize,
    /// The gravest first.
    pub apps: Vec<AppChange>,
    /// Why other apps cannot be made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct AppChange {
    pub name: String,
    pub action: Fate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Remove,
    /// It would be removed or changed, but for the set's policy or a pause.
    Keep,
    Change,
    Add,
}

impl SetPlan {
    pub fn failed(name: String, error: String) -> Self {
        Self { name, outcome: Outcome::Error, error: Some(error), ..Self::default() }
    }

    pub fn of(name: String, preview: &SetPreview, inspector: &Inspector) -> Self {
        let entry = |app, action| AppChange {
            name: inspector.name_of(app),
            action,
            reason: None,
            manifest: None,
            changes: Vec::new(),
        };
        let mut apps: Vec<_> = preview.remove.iter().map(|app| entry(app, Fate::Remove)).collect();
        apps.extend(
            preview.keep.iter().map(|it| AppChange { reason: Some(it.reason.clone()), ..entry(&it.live, Fate::Keep) }),
        );
        apps.extend(
            preview.change.iter().map(|it| AppChange { changes: changes(it), ..entry(&it.live, Fate::Change) }),
        );
        apps.extend(preview.add.iter().map(|app| AppChange {
            manifest: Some(redact::object(app.object.clone()).into_json()),
            ..entry(app, Fate::Add)
        }));
        let listed: BTreeSet<&String> = apps.iter().map(|app| &app.name).collect();
        let unchanged = preview.apps.iter().filter(|app| !listed.contains(&inspector.name_of(app))).count();
        let outcome = if !preview.problems.is_empty() {
            Outcome::Fails
        } else if apps.iter().any(|app| app.action != Fate::Keep) {
            Outcome::Changes
        } else {
            Outcome::Unchanged
        };
        Self {
            name,
            outcome,
            error: None,
            unchanged,
            apps,
            problems: preview.problems.clone(),
            warnings: preview.notes.clone(),
        }
    }

    /// How many apps it names.
    pub fn count(&self) -> usize {
        self.apps.len()
    }
}

fn changes(ChangedApp { live, after, .. }: &ChangedApp) -> Vec<FieldChange> {
    let differences = diff(live.object.json(), after.object.json(), &FieldSet::default()).into_iter();
    let shown = differences.map(|difference| redact::difference(&live.object.key(), difference));
    shown.map(|it| FieldChange { path: it.path.to_string(), before: it.before, after: it.after }).collect()
}
