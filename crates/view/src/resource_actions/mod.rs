//! Resource actions: what a person may do to one of an app's objects, beside syncing it.
//!
//! Only `run` does I/O. An action is worked out as [effects](effect::Effects), which are checked before any is sent.

mod builtin;
mod custom;
mod effect;
mod run;

use std::collections::BTreeMap;

use wharf_manifest::ObjectKey;

pub type Arguments = BTreeMap<String, String>;

/// An action that an object has in its present state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceAction {
    pub name: String,
    /// May be empty, as may the icon's class.
    pub display_name: String,
    pub icon_class: String,
    pub disabled: bool,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// For a form to start with.
    pub suggestion: String,
}

/// What `argocd-rbac-cm` calls the right to run an action.
pub fn right_to_run(key: &ObjectKey, action: &str) -> String {
    format!("action/{}/{}/{action}", key.group, key.kind)
}
