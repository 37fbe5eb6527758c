//! From rendered manifests to a declaration.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharf_engine::desired::{Declaration, Desired, Force, Handling};
use wharf_engine::digest::Digester;
use wharf_engine::prepare::defined_kind;
use wharf_manifest::{GroupKind, Object, ObjectKey};
use wharf_source::{Rendered, is_confidential};

use super::Spec;
use crate::marks::{FORCE, HANDS_OFF, NO_PRUNE, SSA, labels_for, manager_of, marks_for, protections_of, restraint_of};
use crate::{Failure, Kind};

pub struct Context<'a> {
    /// The Kustomization.
    pub app: &'a ObjectKey,
    pub spec: &'a Spec,
    pub digester: &'a Digester,
    /// Whether a kind is namespaced, if the server serves it.
    pub is_namespaced: &'a dyn Fn(&GroupKind) -> Option<bool>,
}

#[derive(Debug, Default)]
pub struct Declared {
    pub declaration: Declaration,
    /// About options that are accepted without being honoured.
    pub notes: Vec<String>,
}

/// Makes a rendered manifest what would be created, as `flux build` prints it.
pub fn dress(manifest: &mut Object, app: &ObjectKey, spec: &Spec) {
    labels_for(app).into_iter().for_each(|(key, value)| manifest.set(&["metadata", "labels", &key], value));
    spec.common_metadata.apply_to(manifest);
}

pub fn declare(rendered: &Rendered, context: &Context) -> Result<Declared, Failure> {
    let defined: BTreeMap<GroupKind, bool> = (rendered.documents.iter().map(|document| &document.object))
        .filter_map(|object| Some((defined_kind(object)?, object.text(&["spec", "scope"]) != "Cluster")))
        .collect();
    let (mut declared, mut faults) =
        (Declared { notes: context.spec.not_honoured(), ..Declared::default() }, Vec::new());
    for document in &rendered.documents {
        let (mut manifest, file) = (document.object.clone(), &document.file);
        let kind = manifest.group_kind();
        let namespaced = (context.is_namespaced)(&kind).or(defined.get(&kind).copied());
        if namespaced == Some(false) {
            manifest.remove(&["metadata", "namespace"]);
        }
        // An exported manifest has them, and Flux writes over them.
        for (label, _) in labels_for(context.app) {
            manifest.remove(&["metadata", "labels", &label]);
        }
        context.spec.common_metadata.apply_to(&mut manifest);
        let key = manifest.key();
        if let Some(fault) = fault(&manifest, namespaced) {
            faults.push(format!("{file}: {key} {fault}"));
        } else if HANDS_OFF.into_iter().any(|sign| manifest.bears(sign)) {
            declared.declaration.spared.insert(key);
        } else {
            declared.notes.extend(odd_options(&manifest).map(|note| format!("{file}: {key}: {note}")));
            let handling = handling(&manifest, rendered, context);
            let desired = Arc::new(Desired::new(manifest, handling, file.clone(), context.digester));
            if let Some(earlier) = declared.declaration.objects.insert(key.clone(), desired) {
                faults.push(format!("{file}: {key} is also declared in {}: remove one of the two", earlier.file));
            }
        }
    }
    let Declaration { objects, spared, .. } = &mut declared.declaration;
    spared.retain(|key| !objects.contains_key(key));
    if faults.is_empty() { Ok(declared) } else { Err(Failure::new("BuildFailed", faults.join("\n"))) }
}

fn handling(manifest: &Object, rendered: &Rendered, context: &Context) -> Handling {
    Handling {
        manager: manager_of(Kind::Kustomization),
        force: match (manifest.bears(FORCE), context.spec.force) {
            (true, _) => Force::Object,
            (false, true) => Force::App,
            (false, false) => Force::Nobody,
        },
        protections: protections_of(manifest, Kind::Kustomization),
        marks: marks_for(context.app),
        restraint: restraint_of(manifest),
        confidential: is_confidential(manifest, &rendered.secrets),
        ..Handling::default()
    }
}

fn fault(manifest: &Object, namespaced: Option<bool>) -> Option<&'static str> {
    if manifest.is("wharfinger.dev", "Ledger") {
        Some("is a ledger, which only the controller may write: remove it")
    } else if manifest.name().is_empty() {
        Some("has no name: set metadata.name")
    } else if namespaced == Some(true) && manifest.namespace().is_empty() {
        Some("has no namespace: set metadata.namespace, or the Kustomization's spec.targetNamespace")
    } else {
        None
    }
}

/// Flux is silent about a value that it does not know, such as `prune: "false"`.
fn odd_options(manifest: &Object) -> impl Iterator<Item = String> {
    const SWITCH: &[&str] = &["enabled", "disabled"];
    let ways: &[&str] = &["Override", "Merge", "IfNotPresent", "Ignore"];
    [(NO_PRUNE.0, SWITCH), (FORCE.0, SWITCH), (HANDS_OFF[0].0, SWITCH), (SSA, ways)].into_iter().filter_map(
        |(key, values)| {
            let is_set = manifest.annotation(key).or(manifest.label(key)).is_some();
            let is_known = values.iter().any(|value| manifest.bears((key, value)));
            (is_set && !is_known).then(|| format!("{key} has no effect unless it is one of {}", values.join(", ")))
        },
    )
}
