//! Seeded random syncs, with a crash after each store, write and delete.

use std::collections::BTreeSet;

use wharf_engine::health::Status;
use wharf_engine::hook::{DeletePolicy, Phase};
use wharf_engine::sync::Step;

use super::rig::{Live, Rig};
use crate::support::{Dice, seeds};

fn random(seed: u64) -> Rig {
    let (mut dice, mut rig) = (Dice(seed), Rig::default());
    for number in 0..dice.below(3) {
        let kind = ["ConfigMap", "Deployment"][dice.below(2)];
        rig = rig.object(&format!("{kind} object{number}"), dice.below(3) as i64);
    }
    for number in 0..=dice.below(4) {
        let text =
            ["Job a", "Job b", "Job ttl", "Job ttl", "Secret s", "Job fail", "Job failttl", "Job shot"][dice.below(8)];
        let (text, phases) = (format!("{text}{number}"), [(); 2].map(|()| Phase::OF_A_SYNC[dice.below(4)]));
        let [before_creation, on_success, on_failure] = [(); 3].map(|()| dice.below(2) == 0);
        // Without the first policy, whether a later phase applies or creates depends on how fast a Job removes itself.
        let phases = &phases[..if before_creation { 2 } else { 1 }];
        let policy = DeletePolicy { before_creation, on_success, on_failure };
        rig = rig.hook(&text, phases, dice.below(3) as i64, policy);
        if dice.below(4) == 0 {
            let status = text.starts_with("Job").then_some(Status::Degraded);
            rig = rig.leftover(&text, Live { status, pinned: dice.below(2) == 0, ..Live::default() });
        }
    }
    rig
}

/// Checks what holds however a sync ends, and returns the hooks that it started.
fn started(rig: &Rig, story: &str) -> BTreeSet<String> {
    let starts: Vec<&String> =
        rig.log.iter().filter(|line| line.starts_with("run") || line.starts_with("apply")).collect();
    let hooks: BTreeSet<String> = starts.iter().map(|line| line.split_once(' ').unwrap().1.to_owned()).collect();
    assert_eq!(hooks.len(), starts.len(), "a hook ran twice: {story}");
    assert!(rig.live.values().all(|live| !live.pinned || live.stamp.is_empty()), "a finalizer is left: {story}");
    assert!(rig.ledger().journal().is_at_rest(), "the journal is not at rest: {story}");
    hooks
}

#[test]
fn a_crash_at_any_point_runs_no_hook_twice_and_changes_no_outcome() {
    let (mut successes, mut failures) = (0, 0);
    for seed in seeds(0..30) {
        let mut whole = random(seed);
        let succeeds = whole.sync("1") == Step::Done;
        let hooks = started(&whole, &format!("seed {seed}"));
        *if succeeds { &mut successes } else { &mut failures } += 1;
        let always = (1..10 * whole.effects).collect();
        for crash_after in (1..=whole.effects).map(|effect| vec![effect]).chain([always]) {
            let mut rig = random(seed);
            rig.crash_after = crash_after;
            let ending = rig.sync("1");
            let story = format!("seed {seed}, crash after {:?}: {:?}", rig.crash_after, rig.log);
            let again = started(&rig, &story);
            assert_eq!(ending == Step::Done, succeeds, "{story}");
            // A failure that is seen sooner spares the rest of its wave.
            assert!(if succeeds { again == hooks } else { again.is_subset(&hooks) }, "{story}");
            assert!(!succeeds || rig.live.keys().eq(whole.live.keys()), "other objects are left: {story}");
        }
    }
    assert!(successes > 0 && failures > 0, "{successes} successes and {failures} failures");
}

#[test]
fn termination_at_any_point_leaves_no_hook_running_and_a_sweep_leaves_none_at_all() {
    for seed in seeds(0..30) {
        let mut whole = random(seed);
        whole.sync("1");
        for effect in 1..=whole.effects {
            let mut rig = random(seed);
            (rig.crash_after, rig.terminates) = (vec![effect, effect + 2], true);
            rig.sync("1");
            let story = format!("seed {seed}, terminated after {effect}: {:?}", rig.log);
            started(&rig, &story);
            let ours = |rig: &Rig| rig.live.values().filter(|live| !live.stamp.is_empty()).cloned().collect::<Vec<_>>();
            assert!(ours(&rig).iter().all(|live| live.status != Some(Status::Progressing)), "{story}");
            assert_eq!((rig.sweep(), ours(&rig).len()), (Step::Done, 0), "{story}");
        }
    }
}
