//! One app's task: sleeps until something changes, makes one pass, and sleeps again.

mod abandoned;
mod aside;
mod books;
mod deletion;
mod destination;
mod drive;
mod farewell;
mod flux;
mod follower;
mod gates;
mod hooks;
mod in_flight;
mod operation;
mod pace;
mod pass;
mod poll;
mod premises;
mod report;
mod view;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use wharf_argo::control::{Runner, runner};
use wharf_argo::metrics::Summary;
use wharf_argo::operation::OperationState;
use wharf_argo::rival::Rival;
use wharf_argo::{Application, Condition};
use wharf_cluster::{Error, Permit, Shelf, Urgency};
use wharf_engine::fights::Fights;
use wharf_manifest::Object;

use self::abandoned::Abandoned;
use self::aside::Aside;
use self::books::Books;
use self::deletion::Deletion;
use self::farewell::Farewell;
use self::follower::Follower;
pub use self::follower::next_tick;
pub use self::hooks::let_go_of_hooks;
use self::operation::Run;
pub use self::pace::Pace;
use self::view::View;
use crate::Config;
use crate::backoff::Backoff;
use crate::crew::Crew;
use crate::fleet::Fleet;
use crate::flux::Flux;
use crate::mailbox::Mailbox;
use crate::monitor::{Meter, Meters};
use crate::sets::Families;
use crate::surroundings::Surroundings;
use crate::survey::HookSurvey;
use crate::world::World;

/// What all apps share while this process holds a Lease.
pub struct Term {
    /// The controller's own cluster, which has the apps and the ledgers.
    pub world: Arc<World>,
    pub fleet: Fleet,
    pub crew: Crew,
    pub permit: Permit,
    pub config: Config,
    pub surroundings: watch::Receiver<Arc<Surroundings>>,
    pub events: mpsc::Sender<Object>,
    pub stop: CancellationToken,
    pub began: Instant,
    pub meters: Meters,
    pub families: Arc<Families>,
    pub flux: Flux,
}

impl Term {
    pub fn runner(&self, app: &Application) -> Runner {
        match &app.stands_for {
            Some(object) if self.flux.rival_of(object).is_some() => Runner::Other,
            Some(_) => Runner::Us,
            None => runner(app, self.config.mode),
        }
    }
}

/// Why a pass ended early.
#[derive(Debug, thiserror::Error)]
enum Fault {
    /// The next pass can start at once.
    #[error("what it was working from has changed")]
    Overtaken,
    #[error(transparent)]
    Api(#[from] Error),
    /// Something that the status must say.
    #[error(transparent)]
    Blocked(Condition),
}

pub struct Actor {
    term: Arc<Term>,
    mailbox: Arc<Mailbox>,
    meter: Arc<Meter>,
    app: Application,
    /// When that version of the app arrived.
    arrived: Instant,
    around: Arc<Surroundings>,
    /// The app's destination.
    world: Arc<World>,
    books: Books,
    follower: Follower,
    /// Of the app's own revision and options.
    current: View,
    /// Of a sync's, while they differ.
    pinned: Option<View>,
    run: Option<Run>,
    /// A sync that has ended, and that the status does not show yet.
    ended: Option<OperationState>,
    deletion: Option<Deletion>,
    abandoned: Abandoned,
    /// Why what is in those clusters is held.
    held_elsewhere: Vec<&'static str>,
    farewell: Farewell,
    hooks: HookSurvey,
    fights: Fights,
    rival: Rival,
    /// Of use only to a Kustomization or a HelmRelease.
    flux: flux::State,
    /// The refresh annotation of this version of the app has been acted on.
    refreshed: Option<String>,
    /// Another app waits for this one's render.
    asked: bool,
    /// Another app waits for its replica to reach that render.
    is_awaited: bool,
    /// While another replica runs the app.
    aside: Option<Aside>,
    /// It has been compared, so that news of an object is news of a drift.
    has_looked: bool,
    /// The last pass found it Synced, with nothing to say or to wait for.
    is_calm: bool,
    /// Of the work that is due.
    urgency: Urgency,
    /// The metrics know this version of the app, and these settings.
    is_shown: bool,
    alarm: Option<Instant>,
    cluster_retry: Backoff,
    source_retry: Backoff,
}

impl Actor {
    /// Without a shelf, it is loaded.
    pub fn new(
        term: Arc<Term>,
        mailbox: Arc<Mailbox>,
        meter: Arc<Meter>,
        app: Application,
        shelf: Option<Shelf>,
        arrived: Instant,
    ) -> Self {
        let around = term.surroundings.borrow().clone();
        Self {
            books: Books::new(&term.world, app.id(), shelf),
            world: term.world.clone(),
            follower: Follower::new(arrived),
            current: View::default(),
            pinned: None,
            run: None,
            ended: None,
            deletion: None,
            abandoned: Abandoned::new(),
            held_elsewhere: Vec::new(),
            farewell: Farewell::default(),
            hooks: HookSurvey::default(),
            fights: Fights::default(),
            rival: Rival::default(),
            flux: flux::State::default(),
            refreshed: None,
            asked: false,
            is_awaited: false,
            aside: None,
            has_looked: false,
            is_calm: false,
            urgency: Urgency::Bulk,
            is_shown: false,
            alarm: Some(arrived),
            cluster_retry: Backoff::new(Duration::from_millis(500), Duration::from_secs(20)),
            source_retry: Backoff::new(Duration::from_secs(3), Duration::from_secs(120)),
            term,
            mailbox,
            meter,
            app,
            arrived,
            around,
        }
    }

    pub fn into_app(self) -> Application {
        self.app
    }

    pub async fn run(&mut self) {
        let stop = self.term.stop.clone();
        stop.run_until_cancelled(self.work()).await;
        // The digests spare the next process a dry run of each object.
        if self.runner() == Runner::Us {
            Box::pin(self.books.flush(&self.term)).await.ok();
        }
    }

    async fn work(&mut self) {
        let mut overtaken = 0;
        loop {
            while !self.has_work().await {
                self.rest();
                let timers = [
                    self.alarm,
                    self.cluster_retry.due(),
                    self.source_retry.due(),
                    self.follower.next_poll(),
                    self.books.due(),
                ];
                match timers.into_iter().flatten().min() {
                    Some(due) => drop(tokio::time::timeout_at(due.into(), self.mailbox.rung()).await),
                    None => self.mailbox.rung().await,
                }
            }
            (self.alarm, self.is_calm) = (None, false);
            let began = Instant::now();
            if !self.is_shown {
                self.show();
            }
            self.meter.begin(began);
            if is_requested(&self.app) {
                self.urgency = Urgency::Pressing;
            }
            let outcome = match self.urgency.scope(Box::pin(self.pass())).await {
                Err(Fault::Blocked(condition)) if self.aside.is_none() => {
                    Box::pin(self.report_blocked(condition)).await
                }
                outcome => outcome,
            };
            if !matches!(outcome, Err(Fault::Overtaken)) && self.run.is_none() {
                self.urgency = Urgency::Bulk;
            }
            self.meter.end(began, outcome.is_ok());
            overtaken = if matches!(outcome, Err(Fault::Overtaken)) { overtaken + 1 } else { 0 };
            match outcome {
                Ok(()) => self.draw_breath().await,
                Err(Fault::Overtaken) => self.wake_in(Duration::from_millis(20) * (overtaken - 1).min(100)),
                Err(fault) => {
                    tracing::warn!(%fault, "the pass was cut short");
                    self.cluster_retry.set(true, Instant::now());
                }
            }
        }
    }

    /// Whether there is news.
    fn read_mail(&mut self) -> bool {
        let mail = self.mailbox.take();
        let mut news = mail.nudged || !mail.changed.is_empty() || mail.ledger_version.is_some();
        if self.has_looked && !mail.changed.is_empty() {
            self.urgency = Urgency::Pressing;
        }
        mail.ledger_version.into_iter().for_each(|version| self.books.hear_of(version));
        if let Some((app, arrived)) = mail.app.filter(|(app, _)| app.is_newer_than(&self.app)) {
            (self.app, self.arrived, self.is_shown, news) = (app, arrived, false, true);
        }
        if let Some(as_of) = mail.render_as_of {
            self.follower.freshen(as_of);
            (self.asked, news) = (true, true);
        }
        if let Some(as_of) = mail.pushed {
            self.follower.freshen(as_of);
            self.current.forget_failure();
            news = true;
        }
        if mail.is_awaited {
            (self.is_awaited, news) = (true, true);
        }
        let around = self.term.surroundings.borrow().clone();
        self.is_shown &= Arc::ptr_eq(&around, &self.around);
        self.around = around;
        self.views().for_each(|view| view.survey.hint(mail.changed.iter().cloned()));
        mail.since.filter(|_| news).into_iter().for_each(|since| self.meter.begin(since));
        news
    }

    async fn has_work(&mut self) -> bool {
        let has_news = self.read_mail() | self.read_clock();
        if !self.follower.poll(Instant::now()) || (!has_news && Box::pin(self.poll_finds_nothing()).await) {
            return has_news;
        }
        for view in self.views() {
            view.survey.poll();
            view.forget_failure();
        }
        // Git may have taken a while.
        self.read_mail();
        true
    }

    /// Whether anything but a poll is due.
    fn read_clock(&mut self) -> bool {
        let now = Instant::now();
        let (retry_cluster, retry_source) = (self.cluster_retry.take_due(now), self.source_retry.take_due(now));
        if retry_source {
            self.follower.freshen(now);
            self.views().for_each(View::forget_failure);
        }
        if retry_cluster {
            self.views().for_each(|view| view.survey.retry());
        }
        retry_cluster || retry_source || self.books.take_due(now) || self.alarm.is_some_and(|alarm| alarm <= now)
    }

    fn views(&mut self) -> impl Iterator<Item = &mut View> {
        self.pinned.iter_mut().chain([&mut self.current])
    }

    fn runner(&self) -> Runner {
        self.term.runner(&self.app)
    }

    /// Lets the metrics know this version of the app.
    fn show(&mut self) {
        let summary = || {
            let summary = Summary::of(&self.app, &self.around.server_of(&self.app), &self.around.settings);
            if self.app.stands_for.is_some() {
                Summary { mark: self.app.key().to_string(), ..summary }
            } else {
                summary
            }
        };
        self.meter.see((self.runner() == Runner::Us && self.aside.is_none()).then(summary));
        self.is_shown = true;
    }

    /// Parsed JSON is many times its text, and most apps sleep most of the time.
    fn rest(&mut self) {
        self.app.rest();
        self.views().filter_map(|view| Arc::get_mut(view.target.as_mut()?)).for_each(|target| target.declared.rest());
    }

    fn is_paused(&self) -> bool {
        self.around.pause_of(&self.app).is_some()
    }

    fn wake_in(&mut self, pause: Duration) {
        let at = Instant::now() + pause;
        self.alarm = Some(self.alarm.map_or(at, |alarm| alarm.min(at)));
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.wake_in(time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    }
}

/// Whether somebody has asked something of the app.
fn is_requested(app: &Application) -> bool {
    app.operation().is_some() || app.object.is_terminating()
}
