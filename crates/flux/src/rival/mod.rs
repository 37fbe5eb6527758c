//! Flux's own controllers, live or in Git. Two controllers for one object would undo each other's work.

mod controller;
mod selector;
#[cfg(test)]
pub(crate) mod tests;

use wharf_engine::desired::Declaration;
use wharf_manifest::{Object, ObjectKey};

pub use self::controller::{ALL_NAMESPACES_FLAG, Controller, Limit, Program, SELECTOR_FLAG, USUAL_NAMESPACE};
pub(crate) use self::selector::Selector;
use crate::{Kind, Settings};

/// What ends the hold on starting one.
pub const CURE: &str = "In Git, patch its replicas to 0 (for a bootstrapped Flux, in flux-system/kustomization.yaml) \
    or remove it; annotate a FluxInstance with fluxcd.controlplane.io/reconcile=disabled";

pub fn is_instance(key: &ObjectKey) -> bool {
    key.is("fluxcd.controlplane.io", "FluxInstance")
}

/// Whether this object, in the cluster that we run in, would start a controller for the objects that we run.
pub fn would_fight(object: &Object) -> bool {
    if is_instance(&object.key()) {
        return object
            .annotation("fluxcd.controlplane.io/reconcile")
            .is_none_or(|it| !it.eq_ignore_ascii_case("disabled"));
    }
    Controller::of(object).is_some_and(|it| it.wants_pods && !it.keeps_to_labelled())
}

/// The declared objects that [`would_fight`].
pub fn declared(declaration: &Declaration) -> impl Iterator<Item = &ObjectKey> {
    let candidates = declaration
        .objects
        .iter()
        .filter(|(key, desired)| is_instance(key) || (controller::is_workload(key) && may_be_one(key, &desired.body)));
    // A clone is read, so that the body goes on resting.
    candidates.filter(|(_, desired)| would_fight(&desired.body.clone())).map(|(key, _)| key)
}

/// Told without unpacking the body, as this is asked of every workload at every plan.
fn may_be_one(key: &ObjectKey, body: &Object) -> bool {
    let labels = ["app.kubernetes.io/part-of", "app.kubernetes.io/component"].map(|label| body.label(label));
    let mut names = labels.into_iter().flatten().chain([key.name.as_str(), &key.namespace]);
    names.any(|name| name.contains("flux") || name.contains("controller"))
}

/// Why one of Flux's objects is not ours to run, given all of its controllers that the cluster has.
pub fn why_left_alone(controllers: &[Controller], settings: &Settings, object: &Object) -> Option<String> {
    let mut in_reach = controllers.iter().filter(|it| it.reaches(object.namespace()));
    let claim = controllers.iter().find(|it| it.is_running() && it.claims(object)).map(|it| match it.shard() {
        None => format!("{it} is running. Scale it to 0, and Wharfinger takes over"),
        Some(_) => format!("{it} is running, and keeps what its --{SELECTOR_FLAG} selects"),
    });
    claim.or_else(|| in_reach.find_map(|it| loosening(it, settings))).or_else(|| widening(controllers, object))
}

fn loosening(controller: &Controller, settings: &Settings) -> Option<String> {
    let limits = Some(controller.lost_limits(settings)).filter(|limits| !limits.is_empty())?;
    let flags: Vec<_> = limits.iter().map(|it| format!("--{}", it.flag)).collect();
    let keys: Vec<_> = limits.iter().map(|it| format!("{}: {:?}", it.setting, it.value)).collect();
    Some(format!(
        "{controller} has {}, without which tenants would gain rights. Put {} into wharfinger-cm",
        flags.join(", "),
        keys.join(", ")
    ))
}

/// An object that Flux never looked at may have been made by somebody who was not to deploy.
fn widening(controllers: &[Controller], object: &Object) -> Option<String> {
    let kind = Kind::of(&object.key())?;
    let of_kind = || controllers.iter().filter(|it| it.program.runs(kind));
    let narrow = of_kind().find(|it| it.has_flag_to_stay_home() && !it.is_powerless)?;
    (!of_kind().any(|it| it.reaches(object.namespace()))).then(|| {
        format!(
            "{narrow} has --{ALL_NAMESPACES_FLAG}=false, so Flux never ran those of other namespaces. To have every namespace run, \
             remove that flag or the Deployment"
        )
    })
}
