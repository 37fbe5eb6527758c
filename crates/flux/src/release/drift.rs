//! Which fields of a release's objects may drift.

use regex_lite::Regex;
use wharf_manifest::Object;

use super::{DriftDetection, DriftMode, Target};
use crate::Failure;
use crate::marks::Sign;
use crate::rival::Selector;

pub(super) const OPT_OUT: Sign = ("helm.toolkit.fluxcd.io/driftDetection", "disabled");

/// `spec.driftDetection`, ready to be asked about objects.
#[derive(Debug)]
pub struct Ignores {
    is_on: bool,
    rules: Vec<(Matcher, Vec<String>)>,
}

impl Ignores {
    pub fn new(detection: &DriftDetection) -> Result<Self, Failure> {
        let rules = detection.ignore.iter().enumerate().map(|(at, rule)| {
            let matcher = Matcher::new(&rule.target);
            let invalid =
                |fault| Failure::stalled("InvalidSpec", format!("spec.driftDetection.ignore[{at}].target: {fault}"));
            Ok((matcher.map_err(invalid)?, rule.paths.clone()))
        });
        Ok(Self { is_on: detection.mode != DriftMode::Disabled, rules: rules.collect::<Result<_, _>>()? })
    }

    /// Every field of every object is compared.
    pub fn none() -> Self {
        Self { is_on: true, rules: Vec::new() }
    }

    /// The pointers to ignore in the object. None if it is not compared at all.
    pub fn of(&self, object: &Object) -> Option<Vec<String>> {
        let rules = self.rules.iter().filter(|(matcher, _)| matcher.selects(object));
        let pointers: Vec<String> = rules.flat_map(|(_, paths)| paths.iter().cloned()).collect();
        (self.is_on && !object.bears(OPT_OUT) && !pointers.iter().any(String::is_empty)).then_some(pointers)
    }
}

#[derive(Debug)]
struct Matcher {
    /// For the group, version, kind, namespace and name.
    patterns: Vec<Option<Regex>>,
    labels: Option<Selector>,
    annotations: Option<Selector>,
}

impl Matcher {
    fn new(target: &Target) -> Result<Self, String> {
        let whole = |pattern: &String| {
            let regex = (!pattern.is_empty()).then(|| Regex::new(&format!("^(?:{pattern})$"))).transpose();
            regex.map_err(|error| format!("{pattern:?} is no regular expression: {error}"))
        };
        let selector = |text: &String| {
            let parse = || Selector::parse(text).ok_or_else(|| format!("{text:?} is no label selector"));
            (!text.is_empty()).then(parse).transpose()
        };
        let patterns = [&target.group, &target.version, &target.kind, &target.namespace, &target.name];
        Ok(Self {
            patterns: patterns.into_iter().map(whole).collect::<Result<_, _>>()?,
            labels: selector(&target.label_selector)?,
            annotations: selector(&target.annotation_selector)?,
        })
    }

    fn selects(&self, object: &Object) -> bool {
        let texts = [object.group(), object.version(), object.kind(), object.namespace(), object.name()];
        self.patterns.iter().zip(texts).all(|(pattern, text)| pattern.as_ref().is_none_or(|it| it.is_match(text)))
            && self.labels.iter().all(|it| it.matches(object))
            && self.annotations.iter().all(|it| it.admits(|key| object.annotation(key)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn ignored(detection: Value, metadata: Value) -> Option<Vec<String>> {
        let object = Object::new(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}));
        Ignores::new(&serde_json::from_value(detection).unwrap()).unwrap().of(&object)
    }

    #[test]
    fn a_target_selects_by_whole_names_and_by_labels() {
        let selects = |target: Value| {
            let detection = json!({"mode": "warn", "ignore": [{"paths": ["/spec/replicas"], "target": target}]});
            !ignored(detection, json!({"name": "web", "labels": {"tier": "front"}})).unwrap().is_empty()
        };
        assert!(selects(json!({"kind": "(Deployment|StatefulSet)", "name": "w.*", "group": "apps"})));
        assert!(selects(json!({"labelSelector": "tier in (back, front), !old,zone!=a, tier"})));
        for target in [
            json!({"name": "we"}),
            json!({"labelSelector": "tier notin (front)"}),
            json!({"annotationSelector": "a=b"}),
        ] {
            assert!(!selects(target.clone()), "{target}");
        }
    }

    #[test]
    fn an_object_is_compared_only_in_a_mode_and_unless_it_opts_out() {
        assert_eq!(ignored(json!({"mode": "enabled"}), json!({})), Some(Vec::new()));
        assert_eq!(ignored(json!({}), json!({})), None);
        assert_eq!(ignored(json!({"mode": "enabled"}), json!({"annotations": {OPT_OUT.0: "disabled"}})), None);
        assert_eq!(ignored(json!({"mode": "enabled", "ignore": [{"paths": [""]}]}), json!({})), None);
    }
}
