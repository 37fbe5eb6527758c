//! The labels and annotations by which Argo CD recognises an app's objects.

use std::collections::BTreeSet;

use wharf_engine::desired::{Mark, MarkRole, Slot};
use wharf_manifest::{Object, ObjectKey};

use crate::application::Application;
use crate::settings::{DEFAULT_LABEL, Settings, TrackingMethod};

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const INSTALLATION_ID: &str = "argocd.argoproj.io/installation-id";
const LONGEST_LABEL: usize = 63;

/// The marks that the settings call for.
pub fn slots_in_force(settings: &Settings) -> Vec<Slot> {
    let label = (settings.tracking != TrackingMethod::Annotation).then(|| Slot::Label(settings.label_key.clone()));
    let id = (settings.tracking != TrackingMethod::Label).then(|| Slot::Annotation(TRACKING_ID.to_owned()));
    let installation =
        (id.is_some() && !settings.installation_id.is_empty()).then(|| Slot::Annotation(INSTALLATION_ID.to_owned()));
    [label, id, installation].into_iter().flatten().collect()
}

/// What to write on the object if it is new, and what to leave alone on it if not. `earlier` is from the ledger.
pub fn marks_for(key: &ObjectKey, app: &Application, settings: &Settings, earlier: &BTreeSet<Slot>) -> Vec<Mark> {
    let in_force = if key.is_definition() { Vec::new() } else { slots_in_force(settings) };
    let only_ever_marks = [TRACKING_ID, INSTALLATION_ID].map(|key| Slot::Annotation(key.to_owned()));
    let mut preserved: BTreeSet<Slot> = earlier.iter().cloned().chain(only_ever_marks).collect();
    preserved.insert(Slot::Label("argocd.argoproj.io/instance".to_owned()));
    let maybe = [DEFAULT_LABEL, &settings.label_key].map(|key| Slot::Label(key.to_owned()));
    let slots: BTreeSet<&Slot> = in_force.iter().chain(&preserved).chain(&maybe).collect();
    let name = settings.instance_name(app);
    let role = |slot: &Slot| match slot {
        _ if !in_force.contains(slot) && preserved.contains(slot) => MarkRole::Preserved,
        _ if !in_force.contains(slot) => MarkRole::PreservedAs(label_value(&name)),
        Slot::Label(_) => MarkRole::Written(label_value(&name)),
        Slot::Annotation(slot) if slot == TRACKING_ID => MarkRole::Written(tracking_id(key, app, &name)),
        Slot::Annotation(_) => MarkRole::Written(settings.installation_id.clone()),
    };
    slots.into_iter().map(|slot| Mark { slot: slot.clone(), role: role(slot) }).collect()
}

/// The app that Argo CD takes the object for a part of, under these settings.
pub fn app_named_by<'a>(live: &'a Object, settings: &Settings) -> Option<&'a str> {
    if settings.tracking == TrackingMethod::Label {
        return live.label(&settings.label_key);
    }
    let (app, named) = parse_tracking_id(live.annotation(TRACKING_ID)?)?;
    let key = live.key();
    // A cluster-scoped object's id has the app's destination for a namespace.
    let names_itself = key == named || key == ObjectKey { namespace: String::new(), ..named };
    (names_itself && live.annotation(INSTALLATION_ID).unwrap_or_default() == settings.installation_id).then_some(app)
}

/// How the mark in force names the app.
pub fn mark_of(app: &Application, settings: &Settings) -> String {
    let name = settings.instance_name(app);
    if settings.tracking == TrackingMethod::Annotation { name } else { label_value(&name) }
}

/// That name, on an object that has no owner to explain it. A copied tracking id counts.
pub fn mark_on<'a>(live: &'a Object, settings: &Settings) -> Option<&'a str> {
    let is_of_this_installation = live.annotation(INSTALLATION_ID).unwrap_or_default() == settings.installation_id;
    let mark = match settings.tracking {
        TrackingMethod::Annotation if !is_of_this_installation => return None,
        TrackingMethod::Annotation => live.annotation(TRACKING_ID)?.split_once(':')?.0,
        _ => live.label(&settings.label_key)?,
    };
    // Kubernetes copies a Service's labels to its Endpoints, and gives them no owner.
    let is_explained = !live.items(&["metadata", "ownerReferences"]).is_empty() || live.key().is("", "Endpoints");
    (!is_explained).then_some(mark)
}

/// The app and the object in `app:group/Kind:namespace/name`.
pub fn parse_tracking_id(id: &str) -> Option<(&str, ObjectKey)> {
    let (app, rest) = id.split_once(':')?;
    let (kind, place) = rest.split_once(':')?;
    let ((group, kind), (namespace, name)) = (kind.split_once('/')?, place.split_once('/')?);
    Some((app, ObjectKey::new(group, kind, namespace, name)))
}

fn tracking_id(key: &ObjectKey, app: &Application, name: &str) -> String {
    let namespace = if key.namespace.is_empty() { &app.spec.destination.namespace } else { &key.namespace };
    format!("{name}:{}/{}:{namespace}/{}", key.group, key.kind, key.name)
}

fn label_value(app: &str) -> String {
    app[..app.floor_char_boundary(LONGEST_LABEL)].trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::settings::tests::settings;

    fn written(method: &str, name: &str, key: &ObjectKey) -> Vec<String> {
        let settings =
            settings(json!({"application.resourceTrackingMethod": method, "application.instanceLabelKey": "mine"}));
        let app = Application::new(
            json!({"metadata": {"name": name}, "spec": {"destination": {"namespace": "prod"}}}).into(),
        );
        let shown = |mark: Mark| match (mark.slot, mark.role) {
            (Slot::Label(key) | Slot::Annotation(key), MarkRole::Written(value)) => Some(format!("{key}={value}")),
            _ => None,
        };
        marks_for(key, &app, &settings, &BTreeSet::new()).into_iter().filter_map(shown).collect()
    }

    #[test]
    fn each_method_writes_what_argo_cd_would() {
        let role = ObjectKey::new("rbac.authorization.k8s.io", "ClusterRole", "", "a:b");
        let id = "argocd.argoproj.io/tracking-id=web:rbac.authorization.k8s.io/ClusterRole:prod/a:b";
        assert_eq!(written("annotation", "web", &role), [id]);
        assert_eq!(written("label", "web", &role), ["mine=web"]);
        assert_eq!(written("annotation+label", "web", &role), ["mine=web", id]);
        assert_eq!(
            written("annotation+label", &format!("{}-b", "a".repeat(62)), &role)[0],
            format!("mine={}", "a".repeat(62))
        );
        assert!(
            written("label", "web", &ObjectKey::new("apiextensions.k8s.io", "CustomResourceDefinition", "", "a.b.c"))
                .is_empty()
        );
    }

    #[test]
    fn a_copied_id_names_no_app() {
        let live = |name| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": "prod", "annotations": {TRACKING_ID: "web:/Service:prod/api"}}});
        assert_eq!(app_named_by(&live("api").into(), &Settings::default()), Some("web"));
        assert_eq!(app_named_by(&live("child").into(), &Settings::default()), None);
    }
}
