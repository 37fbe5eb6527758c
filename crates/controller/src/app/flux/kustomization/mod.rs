//! A Kustomization's pass: render, sync, check the health, and report.

mod attempt;
mod render;

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use wharf_cluster::Urgency;
use wharf_engine::plan::Plan;
use wharf_flux::inventory::Inventory;
use wharf_flux::kustomization::{Spec, digest_of, record};
use wharf_flux::{Artifact, Failure, Report, Truth};

use self::attempt::{Attempt, Outcome};
use self::render::{Footing, Tried};
use crate::app::{Actor, Fault};
use crate::survey::Survey;
use crate::target::Target;

const HEALTHY: &str = "Healthy";
const SUCCEEDED: &str = "ReconciliationSucceeded";
const ORIGIN: &str = "org.opencontainers.image.revision";

#[derive(Default)]
pub struct State {
    footing: Option<Box<Footing>>,
    tried: Option<Tried>,
    attempt: Option<Box<Attempt>>,
}

impl State {
    pub fn is_waiting(&self) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.is_under_way())
    }
}

impl Actor {
    pub(super) async fn run_kustomization(&mut self) -> Result<(), Fault> {
        let ready = async {
            let (spec, source, artifact) = self.source_of_kustomization().await?;
            self.check_dependencies(Some(&artifact.revision)).await?;
            Ok((spec, source, artifact))
        };
        let (spec, source, artifact) = match ready.await {
            Ok(ready) => ready,
            Err(failure) => return self.give_up(&failure, None).await,
        };
        match self.render_artifact(&spec, &source, &artifact).await {
            Ok(target) if self.urgency == Urgency::Pressing || self.has_looked => {
                Urgency::Pressing.scope(Box::pin(self.deploy(&spec, &artifact, target))).await
            }
            Ok(target) => {
                let _place = self.world.pace.place().await;
                Box::pin(self.deploy(&spec, &artifact, target)).await
            }
            Err(failure) => self.give_up(&failure, Some(&artifact.revision)).await,
        }
    }

    async fn give_up(&mut self, failure: &Failure, attempted: Option<&str>) -> Result<(), Fault> {
        self.flux.kustomization.attempt = None;
        self.retry_after(failure);
        self.cluster_retry.set(false, Instant::now());
        let say = |report: &mut Report| {
            attempted.into_iter().for_each(|revision| report.set_field("lastAttemptedRevision", revision));
            report.fail(failure);
        };
        self.report_flux(None, Vec::new(), say).await
    }

    async fn deploy(&mut self, spec: &Spec, artifact: &Artifact, target: Arc<Target>) -> Result<(), Fault> {
        let mut plan = self.compare_kustomization(spec, &target).await;
        if plan.items.iter().any(|item| !item.is_declared()) {
            match self.is_newest(artifact).await {
                Ok(true) => {}
                Ok(false) => return Err(Fault::Overtaken),
                Err(failure) => return self.give_up(&failure, None).await,
            }
        }
        let digest = digest_of(&target.declared.declaration);
        let outcome = match self.is_paused() {
            true => Outcome::Paused,
            false => self.attempt(spec, &target, &digest, &mut plan).await?,
        };
        let mut conditions = target.declared.conditions.clone();
        if !matches!(outcome, Outcome::Syncing(_)) {
            conditions.extend(self.tend_abandoned().await?);
        }
        self.has_looked = true;
        self.books.settle(&self.term).await?;
        let is_busy = matches!(outcome, Outcome::Syncing(_));
        let is_troubled = !matches!(outcome, Outcome::Failed(_)) && Survey::is_troubled(&plan, spec.prune);
        self.cluster_retry.set(is_busy || is_troubled, Instant::now());
        match &outcome {
            Outcome::Failed(failure) => self.retry_after(failure),
            Outcome::Applied { .. } => self.flux.failures.0 = 0,
            _ => {}
        }

        let inventory = Inventory::of(&plan, &self.books.ledger, &|key| self.world.version_of(key));
        let took = self.flux.kustomization.attempt.as_ref().map(|attempt| attempt.age()).unwrap_or_default();
        let say = |report: &mut Report| {
            report.set_field("inventory", json!(inventory));
            report.set_field("lastAttemptedRevision", artifact.revision.as_str());
            if let Some(reason) = tell(report, &outcome, artifact) {
                record(report, &digest, reason, &artifact.revision, took);
            }
        };
        self.report_flux(Some(&plan), conditions, say).await
    }

    async fn compare_kustomization(&mut self, spec: &Spec, target: &Target) -> Plan {
        let (goal, ledger) = (target.goal(&self.app, &self.around), &mut self.books.ledger);
        self.current.survey.plan_letting_go(&self.world, &goal, ledger, spec.prune).await
    }
}

/// Gives the reason for the history, if the attempt has ended.
fn tell(report: &mut Report, outcome: &Outcome, artifact: &Artifact) -> Option<&'static str> {
    let revision = artifact.revision.as_str();
    match outcome {
        Outcome::Paused => report.answer_request(),
        Outcome::Syncing(wait) => report.progress(&format!("Applying revision {revision}: {wait}")),
        Outcome::Checking(unready) => {
            let message = format!("Running health checks for revision {revision}: waiting for {unready}");
            report.progress(&message);
            report.set(HEALTHY, Truth::Unknown, "Progressing", &message);
        }
        Outcome::Unhealthy(failure) | Outcome::Failed(failure) => {
            if matches!(outcome, Outcome::Unhealthy(_)) {
                report.set(HEALTHY, Truth::False, failure.reason, &failure.message);
            }
            report.fail(failure);
            return Some(failure.reason);
        }
        Outcome::Applied { is_checked } => {
            match is_checked {
                true => report.set(HEALTHY, Truth::True, "Succeeded", "Health check passed"),
                false => report.remove(HEALTHY),
            }
            report.set_field("lastAppliedRevision", revision);
            report.set_field("lastAppliedOriginRevision", json!(artifact.metadata.get(ORIGIN)));
            report.succeed(SUCCEEDED, &format!("Applied revision: {revision}"));
            return Some(SUCCEEDED);
        }
    }
    None
}
