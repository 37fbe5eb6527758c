//! As in Flux, what a Kustomization drops and is not to prune is no longer its own, whatever is switched on later.

use std::collections::BTreeSet;

use wharf_engine::guard::Hold;
use wharf_engine::ledger::{Ledger, State};
use wharf_engine::plan::{Item, Plan};

use super::{Goal, Survey};
use crate::world::World;

impl Survey {
    pub async fn plan_letting_go(&mut self, world: &World, goal: &Goal<'_>, ledger: &mut Ledger, prunes: bool) -> Plan {
        if !prunes {
            ledger.keep_only(|key| goal.declaration.objects.contains_key(key));
        }
        let plan = self.plan(world, goal, ledger).await;
        let is_kept = |item: &&Item| {
            !item.is_declared() && item.holds().contains(&Hold::Protected) && item.state != Some(State::Offered)
        };
        let kept: BTreeSet<_> = plan.items.iter().filter(is_kept).map(|item| &item.key).collect();
        if kept.is_empty() {
            return plan;
        }
        ledger.keep_only(|key| !kept.contains(key));
        self.plan(world, goal, ledger).await
    }
}
