//! The HelmChart that a HelmRelease makes from its `spec.chart`.

use wharf_cluster::Error;
use wharf_engine::request::{Request, Validation, Verb};
use wharf_flux::marks::app_named_by;
use wharf_flux::release::{Course, MANAGER, helm_chart, is_chart_current, source_key};
use wharf_flux::{Failure, Kind, generation};
use wharf_manifest::{Object, ObjectKey};

use crate::app::Actor;
use crate::flux::resource;

impl Actor {
    /// Gives the object that has the chart, which for a `chartRef` is another's.
    pub(super) async fn tend_helm_chart(&mut self, course: &mut Course) -> Result<ObjectKey, Failure> {
        let (key, wanted) = (source_key(self.app.real(), &course.spec)?, helm_chart(self.app.real(), &course.spec));
        self.around.flux.check_reference(self.app.object.namespace(), &key)?;
        let failed =
            |error: String| Failure::new("ArtifactFailed", format!("its HelmChart cannot be written: {error}"));
        let name = format!("{}/{}", key.namespace, key.name);
        if course.status.helm_chart != name {
            self.remove_helm_chart(&course.status.helm_chart).await.map_err(|error| failed(error.to_string()))?;
        }
        course.status.helm_chart.clear();
        if let Some(wanted) = wanted {
            course.status.helm_chart = name;
            let is_news = course.status.last_attempted_generation != generation(self.app.real());
            self.apply_helm_chart(wanted, is_news).await.map_err(failed)?;
        }
        Ok(key)
    }

    /// With `is_news`, the spec may have dropped a label, which only an apply can tell.
    async fn apply_helm_chart(&mut self, body: Object, is_news: bool) -> Result<(), String> {
        let (key, route, api) = (body.key(), resource(Kind::HelmChart), &self.term.world.api);
        let live = match self.term.flux.get(&key) {
            None => api.get(&route, &key.namespace, &key.name).await.map_err(|error| error.to_string())?,
            known => known,
        };
        if let Some(live) = &live {
            if let Some(owner) = app_named_by(live, Kind::HelmRelease).filter(|owner| *owner != self.app.key()) {
                return Err(format!("{key} belongs to {owner}: rename one of the two"));
            }
            let (round, version) = &self.flux.release.applied;
            let is_applied =
                *round == self.flux.round && (version == live.resource_version() || is_chart_current(live, &body));
            if is_applied || live.is_terminating() || (!is_news && is_chart_current(live, &body)) {
                return Ok(());
            }
        }
        let request =
            Request { verb: Verb::Apply, body, manager: MANAGER, validation: Validation::Lax, confidential: false };
        let written = api.write(&self.term.permit, &route, &request).await.map_err(|error| error.to_string())?;
        self.flux.release.applied = (self.flux.round, written.resource_version().to_owned());
        self.term.flux.learn(written);
        Ok(())
    }

    /// `name` is as the status has it. A tenant may write that, so the chart must also name this release.
    pub(in crate::app::flux) async fn remove_helm_chart(&self, name: &str) -> Result<(), Error> {
        let Some((namespace, name)) = name.split_once('/') else { return Ok(()) };
        let (route, api) = (resource(Kind::HelmChart), &self.term.world.api);
        match api.get(&route, namespace, name).await {
            Ok(Some(live)) if app_named_by(&live, Kind::HelmRelease) == Some(self.app.key()) => {
                api.delete_named(&self.term.permit, &route, &live).await
            }
            Ok(_) | Err(Error::Unserved(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
