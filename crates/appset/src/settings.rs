//! What the administrators have laid down for all sets, in `argocd-cmd-params-cm`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use wharf_argo::project::{NamespacePatterns, application_namespaces};
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_argo::spec::parse_duration;
use wharf_manifest::Object;

use crate::terms::Policy;

pub(crate) const PREFIX: &str = "applicationsetcontroller.";
const HIDDEN_FOLDERS: &str = "reposerver.include.hidden.directories";

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    home: String,
    namespaces: NamespacePatterns,
    pub(crate) policy: Policy,
    /// Whether a set's own policy counts.
    pub(crate) allows_override: bool,
    pub(crate) preserved_annotations: Vec<String>,
    pub(crate) preserved_labels: Vec<String>,
    pub(crate) rolls_out: bool,
    pub(crate) has_new_globs: bool,
    pub(crate) sees_hidden_folders: bool,
    pub(crate) enters_submodules: bool,
    asks_forges: bool,
    allowed_forges: Vec<String>,
    pub(crate) has_strict_tokens: bool,
    /// How many apps a set's status lists; all if 0.
    pub(crate) most_listed: usize,
    /// A file with certificates to trust for GitHub and GitLab.
    pub forge_authorities: String,
    /// For the git generators that name no interval.
    pub poll_interval: Option<Duration>,
    /// Nothing is to be written.
    pub is_dry_run: bool,
    /// Any of them may be a limit, so no set is run while there is one.
    pub(crate) faults: Vec<String>,
    /// What all this was read from.
    written: Written,
}

type Written = BTreeMap<String, String>;

struct Reader<'a> {
    map: &'a Written,
    faults: Vec<String>,
}

impl<'a> Reader<'a> {
    fn text(&self, key: &str) -> &'a str {
        self.map.get(key).map_or("", |text| text.trim())
    }

    fn list(&self, name: &str) -> Vec<String> {
        let words = self.text(&format!("{PREFIX}{name}")).split(',').map(str::trim);
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    }

    fn value<T>(&mut self, key: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        let text = Some(self.text(key)).filter(|text| !text.is_empty())?;
        let value = parse(text);
        self.faults.extend(value.is_none().then(|| format!("{key} in {PARAMETERS_MAP} must be {expected}")));
        value
    }

    fn switch_at(&mut self, key: &str) -> Option<bool> {
        self.value(key, "true or false", |text| text.to_lowercase().parse().ok())
    }

    fn switch(&mut self, name: &str) -> Option<bool> {
        self.switch_at(&format!("{PREFIX}{name}"))
    }
}

impl Settings {
    /// `home` is the controller's namespace.
    pub fn read(home: &str, parameters: Option<&Object>) -> Self {
        let data = parameters.and_then(|map| map.at(&["data"]).as_object()).into_iter().flatten();
        let data = data.filter(|(key, _)| key.starts_with(PREFIX) || *key == HIDDEN_FOLDERS);
        Self::of(home, data.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect())
    }

    fn of(home: &str, written: Written) -> Self {
        let (mut reader, key) = (Reader { map: &written, faults: Vec::new() }, |name| format!("{PREFIX}{name}"));
        let policy = reader.value(&key("policy"), Policy::NAMES, Policy::named);
        let interval = reader.value(&key("requeue.after"), "a duration such as 3m", parse_duration);
        let most_listed = reader.value(&key("status.max.resources.count"), "a number", |text| text.parse().ok());
        Self {
            home: home.to_owned(),
            namespaces: application_namespaces(reader.text(&key("namespaces"))),
            allows_override: reader.switch("enable.policy.override").unwrap_or(policy.is_none()),
            policy: policy.unwrap_or(Policy::SYNC),
            preserved_annotations: reader.list("global.preserved.annotations"),
            preserved_labels: reader.list("global.preserved.labels"),
            rolls_out: reader.switch("enable.progressive.syncs").unwrap_or(false),
            has_new_globs: reader.switch("enable.new.git.file.globbing").unwrap_or(false),
            sees_hidden_folders: reader.switch_at(HIDDEN_FOLDERS).unwrap_or(false),
            enters_submodules: reader.switch("enable.git.submodule").unwrap_or(true),
            asks_forges: reader.switch("enable.scm.providers").unwrap_or(true),
            allowed_forges: reader.list("allowed.scm.providers"),
            has_strict_tokens: reader.switch("enable.tokenref.strict.mode").unwrap_or(false),
            most_listed: most_listed.unwrap_or(5000),
            forge_authorities: reader.text(&key("scm.root.ca.path")).to_owned(),
            poll_interval: interval.filter(|interval| *interval >= Duration::from_secs(1)),
            is_dry_run: reader.switch("dryrun").unwrap_or(false),
            faults: reader.faults,
            written,
        }
    }

    /// Whether it would make a difference to write this.
    pub(crate) fn would_change(&self, key: &str, value: &str) -> bool {
        let mut written = self.written.clone();
        written.insert(key.to_owned(), value.to_owned());
        *self != Self { written: self.written.clone(), ..Self::of(&self.home, written) }
    }

    /// Whether the sets of this namespace are run.
    pub fn covers(&self, namespace: &str) -> bool {
        namespace == self.home || self.namespaces.matches(namespace)
    }

    /// The namespace to list and watch, which is empty for all.
    pub fn scope(&self) -> &str {
        if self.namespaces.is_empty() { &self.home } else { "" }
    }

    pub fn has_namespaces_of(&self, other: &Self) -> bool {
        self.namespaces == other.namespaces
    }

    pub fn limits_forges(&self) -> bool {
        !self.allowed_forges.is_empty()
    }

    /// A generator sends a Secret to the address that it names, so who may name which is limited.
    pub(crate) fn check_forge(&self, namespace: &str, generator: &Value) -> Result<(), String> {
        let list = format!("{PREFIX}allowed.scm.providers in {PARAMETERS_MAP}");
        if !self.asks_forges {
            return Err(format!("{PREFIX}enable.scm.providers in {PARAMETERS_MAP} turns this generator off"));
        }
        if self.allowed_forges.is_empty() && namespace != self.home {
            return Err(format!("a set outside the namespace {} may use this generator only with {list}", self.home));
        }
        let is_refused = |api: &&str| {
            !api.is_empty() && !self.allowed_forges.is_empty() && !self.allowed_forges.iter().any(|it| it == api)
        };
        let providers = generator.as_object().into_iter().flatten().filter(|(name, _)| *name != "values");
        match providers.filter_map(|(_, provider)| provider["api"].as_str()).find(is_refused) {
            Some(api) => Err(format!("the API {} is not in {list}", wharf_source::display_url(api))),
            None => Ok(()),
        }
    }
}
