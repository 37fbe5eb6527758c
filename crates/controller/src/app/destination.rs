//! Keeps an app in the cluster that it names, within what its project allows there.

use std::sync::Arc;

use wharf_argo::Condition;
use wharf_argo::admission::Mandate;
use wharf_argo::operation::Phase;

use super::Actor;
use super::view::View;

impl Actor {
    /// Nothing is read from the app's sources or its cluster before this has passed.
    pub(super) async fn enter(&mut self, mandate: Mandate) -> Result<(), Condition> {
        // Argo CD's logins are not for Flux's apps.
        let keyring =
            if self.app.stands_for.is_some() { Default::default() } else { self.around.rules.keyring(&mandate) };
        let cluster = self.term.fleet.reach(&mandate.cluster).await?;
        let is_linked = cluster.is_linked_like(&self.world);
        if is_linked && self.world.mandate.as_ref() == Some(&mandate) && self.world.keyring == keyring {
            return Ok(());
        }
        let old = std::mem::replace(
            &mut self.world,
            Arc::new(cluster.within(mandate, keyring).counted_in(&self.meter.requests)),
        );
        if !is_linked {
            self.abandoned.clear();
            self.views().for_each(|view| *view = View::default());
        } else if old.identity() != self.world.identity() {
            self.views().for_each(|view| view.survey.start_over());
        }
        if old.cluster() != self.world.cluster() && old.mandate.is_some() {
            self.leave_cluster();
        }
        if old.mandate.is_some() && old.keyring != self.world.keyring {
            self.follower.forget();
        }
        self.views().for_each(|view| {
            view.forget_failure();
            view.survey.poll();
        });
        Ok(())
    }

    /// What was under way was about the other cluster.
    pub(super) fn leave_cluster(&mut self) {
        // With no result, it does not count as an attempt at its commit.
        self.run.iter_mut().for_each(|run| run.state.sync_result = None);
        self.end(Phase::Failed, "The destination changed before the sync could finish".to_owned());
        (self.deletion, self.farewell, self.fights) = Default::default();
    }
}
