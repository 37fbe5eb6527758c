//! The hooks that run before and after an app's objects are deleted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wharf_argo::hooks::{finalizer_of, patch_to_finish_phase, script_of_deletion};
use wharf_argo::status::failure_message;
use wharf_argo::{Condition, ConditionKind};
use wharf_engine::hook::{Course, Phase};
use wharf_engine::plan::Plan;
use wharf_engine::sync::{Order, Progress, Step};

use super::pass::Which;
use super::{Actor, Fault};
use crate::survey::HookSurvey;
use crate::target::Target;

const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(180);

#[derive(Default)]
pub struct Farewell {
    target: Option<Arc<Target>>,
    /// What failed, and when to try again.
    failure: Option<(Condition, Instant)>,
    retries: u32,
}

impl Actor {
    /// Takes the hooks of the phase as far as they go, and removes its finalizer once they have all succeeded.
    pub(super) async fn run_delete_hooks(&mut self, phase: Phase) -> Result<(), Fault> {
        if self.is_paused() {
            return self.report(None, Vec::new()).await;
        }
        let is_due = |(_, due): &mut (Condition, Instant)| *due <= Instant::now() || self.refreshed.is_some();
        if self.farewell.failure.take_if(is_due).is_some() {
            // The cure may be in Git.
            (self.farewell.target, self.hooks) = (None, HookSurvey::default());
            self.follower.freshen(Instant::now());
            self.current.forget_failure();
            self.books.ledger.journal_mut().reopen(&phase.to_string());
            self.books.store(&self.term).await?;
        }
        let (condition, due) = match self.farewell.failure.clone() {
            Some(failure) => failure,
            None => match self.advance_delete_hooks(phase).await? {
                Ok(None) => return self.remove_finalizers(patch_to_finish_phase(&self.app, phase)).await,
                Ok(Some(wait)) => {
                    self.cluster_retry.set(true, Instant::now());
                    return self.report(None, vec![ConditionKind::DeletionHeldWarning.saying(wait)]).await;
                }
                Err(reason) => self.farewell.fail(phase, &reason),
            },
        };
        self.wake_in(due.saturating_duration_since(Instant::now()));
        self.report(None, vec![condition]).await
    }

    /// What is being waited for, if anything, or else what failed.
    async fn advance_delete_hooks(&mut self, phase: Phase) -> Result<Result<Option<String>, String>, Fault> {
        let target = match self.last_target().await {
            Ok(target) => target,
            Err(condition) => return Ok(Err(condition.message)),
        };
        let script =
            &script_of_deletion(&self.app, phase, &target.declared.declaration).as_begun(self.books.ledger.journal());
        let (plan, order, progress) = (&Plan::default(), &Order::default(), &Progress::default());
        Ok(match self.work_on_hooks(|keeper| Course { keeper, script, plan, order, progress }.next()).await? {
            Step::Wait(wait) => Ok(Some(wait.to_string())),
            Step::Fail(failures) => Err(failure_message(plan, script, &failures)),
            _ => Ok(None),
        })
    }

    /// The app's own revision, rendered without telling the other apps: it no longer declares anything.
    async fn last_target(&mut self) -> Result<Arc<Target>, Condition> {
        if let Some(target) = &self.farewell.target {
            return Ok(target.clone());
        }
        let aim = self.aim().await;
        self.follower.stop_polling();
        let target = self.aim_view(&aim?, Which::Current).await?;
        self.farewell.target = self.current.target.take();
        Ok(target)
    }
}

impl Farewell {
    fn fail(&mut self, phase: Phase, reason: &str) -> (Condition, Instant) {
        let condition = ConditionKind::DeletionError.saying(format!(
            "the {phase} hooks have not succeeded, and will be tried again: {reason}. Correct that or, to go on without \
             them, remove the finalizer {}",
            finalizer_of(phase)
        ));
        let pause = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.retries)).min(LONGEST_PAUSE);
        self.retries += 1;
        self.failure.insert((condition, Instant::now() + pause)).clone()
    }
}
