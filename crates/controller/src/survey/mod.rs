//! Gathers what a plan needs, and keeps it, so that the next plan reads only what has changed.

mod compare;
mod facts;
mod family;
mod hooks;
mod letting_go;
mod look;
mod reads;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use futures::future::BoxFuture;
use jiff::Timestamp;
use wharf_argo::Settings;
use wharf_argo::options::Options;
use wharf_argo::workload::rivals;
use wharf_cluster::{KindWatch, Resource};
use wharf_engine::compare::{Comparison, Verdict};
use wharf_engine::desired::{Declaration, Desired};
use wharf_engine::guard::{Circumstances, Disposal, Hold, Purpose, Siblings};
use wharf_engine::health::Status;
use wharf_engine::ledger::{Adoption, Ledger, State};
use wharf_engine::observed::{Holder, Observed, Sight};
use wharf_engine::plan::{Action, Plan, plan};
use wharf_flux::Kind;
use wharf_manifest::{GroupKind, Object, ObjectKey};

pub use self::hooks::{HookSurvey, holds_on_helm_hook, unpin_if};
use self::reads::Read;
use crate::board::Moment;
use crate::world::World;

/// How many objects of one app are read or written at once. The connection has its own limit for all apps together.
pub const WIDTH: usize = 16;
/// So many bodies, or requests that wait, are in memory at once.
pub const BATCH: usize = 200;

/// What a plan is to be made for.
#[derive(Clone)]
pub struct Goal<'a> {
    pub declaration: &'a Declaration,
    pub options: &'a Options,
    pub settings: &'a Settings,
    /// The app's kind, if it is Flux's. Argo CD's options and settings then say nothing of its objects.
    pub flux: Option<Kind>,
    pub purpose: Purpose,
    pub adoption: Adoption,
    pub confirm_data: bool,
    pub approval: Option<Timestamp>,
    /// One for each source from which other apps could have had the same news.
    pub moments: Vec<Moment>,
}

/// What an app and the settings say about any delete.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub options: &'a Options,
    pub flux: Option<Kind>,
    pub confirm_data: bool,
}

impl Terms<'_> {
    fn disposal_of(&self, live: &Object) -> Disposal {
        let Some(kind) = self.flux else { return self.options.disposal_of(live) };
        let disposal = wharf_flux::marks::disposal_of(live, kind);
        Disposal { propagation: self.options.propagation.unwrap_or(disposal.propagation), ..disposal }
    }
}

impl Goal<'_> {
    pub fn terms(&self) -> Terms<'_> {
        Terms { options: self.options, flux: self.flux, confirm_data: self.confirm_data }
    }

    /// The declared workloads that would fight us for the app.
    fn rivals(&self) -> BTreeSet<ObjectKey> {
        match self.flux {
            Some(_) => wharf_flux::rival::declared(self.declaration).cloned().collect(),
            None => rivals(self.declaration, &self.settings.namespace).cloned().collect(),
        }
    }

    fn excludes(&self, kind: &GroupKind) -> bool {
        self.flux.is_none() && self.settings.excludes(kind)
    }
}

#[derive(Default)]
pub struct Survey {
    observed: Observed,
    /// The route by which each object was read.
    routes: BTreeMap<ObjectKey, Arc<Resource>>,
    watches: Vec<(Arc<Resource>, Arc<KindWatch>)>,
    /// To be looked up in the index again.
    hinted: BTreeSet<ObjectKey>,
    is_all_hinted: bool,
    /// To be read live.
    doubted: BTreeSet<ObjectKey>,
    /// Those whose delete the server has accepted, until they are seen to be gone or replaced.
    deleted: BTreeSet<ObjectKey>,
    /// To be dry-run even if they are absent.
    to_check: BTreeSet<ObjectKey>,
    /// What the facts were gathered under.
    facts_for: Option<Box<(Options, Purpose, bool)>>,
}

impl Survey {
    /// Brings `ledger` up to date, in memory, and plans.
    pub fn plan<'a>(&'a mut self, world: &'a World, goal: &'a Goal<'a>, ledger: &'a mut Ledger) -> BoxFuture<'a, Plan> {
        Box::pin(async move {
            let app = ledger.app().clone();
            let (siblings, is_observed) = loop {
                let bodies = self.look(world, goal, ledger).await;
                let others = world.board.others(&app, self.observed.live.keys());
                self.observed.others = others.clone();
                self.assume_held(world.board.unknown_holder(), ledger);
                ledger.observe(goal.declaration, &self.observed, goal.adoption, Timestamp::now());
                let compared = self.compare(world, goal, ledger, bodies).await;
                self.gather_facts(world, goal, ledger).await;
                // Nothing has been learnt since the ledger observed, and no other app or delete is involved.
                if !compared && self.observed.facts.is_empty() && self.observed.others.is_empty() {
                    break (Siblings::default(), true);
                }
                // A sibling posts that it has rendered along with what it declares, so the latter is read last.
                let drops = self.observed.facts.keys().any(|key| !goal.declaration.objects.contains_key(key));
                let siblings = if drops { world.board.siblings(&app.uid, &goal.moments) } else { Siblings::default() };
                if world.board.others(&app, self.observed.live.keys()) == others {
                    break (siblings, false);
                }
            };
            let now = Timestamp::now();
            if !is_observed {
                ledger.observe(goal.declaration, &self.observed, goal.adoption, now);
            }
            let Goal { purpose, confirm_data, approval, .. } = *goal;
            let may_prune = purpose != Purpose::AppDeletion && !self.observed.facts.is_empty();
            let vital = match goal.flux {
                Some(_) => world.vital.keys_for_flux(may_prune.then_some(&app.namespace)),
                None => world.vital.keys(),
            };
            let circumstances = Circumstances {
                purpose,
                siblings,
                unready_releases: if may_prune { self.unready_releases(goal) } else { Vec::new() },
                vital,
                rivals: if world.is_ours_alone { goal.rivals() } else { BTreeSet::new() },
                confirm_data,
                approval,
                abandoned: world.is_abandoned,
            };
            let plan = plan(goal.declaration, ledger, &self.observed, &circumstances);
            ledger.note_holds(&plan, approval, now);
            plan
        })
    }

    fn unready_releases(&self, goal: &Goal) -> Vec<ObjectKey> {
        let health = |key| Some(self.observed.record(key)?.health.as_ref()?.status);
        let declared = goal.declaration.objects.keys().filter(|_| goal.flux == Some(Kind::Kustomization));
        let unready =
            declared.filter(|key| Kind::of(key) == Some(Kind::HelmRelease) && health(key) != Some(Status::Healthy));
        unready.cloned().collect()
    }

    /// Keeps the app from adopting anything.
    fn assume_held(&mut self, holder: Option<Holder>, ledger: &Ledger) {
        let Some(holder) = holder else { return };
        for (key, _) in self.observed.live.iter().filter(|(key, it)| it.record().is_some() && ledger.get(key).is_none())
        {
            self.observed.others.entry(key.clone()).or_default().holder.get_or_insert_with(|| holder.clone());
        }
    }

    pub fn route(&self, key: &ObjectKey) -> Option<&Arc<Resource>> {
        self.routes.get(key)
    }

    fn watch(&self, route: &Arc<Resource>) -> Option<&KindWatch> {
        self.watches.iter().find(|(watched, _)| watched == route).map(|(_, watch)| &**watch)
    }

    fn watch_of(&self, key: &ObjectKey) -> Option<&KindWatch> {
        self.watch(self.routes.get(key)?)
    }

    /// The index has news of these objects.
    pub fn hint(&mut self, keys: impl IntoIterator<Item = ObjectKey>) {
        self.hinted.extend(keys);
    }

    /// What is known of these objects may be wrong.
    pub fn doubt<'a>(&mut self, keys: impl IntoIterator<Item = &'a ObjectKey>) {
        for key in keys {
            self.observed.comparisons.remove(key);
            self.doubted.insert(key.clone());
        }
    }

    pub fn deleted(&mut self, key: &ObjectKey) {
        self.deleted.insert(key.clone());
    }

    /// Has the server judge the writes of these objects, whether they exist or not.
    pub fn check<'a>(&mut self, keys: impl IntoIterator<Item = &'a ObjectKey>) {
        for key in keys {
            self.observed.comparisons.remove(key);
            self.hinted.insert(key.clone());
            self.to_check.insert(key.clone());
        }
    }

    pub fn inspect(&mut self, keys: &[ObjectKey]) {
        keys.iter().for_each(|key| drop(self.observed.facts.remove(key)));
    }

    /// The answer to a write is the comparison after it.
    pub async fn wrote(&mut self, world: &World, desired: &Desired, planned: &Comparison, answer: &Object) {
        let record = world.judge.record(answer, &world.digester, self.watch_of(&desired.key)).await;
        self.saw(&desired.key, Sight::Present(record));
        self.observed.comparisons.insert(desired.key.clone(), Ok(Arc::new(planned.after_write(desired, answer))));
    }

    /// Whether the plan rests on anything that only [`Self::retry`] would find to have changed.
    /// A hold that keeps nobody waiting can do with the ordinary poll.
    pub fn is_troubled(plan: &Plan, prunes: bool) -> bool {
        plan.items.iter().any(|item| match &item.action {
            Action::Unknown(_) | Action::Unserved => true,
            Action::Refused(refusal) => refusal.is_circumstantial(),
            Action::Held(holds) => {
                let awaited = prunes || matches!(item.state, Some(State::PruneRequested | State::Deleting));
                awaited && holds.iter().any(Hold::needs_polling) && !holds.iter().any(Hold::is_for_keeps)
            }
            _ => false,
        })
    }

    /// Asks again whatever failed, was refused, or holds up a delete.
    pub fn retry(&mut self) {
        let unseen =
            self.observed.live.iter().filter(|(_, sight)| matches!(sight, Sight::Unknown(_) | Sight::Unserved));
        self.hinted.extend(unseen.map(|(key, _)| key.clone()));
        self.keep_verdicts(|verdict| !matches!(verdict, Verdict::Refused(_)));
        self.observed.facts.clear();
    }

    /// Like [`Self::retry`], and finds drift in the kinds that cannot be watched.
    pub fn poll(&mut self) {
        self.retry();
        self.is_all_hinted = true;
    }

    /// Whether a [`Self::poll`] would find nothing to read or to ask again.
    pub fn is_confirmed(&self) -> bool {
        let is_so = |(key, sight)| self.watch_of(key).and_then(|watch| watch.sight(key)).as_ref() == Some(sight);
        self.observed.facts.is_empty() && self.observed.live.iter().all(is_so)
    }

    /// A sync checks everything before it writes, and an old dry run is no check.
    pub fn begin_sync(&mut self) {
        self.poll();
        self.keep_verdicts(|verdict| matches!(verdict, Verdict::Same(_)));
    }

    /// Trusts neither the index nor the ledger's digests.
    pub fn start_over(&mut self) {
        let keys: Vec<ObjectKey> = self.observed.live.keys().cloned().collect();
        self.doubt(&keys);
        self.to_check.extend(keys.into_iter().filter(|key| self.observed.record(key).is_some()));
        self.observed.facts.clear();
    }

    fn keep_verdicts(&mut self, keep: fn(&Verdict) -> bool) {
        self.observed
            .comparisons
            .retain(|_, comparison| comparison.as_ref().is_ok_and(|comparison| keep(&comparison.verdict)));
    }

    /// Only a change beyond the status makes what was worked out about an object void.
    fn saw(&mut self, key: &ObjectKey, sight: Sight) {
        let known = self.observed.live.get_mut(key);
        let is_same = |old: &&mut Sight| discriminant(*old) == discriminant(&sight) && old.digest() == sight.digest();
        match known.filter(is_same) {
            Some(old) => *old = sight,
            None => {
                self.observed.comparisons.remove(key);
                self.observed.facts.remove(key);
                self.observed.live.insert(key.clone(), sight);
            }
        }
    }
}

/// What a live read says of an object. The watch of its kind is told.
async fn sight_of(world: &World, watch: Option<&KindWatch>, key: &ObjectKey, read: &Read) -> Sight {
    match read {
        Ok(Some(live)) => Sight::Present(world.judge.record(live, &world.digester, watch).await),
        Ok(None) => {
            watch.into_iter().for_each(|watch| watch.learn_absence(key));
            Sight::Absent
        }
        Err(wharf_cluster::Error::Unserved(_)) => Sight::Unserved,
        Err(error) => Sight::Unknown(error.to_string()),
    }
}

/// Runs the futures, [`WIDTH`] at a time.
pub async fn concurrently<T>(futures: Vec<impl Future<Output = T>>) -> Vec<T> {
    use futures::StreamExt;
    futures::stream::iter(futures).buffer_unordered(WIDTH).collect().await
}
