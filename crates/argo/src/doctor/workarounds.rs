//! Settings whose only purpose is to keep Argo CD from pruning what it did not apply, or from failing on a claim.

use serde_json::Value;
use wharf_engine::guard::list;
use wharf_manifest::{GroupKind, Object, ObjectKey};

use super::claims::STUCK_FIELDS;
use super::{Check, Finding, Setup};
use crate::application::Application;
use crate::marks::TRACKING_ID;
use crate::options::ANNOTATION;
use crate::spec::IgnoreRule;

const COMPARE_OPTIONS: &str = "argocd.argoproj.io/compare-options";
const DROP: &str = "Remove these once you are sure that you will not go back to Argo CD, which still needs them";
const DROP_WITH_CARE: &str = "These do no harm. Remove them only along with a change that restarts the Pods anyway";
const LEAVE: &str =
    "These do no harm. Leave them until the StatefulSet is made anew: its claim templates cannot change";

/// Kinds that operators make with no owner, or with copied marks, and that Argo CD's stock settings do not exclude.
const OPERATORS_KINDS: [(&str, &str); 10] = [
    ("", "PersistentVolume"),
    ("", "PersistentVolumeClaim"),
    ("*", "ProviderConfigUsage"),
    ("apiextensions.crossplane.io", "CompositionRevision"),
    ("core.strimzi.io", "StrimziPodSet"),
    ("postgresql.cnpg.io", "Backup"),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"),
    ("snapshot.storage.k8s.io", "VolumeSnapshot"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotContent"),
    ("velero.io", "Backup"),
];

pub fn of_installation(setup: &Setup) -> Vec<Finding> {
    let is_operators = |kind: &&GroupKind| {
        OPERATORS_KINDS.iter().any(|(group, name)| *name == kind.kind && (*group == "*" || *group == kind.group))
    };
    let excluded = list(setup.served.iter().filter(is_operators).filter(|kind| setup.settings.has_exclusion_for(kind)));
    let exclusions = (!excluded.is_empty()).then(|| {
        format!(
            "resource.exclusions has {excluded}. What operators make is never pruned, and without the exclusion \
             those that Git declares are applied"
        )
    });
    let problems = exclusions.into_iter().chain(claim_rules(&setup.settings.ignore_differences));
    problems.map(|problem| Check::Workaround.finds(setup.settings_key(), problem, DROP)).collect()
}

pub fn of_app(app: &Application, setup: &Setup) -> Vec<Finding> {
    let options = app.spec.sync_policy.sync_options.iter().filter_map(|option| match option.as_str() {
        "RespectIgnoreDifferences=true" => Some(format!("{option}: every sync respects ignored fields")),
        "ApplyOutOfSyncOnly=true" => Some(format!("{option}: every sync writes only what differs")),
        _ => None,
    });
    let own = options.chain(claim_rules(&app.spec.ignore_differences));
    let own = own.map(|problem| Check::Workaround.finds(app.object.key(), problem, DROP));
    own.chain(setup.objects_of(app).into_iter().flat_map(in_templates)).map(|finding| finding.within(app)).collect()
}

fn claim_rules(rules: &[IgnoreRule]) -> Option<String> {
    let is_stuck = |path: &&String| {
        let mut steps = path.trim().split(['/', '.']).skip(1);
        steps.next() == Some("spec") && steps.next().is_none_or(|field| STUCK_FIELDS.contains(&field))
    };
    let rules = rules.iter().filter(|rule| rule.kind == "PersistentVolumeClaim");
    let paths =
        list(rules.flat_map(|rule| rule.json_pointers.iter().chain(&rule.jq_path_expressions)).filter(is_stuck));
    (!paths.is_empty()).then(|| {
        format!(
            "ignoreDifferences has {paths} of claims. What cannot be unset is kept, unless Git declares another value"
        )
    })
}

/// Annotations that an object is to pass on to what its operator makes.
fn in_templates(live: &Object) -> Vec<Finding> {
    let mut places = Vec::new();
    search(live.at(&["spec"]), &mut vec!["spec"], &mut places);
    // Up to release 6, MinIO's operator copies a Tenant's own annotations into its Pods.
    let is_tenant = live.is("minio.min.io", "Tenant");
    if is_tenant && live.annotation(COMPARE_OPTIONS).is_some_and(|text| text.contains("IgnoreExtraneous")) {
        places.push((vec!["metadata", "annotations"], vec!["IgnoreExtraneous"]));
    }
    places.into_iter().map(|(path, marks)| template_finding(live.key(), &path, &marks, is_tenant)).collect()
}

fn template_finding(key: ObjectKey, path: &[&str], marks: &[&str], is_tenant: bool) -> Finding {
    let is_fixed = key.is("apps", "StatefulSet") && path.contains(&"volumeClaimTemplates");
    let reaches_pods = is_tenant
        || path.iter().any(|field| field.starts_with("pod") && *field != "podDisruptionBudget" && *field != "podSet")
        || (matches!(key.kind.as_str(), "StatefulSet" | "Rollout") && path.starts_with(&["spec", "template"]));
    let cure = match (is_fixed, reaches_pods) {
        (true, _) => LEAVE,
        (false, true) => DROP_WITH_CARE,
        (false, false) => DROP,
    };
    let problem = format!("{} in {}: what an operator makes is never pruned", marks.join(" and "), path.join("."));
    Finding { restarts_pods: reaches_pods && !is_fixed, ..Check::Workaround.finds(key, problem, cure) }
}

type Place<'a> = (Vec<&'a str>, Vec<&'static str>);

fn search<'a>(value: &'a Value, path: &mut Vec<&'a str>, places: &mut Vec<Place<'a>>) {
    let has = |key: &str, word: &str| value[key].as_str().is_some_and(|text| text.to_lowercase().contains(word));
    let marks = [
        (has(ANNOTATION, "prune=false"), "Prune=false"),
        (has(ANNOTATION, "delete=false"), "Delete=false"),
        (has(COMPARE_OPTIONS, "ignoreextraneous"), "IgnoreExtraneous"),
        (value[TRACKING_ID].is_string(), "a hand-written tracking id"),
    ];
    let marks: Vec<&str> = marks.into_iter().filter_map(|(is_there, name)| is_there.then_some(name)).collect();
    places.extend((!marks.is_empty()).then(|| (path.clone(), marks)));
    for item in value.as_array().into_iter().flatten() {
        search(item, path, places);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        path.push(name);
        search(field, path, places);
        path.pop();
    }
}
