//! From a revision's manifest to a declaration.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use wharf_engine::desired::{Declaration, Desired, Handling, IgnoreRules, Restraint};
use wharf_engine::digest::Digester;
use wharf_engine::request::Validation;
use wharf_manifest::{GroupKind, Object, ObjectKey, drop_nulls, managers, yaml};
use wharf_source::release::Release;
use wharf_source::{Secrets, is_confidential};

use super::drift::OPT_OUT;
use super::{Ignores, MANAGER};
use crate::Kind;
use crate::marks::{labels_for, marks_for, protections_of};

pub struct Context<'a> {
    pub app: &'a ObjectKey,
    /// The release's.
    pub namespace: &'a str,
    /// None for a revision that is not deployed. Helm may never have written its objects, so none is compared or adopted.
    pub ignores: Option<&'a Ignores>,
    pub secrets: &'a Secrets,
    pub digester: &'a Digester,
    /// Whether a kind is namespaced, if the server serves it.
    pub is_namespaced: &'a dyn Fn(&GroupKind) -> Option<bool>,
}

/// The hooks are Helm's to run, so they are only spared.
pub fn declare(manifest: Vec<Object>, hooks: Vec<Object>, context: &Context) -> Declaration {
    let place = |object| placed(object, context.namespace, context.is_namespaced);
    let mut declaration = Declaration::default();
    for mut object in manifest.into_iter().map(place).filter(|object| !object.name().is_empty()) {
        let pointers = context.ignores.and_then(|ignores| ignores.of(&object)).filter(|_| !expires(&object));
        let may_drift = pointers.is_none();
        unmark(&mut object, context.app);
        let handling = Handling {
            manager: MANAGER,
            validation: Validation::Lax,
            protections: protections_of(&object, Kind::HelmRelease),
            marks: marks_for(context.app),
            ignore: IgnoreRules { pointers: pointers.unwrap_or_default(), ..IgnoreRules::default() },
            restraint: Restraint {
                only_if_absent: may_drift,
                is_unwritten: context.ignores.is_none(),
                may_drift,
                stop_signs: &[OPT_OUT],
                ..Restraint::default()
            },
            confidential: is_confidential(&object, context.secrets),
            ..Handling::default()
        };
        let desired = Desired::new(object, handling, "the release's manifest".to_owned(), context.digester);
        declaration.objects.insert(desired.key.clone(), Arc::new(desired));
    }
    let hooks = hooks.into_iter().map(|hook| place(hook).key());
    declaration.spared = hooks.filter(|key| !declaration.objects.contains_key(key)).collect();
    declaration
}

/// With the namespace in which Helm puts it.
pub fn placed(mut object: Object, namespace: &str, is_namespaced: &dyn Fn(&GroupKind) -> Option<bool>) -> Object {
    if is_namespaced(&object.group_kind()) == Some(false) {
        object.remove(&["metadata", "namespace"]);
    } else if object.namespace().is_empty() {
        object.set(&["metadata", "namespace"], namespace);
    }
    object
}

pub fn hooks_of(release: &Release) -> Vec<Object> {
    let manifests = release.json["hooks"].as_array().into_iter().flatten().filter_map(|hook| hook["manifest"].as_str());
    manifests.flat_map(|text| yaml::read_objects(text.as_bytes()).0).map(|found| found.object).collect()
}

/// Whether Helm wrote the object for that release. Operators copy annotations, so those alone do not tell.
pub fn was_made_for(live: &Object, name: &str, namespace: &str) -> bool {
    live.annotation("meta.helm.sh/release-name") == Some(name)
        && live.annotation("meta.helm.sh/release-namespace") == Some(namespace)
        && managers(live).any(|entry| entry.is(MANAGER) || entry.is("helm"))
}

/// Whether two manifests are the same, but for their order and Flux's labels.
pub fn agree(one: Vec<Object>, other: Vec<Object>, app: &ObjectKey) -> bool {
    let plain = |mut object: Object| {
        unmark(&mut object, app);
        drop_nulls(object.json_mut());
        (object.key(), object.into_json())
    };
    let by_key = |objects: Vec<Object>| objects.into_iter().map(plain).collect::<BTreeMap<ObjectKey, Value>>();
    by_key(one) == by_key(other)
}

/// The manifest has them for every object, but on one that exists they stay as they are.
fn unmark(object: &mut Object, app: &ObjectKey) {
    labels_for(app).into_iter().for_each(|(label, _)| drop(object.remove(&["metadata", "labels", &label])));
}

/// To bring back a Job that removes itself would be to run it for ever.
fn expires(object: &Object) -> bool {
    object.is("batch", "Job") && !object.at(&["spec", "ttlSecondsAfterFinished"]).is_null()
}
