//! The settings, pauses and projects that all apps of a namespace share.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharf_argo::admission::{admit, not_honoured};
use wharf_argo::control::{OwnSettings, PAUSES_MAP, Pauses, SETTINGS_MAP};
use wharf_argo::{Application, Condition, ConditionKind, Settings, settings};
use wharf_cluster::{Api, Error, Judge, Query};
use wharf_manifest::Object;

use crate::world::{config_maps, projects};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Surroundings {
    pub settings: Arc<Settings>,
    pub own: OwnSettings,
    pub pauses: Pauses,
    pub projects: BTreeMap<String, Object>,
}

impl Surroundings {
    pub(crate) const CONFIG_MAPS: [&str; 3] = [settings::CONFIG_MAP, SETTINGS_MAP, PAUSES_MAP];

    /// Reads them once.
    pub async fn load(api: &Api, namespace: &str) -> Result<Self, Error> {
        let mut maps = BTreeMap::new();
        for name in Self::CONFIG_MAPS {
            maps.extend(api.get(&config_maps(), namespace, name).await?.map(|map| (name.to_owned(), map)));
        }
        let projects = api.list(&projects(), &Query::whole(namespace)).await?;
        Ok(Self::of(&maps, projects.into_iter().map(|project| (project.name().to_owned(), project)).collect()))
    }

    pub(crate) fn of(config_maps: &BTreeMap<String, Object>, projects: BTreeMap<String, Object>) -> Self {
        Self {
            settings: Arc::new(Settings::read(config_maps.get(settings::CONFIG_MAP))),
            own: OwnSettings::read(config_maps.get(SETTINGS_MAP)),
            pauses: Pauses::read(config_maps.get(PAUSES_MAP)),
            projects,
        }
    }

    pub fn admit(&self, app: &Application) -> Result<(), Condition> {
        admit(app, self.projects.get(app.project()), &self.settings)
    }

    /// What the app's status must say, whatever becomes of its comparison.
    pub fn conditions_for(&self, app: &Application) -> Vec<Condition> {
        let mut unheeded = not_honoured(app, self.projects.get(app.project()));
        unheeded.extend(self.settings.warnings.iter().chain(&self.own.warnings).cloned());
        let mut conditions = ConditionKind::NotHonouredWarning.each(unheeded);
        conditions.extend(ConditionKind::SyncOptionWarning.each(app.options().notes));
        conditions.extend(self.pauses.condition_for(app.name()));
        conditions
    }

    /// Puts the health scripts in force.
    pub(crate) fn instruct(&self, judge: &Judge) {
        let settings = self.settings.clone();
        judge.set_scripts(move |kind| settings.health_scripts.script_for(kind));
    }
}
