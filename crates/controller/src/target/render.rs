//! Renders each of an app's sources, and puts the results together.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use wharf_argo::Condition;
use wharf_argo::inputs::Input;
use wharf_argo::recipe::{Context, override_files, recipe};
use wharf_argo::source::Origin;
use wharf_cluster::Catalog;
use wharf_manifest::Object;
use wharf_source::{Cache, Files, Job, Rendered, Tool};

use super::grounds::{Grounds, Source, version};
use super::lookup::lookup;
use super::{Aim, Inputs, WORKING_COPY, failure};
use crate::world::{World, config_maps, secrets};

/// How the files are read.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    Remote(Cache),
    /// The root of the working copy that [`WORKING_COPY`] stands for.
    Folder(&'a Path),
}

pub struct Output {
    /// Of all sources in their order, so that a later one wins.
    pub rendered: Arc<Rendered>,
    /// For each source.
    pub tools: Vec<Option<Tool>>,
    /// Other kinds or another version of Kubernetes may give other objects.
    pub uses_capabilities: bool,
    pub grounds: Grounds,
}

impl Reading<'_> {
    pub(super) fn files(self, origin: &Origin, revision: &str) -> Files {
        match self {
            Self::Folder(root) if revision == WORKING_COPY => Files::Folder(root.to_owned()),
            _ => Files::Pinned(origin.address().at(revision)),
        }
    }

    /// The sources that have a `ref`, by that name.
    pub(super) fn refs(self, aim: &Aim) -> BTreeMap<String, Files> {
        let lenders = aim.pins().filter(|(origin, _)| !origin.reference.is_empty());
        lenders.map(|(origin, revision)| (origin.reference.clone(), self.files(origin, revision))).collect()
    }
}

/// An object that the app's annotations bring into the render.
pub async fn fetch(world: &World, input: &Input) -> Result<Option<Object>, Condition> {
    let route = if input.object.is_secret() { secrets() } else { config_maps() };
    let found = world.home.get(&route, &input.object.namespace, &input.object.name).await;
    found.map_err(|error| failure(format!("cannot read {}: {error}", input.object)))
}

pub async fn render(
    inputs: &Inputs<'_>,
    aim: &Aim,
    catalog: &Catalog,
    reading: Reading<'_>,
) -> Result<Output, Condition> {
    let Inputs { world, app, settings, .. } = *inputs;
    let (refs, mut sources) = (reading.refs(aim), Vec::new());
    let (annotations, mut given) = (wharf_argo::inputs::Inputs::of(app)?, Vec::new());
    for input in &annotations.wanted {
        given.push((input, fetch(world, input).await?));
    }
    let (lookup, audience) =
        (annotations.looks_up.then(|| lookup(inputs)), format!("{} {}", app.object.uid(), world.cluster()));
    let cache = if let Reading::Remote(cache) = reading { cache } else { Cache::Use };
    let (kube_version, api_versions) = (&catalog.server_version, &catalog.api_versions());
    let (mut all, mut tools, mut uses_capabilities) = (None::<Arc<Rendered>>, Vec::new(), false);
    for (origin, revision) in aim.pins() {
        if !aim.origins.renders(origin) {
            tools.push(None);
            sources.push(None);
            continue;
        }
        let (files, paths) = (reading.files(origin, revision), override_files(app, settings, &origin.written));
        let (overrides, steering) = world.sources.read_all(&files, &paths, &world.keyring).await.map_err(failure)?;
        let context = Context { app, settings, revision, overrides: &overrides, kube_version, api_versions };
        let mut recipe = recipe(&origin.written, &context)?;
        given.iter().try_for_each(|(input, found)| input.add_to(&mut recipe, found.as_ref(), app.project()))?;
        let job = Job {
            refs: refs.clone(),
            keyring: world.keyring.clone(),
            lookup: lookup.clone(),
            audience: audience.clone(),
            ..Job::new(files, recipe)
        };
        let (rendered, basis) = world.sources.render_with_basis(&job, cache).await.map_err(failure)?;
        sources.push(Some(Source { steering, basis, names_revision: job.recipe.names_revision }));
        tools.push(Some(rendered.tool));
        uses_capabilities |= job.recipe.uses_capabilities(rendered.tool);
        match all.as_mut().map(Arc::make_mut) {
            Some(all) => all.append(&rendered).map_err(failure)?,
            None => all = Some(rendered),
        }
    }
    let rendered = all.ok_or_else(|| failure("every source only lends its files: give one a path or a chart"))?;
    let grounds = Grounds { sources, given: given.iter().map(|(_, found)| version(found.as_ref())).collect() };
    Ok(Output { rendered, tools, uses_capabilities, grounds })
}
