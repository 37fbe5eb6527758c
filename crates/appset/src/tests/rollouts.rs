use std::collections::BTreeSet;

use jiff::Timestamp;

use super::*;
use crate::rollout::Progress;

/// A canary, then four apps two at a time, and one in no step.
struct Fleet {
    set: ApplicationSet,
    wanted: Wanted,
    live: BTreeMap<String, Object>,
}

impl Fleet {
    fn new() -> Self {
        let step = |stage, limit| json!({"matchExpressions": [{"key": "stage", "operator": "In", "values": [stage]}], "maxUpdate": limit});
        let steps = [step("a", Value::Null), step("b", json!("50%"))];
        let elements = ["a1", "b1", "b2", "b3", "b4", "c1"].map(|name| json!({"name": name, "stage": &name[..1]}));
        let mut template = template("{{name}}");
        template["metadata"]["labels"] = json!({"stage": "{{stage}}"});
        template["spec"]["syncPolicy"] = json!({"automated": {"prune": true}});
        let strategy = json!({"type": "RollingSync", "rollingSync": {"steps": steps}});
        let set = set_of(json!({"generators": [list(elements.into())], "template": template, "strategy": strategy}));
        let wanted = Wanted::of(World::default().apps(&set).unwrap(), &terms(&set), &rules());
        let mut fleet = Self { live: wanted.apps.clone(), set, wanted };
        fleet.see("", "Synced", "Healthy", "1");
        assert_eq!(fleet.advance(&[]).0, "HHHHHH");
        fleet
    }

    /// The apps whose name starts so have been compared.
    fn see(&mut self, start: &str, sync: &str, health: &str, revision: &str) {
        for app in self.live.values_mut().filter(|app| app.name().starts_with(start)) {
            let sync = json!({"status": sync, "revision": revision, "comparedTo": app.at(&["spec"])});
            app.set(&["status"], json!({"sync": sync, "health": {"status": health}}));
            app.remove(&["operation"]);
        }
    }

    /// A letter for each app, of which `S` says that its sync has just been asked for.
    fn advance(&mut self, changing: &[&str]) -> (String, Progress) {
        let members: Vec<Member> = self.live.values().map(Member::of).collect();
        let (members, changing): (Vec<_>, BTreeSet<_>) = (members.iter().collect(), changing.iter().copied().collect());
        let rollout = terms(&self.set).rollout.unwrap();
        let mut progress =
            rollout.advance(&self.set, (&self.wanted, &members), &changing, |_| true, Timestamp::UNIX_EPOCH);
        let mut letters = String::new();
        for (entry, member) in progress.entries.iter_mut().zip(members) {
            letters += if entry.is_due() { "S" } else { &entry.status[..1] };
            if entry.is_due() {
                let operation = entry.patch_to_sync(member)["operation"].clone();
                self.live.get_mut(member.name()).unwrap().set(&["operation"], operation);
                entry.start(Timestamp::UNIX_EPOCH);
            }
        }
        self.set.object.set(&["status", "applicationStatus"], json!(progress.entries));
        (letters, progress)
    }
}

#[test]
fn a_step_waits_until_the_last_is_healthy_and_keeps_to_its_limit() {
    let mut fleet = Fleet::new();
    assert_eq!(fleet.live["a1"].at(&["spec", "syncPolicy", "automated", "enabled"]), false);
    fleet.see("", "OutOfSync", "Healthy", "2");
    assert_eq!(fleet.advance(&[]).0, "SWWWWW");
    assert_eq!(fleet.live["a1"].at(&["operation", "sync"]), &json!({"prune": true, "revision": "2"}));
    for (sync, health) in [("OutOfSync", "Healthy"), ("Synced", "Degraded")] {
        fleet.see("a", sync, health, "2");
        assert_eq!(fleet.advance(&[]).0, "PWWWWW");
    }
    fleet.see("a", "Synced", "Healthy", "2");
    assert_eq!(fleet.advance(&[]).0, "HSSWWW");
    assert_eq!(fleet.advance(&[]).0, "HPPWWW");
    fleet.see("b2", "Synced", "Healthy", "2");
    assert_eq!(fleet.advance(&[]).0, "HPHSWW");
    fleet.see("b", "Synced", "Healthy", "2");
    let (letters, progress) = fleet.advance(&[]);
    assert_eq!((letters.as_str(), progress.step, progress.entries[5].step.as_str()), ("HHHHHW", None, "-1"));
}

#[test]
fn a_later_step_that_sees_a_commit_first_does_not_go_first() {
    let mut fleet = Fleet::new();
    fleet.see("b1", "OutOfSync", "Healthy", "2");
    let (letters, progress) = fleet.advance(&[]);
    assert!(letters == "HWHHHH" && progress.at_odds.iter().eq(["a1", "b1"]));
    fleet.see("a", "Synced", "Healthy", "2");
    assert_eq!(fleet.advance(&[]).0, "HSHHHH");
}

#[test]
fn a_status_about_an_older_spec_lets_no_step_pass() {
    let mut fleet = Fleet::new();
    assert_eq!(fleet.advance(&["a1", "b1"]).0, "WWHHHH");
    ["a1", "b1"].iter().for_each(|name| fleet.live.get_mut(*name).unwrap().set(&["spec", "source", "path"], "new"));
    fleet.see("b1", "OutOfSync", "Healthy", "1");
    assert_eq!(fleet.advance(&[]).0, "WWHHHH");
    fleet.see("a1", "OutOfSync", "Healthy", "1");
    assert_eq!(fleet.advance(&[]).0, "SWHHHH");
    fleet.live.remove("a1");
    assert_eq!(fleet.advance(&[]).0, "WHHHH");
}
