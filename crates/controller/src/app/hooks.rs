//! Carries out the engine's moves with hooks, and looks after the hooks that no sync is driving.

use wharf_argo::hooks::{attempt_id, due_in_deletion, patch_to_match_finalizers};
use wharf_argo::status::set_hook_results;
use wharf_cluster::Error;
use wharf_engine::desired::Declaration;
use wharf_engine::guard::Circumstances;
use wharf_engine::hook::{Keeper, Move};
use wharf_engine::ledger::Ledger;
use wharf_engine::ledger::journal::{Attempt, RunState};
use wharf_engine::sync::Step;

use super::books::Books;
use super::premises::Premises;
use super::{Actor, Fault, Term};
use crate::survey::{HookSurvey, Terms, concurrently, unpin_if};
use crate::world::World;

pub struct Hands<'a> {
    pub term: &'a Term,
    pub world: &'a World,
    pub terms: Terms<'a>,
    pub premises: &'a Premises<'a>,
    pub books: &'a mut Books,
    pub hooks: &'a mut HookSurvey,
}

impl Hands<'_> {
    /// Makes the moves that `next` asks for, up to the first that is not about a hook.
    pub async fn work(&mut self, next: impl Fn(Keeper) -> Move + Send) -> Result<Step, Fault> {
        let (world, permit, confirm_data) = (self.world, &self.term.permit, self.terms.confirm_data);
        let circumstances = &Circumstances { vital: world.vital.keys(), confirm_data, ..Circumstances::default() };
        loop {
            let chosen = next(Keeper { ledger: &self.books.ledger, findings: &self.hooks.findings, circumstances });
            if let Move::Start(_, pause) = &chosen {
                tokio::time::sleep(*pause).await;
            }
            if matches!(chosen, Move::Start(..) | Move::Delete(_)) && !self.premises.still_hold(self.term) {
                return Err(Fault::Overtaken);
            }
            if matches!(chosen, Move::Start(..) | Move::Delete(_) | Move::Unpin(..)) && !self.books.is_claimed() {
                self.books.claim(self.term).await?;
                continue;
            }
            match chosen {
                Move::Step(step) => return Ok(step),
                Move::Look(keys) => {
                    self.hooks.look(world, &self.books.ledger, &keys).await;
                    self.books.in_flight.doubt_absences(&mut self.hooks.findings);
                }
                Move::Inspect(key) => self.hooks.inspect(world, self.terms, &self.books.ledger, &key).await,
                Move::DryRun(request) => self.hooks.dry_run(world, &request).await?,
                Move::Store(journal) => {
                    *self.books.ledger.journal_mut() = journal;
                    self.books.store(self.term).await?;
                }
                Move::Start(request, _) => {
                    let started = self.hooks.start(world, permit, &request).await;
                    started.inspect_err(|_| self.books.in_flight.add(request.body.key()))?;
                }
                Move::Unpin(key, uid) => self.hooks.unpin(world, permit, &key, &uid).await?,
                Move::Delete(key) => {
                    let warrant = self.books.stored().and_then(|stored| stored.hook_warrant(&key));
                    self.hooks.delete(world, permit, &warrant.ok_or(Fault::Overtaken)?).await?;
                }
            }
        }
    }
}

impl Actor {
    pub(super) async fn work_on_hooks(&mut self, next: impl Fn(Keeper) -> Move + Send) -> Result<Step, Fault> {
        let premises = &Premises { app: &self.app, around: &self.around, mailbox: &self.mailbox, target: None };
        let terms =
            Terms { options: &self.app.options(), flux: None, confirm_data: self.around.own.confirm_data_deletion };
        let (books, hooks) = (&mut self.books, &mut self.hooks);
        Hands { term: &self.term, world: &self.world, terms, premises, books, hooks }.work(next).await
    }

    /// The attempt that the sync, or the deletion of the app, is in the middle of.
    pub(super) fn attempt_under_way(&self) -> Option<&Attempt> {
        let id = match &self.run {
            Some(run) => attempt_id(&run.state),
            None => due_in_deletion(&self.app).filter(|_| self.app.object.is_terminating())?.to_string(),
        };
        self.books.ledger.journal().attempt().filter(|attempt| attempt.id == id && !attempt.over)
    }

    /// Stores the results of running hooks, and stops those whose sync has ended without them. Every pass does this.
    pub(super) async fn tend_hooks(&mut self) -> Result<(), Fault> {
        if self.run.as_ref().is_some_and(|run| self.books.ledger.began_elsewhere(&attempt_id(&run.state))) {
            self.leave_cluster();
        }
        if self.books.ledger.pinned_hooks().any(|(cluster, _)| cluster != self.world.cluster()) {
            let_go_of_hooks(&self.term, &self.books.ledger, Some(self.world.cluster())).await?;
            self.books.ledger.let_go_elsewhere();
        }
        let is_wanted = self.attempt_under_way().is_some();
        if !is_wanted {
            self.hooks = HookSurvey::default();
        }
        self.hooks.findings.age();
        if self.books.ledger.journal().is_at_rest() {
            return Ok(());
        }
        let only_watch = is_wanted || self.is_paused();
        self.work_on_hooks(move |keeper| if only_watch { keeper.watch() } else { keeper.stop() }).await?;
        let Some(attempt) = self.books.ledger.journal().attempt() else { return Ok(()) };
        let states = self.ended.iter_mut().chain(self.run.iter_mut().filter(|_| is_wanted).map(|run| &mut run.state));
        for state in states.filter(|state| attempt_id(state) == attempt.id) {
            let results = &mut state.sync_result.get_or_insert_default().resources;
            set_hook_results(results, &attempt.runs, &|key| self.world.version_of(key));
        }
        Ok(())
    }

    /// Whether hooks are running that `declaration` has just the same. A migration is not to be cut short by a commit
    /// that has nothing to do with it.
    pub(super) fn runs_hooks_of(&self, declaration: &Declaration) -> bool {
        let runs = self.attempt_under_way().into_iter().flat_map(|attempt| &attempt.runs);
        let mut running = runs.filter(|run| run.state == RunState::Running).peekable();
        running.peek().is_some() && running.all(|run| declaration.hooks.iter().any(|hook| run.is_of(hook)))
    }

    /// Comes before any sync, so that an app is never deployed without the finalizers of its delete hooks.
    pub(super) async fn match_finalizers(&mut self, declaration: &Declaration) -> Result<(), Fault> {
        let Some(patch) = patch_to_match_finalizers(&self.app, declaration) else { return Ok(()) };
        self.books.claim(&self.term).await?;
        self.send(&patch).await
    }

    /// For an app that is refused, or no longer ours.
    pub(super) async fn let_go_of_hooks(&mut self) -> Result<(), Fault> {
        self.hooks = HookSurvey::default();
        let Some(ledger) = self.books.stored() else { return Ok(()) };
        Ok(let_go_of_hooks(&self.term, ledger, None).await?)
    }
}

/// Removes the finalizers from hooks that nobody is going to look after, in every cluster `but` one. They run on.
pub async fn let_go_of_hooks(term: &Term, ledger: &Ledger, but: Option<&str>) -> Result<(), Error> {
    let pinned: Vec<_> = ledger.pinned_hooks().filter(|(cluster, _)| Some(*cluster) != but).collect();
    let mut worlds = vec![term.world.clone()];
    if pinned.iter().any(|(cluster, _)| *cluster != term.world.cluster()) {
        let around = term.surroundings.borrow().clone();
        let reached = concurrently(around.rules.clusters.iter().map(|cluster| term.fleet.reach(cluster)).collect());
        worlds.extend(reached.await.into_iter().flatten());
    }
    for (cluster, entry) in pinned {
        let outcome = match worlds.iter().find(|world| world.cluster() == cluster) {
            Some(world) => unpin_if(world, &term.permit, &entry.object, |live| ledger.has_hook(entry, live)).await,
            None => Err(Error::Unserved("its cluster".to_owned())),
        };
        // An app must be able to leave a cluster that has died.
        match outcome {
            Err(error)
                if matches!(error, Error::Refused(_) | Error::Unserved(_))
                    || (matches!(error, Error::Unreachable(_)) && cluster != term.world.cluster()) =>
            {
                tracing::warn!(object = %entry.object, cluster, %error, "cannot remove the hook finalizer");
            }
            other => other?,
        }
    }
    Ok(())
}
