//! The answer, as `-o json` prints it. This is a public format, described in `docs/commands.md`.

use serde::Serialize;
use serde_json::Value;
use wharf_manifest::ObjectKey;

/// Raised when a field goes or changes its meaning.
pub const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize)]
pub struct Document {
    pub version: u32,
    pub apps: Vec<AppPlan>,
    /// Deletes may take along objects of these kinds too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<Unlisted>,
}

#[derive(Debug, Serialize)]
pub struct Unlisted {
    pub kind: String,
    pub error: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AppPlan {
    pub name: String,
    pub outcome: Outcome,
    /// Why there is no plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub auto_prune: bool,
    pub unchanged: usize,
    /// The gravest first, so that cutting the list loses the least.
    pub objects: Vec<ObjectPlan>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disagreements: Vec<Disagreement>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    #[default]
    Unchanged,
    Changes,
    Fails,
    Error,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectPlan {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub action: Verb,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Why it would fail the sync.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FieldChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restarts: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub data: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub takes_along: Vec<Loss>,
    /// `manifest` or `changes`, for people.
    #[serde(skip)]
    pub diff: Vec<String>,
    /// How many more it takes along that the reader may not see, and how many of those hold data.
    #[serde(skip)]
    pub hidden_losses: usize,
    #[serde(skip)]
    pub hidden_data: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    /// It could not be compared.
    Unknown,
    Prune,
    Recreate,
    Hold,
    Update,
    Create,
    /// It is another app's, or is being deleted already.
    Skip,
    /// It is named only for fields that are kept or ignored.
    #[default]
    None,
}

#[derive(Debug, Serialize)]
pub struct FieldChange {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

#[derive(Debug, Serialize)]
pub struct Loss {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub data: bool,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct Disagreement {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub reason: String,
}

impl AppPlan {
    pub fn failed(name: &str, error: String) -> Self {
        Self { name: name.to_owned(), outcome: Outcome::Error, error: Some(error), ..Self::default() }
    }

    /// An object that could not be compared is an error, lest a script take a partial plan for the whole.
    pub fn conclude(mut self) -> Self {
        let any = |test: fn(&ObjectPlan) -> bool| self.objects.iter().any(test);
        self.outcome = if any(|object| object.action == Verb::Unknown) {
            Outcome::Error
        } else if any(|object| object.failure.is_some()) {
            Outcome::Fails
        } else if !self.disagreements.is_empty() || any(|object| object.action != Verb::None) {
            Outcome::Changes
        } else {
            Outcome::Unchanged
        };
        self
    }
}

impl ObjectPlan {
    /// How many objects with data its deletion destroys.
    pub fn data_at_stake(&self) -> usize {
        usize::from(self.data) + self.hidden_data + self.takes_along.iter().filter(|loss| loss.data).count()
    }
}
