//! Argo CD's policies, and what they allow.
//!
//! A [`Policy`] is `argocd-rbac-cm`, and [`Projects`] are the roles of the AppProjects. [`Rights`] picks out of both,
//! once, the rules that bear on one caller, so that each of the checks that follow is a few comparisons.

mod line;
mod pattern;
mod policy;
mod project;
mod rights;
mod rule;
#[cfg(test)]
mod tests;

pub use policy::{CONFIG_MAP, Policy};
pub use project::{Project, Projects, check_project_policy, project_role};
pub use rights::{Caller, Rights};

/// The account that has `role:admin` whatever the policy says.
pub const ADMIN: &str = "admin";

pub const RESOURCES: [&str; 12] = [
    "applications",
    "applicationsets",
    "logs",
    "exec",
    "clusters",
    "repositories",
    "write-repositories",
    "projects",
    "accounts",
    "certificates",
    "gpgkeys",
    "extensions",
];

pub const ACTIONS: [&str; 8] = ["get", "create", "update", "delete", "sync", "override", "action", "invoke"];

/// The resources whose objects can be named `PROJECT/...`.
const IN_PROJECTS: [&str; 6] = ["applications", "applicationsets", "logs", "exec", "clusters", "repositories"];
