//! The controller's own comparison, made once and with no write, for the commands that need only a kubeconfig.

mod flux;
mod hooks;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use wharf_argo::clusters::Cluster;
use wharf_argo::control::{Mode, Runner, runner};
use wharf_argo::declare::Declared;
use wharf_argo::marks::slots_in_force;
use wharf_argo::source::{Origin, Origins};
use wharf_argo::{Application, Condition, ConditionKind, Edition, workload};
use wharf_cluster::{Api, Catalog, Error, Lease, Query, Shelf, throwaway_digester};
use wharf_engine::desired::Slot;
use wharf_engine::guard::Hold;
use wharf_engine::ledger::{Damage, Ledger};
use wharf_engine::plan::{Item, Plan};
use wharf_engine::sync::{Order, Progress, Step, next};
use wharf_manifest::ObjectKey;
use wharf_source::{Cache, same_repository};

pub use self::flux::list_flux_apps;
use crate::board::Render;
use crate::fleet::Fleet;
use crate::flux::kind_of;
use crate::surroundings::Surroundings;
use crate::survey::{Survey, concurrently};
use crate::takeover::{evidence, resumed};
use crate::target::{Aim, Inputs, Reading, Target, WORKING_COPY};
use crate::world::{Tools, World, applications};

/// What to compare the cluster with.
#[derive(Clone, Copy, Debug)]
pub enum Proposal<'a> {
    /// The app's own revision.
    Current,
    Revision(&'a str),
    /// A working copy, by the root of its repository.
    Folder(&'a Path),
    /// Other sources as well, and no hooks.
    Rollback(&'a Edition),
}

/// The cluster that an app deploys to.
pub struct Destination {
    pub cluster: Arc<Cluster>,
    pub api: Api,
    /// For dry runs: it acts as the app does.
    pub writer: Api,
    pub catalog: Arc<Catalog>,
}

impl Destination {
    fn of(world: &World) -> Self {
        let cluster = world.mandate.as_ref().map_or_else(|| Cluster::own().into(), |mandate| mandate.cluster.clone());
        Self { cluster, api: world.api.clone(), writer: world.writer.clone(), catalog: world.discovery.catalog() }
    }
}

/// What a sync with pruning would do.
pub struct Preview {
    /// What people call the app.
    pub name: String,
    pub destination: Destination,
    /// None for a working copy.
    pub commit: Option<String>,
    pub declared: Declared,
    pub plan: Plan,
    /// The app's ledger or, if it has none, the one that it would start with.
    pub ledger: Ledger,
    /// The refusals that would fail the sync before its first write.
    pub failures: Vec<(ObjectKey, String)>,
}

/// The apps of one controller, as they were when it was opened.
pub struct Inspector {
    world: Arc<World>,
    fleet: Fleet,
    around: Surroundings,
    /// The Applications, and then Flux's.
    apps: Vec<Application>,
    /// Why some of Flux's are left out.
    unlisted: Vec<String>,
    shelves: BTreeMap<String, Shelf>,
    opened: Instant,
}

impl Inspector {
    pub async fn open(tools: &Tools, namespace: &str) -> Result<Self, Error> {
        let around = Surroundings::load(&tools.api, namespace).await?;
        let (namespaces, list) =
            (&around.rules.namespaces, async |scope| tools.api.list(&applications(), &Query::whole(scope)).await);
        let mut apps = match list(namespaces.scope()).await {
            Err(error) if error.code() == Some(403) => list(namespace).await?,
            // Before an install, a cluster may have only Flux's.
            Err(error @ Error::Unserved(_)) => {
                let inspector = Self::amid(tools, around, Vec::new(), true).await?;
                return if inspector.apps.is_empty() { Err(error) } else { Ok(inspector) };
            }
            apps => apps?,
        };
        apps.retain(|app| namespaces.contains(app.namespace()));
        Self::amid(tools, around, apps.into_iter().map(Application::new).collect(), true).await
    }

    /// For a caller that has the controller's apps at hand, of all kinds.
    pub async fn over(tools: &Tools, namespace: &str, apps: Vec<Application>) -> Result<Self, Error> {
        Self::amid(tools, Surroundings::load(&tools.api, namespace).await?, apps, false).await
    }

    fn amid(
        tools: &Tools,
        around: Surroundings,
        mut apps: Vec<Application>,
        lists_flux: bool,
    ) -> BoxFuture<'_, Result<Self, Error>> {
        Box::pin(async move {
            let (namespace, opened) = (&around.settings.namespace, Instant::now());
            let holder = Lease::holder_in(&tools.api, namespace).await.unwrap_or_default();
            let mode = Lease::mode_in(&tools.api, namespace).await.ok().flatten().and_then(|name| Mode::named(&name));
            let world = World::open(tools, namespace, throwaway_digester(), holder.as_deref()).await?;
            let world = Arc::new(world.in_mode(mode.unwrap_or_default()));
            around.instruct(&world.judge);
            let mut unlisted = Vec::new();
            if lists_flux && flux::is_defined(&world.discovery.catalog()) {
                let (found, problems) = list_flux_apps(&tools.api, &Query::whole("")).await;
                apps.extend(found);
                unlisted = problems;
            }
            apps.sort_by_key(|app| app.stands_for.is_some());
            // Before anything of ours is installed, there is no such kind as a ledger.
            let shelves = match world.ledgers.load_all().await {
                Err(Error::Unserved(_)) => BTreeMap::new(),
                shelves => shelves?,
            };
            for app in &apps {
                shelves.get(app.object.uid()).into_iter().for_each(|shelf| world.board.stored(app.object.uid(), shelf));
                let is_ours = runner(app, Mode::Alone) == Runner::Us;
                world.board.update(app.object.uid(), |post| post.describe(app, is_ours, &around));
                world.board.note_spec(app);
            }
            Ok(Self { fleet: Fleet::new(world.clone()), world, around, apps, unlisted, shelves, opened })
        })
    }

    /// The Applications, by name.
    pub fn apps(&self) -> &[Application] {
        &self.apps[..self.apps.partition_point(|app| app.stands_for.is_none())]
    }

    /// The Kustomizations and HelmReleases.
    pub fn flux_apps(&self) -> &[Application] {
        &self.apps[self.apps().len()..]
    }

    pub fn all_apps(&self) -> impl Iterator<Item = &Application> {
        self.apps.iter()
    }

    /// Why [`Self::flux_apps`] may lack some.
    pub fn unlisted(&self) -> &[String] {
        &self.unlisted
    }

    /// What people call the app.
    pub fn name_of(&self, app: &Application) -> String {
        self.around.settings.qualified_name(app)
    }

    pub fn surroundings(&self) -> &Surroundings {
        &self.around
    }

    pub fn ledgers(&self) -> &wharf_cluster::Ledgers {
        &self.world.ledgers
    }

    /// The stored ledger, if the app has one.
    pub fn ledger(&self, app: &Application) -> Result<Option<&Ledger>, &Damage> {
        self.shelves.get(app.object.uid()).map_or(Ok(None), |shelf| Ok(shelf.ledger()?.map(AsRef::as_ref)))
    }

    pub fn preview<'a>(
        &'a self,
        app: &'a Application,
        proposal: Proposal<'a>,
    ) -> BoxFuture<'a, Result<Preview, Condition>> {
        Box::pin(async move {
            let world = self.world_of(app).await?;
            let mut ledger = self.open_ledger(&world, app).await?;
            let target = self.render(app, proposal, ledger.marks()).await?;
            let (goal, mut survey) = (target.goal(app, &self.around), Survey::default());
            let owned: Vec<ObjectKey> = ledger.entries().keys().cloned().collect();
            let mut plan = match kind_of(app) {
                Some(_) => survey.plan_letting_go(&world, &goal, &mut ledger, flux::prunes(app)).await,
                None => survey.plan(&world, &goal, &mut ledger).await,
            };
            let is_unheard = |item: &Item| item.holds().iter().any(|hold| matches!(hold, Hold::AwaitingApps(_)));
            if plan.items.iter().any(is_unheard) {
                self.hear_siblings(app, &target.aim, proposal).await;
                plan = survey.plan(&world, &goal, &mut ledger).await;
            }
            let fail_on_shared = target.aim.options.fail_on_shared == Some(true);
            let (order, progress) =
                (Order { prune: true, dry_run: true, fail_on_shared, ..Order::default() }, Progress::new(&plan));
            let failures = loop {
                match next(&plan, &order, &progress) {
                    Step::Check(keys, _) => survey.check(&keys),
                    Step::Fail(failures) => break failures,
                    _ => break Vec::new(),
                }
                plan = survey.plan(&world, &goal, &mut ledger).await;
            };
            let commit = Some(target.edition.label()).filter(|_| !matches!(proposal, Proposal::Folder(_)));
            let (name, destination) = (self.name_of(app), Destination::of(&world));
            let mut declared = target.declared;
            if kind_of(app).is_some() {
                declared.conditions.extend(flux::remarks(app, &owned, &plan));
            }
            if matches!(proposal, Proposal::Rollback(_)) {
                declared.declaration.hooks.clear();
            }
            if world.cluster() == self.world.cluster() {
                let is_held = |key: &ObjectKey| plan.items.iter().any(|item| item.key == *key && item.is_rival());
                let rivals = workload::rivals(&declared.declaration, &self.around.settings.namespace);
                declared.conditions.extend(rivals.filter(|key| !is_held(key)).map(workload::forewarning));
            }
            Ok(Preview { name, destination, commit, declared, plan, ledger, failures })
        })
    }

    pub fn destination<'a>(&'a self, app: &'a Application) -> BoxFuture<'a, Result<Destination, Condition>> {
        Box::pin(async move {
            match self.world_of(app).await {
                // Whatever is wrong with its project, we know where such an app's objects are.
                Err(_) if self.around.rules.clusters.resolve(&app.spec.destination).is_ok_and(|it| it.is_own()) => {
                    Ok(Destination::of(&self.world))
                }
                world => Ok(Destination::of(&world?)),
            }
        })
    }

    async fn world_of(&self, app: &Application) -> Result<World, Condition> {
        if kind_of(app).is_some() {
            return self.world_of_flux(app).await;
        }
        let mandate = self.around.admit(app)?;
        let keyring = self.around.rules.keyring(&mandate);
        Ok(self.fleet.reach(&mandate.cluster).await?.within(mandate, keyring))
    }

    async fn open_ledger(&self, world: &World, app: &Application) -> Result<Ledger, Condition> {
        let failed = |error: &dyn std::fmt::Display| {
            ConditionKind::LedgerError.saying(format!("the app's ledger cannot be had: {error}"))
        };
        let mut ledger = match self.ledger(app).map_err(|damage| failed(damage))? {
            Some(stored) => resumed(world, app, &self.around.settings, stored).await.map_err(|error| failed(&error))?,
            None => evidence(world, app, &self.around.settings).await.map_err(|error| failed(&error))?,
        };
        ledger.face(world.cluster());
        ledger.remember_marks(slots_in_force(&self.around.settings));
        Ok(ledger)
    }

    async fn render(
        &self,
        app: &Application,
        proposal: Proposal<'_>,
        earlier_marks: &BTreeSet<Slot>,
    ) -> Result<Target, Condition> {
        if let Some(kind) = kind_of(app) {
            return self.render_flux(app, kind, proposal).await;
        }
        let origins = match proposal {
            Proposal::Rollback(edition) => Origins::named_by(edition, app)?,
            _ => Origins::of(app)?,
        };
        let (world, as_of) = (&self.world_of(app).await?, self.opened);
        let (asked, reading) = match proposal {
            Proposal::Current => (Vec::new(), Reading::Remote(Cache::Use)),
            Proposal::Revision(revision) => (origins.split(revision), Reading::Remote(Cache::Use)),
            Proposal::Rollback(edition) => (edition.all_revisions().to_vec(), Reading::Remote(Cache::Use)),
            Proposal::Folder(root) => (vec![WORKING_COPY.to_owned()], Reading::Folder(root)),
        };
        let aim = Aim::resolve(world, origins, &asked, app.options(), as_of).await?;
        let inputs = Inputs { world, app, settings: &self.around.settings, earlier_marks, as_of };
        Target::build(&inputs, &aim, reading).await
    }

    /// Hears the other apps of the repository. Those on the same branch would get the proposal too.
    async fn hear_siblings(&self, app: &Application, aim: &Aim, proposal: Proposal<'_>) {
        let hear = async |other: &Application, revision: &str, (origin, commit): (&Origin, &String)| {
            let moves_along = revision == origin.revision;
            let proposal = match proposal {
                Proposal::Revision(_) if moves_along => Proposal::Revision(commit),
                Proposal::Folder(_) if moves_along && commit == WORKING_COPY => proposal,
                _ => Proposal::Current,
            };
            let compared = other.compared();
            // Its ledger or its status, which are on the board, speak for the commit that it was last compared at.
            let is_known = other.object.text(&["status", "sync", "status"]) != "Unknown"
                && !compared.all_revisions().is_empty()
                && (!moves_along || compared.all_revisions().contains(commit));
            let target = if is_known { None } else { self.render(other, proposal, &BTreeSet::new()).await.ok() };
            self.world.board.update(other.object.uid(), |post| {
                target.iter().for_each(|target| post.declare(&[&target.declared.declaration]));
                let succeeded = is_known || target.is_some();
                let revisions = target.map(|target| target.aim.revisions).unwrap_or_default();
                post.rendered = Some(Render::of(other, Instant::now(), revisions, succeeded));
            });
        };
        let siblings = self
            .apps
            .iter()
            .filter(|other| other.object.uid() != app.object.uid())
            .filter(|other| self.world.board.are_neighbours(app.object.uid(), other.object.uid()))
            .filter_map(|other| {
                aim.pins().filter(|(origin, _)| origin.chart.is_empty()).find_map(|pin| {
                    let source = other.sources().iter().find(|source| same_repository(&source.repo_url, &pin.0.url))?;
                    Some(hear(other, &source.target_revision, pin))
                })
            });
        concurrently(siblings.collect()).await;
    }
}
