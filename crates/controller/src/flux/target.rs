//! From a Kustomization and its source's files to what it declares.

use std::sync::Arc;

use wharf_argo::declare::Declared;
use wharf_argo::{Application, ConditionKind};
use wharf_flux::kustomization::{Context, Spec, declare, inputs_of, recipe};
use wharf_flux::{Artifact, Failure};
use wharf_manifest::{Object, ObjectKey};
use wharf_source::{Basis, Cache, Error, Files, Job, Keyring};

use crate::surroundings::Surroundings;
use crate::target::Target;
use crate::world::{World, config_maps, secrets};

const NO_ARTIFACT: &str = "ArtifactFailed";
const NO_BUILD: &str = "BuildFailed";

pub(crate) fn no_source(key: &ObjectKey) -> Failure {
    Failure::new(NO_ARTIFACT, format!("the source {key} is not found: create it, or correct the reference"))
}

/// Live, in any kind. `home` is the controller's own cluster.
pub(crate) async fn read_source(home: &World, key: &ObjectKey) -> Result<Object, Failure> {
    let mut catalog = home.discovery.catalog();
    let failed = |error| Failure::new(NO_ARTIFACT, format!("the source {key} cannot be read: {error}"));
    if catalog.preferred(&key.group_kind()).is_none() {
        catalog = home.discovery.refresh(std::time::Instant::now()).await.map_err(failed)?;
    }
    let route = catalog.preferred(&key.group_kind()).ok_or_else(|| no_source(key))?;
    home.api.get(route, &key.namespace, &key.name).await.map_err(failed)?.ok_or_else(|| no_source(key))
}

pub(crate) fn artifact_of(source: &Object) -> Result<Artifact, Failure> {
    let message = || format!("the source {} has no artifact yet: see its status", source.key());
    Artifact::of(source).ok_or_else(|| Failure::new(NO_ARTIFACT, message()))
}

/// Reads the ConfigMaps and Secrets that the spec names.
pub(crate) async fn job_of(
    world: &World,
    around: &Surroundings,
    app: &Application,
    spec: &Spec,
    files: Files,
    keyring: Keyring,
) -> Result<Job, Failure> {
    let mut inputs = Vec::new();
    for key in inputs_of(spec, app.object.namespace()) {
        let route = if key.is_secret() { secrets() } else { config_maps() };
        let found = world.home.get(&route, &key.namespace, &key.name).await;
        let found = found.map_err(|error| Failure::new(NO_BUILD, format!("{key} cannot be read: {error}")))?;
        inputs.push((key, found));
    }
    let job = Job::new(files, recipe(spec, &inputs, &around.flux)?);
    Ok(Job { keyring, audience: app.object.uid().to_owned(), ..job })
}

pub(crate) async fn build(
    world: &World,
    around: &Surroundings,
    app: &Application,
    spec: &Spec,
    (job, cache): (&Job, Cache),
    revision: &str,
) -> Result<(Target, Arc<Basis>), Failure> {
    let (rendered, basis) = world.sources.render_with_basis(job, cache).await.map_err(|error| {
        Failure::new(
            if matches!(error, Error::Fetch { .. } | Error::Revision { .. }) { NO_ARTIFACT } else { NO_BUILD },
            wharf_flux::source::explain(&error),
        )
    })?;
    let catalog = world.discovery.catalog();
    let is_namespaced = &|kind: &_| catalog.preferred(kind).map(|resource| resource.namespaced);
    let made = declare(&rendered, &Context { app: &app.key(), spec, digester: &world.digester, is_namespaced })?;
    let conditions = ConditionKind::NotHonouredWarning.each(made.notes);
    let declared = Declared { declaration: made.declaration, conditions, ..Declared::default() };
    let target = Target::declaring(world, app, &around.settings, revision, declared, catalog.clone());
    Ok((target.map_err(|fault| Failure::stalled(NO_BUILD, fault))?, basis))
}
