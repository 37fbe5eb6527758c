//! Writes the status of a Kustomization or a HelmRelease, when it has changed, and the Events that go with it.

use std::time::Instant;

use jiff::Timestamp;
use wharf_argo::status::{about_plan, event, reasons_held};
use wharf_argo::{Condition, ConditionKind};
use wharf_engine::guard::{Purpose, list};
use wharf_engine::plan::Plan;
use wharf_flux::{Failure, Kind, READY, Report, Truth, condition, kustomization, rival, standing};

use crate::app::{Actor, Fault};
use crate::flux::{in_flux_words, kind_of, resource};

impl Actor {
    /// Adds what follows from the plan, and the conditions, to what `edit` has to say.
    pub(super) async fn report_flux(
        &mut self,
        plan: Option<&Plan>,
        mut conditions: Vec<Condition>,
        edit: impl FnOnce(&mut Report) + Send,
    ) -> Result<(), Fault> {
        let kind = kind_of(&self.app).unwrap_or(Kind::Kustomization);
        if let Some(plan) = plan {
            conditions.extend(self.about_flux_plan(plan));
            self.meter.held(reasons_held(plan).chain(self.held_elsewhere.iter().copied()));
        }
        conditions.extend(self.around.pause_of(&self.app));
        let object = self.app.real();
        let mut report = Report::new(object, Timestamp::now());
        edit(&mut report);
        standing::report(&mut report, &object.key(), plan);
        if self.flux.release.is_behind() && report.get(standing::SYNCED).is_some_and(|it| it.status == Truth::True) {
            report.set(standing::SYNCED, Truth::False, "OutOfSync", "The release is not as the spec asks");
        }
        standing::remark(
            &mut report,
            conditions.iter().map(|it| (it.kind.to_string(), in_flux_words(&it.message, kind))),
        );
        let Some(patch) = report.patch() else { return Ok(()) };

        let before = condition(object, READY);
        self.send_status(kind, &patch).await?;
        let is_news = |now: &wharf_flux::Condition| before.as_ref().is_none_or(|it| it.message != now.message);
        if let Some(ready) = condition(self.app.real(), READY).filter(|it| it.status != Truth::Unknown && is_news(it)) {
            let is_bad = ready.status == Truth::False && ready.reason != "DependencyNotReady";
            self.flux_event(if is_bad { "Warning" } else { "Normal" }, &ready.reason, &ready.message);
        }
        Ok(())
    }

    /// Suspending makes a new generation. What was Ready stays so for those that depend on it, as in Flux.
    pub(super) async fn report_suspension(&mut self, kind: Kind) -> Result<(), Fault> {
        let object = self.app.real();
        let mut report = Report::new(object, Timestamp::now());
        report.answer_request();
        if report.get(READY).is_some_and(|ready| ready.status == Truth::True) {
            report.set_field("observedGeneration", wharf_flux::generation(object));
        }
        let Some(patch) = report.patch() else { return Ok(()) };
        self.send_status(kind, &patch).await
    }

    async fn send_status(&mut self, kind: Kind, patch: &serde_json::Value) -> Result<(), Fault> {
        let (api, object, route) = (self.term.world.api.for_reports(), self.app.real(), resource(kind));
        let answer = api.patch_status(&self.term.permit, &route, object.namespace(), object.name(), patch).await;
        self.take_answer(answer).await
    }

    fn about_flux_plan(&self, plan: &Plan) -> Vec<Condition> {
        let purpose = if self.app.object.is_terminating() { Purpose::AppDeletion } else { Purpose::Prune };
        let mut conditions = about_plan(&self.around.settings.qualified_name(&self.app), plan, purpose);
        for held in conditions.iter_mut().filter(|it| it.kind == ConditionKind::RivalHeldWarning) {
            held.message = held.message.replace(wharf_argo::workload::CURE, rival::CURE);
        }
        let fights = self.fights.ongoing(Timestamp::now()).map(|(key, fight)| match fight.fields.is_empty() {
            true => format!("{key} keeps being deleted or refused, so it is healed less and less often"),
            false => format!(
                "{} of {key} keeps being changed by {}, so it is healed less and less often. Stop that, or do not declare it",
                list(&fight.fields),
                if fight.rivals.is_empty() { "another writer".to_owned() } else { list(&fight.rivals) },
            ),
        });
        conditions.extend(ConditionKind::FightWarning.each(fights));
        conditions
    }

    /// For an app that cannot be compared at all.
    pub(in crate::app) async fn refuse(&mut self, failure: &Failure) -> Result<(), Fault> {
        self.retry_after(failure);
        self.cluster_retry.set(false, Instant::now());
        self.report_flux(None, Vec::new(), |report| report.fail(failure)).await
    }

    /// Brings the next round forward, by less after each round that has failed.
    pub(super) fn retry_after(&mut self, failure: &Failure) {
        let (count, last) = &mut self.flux.failures;
        // A dependency that becomes ready wakes the app.
        if failure.is_final || failure.reason == "DependencyNotReady" || *last == self.flux.round {
            return;
        }
        (*count, *last) = (count.saturating_add(1), self.flux.round);
        let pause = kustomization::pause_after(self.app.real(), *count);
        let at = Instant::now() + pause;
        self.wake_in(pause);
        self.flux.next_round = Some(self.flux.next_round.map_or(at, |next| next.min(at)));
    }

    pub(super) fn flux_event(&self, severity: &str, reason: &str, message: &str) {
        self.term.events.try_send(event(self.app.real(), severity, reason, message, Timestamp::now())).ok();
    }
}
