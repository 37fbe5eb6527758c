//! What an ApplicationSet generates, and what must change for that.
//!
//! [`generate`] gives the apps, or the questions that must be answered first. They are whole or an error, because
//! whatever is absent from them gets deleted. Nothing here does I/O.

pub mod credentials;
mod draft;
mod generators;
mod member;
mod params;
mod question;
pub mod rival;
pub mod rollout;
mod selector;
mod set;
mod settings;
mod shape;
pub mod spec;
pub mod status;
mod template;
mod terms;
#[cfg(test)]
mod tests;
mod wanted;

pub use draft::{Draft, Ignored, Place};
pub use generators::{Cluster, Generation, Selection, generate};
pub use member::Member;
pub use params::Params;
pub use question::{Answer, Answers, Feed, Forge, Git, Question};
pub use set::{ApplicationSet, Summary};
pub use settings::Settings;
pub use status::{Condition, Failure, Reason};
pub use terms::{Policy, Terms};
pub use wanted::Wanted;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub const KIND: &str = "ApplicationSet";
/// On an app it makes the deletion cascade. On a set it waits for the controller.
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// An error names the field.
fn read<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    items(value).iter().filter_map(Value::as_str)
}

/// The JSON merge patch from one to the other.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name.clone(), Value::Null));
    let changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
    let changed =
        changed.map(|(name, value)| (name.clone(), merge_patch(old.get(name).unwrap_or(&Value::Null), value)));
    Value::Object(removed.chain(changed).collect())
}
