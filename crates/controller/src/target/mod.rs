//! From a source and a commit to a declaration, which is made again only when something that it depends on changes.

mod aim;
mod grounds;
mod lookup;
mod render;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use wharf_argo::admission::Mandate;
use wharf_argo::declare::{Context, Declared, declare};

use wharf_argo::source::{Origin, Origins};
use wharf_argo::{Application, Condition, ConditionKind, Edition, Settings};
use wharf_cluster::Catalog;
use wharf_engine::desired::{Declaration, Slot};
use wharf_engine::guard::Purpose;
use wharf_engine::ledger::Adoption;
use wharf_flux::Kind;
use wharf_manifest::ObjectKey;
use wharf_source::{Keyring, Roster, Tool};

pub use self::aim::{Aim, WORKING_COPY, resolve};
use self::grounds::Grounds;
pub use self::render::Reading;
use self::render::{Output, render};
use crate::board::Moment;
use crate::surroundings::Surroundings;
use crate::survey::Goal;
use crate::world::World;

#[derive(Clone)]
pub struct Target {
    pub aim: Aim,
    pub edition: Edition,
    /// For each source.
    pub tools: Vec<Option<Tool>>,
    pub uses_capabilities: bool,
    pub declared: Declared,
    /// When the commit was first seen.
    since: Instant,
    spec: Arc<str>,
    settings: Arc<Settings>,
    keyring: Keyring,
    plugins: Option<Roster>,
    mandate: Option<Mandate>,
    annotations: Result<wharf_argo::inputs::Inputs, Condition>,
    /// If the render rests on more than its revisions: the time as of which it is right.
    as_of: Option<Instant>,
    catalog: Arc<Catalog>,
    /// The cluster did not serve every kind that was rendered.
    awaits_kinds: bool,
    earlier_marks: BTreeSet<Slot>,
    grounds: Arc<Grounds>,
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
        aim::check(world, aim).await?;
        let mut catalog = world.discovery.catalog();
        let mut output = render(inputs, aim, &catalog, reading).await?;
        let awaits_kinds = |output: &Output, catalog: &Catalog| {
            output.rendered.documents.iter().any(|document| catalog.preferred(&document.object.group_kind()).is_none())
        };
        if output.uses_capabilities || awaits_kinds(&output, &catalog) {
            let fresh = world.discovery.refresh(as_of).await.map_err(failure)?;
            if output.uses_capabilities && fresh != catalog {
                output = render(inputs, aim, &fresh, reading).await?;
            }
            catalog = fresh;
        }
        let awaits_kinds = awaits_kinds(&output, &catalog);
        let Output { rendered, tools, uses_capabilities, grounds } = output;
        let is_namespaced = |kind: &_| catalog.preferred(kind).map(|resource| resource.namespaced);
        let (options, digester) = (&aim.options, &world.digester);
        let declared = declare(
            &rendered,
            &Context { app, settings, options, earlier_marks, digester, is_namespaced: &is_namespaced },
        )?;
        let (spec, settings) = (app.spec_text(), settings.clone());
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
            as_of: grounds.may_age().then_some(since),
            catalog,
            awaits_kinds,
            earlier_marks: earlier_marks.clone(),
            grounds: Arc::new(grounds),
        })
    }

    /// For an app of Flux, whose task knows for itself when to declare again. `catalog` is what `declared` went by.
    pub fn declaring(
        world: &World,
        app: &Application,
        settings: &Arc<Settings>,
        revision: &str,
        declared: Declared,
        catalog: Arc<Catalog>,
    ) -> Result<Self, Condition> {
        let aim = Aim { origins: Origins::of(app)?, revisions: vec![revision.to_owned()], options: Default::default() };
        Ok(Self {
            edition: aim.edition(),
            aim,
            tools: Vec::new(),
            uses_capabilities: false,
            declared,
            since: Instant::now(),
            spec: app.spec_text(),
            settings: settings.clone(),
            keyring: Keyring::default(),
            plugins: None,
            mandate: world.mandate.clone(),
            annotations: wharf_argo::inputs::Inputs::of(app),
            as_of: None,
            catalog,
            awaits_kinds: false,
            earlier_marks: BTreeSet::new(),
            grounds: Arc::new(Grounds { sources: Vec::new(), given: Vec::new() }),
        })
    }

    /// For one that [`Self::declaring`] made, and that is known to be the same at another revision.
    pub fn move_to(this: &mut Arc<Self>, revision: &str) {
        if this.aim.revisions != [revision] {
            let this = Arc::make_mut(this);
            this.aim.revisions = vec![revision.to_owned()];
            (this.edition, this.since) = (this.aim.edition(), Instant::now());
        }
    }

    pub fn is_current(&self, inputs: &Inputs, aim: &Aim) -> bool {
        self.aim == *aim
            && self.as_of.is_none_or(|as_of| as_of >= inputs.as_of)
            && self.keyring == inputs.world.keyring
            && self.has_terms_of(inputs)
            && self.suits(&inputs.world.discovery.catalog())
    }

    /// Makes it what [`Self::build`] would give for `aim`, if that takes no render. What it declares is not touched.
    pub async fn carry_over(this: &mut Arc<Self>, inputs: &Inputs<'_>, aim: &Aim) -> Result<bool, Condition> {
        let (world, since) = (inputs.world, Instant::now());
        if !(this.aim.origins == aim.origins
            && this.aim.options == aim.options
            && this.earlier_marks == *inputs.earlier_marks
            && this.has_terms_of(inputs)
            && this.grounds.are_alike_under(&this.keyring, &world.keyring))
        {
            return Ok(false);
        }
        aim::check(world, aim).await?;
        if !this.grounds.hold(inputs, &this.aim, aim).await? {
            return Ok(false);
        }
        let catalog = match this.uses_capabilities || this.awaits_kinds {
            true => world.discovery.refresh(inputs.as_of).await.map_err(failure)?,
            false => world.discovery.catalog(),
        };
        if !this.suits(&catalog) || (this.awaits_kinds && !Arc::ptr_eq(&this.catalog, &catalog)) {
            return Ok(false);
        }
        let this = Arc::make_mut(this);
        this.aim.revisions.clone_from(&aim.revisions);
        (this.edition, this.since, this.as_of) = (aim.edition(), since, this.as_of.map(|_| inputs.as_of));
        (this.keyring, this.catalog) = (world.keyring.clone(), catalog);
        Ok(true)
    }

    /// Whether nothing that is only polled could make it come out otherwise, but for its revisions.
    pub fn rests_on_revisions_alone(&self, world: &World) -> bool {
        !(self.as_of.is_some() || self.uses_capabilities || self.awaits_kinds)
            && self.plugins == world.sources.plugins().ok()
            && self.suits(&world.discovery.catalog())
    }

    /// Whether the app, its project and the settings are as they were.
    fn has_terms_of(&self, inputs: &Inputs) -> bool {
        self.settings == *inputs.settings
            && self.mandate == inputs.world.mandate
            && self.annotations == wharf_argo::inputs::Inputs::of(inputs.app)
            && self.plugins == inputs.world.sources.plugins().ok()
            && self.spec == inputs.app.spec_text()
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
        let flux = crate::flux::kind_of(app);
        // As in Flux, a Kustomization whose sync is refused, such as one with a wrong path, has come to own nothing.
        let adopts = app.automated().is_some() && around.pause_of(app).is_none() && flux != Some(Kind::Kustomization);
        Goal {
            declaration: &self.declared.declaration,
            options: &self.aim.options,
            settings: &around.settings,
            flux,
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
