//! One set's task: sleeps until something changes, makes one pass, and sleeps again.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::watch as signal;
use tokio::time::{sleep, sleep_until};
use wharf_appset::rival::Overrides;
use wharf_appset::{ApplicationSet, Failure, Member, Terms, Wanted};
use wharf_argo::control::CONTROLLER;
use wharf_cluster::{Error, lock};
use wharf_manifest::Object;

use super::Lead;
use super::asking::Asker;
use super::families::{Inbox, Members};
use super::polls::Polls;
use super::rival::{Sighting, Trace};
use crate::backoff::Backoff;
use crate::inspector::Proposal;
use crate::surroundings::Surroundings;

/// How long news of its apps is gathered. It also lets `argocd app delete --cascade=false` delete an app before we
/// put its finalizer back.
const GATHERING: Duration = Duration::from_millis(300);
const GATHERING_PER_APP: Duration = Duration::from_millis(2);
const LONGEST_GATHERING: Duration = Duration::from_secs(10);
const DEFAULT_POLL: Duration = Duration::from_mins(3);

pub(super) struct Keeper {
    pub lead: Arc<Lead>,
    pub inbox: Arc<Inbox>,
    pub set: Arc<ApplicationSet>,
    pub around: Arc<Surroundings>,
    surroundings: signal::Receiver<Arc<Surroundings>>,
    rival: signal::Receiver<Option<Sighting>>,
    overrides: Vec<Overrides>,
    trace: Trace,
    pub polls: Polls,
    /// None if it is to be generated again.
    pub generated: Option<Result<Arc<(Terms, Wanted)>, Failure>>,
    /// By name: the digest that an app had when it was last dealt with, if it existed, and what came of that.
    pub verdicts: HashMap<String, (Option<u64>, Result<(), Failure>)>,
    /// What our own writes have returned, until the watch brings it.
    written: Members,
    /// By name: the revisions at which the rollout last asked an app to refresh.
    pub refreshed: HashMap<String, Vec<String>>,
    /// When the next pass is due.
    alarm: Option<Instant>,
    pub source_retry: Backoff,
    pub write_retry: Backoff,
    /// For a write that another overtook.
    pub race_retry: Backoff,
}

impl Keeper {
    pub fn new(lead: Arc<Lead>, inbox: Arc<Inbox>, set: Object, arrived: Instant) -> Self {
        let (set, surroundings) = (ApplicationSet::new(set), lead.term.surroundings.clone());
        let around = surroundings.borrow().clone();
        Self {
            trace: Trace::new(&set),
            set: Arc::new(set),
            rival: lead.rival.subscribe(),
            overrides: Vec::new(),
            polls: Polls::new(arrived),
            generated: None,
            verdicts: HashMap::new(),
            written: Members::new(),
            refreshed: HashMap::new(),
            alarm: Some(arrived),
            source_retry: Backoff::new(Duration::from_secs(3), DEFAULT_POLL),
            write_retry: Backoff::new(Duration::from_secs(1), DEFAULT_POLL),
            race_retry: Backoff::new(Duration::from_millis(100), Duration::from_secs(10)),
            lead,
            inbox,
            around,
            surroundings,
        }
    }

    /// A panic costs its set what it had generated, and nothing else.
    pub async fn keep_running(mut self) {
        let stop = self.lead.term.stop.clone();
        while AssertUnwindSafe(stop.run_until_cancelled(self.work())).catch_unwind().await.is_err() {
            tracing::error!("the set's task panicked, and will start again");
            self.start_over();
            sleep(Duration::from_secs(30)).await;
        }
    }

    async fn work(&mut self) {
        let mut was_aside = false;
        loop {
            self.read_news();
            let (rival, traced) = (self.read_rival(), self.trace.active_until());
            let is_assigned = self.set.object.annotation(CONTROLLER).is_some_and(|it| it != "wharfinger");
            let is_aside = rival == Some(true) || traced.is_some() || is_assigned;
            if std::mem::replace(&mut was_aside, is_aside) {
                self.start_over();
            }
            let is_ours = !is_aside && rival.is_some();
            let due = if is_ours { Box::pin(self.act()).await } else { traced };
            *lock(&self.inbox.summary) = is_ours.then(|| self.set.summary());
            Arc::get_mut(&mut self.set).into_iter().for_each(|set| set.object.rest());
            tokio::select! {
                () = self.inbox.bell.notified() => {}
                Ok(()) = self.surroundings.changed() => {}
                Ok(()) = self.rival.changed() => {}
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {}
            }
        }
    }

    /// Whether it runs, once that is known.
    fn read_rival(&mut self) -> Option<bool> {
        let Sighting { is_running, overrides } = self.rival.borrow_and_update().clone()?;
        if overrides != self.overrides {
            self.overrides = overrides;
            self.regenerate();
        }
        Some(is_running)
    }

    /// Does what is due, and says when the next thing is.
    async fn act(&mut self) -> Option<Instant> {
        self.read_clock().await;
        if self.alarm.take_if(|alarm| *alarm <= Instant::now()).is_some() {
            self.pass().await;
        }
        self.schedule_polls();
        let retries = [&self.source_retry, &self.write_retry, &self.race_retry].map(Backoff::due);
        retries.into_iter().chain([self.alarm, self.polls.due()]).flatten().min()
    }

    fn start_over(&mut self) {
        self.polls.freshen(Instant::now());
        self.regenerate();
    }

    fn regenerate(&mut self) {
        self.generated = None;
        self.wake_in(Duration::ZERO);
    }

    fn read_news(&mut self) {
        let news = self.inbox.take();
        if let Some((object, arrived)) = news.set.filter(|(object, _)| is_newer(object, &self.set.object)) {
            let set = ApplicationSet::new(object);
            self.trace.see(&set, self.rival.borrow().as_ref().is_none_or(|it| it.is_running));
            if set.wants_refresh() || (&set.spec, &set.fault) != (&self.set.spec, &self.set.fault) {
                self.polls.freshen(arrived);
                self.generated = None;
            }
            self.set = Arc::new(set);
            self.wake_in(Duration::ZERO);
        }
        news.pushes.into_iter().for_each(|(feed, at)| self.polls.push(feed, at));
        if news.of_loss {
            self.written.clear();
            self.verdicts.retain(|_, (digest, _)| digest.is_some());
        }
        if news.of_apps || news.of_loss {
            let count = u32::try_from(self.verdicts.len()).unwrap_or(u32::MAX);
            self.wake_in((GATHERING + GATHERING_PER_APP * count).min(LONGEST_GATHERING));
        }
        let around = self.surroundings.borrow_and_update().clone();
        if !Arc::ptr_eq(&around, &self.around) {
            if around.rules != self.around.rules || around.sets != self.around.sets {
                self.generated = None;
            }
            self.around = around;
            self.wake_in(Duration::ZERO);
        }
    }

    async fn read_clock(&mut self) {
        let now = Instant::now();
        if self.source_retry.take_due(now) {
            self.polls.freshen_git(now);
            self.regenerate();
        }
        if self.race_retry.take_due(now) {
            self.wake_in(Duration::ZERO);
        }
        if self.write_retry.take_due(now) {
            self.verdicts.retain(|_, (_, verdict)| verdict.is_ok());
            self.wake_in(Duration::ZERO);
        }
        let (lead, around, set) = (self.lead.clone(), self.around.clone(), self.set.clone());
        if self.generated.is_some() && self.polls.have_news(&lead.asker(&around, &set)).await {
            self.regenerate();
        }
    }

    fn schedule_polls(&mut self) {
        let (term, around) = (&self.lead.term, &self.around);
        let of_apps = Some(around.settings.poll_interval).filter(|interval| !interval.is_zero());
        let interval = around.sets.poll_interval.or(term.config.poll_interval).or(of_apps);
        self.polls.schedule(interval.unwrap_or(DEFAULT_POLL), term.began);
    }

    /// Generates the apps, unless that is done.
    pub async fn generation(&mut self) -> Result<Arc<(Terms, Wanted)>, Failure> {
        if let Some(generated) = &self.generated {
            return generated.clone();
        }
        let (lead, around, set) = (self.lead.clone(), self.around.clone(), self.set.clone());
        // A push may come while the generators are being asked.
        lock(&self.inbox.feeds).extend(set.feeds());
        self.polls.begin();
        let generated = match self.terms() {
            Ok(terms) => {
                lead.asker(&around, &set).wanted(&terms, &mut self.polls).await.map(|it| Arc::new((terms, it)))
            }
            Err(failure) => Err(failure),
        };
        *lock(&self.inbox.feeds) = self.polls.feeds();
        self.source_retry.set(self.polls.is_troubled(), Instant::now());
        self.verdicts.clear();
        self.generated.insert(generated).clone()
    }

    pub fn terms(&self) -> Result<Terms, Failure> {
        let objection = self.overrides.iter().find_map(|it| it.objection(&self.set, &self.around.sets));
        let terms = objection.map_or_else(|| Terms::of(&self.set, &self.around.sets, &self.around.rules), Err);
        terms.map_err(|fault| wharf_appset::Reason::Generator.saying(fault))
    }

    /// Its apps, as the watch and our own writes know them.
    pub fn members(&mut self) -> Members {
        let mut members = self.lead.term.families.members(&self.set.object);
        self.written.retain(|name, ours| members.get(name).is_none_or(|seen| ours.is_newer_than(seen)));
        members.extend(self.written.clone());
        members
    }

    pub fn remember(&mut self, app: &Object) -> Arc<Member> {
        let member = Arc::new(Member::of(app));
        self.written.insert(member.name().to_owned(), member.clone());
        member
    }

    /// Takes in the answer to a conditional write of the set. False if a newer version is on its way.
    pub fn take_answer(&mut self, answer: Result<Object, Error>) -> Result<bool, Error> {
        match answer {
            Ok(object) => self.set = Arc::new(ApplicationSet::new(object)),
            Err(error) if matches!(error.code(), Some(404 | 409)) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    pub fn wake_in(&mut self, pause: Duration) {
        let at = Instant::now() + pause;
        self.alarm = Some(self.alarm.map_or(at, |alarm| alarm.min(at)));
    }

    pub fn announce(&self, reason: &str, message: &str) {
        tracing::info!("{message}");
        let event = wharf_argo::status::event(&self.set.object, "Normal", reason, message, Timestamp::now());
        self.lead.term.events.try_send(event).ok();
    }
}

impl Lead {
    pub(super) fn asker<'a>(&'a self, around: &'a Arc<Surroundings>, set: &'a Arc<ApplicationSet>) -> Asker<'a> {
        let world = &self.term.world;
        Asker {
            api: &world.api,
            sources: &world.sources,
            around,
            census: &self.census,
            set,
            proposal: Proposal::Current,
            vouched: None,
        }
    }
}

fn is_newer(one: &Object, other: &Object) -> bool {
    let version = |object: &Object| object.resource_version().parse::<u128>().ok();
    match version(one).zip(version(other)) {
        Some((one, other)) => one > other,
        None => one.resource_version() != other.resource_version(),
    }
}
