//! What a HelmRelease is made from, what it declares, and which objects were its own. Nothing here writes.

mod storage;

use std::sync::Arc;
use std::time::Instant;

use wharf_argo::declare::Declared;
use wharf_argo::{Application, ConditionKind};
use wharf_cluster::proxy::{Forbids, Rules};
use wharf_cluster::{Catalog, Detail, Error, Permit, Proxy};
use wharf_engine::ledger::Ledger;
use wharf_flux::release::{
    self, Action, Context, Course, Ignores, Status, Step, Values, Wanted, check_source, hooks_of, placed, source_key,
    was_made_for,
};
use wharf_flux::{Artifact, Failure, source};
use wharf_manifest::{Object, ObjectKey};
use wharf_source::Secrets;
use wharf_source::release::{Chart, Helm, Release};

use self::storage::unreadable;
pub use self::storage::{Place, Stored};
use super::proposal::chart_for;
use super::read_source;
use crate::Proposal;
use crate::surroundings::Surroundings;
use crate::survey::concurrently;
use crate::target::Target;
use crate::world::{World, config_maps, secrets};

pub fn state_error(error: impl std::fmt::Display) -> Failure {
    Failure::new("StateError", format!("Could not determine release state: {error}"))
}

/// As in Flux, `valuesFrom` is read by the controller, in the HelmRelease's own namespace.
pub async fn values_of(world: &World, app: &Application, course: &Course) -> Result<Values, Failure> {
    let mut found = Vec::new();
    for key in course.spec.values_from.iter().map(|reference| reference.key(app.object.namespace())) {
        let route = if key.is_secret() { secrets() } else { config_maps() };
        let read = world.home.get(&route, &key.namespace, &key.name).await;
        found.push(read.map_err(|error| Failure::new("ValuesError", format!("{key} cannot be read: {error}")))?);
    }
    Values::compose(&course.spec, &found)
}

pub fn package(archive: Vec<u8>, app: &Application, course: &Course, wanted: &Wanted, values: &Values) -> Chart {
    Chart {
        archive: archive.into(),
        version: Some(wanted.version.clone()).filter(|_| !wanted.oci_digest.is_empty()),
        values: values.tree.clone(),
        post: course.post_render(&app.key()),
    }
}

/// Without a permit, Helm can only read.
pub async fn open_helm(
    world: &World,
    place: &Place,
    secrets: &Secrets,
    writes: Option<(Permit, Forbids)>,
) -> Result<(Helm, Proxy), String> {
    let Place { name, namespace, storage_namespace } = place.clone();
    let (permit, forbids) = writes.unzip();
    let forbids = forbids.unwrap_or_else(|| Arc::new(|_| None));
    let rules = Rules { release: name.clone(), namespace: namespace.clone(), storage_namespace, permit, forbids };
    let proxy = Proxy::open(world.writer.clone(), rules).await;
    let proxy = proxy.map_err(|error| format!("no port on loopback can be opened for Helm: {error}"))?;
    Ok((Helm { sources: world.sources.clone(), name, namespace, server: proxy.url(), secrets: secrets.clone() }, proxy))
}

/// The manifest that the next install or upgrade would store.
pub async fn render(
    world: &World,
    course: &Course,
    chart: &Chart,
    secrets: &Secrets,
    stored: &Stored,
) -> Result<Vec<Object>, Failure> {
    let failed = |message: String| Failure::new("BuildFailed", message);
    let (helm, _proxy) = open_helm(world, &Place::wanted_by(course), secrets, None).await.map_err(failed)?;
    let action = if stored.installed().is_some() { Action::Upgrade } else { Action::Install };
    let options = course.options(action, stored.release().map(|release| release.is_server_side));
    helm.render(chart, &options, action == Action::Upgrade).await.map_err(|error| failed(source::explain(&error)))
}

/// What a target is made with, besides the objects.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub world: &'a World,
    pub around: &'a Surroundings,
    pub app: &'a Application,
    pub course: &'a Course,
    pub secrets: &'a Secrets,
}

impl Setting<'_> {
    pub async fn target_of(self, release: Option<&Release>) -> Result<Target, Failure> {
        let Some(release) = release else { return self.target(Vec::new(), Vec::new(), "", None).await };
        let ignores = (release.status == "deployed").then_some(&self.course.ignores);
        let version = release.chart["version"].as_str().unwrap_or_default();
        self.target(release.objects().map_err(state_error)?, hooks_of(release), version, ignores).await
    }

    pub async fn target(
        self,
        objects: Vec<Object>,
        hooks: Vec<Object>,
        version: &str,
        ignores: Option<&Ignores>,
    ) -> Result<Target, Failure> {
        let Self { world, around, app, course, secrets } = self;
        let catalog = catalog_for(world, objects.iter().chain(&hooks)).await.map_err(state_error)?;
        let is_namespaced = &|kind: &_| catalog.preferred(kind).map(|resource| resource.namespaced);
        let (namespace, digester) = (course.place().1, &world.digester);
        let context = Context { app: &app.key(), namespace, ignores, secrets, digester, is_namespaced };
        let declared = Declared {
            declaration: release::declare(objects, hooks, &context),
            conditions: ConditionKind::NotHonouredWarning.each(course.spec.not_honoured()),
            ..Declared::default()
        };
        Target::declaring(world, app, &around.settings, version, declared, catalog.clone()).map_err(state_error)
    }
}

async fn catalog_for(world: &World, mut objects: impl Iterator<Item = &Object>) -> Result<Arc<Catalog>, Error> {
    let catalog = world.discovery.catalog();
    if objects.all(|object| catalog.preferred(&object.group_kind()).is_some()) {
        return Ok(catalog);
    }
    world.discovery.refresh(Instant::now()).await
}

/// What the release would declare once it is up to date. `home` has its source, and `world` is its destination.
///
/// An upgrade writes every object, so then each is compared, whatever the spec says of drift.
pub(crate) async fn preview(
    home: &World,
    world: &World,
    around: &Surroundings,
    app: &Application,
    proposal: Proposal<'_>,
) -> Result<Target, Failure> {
    let mut course = Course::new(app.real(), Status::of(app.real()))?;
    let key = source_key(app.real(), &course.spec)?;
    around.flux.check_reference(app.object.namespace(), &key)?;
    let source = read_source(home, &key).await?;
    let (artifact, values) = (check_source(&key, &source)?, values_of(world, app, &course).await?);
    let chart = chart_for(home, &source, proposal).await?;
    let artifact = Artifact { revision: chart.revision.clone(), ..artifact };
    let wanted = Wanted::new((&chart.name, &chart.version), &key, &artifact, &values)?;
    let stored = Place::wanted_by(&course).read(world).await.map_err(state_error)?;
    course.aim_at(&wanted);
    let is_current = matches!(course.next(stored.storage(), &wanted), Step::Rest | Step::Run(Action::Test));
    course.status.history.clear();
    let secrets = &values.secrets_with(&course.spec, stored.release().map_or(&values.tree, |release| &release.config));
    let setting = Setting { world, around, app, course: &course, secrets };
    if is_current && matches!(proposal, Proposal::Current) {
        return setting.target_of(stored.installed()).await;
    }
    let chart = package(chart.bytes, app, &course, &wanted, &values);
    let objects = render(world, &course, &chart, &values.secrets, &stored).await?;
    let mut target = setting.target(objects, Vec::new(), &wanted.version, Some(&Ignores::none())).await?;
    if is_current {
        let note = format!("The chart's version is still {}, so no upgrade would follow: raise it", wanted.version);
        target.declared.conditions.push(ConditionKind::NotHonouredWarning.saying(note));
    }
    Ok(target)
}

/// The ledger that a HelmRelease with none starts with. Its inventory will not do, as that lists the chart's `crds/`.
pub(crate) async fn evidence(world: &World, app: &Application) -> Result<Ledger, Error> {
    let mut ledger = world.ledgers.blank(app.id());
    let course = Course::new(app.real(), Status::of(app.real()))
        .ok()
        .filter(|course| !course.status.storage_namespace.is_empty());
    let Some(course) = course else { return Ok(ledger) };
    if let Some(release) = Place::of(&course).read(world).await?.installed().filter(|release| course.owns(release)) {
        objects_of(world, app, release).await?.iter().for_each(|(key, uid)| ledger.created(key, uid));
    }
    Ok(ledger)
}

/// Those of the manifest that Helm wrote for the release and that no other app has, with their UIDs.
pub async fn objects_of(
    world: &World,
    app: &Application,
    release: &Release,
) -> Result<Vec<(ObjectKey, String)>, Error> {
    let objects = release.objects().map_err(unreadable)?;
    let catalog = catalog_for(world, objects.iter()).await?;
    let is_namespaced = &|kind: &_| catalog.preferred(kind).map(|resource| resource.namespaced);
    let keys = objects.into_iter().map(|object| placed(object, &release.namespace, is_namespaced).key());
    let keys: Vec<ObjectKey> = keys.filter(|key| !key.name.is_empty() && world.forbids(key).is_none()).collect();
    if let Some(key) = keys.iter().find(|key| catalog.stale_groups().contains(&key.group)) {
        return Err(Error::Unserved(format!("the API group {}", key.group)));
    }
    let served = keys.iter().filter_map(|key| Some((key, catalog.preferred(&key.group_kind())?)));
    let reads = served.map(|(key, route)| async move {
        let live = world.writer.get_in(Detail::Metadata, route, &key.namespace, &key.name).await?;
        let live = live.filter(|live| was_made_for(live, &release.name, &release.namespace));
        Ok(live
            .filter(|_| !world.board.is_in_a_ledger(key, app.object.uid()))
            .map(|live| (key.clone(), live.uid().to_owned())))
    });
    concurrently(reads.collect()).await.into_iter().filter_map(Result::transpose).collect()
}
