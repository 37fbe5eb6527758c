//! The pass over a Kustomization or a HelmRelease, as far as the two agree.

mod deletion;
mod gates;
mod kustomization;
mod release;
mod report;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use wharf_argo::admission::Mandate;
use wharf_engine::hook::Script;
use wharf_engine::sync::Order;
use wharf_flux::common::interval_of;
use wharf_flux::{Failure, Kind, REQUESTED_AT, Settings, depends, generation, is_suspended, patch_of_finalizer};
use wharf_manifest::ObjectKey;

use super::drive::{Drive, Scene, Stop};
use super::premises::Premises;
use super::{Actor, Fault};
use crate::board::Render;
use crate::flux::{admit, kubeconfig_of, source_of};
use crate::target::Target;

#[derive(Default)]
pub struct State {
    /// It goes up whenever what is not watched is to be read again: at each interval and retry, on a request, and when
    /// the spec, the settings or a ConfigMap or Secret that asks to be watched have changed.
    round: u64,
    cause: Option<Cause>,
    next_round: Option<Instant>,
    /// How many rounds in a row have failed, and the last of them.
    failures: (u32, u64),
    /// With the round in which it was read.
    mandate: Option<(u64, Mandate)>,
    followed: BTreeSet<ObjectKey>,
    kustomization: kustomization::State,
    release: release::State,
}

impl State {
    pub fn is_waiting(&self) -> bool {
        self.kustomization.is_waiting()
    }
}

#[derive(PartialEq)]
struct Cause {
    generation: i64,
    request: Option<String>,
    settings: Settings,
    /// The versions of the ConfigMaps and Secrets.
    inputs: Vec<String>,
}

impl Actor {
    pub(super) async fn pass_for_flux(&mut self, kind: Kind) -> Result<(), Fault> {
        self.begin_round();
        let outcome = self.run_for_flux(kind).await;
        if self.asked && !self.app.object.is_terminating() {
            self.render_for_siblings(kind).await;
        }
        if let Some(at) = self.flux.next_round {
            self.wake_in(at.saturating_duration_since(Instant::now()));
        }
        outcome
    }

    async fn run_for_flux(&mut self, kind: Kind) -> Result<(), Fault> {
        if self.app.object.is_terminating() {
            return Box::pin(self.finalize_for_flux(kind)).await;
        }
        if let Some(patch) = patch_of_finalizer(self.app.real(), true) {
            self.send(&patch).await?;
        }
        if is_suspended(self.app.real()) {
            (self.flux, self.current) = Default::default();
            self.cluster_retry.set(false, Instant::now());
            return self.report_suspension(kind).await;
        }
        if let Err(failure) = self.enter_for_flux().await {
            return self.refuse(&failure).await;
        }
        self.books.open(&self.term, &self.world, &self.app, &self.around.settings).await?;
        match kind {
            Kind::Kustomization => Box::pin(self.run_kustomization()).await,
            _ => Box::pin(self.run_release()).await,
        }
    }

    fn begin_round(&mut self) {
        let (object, now) = (self.app.real(), Instant::now());
        let inputs = self.flux.followed.iter().filter(|key| key.group.is_empty());
        let cause = Cause {
            generation: generation(object),
            request: object.annotation(REQUESTED_AT).map(str::to_owned),
            settings: self.around.flux.clone(),
            inputs: inputs.filter_map(|key| Some(self.term.flux.get(key)?.resource_version().to_owned())).collect(),
        };
        let is_due = self.flux.next_round.is_some_and(|at| at <= now);
        if self.flux.cause.as_ref() == Some(&cause) && !is_due {
            return;
        }
        self.flux.round += 1;
        (self.flux.cause, self.flux.next_round) = (Some(cause), interval_of(object).map(|interval| now + interval));
        self.follower.freshen(now);
        self.current.survey.poll();
    }

    /// Has the app woken by its source, its dependencies, its kubeconfig and `more`. Read them after this.
    fn follow(&mut self, more: impl IntoIterator<Item = ObjectKey>) {
        let object = self.app.real();
        let awaited = depends::dependencies(object).into_iter().map(|(key, _)| key);
        let keys: BTreeSet<_> = awaited.chain([source_of(object)]).chain(kubeconfig_of(object)).chain(more).collect();
        if keys != self.flux.followed {
            self.term.flux.follow(object.uid(), keys.clone(), &self.mailbox);
            self.flux.followed = keys;
        }
    }

    /// Connects to the app's cluster, as its identity.
    async fn enter_for_flux(&mut self) -> Result<(), Failure> {
        if self.flux.followed.is_empty() {
            self.follow([]);
        }
        let round = self.flux.round;
        let mandate = match self.flux.mandate.take().filter(|(read_in, _)| *read_in == round) {
            Some((_, mandate)) => mandate,
            None => admit(&self.term.world.api, &self.around, &self.app).await?,
        };
        self.flux.mandate = Some((round, mandate.clone()));
        let was_linked_to = Arc::downgrade(&self.world.discovery);
        self.enter(mandate).await.map_err(|unreachable| Failure::new("ReconciliationFailed", unreachable))?;
        // Some kubeconfigs get a new token every few minutes, and each makes a new connection.
        if kubeconfig_of(self.app.real()).is_some() && !was_linked_to.ptr_eq(&Arc::downgrade(&self.world.discovery)) {
            self.term.fleet.let_go_of_unused();
        }
        Ok(())
    }

    /// Tells the other apps what this one declares now, though it may be unable to act on that. Whether it could.
    pub(super) async fn render_for_siblings(&mut self, kind: Kind) -> bool {
        self.begin_round();
        if kind == Kind::Kustomization && self.enter_for_flux().await.is_ok() {
            return Box::pin(self.render_kustomization()).await.is_ok();
        }
        // A release declares what Helm has stored, which its ledger knows.
        self.tell_siblings(Vec::new(), kind == Kind::HelmRelease);
        kind == Kind::HelmRelease
    }

    fn tell_siblings(&mut self, revisions: Vec<String>, has_rendered: bool) {
        self.publish(Some(Render::of(&self.app, self.follower.as_of(), revisions, has_rendered)));
        self.asked = false;
    }

    /// Takes a sync towards `target` as far as it can go without waiting.
    async fn drive_flux(&mut self, drive: &mut Drive, order: &Order, target: &Target) -> Result<Stop, Fault> {
        let mut scene = Scene {
            term: &self.term,
            world: &self.world,
            goal: &target.goal(&self.app, &self.around),
            premises: Premises { app: &self.app, around: &self.around, mailbox: &self.mailbox, target: Some(target) },
            books: &mut self.books,
            survey: &mut self.current.survey,
            hooks: &mut self.hooks,
        };
        Box::pin(drive.go(&mut scene, order, &Script::default())).await
    }
}
