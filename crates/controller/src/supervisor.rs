//! One term of holding a Lease: loads what is stored, and keeps one task running for each app.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::join_all;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use wharf_argo::Application;
use wharf_argo::admission::AppNamespaces;
use wharf_argo::control::Runner;
use wharf_cluster::{Api, Detail, Error, Event, Permit, Query, Resource, Shelf, Tenure, Urgency, load_digester, watch};
use wharf_engine::ledger::AppId;
use wharf_engine::request::LANDING_TIME;
use wharf_flux::Kind;
use wharf_manifest::Object;

use crate::Config;
use crate::app::{Actor, Term, let_go_of_hooks};
use crate::crew::{Crew, Place};
use crate::fleet::Fleet;
use crate::flux::{self, app_of, route_of};
use crate::mailbox::Mailbox;
use crate::monitor::{Meter, Meters, Monitor, Stage};
use crate::sets::{self, Families};
use crate::surroundings::follow;
use crate::world::{Tools, World, applications};

const RETRY: Duration = Duration::from_secs(2);
const STOP_DEADLINE: Duration = Duration::from_secs(2);
/// Events beyond this many are dropped, rather than let them cost memory or delay anything.
const EVENT_BACKLOG: usize = 4096;

/// From the watch of one kind of app: one of Flux's, or else Application.
pub type News = (Option<Kind>, Event);

/// Returns after `stop`. Dropping the future ends every task that it started.
pub async fn run(tools: &Tools, config: &Config, tenure: &Tenure, monitor: &Monitor, stop: &CancellationToken) {
    while !stop.is_cancelled() {
        run_namespaces(tools, config, tenure, monitor, &stop.child_token()).await;
    }
}

/// Also returns when the settings name other namespaces for apps.
async fn run_namespaces(tools: &Tools, config: &Config, tenure: &Tenure, monitor: &Monitor, stop: &CancellationToken) {
    monitor.reach(Stage::LoadingLedgers);
    let (mut chores, permit) = (JoinSet::new(), tenure.permit());
    let start = futures::future::join(open(tools, config, tenure), follow(&tools.api, &config.namespace, &mut chores));
    let Some(((world, crew, shelves), surroundings)) = stop.run_until_cancelled(start).await else { return };
    world.heed(&surroundings.borrow());
    let (events, backlog) = mpsc::channel(EVENT_BACKLOG);
    chores.spawn(Urgency::Bulk.scope(post_events(tools.api.for_reports(), permit.clone(), backlog)));
    let (sender, mut news) = mpsc::unbounded_channel();
    let namespaces = surroundings.borrow().rules.namespaces.clone();
    let (query, ours) = (Query::whole(namespaces.scope()), namespaces.clone());
    let families = Arc::new(Families::new(config.mode));
    let (of_sets, of_flux) = (families.clone(), sender.clone());
    chores.spawn(watch(tools.api.clone(), applications(), query, move |event| match &event {
        Event::Seen(app) | Event::Gone(app) if !ours.contains(app.namespace()) => {}
        _ => {
            of_sets.see(&event);
            drop(sender.send((None, event)))
        }
    }));

    let world = Arc::new(world);
    let term = Arc::new(Term {
        fleet: Fleet::new(world.clone()),
        world,
        crew,
        permit,
        config: config.clone(),
        surroundings,
        events,
        stop: stop.clone(),
        began: Instant::now(),
        meters: Meters::default(),
        families,
        flux: Default::default(),
    });
    monitor.follow(&term);
    monitor.reach(Stage::ListingApps);
    chores.spawn(pass_on_changes(term.clone(), namespaces));
    chores.spawn(sets::run(term.clone()));
    chores.spawn(flux::run(term.clone(), of_flux));
    let follower = term.clone();
    chores.spawn(async move { follower.crew.follow(&follower.world.board).await });
    let mut supervisor = Supervisor { term, shelves, tasks: HashMap::new(), listings: HashMap::new(), chores };
    while let Some(Some((kind, event))) = stop.run_until_cancelled(news.recv()).await {
        let is_listed = kind.is_none() && matches!(event, Event::Listed);
        supervisor.on(kind, event);
        if is_listed {
            monitor.reach(Stage::Running);
            tenure.set_ready();
        }
    }
    timeout(STOP_DEADLINE, join_all(supervisor.tasks.into_values().map(|task| task.handle))).await.ok();
}

async fn pass_on_changes(term: Arc<Term>, namespaces: AppNamespaces) {
    let (mut surroundings, mut told) = (term.surroundings.clone(), Vec::new());
    loop {
        let rules = surroundings.borrow_and_update().rules.clone();
        if rules.namespaces != namespaces {
            tracing::info!("application.namespaces has changed, so the apps are listed again");
            return term.stop.cancel();
        }
        let warnings = rules.warnings();
        warnings.iter().filter(|warning| !told.contains(*warning)).for_each(|warning| tracing::warn!("{warning}"));
        told = warnings;
        term.fleet.keep(&rules.clusters);
        if surroundings.changed().await.is_err() {
            return;
        }
        term.world.heed(&surroundings.borrow());
        term.world.board.nudge_all();
    }
}

/// All ledgers are loaded before any app acts.
async fn open(tools: &Tools, config: &Config, tenure: &Tenure) -> (World, Crew, BTreeMap<String, Shelf>) {
    let attempt = async || -> Result<_, Error> {
        let digester = load_digester(&tools.api, &tenure.permit(), &config.namespace).await?;
        let world = World::open(tools, &config.namespace, digester, Some(&config.identity)).await?;
        let world = world.in_mode(config.mode).watched();
        let crew = Crew::new(tenure, &world.ledgers);
        let shelves = world.ledgers.load_all().await?;
        shelves.iter().for_each(|(uid, shelf)| world.board.stored(uid, shelf));
        Ok((world, crew, shelves))
    };
    loop {
        match attempt().await {
            Ok(opened) => return opened,
            Err(error) => complain("cannot start", &error),
        }
        sleep(RETRY).await;
    }
}

pub fn complain(what: &str, error: &Error) {
    let cure = matches!(error, Error::Unserved(_)).then_some("install the definitions that `wharf crds` prints");
    tracing::error!(%error, cure, "{what}");
}

async fn post_events(api: Api, permit: Permit, mut backlog: mpsc::Receiver<Object>) {
    while let Some(event) = backlog.recv().await {
        if let Err(error) = api.put(&permit, &Resource::core("Event", "events"), event).await {
            tracing::warn!(%error, "cannot record an Event");
        }
    }
}

struct Task {
    app: AppId,
    mailbox: Arc<Mailbox>,
    handle: AbortOnDropHandle<()>,
}

struct Supervisor {
    term: Arc<Term>,
    /// Those that no task has been given yet.
    shelves: BTreeMap<String, Shelf>,
    /// By the UID of the app.
    tasks: HashMap<String, Task>,
    /// With their UIDs, so that they can rest.
    listings: HashMap<Option<Kind>, Vec<(String, Application)>>,
    chores: JoinSet<()>,
}

impl Supervisor {
    fn on(&mut self, kind: Option<Kind>, event: Event) {
        while self.chores.try_join_next().is_some() {}
        match (event, self.listings.get_mut(&kind)) {
            (Event::Listing, _) => drop(self.listings.insert(kind, Vec::new())),
            (Event::Seen(object), Some(apps)) => {
                let (uid, mut app) = (object.uid().to_owned(), app_of(kind, object));
                app.rest();
                apps.push((uid, app))
            }
            (Event::Seen(object), None) => self.take_in(vec![app_of(kind, object)], Instant::now()),
            (Event::Gone(object), _) => self.retire(object.uid()),
            (Event::Listed, _) => self.listed(kind),
            (Event::Failed(error), _) => complain("cannot watch Applications", &error),
        }
    }

    fn listed(&mut self, kind: Option<Kind>) {
        let Some(apps) = self.listings.remove(&kind) else { return };
        let (present, apps): (HashSet<String>, Vec<Application>) = apps.into_iter().unzip();
        if kind.is_none() || !apps.is_empty() {
            tracing::info!(apps = apps.len(), "listed the {}s", kind.map_or("Application", Kind::name));
        }
        self.take_in(apps, Instant::now());
        let running = self.tasks.iter().map(|(uid, task)| (uid, Some(&task.app)));
        let known = running.chain(self.shelves.iter().map(|(uid, shelf)| (uid, shelf.app.as_ref())));
        let known = known.filter(|(_, app)| app.and_then(|app| place_of(app).0) == kind).map(|(uid, _)| uid);
        for uid in known.filter(|uid| !present.contains(*uid)).cloned().collect::<Vec<_>>() {
            self.retire(&uid);
        }
    }

    /// Every new app is on the board before any of them starts.
    fn take_in(&mut self, apps: Vec<Application>, arrived: Instant) {
        let (mut new, around) = (Vec::new(), self.term.surroundings.borrow().clone());
        let mut places = Vec::new();
        for mut app in apps {
            if let Some(task) = self.tasks.get(app.object.uid()) {
                self.term.world.board.note_spec(&app);
                task.mailbox.send(|mail| mail.app = Some((app, arrived)));
                continue;
            }
            let mailbox = Arc::<Mailbox>::default();
            self.term.world.board.update(app.object.uid(), |post| {
                post.deliver_to(mailbox.clone());
                post.describe(&app, self.term.runner(&app) == Runner::Us, &around);
            });
            self.term.world.board.note_spec(&app);
            let id = app.id();
            places.push((id.uid.clone(), Place::new(&id.namespace, &id.name, around.server_of(&app), mailbox.clone())));
            app.rest();
            new.push((id, app, mailbox));
        }
        if !places.is_empty() {
            self.term.crew.shares().enrol(places);
        }
        for (id, app, mailbox) in new {
            let span = tracing::info_span!("app", app = id.name);
            let shelf = self.shelves.remove(&id.uid).unwrap_or_default();
            let meter = self.term.meters.open(&id, mailbox.clone());
            let task = keep_running(self.term.clone(), mailbox.clone(), meter, app, shelf, arrived);
            let handle = AbortOnDropHandle::new(tokio::spawn(task.instrument(span)));
            self.tasks.insert(id.uid.clone(), Task { app: id, mailbox, handle });
        }
    }

    fn retire(&mut self, uid: &str) {
        let task = self.tasks.remove(uid);
        // Nothing says whose a newer ledger is. It cannot be released, so it is looked at until somebody removes it.
        let nameless = |shelf: &Shelf| shelf.is_newer().then(|| AppId { uid: uid.to_owned(), ..AppId::default() });
        let stored = self.shelves.remove(uid).and_then(|shelf| nameless(&shelf).or(shelf.app));
        let Some(app) = task.as_ref().map(|task| task.app.clone()).or(stored) else { return };
        self.term.meters.close(&app);
        let (term, was_here) = (self.term.clone(), self.term.crew.shares().is_here(uid));
        term.crew.shares().remove(uid);
        self.chores.spawn(async move {
            if let Some(task) = task {
                task.handle.abort();
                task.handle.await.ok();
            }
            term.world.board.update(&app.uid, |post| post.withdraw());
            term.fleet.let_go_of_unused();
            // The second time is for a write of the ledger that was still under way, and for a replica that died.
            for pause in was_here.then_some(Duration::ZERO).into_iter().chain([LANDING_TIME]) {
                sleep(pause).await;
                while let Err(error) = release_if_gone(&term, &app, pause.is_zero()).await {
                    tracing::warn!(app = app.name, uid = app.uid, %error, "cannot release the ledger yet");
                    sleep(5 * RETRY).await;
                }
            }
        });
    }
}

/// The kind of the app's object, if it is Flux's, and its name.
fn place_of(app: &AppId) -> (Option<Kind>, &str) {
    Kind::of_app(&app.name).map_or((None, &app.name), |(kind, name)| (Some(kind), name))
}

/// Only a live read shows that an app is gone.
async fn release_if_gone(term: &Term, app: &AppId, is_first: bool) -> Result<(), Error> {
    let (api, (kind, name)) = (&term.world.api, place_of(app));
    let live = match (api.get(&route_of(kind), &app.namespace, name).await, kind) {
        // A kind that is not served has no objects only if its definition is gone.
        (Err(unserved @ Error::Unserved(_)), Some(kind)) => api
            .get_in(Detail::Metadata, &Resource::definitions(), "", &kind.definition())
            .await?
            .map_or(Ok(None), |_| Err(unserved))?,
        (live, _) => live?,
    };
    if live.is_none_or(|live| live.uid() != app.uid) {
        // A newer release may name its chunks in another way.
        let ledgers = &term.world.ledgers;
        let may_exist = is_first || term.world.board.unknown_holder().is_some() || ledgers.has_head(&app.uid).await?;
        let shelf = if may_exist { ledgers.load(&app.uid).await? } else { Shelf::default() };
        if let Ok(Some(ledger)) = shelf.ledger() {
            let_go_of_hooks(term, ledger, None).await?;
        }
        if !shelf.is_empty() {
            ledgers.release(&term.permit, &app.uid).await?;
            tracing::info!(app = app.name, "the app is gone, and its ledger is released");
        }
        term.world.board.remove(&app.uid);
    }
    Ok(())
}

/// A panic costs its app what it had in memory, and nothing else.
async fn keep_running(
    term: Arc<Term>,
    mailbox: Arc<Mailbox>,
    meter: Arc<Meter>,
    app: Application,
    shelf: Shelf,
    arrived: Instant,
) {
    let mut actor = Actor::new(term.clone(), mailbox.clone(), meter.clone(), app, Some(shelf), arrived);
    while AssertUnwindSafe(actor.run()).catch_unwind().await.is_err() {
        tracing::error!("the app's task panicked, and will start again");
        let app = actor.into_app();
        term.world.board.update(app.object.uid(), |post| post.set_elsewhere(false));
        actor = Actor::new(term.clone(), mailbox.clone(), meter.clone(), app, None, Instant::now());
        Box::pin(actor.report_panic()).await;
        sleep(15 * RETRY).await;
    }
}
