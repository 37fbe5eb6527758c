//! Carries out one action: runs Helm, and answers its proxy meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wharf_flux::inventory::{Entry, id_of};
use wharf_flux::release::{Action, Course, Ending, News, Snapshot, Storage};
use wharf_flux::{Failure, Report};
use wharf_manifest::ObjectKey;
use wharf_source::Secrets;
use wharf_source::release::{Chart, Options, Release, Wait};

use super::answers::Session;
use crate::app::{Actor, Fault};
use crate::flux::health::unready;
use crate::flux::release::{Place, Stored, objects_of, open_helm, state_error};
use crate::world::secrets;

const POLL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub action: Action,
    /// For an install or an upgrade.
    pub chart: Option<&'a Chart>,
    pub secrets: &'a Secrets,
}

/// Why an action has no outcome.
pub enum Setback {
    Failure(Failure),
    Fault(Fault),
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Actor {
    /// Leaves in `stored` what Helm's storage then holds. Also gives the chart's `crds/`, if it has stored the chart.
    pub(super) async fn carry_out(
        &mut self,
        course: &mut Course,
        job: Job<'_>,
        stored: &mut Stored,
    ) -> Result<(News, Option<Vec<Entry>>), Setback> {
        let (action, place, began) = (job.action, Place::of(course), Instant::now());
        let start = match action {
            Action::Rollback(version) => {
                place.revision(&self.world, version).await.map_err(state_error)?.map(|it| it.release.is_server_side)
            }
            _ => stored.release().map(|release| release.is_server_side),
        };
        let options = course.options(action, start);
        let mut session = Session::new(job, place.clone());
        if let Some(release) = stored.installed().filter(|_| course.known().is_none() && action == Action::Upgrade) {
            session.found = objects_of(&self.world, &self.app, release).await.map_err(state_error)?;
        }
        self.books.claim(&self.term).await?;
        self.announce_action(course, action).await?;

        // An install that was refused has left nothing but its Secret.
        if let Some(refused) = stored.latest.take_if(|it| action == Action::Install && it.release.status == "failed") {
            self.world
                .writer
                .delete_named(&self.term.permit, &secrets(), &refused.secret)
                .await
                .map_err(state_error)?;
        }
        let mut outcome = match action {
            Action::Unlock => self.mark_failed(stored, "Release unlocked from a stale pending state").await,
            Action::Remove | Action::Uninstall
                if stored.installed().is_none() && (options.keep_history || stored.latest.is_none()) =>
            {
                self.let_go_of_unasked();
                Ok(())
            }
            _ => Box::pin(self.run_helm(course, &mut session, &options, stored)).await,
        };
        let before = stored.release().map(|release| Snapshot::of(&release.json, ""));
        *stored = place.read(&self.world).await.map_err(state_error)?;
        if outcome.is_ok() && session.has_stored && options.wait != Wait::HooksOnly {
            outcome = self.check_expressions(course, stored, options.timeout).await?;
        }
        let former = match before.as_ref().filter(|_| session.has_stored) {
            Some(before) => place.revision(&self.world, before.version).await.map_err(state_error)?,
            None => None,
        };
        let storage = Storage { former: former.as_ref().map(|former| &former.release.json), ..stored.storage() };
        let was_barred = session.objection().is_some();
        let outcome = outcome.map_err(|error| session.objection().unwrap_or(error));
        let news =
            course.end(action, Ending { outcome, was_barred, before: before.as_ref(), storage, took: began.elapsed() });
        tracing::info!(reason = news.reason, outcome = news.message, "helm has ended");
        if let Some(fault) = session.fault {
            return Err(fault.into());
        }
        self.books.flush(&self.term).await?;
        if action == Action::Uninstall && news.is_good {
            *stored = Place::of(course).read(&self.world).await.map_err(state_error)?;
        }
        let entry = |key: &ObjectKey| Entry { id: id_of(key), v: "v1".to_owned() };
        Ok((news, (session.has_stored && action.releases()).then(|| session.definitions.iter().map(entry).collect())))
    }

    /// The status must say where the release is before there is one. Unless it does, the action has not begun.
    async fn announce_action(&mut self, course: &mut Course, action: Action) -> Result<(), Fault> {
        let before = course.status.clone();
        let message = course.begin(action);
        let say = |report: &mut Report| {
            course.status.write_to(report);
            report.progress(&message);
        };
        self.report_flux(None, Vec::new(), say).await.inspect_err(|_| course.status = before)
    }

    async fn run_helm(
        &mut self,
        course: &Course,
        session: &mut Session<'_>,
        options: &Options,
        stored: &Stored,
    ) -> Result<(), String> {
        let (job, explain) = (session.job, |error| wharf_flux::source::explain(&error));
        let writes = (self.term.permit.clone(), session.forbids(self.world.clone(), self.app.id()));
        let (helm, mut proxy) = open_helm(&self.world, &session.place, job.secrets, Some(writes)).await?;
        if let Some(chart) = job.chart.filter(|_| job.action.releases()) {
            let definitions = helm.definitions(chart).await.map_err(explain)?;
            session.definitions =
                definitions.iter().map(|definition| definition.group_kind().named("", definition.name())).collect();
            self.apply_definitions(definitions, course.crd_policy(job.action)).await?;
        } else if !matches!(job.action, Action::Rollback(_)) {
            self.serve_revision(course, session, stored.release()).await.map_err(|failure| failure.message)?;
        }
        let mut running = match (job.action, job.chart) {
            (Action::Install, Some(chart)) => helm.install(chart, options),
            (Action::Upgrade, Some(chart)) => helm.upgrade(chart, options),
            (Action::Rollback(version), _) => helm.rollback(version, options),
            (Action::Remove | Action::Uninstall, _) => helm.uninstall(options),
            (Action::Test, _) => helm.test(options),
            (action, _) => return Err(format!("Helm has nothing to {}", action.name())),
        };
        let outcome = loop {
            tokio::select! {
                outcome = &mut running => break outcome,
                first = proxy.next() => {
                    let questions = std::iter::once(first).chain(std::iter::from_fn(|| proxy.try_next())).collect();
                    Box::pin(self.answer(course, session, questions)).await;
                }
            }
        };
        drop(proxy);
        self.close_session(session, outcome.is_ok());
        outcome.map_err(explain)
    }

    async fn mark_failed(&self, stored: &Stored, description: &str) -> Result<(), String> {
        let Some(latest) = &stored.latest else { return Ok(()) };
        let secret = Release::with_status(&latest.secret, "failed", description).map_err(|error| error.to_string())?;
        self.world.writer.put(&self.term.permit, &secrets(), secret).await.map(drop).map_err(|error| error.to_string())
    }

    /// Helm knows only kstatus, so `healthCheckExprs` follow its own wait. A revision that fails them is marked so.
    pub(super) async fn check_expressions(
        &self,
        course: &Course,
        stored: &mut Stored,
        patience: Duration,
    ) -> Result<Result<(), String>, Failure> {
        let outcome = self.await_expressions(course, patience).await;
        if let Err(reason) = &outcome {
            self.mark_failed(stored, reason).await.map_err(state_error)?;
            *stored = Place::of(course).read(&self.world).await.map_err(state_error)?;
        }
        Ok(outcome)
    }

    async fn await_expressions(&self, course: &Course, patience: Duration) -> Result<(), String> {
        let (rules, deadline) = (&course.spec.health_check_exprs, Instant::now() + patience);
        let declared =
            self.current.target.iter().flat_map(|target: &Arc<_>| target.declared.declaration.objects.keys());
        let mut keys: Vec<ObjectKey> =
            declared.filter(|key| rules.iter().any(|rule| rule.is_for(key))).cloned().collect();
        loop {
            let unready = unready(&self.world, &keys, rules).await;
            if unready.is_empty() {
                return Ok(());
            }
            if unready.iter().any(|it| it.has_failed) || Instant::now() >= deadline {
                return Err(format!("health check failed: {}", wharf_engine::guard::list(&unready)));
            }
            keys = unready.into_iter().map(|it| it.key).collect();
            tokio::time::sleep(POLL).await;
        }
    }
}
