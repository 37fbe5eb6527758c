//! What a sync waits for before it may go on: its project's windows, and the apps that it depends on.

use jiff::Timestamp;
use wharf_argo::admission::Mandate;
use wharf_argo::{Condition, ConditionKind};

use super::Actor;
use crate::target::Target;

impl Actor {
    /// `begun` is the start of a sync that is under way, which a window may let finish.
    pub(super) fn closed_window(
        &mut self,
        mandate: Option<Mandate>,
        by_hand: bool,
        begun: Option<Timestamp>,
    ) -> Option<Condition> {
        let mandate = mandate?;
        let gate = mandate.project.window(&self.app, &mandate.cluster, by_hand, begun, Timestamp::now());
        let reason = gate.blocked?;
        gate.changes_at.into_iter().for_each(|time| self.wake_at(time));
        Some(ConditionKind::SyncWindowInfo.saying(reason))
    }

    pub(super) fn unready_dependencies(&self, target: &Target) -> Option<Condition> {
        self.world.board.dependencies(self.app.object.uid(), &target.moments())
    }

    /// Whether the sync under way must wait. Its message then says for what.
    pub(super) fn hold_run(&mut self, target: Option<&Target>) -> bool {
        let Some(state) = self.run.as_ref().map(|run| &run.state) else { return false };
        let (operation, has_begun) = (state.parsed(), state.sync_result.is_some());
        if operation.is_dry_run() {
            return false;
        }
        let awaits_others = target.filter(|_| !has_begun && !operation.is_partial());
        let obstacle = self.closed_window(
            self.world.mandate.clone(),
            !operation.initiated_by.automated,
            has_begun.then_some(state.started_at),
        );
        let obstacle = obstacle.or_else(|| self.unready_dependencies(awaits_others?));
        obstacle.zip(self.run.as_mut()).map(|(obstacle, run)| run.state.message = obstacle.message).is_some()
    }
}
