//! The life of an operation: its start, its retries, its end, and taking it up again after a restart.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use wharf_argo::hooks::{attempt_id, script_of_sync};
use wharf_argo::notifications::is_subscribed_to_running;
use wharf_argo::operation::{Operation, OperationState, Phase, SyncResult};
use wharf_argo::source::Origins;
use wharf_argo::status::{self, SyncRecord, failure_message};
use wharf_argo::whole_seconds;
use wharf_engine::guard::Hold;
use wharf_engine::ledger::Adoption;

use super::drive::{Drive, Ending, Scene, Stop};
use super::pass::{Rendering, Which};
use super::premises::Premises;
use super::view::View;
use super::{Actor, Fault};
use crate::target::{Aim, Target};

pub struct Run {
    pub state: OperationState,
    operation: Operation,
    /// None until its revision is resolved.
    pub aim: Option<Aim>,
    /// None between attempts.
    drive: Option<Drive>,
    retry_at: Option<Instant>,
    /// Whether the app has had this operation in its `operation` field.
    on_record: bool,
}

impl Run {
    fn new(state: OperationState, on_record: bool) -> Self {
        Self { operation: state.parsed(), state, aim: None, drive: None, retry_at: None, on_record }
    }

    fn set_aim(&mut self, aim: Aim) {
        self.state.sync_result.get_or_insert_with(SyncResult::default).edition = aim.edition();
        self.aim = Some(aim);
    }
}

fn running(operation: Value) -> OperationState {
    let (message, finished_at, retry_count, sync_result) = Default::default();
    OperationState {
        operation,
        phase: Phase::Running,
        started_at: whole_seconds(Timestamp::now()),
        message,
        finished_at,
        retry_count,
        sync_result,
    }
}

impl Actor {
    /// Brings the run into line with the app's `operation`.
    pub(super) fn follow_operation(&mut self, rendering: &Rendering) {
        if self.ended.is_some() {
            return;
        }
        let (requested, recorded) = (self.app.operation().cloned(), self.app.unfinished_operation());
        let terminating = recorded.as_ref().is_some_and(|state| state.phase == Phase::Terminating);
        match (&mut self.run, requested) {
            (Some(run), Some(requested)) if run.state.operation == requested => run.on_record = true,
            // It was interrupted before anybody knew of it.
            (Some(run), None) if !run.on_record => {
                self.run.take_if(|run| run.operation.initiated_by.automated && self.app.automated().is_none());
            }
            (_, Some(requested)) => {
                let resumed = recorded.filter(|state| state.operation == requested);
                (self.run, self.pinned) = (Some(Run::new(resumed.unwrap_or_else(|| running(requested)), true)), None);
            }
            (_, None) => {
                (self.run, self.pinned) = (recorded.map(|state| Run::new(state, true)), None);
                // With no result, it does not count as an attempt at its commit.
                self.run.iter_mut().for_each(|run| run.state.sync_result = None);
                return self.end(Phase::Failed, "The operation was withdrawn".to_owned());
            }
        }
        let Some(run) = &self.run else { return };
        let outdated = rendering.as_ref().is_ok_and(|target| match (&run.aim, &run.state.sync_result) {
            (Some(aim), _) => target.aim != *aim,
            (None, Some(begun)) => !target.edition.is(&begun.edition),
            (None, None) => false,
        });
        let is_busy = rendering.as_ref().is_ok_and(|target| self.runs_hooks_of(&target.declared.declaration));
        if terminating {
            self.end(Phase::Failed, "Operation terminated".to_owned());
        } else if outdated && !is_busy && run.operation.initiated_by.automated {
            self.end(Phase::Failed, "The commit, source or options changed before the sync could finish".to_owned());
        }
    }

    pub(super) fn start_automated(&mut self, operation: &Operation, aim: &Aim) {
        let mut run = Run::new(running(json!(operation)), false);
        run.set_aim(aim.clone());
        // The comparison that led to it has just checked everything. Only hooks and notifications need their
        // sync on record first.
        let is_awaited = self.around.announces_syncs || is_subscribed_to_running(&self.app);
        let mut scripts = self.current.target.iter().map(|it| script_of_sync(&run.state, &it.declared.declaration));
        run.drive = (!is_awaited && scripts.all(|script| script.hooks().next().is_none())).then(Drive::default);
        self.run = Some(run);
    }

    /// Takes the run as far as it can go without waiting.
    pub(super) async fn advance(&mut self, rendering: &Rendering) -> Result<(), Fault> {
        let paused = self.is_paused();
        let Some(run) = &mut self.run else { return Ok(()) };
        if paused {
            "waiting for the app to be resumed".clone_into(&mut run.state.message);
            return Ok(());
        }
        if let Some(pause) = run.retry_at.and_then(|due| due.checked_duration_since(Instant::now())) {
            self.wake_in(pause);
            return Ok(());
        }
        let target = match self.target_of_run(rendering).await {
            Ok(target) => target,
            // To fail now, as when Git is down after a restart, would cut its hooks short and run them again.
            Err(message) if self.attempt_under_way().is_some() => {
                self.run.iter_mut().for_each(|run| run.state.message = format!("waiting to go on: {message}"));
                self.views().for_each(View::forget_failure);
                return Ok(());
            }
            Err(message) => {
                self.fail(Phase::Error, message);
                return Ok(());
            }
        };
        self.begin_attempt().await?;
        let Some(Run { drive: Some(drive), operation, state, .. }) = &mut self.run else { return Ok(()) };
        let request = operation.sync.clone().unwrap_or_default();
        let mut goal = target.goal(&self.app, &self.around);
        // A look at another commit must not make what only that commit declares ours.
        if self.pinned.is_some() {
            goal.adoption = Adoption::OnSync;
        }
        let view = self.pinned.as_mut().unwrap_or(&mut self.current);
        let keys = goal.declaration.objects.keys().chain(self.books.ledger.entries().keys());
        let order = request.order(keys, &target.aim.options, &operation.initiated_by);
        let untouched = order.dry_run.then(|| self.books.ledger.clone());
        let premises = Premises { app: &self.app, around: &self.around, mailbox: &self.mailbox, target: Some(&target) };
        let mut scene = Scene {
            term: &self.term,
            world: &self.world,
            goal: &goal,
            premises,
            books: &mut self.books,
            survey: &mut view.survey,
            hooks: &mut self.hooks,
        };
        let script = script_of_sync(state, goal.declaration).as_begun(scene.books.ledger.journal());
        let stopped = drive.go(&mut scene, &order, &script).await;
        untouched.into_iter().for_each(|ledger| self.books.ledger = ledger);
        let Stop { plan, ending } = stopped?;

        let failures = if let Ending::Failed(failures) = &ending { failures.as_slice() } else { &[] };
        let attempt = self.books.ledger.journal().attempt().filter(|attempt| attempt.id == script.id());
        let (progress, runs) = (drive.progress(&plan), attempt.map_or(&[][..], |attempt| &attempt.runs));
        let record = SyncRecord { plan: &plan, order: &order, progress, failures, script: &script, runs };
        state.sync_result.get_or_insert_default().resources = record.results(&|key| self.world.version_of(key));
        let summary = record.summary();
        if self.pinned.is_some() {
            // The watches may not yet have told the other view of what this one wrote.
            self.current.survey.doubt(record.progress.outcomes().keys());
        }
        match ending {
            Ending::Waiting(wait, patience) => {
                state.message = wait.to_string();
                patience.into_iter().for_each(|pause| self.wake_in(pause));
            }
            Ending::Failed(failures) => self.fail(Phase::Failed, failure_message(&plan, &script, &failures)),
            Ending::Done => {
                // An automated app prunes by its policy. For a user's sync, the ledger remembers the request.
                let may_be_released = |holds: &[Hold]| !holds.is_empty() && !holds.iter().any(Hold::is_for_keeps);
                if order.prune && !order.dry_run && !operation.initiated_by.automated {
                    let held =
                        plan.items.iter().filter(|item| order.selects(&item.key) && may_be_released(item.holds()));
                    held.for_each(|item| self.books.ledger.request_prune(&item.key));
                }
                let unheeded = target.aim.options.notes.iter().map(|note| format!(". {note}"));
                self.end(Phase::Succeeded, summary + &unheeded.collect::<String>());
            }
        }
        Ok(())
    }

    /// What the run is to sync to, rendered.
    async fn target_of_run(&mut self, rendering: &Rendering) -> Result<Arc<Target>, String> {
        let Some(run) = &mut self.run else { return Err(String::new()) };
        let request = Operation::deserialize(&run.state.operation)
            .map_err(|error| format!("the operation cannot be read: {error}"))?
            .request()?
            .clone();
        let aim = match run.aim.clone() {
            Some(aim) => aim,
            None => {
                // A sync that is taken up again goes on with the source and the commit that it began with.
                let begun = run
                    .state
                    .sync_result
                    .as_ref()
                    .map(|result| &result.edition)
                    .filter(|begun| !begun.all_sources().is_empty());
                let (edition, is_retry) =
                    (begun.cloned().unwrap_or_else(|| request.edition()), run.state.retry_count > 0);
                let origins = Origins::named_by(&edition, &self.app).map_err(|refusal| refusal.message)?;
                let asked = match edition.all_revisions() {
                    _ if begun.is_none() && is_retry && run.operation.retry.refresh => Vec::new(),
                    [label] => origins.split(label),
                    revisions => revisions.to_vec(),
                };
                let as_of = if is_retry { Instant::now() } else { self.arrived };
                let aim = Aim::resolve(&self.world, origins, &asked, request.options(&self.app), as_of).await;
                aim.map_err(|failure| failure.message)?
            }
        };
        run.set_aim(aim.clone());
        let target = match rendering {
            Ok(target) if target.aim == aim && self.pinned.is_none() => target.clone(),
            _ => self.aim_view(&aim, Which::Pinned).await.map_err(|failure| failure.message)?,
        };
        self.publish(None);
        Ok(target)
    }

    async fn begin_attempt(&mut self) -> Result<(), Fault> {
        let Some(run) = self.run.as_mut().filter(|run| run.drive.is_none()) else { return Ok(()) };
        run.retry_at = None;
        if run.state.finished_at.take().is_some() {
            run.state.sync_result.iter_mut().for_each(|result| result.resources.clear());
        }
        let is_resumed = self.app.operation_state().is_some_and(|known| {
            !known.phase.is_final()
                && known.operation == run.state.operation
                && known.started_at == run.state.started_at
        });
        if !is_resumed && self.books.ledger.journal_mut().forget_attempt(&attempt_id(&run.state)) {
            self.books.store(&self.term).await?;
        }
        if self.app.operation_state().as_ref() != Some(&run.state) {
            let patch = status::patch_to_announce(&self.app, &run.state);
            self.send(&patch).await?;
        }
        self.pinned.as_mut().unwrap_or(&mut self.current).survey.begin_sync();
        self.run.iter_mut().for_each(|run| (run.drive, run.on_record) = (Some(Drive::default()), true));
        Ok(())
    }

    fn fail(&mut self, phase: Phase, message: String) {
        let Some(run) = &mut self.run else { return };
        let Some(pause) = run.operation.pause_after(run.state.retry_count) else {
            let retries =
                Some(run.state.retry_count).filter(|count| *count > 0).map(|count| format!(" (retried {count} times)"));
            return self.end(phase, message + &retries.unwrap_or_default());
        };
        tracing::warn!(reason = message, "the sync failed, and will be tried again");
        let now = whole_seconds(Timestamp::now());
        run.state.retry_count += 1;
        run.state.message = format!(
            "{message}. Retrying attempt #{} at {}.",
            run.state.retry_count,
            now.checked_add(pause).unwrap_or(now)
        );
        (run.state.finished_at, run.retry_at, run.drive) = (Some(now), Some(Instant::now() + pause), None);
        if run.operation.retry.refresh && !run.operation.initiated_by.automated {
            (run.aim, run.state.sync_result, self.pinned) = (None, None, None);
            self.follower.freshen(Instant::now());
        }
        self.views().for_each(View::forget_failure);
        self.wake_in(pause);
    }

    pub(super) fn end(&mut self, phase: Phase, message: String) {
        let Some(Run { state, .. }) = self.run.take() else { return };
        let revision = state.sync_result.as_ref().map(|result| result.edition.label());
        tracing::info!(?phase, revision, outcome = message, "the sync has ended");
        if self.pinned.take().is_some() {
            self.publish(None);
        }
        self.ended =
            Some(OperationState { phase, message, finished_at: Some(whole_seconds(Timestamp::now())), ..state });
    }
}
