//! What stands between an installation of Flux and a move, as far as its objects tell.

mod controllers;
mod kinds;

use wharf_manifest::{Object, ObjectKey};

pub use self::kinds::other_kinds;
use crate::rival::Controller;
use crate::{Kind, Settings, kustomization, release, source, spec_of};

/// All that is looked at.
#[derive(Debug, Default)]
pub struct Setup {
    /// Where the settings are, or would be.
    pub settings_key: ObjectKey,
    pub settings: Settings,
    pub controllers: Vec<Controller>,
    /// Of the kinds that are run.
    pub objects: Vec<Object>,
    /// Of [`other_kinds`]. Their metadata will do.
    pub others: Vec<Object>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    LimitWouldBeLost,
    Unsupported,
    StopsTheMove,
    StaysWithFlux,
    WorksDifferently,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub topic: Topic,
    pub object: ObjectKey,
    pub problem: String,
    /// It names no object, so that notes can share one.
    pub cure: String,
}

impl Topic {
    fn of(self, object: ObjectKey, problem: impl ToString, cure: impl ToString) -> Note {
        Note { topic: self, object, problem: problem.to_string(), cure: cure.to_string() }
    }
}

const REVIEW: &str = "Check that you can do without. None of this stops a move from Flux";

pub fn examine(setup: &Setup) -> Vec<Note> {
    let cure = "Correct or remove that. Until then none of Flux's objects is run";
    let faults = setup.settings.faults.iter().map(|it| Topic::Unsupported.of(setup.settings_key.clone(), it, cure));
    let mut notes: Vec<Note> = faults.collect();
    notes.extend(setup.controllers.iter().flat_map(|it| controllers::notes(it, setup)));
    notes.extend(setup.others.iter().filter_map(|it| kinds::note(it, setup)));
    notes.extend(setup.objects.iter().filter(|object| !setup.stays_with_flux(object)).flat_map(of_object));
    notes
}

impl Setup {
    /// What a shard goes on running is Flux's business.
    pub fn stays_with_flux(&self, object: &Object) -> bool {
        self.controllers.iter().any(|it| it.is_running() && it.keeps_to_labelled() && it.claims(object))
    }
}

fn of_object(object: &Object) -> Vec<Note> {
    let (refusal, notes) = review(object);
    let cure = "Change that, or leave it to a shard of Flux: label it sharding.fluxcd.io/key=flux, and give Flux's \
        controller for its kind --watch-label-selector=sharding.fluxcd.io/key=flux";
    let refusal = refusal.map(|reason| Topic::Unsupported.of(object.key(), reason, cure));
    notes.into_iter().map(|note| Topic::WorksDifferently.of(object.key(), note, REVIEW)).chain(refusal).collect()
}

/// Why the object is refused for its spec alone, if it is, and what of it has no effect.
pub fn review(object: &Object) -> (Option<String>, Vec<String>) {
    let (refusal, notes) = match Kind::of(&object.key()) {
        Some(Kind::Kustomization) => match spec_of::<kustomization::Spec>(object) {
            Ok(spec) => {
                let unknown = Some(spec.unknown_fields().join(", ")).filter(|fields| !fields.is_empty());
                (unknown.map(|fields| format!("this release does not know {fields}")), spec.not_honoured())
            }
            Err(fault) => (Some(fault), Vec::new()),
        },
        Some(Kind::HelmRelease) => release::review(object),
        _ => source::review(object),
    };
    let by_cloud = !object.at(&["spec", "kubeConfig", "configMapRef"]).is_null();
    (refusal.or_else(|| by_cloud.then(|| "spec.kubeConfig.configMapRef is not supported".to_owned())), notes)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::rival::tests::workload;

    fn object(api_version: &str, kind: &str, mut fields: Value) -> Object {
        (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
        fields.into()
    }

    fn topics(workloads: &[Object], objects: &[Object], others: &[Object]) -> Vec<Topic> {
        let controllers = workloads.iter().filter_map(Controller::of).collect();
        let setup = Setup { controllers, objects: objects.to_vec(), others: others.to_vec(), ..Setup::default() };
        examine(&setup).iter().map(|note| note.topic).collect()
    }

    #[test]
    fn a_controller_is_named_for_running_for_its_flags_and_for_being_deployed() {
        let flags =
            ["--no-remote-bases", "--feature-gates=UseHelm3Defaults=true", "--feature-gates", "AllowDNSLookups=false"];
        let expected = [Topic::LimitWouldBeLost, Topic::StopsTheMove, Topic::WorksDifferently];
        assert_eq!(topics(&[workload("helm-controller", 1, &flags)], &[], &[]), expected);

        let root = |conditions: Value| {
            let inventory = json!({"entries": [{"id": "ops_helm-controller_apps_Deployment"}]});
            let fields = json!({"spec": {}, "status": {"inventory": inventory, "conditions": conditions}});
            object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", fields)
        };
        let stopped = [workload("helm-controller", 0, &[])];
        assert_eq!(topics(&stopped, &[root(json!([]))], &[]), [Topic::StopsTheMove]);
        assert_eq!(topics(&stopped, &[root(json!([{"type": "Synced"}]))], &[]), []);
    }

    #[test]
    fn what_a_shard_has_is_no_longer_a_finding() {
        let fields = json!({"metadata": {"labels": {"shard": "a"}}, "spec": {"url": "https://a", "include": [{}]}});
        let [bucket, git] =
            ["Bucket", "GitRepository"].map(|it| [object("source.toolkit.fluxcd.io/v1", it, fields.clone())]);
        assert_eq!(topics(&[], &git, &bucket), [Topic::StaysWithFlux, Topic::Unsupported]);
        let shard = [workload("source-controller", 1, &["--watch-label-selector=shard"])];
        assert_eq!(topics(&shard, &git, &bucket), [Topic::StaysWithFlux]);
    }

    #[test]
    fn each_kind_that_is_not_run_has_a_cure() {
        for kind in other_kinds() {
            assert_eq!(
                topics(&[], &[], &[object(&format!("{}/v1", kind.group), &kind.kind, json!({}))]).len(),
                1,
                "{kind}"
            );
        }
    }
}
