//! Notices Argo CD's own ApplicationSet controller. Two would undo each other's writes.

use serde_json::Value;
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_argo::workload::{containers, has_pods, sets, wants_pods, words};
use wharf_manifest::{Object, managers};

use crate::items;
use crate::set::ApplicationSet;
use crate::settings::{PREFIX, Settings};
use crate::shape::is_zero;

/// Its program, its usual label and its field manager.
const NAME: &str = "argocd-applicationset-controller";
const VARIABLES: &str = "ARGOCD_APPLICATIONSET_CONTROLLER_";
/// Those that limit what a set does, or change what it generates: the flag, the end of its variable, and our key's.
const OPTIONS: [[&str; 3]; 10] = [
    ["--policy", "POLICY", "policy"],
    ["--enable-policy-override", "ENABLE_POLICY_OVERRIDE", "enable.policy.override"],
    ["--dry-run", "DRY_RUN", "dryrun"],
    ["--enable-progressive-syncs", "ENABLE_PROGRESSIVE_SYNCS", "enable.progressive.syncs"],
    ["--enable-new-git-file-globbing", "ENABLE_NEW_GIT_FILE_GLOBBING", "enable.new.git.file.globbing"],
    ["--preserved-annotations", "GLOBAL_PRESERVED_ANNOTATIONS", "global.preserved.annotations"],
    ["--preserved-labels", "GLOBAL_PRESERVED_LABELS", "global.preserved.labels"],
    ["--enable-scm-providers", "ENABLE_SCM_PROVIDERS", "enable.scm.providers"],
    ["--allowed-scm-providers", "ALLOWED_SCM_PROVIDERS", "allowed.scm.providers"],
    ["--token-ref-strict-mode", "TOKENREF_STRICT_MODE", "enable.tokenref.strict.mode"],
];
/// It uses these for a generator that names no token. Without one, a forge lists only what is public.
const TOKENS: [(&str, &str); 2] = [("github", "GITHUB_TOKEN"), ("gitlab", "GITLAB_TOKEN")];

/// Whether a Deployment is that controller, and has Pods or wants some.
pub fn runs_in(deployment: &Object) -> bool {
    (wants_pods(deployment) || has_pods(deployment)) && container(deployment).is_some()
}

/// Charts and operators name it as they like.
fn container(deployment: &Object) -> Option<&Value> {
    let is_it = |container: &&Value| {
        let mut programs =
            words(container).filter(|word| !word.contains('=')).filter_map(|word| word.rsplit('/').next());
        programs.any(|program| matches!(program, NAME | "applicationset-controller"))
            || sets(container, "ARGOCD_BINARY_NAME", NAME)
    };
    let containers = containers(deployment);
    let is_labelled = deployment.label("app.kubernetes.io/name") == Some(NAME);
    containers.iter().find(is_it).or(containers.first().filter(|_| is_labelled))
}

/// What that controller was told in its Deployment, and not in the ConfigMap that we read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overrides {
    deployment: String,
    /// Each as the key and the value that would say the same.
    settings: Vec<(String, String)>,
    tokens: Vec<(&'static str, &'static str)>,
}

impl Overrides {
    /// None for any other Deployment.
    pub fn of(deployment: &Object) -> Option<Self> {
        let container = container(deployment)?;
        let variable = |name: &str| items(&container["env"]).iter().rfind(|it| it["name"] == name);
        let setting = |[flag, name, key]: [&str; 3]| {
            let is_a_switch = key.starts_with("enable.") || key == "dryrun";
            let (mut words, mut values) = (words(container), Vec::new());
            while let Some(word) = words.next() {
                values.extend(match word.strip_prefix(flag) {
                    Some("") if is_a_switch => Some("true"),
                    Some("") => words.next(),
                    rest => rest.and_then(|rest| rest.strip_prefix('=')),
                });
            }
            let value = match values.last() {
                None => variable(&format!("{VARIABLES}{name}"))?["value"].as_str()?.to_owned(),
                Some(last) if is_a_switch || key == "policy" => (*last).to_owned(),
                Some(_) => values.join(","),
            };
            Some((format!("{PREFIX}{key}"), value))
        };
        Some(Self {
            deployment: deployment.name().to_owned(),
            settings: OPTIONS.into_iter().filter_map(setting).collect(),
            tokens: TOKENS.into_iter().filter(|(_, name)| variable(name).is_some()).collect(),
        })
    }

    /// Why the set would not be run as that controller ran it.
    pub fn objection(&self, set: &ApplicationSet, settings: &Settings) -> Option<String> {
        let name = &self.deployment;
        let unread = self.settings.iter().filter(|(key, value)| settings.would_change(key, value));
        let unread: Vec<_> = unread.map(|(key, value)| format!("{key}: {value:?}")).collect();
        if !unread.is_empty() {
            return Some(format!(
                "the Deployment {name} has flags or variables that Wharfinger does not read: write {} in \
                 {PARAMETERS_MAP}, or take them off the Deployment",
                unread.join(" and ")
            ));
        }
        let is_anonymous = |provider: &Value| {
            provider.is_object() && provider["tokenRef"].is_null() && is_zero(&provider["appSecretName"])
        };
        let generators = set.all_generators();
        let is_used = |forge: &str| generators.iter().any(|(_, body, _)| is_anonymous(&body[forge]));
        let (forge, variable) = self.tokens.iter().find(|(forge, _)| is_used(forge))?;
        Some(format!(
            "the Deployment {name} has {variable}, which Wharfinger does not read: give the {forge} generator a tokenRef"
        ))
    }
}

/// When that controller last wrote to the set, as text that sorts. This shows one that runs somewhere else.
pub fn last_write(set: &ApplicationSet) -> Option<String> {
    let entries = managers(&set.object).filter(|entry| entry.is(NAME));
    entries.filter_map(|entry| Some(entry.json()["time"].as_str()?.to_owned())).max()
}
