//! The ledger's side of the proxy: what a revision is about to create is entered before Helm writes any of it.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use wharf_cluster::proxy::{Forbids, Question, Role, Verdict};
use wharf_engine::desired::Declaration;
use wharf_engine::guard::Purpose;
use wharf_engine::ledger::{AppId, State};
use wharf_engine::plan::{self, Item, Plan};
use wharf_flux::release::{Action, Course, hooks_of};
use wharf_flux::{Failure, rival};
use wharf_manifest::{Object, ObjectKey};
use wharf_source::release::Release;

use super::run::{Job, Setback};
use crate::app::Actor;
use crate::flux::release::{Place, Setting, state_error};
use crate::survey::Goal;
use crate::world::World;

/// How long another app gets to pass on an object that it has dropped.
const HANDOVER: Duration = Duration::from_secs(5);

/// One run of Helm.
pub struct Session<'a> {
    pub job: Job<'a>,
    pub place: Place,
    /// The objects of a release that becomes ours by this upgrade.
    pub found: Vec<(ObjectKey, String)>,
    /// The chart's `crds/`.
    pub definitions: BTreeSet<ObjectKey>,
    /// What is to stay, as far as Helm has told.
    pub staying: Declaration,
    pub has_stored: bool,
    /// Those that Helm has been allowed to create.
    creating: BTreeSet<ObjectKey>,
    /// The UIDs of the hooks that it has created.
    pub hooks: BTreeSet<String>,
    /// Why it may write nothing more.
    objection: Arc<OnceLock<String>>,
    /// The books are shut.
    pub fault: Option<crate::app::Fault>,
}

impl<'a> Session<'a> {
    pub fn new(job: Job<'a>, place: Place) -> Self {
        let (found, definitions, staying, has_stored, creating, hooks, objection, fault) = Default::default();
        Self { job, place, found, definitions, staying, has_stored, creating, hooks, objection, fault }
    }

    pub fn objection(&self) -> Option<String> {
        self.objection.get().cloned()
    }

    pub fn bar(&mut self, setback: Setback) {
        let reason = match setback {
            Setback::Failure(failure) => failure.message,
            Setback::Fault(fault) => format!("the ledger cannot be stored: {}", self.fault.insert(fault)),
        };
        self.objection.set(reason).ok();
    }

    /// For every create and change.
    pub fn forbids(&self, world: Arc<World>, app: AppId) -> Forbids {
        let objection = self.objection.clone();
        Arc::new(move |key| {
            let taken = || owner_of(&world, &app, key).map(|owner| belongs(key, &owner));
            objection.get().cloned().or_else(|| world.forbids(key)).or_else(taken)
        })
    }
}

/// The other app that has the object, and does not offer it.
pub fn owner_of(world: &World, app: &AppId, key: &ObjectKey) -> Option<String> {
    let holder = world.board.others(app, [key].into_iter()).remove(key)?.holder?;
    holder.entry.is_none_or(|entry| entry.state != State::Offered).then_some(holder.app)
}

pub fn belongs(key: &ObjectKey, owner: &str) -> String {
    format!("{key} belongs to the app {owner}, and is left alone. Remove it from one of the two")
}

impl Actor {
    /// Helm sends the objects of one kind at once, so their deletes share a plan and a write of the ledger.
    pub(super) async fn answer(&mut self, course: &Course, session: &mut Session<'_>, questions: Vec<Question>) {
        let mut deletes = Vec::new();
        for question in questions {
            match question {
                Question::Created { object, role: Role::Storage, reply } => {
                    session.has_stored = true;
                    self.enter_revision(course, session, &object).await.unwrap_or_else(|setback| session.bar(setback));
                    reply.send(()).ok();
                }
                Question::Created { object, role, reply } => {
                    let key = object.key();
                    tracing::info!(object = %key, "helm has created");
                    if role == Role::Hook {
                        session.hooks.insert(object.uid().to_owned());
                    } else if session.creating.contains(&key) {
                        self.books.ledger.created(&key, object.uid());
                        self.current.survey.doubt([&key]);
                    }
                    reply.send(()).ok();
                }
                Question::Create { object, reply, .. } => drop(reply.send(self.may_create(session, &object).await)),
                Question::Delete { role: Role::Storage, reply, .. } => drop(reply.send(Verdict::Own)),
                Question::Delete { live, reply, .. } if session.staying.spared.contains(&live.key()) => {
                    reply.send(self.judge_hook(session, &live).await).ok();
                }
                Question::Delete { live, reply, .. } => deletes.push((live, reply)),
            }
        }
        if !deletes.is_empty() {
            self.judge_deletes(session, deletes).await;
        }
    }

    /// Makes it what the app declares while Helm works on it. Of one that is uninstalled, only the hooks count.
    pub(super) async fn serve_revision(
        &mut self,
        course: &Course,
        session: &mut Session<'_>,
        release: Option<&Release>,
    ) -> Result<(), Failure> {
        let stays = release.filter(|_| !matches!(session.job.action, Action::Remove | Action::Uninstall));
        let objects = stays.map(Release::objects).transpose().map_err(state_error)?.unwrap_or_default();
        let (hooks, secrets) = (release.map(hooks_of).unwrap_or_default(), session.job.secrets);
        let setting = Setting { world: &self.world, around: &self.around, app: &self.app, course, secrets };
        let target = setting.target(objects, hooks, &course.status.last_attempted_revision, None).await?;
        session.staying = target.declared.declaration.clone();
        (self.current.target, self.flux.release.declared) = (Some(Arc::new(target)), None);
        self.publish(None);
        Ok(())
    }

    async fn enter_revision(
        &mut self,
        course: &Course,
        session: &mut Session<'_>,
        secret: &Object,
    ) -> Result<(), Setback> {
        let release = Release::decode(secret).map_err(state_error)?;
        self.enter_found(&session.found);
        self.serve_revision(course, session, Some(&release)).await?;
        if let Some(key) = rival::declared(&session.staying).next().filter(|_| self.world.is_ours_alone) {
            return Err(refuse_rival(key).into());
        }
        let (since, mut plan) = (Instant::now(), self.plan_for(session).await);
        let shared = |item: &Item| match &item.action {
            plan::Action::Shared(owner) => Some(belongs(&item.key, owner)),
            _ => None,
        };
        while let Some(reason) = plan.items.iter().find_map(shared) {
            if since.elapsed() > HANDOVER {
                return Err(Failure::new("", reason).into());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
            plan = self.plan_for(session).await;
        }
        let is_absent = |item: &&Item| item.live.is_none() && matches!(item.action, plan::Action::Nothing);
        for item in plan.items.iter().filter(is_absent).filter(|item| item.state.is_none()) {
            self.books.ledger.intend(&item.key, Timestamp::now());
        }
        Ok(self.books.store(&self.term).await?)
    }

    pub(super) fn enter_found(&mut self, found: &[(ObjectKey, String)]) {
        for (key, uid) in found {
            if self.books.ledger.get(key).is_none() {
                self.books.ledger.created(key, uid);
            }
        }
    }

    /// What the manifest does not have, such as a hook or the namespace that is asked for, is never the app's.
    async fn may_create(&mut self, session: &mut Session<'_>, object: &Object) -> Result<(), String> {
        let key = object.key();
        if self.world.is_ours_alone && rival::would_fight(object) {
            return Err(refuse_rival(&key).message);
        }
        if session.objection().is_none() && session.staying.objects.contains_key(&key) {
            if !self.books.ledger.intents().any(|(intended, _)| *intended == key) {
                self.books.ledger.intend(&key, Timestamp::now());
                self.books.store(&self.term).await.unwrap_or_else(|fault| session.bar(fault.into()));
            }
            session.creating.insert(key);
        }
        session.objection().map_or(Ok(()), Err)
    }

    pub(super) async fn plan_for(&mut self, session: &Session<'_>) -> Plan {
        let Some(target) = self.current.target.clone() else { return Plan::default() };
        let purpose = if self.app.object.is_terminating() { Purpose::AppDeletion } else { Purpose::Prune };
        let goal = Goal { declaration: &session.staying, purpose, ..target.goal(&self.app, &self.around) };
        self.current.survey.hint(self.mailbox.take_changed());
        self.current.survey.plan(&self.world, &goal, &mut self.books.ledger).await
    }

    pub(super) fn close_session(&mut self, session: &Session<'_>, has_succeeded: bool) {
        self.current.survey.poll();
        if has_succeeded && matches!(session.job.action, Action::Remove | Action::Uninstall) {
            let left: Vec<ObjectKey> = self.books.ledger.entries().keys().cloned().collect();
            left.iter().for_each(|key| self.books.ledger.request_prune(key));
        }
        if !session.has_stored || session.fault.is_some() {
            return;
        }
        let unsent = self.books.ledger.intents().map(|(key, _)| key).filter(|key| !session.creating.contains(key));
        let unsent: BTreeSet<ObjectKey> =
            unsent.filter(|key| session.staying.objects.contains_key(key)).cloned().collect();
        self.books.ledger.keep_only(|key| !unsent.contains(key));
    }

    /// For a release that is gone from Helm's storage, as when somebody has detached it. Only the deletes that Helm
    /// has asked for still stand.
    pub(super) fn let_go_of_unasked(&mut self) {
        let unasked = self
            .books
            .ledger
            .entries()
            .iter()
            .filter(|(_, entry)| matches!(entry.state, State::Owned | State::Inherited));
        let unasked: BTreeSet<ObjectKey> = unasked.map(|(key, _)| key.clone()).collect();
        self.books.ledger.keep_only(|key| !unasked.contains(key));
    }
}

fn refuse_rival(key: &ObjectKey) -> Failure {
    Failure::new("", format!("{key} is another controller for the objects that Wharfinger runs. {}", rival::CURE))
}
