//! What people are told of a Kustomization or a HelmRelease. It is read from the real object, not from its stand-in.

mod requests;
mod watches;

use serde::Deserialize;
use serde_json::Value;
use wharf_argo::Application;
use wharf_flux::{Condition, Kind, Reference};
use wharf_manifest::{Object, ObjectKey};

pub use self::requests::FluxRequest;
pub(crate) use self::watches::FluxApps;
pub use self::watches::read_app;

#[derive(Clone, Copy)]
pub struct FluxApp<'a> {
    pub kind: Kind,
    pub object: &'a Object,
}

impl<'a> FluxApp<'a> {
    /// None for an Application.
    pub fn of(app: &'a Application) -> Option<Self> {
        Self::of_object(app.stands_for.as_deref()?)
    }

    pub fn of_object(object: &'a Object) -> Option<Self> {
        Kind::APPS.into_iter().find(|kind| object.is(kind.group(), kind.name())).map(|kind| Self { kind, object })
    }

    pub fn source(self) -> Option<ObjectKey> {
        let places = [&["spec", "sourceRef"][..], &["spec", "chartRef"], &["spec", "chart", "spec", "sourceRef"]];
        let reference = places.into_iter().find_map(|place| Reference::deserialize(self.object.at(place)).ok())?;
        Some(reference.key(self.object.namespace()))
    }

    /// The folder in the source. Empty for its root.
    pub fn path(self) -> &'a str {
        Some(self.object.text(&["spec", "path"]).trim_start_matches("./")).filter(|it| *it != ".").unwrap_or_default()
    }

    /// As it was last released or, failing that, as it is asked for. Empty for a Kustomization.
    pub fn chart(self) -> &'a str {
        Some(self.newest("chartName"))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| self.object.text(&["spec", "chart", "spec", "chart"]))
    }

    /// The source's revision, or the chart's version, that was last applied.
    pub fn revision(self) -> &'a str {
        match self.kind {
            Kind::HelmRelease => self.newest("chartVersion"),
            _ => self.object.text(&["status", "lastAppliedRevision"]),
        }
    }

    /// When that was.
    pub fn applied_at(self) -> &'a str {
        self.newest(if self.kind == Kind::HelmRelease { "lastDeployed" } else { "lastReconciled" })
    }

    pub fn conditions(self) -> impl Iterator<Item = Condition> {
        self.object.items(&["status", "conditions"]).iter().filter_map(|it| Condition::deserialize(it).ok())
    }

    pub fn is_suspended(self) -> bool {
        wharf_flux::is_suspended(self.object)
    }

    /// Its objects are in the cluster of its `kubeConfig`.
    pub fn is_remote(self) -> bool {
        !self.object.at(&["spec", "kubeConfig"]).is_null()
    }

    /// Whether it deletes what its source has dropped.
    pub fn prunes(self) -> bool {
        self.kind == Kind::HelmRelease || self.object.at(&["spec", "prune"]) == true
    }

    /// Of the last attempt that worked.
    fn newest(self, field: &str) -> &'a str {
        let has_worked =
            |it: &&Value| it["status"] == "deployed" || it["lastReconciledStatus"] == "ReconciliationSucceeded";
        self.object
            .items(&["status", "history"])
            .iter()
            .find(has_worked)
            .and_then(|it| it[field].as_str())
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_release_has_its_source_and_secrets_in_other_places() {
        let chart = json!({"spec": {"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}});
        let object = Object::new(json!({
            "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"namespace": "a"},
            "spec": {"chart": chart, "valuesFrom": [{"kind": "ConfigMap"}, {"kind": "Secret"}]},
            "status": {"history": [{"chartVersion": "3.0.0"}, {"chartVersion": "2.0.0", "status": "deployed"}]},
        }));
        let app = FluxApp::of_object(&object).unwrap();
        assert_eq!(app.source(), Some(Kind::HelmRepository.named("a", "charts")));
        assert_eq!([app.chart(), app.revision(), app.path()], ["web", "2.0.0", ""]);
        assert!(wharf_controller::flux::renders_secret_values(&object) && app.prunes() && !app.is_remote());
    }
}
