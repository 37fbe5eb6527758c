//! The status of an app or a set, as one person may see it.

use serde_json::Value;
use wharf_argo::takeover::key_of;
use wharf_argo::{Application, GROUP};
use wharf_controller::flux::as_app;
use wharf_manifest::Object;

use super::Lens;
use super::veil::{Named, veil, veil_apps};
use crate::FluxApp;

impl Lens<'_> {
    /// A message of the controller's, without the names of forbidden apps and of objects that may be theirs.
    pub fn veil(&self, message: &str) -> String {
        self.veil_with(message, &|_| self.sees_every_app())
    }

    /// The same for the status of an app or a set. Any other object stays as it is.
    pub fn veil_object(&self, object: Object) -> Object {
        if object.is(GROUP, "Application") {
            self.veil_application(object)
        } else if FluxApp::of_object(&object).is_some() {
            self.veil_flux_app(object)
        } else if object.is(GROUP, "ApplicationSet") {
            self.veil_set(object)
        } else {
            object
        }
    }

    pub fn veil_app(&self, app: &Application) -> Application {
        match FluxApp::of(app) {
            Some(it) => as_app(self.veil_flux_app(it.object.clone())),
            None => Application::new(self.veil_object(app.object.clone())),
        }
    }

    pub(super) fn veil_with(&self, message: &str, shows_object: &dyn Fn(&str) -> bool) -> String {
        veil(message, &|named, name| if named == Named::App { self.sees(name) } else { shows_object(name) })
    }

    fn veil_flux_app(&self, mut object: Object) -> Object {
        let app = as_app(object.clone());
        let own = app.object.items(&["status", "resources"]);
        let shows = |key: &str| self.sees_every_app() || own.iter().any(|it| key_of(it).to_string() == key);
        reword(&mut object, &["/status/conditions"], &|message| self.veil_with(message, &shows));
        object
    }

    fn veil_application(&self, mut object: Object) -> Object {
        // The watch may be behind, so the project that counts is the one in hand.
        let is_forbidden =
            self.hides(object.namespace(), object.name()) && !self.may_get(&Application::new(object.clone()));
        // An app that declares another knows its spec, and has no right to the rest.
        if is_forbidden {
            object.remove(&["status"]);
            object.remove(&["operation"]);
        }
        let own = object.items(&["status", "resources"]).to_vec();
        let shows = |key: &str| own.iter().any(|it| key_of(it).to_string() == key) || self.sees_every_app();
        let places = ["/status/conditions", "/status/operationState", "/status/operationState/syncResult/resources"];
        reword(&mut object, &places, &|message| self.veil_with(message, &shows));
        object
    }

    fn veil_set(&self, mut set: Object) -> Object {
        let namespace = set.namespace().to_owned();
        let listed = set.items(&["status", "resources"]).len();
        for (place, field) in [("/status/resources", "name"), ("/status/applicationStatus", "application")] {
            if let Some(Value::Array(apps)) = set.json_mut().pointer_mut(place) {
                apps.retain(|app| self.sees(&format!("{namespace}/{}", app[field].as_str().unwrap_or_default())));
            }
        }
        let left_out = listed - set.items(&["status", "resources"]).len();
        if let Some(count) = set.at(&["status", "resourcesCount"]).as_u64() {
            set.set(&["status", "resourcesCount"], count.saturating_sub(left_out as u64));
        }
        // An app that could not be made is nobody's, and whoever looks after the set must know which it is.
        let hides = |name: &str| self.hides(&namespace, name);
        reword(&mut set, &["/status/conditions", "/status/health"], &|message| veil_apps(message, &hides));
        set
    }

    /// Whether there is such an app, and it is forbidden.
    fn hides(&self, namespace: &str, name: &str) -> bool {
        self.find(&format!("{namespace}/{name}")).is_some_and(|app| !self.may_get(app))
    }
}

/// Each place holds something with a `message`, or a list of such.
fn reword(object: &mut Object, places: &[&str], change: &dyn Fn(&str) -> String) {
    let edit = |holder: &mut Value| {
        if let Some(Value::String(message)) = holder.get_mut("message") {
            *message = change(message);
        }
    };
    for place in places {
        match object.json_mut().pointer_mut(place) {
            Some(Value::Array(holders)) => holders.iter_mut().for_each(edit),
            holder => holder.into_iter().for_each(edit),
        }
    }
}
