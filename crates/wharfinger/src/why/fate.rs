//! Whether anything could delete an object: a prune of it, or of something that takes it along.

use std::collections::BTreeMap;

use serde::Serialize;
use wharf_argo::control::{Mode, OwnSettings, Runner, runner};
use wharf_argo::handover::is_ours;
use wharf_argo::marks::app_named_by;
use wharf_argo::takeover::{listed_as_declared, listed_for_pruning};
use wharf_argo::{Application, Settings, doctor};
use wharf_engine::fallout::{Cause, Census, Deletion};
use wharf_engine::guard::{Propagation, Protection, holds_data};
use wharf_flux::marks::protections_of;
use wharf_manifest::{OWN_MANAGER, Object, ObjectKey};
use wharf_view::{FluxApp, Ownership};

use crate::named_app::{is_run_by_flux, reporter};

#[derive(Default)]
pub struct Surroundings {
    /// The object, its ancestors, and their Namespaces and definitions.
    pub objects: Vec<(Object, Option<Ownership>)>,
    /// The apps that own or mark any of them, by name.
    pub apps: BTreeMap<String, Application>,
    /// The addresses of the sources of Flux's apps among them.
    pub urls: BTreeMap<String, String>,
    /// Argo CD spares claims that are named after one of these.
    pub stateful_sets: Vec<Object>,
    pub settings: Settings,
    pub own: OwnSettings,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fate {
    pub prune: Option<Prune>,
    pub goes_with: Vec<Carrier>,
    pub protections: Vec<String>,
}

#[derive(Serialize)]
pub struct Prune {
    /// `wharfinger`, `argocd` or `flux`.
    pub by: &'static str,
    pub app: String,
    /// Git does not declare the object as things stand.
    pub due: bool,
    #[serde(skip)]
    pub automated: bool,
}

/// An object whose deletion takes ours along.
#[derive(Serialize)]
pub struct Carrier {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub cause: &'static str,
    #[serde(skip)]
    pub how: String,
    pub prune: Option<Prune>,
    pub protections: Vec<String>,
}

impl Surroundings {
    pub fn fate(&self, key: &ObjectKey) -> Fate {
        let Some((live, ownership)) = self.objects.iter().find(|(live, _)| live.key() == *key) else {
            return Fate::default();
        };
        let mut census = Census::default();
        for (object, _) in &self.objects {
            census.add_whole(object);
        }
        let carrier = |(other, ownership): &(Object, Option<Ownership>)| {
            let (cause, how) = takes_along(&census, other, live)?;
            let (prune, protections) = self.exposure(other, ownership.as_ref());
            Some(Carrier { key: other.key(), cause, how, prune, protections })
        };
        let goes_with = self.objects.iter().filter(|(other, _)| other.key() != *key).filter_map(carrier).collect();
        let (prune, mut protections) = self.exposure(live, ownership.as_ref());
        if live.is("", "PersistentVolume") && live.text(&["spec", "persistentVolumeReclaimPolicy"]) == "Retain" {
            protections.push("its reclaim policy is Retain, so it outlives its claim".to_owned());
        }
        if live.owners().len() > 1 {
            protections.push("the garbage collector waits until all of its owners are gone".to_owned());
        }
        Fate { prune, goes_with, protections }
    }

    fn exposure(&self, live: &Object, ownership: Option<&Ownership>) -> (Option<Prune>, Vec<String>) {
        let owner = ownership.and_then(|ownership| Some((self.apps.get(&*ownership.app)?, ownership)));
        let marked = app_named_by(live, &self.settings).and_then(|name| self.apps.get(&name.replace('_', "/")));
        let ours =
            owner.filter(|(app, _)| !is_argo_cds(app)).map(|(app, ownership)| self.under_us(live, app, ownership));
        let theirs = marked.filter(|app| is_argo_cds(app)).map(|app| self.under_argo_cd(live, app));
        // Argo CD does not see our ledgers, so it may prune what another app of ours owns.
        let (threats, harmless): (Vec<_>, Vec<_>) =
            theirs.into_iter().chain(ours).partition(|(prune, _)| prune.is_some());
        threats.into_iter().chain(harmless).next().unwrap_or_default()
    }

    fn under_us(&self, live: &Object, app: &Application, ownership: &Ownership) -> (Option<Prune>, Vec<String>) {
        if let Some(it) = FluxApp::of(app) {
            return self.under_flux_app(live, app, it, ownership);
        }
        let (key, protections) = (live.key(), app.options().disposal_of(live).protections);
        if self.settings.excludes(&key.group_kind()) {
            return (None, vec!["resource.exclusions keeps its kind from being managed".to_owned()]);
        }
        if protections.prune == Protection::Never {
            let mut notes = vec!["it is marked Prune=false".to_owned()];
            if app.cascade().is_some() && protections.delete != Protection::Never {
                notes.push(format!("it lacks Delete=false, so it still goes if the app {} is deleted", ownership.app));
            }
            return (None, vec![notes.join(", but ")]);
        }
        let confirmation = (protections.prune == Protection::Confirm)
            .then(|| "it is marked Prune=confirm, so a prune waits for approval".to_owned());
        let guards = confirmation.into_iter().chain(self.guards(live, ownership));
        (Some(self.prune("wharfinger", app, listed_for_pruning(app).contains(&key))), guards.collect())
    }

    fn under_flux_app(
        &self,
        live: &Object,
        app: &Application,
        it: FluxApp,
        ownership: &Ownership,
    ) -> (Option<Prune>, Vec<String>) {
        if protections_of(live, it.kind).prune == Protection::Never {
            return (None, vec![format!("it is marked for its {} to keep", it.kind.name())]);
        }
        if !it.prunes() {
            let mut note = format!("the app {} has prune: false", ownership.app);
            if matches!(it.object.text(&["spec", "deletionPolicy"]), "Delete" | "WaitForTermination") {
                note += ", but by its deletionPolicy the object still goes if the app is deleted";
            }
            return (None, vec![note]);
        }
        let mut notes = Vec::from_iter(it.is_suspended().then(|| "the app is suspended".to_owned()));
        let by = if is_run_by_flux(app) { "flux" } else { "wharfinger" };
        notes.extend(self.guards(live, ownership).filter(|_| !is_run_by_flux(app)));
        let due = listed_for_pruning(app).contains(&live.key());
        (Some(Prune { automated: true, ..self.prune(by, app, due) }), notes)
    }

    /// Those that hold for an app of any kind.
    fn guards(&self, live: &Object, ownership: &Ownership) -> impl Iterator<Item = String> {
        let (key, adopted) = (live.key(), ownership.adopted || !ownership.in_ledger);
        let guards = [
            (holds_data(live) && adopted, "it holds data and the app did not create it, so a prune waits for approval"),
            (holds_data(live) && self.own.confirm_data_deletion, "confirmDataDeletion makes a prune wait for approval"),
            (
                adopted && live.owners().iter().any(|owner| owner.controller),
                "it has a controller and the app did not create it, so a prune waits for approval",
            ),
            (
                key.is_namespace() || key.is_definition(),
                "a prune waits while it holds anything that would not go anyway",
            ),
        ];
        guards.into_iter().filter(|(holds, _)| *holds).map(|(_, guard)| guard.to_owned())
    }

    fn under_argo_cd(&self, live: &Object, app: &Application) -> (Option<Prune>, Vec<String>) {
        let census = doctor::Census::new(self.stateful_sets.iter().cloned(), &self.settings);
        let is_declared = listed_as_declared(app).contains(&live.key());
        if self.settings.excludes(&live.group_kind()) {
            (None, vec!["resource.exclusions hides its kind from Argo CD".to_owned()])
        } else if census.is_prunable(live, app) {
            // Until Argo CD has compared the app, Git may declare anything that has its mark.
            let is_compared = matches!(app.object.text(&["status", "sync", "status"]), "Synced" | "OutOfSync");
            (Some(self.prune("argocd", app, is_compared && !is_declared)), Vec::new())
        } else {
            (None, vec!["Argo CD spares it, as it does what has Prune=false, has a parent or is a hook".to_owned()])
        }
    }

    fn prune(&self, by: &'static str, app: &Application, due: bool) -> Prune {
        let automated = app.automated().is_some_and(|policy| policy.prune);
        Prune { by, app: self.settings.qualified_name(app), due, automated }
    }
}

/// The controller's mode is not stored anywhere, so without an annotation it goes by who last reported on the app.
fn is_argo_cds(app: &Application) -> bool {
    FluxApp::of(app).is_none()
        && (runner(app, Mode::Alone) == Runner::HandedBack
            || (!is_ours(app) && reporter(app).is_some_and(|manager| manager != OWN_MANAGER)))
}

/// The cause for programs, and for people.
fn takes_along(census: &Census, other: &Object, live: &Object) -> Option<(&'static str, String)> {
    let deletion = Deletion { key: other.key(), uid: other.uid().to_owned(), propagation: Propagation::Foreground };
    let mut casualties = census.fallout(&[deletion]).into_values().flat_map(|fallout| fallout.casualties);
    let (cause, parent) = match casualties.find(|casualty| casualty.key == live.key()) {
        Some(casualty) => (casualty.cause, casualty.parent),
        // The forecast leaves out what Kubernetes makes unasked.
        None if other.key().is_namespace() && other.name() == live.namespace() => (Cause::Namespace, other.key()),
        None if other.is("", "Service") && live.is("", "Endpoints") => {
            return Some(("service", "Kubernetes deletes Endpoints with their Service".to_owned()));
        }
        None if other.key().is_definition() && defines(other, live) => (Cause::Definition, other.key()),
        None => return None,
    };
    let through = if parent == other.key() { String::new() } else { format!(", through {parent}") };
    let (name, how) = match cause {
        Cause::Owner => ("owner", "by garbage collection"),
        Cause::Namespace => ("namespace", "as it lies in it"),
        Cause::Definition => ("definition", "as it is of that kind"),
        Cause::Volume => ("reclaimPolicy", "by its reclaim policy Delete"),
        Cause::SnapshotContent => ("deletionPolicy", "by its deletion policy Delete"),
        Cause::Composite => ("composite", "as Crossplane deletes a claim's composite"),
    };
    Some((name, format!("{how}{through}")))
}

fn defines(definition: &Object, live: &Object) -> bool {
    live.is(definition.text(&["spec", "group"]), definition.text(&["spec", "names", "kind"]))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A claim with the app's mark, and its volume.
    fn surroundings(controller: &str, options: &str, policy: &str, ownership: Option<Ownership>) -> Surroundings {
        let annotations = json!({
            "argocd.argoproj.io/tracking-id": "shop:/PersistentVolumeClaim:shop/data",
            "argocd.argoproj.io/sync-options": options,
        });
        let metadata = json!({"name": "data", "namespace": "shop", "uid": "1", "annotations": annotations});
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata});
        let spec = json!({"persistentVolumeReclaimPolicy": policy, "claimRef": {"uid": "1"}});
        let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk", "uid": "2"}, "spec": spec});
        let metadata = json!({"name": "shop", "annotations": {"wharfinger.dev/controller": controller}});
        let app = Application::new(json!({"metadata": metadata, "status": {"sync": {"status": "Synced"}}}).into());
        let objects = vec![(volume.into(), None), (claim.into(), ownership)];
        Surroundings { objects, apps: [("shop".to_owned(), app)].into(), ..Surroundings::default() }
    }

    fn fate(surroundings: &Surroundings, place: usize) -> Value {
        json!(surroundings.fate(&surroundings.objects[place].0.key()))
    }

    #[test]
    fn a_mark_matters_only_to_argo_cd() {
        let prune = |controller, options| fate(&surroundings(controller, options, "Delete", None), 1)["prune"].clone();
        assert_eq!(prune("argocd", ""), json!({"by": "argocd", "app": "shop", "due": true}));
        assert_eq!([prune("argocd", "Prune=false"), prune("wharfinger", "")], [Value::Null, Value::Null]);
    }

    #[test]
    fn a_volume_shares_the_fate_of_its_claim_unless_it_is_retained() {
        let adopted = Some(Ownership {
            app: "shop".into(),
            in_ledger: true,
            adopted: true,
            file: String::new(),
            confidential: false,
        });
        let doomed = fate(&surroundings("wharfinger", "", "Delete", adopted.clone()), 0);
        let claim = &doomed["goesWith"][0];
        assert_eq!((&doomed["prune"], &claim["cause"]), (&Value::Null, &json!("reclaimPolicy")));
        assert_eq!(claim["prune"], json!({"by": "wharfinger", "app": "shop", "due": false}));
        assert!(claim["protections"][0].as_str().unwrap().contains("waits for approval"));
        let retained = fate(&surroundings("wharfinger", "", "Retain", adopted), 0);
        assert_eq!(retained["goesWith"], json!([]));
        assert!(retained["protections"][0].as_str().unwrap().contains("Retain"));
    }
}
