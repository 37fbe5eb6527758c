//! Most polls find nothing, and should cost next to nothing.

use wharf_argo::source::Origins;

use super::Actor;

impl Actor {
    /// Whether a pass would find all as the last one did. This unpacks nothing.
    pub(super) async fn poll_finds_nothing(&mut self) -> bool {
        let Some(target) = self.current.target.clone().filter(|_| self.is_calm) else { return false };
        self.schedule_poll(&target.aim.origins);
        let revisions = self.follower.revisions(&self.world, &target.aim.origins, self.arrived).await;
        revisions.is_ok_and(|revisions| revisions == target.aim.revisions)
            && target.rests_on_revisions_alone(&self.world)
            && self.current.survey.is_confirmed()
    }

    pub(super) fn schedule_poll(&mut self, origins: &Origins) {
        let interval = self.term.config.poll_interval.unwrap_or(self.around.settings.poll_interval);
        origins.main().into_iter().for_each(|origin| self.follower.schedule(&origin.url, interval, self.term.began));
    }
}
