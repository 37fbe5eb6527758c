//! What an app left in a cluster that it no longer targets. It goes only with an approval, through the same guards.

use std::collections::BTreeMap;

use jiff::Timestamp;
use wharf_argo::status::{self, failure_message};
use wharf_argo::{Condition, ConditionKind};
use wharf_engine::desired::Declaration;
use wharf_engine::guard::{Hold, Purpose, list};
use wharf_engine::hook::Script;
use wharf_engine::ledger::Adoption;
use wharf_engine::plan::Item;
use wharf_engine::sync::Order;

use super::drive::{Drive, Ending, Scene, Stop};
use super::premises::Premises;
use super::{Actor, Fault};
use crate::survey::{Goal, Survey};
use crate::world::World;

/// By cluster.
pub type Abandoned = BTreeMap<String, Survey>;

impl Actor {
    pub(super) async fn tend_abandoned(&mut self) -> Result<Vec<Condition>, Fault> {
        let clusters: Vec<String> = self.books.ledger.other_clusters().into_iter().map(str::to_owned).collect();
        self.abandoned.retain(|cluster, _| clusters.contains(cluster));
        self.held_elsewhere.clear();
        let mut conditions = Vec::new();
        for cluster in clusters {
            let Some(world) = self.find_cluster(&cluster).await else {
                conditions.extend(self.offer_to_forget(&cluster));
                continue;
            };
            self.books.face(&cluster);
            let outcome = self.clear(&world).await;
            self.books.face(self.world.cluster());
            conditions.extend(outcome?);
        }
        Ok(conditions)
    }

    /// Among those that the app's project would let it deploy to.
    async fn find_cluster(&self, id: &str) -> Option<World> {
        let (rules, fleet) = (&self.around.rules, &self.term.fleet);
        let mandates =
            rules.clusters.iter().filter_map(|cluster| rules.admit_to(&self.app, cluster, &self.around.settings).ok());
        let candidates: Vec<_> = mandates.map(|mandate| (mandate.cluster.clone(), mandate)).collect();
        let (world, mandate) = fleet.find(id, &candidates).await?;
        // Nobody would pass on the news of a watch, so it is read live.
        Some(World { index: None, is_abandoned: true, ..world.within(mandate.clone(), Default::default()) })
    }

    fn offer_to_forget(&mut self, cluster: &str) -> Option<Condition> {
        let left = self.books.ledger.forget_if_approved(cluster, self.app.approval(), Timestamp::now());
        self.held_elsewhere.extend(left.iter().map(|_| Hold::Abandoned.reason()));
        let left = list(left);
        let advice = status::approval_advice(&self.around.settings.qualified_name(&self.app));
        (!left.is_empty()).then(|| ConditionKind::DeletionHeldWarning.saying(format!(
            "{left}: not pruned, being in a cluster that the app no longer targets and cannot reach. The app can forget \
             them, and leave them there{advice}"
        )))
    }

    async fn clear(&mut self, world: &World) -> Result<Vec<Condition>, Fault> {
        let may_delete = !self.is_paused() && self.closed_window(world.mandate.clone(), true, None).is_none();
        let goal = Goal {
            declaration: &Declaration::default(),
            options: &self.app.options(),
            settings: &self.around.settings,
            flux: crate::flux::kind_of(&self.app),
            purpose: Purpose::Prune,
            adoption: Adoption::OnSync,
            confirm_data: self.around.own.confirm_data_deletion,
            approval: self.app.approval(),
            moments: Vec::new(),
        };
        let survey = self.abandoned.entry(world.cluster().to_owned()).or_default();
        survey.poll();
        let (mut plan, mut failure) = (survey.plan(world, &goal, &mut self.books.ledger).await, None);
        if may_delete && plan.items.iter().any(Item::is_prunable) {
            let premises = Premises { app: &self.app, around: &self.around, mailbox: &self.mailbox, target: None };
            let mut scene = Scene {
                term: &self.term,
                world,
                goal: &goal,
                premises,
                books: &mut self.books,
                survey,
                hooks: &mut self.hooks,
            };
            let Stop { plan: after, ending } =
                Drive::default().go(&mut scene, &Order { prune: true, ..Order::default() }, &Script::default()).await?;
            if let Ending::Failed(failures) = &ending {
                failure =
                    Some(ConditionKind::DeletionError.saying(failure_message(&after, &Script::default(), failures)));
            }
            plan = after;
        }
        self.books.settle(&self.term).await?;
        if plan.items.iter().any(|item| item.holds().is_empty()) {
            self.wake_in(std::time::Duration::from_secs(5));
        }
        self.held_elsewhere.extend(status::reasons_held(&plan));
        let name = self.around.settings.qualified_name(&self.app);
        Ok(status::about_plan(&name, &plan, Purpose::Prune).into_iter().chain(failure).collect())
    }
}
