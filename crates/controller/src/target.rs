//! From a source and a commit to a declaration, which is made again only when something that it depends on changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use wharf_argo::declare::{Context, Declared, declare};
use wharf_argo::options::Options;
use wharf_argo::source::{Origin, Origins};
use wharf_argo::{Application, Condition, ConditionKind, Edition, Settings};
use wharf_cluster::Catalog;
use wharf_engine::desired::{Declaration, Slot};
use wharf_engine::guard::Purpose;
use wharf_engine::ledger::Adoption;
use wharf_manifest::ObjectKey;
use wharf_source::{Address, Cache, Job, Keyring, Recipe, Rendered, Tool};

use crate::board::Moment;
use crate::surroundings::Surroundings;
use crate::survey::Goal;
use crate::world::World;

/// What to compare with, or sync to.
#[derive(Clone, Debug, PartialEq)]
pub struct Aim {
    pub origins: Origins,
    /// Resolved, one for each source.
    pub revisions: Vec<String>,
    pub options: Options,
}

impl Aim {
    /// `asked` may name other revisions than the sources' own.
    pub async fn resolve(
        world: &World,
        origins: Origins,
        asked: &[String],
        options: Options,
        as_of: Instant,
    ) -> Result<Self, Condition> {
        let revisions = resolve(world, &origins, asked, as_of).await?;
        Ok(Self { origins, revisions, options })
    }

    pub fn edition(&self) -> Edition {
        self.origins.edition(&self.revisions)
    }

    pub fn pins(&self) -> impl Iterator<Item = (&Origin, &String)> {
        self.origins.iter().zip(&self.revisions)
    }
}

/// Where the files are read from.
#[derive(Clone, Copy)]
pub enum Files<'a> {
    Git(Cache),
    Folder(&'a std::path::Path),
}

pub struct Target {
    pub aim: Aim,
    pub edition: Edition,
    /// For each source.
    pub tools: Vec<Option<Tool>>,
    pub declared: Declared,
    /// When the commit was first seen.
    since: Instant,
    spec: Value,
    settings: Arc<Settings>,
    catalog: Arc<Catalog>,
}

pub struct Inputs<'a> {
    pub world: &'a World,
    pub app: &'a Application,
    pub settings: &'a Arc<Settings>,
    pub earlier_marks: &'a BTreeSet<Slot>,
    /// A chart sees the cluster's capabilities as of this time or later.
    pub as_of: Instant,
}

impl Target {
    pub async fn build(inputs: &Inputs<'_>, aim: &Aim, files: Files<'_>) -> Result<Self, Condition> {
        let Inputs { world, app, settings, earlier_marks, as_of } = *inputs;
        let since = Instant::now();
        let mut catalog = world.discovery.catalog();
        let (mut rendered, mut tools) = render(world, aim, &catalog, files).await?;
        let has_chart = tools.contains(&Some(Tool::Helm));
        let is_served = |kind| catalog.preferred(&kind).is_some();
        if has_chart || !rendered.documents.iter().all(|document| is_served(document.object.group_kind())) {
            let fresh = world.discovery.refresh(as_of).await.map_err(failure)?;
            if has_chart && fresh != catalog {
                (rendered, tools) = render(world, aim, &fresh, files).await?;
            }
            catalog = fresh;
        }
        let is_namespaced = |kind: &_| catalog.preferred(kind).map(|resource| resource.namespaced);
        let (options, digester) = (&aim.options, &world.digester);
        let declared = declare(
            &rendered,
            &Context { app, settings, options, earlier_marks, digester, is_namespaced: &is_namespaced },
        )?;
        let (spec, settings) = (app.object.at(&["spec"]).clone(), settings.clone());
        Ok(Self { aim: aim.clone(), edition: aim.edition(), tools, declared, since, spec, settings, catalog })
    }

    pub fn is_current(&self, inputs: &Inputs, aim: &Aim) -> bool {
        self.aim == *aim
            && self.settings == *inputs.settings
            && self.spec == *inputs.app.object.at(&["spec"])
            && self.suits(&inputs.world.discovery.catalog())
    }

    pub fn has_chart(&self) -> bool {
        self.tools.contains(&Some(Tool::Helm))
    }

    /// Whether it would come out the same with these kinds served.
    pub fn suits(&self, catalog: &Arc<Catalog>) -> bool {
        Arc::ptr_eq(&self.catalog, catalog)
            || (!self.has_chart() && misjudged(&self.declared.declaration, catalog).next().is_none())
    }

    pub fn goal<'a>(&'a self, app: &Application, around: &'a Surroundings) -> Goal<'a> {
        let adopts = app.automated().is_some() && around.pauses.condition_for(app.name()).is_none();
        let moment = |(origin, commit): (&Origin, &String)| Moment {
            url: origin.url.clone(),
            revision: origin.revision.clone(),
            commit: Some(commit.clone()),
            since: self.since,
        };
        Goal {
            declaration: &self.declared.declaration,
            options: &self.aim.options,
            settings: &around.settings,
            purpose: Purpose::Prune,
            adoption: if adopts { Adoption::OnSight } else { Adoption::OnSync },
            confirm_data: around.own.confirm_data_deletion,
            approval: app.approval(),
            moments: self.aim.pins().filter(|(origin, _)| origin.chart.is_empty()).map(moment).collect(),
        }
    }
}

/// The keys that were made while their kind was unknown, with a wrong guess at whether it is namespaced.
pub fn misjudged<'a>(declaration: &'a Declaration, catalog: &'a Catalog) -> impl Iterator<Item = &'a ObjectKey> {
    let is_wrong = |key: &&ObjectKey| {
        catalog.preferred(&key.group_kind()).is_some_and(|resource| resource.namespaced == key.namespace.is_empty())
    };
    declaration.objects.keys().filter(is_wrong)
}

pub async fn resolve(
    world: &World,
    origins: &Origins,
    asked: &[String],
    as_of: Instant,
) -> Result<Vec<String>, Condition> {
    let wanted: Vec<(&Origin, &str)> = origins.iter().zip(origins.revisions_for(asked)?).collect();
    let mut resolved: Vec<String> = Vec::new();
    for (origin, revision) in &wanted {
        // A push between two listings must not give an app one branch at two commits.
        let twin = wanted.iter().zip(&resolved).find(|((other, its), _)| other.moves_with(origin) && its == revision);
        resolved.push(match twin {
            Some((_, commit)) => commit.clone(),
            None => world
                .sources
                .resolve(&Address::new(&origin.url), revision, &Keyring::default(), as_of)
                .await
                .map_err(failure)?,
        });
    }
    Ok(resolved)
}

async fn render(
    world: &World,
    aim: &Aim,
    catalog: &Catalog,
    files: Files<'_>,
) -> Result<(Arc<Rendered>, Vec<Option<Tool>>), Condition> {
    let (mut all, mut tools) = (None::<Arc<Rendered>>, Vec::new());
    for (origin, commit) in aim.pins() {
        if !aim.origins.renders(origin) {
            tools.push(None);
            continue;
        }
        let mut recipe: Recipe = origin.recipe.clone();
        // Providers add to the version, as in v1.34.3-eks-1, and charts would take that for a pre-release.
        recipe.release.kube_version = catalog.server_version.split(['-', '+']).next().unwrap_or_default().to_owned();
        recipe.release.api_versions = catalog.api_versions();
        let (files, cache) = match files {
            Files::Git(cache) => (wharf_source::Files::Pinned(Address::new(&origin.url).at(commit)), cache),
            Files::Folder(root) => (wharf_source::Files::Folder(root.to_owned()), Cache::Bypass),
        };
        let rendered = world.sources.render(&Job::new(files, recipe), cache).await.map_err(failure)?;
        tools.push(Some(rendered.tool));
        match &mut all {
            Some(all) => Arc::make_mut(all).documents.extend_from_slice(&rendered.documents),
            None => all = Some(rendered),
        }
    }
    Ok((all.ok_or_else(|| failure("no source has a path or a chart: add one"))?, tools))
}

fn failure(error: impl std::fmt::Display) -> Condition {
    ConditionKind::ComparisonError.saying(error)
}
