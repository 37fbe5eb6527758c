//! The settings in `argocd-cm`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wharf_manifest::{GroupKind, Object, drop_nulls, yaml};

use crate::application::Application;
use crate::health_scripts::HealthScripts;
use crate::spec::{IgnoreRule, parse_duration};
use crate::{IN_CLUSTER_SERVER, glob};

pub const CONFIG_MAP: &str = "argocd-cm";
pub const PARAMETERS_MAP: &str = "argocd-cmd-params-cm";
pub const DEFAULT_LABEL: &str = "app.kubernetes.io/instance";
const CUSTOMIZATIONS: &str = "resource.customizations";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TrackingMethod {
    #[default]
    Annotation,
    Label,
    AnnotationAndLabel,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The controller's. Apps in any other have it in their names.
    pub namespace: String,
    pub tracking: TrackingMethod,
    pub label_key: String,
    pub installation_id: String,
    /// Zero turns polling off.
    pub poll_interval: Duration,
    pub ignore_differences: Vec<IgnoreRule>,
    exclusions: Vec<KindFilter>,
    inclusions: Vec<KindFilter>,
    pub health_scripts: HealthScripts,

    /// Settings that cannot be followed, and that it would be unsafe to go without. They stop every app.
    pub faults: Vec<String>,
    /// Settings that are safe to go without.
    pub warnings: Vec<String>,
    data: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct KindFilter {
    api_groups: Vec<String>,
    kinds: Vec<String>,
    clusters: Vec<String>,
}

impl KindFilter {
    fn is_for_this_cluster(&self) -> bool {
        any_matches(&self.clusters, IN_CLUSTER_SERVER)
    }

    fn matches(&self, kind: &GroupKind) -> bool {
        any_matches(&self.api_groups, &kind.group) && any_matches(&self.kinds, &kind.kind)
    }
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| glob::matches(pattern, text))
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tracking: TrackingMethod::default(),
            label_key: DEFAULT_LABEL.to_owned(),
            installation_id: String::new(),
            poll_interval: Duration::from_secs(120),
            ignore_differences: Vec::new(),
            exclusions: Vec::new(),
            inclusions: Vec::new(),
            health_scripts: HealthScripts::default(),

            faults: Vec::new(),
            warnings: Vec::new(),
            namespace: String::new(),
            data: BTreeMap::new(),
        }
    }
}

impl Settings {
    pub fn read(config_map: Option<&Object>) -> Self {
        let mut settings = Self::default();
        let Some(config_map) = config_map else { return settings };
        let data = config_map.at(&["data"]).as_object().into_iter().flatten();
        // No scheme at all is the one blank value that means something.
        let says = |(key, text): &(&String, &str)| !text.trim().is_empty() || *key == "helm.valuesFileSchemes";
        let mut data = data.filter_map(|(key, value)| Some((key, value.as_str()?))).filter(says);
        if config_map.label("app.kubernetes.io/part-of") != Some("argocd") {
            let fault = "it lacks the label app.kubernetes.io/part-of=argocd, without which Argo CD would not see it";
            settings.faults.extend(data.next().map(|_| fault.to_owned()));
            return settings;
        }
        (settings.health_scripts, settings.warnings) = HealthScripts::read(config_map);
        for (key, text) in data {
            settings.data.insert(key.clone(), text.to_owned());
            if let Err(fault) = settings.set(key, text) {
                settings.faults.push(format!("{key} {fault}"));
            }
        }
        settings
    }

    pub fn at(self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self }
    }

    /// What the app is called in marks.
    pub fn instance_name(&self, app: &Application) -> String {
        self.qualified_name(app).replace('/', "_")
    }

    /// What people call the app: its name, with its namespace in front unless that is the controller's.
    pub fn qualified_name(&self, app: &Application) -> String {
        let namespace = app.object.namespace();
        wharf_engine::app_name::qualified(
            if self.namespace.is_empty() { namespace } else { &self.namespace },
            namespace,
            app.name(),
        )
    }

    /// The value of a key, unless it is blank.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.data.get(key).map(String::as_str)
    }

    /// None unless the key says true or false.
    pub fn switch(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().to_lowercase().parse().ok()
    }

    fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        let word = text.trim();
        match key {
            "application.resourceTrackingMethod" => self.tracking = tracking_method(word)?,
            "application.instanceLabelKey" => word.clone_into(&mut self.label_key),
            "installationID" => word.clone_into(&mut self.installation_id),

            "timeout.reconciliation" => match parse_duration(word) {
                Some(interval) => self.poll_interval = interval,
                None => self
                    .warnings
                    .push(format!("{key} in argocd-cm is not a duration such as 180s, so the default is used")),
            },
            "resource.sensitive.mask.annotations" => self
                .warnings
                .push(format!("{key} in argocd-cm has no effect: a Secret's annotations are shown, unlike its data")),
            "resource.exclusions" => self.exclusions = filters(text)?,
            "resource.inclusions" => self.inclusions = filters(text)?,
            "application.sync.impersonation.enabled" | "cluster.inClusterEnabled" if self.switch(key).is_none() => {
                return Err(format!("is {word:?}, and must be true or false"));
            }
            CUSTOMIZATIONS => {
                for (selector, fields) in parse::<BTreeMap<String, BTreeMap<String, Value>>>(text)? {
                    let kind = pattern(&selector, '/');
                    fields.iter().try_for_each(|(field, value)| {
                        self.customize(field, &kind, value.as_str().unwrap_or_default())
                    })?;
                }
            }
            _ => {
                let rest = key.strip_prefix(CUSTOMIZATIONS).and_then(|rest| rest.strip_prefix('.')?.split_once('.'));
                rest.map_or(Ok(()), |(field, selector)| self.customize(field, &pattern(selector, '_'), text))?;
            }
        }
        Ok(())
    }

    fn customize(&mut self, field: &str, kind: &GroupKind, text: &str) -> Result<(), String> {
        if field == "ignoreDifferences" {
            let rule: IgnoreRule = parse(text)?;
            let unknown = rule.other.keys();
            self.warnings.extend(
                unknown.map(|name| format!("{name} in argocd-cm's ignoreDifferences for {kind} is not a known field")),
            );
            self.ignore_differences.push(IgnoreRule { group: kind.group.clone(), kind: kind.kind.clone(), ..rule });
        }
        Ok(())
    }

    /// Whether apps may not manage objects of this kind.
    pub fn excludes(&self, kind: &GroupKind) -> bool {
        let always = matches!(
            (kind.group.as_str(), kind.kind.as_str()),
            ("" | "events.k8s.io", "Event") | ("coordination.k8s.io", "Lease") | ("metrics.k8s.io", _)
        );
        let listed = |filters: &[KindFilter]| filters.iter().any(|filter| filter.matches(kind));
        always || listed(&self.exclusions) || (!self.inclusions.is_empty() && !listed(&self.inclusions))
    }

    /// Whether `resource.exclusions` itself names the kind.
    pub fn has_exclusion_for(&self, kind: &GroupKind) -> bool {
        self.exclusions.iter().any(|filter| filter.matches(kind))
    }
}

fn tracking_method(word: &str) -> Result<TrackingMethod, String> {
    match word {
        "annotation" => Ok(TrackingMethod::Annotation),
        "label" => Ok(TrackingMethod::Label),
        "annotation+label" => Ok(TrackingMethod::AnnotationAndLabel),
        _ => Err(format!("is {word:?}, and must be annotation, label or annotation+label")),
    }
}

/// `apps_Deployment`, `Service` or `all`; in the older single key, `apps/Deployment`.
fn pattern(selector: &str, separator: char) -> GroupKind {
    match selector.rsplit_once(separator) {
        Some((group, kind)) => GroupKind::new(group, kind),
        None if selector == "all" => GroupKind::new("*", "*"),
        None => GroupKind::new("", selector),
    }
}

fn filters(text: &str) -> Result<Vec<KindFilter>, String> {
    Ok(parse::<Vec<KindFilter>>(text)?.into_iter().filter(KindFilter::is_for_this_cluster).collect())
}

fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<T, String> {
    let mut value = yaml::parse(text).map_err(|error| format!("is not valid YAML: {error}"))?;
    drop_nulls(&mut value);
    Ok(serde_json::from_value::<Option<T>>(value)
        .map_err(|error| format!("has the wrong form: {error}"))?
        .unwrap_or_default())
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    pub fn settings(data: Value) -> Settings {
        Settings::read(Some(
            &json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}, "data": data}).into(),
        ))
    }

    #[test]
    fn exclusions_win_and_other_clusters_do_not_count() {
        let settings = settings(json!({
            "resource.exclusions": "- apiGroups: ['*.cilium.io', '']\n  kinds: [Identity]\n  clusters:\n- clusters: [https://far]\n",
            "resource.inclusions": "- apiGroups: ['*.cilium.io', coordination.k8s.io]\n",
        }));
        let excluded = |group, kind| settings.excludes(&GroupKind::new(group, kind));
        assert!(
            excluded("v2.cilium.io", "Identity")
                && excluded("apps", "Deployment")
                && excluded("coordination.k8s.io", "Lease")
        );
        assert!(!excluded("v2.cilium.io", "Policy") && settings.faults.is_empty());
    }

    #[test]
    fn ignore_rules_are_read_in_both_forms() {
        let settings = settings(json!({
            "resource.customizations": "'*.k8s.io/*':\n  ignoreDifferences: |\n    jsonPointers: [/a]\n",
            "resource.customizations.ignoreDifferences.Service": "jsonPointers: [/b]",
            "resource.customizations.ignoreDifferences.all": "jsonPointers: [/c]",
            "resource.customizations.ignoreDifferences.rbac.authorization.k8s.io_Role": "jsonPointers: [/d]",
        }));
        let rule = |rule: &IgnoreRule| format!("{} {} {}", rule.json_pointers[0], rule.group, rule.kind);
        let mut rules: Vec<String> = settings.ignore_differences.iter().map(rule).collect();
        rules.sort();
        assert_eq!(rules, ["/a *.k8s.io *", "/b  Service", "/c * *", "/d rbac.authorization.k8s.io Role"]);
    }

    #[test]
    fn what_cannot_be_followed_is_a_fault_that_names_its_key() {
        for (key, value) in [
            ("application.resourceTrackingMethod", "labels"),
            ("resource.exclusions", "kinds: [a"),
            ("application.sync.impersonation.enabled", "yes"),
            ("resource.customizations.ignoreDifferences.all", "jsonPointers: /spec"),
        ] {
            assert!(settings(json!({key: value})).faults[0].starts_with(key));
        }
        assert_eq!(Settings::read(Some(&json!({"data": {"url": "x"}}).into())).faults.len(), 1);
        assert_eq!(settings(json!({"resource.sensitive.mask.annotations": "token"})).warnings.len(), 1);
        assert_eq!(settings(json!({"timeout.reconciliation": "1m30s"})).poll_interval, Duration::from_secs(90));
    }
}
