//! Whether an app may be run at all, and what in it is accepted without being honoured.

use wharf_manifest::Object;

use crate::application::Application;
use crate::condition::{Condition, Kind};
use crate::settings::Settings;
use crate::spec::{parse_duration, set_fields};
use crate::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER, project};

/// No dry run, adoption or delete happens for an app that this refuses.
pub fn admit(app: &Application, project: Option<&Object>, settings: &Settings) -> Result<(), Condition> {
    refusal(app, project, settings).map_or(Ok(()), |reason| Err(Kind::InvalidSpecError.saying(reason)))
}

pub fn targets_this_cluster(app: &Application) -> bool {
    let destination = &app.spec.destination;
    destination.server.trim_end_matches('/') == IN_CLUSTER_SERVER || destination.name == IN_CLUSTER_NAME
}

fn refusal(app: &Application, project: Option<&Object>, settings: &Settings) -> Option<String> {
    let destination = &app.spec.destination;
    let name = app.project();
    if let Some(fault) = &app.fault {
        return Some(format!("the spec cannot be read: {fault}"));
    }
    if !settings.faults.is_empty() {
        return Some(format!("the ConfigMap argocd-cm cannot be followed: {}", settings.faults.join("; ")));
    }
    if destination.server.is_empty() == destination.name.is_empty() {
        return Some("spec.destination needs either server or name, and not both".to_owned());
    }
    if !targets_this_cluster(app) {
        return Some(format!(
            "this release deploys only to its own cluster: set spec.destination.server to {IN_CLUSTER_SERVER}"
        ));
    }
    if !app.object.at(&["spec", "sourceHydrator"]).is_null() {
        return Some("this release does not support spec.sourceHydrator: leave the app to Argo CD".to_owned());
    }
    match project.map(project::restrictions) {
        // Argo CD's server creates this project, allowing everything, whenever it is absent.
        None if name == "default" => None,
        None => Some(format!("the AppProject {name} does not exist: create it, or correct spec.project")),
        Some(fields) if fields.is_empty() => None,
        Some(fields) => Some(format!(
            "the AppProject {name} limits its apps by {}. This release cannot enforce limits, so it refuses the app. \
             Move it to a project that allows everything, or leave it to Argo CD",
            fields.join(", ")
        )),
    }
}

/// What the app or its project asks for, and is safe to go without.
pub fn not_honoured(app: &Application, project: Option<&Object>) -> Vec<String> {
    let (spec, policy) = (&app.spec, &app.spec.sync_policy);
    let unknown = (set_fields("spec", &spec.other))
        .chain(set_fields("spec.syncPolicy", &policy.other))
        .chain(policy.automated.iter().flat_map(|automated| set_fields("spec.syncPolicy.automated", &automated.other)))
        .chain(spec.ignore_differences.iter().flat_map(|rule| set_fields("spec.ignoreDifferences[]", &rule.other)));
    let mut notes: Vec<String> =
        unknown.map(|field| format!("{field} is not a known field, and has no effect")).collect();

    let pointers = spec.ignore_differences.iter().flat_map(|rule| &rule.json_pointers);
    notes.extend(pointers.filter(|pointer| !pointer.starts_with('/')).map(|pointer| {
        format!("the JSON pointer {pointer:?} selects nothing: it must start with a slash, as in /spec/replicas")
    }));
    let backoff = policy.retry.iter().flat_map(|retry| &retry.backoff);
    let durations = backoff.flat_map(|backoff| [&backoff.duration, &backoff.max_duration]);
    notes.extend(
        durations
            .filter(|text| !text.is_empty() && parse_duration(text).is_none())
            .map(|text| format!("the retry's back-off {text:?} is not a duration such as 30s, so the default is used")),
    );

    let annotation = |name: &str| app.object.annotation(&format!("argocd.argoproj.io/{name}")).unwrap_or_default();
    let compare_options = annotation("compare-options").to_lowercase();
    let checks = [
        (
            policy.managed_namespace_metadata.is_some() && app.options().create_namespace != Some(true),
            "managedNamespaceMetadata has no effect without the sync option CreateNamespace=true",
        ),
        (
            !annotation("manifest-generate-paths").is_empty(),
            "the annotation manifest-generate-paths has no effect: every commit is rendered, and only what it changes is written",
        ),
        (
            compare_options.contains("serversidediff=false"),
            "ServerSideDiff=false has no effect: the API server judges every diff",
        ),
        (
            compare_options.contains("includemutationwebhook=true"),
            "IncludeMutationWebhook=true has no effect: what a webhook would add to any write is not a difference",
        ),
        (
            !annotation("deletion-approved").is_empty() && app.approval().is_none(),
            "the annotation deletion-approved approves nothing: it must be a time such as 2026-01-31T12:00:00Z",
        ),
        (
            project.is_some_and(|project| !project.at(&["spec", "orphanedResources"]).is_null()),
            "the project's orphanedResources has no effect",
        ),
    ];
    notes.extend(checks.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()));
    notes
}
