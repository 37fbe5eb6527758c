//! Objects that Argo CD takes for an app's because of a mark that somebody else put on them.

use wharf_manifest::{Object, managers};

use super::protections::{app_option, object_option};
use super::{Check, Finding, Setup};
use crate::application::Application;
use crate::takeover::{listed_as_declared, listed_for_pruning, was_applied_by_argo_cd};

const CURE: &str = "Do not prune the app, or delete it with cascade. Take it over: Wharfinger deletes \
    only what Git declared. Until then, annotate each object with argocd.argoproj.io/sync-options=Prune=false,Delete=false";

pub fn findings(app: &Application, setup: &Setup) -> Vec<Finding> {
    let (declared, listed) = (listed_as_declared(app), listed_for_pruning(app));
    // Until Argo CD has compared the app, Git may declare anything that has its mark.
    let is_compared = matches!(app.object.text(&["status", "sync", "status"]), "Synced" | "OutOfSync");
    let is_stray = |live: &&Object| {
        let key = live.key();
        (listed.contains(&key) || (is_compared && !declared.contains(&key)))
            && setup.census.is_prunable(live, app)
            && !was_applied_by_argo_cd(live)
    };
    let finding = |live: &Object| Finding {
        holds_data: holds_data(live),
        ..Check::WouldPrune.finds(live.key(), problem(live, app), CURE).within(app)
    };
    setup.objects_of(app).into_iter().filter(is_stray).map(finding).collect()
}

fn problem(live: &Object, app: &Application) -> String {
    let when = match app.automated() {
        _ if prune_option(live, app) == Some("confirm") => "goes when a prune is confirmed",
        Some(policy) if policy.prune => "goes with the next automated sync",
        _ => "goes with the next sync that prunes",
    };
    let is_hidden =
        live.annotation("argocd.argoproj.io/compare-options").is_some_and(|text| text.contains("IgnoreExtraneous"));
    let hidden = if is_hidden { " (IgnoreExtraneous hides that, and does not prevent it)" } else { "" };
    format!("made by {}, {when}{hidden}", maker(live))
}

/// The value of `Prune=` as Argo CD reads it: the object's beats the app's.
pub fn prune_option<'a>(live: &'a Object, app: &'a Application) -> Option<&'a str> {
    object_option(live, "Prune").or_else(|| app_option(app, "Prune"))
}

/// The field manager that wrote first. Kubernetes' own touches much that it did not make, so it comes last.
pub fn maker(live: &Object) -> &str {
    let entries = managers(live).filter(|entry| entry.subresource().is_empty());
    let first = entries.min_by_key(|entry| (entry.name() == "kube-controller-manager", entry.json()["time"].as_str()));
    first.map_or("an unknown writer", |entry| entry.name())
}

/// A Secret's values are not read. One that did not come from Git cannot be had from there again.
pub fn holds_data(live: &Object) -> bool {
    wharf_engine::guard::holds_data(live) || (live.key().is_secret() && !was_applied_by_argo_cd(live))
}
