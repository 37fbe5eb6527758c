//! Reads Argo CD's objects and settings, and writes its status.
//!
//! This crate is the only one that knows those formats. It translates them to the engine's terms and back, and does
//! no I/O.

pub mod admission;
mod application;
pub mod automation;
pub mod clusters;
mod condition;
pub mod control;
pub mod declare;
pub mod depends;
pub mod doctor;
mod edition;
mod glob;
pub mod handback;
pub mod handover;
pub mod health_scripts;
pub mod hooks;
pub mod inputs;
pub mod marks;
pub mod metrics;
pub mod notifications;
pub mod operation;
pub mod options;
pub mod project;
mod provenance;
pub mod recipe;
pub mod registration;
pub mod repositories;
pub mod rival;
pub mod settings;
pub mod source;
pub mod spec;
pub mod status;
pub mod takeover;
pub mod workload;

pub use application::Application;
pub use condition::{Condition, Kind as ConditionKind};
pub use edition::Edition;
#[cfg(fuzzing)]
pub use project::fuzz;
pub use settings::Settings;
pub use wharf_engine::whole_seconds;
pub use wharf_source::is_confidential;

pub const GROUP: &str = "argoproj.io";
pub const VERSION: &str = "v1alpha1";
/// The field manager that managed objects are written as.
pub const MANAGER: &str = "argocd-controller";
/// The label on the Secrets of repositories and clusters.
pub const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
pub const IN_CLUSTER_SERVER: &str = "https://kubernetes.default.svc";
pub const IN_CLUSTER_NAME: &str = "in-cluster";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The entries of one of our own lists, which have commas or blanks between them.
fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty())
}
