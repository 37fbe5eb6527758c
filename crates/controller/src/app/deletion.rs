//! The cascading finalizer: deletes what the ledger holds, through the same guards and steps as a prune.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use wharf_argo::ConditionKind;
use wharf_argo::declare::Declared;
use wharf_argo::hooks::{due_in_deletion, patch_to_match_finalizers};
use wharf_argo::operation::Phase;
use wharf_argo::options::Options;
use wharf_argo::spec::Source;
use wharf_argo::status::{self, Compared, failure_message};
use wharf_engine::desired::Declaration;
use wharf_engine::guard::{Hold, Purpose};
use wharf_engine::hook::Script;
use wharf_engine::ledger::{Adoption, State};

use wharf_engine::plan::{Action, Item, Plan};
use wharf_engine::request::LANDING_TIME;
use wharf_engine::sync::{Order, Step};

use super::drive::{Drive, Ending, Scene, Stop};
use super::premises::Premises;
use super::{Actor, Fault};
use crate::board::Moment;
use crate::survey::Goal;

/// How long the app waits for another to take over what it offers. After that, the other adopts it instead.
const HANDOVER: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(3);
const DELETED: &str = "The app is being deleted";

pub struct Deletion {
    pub since: Instant,
    drive: Drive,
    /// What failed, and when to try again.
    failure: Option<(String, Instant)>,
}

/// What keeps an app's deletion from being over.
pub struct Remains {
    pub plan: Plan,
    pub declared: Declared,
    pub failure: Option<String>,
}

impl Actor {
    pub(super) async fn finalize(&mut self) -> Result<(), Fault> {
        self.follow_operation(&Err(ConditionKind::SyncError.saying(DELETED)));
        self.end(Phase::Failed, DELETED.to_owned());
        self.current.target = None;
        self.follower.stop_polling();
        self.term.world.board.update(self.app.object.uid(), |post| post.declare(&[]));
        self.tend_hooks().await?;
        if let Some(phase) = due_in_deletion(&self.app) {
            return self.run_delete_hooks(phase).await;
        }
        let Some(propagation) = self.app.cascade() else {
            // Each phase has followed its hooks' delete policies, which leaves nothing for the cleanup finalizers.
            return self.remove_finalizers(patch_to_match_finalizers(&self.app, &Declaration::default())).await;
        };
        let options = Options { propagation: Some(propagation), ..self.app.options() };
        let Some(Remains { plan, declared, failure }) = self.delete_all(&options, true).await? else {
            return self.remove_finalizers(Some(status::patch_to_finish_deletion(&self.app))).await;
        };
        self.cluster_retry.set(true, Instant::now());
        let mut conditions =
            status::about_plan(&self.around.settings.qualified_name(&self.app), &plan, Purpose::AppDeletion);
        conditions.extend(failure.map(|message| ConditionKind::DeletionError.saying(message)));
        let world = self.world.clone();
        let version_of = move |key: &_| world.version_of(key);
        self.report(
            Some(Compared { plan: &plan, declared: &declared, rendered: None, version_of: &version_of }),
            conditions,
        )
        .await
    }

    /// None once all is gone or left behind. With `awaits_end`, what has been deleted counts until it is gone.
    pub(super) async fn delete_all(&mut self, options: &Options, awaits_end: bool) -> Result<Option<Remains>, Fault> {
        let mut declared = Declared::default();
        declared.declaration.spared.insert(self.app.key());
        let began = Timestamp::now();
        self.current.survey.doubt(self.books.ledger.intents().map(|(key, _)| key));
        let (plan, failure) = self.delete_objects(&declared, options).await?;
        self.books.settle(&self.term).await?;

        let patience = self
            .deletion
            .as_ref()
            .map(|deletion| HANDOVER.saturating_sub(deletion.since.elapsed()))
            .unwrap_or_default();
        let is_left = |item: &Item| {
            item.holds().iter().any(Hold::is_for_keeps) && (item.state != Some(State::Offered) || patience.is_zero())
        };
        // A create that lands after the ledger has gone would leave an orphan.
        let landings = self.books.ledger.intents().filter_map(|(_, since)| since.checked_add(LANDING_TIME).ok());
        let landing = landings.max().filter(|end| *end > began);
        landing.into_iter().for_each(|end| self.wake_at(end));
        let is_done = |item: &Item| is_left(item) || (!awaits_end && matches!(item.action, Action::Vanishing));
        if plan.items.iter().all(is_done) && failure.is_none() && landing.is_none() && !self.is_paused() {
            tracing::info!(left_behind = plan.items.len(), "the app's objects are deleted");
            return Ok(None);
        }
        Ok(Some(Remains { plan, declared, failure }))
    }

    /// Another finalizer of ours may be next.
    pub(super) async fn remove_finalizers(&mut self, patch: Option<Value>) -> Result<(), Fault> {
        let Some(patch) = patch else { return Ok(()) };
        let version = self.app.object.resource_version().to_owned();
        self.send(&patch).await?;
        if self.app.object.resource_version() != version && self.app.object.finalizers().next().is_some() {
            self.wake_in(Duration::ZERO);
        }
        Ok(())
    }

    async fn delete_objects(
        &mut self,
        declared: &Declared,
        options: &Options,
    ) -> Result<(Plan, Option<String>), Fault> {
        let paused = self.is_paused();
        let deletion = self.deletion.get_or_insert_with(|| Deletion {
            since: Instant::now(),
            drive: Drive::default(),
            failure: None,
        });
        // A rename deletes one app and adds another, which must be heard before anything goes.
        let moment = |source: &Source| Moment {
            url: source.repo_url.clone(),
            revision: source.target_revision.clone(),
            commit: None,
            since: deletion.since,
        };
        let goal = Goal {
            declaration: &declared.declaration,
            options,
            settings: &self.around.settings,
            flux: crate::flux::kind_of(&self.app),
            purpose: Purpose::AppDeletion,
            adoption: Adoption::OnSync,
            confirm_data: self.around.own.confirm_data_deletion,
            approval: self.app.approval(),
            moments: self.app.sources().iter().filter(|source| source.chart.is_empty()).map(moment).collect(),
        };
        deletion.failure.take_if(|(_, retry_at)| *retry_at <= Instant::now());
        let plan = self.current.survey.plan(&self.world, &goal, &mut self.books.ledger).await;
        if paused || deletion.failure.is_some() || plan.items.iter().any(holds_up_everything) {
            return Ok((plan, deletion.failure.clone().map(|(message, _)| message)));
        }
        let premises = Premises { app: &self.app, around: &self.around, mailbox: &self.mailbox, target: None };
        let mut scene = Scene {
            term: &self.term,
            world: &self.world,
            goal: &goal,
            premises,
            books: &mut self.books,
            survey: &mut self.current.survey,
            hooks: &mut self.hooks,
        };
        let (order, script) = (Order { prune: true, ..Order::default() }, Script::default());
        let Stop { plan, mut ending } = deletion.drive.go(&mut scene, &order, &script).await?;
        // What hooks left goes last, as the app's objects may need it. A Namespace that it holds up follows.
        if matches!(ending, Ending::Done)
            && let Step::Fail(failures) = scene.hands().work(|keeper| keeper.sweep()).await?
        {
            ending = Ending::Failed(failures);
        }
        if let Ending::Failed(failures) = &ending {
            deletion.failure = Some((failure_message(&plan, &script, failures), Instant::now() + RETRY));
            deletion.drive = Drive::default();
        }
        let failure = deletion.failure.clone().map(|(message, _)| message);
        if let Ending::Waiting(_, Some(patience)) = ending {
            self.wake_in(patience);
        }
        Ok((plan, failure))
    }
}

/// Whoever is asked to confirm may say no, and a custom resource that waits will still need its operator.
pub fn holds_up_everything(item: &Item) -> bool {
    let holds = item.holds();
    let is_asked_about = holds.contains(&Hold::Unconfirmed)
        || (item.key.group_kind().is_custom() && holds.iter().any(Hold::yields_to_approval));
    is_asked_about && !holds.iter().any(Hold::is_for_keeps)
}
