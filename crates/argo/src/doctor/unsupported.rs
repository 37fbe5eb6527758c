//! What this release would refuse, and what it would accept and treat differently.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use wharf_engine::guard::list;
use wharf_manifest::{Object, ObjectKey};
use wharf_source::{display_url, same_repository};

use super::{Check, Finding, Setup};
use crate::admission::{admit, not_honoured};
use crate::application::Application;
use crate::options::{Options, is_protection};
use crate::settings::Settings;
use crate::source::Origins;
use crate::spec::Source;

const LEAVE: &str =
    "Change that, or leave these apps to Argo CD: run `wharf serve --alongside`, and take over the others";
const REVIEW: &str = "Check that you can do without, or correct the setting. None of this stops a takeover";

/// A Secret that gives Argo CD access to repositories. It holds none of the Secret's values but the address.
#[derive(Debug)]
pub struct Credential {
    secret: ObjectKey,
    url: String,
    is_prefix: bool,
}

impl Credential {
    /// The label selector for the Secrets that [`Self::of`] reads.
    pub const SELECTOR: &str = "argocd.argoproj.io/secret-type in (repository,repo-creds)";

    /// None for a Secret that only names a public repository.
    pub fn of(secret: &Object) -> Option<Self> {
        let keys = [
            "password",
            "bearerToken",
            "sshPrivateKey",
            "tlsClientCertKey",
            "githubAppPrivateKey",
            "gcpServiceAccountKey",
            "useAzureWorkloadIdentity",
        ];
        keys.iter().find(|key| !secret.text(&["data", key]).is_empty())?;
        let url = String::from_utf8(STANDARD.decode(secret.text(&["data", "url"])).ok()?).ok()?;
        let is_prefix = secret.label("argocd.argoproj.io/secret-type") == Some("repo-creds");
        Some(Self { secret: secret.key(), url: display_url(&url).to_lowercase(), is_prefix })
    }

    fn covers(&self, url: &str) -> bool {
        same_repository(&self.url, url) || (self.is_prefix && display_url(url).to_lowercase().starts_with(&self.url))
    }
}

pub fn of_installation(setup: &Setup) -> Vec<Finding> {
    let settings = &setup.settings;
    let faults = settings.faults.iter().map(|fault| {
        Check::Unsupported.finds(setup.settings_key(), fault, "Correct or remove that. Until then every app is refused")
    });
    let sets = setup.application_sets.iter().map(|set| {
        let cure = "Keep Argo CD's ApplicationSet controller running: Wharfinger runs the apps that it generates";
        Check::Unsupported.finds(set.clone(), "this release generates no apps", cure)
    });

    let mut notes = settings.warnings.clone();
    let uses_kustomize = |app: &Application| app.object.text(&["status", "sourceType"]) == "Kustomize";
    if !settings.kustomize_build_options.is_empty() && setup.apps.iter().any(uses_kustomize) {
        notes.push("kustomize.buildOptions is not passed on, so a kustomization that needs it fails".to_owned());
    }
    let notes = notes.into_iter().map(|note| Check::WorksDifferently.finds(setup.settings_key(), note, REVIEW));
    faults.chain(sets).chain(notes).collect()
}

pub fn of_app(app: &Application, setup: &Setup) -> Vec<Finding> {
    let project = match &setup.projects {
        Some(projects) => projects.get(app.project()).cloned(),
        None => Some(project_without_limits()),
    };
    // The settings' faults are told once, and must not hide the app's own.
    let mut refusals: Vec<String> =
        admit(app, project.as_ref(), &Settings::default()).err().into_iter().map(|refusal| refusal.message).collect();
    if app.fault.is_none() && app.object.at(&["spec", "sourceHydrator"]).is_null() {
        refusals.extend(Origins::of(app).err().map(|refusal| refusal.message));
    }
    if app.object.namespace() != setup.namespace {
        refusals.push(format!("this release runs only the apps in the namespace {}", setup.namespace));
    }
    refusals.extend(app.sources().iter().filter_map(|source| unreadable(source, &setup.credentials)));
    refusals.extend(hooks(app));

    let mut notes: Vec<(ObjectKey, String)> =
        not_honoured(app, project.as_ref()).into_iter().map(|note| (app.object.key(), note)).collect();
    let of_objects = setup.objects_of(app).into_iter().map(|live| (live.key(), Options::of_object(live)));
    for (key, options) in of_objects.chain([(app.object.key(), app.options())]) {
        notes.extend(option_notes(options).into_iter().map(|note| (key.clone(), note)));
    }
    let refusals = refusals.into_iter().map(|reason| Check::Unsupported.finds(app.object.key(), reason, LEAVE));
    let notes = notes.into_iter().map(|(key, note)| Check::WorksDifferently.finds(key, note, REVIEW));
    refusals.chain(notes).map(|finding| finding.within(app)).collect()
}

/// Stands in for a project that may not be read, so that it is not taken for missing.
fn project_without_limits() -> Object {
    Object::new(json!({"spec": {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }}))
}

fn unreadable(source: &Source, credentials: &[Credential]) -> Option<String> {
    let (url, shown) = (source.repo_url.trim().to_lowercase(), display_url(&source.repo_url));
    // A chart repository is refused for its `chart` field already.
    if url.is_empty() || !source.chart.is_empty() {
        return None;
    }
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return Some(format!("this release reads Git only over HTTP(S), and the repository is {shown}"));
    }
    if source.target_revision.contains(['*', '<', '>', '^', '~']) {
        return Some(format!("this release cannot follow the version range {}", source.target_revision));
    }
    let has_own_login = url.contains('@');
    let credential = credentials.iter().find(|credential| !has_own_login && credential.covers(&url))?;
    Some(format!("this release does not use the credentials for {shown} in {}", credential.secret))
}

/// Only hooks that are alive, or that ran in the last sync, have left a trace.
fn hooks(app: &Application) -> Option<String> {
    let alive = app.object.items(&["status", "resources"]).iter().filter(|resource| resource["hook"] == true);
    let results = app.object.items(&["status", "operationState", "syncResult", "resources"]).iter();
    let ran = results.filter(|result| result["hookType"].as_str().is_some_and(|phase| !matches!(phase, "" | "Skip")));
    let name = |hook: &Value| ["kind", "name"].map(|field| hook[field].as_str().unwrap_or_default()).join(" ");
    let mut hooks: BTreeSet<String> = alive.chain(ran).map(name).collect();
    hooks.extend(app.delete_hook_finalizers().next().map(|_| "those for the app's deletion".to_owned()));
    (!hooks.is_empty()).then(|| format!("this release does not run hooks: {}", list(hooks)))
}

/// A misspelt protection has a graver finding of its own.
fn option_notes(options: Options) -> Vec<String> {
    let (protections, others): (Vec<String>, Vec<String>) =
        options.respelt.into_iter().partition(|option| is_protection(option));
    let awakened =
        others.into_iter().map(|option| format!("Argo CD passes over {option} as spelt, and Wharfinger honours it"));
    awakened.chain(options.notes.into_iter().filter(|_| protections.is_empty())).collect()
}
