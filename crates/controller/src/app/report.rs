//! Writes an app's status, when it has changed, and the Events that go with it.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use wharf_argo::control::Runner;
use wharf_argo::operation::Phase;
use wharf_argo::status::{self, Compared, Update};
use wharf_argo::{Application, Condition, ConditionKind};
use wharf_cluster::Error;
use wharf_flux::Failure;
use wharf_manifest::Object;

use super::{Actor, Fault};
use crate::board::Render;
use crate::flux::{app_of, kind_of, route_of};

impl Actor {
    pub(super) async fn report(
        &mut self,
        compared: Option<Compared<'_>>,
        mut conditions: Vec<Condition>,
    ) -> Result<(), Fault> {
        if self.app.stands_for.is_some() {
            let reasons: Vec<String> = conditions.into_iter().map(|it| it.message).collect();
            return Box::pin(self.refuse(&Failure::new("ReconciliationFailed", reasons.join("; ")))).await;
        }
        conditions.extend(self.around.conditions_for(&self.app));
        if let Some(compared) = &compared {
            self.meter.held(status::reasons_held(compared.plan).chain(self.held_elsewhere.iter().copied()));
        }
        let operation = self.ended.as_ref().or(self.run.as_ref().map(|run| &run.state));
        let update = Update {
            home: &self.term.config.namespace,
            compared,
            conditions,
            operation,
            refreshed: self.refreshed.is_some(),
        };
        if let Some(patch) = status::patch(&self.app, &update, Timestamp::now()) {
            self.send(&patch).await?;
        }
        self.refreshed = None;
        if let Some(ended) = self.ended.take() {
            self.meter.synced(&ended);
            // What came in during the sync, and what it left undone, is decided on once its end is on record.
            self.wake_in(Duration::ZERO);
        }
        Ok(())
    }

    /// For an app that cannot be compared at all. A sync that is asked of it ends at once, with the reason.
    pub(super) async fn report_blocked(&mut self, reason: Condition) -> Result<(), Fault> {
        self.follow_operation(&Err(reason.clone()));
        self.end(Phase::Error, reason.message.clone());
        self.publish(Some(Render::of(&self.app, self.follower.as_of(), Vec::new(), false)));
        self.cluster_retry.set(reason.kind == ConditionKind::LedgerError, Instant::now());
        self.report(None, vec![reason]).await?;
        self.let_go_of_hooks().await
    }

    /// A sync that has begun outlasts a cluster that is away, so that its hooks are not run again.
    pub(super) async fn report_unreachable(&mut self, reason: Condition) -> Result<(), Fault> {
        let has_begun = self.app.operation_state().is_some_and(|state| state.phase == Phase::Running);
        let reported =
            if has_begun { self.report(None, vec![reason]).await } else { self.report_blocked(reason).await };
        self.cluster_retry.set(true, Instant::now());
        reported
    }

    pub async fn report_panic(&mut self) {
        let condition = ConditionKind::UnknownError
            .saying("the controller failed on this app, and will try again. Its log has the details");
        if self.runner() == Runner::Us && self.term.crew.shares().is_here(self.app.object.uid()) {
            self.report(None, vec![condition]).await.ok();
        }
    }

    /// Patches the app. The patch must name the version that it is for.
    pub(super) async fn send(&mut self, patch: &Value) -> Result<(), Fault> {
        let (api, object, route) = (self.term.world.api.for_reports(), self.app.real(), route_of(kind_of(&self.app)));
        let answer = api.patch(&self.term.permit, &route, object.namespace(), object.name(), patch).await;
        self.take_answer(answer).await
    }

    pub(super) async fn take_answer(&mut self, answer: Result<Object, Error>) -> Result<(), Fault> {
        match answer {
            Ok(patched) => {
                let patched = app_of(kind_of(&self.app), patched);
                let before = std::mem::replace(&mut self.app, patched);
                self.show();
                if before.stands_for.is_none() {
                    for event in status::events(&before, &self.app, Timestamp::now()) {
                        self.term.events.try_send(event).ok();
                    }
                }
                Ok(())
            }
            Err(error) if error.code() == Some(409) => {
                if let Some(live) = self.read_app().await? {
                    (self.app, self.arrived, self.is_shown) = (live, Instant::now(), false);
                }
                Err(Fault::Overtaken)
            }
            Err(error) if error.code() == Some(404) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Live. None if this very app is gone.
    pub(super) async fn read_app(&self) -> Result<Option<Application>, Error> {
        let (object, kind) = (self.app.real(), kind_of(&self.app));
        let live = self.term.world.api.for_reports().get(&route_of(kind), object.namespace(), object.name()).await?;
        Ok(live.filter(|live| live.uid() == object.uid()).map(|live| app_of(kind, live)))
    }
}
