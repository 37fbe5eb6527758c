//! Flux's labels and annotations on the objects that it deploys: its marks, and the options that people set.

use wharf_engine::desired::{Mark, MarkRole, Restraint, Slot};
use wharf_engine::guard::{Disposal, Propagation, Protection, Protections};
use wharf_manifest::{Object, ObjectKey, managers};

use crate::Kind;

/// A label or an annotation, and its value in any letter case.
pub type Sign = (&'static str, &'static str);

pub const NO_PRUNE: Sign = ("kustomize.toolkit.fluxcd.io/prune", "disabled");
pub const FORCE: Sign = ("kustomize.toolkit.fluxcd.io/force", "enabled");
pub const SSA: &str = "kustomize.toolkit.fluxcd.io/ssa";
/// With one of these, an object is neither applied nor pruned.
pub const HANDS_OFF: [Sign; 2] = [("kustomize.toolkit.fluxcd.io/reconcile", "disabled"), (SSA, "Ignore")];
pub const KEEP: Sign = ("helm.sh/resource-policy", "keep");
/// The labels of that prefix that are for Git to set and to remove.
const OPTIONS: [&str; 6] = ["decrypt", "force", "prune", "reconcile", "ssa", "substitute"];
/// Older releases of Flux changed it with every commit.
const CHECKSUM: &str = "kustomize.toolkit.fluxcd.io/checksum";

pub fn manager_of(kind: Kind) -> &'static str {
    if kind == Kind::HelmRelease { "helm-controller" } else { "kustomize-controller" }
}

/// The labels by which `flux trace` finds the app.
pub fn labels_for(app: &ObjectKey) -> [(String, &str); 2] {
    [(format!("{}/name", app.group), &app.name), (format!("{}/namespace", app.group), &app.namespace)]
}

pub fn marks_for(app: &ObjectKey) -> Vec<Mark> {
    let written = |(key, value): (String, &str)| Mark { slot: Slot::Label(key), role: MarkRole::Written(value.into()) };
    let old = [
        Slot::Annotation(CHECKSUM.to_owned()),
        Slot::Annotation("fluxcd.io/sync-checksum".to_owned()),
        Slot::Label("fluxcd.io/sync-gc-mark".to_owned()),
    ];
    labels_for(app).into_iter().map(written).chain(old.map(|slot| Mark { slot, role: MarkRole::Preserved })).collect()
}

/// How far a Kustomization goes with an object that exists.
pub fn restraint_of(manifest: &Object) -> Restraint {
    Restraint {
        only_if_absent: manifest.bears((SSA, "IfNotPresent")),
        // Flux never labels one that it found and left alone, and so never prunes it.
        adopts_only_kept_up: true,
        merges: manifest.bears((SSA, "Merge")),
        stop_signs: &HANDS_OFF,
        mark_family: Some(("kustomize.toolkit.fluxcd.io/", &OPTIONS)),
        may_drift: false,
        is_unwritten: false,
    }
}

/// The app of that kind that the object's labels name.
pub fn app_named_by(live: &Object, kind: Kind) -> Option<ObjectKey> {
    let label = |name: &str| live.label(&format!("{}/{name}", kind.group()));
    Some(kind.named(label("namespace")?, label("name")?))
}

/// For an object that the inventory lists. Flux prunes it only while its labels name the app, and operators copy
/// those, so Flux must also have written it. Its metadata is enough.
pub fn was_applied_for(live: &Object, app: &ObjectKey) -> bool {
    Kind::of(app).is_some_and(|kind| {
        app_named_by(live, kind).as_ref() == Some(app) && managers(live).any(|entry| entry.is(manager_of(kind)))
    })
}

pub fn protections_of(object: &Object, kind: Kind) -> Protections {
    let is_kept = match kind {
        Kind::HelmRelease => object.bears(KEEP),
        _ => object.bears(NO_PRUNE) || HANDS_OFF.into_iter().any(|sign| object.bears(sign)),
    };
    let protection = if is_kept { Protection::Never } else { Protection::None };
    Protections { prune: protection, delete: protection }
}

/// What a live object says about deleting it.
pub fn disposal_of(live: &Object, kind: Kind) -> Disposal {
    let protections = protections_of(live, kind);
    let tolerated = protections.prune == Protection::Never;
    Disposal { protections, propagation: Propagation::Background, tolerated, ..Disposal::default() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn copied_labels_are_no_evidence() {
        let app = Kind::Kustomization.named("team", "apps");
        let live = |name: &str, manager: &str| {
            let labels =
                json!({"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": "team"});
            Object::new(
                json!({"metadata": {"labels": labels, "managedFields": [{"manager": manager, "operation": "Apply"}]}}),
            )
        };
        assert!(was_applied_for(&live("apps", "kustomize-controller"), &app));
        assert!(!was_applied_for(&live("apps", "strimzi-cluster-operator"), &app));
        assert!(!was_applied_for(&live("other", "kustomize-controller"), &app));
    }

    #[test]
    fn a_protection_counts_as_a_label_or_an_annotation_in_any_case() {
        for (field, (key, value)) in [("labels", NO_PRUNE), ("annotations", HANDS_OFF[0]), ("labels", HANDS_OFF[1])] {
            let live = Object::new(json!({"metadata": {field: {key: value.to_uppercase()}}}));
            assert_eq!(disposal_of(&live, Kind::Kustomization).protections.delete, Protection::Never);
            assert_eq!(disposal_of(&live, Kind::HelmRelease).protections, Protections::default());
        }
    }
}
