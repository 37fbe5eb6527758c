//! One pass over an app: render, compare, sync if that is wanted, and report.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use wharf_argo::automation::{Situation, decide};
use wharf_argo::control::Runner;
use wharf_argo::marks::slots_in_force;
use wharf_argo::source::Origins;
use wharf_argo::status::{self, Compared};
use wharf_argo::{Condition, ConditionKind};
use wharf_cluster::Urgency;
use wharf_engine::guard::Purpose;
use wharf_engine::plan::{Plan, SyncStatus};

use super::{Actor, Fault};
use crate::board::Render;
use crate::flux::kind_of;
use crate::survey::Survey;
use crate::target::{Aim, Inputs, Target};

/// The app's own revision, rendered.
pub type Rendering = Result<Arc<Target>, Condition>;

/// One of an app's two views.
pub enum Which {
    Current,
    Pinned,
}

impl Actor {
    pub(super) async fn pass(&mut self) -> Result<(), Fault> {
        let runner = self.runner();
        self.term
            .world
            .board
            .update(self.app.object.uid(), |post| post.describe(&self.app, runner == Runner::Us, &self.around));
        if !self.take_turn().await? {
            return Ok(());
        }
        if runner != Runner::Us {
            return self.stand_by(runner).await;
        }
        if let Some(kind) = kind_of(&self.app) {
            return Box::pin(self.pass_for_flux(kind)).await;
        }
        if self.has_rival().await? {
            return Ok(());
        }
        self.heed_requests();
        // An app that is refused gets no ledger, and keeps the status that a later takeover will need.
        let is_exempt = self.app.object.is_terminating() || self.books.is_open();
        let renderable = if is_exempt { Ok(()) } else { Origins::check(&self.app, &self.around.settings) };
        let mandate =
            self.around.admit(&self.app).and_then(|mandate| renderable.map(|()| mandate)).map_err(Fault::Blocked)?;
        if let Err(unreachable) = self.enter(mandate).await {
            return self.report_unreachable(unreachable).await;
        }
        self.books.open(&self.term, &self.world, &self.app, &self.around.settings).await?;
        self.books.ledger.remember_marks(slots_in_force(&self.around.settings));
        // What is asked for is done by one replica, and from a ledger that is known to be the newest.
        if super::is_requested(&self.app) {
            self.books.claim(&self.term).await?;
        }
        if self.app.object.is_terminating() {
            return Box::pin(self.finalize()).await;
        }
        let before = self.fingerprint();
        let rendering = Box::pin(self.render()).await;
        self.source_retry.set(rendering.is_err(), Instant::now());
        if before.is_some() && before != self.fingerprint() {
            self.urgency = Urgency::Pressing;
        }
        self.act_in_turn(rendering).await
    }

    /// Tells whether a commit has changed what the app declares.
    fn fingerprint(&self) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        self.current.target.as_ref()?.declared.declaration.objects.values().for_each(|it| it.digest.hash(&mut hasher));
        Some(hasher.finish())
    }

    /// Compares, syncs and reports.
    pub(super) async fn act(&mut self, rendering: Rendering) -> Result<(), Fault> {
        let mut plan = None;
        let mut conditions = self.operate(&rendering, &mut plan).await?;
        if self.run.is_none() {
            conditions.extend(self.tend_abandoned().await?);
        }
        if plan.is_none() {
            plan = self.compare().await;
        }
        self.has_looked = true;
        self.books.settle(&self.term).await?;
        let prunes = self.app.automated().is_some_and(|policy| policy.prune);
        let troubled = plan.as_ref().is_some_and(|(_, plan)| Survey::is_troubled(plan, prunes));
        let is_busy = self.run.is_some() || !self.books.ledger.journal().is_at_rest();
        self.cluster_retry.set(troubled || is_busy, Instant::now());

        conditions.extend(rendering.as_ref().err().cloned());
        if let Some((target, plan)) = plan.as_ref().filter(|_| rendering.is_ok()) {
            conditions.extend(target.declared.conditions.iter().cloned());
            conditions.extend(status::about_plan(
                &self.around.settings.qualified_name(&self.app),
                plan,
                Purpose::Prune,
            ));
            conditions.extend(status::about_fights(plan, &self.fights, Timestamp::now()));
        }
        let is_synced = plan.as_ref().is_some_and(|(_, plan)| plan.status() == SyncStatus::Synced);
        // An intent that Git has dropped is in no plan, and only a pass lets it lapse.
        let is_settled = self.abandoned.is_empty() && self.books.ledger.intents().next().is_none();
        let is_calm = is_synced && !is_busy && is_settled && conditions.is_empty();
        let world = self.world.clone();
        let version_of = move |key: &_| world.version_of(key);
        let rendered = rendering.as_ref().ok().map(|target| (&target.edition, &target.tools[..]));
        let compared = plan.as_ref().map(|(target, plan)| Compared {
            plan,
            declared: &target.declared,
            rendered,
            version_of: &version_of,
        });
        self.report(compared, conditions).await?;
        self.is_calm = is_calm;
        Ok(())
    }

    /// An app that is not ours is never written to. It is rendered when one of ours needs to know what it declares.
    async fn stand_by(&mut self, runner: Runner) -> Result<(), Fault> {
        self.follower.stop_polling();
        self.let_go_of_hooks().await?;
        self.books.close();
        (self.run, self.ended, self.pinned, self.deletion) = (None, None, None, None);
        (self.rival, self.current.survey, self.flux) = Default::default();
        if runner == Runner::HandedBack {
            self.books.release(&self.term).await?;
        }
        if self.asked {
            self.render_on_request().await;
        }
        Ok(())
    }

    /// Whether it could.
    pub(super) async fn render_on_request(&mut self) -> bool {
        self.current.forget_failure();
        match kind_of(&self.app) {
            Some(kind) => Box::pin(self.render_for_siblings(kind)).await,
            None => Box::pin(self.render()).await.is_ok(),
        }
    }

    async fn has_rival(&mut self) -> Result<bool, Fault> {
        let now = Timestamp::now();
        self.rival.see(&self.app, now);
        let Some((manager, until)) = self.rival.active(now) else { return Ok(false) };
        let condition = ConditionKind::RivalControllerError.saying(format!(
            "another controller, {manager}, keeps reconciling this app, so it is left alone until that stops. Stop \
             Argo CD's application controller, or run `wharf serve --alongside` and `wharf takeover {}`",
            self.app.name()
        ));
        self.wake_at(until);
        if self.asked {
            self.render().await.ok();
        }
        if let Some(patch) = status::patch_to_add(&self.app, &condition, now) {
            tracing::warn!(%condition, "a rival is running");
            self.send(&patch).await?;
        }
        Ok(true)
    }

    fn heed_requests(&mut self) {
        let version = self.app.object.resource_version();
        let Some(kind) = self.app.refresh().filter(|_| self.refreshed.as_deref() != Some(version)) else { return };
        self.refreshed = Some(version.to_owned());
        if kind == "hard" {
            self.current.start_over();
        }
        self.follower.freshen(self.arrived);
        self.current.forget_failure();
        self.views().for_each(|view| view.survey.poll());
    }

    /// Renders the app's own revision, and tells the other apps what it declares.
    pub(super) async fn render(&mut self) -> Rendering {
        if self.app.operation().is_some() && self.run.is_none() {
            self.follower.freshen(self.arrived);
            self.current.forget_failure();
        }
        let aim = self.aim().await;
        // A sync that is under way stays at its commit.
        let running =
            self.run.as_ref().and_then(|run| run.aim.as_ref()).filter(|running| aim.as_ref().ok() != Some(running));
        if self.pinned.is_none()
            && running.is_some()
            && running == self.current.target.as_ref().map(|target| &target.aim)
        {
            self.pinned = Some(self.current.pin());
        }
        let rendering = match &aim {
            Ok(aim) => self.aim_view(aim, Which::Current).await,
            Err(condition) => Err(condition.clone()),
        };
        let render = Render::of(
            &self.app,
            self.follower.as_of(),
            aim.map(|aim| aim.revisions).unwrap_or_default(),
            rendering.is_ok(),
        );
        self.publish(Some(render));
        self.asked = false;
        rendering
    }

    pub(super) async fn aim(&mut self) -> Result<Aim, Condition> {
        self.enter(self.around.admit(&self.app)?).await?;
        let origins = Origins::of(&self.app)?;
        if self.runner() == Runner::Us && self.aside.is_none() {
            self.schedule_poll(&origins);
        }
        let world = &self.world;
        if self.urgency == Urgency::Bulk && self.follower.is_behind() {
            // All apps of a repository wait for Git at once.
            self.app.object.rest();
        }
        let revisions = self.follower.revisions(world, &origins, self.arrived).await?;
        if self.current.target.as_ref().is_some_and(|target| target.uses_capabilities) {
            // A chart is rendered again when the cluster's capabilities change. If this fails, it stays as it is.
            world.discovery.refresh(self.follower.as_of()).await.ok();
        }
        Ok(Aim { origins, revisions, options: self.app.options() })
    }

    pub(super) async fn aim_view(&mut self, aim: &Aim, which: Which) -> Rendering {
        let view = match which {
            Which::Current => &mut self.current,
            Which::Pinned => self.pinned.get_or_insert_default(),
        };
        let (earlier_marks, as_of) = (self.books.ledger.marks(), self.follower.as_of());
        let inputs =
            Inputs { world: &self.world, app: &self.app, settings: &self.around.settings, earlier_marks, as_of };
        view.aim_at(&inputs, aim).await
    }

    /// Puts on the board what both views declare, before either of them looks at the cluster.
    pub(super) fn publish(&mut self, render: Option<Render>) {
        let targets: Vec<Arc<Target>> = self.views().filter_map(|view| view.target.clone()).collect();
        let declarations: Vec<_> = targets.iter().map(|target| &target.declared.declaration).collect();
        self.term.world.board.update(self.app.object.uid(), |post| {
            if !declarations.is_empty() {
                post.declare(&declarations);
            }
            post.rendered = render.or(post.rendered.take());
        });
    }

    /// The plan for the app's own revision or, if that cannot be rendered, for the last that could.
    async fn compare(&mut self) -> Option<(Arc<Target>, Plan)> {
        let target = self.current.target.clone()?;
        let goal = target.goal(&self.app, &self.around);
        // While a sync works towards another commit, that commit says what is declared.
        let mut aside = self.pinned.as_ref().map(|_| self.books.ledger.clone());
        let plan = self.current.survey.plan(&self.world, &goal, aside.as_mut().unwrap_or(&mut self.books.ledger)).await;
        Some((target.clone(), plan))
    }

    /// Carries on the sync that was asked for, or starts one if the app's policy calls for it.
    ///
    /// A comparison that led to nothing still holds, and is left in `compared`.
    async fn operate(
        &mut self,
        rendering: &Rendering,
        compared: &mut Option<(Arc<Target>, Plan)>,
    ) -> Result<Vec<Condition>, Fault> {
        if let Ok(target) = rendering {
            self.match_finalizers(&target.declared.declaration).await?;
        }
        self.follow_operation(rendering);
        self.tend_hooks().await?;
        let mut obstacle = None;
        if self.run.is_none()
            && self.ended.is_none()
            && !self.is_paused()
            && rendering.is_ok()
            && let Some((target, plan)) = self.compare().await
        {
            let situation = Situation {
                app: &self.app,
                edition: &target.edition,
                declared: &target.declared,
                plan: &plan,
                ledger: &self.books.ledger,
                now: Timestamp::now(),
            };
            // A heal that is held back must not count as one.
            let mut fights = self.fights.clone();
            let decision = decide(&situation, &mut fights);
            decision.again_at.into_iter().for_each(|time| self.wake_at(time));
            obstacle = decision.obstacle;
            if let Some(operation) = decision.start {
                let gate = self.closed_window(self.world.mandate.clone(), !operation.initiated_by.automated, None);
                match gate.or_else(|| self.unready_dependencies(&target).filter(|_| !operation.is_partial())) {
                    Some(gate) => obstacle = Some(gate),
                    None => {
                        self.fights = fights;
                        self.start_automated(&operation, &target.aim);
                    }
                }
            }
            *compared = self.run.is_none().then_some((target, plan));
        }
        if !self.hold_run(rendering.as_deref().ok()) {
            Box::pin(self.advance(rendering)).await?;
        }
        let cycle = rendering.as_ref().ok().and_then(|target| self.unready_dependencies(target));
        let cycle = cycle.filter(|obstacle| obstacle.kind == ConditionKind::DependencyError);
        Ok(obstacle.into_iter().filter(|_| self.run.is_none() && self.ended.is_none()).chain(cycle).collect())
    }
}
