//! Whether an app may be run at all, and what in it is accepted without being honoured.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharf_manifest::{Object, ObjectKey};
use wharf_source::{Keyring, Permits, display_url};

use crate::application::Application;
use crate::clusters::{Cluster, Clusters};
use crate::condition::{Condition, Kind};
use crate::project::{NamespacePatterns, Project, Projects, application_namespaces};
use crate::repositories::Repositories;
use crate::settings::{PARAMETERS_MAP, Settings};
use crate::spec::{parse_duration, set_fields};
use crate::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER};

/// What the administrators have laid down for all apps.
#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub projects: Projects,
    pub clusters: Clusters,
    pub repositories: Repositories,
    pub namespaces: AppNamespaces,
}

/// Where Applications are looked for.
#[derive(Clone, Debug, PartialEq)]
pub struct AppNamespaces {
    home: String,
    others: NamespacePatterns,
}

/// What one app may do. No read, dry run, adoption or delete happens without it.
#[derive(Clone, Debug, PartialEq)]
pub struct Mandate {
    pub project: Arc<Project>,
    pub cluster: Arc<Cluster>,
    /// The user to impersonate.
    pub identity: Option<String>,
}

impl Rules {
    /// From the objects of the controller's namespace, by name.
    pub fn read(
        settings: &Settings,
        config_maps: &BTreeMap<String, Object>,
        projects: &BTreeMap<String, Object>,
        secrets: &[&Object],
    ) -> Self {
        let others = config_maps.get(PARAMETERS_MAP).map(|map| map.text(&["data", "application.namespaces"]));
        let repositories = Repositories::read(secrets, config_maps);
        Self {
            projects: Projects::read(projects, settings.get("globalProjects"))
                .with_repositories(repositories.scoped_urls()),
            repositories,
            clusters: Clusters::read(secrets, settings.switch("cluster.inClusterEnabled") != Some(false)),
            namespaces: AppNamespaces {
                home: settings.namespace.clone(),
                others: application_namespaces(others.unwrap_or_default()),
            },
        }
    }

    pub fn admit(&self, app: &Application, settings: &Settings) -> Result<Mandate, Condition> {
        check_spec(app)?;
        let mandate = self.mandate(app, settings).map_err(|reason| Kind::InvalidSpecError.saying(reason))?;
        // A deletion reads no source, but for its hooks, which are checked when they are fetched.
        let mut sources =
            app.sources().iter().filter(|source| !source.repo_url.is_empty() && !app.object.is_terminating());
        sources.try_for_each(|source| mandate.check_source(&source.repo_url))?;
        Ok(mandate)
    }

    fn mandate(&self, app: &Application, settings: &Settings) -> Result<Mandate, String> {
        let (home, destination) = (app.object.namespace(), &app.spec.destination);
        if !settings.faults.is_empty() {
            return Err(format!("the ConfigMap argocd-cm cannot be followed: {}", settings.faults.join("; ")));
        }
        if !self.namespaces.contains(home) {
            return Err(format!(
                "apps in the namespace {home} are not run: add it to application.namespaces in {PARAMETERS_MAP}"
            ));
        }
        self.projects.get(app.project())?.check_app_namespace(home, &settings.namespace)?;
        self.admit_to(app, &self.clusters.resolve(destination)?, settings)
    }

    /// What an app that is admitted could do if its destination were `cluster`.
    pub fn admit_to(&self, app: &Application, cluster: &Arc<Cluster>, settings: &Settings) -> Result<Mandate, String> {
        let (home, destination) = (app.object.namespace(), &app.spec.destination);
        let (project, cluster) = (self.projects.get(app.project())?, cluster.clone());
        project.check_destination(&cluster, &destination.namespace)?;
        let switch = |name: &str| settings.switch(&format!("application.sync.impersonation.{name}"));
        let identity = match (switch("enabled"), switch("enforced")) {
            (Some(true), Some(false)) => project.listed_service_account(&cluster, &destination.namespace, home)?,
            (Some(true), _) => Some(project.service_account(&cluster, &destination.namespace, home)?),
            _ => None,
        };
        Ok(Mandate { project, cluster, identity })
    }

    pub fn keyring(&self, mandate: &Mandate) -> Keyring {
        let project = mandate.project.clone();
        let permits = Permits::new(&project.source_rules(), move |url| project.permits_source(url));
        self.repositories.keyring_for(mandate.project.name(), permits)
    }

    /// What is wrong with Secrets and patterns, which no app may be there to report.
    pub fn warnings(&self) -> Vec<String> {
        let clusters = self
            .clusters
            .warnings
            .iter()
            .map(|(secret, notes)| format!("the cluster Secret {secret}: {}", notes.join("; ")));
        let patterns = self.namespaces.others.malformed();
        let patterns =
            patterns.map(|text| format!("{text:?} in application.namespaces is malformed, and matches nothing"));
        clusters.chain(self.repositories.warnings.iter().cloned()).chain(patterns).collect()
    }
}

impl AppNamespaces {
    pub fn contains(&self, namespace: &str) -> bool {
        namespace == self.home || self.others.matches(namespace)
    }

    /// The namespace to list and watch, which is empty for all.
    pub fn scope(&self) -> &str {
        if self.others.is_empty() { &self.home } else { "" }
    }
}

impl Mandate {
    pub fn check_object(&self, key: &ObjectKey) -> Result<(), String> {
        self.project.check_object(&self.cluster, key)
    }

    /// `signers` are the IDs of the key behind the commit's good signature.
    pub fn check_signature(&self, commit: &str, signers: &[String]) -> Result<(), Condition> {
        let is_trusted = |signer: &String| {
            self.project.signature_keys().iter().any(|key| key.trim().to_uppercase().ends_with(signer))
        };
        if signers.iter().any(is_trusted) {
            return Ok(());
        }
        Err(Kind::ComparisonError.saying(format!(
            "the commit {commit} is signed by {}, which is not among the signatureKeys of the AppProject {}",
            signers.join(" of "),
            self.project.name()
        )))
    }

    pub fn check_source(&self, url: &str) -> Result<(), Condition> {
        if self.project.permits_source(url) {
            return Ok(());
        }
        Err(Kind::InvalidSpecError.saying(format!(
            "the repository {} is not permitted in the AppProject {}: add it to the project's spec.sourceRepos",
            display_url(url),
            self.project.name()
        )))
    }
}

pub fn targets_this_cluster(app: &Application) -> bool {
    let destination = &app.spec.destination;
    destination.server.trim_end_matches('/') == IN_CLUSTER_SERVER || destination.name == IN_CLUSTER_NAME
}

/// What no project could allow.
pub fn check_spec(app: &Application) -> Result<(), Condition> {
    let destination = &app.spec.destination;
    let reason = if let Some(fault) = &app.fault {
        format!("the spec cannot be read: {fault}")
    } else if destination.server.is_empty() == destination.name.is_empty() {
        "spec.destination needs either server or name, and not both".to_owned()
    } else if !app.object.at(&["spec", "sourceHydrator"]).is_null() {
        "this release does not support spec.sourceHydrator: leave the app to Argo CD".to_owned()
    } else {
        return Ok(());
    };
    Err(Kind::InvalidSpecError.saying(reason))
}

/// What the app asks for, and is safe to go without.
pub fn not_honoured(app: &Application) -> Vec<String> {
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
            "the annotation manifest-generate-paths has no effect and can be removed: an app is rendered again when a commit changes a file that it reads",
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
    ];
    notes.extend(checks.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()));
    notes
}
