//! The ApplicationSets, read live: they are few, and seldom looked at.

use wharf_appset::{ApplicationSet, Settings};
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_cluster::Query;
use wharf_controller::{application_sets, config_maps};
use wharf_engine::app_name;

use crate::{Error, Observatory};

impl Observatory {
    /// Of all namespaces whose sets are run, by name. There are none if their kind is not defined.
    pub async fn sets(&self) -> Result<Vec<ApplicationSet>, Error> {
        let settings = self.set_settings().await?;
        let mut objects = match self.api().list(&application_sets(), &Query::whole(settings.scope())).await {
            Err(wharf_cluster::Error::Unserved(_)) => Vec::new(),
            objects => objects?,
        };
        objects.retain(|set| settings.covers(set.namespace()));
        objects.sort_by(|one, other| (one.name(), one.namespace()).cmp(&(other.name(), other.namespace())));
        Ok(objects.into_iter().map(ApplicationSet::new).collect())
    }

    /// It is named as an app is.
    pub async fn set(&self, name: &str) -> Result<Option<ApplicationSet>, Error> {
        let Some((namespace, name)) = app_name::split(self.namespace(), name) else { return Ok(None) };
        if namespace != self.namespace() && !self.set_settings().await?.covers(namespace) {
            return Ok(None);
        }
        match self.api().get(&application_sets(), namespace, name).await {
            Err(wharf_cluster::Error::Unserved(_)) => Ok(None),
            live => Ok(live?.map(ApplicationSet::new)),
        }
    }

    async fn set_settings(&self) -> Result<Settings, Error> {
        let parameters = self.api().get(&config_maps(), self.namespace(), PARAMETERS_MAP).await?;
        Ok(Settings::read(self.namespace(), parameters.as_ref()))
    }
}
