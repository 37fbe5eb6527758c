//! One of Flux's controllers, as its workload shows it.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;
use wharf_manifest::{Object, ObjectKey};

use super::selector::Selector;
use crate::{Kind, Settings};

pub const USUAL_NAMESPACE: &str = "flux-system";
pub const SELECTOR_FLAG: &str = "watch-label-selector";
pub const ALL_NAMESPACES_FLAG: &str = "watch-all-namespaces";
/// Given alone, these do not take the next word as their value.
const SWITCHES: [&str; 5] = [
    ALL_NAMESPACES_FLAG,
    "no-cross-namespace-refs",
    "no-remote-bases",
    "insecure-kubeconfig-exec",
    "insecure-kubeconfig-tls",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    Source,
    Kustomize,
    Helm,
}

impl Program {
    pub const ALL: [Self; 3] = [Self::Source, Self::Kustomize, Self::Helm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source-controller",
            Self::Kustomize => "kustomize-controller",
            Self::Helm => "helm-controller",
        }
    }

    pub fn runs(self, kind: Kind) -> bool {
        kind.group() == self.main_kind().group()
    }

    pub fn main_kind(self) -> Kind {
        match self {
            Self::Source => Kind::GitRepository,
            Self::Kustomize => Kind::Kustomization,
            Self::Helm => Kind::HelmRelease,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Controller {
    pub key: ObjectKey,
    pub program: Program,
    pub wants_pods: bool,
    pub has_pods: bool,
    /// Its account may not read other namespaces, as when a tenant has made it. Only the API server can tell.
    pub is_powerless: bool,
    pub service_account: String,
    /// Selects its Pods.
    pub pod_labels: String,
    flags: BTreeMap<String, String>,
}

/// A flag that keeps tenants in bounds, and the setting that takes its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    pub flag: &'static str,
    pub setting: &'static str,
    pub value: String,
}

impl Controller {
    /// Distributions rename and relabel them, and other products have a `helm-controller` too.
    pub fn of(workload: &Object) -> Option<Self> {
        let key = Some(workload.key()).filter(is_workload)?;
        let containers = workload.items(&["spec", "template", "spec", "containers"]);
        let by_image = containers.iter().find_map(|it| Some((program_in(it["image"].as_str()?)?, it)));
        let (program, container) = by_image.or_else(|| {
            let names = [workload.label("app.kubernetes.io/component"), Some(workload.name())];
            let program = Program::ALL.into_iter().find(|program| names.contains(&Some(program.name())))?;
            Some((program, containers.iter().find(|it| it["name"] == "manager").or(containers.first())?))
        })?;
        let is_flux = key.namespace == USUAL_NAMESPACE
            || workload.label("app.kubernetes.io/part-of") == Some("flux")
            || container["image"].as_str().is_some_and(|image| image.contains("flux"))
            || variable(container, "RUNTIME_NAMESPACE").is_some();
        let (flags, count) = (flags(container), |field| workload.at(&["status", field]).as_u64().unwrap_or_default());
        let labels = workload.at(&["spec", "selector", "matchLabels"]).as_object().into_iter().flatten();
        let labels: Vec<_> = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))).collect();
        let account = Some(workload.text(&["spec", "template", "spec", "serviceAccountName"]));
        is_flux.then(|| Self {
            key,
            program,
            wants_pods: workload.at(&["spec", "replicas"]) != 0,
            has_pods: count("replicas") > 0 || count("terminatingReplicas") > 0,
            is_powerless: false,
            service_account: account.filter(|name| !name.is_empty()).unwrap_or("default").to_owned(),
            pod_labels: labels.join(","),
            flags,
        })
    }

    pub fn is_running(&self) -> bool {
        self.wants_pods || self.has_pods
    }

    /// As it would be with no replicas.
    pub fn stopped(&self) -> Self {
        Self { wants_pods: false, has_pods: false, ..self.clone() }
    }

    /// Whether the object is left to it, if it runs.
    pub fn claims(&self, object: &Object) -> bool {
        let is_of_its_kinds = || object.group() == self.program.main_kind().group();
        self.reaches(object.namespace()) && self.shard().is_none_or(|shard| is_of_its_kinds() && shard.matches(object))
    }

    /// By its name, without the dashes. None if it is absent or empty, or a switch that is off.
    pub fn flag(&self, name: &str) -> Option<&str> {
        let is_off = |value: &str| value.is_empty() || (SWITCHES.contains(&name) && is_false(value));
        self.flags.get(name).map(String::as_str).filter(|value| !is_off(value))
    }

    /// None if it has no selector that can be read, and so may run anything.
    pub(super) fn shard(&self) -> Option<Selector> {
        Selector::parse(self.flag(SELECTOR_FLAG)?)
    }

    /// Whether it runs only what has been labelled for it, and so can stay.
    pub fn keeps_to_labelled(&self) -> bool {
        self.shard().is_some_and(|shard| shard.needs_a_label())
    }

    pub fn has_flag_to_stay_home(&self) -> bool {
        self.flags.get(ALL_NAMESPACES_FLAG).is_some_and(|value| is_false(value))
    }

    pub fn reaches(&self, namespace: &str) -> bool {
        self.key.namespace == namespace || !(self.is_powerless || self.has_flag_to_stay_home())
    }

    /// Those of its limits that the settings lack.
    pub fn lost_limits(&self, settings: &Settings) -> Vec<Limit> {
        let all = [
            ("no-cross-namespace-refs", Settings::NO_CROSS_NAMESPACE_REFS, settings.no_cross_namespace_refs),
            ("no-remote-bases", Settings::NO_REMOTE_BASES, settings.no_remote_bases),
            (
                "default-service-account",
                Settings::DEFAULT_SERVICE_ACCOUNT,
                !settings.default_service_account.is_empty(),
            ),
        ];
        // The default account of source-controller is for signing in to clouds.
        let lacking = all.into_iter().filter(|(.., is_set)| !is_set && self.program != Program::Source);
        let limit = |(flag, setting, _)| {
            let value = self.flag(flag).map(|value| if SWITCHES.contains(&flag) { "true" } else { value })?;
            Some(Limit { flag, setting, value: value.to_owned() })
        };
        lacking.filter_map(limit).collect()
    }
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Flux's {} ({})", self.program.name(), self.key)
    }
}

pub fn is_workload(key: &ObjectKey) -> bool {
    key.is("apps", "Deployment")
}

fn program_in(image: &str) -> Option<Program> {
    let name = image.split('@').next()?.rsplit('/').next()?.split(':').next()?;
    let name = name.trim_start_matches("fluxcd-").trim_start_matches("flux-").trim_end_matches("-fips");
    Program::ALL.into_iter().find(|program| program.name() == name)
}

fn variable<'a>(container: &'a Value, name: &str) -> Option<&'a Value> {
    container["env"].as_array()?.iter().rfind(|it| it["name"] == name)
}

fn is_false(value: &str) -> bool {
    matches!(value, "0" | "f" | "F" | "false" | "False" | "FALSE")
}

/// The last of two wins, except that feature gates add up.
fn flags(container: &Value) -> BTreeMap<String, String> {
    let lists = ["command", "args"].into_iter().filter_map(|field| container[field].as_array());
    let mut words = lists.flatten().filter_map(Value::as_str).peekable();
    let mut flags = BTreeMap::<String, String>::new();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix("--") else { continue };
        let (name, value) = flag.split_once('=').unwrap_or_else(|| {
            (flag, words.next_if(|next| !SWITCHES.contains(&flag) && !next.starts_with('-')).unwrap_or("true"))
        });
        let earlier = flags.get(name).filter(|_| name == "feature-gates").map(|gates| format!("{gates},"));
        flags.insert(name.to_owned(), earlier.unwrap_or_default() + value);
    }
    flags
}
