//! Feeds the engine and carries out its steps, in the controller's order.

use std::sync::Arc;

use wharf_engine::compare::{ChangeKind, Comparison, Verdict, at_a_glance};
use wharf_engine::desired::{Declaration, Desired};
use wharf_engine::guard::{Circumstances, Disposal, Facts, Siblings};
use wharf_engine::ledger::{Adoption, State};
use wharf_engine::observed::{Holder, Observed, Others, Sight};
use wharf_engine::plan::{Item, Plan, plan};
use wharf_engine::sync::{self, Order, Outcome, Progress, Step};
use wharf_manifest::ObjectKey;

use super::cluster::Failure;
use super::git::{self, KEYS};
use super::world::{Crash, Decision, World};
use crate::support::{change, comparison, show};

impl World {
    pub fn pass(&mut self, app: usize) -> Result<(), Crash> {
        for _ in 0..200 {
            self.advance(app)?;
            if self.apps[app].memory.progress.is_none() {
                return Ok(());
            }
        }
        panic!("a sync of app {app} does not end");
    }

    pub fn look(&mut self, app: usize) -> Result<(), Crash> {
        if self.apps[app].memory.progress.is_none() && self.replan(app).is_some() { self.store(app) } else { Ok(()) }
    }

    /// Decides on a step, or carries out the one that was decided on.
    pub fn advance(&mut self, app: usize) -> Result<(), Crash> {
        if let Some(decision) = self.apps[app].memory.decision.take() {
            return self.carry_out(app, &decision);
        }
        let Some(plan) = self.replan(app) else { return Ok(()) };
        let progress = self.apps[app].memory.progress.get_or_insert_with(|| Progress::new(&plan));
        let step = sync::next(&plan, &Order { prune: true, ..Order::default() }, progress);
        progress.begin(&step);
        self.note(|| format!("  {app} decides {}", show(&step)));
        if let Step::Delete(keys) = &step {
            keys.iter().for_each(|key| self.check_decision_to_delete(app, item(&plan, key)));
        }
        self.apps[app].memory.decision = Some(Arc::new(Decision { plan, step }));
        Ok(())
    }

    /// None while the app cannot render.
    pub fn replan(&mut self, number: usize) -> Option<Plan> {
        if self.apps[number].memory.rendered.is_none() {
            self.render(number);
        }
        let memory = &self.apps[number].memory;
        let (commit, declaration) = memory.rendered.clone().filter(|_| !memory.broken)?;
        let observed = self.observe(number, &declaration);
        let circumstances = Circumstances { siblings: self.siblings(commit), ..Circumstances::default() };
        let app = &mut self.apps[number];
        if app.automated {
            self.adopted.extend(declaration.objects.keys().filter_map(|key| Some(observed.record(key)?.uid.clone())));
        }
        let adoption = if app.automated { Adoption::OnSight } else { Adoption::OnSync };
        app.ledger.observe(&declaration, &observed, adoption, self.now);
        let plan = plan(&declaration, &app.ledger, &observed, &circumstances);
        app.ledger.note_holds(&plan, None, self.now);
        Some(plan)
    }

    fn siblings(&self, commit: usize) -> Siblings {
        let (mut awaited, mut broken) = (Vec::new(), Vec::new());
        for (number, app) in self.apps.iter().enumerate() {
            if app.memory.rendered.as_ref().is_none_or(|(rendered, _)| *rendered < commit) {
                if app.memory.broken { &mut broken } else { &mut awaited }.push(number.to_string());
            }
        }
        Siblings { awaited: awaited.into(), broken: broken.into() }
    }

    fn observe(&self, app: usize, declaration: &Declaration) -> Observed {
        let mut observed = Observed::default();
        for key in KEYS.iter() {
            let desired = declaration.objects.get(key);
            if desired.is_none() && self.apps[app].ledger.get(key).is_none() {
                continue;
            }
            let sight = self.cluster.sight(key);
            if !matches!(sight, Sight::Unknown(_)) {
                let compared = desired.map(|desired| self.compare(app, desired, &sight));
                let may_go = compared.as_ref().is_none_or(|compared| compared.is_recreate());
                if let Some(live) = self.cluster.objects.get(key).filter(|_| may_go) {
                    let disposal = Disposal { protections: git::protections(&live.object), ..Disposal::default() };
                    observed.facts.insert(key.clone(), Ok(Facts::of(&live.object, disposal)));
                }
                observed.comparisons.extend(compared.map(|compared| (key.clone(), Ok(compared))));
            }
            observed.live.insert(key.clone(), sight);
            observed.others.insert(key.clone(), self.others(app, key));
        }
        observed
    }

    fn compare(&self, app: usize, desired: &Desired, sight: &Sight) -> Arc<Comparison> {
        let (app, key) = (&self.apps[app], &desired.key);
        let known = app.memory.comparisons.get(key);
        if let Some((_, known)) =
            known.filter(|(live, known)| *live == sight.digest() && known.desired == desired.digest)
        {
            return known.clone();
        }
        at_a_glance(desired, sight.record().map(Arc::as_ref), app.ledger.get(key)).map(Arc::new).unwrap_or_else(|| {
            let verdict = match key.name.as_str() {
                _ if self.cluster.objects[key].object.at(&["spec"]) == desired.body.at(&["spec"]) => {
                    Verdict::Same(Arc::default())
                }
                "immutable" => change(desired, ChangeKind::Recreate),
                _ => change(desired, ChangeKind::Update),
            };
            comparison(desired, verdict)
        })
    }

    /// Of several holders, the one with the best claim: one that has not offered it, and then the oldest.
    fn others(&self, app: usize, key: &ObjectKey) -> Others {
        let others = || self.apps.iter().enumerate().filter(|(number, _)| *number != app);
        let entries = others().filter_map(|(number, other)| Some((number, other.stored.get(key)?)));
        let holder = entries.min_by_key(|(number, entry)| (entry.state == State::Offered, *number));
        let declarer = others().find(|(_, other)| match &other.memory.rendered {
            Some((_, declaration)) => declaration.objects.contains_key(key),
            None => other.stored.wanted().contains(key),
        });
        Others {
            holder: holder.map(|(number, entry)| Holder {
                outside: false,
                app: number.to_string(),
                older: number < app,
                entry: Some(entry.clone()),
            }),
            declared_by: declarer.map(|(number, _)| number.to_string()),
        }
    }

    fn carry_out(&mut self, app: usize, Decision { plan, step }: &Decision) -> Result<(), Crash> {
        match step {
            Step::Check(keys, _) => {
                for desired in keys.iter().filter_map(|key| item(plan, key).desired.as_ref()) {
                    let checked = comparison(desired, change(desired, ChangeKind::Create));
                    self.apps[app].memory.comparisons.insert(desired.key.clone(), (None, checked));
                }
                Ok(())
            }
            Step::Claim(keys) => {
                for key in keys {
                    match &item(plan, key).live {
                        Some(live) => {
                            self.adopted.insert(live.uid.clone());
                            self.apps[app].ledger.adopt(key, &live.uid);
                        }
                        None => self.apps[app].ledger.intend(key, self.now),
                    }
                }
                self.store(app)
            }
            Step::Write(keys) => keys.iter().try_for_each(|key| self.write(app, item(plan, key))),
            // Each round reads the facts afresh.
            Step::Inspect(_) => Ok(()),
            Step::Condemn(keys) => {
                keys.iter().for_each(|key| self.apps[app].ledger.condemn(key));
                self.store(app)
            }
            Step::Delete(keys) => keys.iter().try_for_each(|key| self.delete(app, item(plan, key))),
            Step::Wait(wait) if wait.cause.patience().is_some() => {
                self.progress(app).give_up(wait.cause);
                Ok(())
            }
            Step::Wait(_) | Step::Done | Step::Fail(_) => {
                self.apps[app].memory.progress = None;
                self.store(app)
            }
        }
    }

    fn write(&mut self, app: usize, item: &Item) -> Result<(), Crash> {
        let (key, desired) = (&item.key, item.desired.as_ref().unwrap());
        let (answer, outcome) = match &item.live {
            Some(live) => (self.cluster.update(&desired.body, &live.uid), Outcome::Updated),
            None => (self.cluster.create(&desired.body), Outcome::Created),
        };
        self.effect()?;
        if let Ok(live) = &answer {
            let app = &mut self.apps[app];
            if outcome == Outcome::Created {
                app.ledger.created(key, &live.record.uid);
            }
            let after = item.comparison.as_ref().unwrap().after_write(desired, &live.object);
            app.memory.comparisons.insert(key.clone(), (Some(live.record.digest), Arc::new(after)));
        }
        self.record(app, key, answer.map(|_| Some(outcome)));
        Ok(())
    }

    fn delete(&mut self, app: usize, item: &Item) -> Result<(), Crash> {
        let key = &item.key;
        let Some(warrant) = self.apps[app].stored.warrant(key) else { panic!("{key} is deleted with no warrant") };
        let answer = self.cluster.delete(warrant.key(), warrant.uid());
        if let Ok(victim) = &answer {
            self.deletes += 1;
            self.check_victim(victim);
        }
        self.effect()?;
        // A recreation has its outcome when it has been written.
        self.record(app, key, answer.map(|_| (!item.is_declared()).then_some(Outcome::Pruned)));
        Ok(())
    }

    fn record(&mut self, app: usize, key: &ObjectKey, result: Result<Option<Outcome>, Failure>) {
        match result {
            Ok(None) => {}
            Ok(Some(outcome)) => self.progress(app).record(key, outcome),
            Err(Failure::Conflict) => self.progress(app).conflicted(key),
            Err(Failure::Error) => self.progress(app).record(key, Outcome::Failed("it failed".into())),
        }
    }

    fn progress(&mut self, app: usize) -> &mut Progress {
        self.apps[app].memory.progress.as_mut().unwrap()
    }
}

fn item<'a>(plan: &'a Plan, key: &ObjectKey) -> &'a Item {
    plan.items.iter().find(|item| item.key == *key).unwrap()
}
