//! One source's task: sleeps until its interval is over or something has changed, and reconciles it.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{sleep, sleep_until};
use wharf_cluster::Error;
use wharf_flux::source::{self, Notice, Standing};
use wharf_flux::{Kind, REQUESTED_AT, generation, is_suspended, patch_of_finalizer};
use wharf_manifest::{Object, ObjectKey};
use wharf_source::artifacts::Stored;

use super::fetch::{Outcome, reconcile};
use crate::app::Term;
use crate::backoff::Backoff;
use crate::flux::resource;
use crate::mailbox::Mailbox;

const LONGEST_RETRY: Duration = Duration::from_mins(5);
/// Work that is over sooner is reported only once.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Keeper {
    term: Arc<Term>,
    key: ObjectKey,
    uid: String,
    mailbox: Arc<Mailbox>,
    /// What the status answers.
    answered: Option<Cause>,
    /// The end of the interval.
    due: Option<Instant>,
    fetch_retry: Backoff,
    write_retry: Backoff,
    /// Kept on the disk for as long as it is the source's.
    artifact: Option<Arc<Stored>>,
}

/// All that calls for a reconciliation when it changes.
#[derive(PartialEq)]
struct Cause {
    demand: (i64, Option<String>),
    address: String,
    inputs: Vec<Option<String>>,
}

fn demand_of(source: &Object) -> (i64, Option<String>) {
    (generation(source), source.annotation(REQUESTED_AT).map(str::to_owned))
}

impl Keeper {
    pub fn new(term: Arc<Term>, source: &Object) -> Self {
        let (key, uid, mailbox) = (source.key(), source.uid().to_owned(), Arc::default());
        term.flux.follow(&uid, [key.clone()].into(), &mailbox);
        let [fetch_retry, write_retry] = [1000, 200].map(|ms| Backoff::new(Duration::from_millis(ms), LONGEST_RETRY));
        Self { term, key, uid, mailbox, answered: None, due: None, fetch_retry, write_retry, artifact: None }
    }

    /// A panic costs only its own source.
    pub async fn keep_running(mut self) {
        let stop = self.term.stop.clone();
        while AssertUnwindSafe(stop.run_until_cancelled(self.work())).catch_unwind().await.is_err() {
            tracing::error!("the source's task panicked, and will start again");
            self.answered = None;
            sleep(Duration::from_secs(30)).await;
        }
    }

    async fn work(&mut self) {
        let (timer, mut surroundings) = (self.term.meters.timer(&self.key), self.term.surroundings.clone());
        loop {
            let began = Instant::now();
            self.write_retry.take_due(began);
            let acted = Box::pin(self.act()).await;
            self.write_retry.set(acted.is_err(), Instant::now());
            match acted {
                Ok(true) => timer.observe(began.elapsed().as_secs_f64()),
                Ok(false) => {}
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                Err(error) => tracing::warn!(%error, "cannot write to the source"),
            }
            let due = self.write_retry.due().or([self.due, self.fetch_retry.due()].into_iter().flatten().min());
            tokio::select! {
                () = self.mailbox.rung() => {}
                Ok(()) = surroundings.changed() => {}
                () = sleep_until(due.unwrap_or(began).into()), if due.is_some() => {}
            }
        }
    }

    fn newest(&self) -> Option<Object> {
        self.term.flux.get(&self.key).filter(|source| source.uid() == self.uid)
    }

    /// Whether it has reconciled.
    async fn act(&mut self) -> Result<bool, Error> {
        let Some(mut object) = self.newest() else { return Ok(self.idle()) };
        let is_run = !object.is_terminating() && !source::is_static(&object);
        if let Some(patch) = patch_of_finalizer(&object, is_run) {
            let (api, permit, ObjectKey { namespace, name, .. }) = (&self.term.world.api, &self.term.permit, &self.key);
            object = api.patch(permit, &self.resource(), namespace, name, &patch).await?;
        }
        if !is_run {
            self.hold(None);
            self.write(source::patch_to_static(&object).filter(|_| !object.is_terminating())).await?;
            return Ok(self.idle());
        }
        if is_suspended(&object) {
            return Ok(self.idle());
        }
        let (cause, now) = (self.cause(&object), Instant::now());
        let is_due = self.fetch_retry.take_due(now) | self.due.take_if(|due| *due <= now).is_some();
        if self.answered.as_ref() == Some(&cause) && !is_due {
            return Ok(false);
        }
        self.answered = None;
        let Some(outcome) = self.attempt(&object).await else { return Ok(false) };
        let is_troubled = outcome.as_ref().is_err_and(|failure| !failure.is_final);
        let outcome = outcome.map(|(made, stored)| {
            self.hold(Some(stored));
            made
        });
        // Its other changes since would only make the write fail.
        let is_newer = |it: &Object| version_of(it) > version_of(&object) && demand_of(it) == cause.demand;
        let object = self.newest().filter(is_newer).unwrap_or(object);
        let Standing { patch, notice } = source::report(&object, &outcome, &cause.address, Timestamp::now());
        self.write(patch).await?;
        notice.into_iter().for_each(|notice| self.announce(&object, &notice));
        self.fetch_retry.set(is_troubled, Instant::now());
        self.due = source::interval(&object).and_then(|interval| Instant::now().checked_add(interval));
        self.answered = Some(cause);
        Ok(true)
    }

    fn idle(&mut self) -> bool {
        (self.answered, self.due) = (None, None);
        self.fetch_retry.set(false, Instant::now());
        false
    }

    fn cause(&self, object: &Object) -> Cause {
        let (flux, inputs) = (&self.term.flux, source::inputs(object));
        let keys: BTreeSet<_> = inputs.iter().cloned().chain([self.key.clone()]).collect();
        flux.follow(&self.uid, keys, &self.mailbox);
        let address = self.term.surroundings.borrow().flux.artifact_address.clone();
        Cause {
            demand: demand_of(object),
            address: match self.term.config.artifact_listen {
                _ if !address.is_empty() => address,
                // No Service leads there.
                listen if listen.ip().is_loopback() => listen.to_string(),
                _ => source::default_address(&self.term.config.namespace),
            },
            inputs: inputs.iter().map(|key| flux.get(key).as_ref().map(source::state_of_input)).collect(),
        }
    }

    /// None if the spec has changed meanwhile, so that a wrong address need not be waited for.
    async fn attempt(&self, object: &Object) -> Option<Outcome> {
        let mut work = Box::pin(reconcile(&self.term.world, object, Instant::now()));
        let mut progress = pin!(async {
            sleep(PATIENCE).await;
            self.write(source::patch_to_progress(object, Timestamp::now())).await.ok();
            std::future::pending().await
        });
        let mut was_rung = false;
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break Some(outcome),
                () = &mut progress => {}
                () = self.mailbox.rung() => was_rung = true,
            }
            if self.newest().is_none_or(|it| it.is_terminating() || generation(&it) > generation(object)) {
                break None;
            }
        };
        was_rung.then(|| self.mailbox.nudge());
        outcome
    }

    async fn write(&self, patch: Option<Value>) -> Result<(), Error> {
        let Some(patch) = patch else { return Ok(()) };
        let (api, permit, ObjectKey { namespace, name, .. }) = (&self.term.world.api, &self.term.permit, &self.key);
        api.patch_status(permit, &self.resource(), namespace, name, &patch).await.map(drop)
    }

    fn resource(&self) -> wharf_cluster::Resource {
        resource(Kind::of(&self.key).unwrap_or(Kind::GitRepository))
    }

    fn hold(&mut self, artifact: Option<Arc<Stored>>) {
        let old = std::mem::replace(&mut self.artifact, artifact);
        old.into_iter().for_each(|old| self.term.world.sources.release_artifact(old));
    }

    fn announce(&self, object: &Object, Notice { severity, reason, message }: &Notice) {
        tracing::info!(reason, "{message}");
        self.term.events.try_send(wharf_argo::status::event(object, severity, reason, message, Timestamp::now())).ok();
    }
}

fn version_of(object: &Object) -> Option<u128> {
    object.resource_version().parse().ok()
}
