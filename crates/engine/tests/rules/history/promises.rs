//! What must hold, judged from Git and the cluster rather than from what the ledgers believe.

use wharf_engine::guard::{Hold, Protection};
use wharf_engine::plan::{Action, Item};

use super::cluster::Live;
use super::events::Event;
use super::git::{self, CLAIM, KEYS};
use super::world::World;

impl World {
    /// Nobody can know of a commit that comes between a decision and its step, so this is judged at the decision.
    pub fn check_decision_to_delete(&self, app: usize, item: &Item) {
        let rendered = |app: usize| self.apps[app].memory.rendered.as_ref().map_or(0, |(commit, _)| *commit);
        let declares = |other: usize| self.commits[rendered(other).max(rendered(app))].declares(other, &item.key);
        let recreation = item.key.name == "immutable" && declares(app);
        assert!(recreation || !(0..self.apps.len()).any(declares), "{} is deleted while it is declared", item.key);
        let protection = git::protections(&self.cluster.objects[&item.key].object).prune;
        assert_eq!(protection, Protection::None, "{} is deleted while it is protected", item.key);
    }

    pub fn check_victim(&self, victim: &Live) {
        let key = victim.object.key();
        let declared = self.commits.iter().any(|commit| (0..self.apps.len()).any(|app| commit.declares(app, &key)));
        assert!(declared, "{key} is deleted, and Git never declared it");
        if !victim.created_by_us {
            assert!(self.adopted.contains(&victim.record.uid), "a stranger's {key} is deleted");
            assert_ne!(key.kind, CLAIM, "adopted data is deleted with no approval");
        }
    }

    /// Ends all faults, and lets every app sync until nothing moves.
    pub fn settle(&mut self) {
        self.happen(&Event::Commit(Vec::new(), None));
        self.happen(&Event::Heal);
        for round in 0.. {
            assert!(round < 12, "the apps never come to rest");
            let before = self.effects;
            self.happen(&Event::Pause);
            for event in [Event::Render, Event::Pass] {
                (0..self.apps.len()).for_each(|app| self.happen(&event(app)));
            }
            // The first round may only have finished passes over older commits.
            if round > 0 && self.effects == before {
                break;
            }
        }
    }

    pub fn check_at_rest(&mut self) {
        let plans: Vec<_> = (0..self.apps.len()).map(|app| self.replan(app).unwrap()).collect();
        // A recreation that is held fails its app's syncs before their first write.
        let is_stuck = |app: usize| plans[app].items.iter().any(|item| item.is_declared() && !item.holds().is_empty());
        for key in KEYS.iter() {
            let owners: Vec<usize> = (0..plans.len()).filter(|app| self.apps[*app].stored.get(key).is_some()).collect();
            let declared = (0..plans.len()).any(|app| self.head().declares(app, key));
            let live = self.cluster.objects.get(key);
            let owner = match owners[..] {
                [owner] => owner,
                [] => {
                    let could_own = |app: usize| self.head().declares(app, key) && !is_stuck(app);
                    assert!(!(0..plans.len()).any(could_own), "{key} is declared and has no owner");
                    assert!(live.is_none_or(|live| !live.created_by_us), "{key} is orphaned");
                    continue;
                }
                _ => panic!("{key} has the owners {owners:?}"),
            };
            assert_eq!(self.head().declares(owner, key), declared, "{key} has not passed to an app that declares it");
            let Some(item) = plans[owner].items.iter().find(|item| item.key == *key) else {
                panic!("the entry of {key} is never forgotten");
            };
            let is_lasting = |hold: &Hold| matches!(hold, Hold::Protected | Hold::AdoptedData(_));
            match (&item.action, &item.desired, live) {
                _ if is_stuck(owner) => {}
                (Action::Nothing, Some(desired), Some(live)) => {
                    assert_eq!(live.object.at(&["spec"]), desired.body.at(&["spec"]), "{key} is falsely Synced");
                    assert!(self.apps[owner].stored.entries()[key].is_for(&live.record), "{key} has a stale entry");
                }
                (Action::Held(holds), ..) if !holds.is_empty() && holds.iter().all(is_lasting) => {}
                (action, ..) => panic!("{key} is left at {action:?}"),
            }
        }
    }
}
