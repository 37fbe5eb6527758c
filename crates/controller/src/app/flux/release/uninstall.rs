//! A HelmRelease's finalizer: Helm uninstalls the release, and then what the guards have held is waited for.

use std::time::Instant;

use wharf_flux::Failure;
use wharf_flux::release::{Action, Course, Standing};

use super::answers::Session;
use super::run::{Job, Setback};
use crate::app::deletion::holds_up_everything;
use crate::app::{Actor, Fault};
use crate::flux::release::{Place, state_error, values_of};

impl Actor {
    pub(in crate::app::flux) async fn uninstall_release(&mut self) -> Result<(), Fault> {
        let mut course = match self.course() {
            Ok(course) => course,
            Err(failure) => {
                let message = format!("{failure}. Correct that or, to leave the release as it is, suspend it");
                return self.refuse(&Failure { message, ..failure }).await;
            }
        };
        let outcome = Box::pin(self.take_down(&mut course)).await;
        let (is_gone, standing) = match outcome {
            Ok(is_gone) => (is_gone, None),
            Err(Setback::Failure(failure)) => (false, Some(failure)),
            Err(Setback::Fault(fault)) => {
                self.flux.release.unreported = Some(Box::new(course.status));
                return Err(fault);
            }
        };
        self.flux.release.unreported = Some(Box::new(course.status.clone()));
        if let Some(failure) = standing {
            self.flux.release.failed_in = Some(self.flux.round);
            self.retry_after(&failure);
            self.cluster_retry.set(false, Instant::now());
            let standing = Standing::Hindered(failure);
            self.report_flux(None, Vec::new(), |report| course.conclude(report, &standing)).await?;
        }
        if is_gone {
            self.remove_helm_chart(&course.status.helm_chart).await?;
            self.let_flux_object_go().await?;
        }
        Ok(())
    }

    /// Whether all is gone or left behind. If not, the status says why.
    async fn take_down(&mut self, course: &mut Course) -> Result<bool, Setback> {
        // After a failure, the next round tries again.
        if self.flux.release.failed_in == Some(self.flux.round) {
            return Ok(false);
        }
        if course.status.storage_namespace.is_empty() && self.books.ledger.entries().is_empty() {
            return Ok(true);
        }
        let place = Place::of(course);
        let mut stored = place.read(&self.world).await.map_err(state_error)?;
        let is_left = stored.installed().is_some() || (stored.latest.is_some() && !course.spec.uninstall.keep_history);
        let is_ours = stored.release().is_some_and(|release| course.owns(release));
        if stored.installed().is_some() && !is_ours {
            tracing::info!("the release was never taken over, and is left as it is");
            return Ok(true);
        }
        if is_left && is_ours {
            // The values serve only to keep secrets out of Helm's errors.
            let values = values_of(&self.world, &self.app, course).await.unwrap_or_default();
            let secrets = values.secrets_with(&course.spec, stored.release().map_or(&values.tree, |it| &it.config));
            let job = Job { action: Action::Uninstall, chart: None, secrets: &secrets };
            let mut session = Session::new(job, place);
            self.serve_revision(course, &mut session, stored.release()).await?;
            let plan = self.plan_for(&session).await;
            if self.is_paused() || plan.items.iter().any(holds_up_everything) {
                self.books.settle(&self.term).await?;
                self.cluster_retry.set(true, Instant::now());
                self.report_flux(Some(&plan), Vec::new(), |report| report.progress("Waiting to uninstall")).await?;
                return Ok(false);
            }
            let (news, _) = Box::pin(self.carry_out(course, job, &mut stored)).await?;
            if !news.is_good {
                return Err(Failure::new(news.reason, news.message).into());
            }
            self.flux_event("Normal", news.reason, &news.message);
        } else if self.deletion.is_none() {
            self.let_go_of_unasked();
        }
        Ok(self.delete_for_flux(false).await?)
    }
}
