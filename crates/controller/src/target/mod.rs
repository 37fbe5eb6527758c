//! From a source and a commit to a declaration, which is made again only when something that it depends on changes.

mod aim;
mod lookup;
mod render;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use wharf_argo::admission::Mandate;
use wharf_argo::declare::{Context, Declared, declare};

use wharf_argo::source::Origin;
use wharf_argo::{Application, Condition, ConditionKind, Edition, Settings};
use wharf_cluster::Catalog;
use wharf_engine::desired::{Declaration, Slot};
use wharf_engine::guard::Purpose;
use wharf_engine::ledger::Adoption;
use wharf_manifest::ObjectKey;
use wharf_source::{Keyring, Roster, Tool};

pub use self::aim::{Aim, WORKING_COPY, resolve};
pub use self::render::Reading;
use self::render::{Output, render};
use crate::board::Moment;
use crate::surroundings::Surroundings;
use crate::survey::Goal;
use crate::world::World;

pub struct Target {
    pub aim: Aim,
    pub edition: Edition,
    /// For each source.
    pub tools: Vec<Option<Tool>>,
    pub uses_capabilities: bool,
    pub declared: Declared,
    /// When the commit was first seen.
    since: Instant,
    spec: Value,
    settings: Arc<Settings>,
    keyring: Keyring,
    plugins: Option<Roster>,
    mandate: Option<Mandate>,
    annotations: Result<wharf_argo::inputs::Inputs, Condition>,
    /// If the render rests on more than its revisions: the time as of which it is right.
    as_of: Option<Instant>,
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
    pub async fn build(inputs: &Inputs<'_>, aim: &Aim, reading: Reading<'_>) -> Result<Self, Condition> {
        let Inputs { world, app, settings, earlier_marks, as_of } = *inputs;
        let (since, plugins) = (Instant::now(), world.sources.plugins().ok());
        // A sync that is taken up again has an aim that was resolved under the project as it then was.
        for origin in aim.origins.iter() {
            world.mandate.iter().try_for_each(|mandate| mandate.check_source(&origin.url))?;
        }
        aim::check_signatures(world, aim).await?;
        let mut catalog = world.discovery.catalog();
        let mut output = render(inputs, aim, &catalog, reading).await?;
        let is_served = |kind| catalog.preferred(&kind).is_some();
        if output.uses_capabilities
            || !output.rendered.documents.iter().all(|document| is_served(document.object.group_kind()))
        {
            let fresh = world.discovery.refresh(as_of).await.map_err(failure)?;
            if output.uses_capabilities && fresh != catalog {
                output = render(inputs, aim, &fresh, reading).await?;
            }
            catalog = fresh;
        }
        let Output { rendered, tools, uses_capabilities, may_age } = output;
        let is_namespaced = |kind: &_| catalog.preferred(kind).map(|resource| resource.namespaced);
        let (options, digester) = (&aim.options, &world.digester);
        let declared = declare(
            &rendered,
            &Context { app, settings, options, earlier_marks, digester, is_namespaced: &is_namespaced },
        )?;
        let (spec, settings) = (app.object.at(&["spec"]).clone(), settings.clone());
        Ok(Self {
            aim: aim.clone(),
            edition: aim.edition(),
            tools,
            uses_capabilities,
            declared,
            since,
            spec,
            settings,
            keyring: world.keyring.clone(),
            plugins,
            mandate: world.mandate.clone(),
            annotations: wharf_argo::inputs::Inputs::of(app),
            as_of: may_age.then_some(since),
            catalog,
        })
    }

    pub fn is_current(&self, inputs: &Inputs, aim: &Aim) -> bool {
        self.aim == *aim
            && self.settings == *inputs.settings
            && self.mandate == inputs.world.mandate
            && self.annotations == wharf_argo::inputs::Inputs::of(inputs.app)
            && self.as_of.is_none_or(|as_of| as_of >= inputs.as_of)
            && self.plugins == inputs.world.sources.plugins().ok()
            && self.keyring == inputs.world.keyring
            && self.spec == *inputs.app.object.at(&["spec"])
            && self.suits(&inputs.world.discovery.catalog())
    }

    /// Whether it would come out the same with these kinds served.
    pub fn suits(&self, catalog: &Arc<Catalog>) -> bool {
        Arc::ptr_eq(&self.catalog, catalog)
            || (!self.uses_capabilities && misjudged(&self.declared.declaration, catalog).next().is_none())
    }

    /// Apps that share a chart repository have nothing else in common.
    pub fn moments(&self) -> Vec<Moment> {
        let moment = |(origin, commit): (&Origin, &String)| Moment {
            url: origin.url.clone(),
            revision: origin.revision.clone(),
            commit: Some(commit.clone()),
            since: self.since,
        };
        self.aim.pins().filter(|(origin, _)| origin.chart.is_empty()).map(moment).collect()
    }

    pub fn goal<'a>(&'a self, app: &Application, around: &'a Surroundings) -> Goal<'a> {
        let adopts = app.automated().is_some() && around.pause_of(app).is_none();
        Goal {
            declaration: &self.declared.declaration,
            options: &self.aim.options,
            settings: &around.settings,
            purpose: Purpose::Prune,
            adoption: match (adopts, self.mandate.as_ref().is_some_and(|mandate| mandate.identity.is_some())) {
                (false, _) => Adoption::OnSync,
                (true, false) => Adoption::OnSight,
                (true, true) => Adoption::IfAllowed,
            },
            confirm_data: around.own.confirm_data_deletion,
            approval: app.approval(),
            moments: self.moments(),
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

fn failure(error: impl std::fmt::Display) -> Condition {
    ConditionKind::ComparisonError.saying(error)
}
