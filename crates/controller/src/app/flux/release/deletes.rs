//! Helm's deletes, each through the guards. One that is held is pretended, and left for the app to prune.

use std::collections::BTreeSet;

use wharf_cluster::proxy::{Reply, Verdict};
use wharf_engine::guard::{Hold, list};
use wharf_engine::plan::{Item, Plan};
use wharf_flux::release::was_made_for;
use wharf_manifest::{Object, ObjectKey};

use super::answers::{Session, belongs};
use crate::app::{Actor, Fault};
use crate::survey::holds_on_helm_hook;

impl Actor {
    pub(super) async fn judge_deletes(&mut self, session: &mut Session<'_>, deletes: Vec<(Object, Reply<Verdict>)>) {
        let mut going = BTreeSet::new();
        if session.objection().is_none() {
            match self.condemn(session, deletes.iter().map(|(live, _)| live).collect()).await {
                Ok(keys) => going = keys,
                Err(fault) => session.bar(fault.into()),
            }
        }
        for (live, reply) in deletes {
            let key = live.key();
            let warrant = self.books.warrant(&key).filter(|it| going.contains(&key) && it.uid() == live.uid());
            self.current.survey.doubt([&key]);
            let verdict = match (session.objection(), warrant) {
                (Some(objection), _) => Verdict::Refuse(objection),
                (None, Some(warrant)) => {
                    tracing::info!(object = %key, "helm deletes");
                    Verdict::Warranted(warrant)
                }
                (None, None) => Verdict::Pretend,
            };
            reply.send(verdict).ok();
        }
    }

    /// Gives those that may go now.
    async fn condemn(&mut self, session: &mut Session<'_>, asked: Vec<&Object>) -> Result<BTreeSet<ObjectKey>, Fault> {
        let (ledger, place) = (&mut self.books.ledger, &session.place);
        // A definition that has moved from the templates to crds/ is the app's no longer.
        ledger.keep_only(|key| !session.definitions.contains(key) || session.staying.objects.contains_key(key));
        let asked = asked.into_iter().filter(|live| !session.definitions.contains(&live.key()));
        let mut keys = Vec::new();
        for (key, live) in asked.map(|live| (live.key(), live)) {
            // It is of an earlier revision than the one that was taken over.
            let is_stray = ledger.get(&key).is_none() && !self.world.board.is_in_a_ledger(&key, self.app.object.uid());
            if is_stray && was_made_for(live, &place.name, &place.namespace) {
                ledger.adopt(&key, live.uid());
            }
            session.staying.objects.remove(&key);
            keys.push(key);
        }
        keys.iter().for_each(|key| self.books.ledger.request_prune(key));
        self.current.survey.doubt(&keys);
        self.current.survey.inspect(&keys);
        let is_paused = self.term.surroundings.borrow().pause_of(&self.app).is_some();
        let going = |plan: Plan| -> BTreeSet<ObjectKey> {
            let may_go = |item: &Item| !is_paused && item.is_prunable() && keys.contains(&item.key);
            plan.items.into_iter().filter(may_go).map(|item| item.key).collect()
        };
        going(self.plan_for(session).await).iter().for_each(|key| self.books.ledger.condemn(key));
        self.books.store(&self.term).await?;
        // That has brought what other replicas have stored.
        Ok(going(self.plan_for(session).await))
    }

    /// Helm deletes whatever has a hook's name, before it creates the hook and as the hook's policy says.
    pub(super) async fn judge_hook(&mut self, session: &Session<'_>, live: &Object) -> Verdict {
        let (key, place) = (live.key(), &session.place);
        let others = self.world.board.others(&self.app.id(), [&key].into_iter()).remove(&key).unwrap_or_default();
        let owner = others.holder.map(|holder| holder.app).or(others.declared_by);
        if let Some(reason) = session.objection().or(owner.map(|owner| belongs(&key, &owner))) {
            return Verdict::Refuse(reason);
        }
        if live.annotation("helm.sh/hook").is_none() && !was_made_for(live, &place.name, &place.namespace) {
            return Verdict::Refuse(format!(
                "{key} exists and is no hook, so it is not replaced: rename one of the two"
            ));
        }
        let Some(target) = self.current.target.clone() else { return Verdict::Pretend };
        let (goal, is_new) = (target.goal(&self.app, &self.around), session.hooks.contains(live.uid()));
        let holds = holds_on_helm_hook(&self.world, goal.terms(), &self.books.ledger, live, is_new).await;
        let reason = format!("the hook {key} is not deleted: {}", list(&holds));
        match holds[..] {
            [] => Verdict::Hook,
            [Hold::Unverified(_)] => Verdict::Refuse(reason),
            _ => {
                self.flux_event("Warning", "DeletionHeldWarning", &reason);
                Verdict::Pretend
            }
        }
    }
}
