//! The settings, pauses, projects, clusters and logins that all apps share.

mod follow;

use std::collections::BTreeMap;
use std::sync::Arc;

use wharf_argo::admission::{Mandate, Rules, not_honoured};
use wharf_argo::control::{OwnSettings, PAUSES_MAP, Pauses, SETTINGS_MAP};
use wharf_argo::{Application, Condition, ConditionKind, SECRET_TYPE, Settings, notifications, repositories, settings};
use wharf_cluster::{Api, Error, Judge, Query, Resource};
use wharf_manifest::Object;

pub use self::follow::follow;
use crate::world::{config_maps, projects, secrets};

/// Objects of one kind, by name.
type Named = BTreeMap<String, Object>;

#[derive(Clone, Debug, PartialEq)]
pub struct Surroundings {
    pub settings: Arc<Settings>,
    pub own: OwnSettings,
    pub pauses: Pauses,
    pub flux: wharf_flux::Settings,
    pub rules: Arc<Rules>,
    pub sets: Arc<wharf_appset::Settings>,
    /// A notification waits for the start of each sync.
    pub(crate) announces_syncs: bool,
}

/// Some objects of the controller's namespace that the surroundings are read from.
struct Feed {
    resource: Resource,
    labels: &'static str,
    /// All, if there are none.
    names: &'static [&'static str],
}

impl Surroundings {
    const CONFIG_MAPS: [&str; 7] = [
        settings::CONFIG_MAP,
        settings::PARAMETERS_MAP,
        SETTINGS_MAP,
        PAUSES_MAP,
        repositories::CONFIG_MAPS[0],
        repositories::CONFIG_MAPS[1],
        repositories::CONFIG_MAPS[2],
    ];

    fn feeds() -> [Feed; 3] {
        [
            Feed { resource: config_maps(), labels: "", names: &Self::CONFIG_MAPS },
            Feed { resource: projects(), labels: "", names: &[] },
            Feed { resource: secrets(), labels: SECRET_TYPE, names: &[] },
        ]
    }

    /// Reads them once.
    pub async fn load(api: &Api, namespace: &str) -> Result<Self, Error> {
        let [maps, projects, secrets] = Self::feeds();
        let read =
            futures::try_join!(maps.read(api, namespace), projects.read(api, namespace), secrets.read(api, namespace))?;
        Ok(Self::of(namespace, &read.into()))
    }

    fn of(namespace: &str, [maps, projects, secrets]: &[Named; 3]) -> Self {
        let settings = Settings::read(maps.get(settings::CONFIG_MAP)).at(namespace);
        let secrets: Vec<&Object> = secrets.values().collect();
        Self {
            rules: Arc::new(Rules::read(&settings, maps, projects, &secrets)),
            settings: Arc::new(settings),
            sets: Arc::new(wharf_appset::Settings::read(namespace, maps.get(settings::PARAMETERS_MAP))),
            own: OwnSettings::read(maps.get(SETTINGS_MAP)),
            announces_syncs: notifications::awaits_running(maps.get(notifications::CONFIG_MAP)),
            flux: wharf_flux::Settings::read(maps.get(SETTINGS_MAP)),
            pauses: Pauses::read(maps.get(PAUSES_MAP)),
        }
    }

    /// Puts the health scripts in force.
    pub(crate) fn instruct(&self, judge: &Judge) {
        let settings = self.settings.clone();
        judge.set_scripts(move |kind| settings.health_scripts.script_for(kind));
    }

    pub fn admit(&self, app: &Application) -> Result<Mandate, Condition> {
        self.rules.admit(app, &self.settings)
    }

    /// Empty if its destination names no cluster.
    pub(crate) fn server_of(&self, app: &Application) -> String {
        if app.stands_for.is_some() {
            return app.spec.destination.server.clone();
        }
        self.rules.clusters.resolve(&app.spec.destination).map(|cluster| cluster.server.clone()).unwrap_or_default()
    }

    pub fn pause_of(&self, app: &Application) -> Option<Condition> {
        self.pauses.condition_for(&self.settings.instance_name(app))
    }

    /// What the app's status must say, whatever becomes of its comparison.
    pub fn conditions_for(&self, app: &Application) -> Vec<Condition> {
        let mut unheeded = not_honoured(app);
        unheeded.extend(self.settings.warnings.iter().chain(&self.own.warnings).cloned());
        if let Ok(project) = self.rules.projects.get(app.project()) {
            unheeded.extend_from_slice(project.warnings());
            let orphans =
                "the project's orphanedResources has no effect: `wharf unmanaged` lists what came from no app";
            unheeded.extend(project.orphans().map(|_| orphans.to_owned()));
        }
        let mut conditions = ConditionKind::NotHonouredWarning.each(unheeded);
        conditions.extend(ConditionKind::SyncOptionWarning.each(app.options().notes));
        conditions.extend(self.pause_of(app));
        conditions
    }
}

impl Feed {
    fn query(&self, namespace: &str) -> Query {
        Query { labels: self.labels.to_owned(), ..Query::whole(namespace) }
    }

    /// Whoever may not read Secrets can still work with the apps that need none.
    fn can_do_without(&self, error: &Error) -> bool {
        self.resource.kind == secrets().kind && error.code() == Some(403)
    }

    async fn read(&self, api: &Api, namespace: &str) -> Result<Named, Error> {
        let objects = if self.names.is_empty() {
            api.list(&self.resource, &self.query(namespace)).await
        } else {
            let reads = self.names.iter().map(|name| api.get(&self.resource, namespace, name));
            futures::future::try_join_all(reads).await.map(|found| found.into_iter().flatten().collect())
        };
        let objects = match objects {
            // A cluster that has only Flux has no such kind as a project.
            Err(error) if self.can_do_without(&error) || matches!(error, Error::Unserved(_)) => Vec::new(),
            objects => objects?,
        };
        Ok(objects.into_iter().map(|object| (object.name().to_owned(), object)).collect())
    }
}
