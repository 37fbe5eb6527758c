//! The ledger and prune rules, over seeded random histories with a crash after each store, write and delete.
//!
//! `WHARF_SEEDS=1000..5000` runs other histories than the usual ones.

mod cluster;
mod controller;
mod events;
mod git;
mod promises;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::cluster::Fault;
use self::events::{Event, History};
use self::git::{CLAIM, Edit, KEYS};
use self::world::World;
use crate::support::seeds;

fn play(world: &mut World, events: &[Event]) {
    events.iter().for_each(|event| world.happen(event));
    world.settle();
    world.check_at_rest();
}

/// Plays what is left of a history. If a promise breaks, tells the whole story.
fn finish(seed: u64, mut world: World, rest: &[Event]) -> World {
    if catch_unwind(AssertUnwindSafe(|| play(&mut world, rest))).is_ok() {
        return world;
    }
    let (history, crash_after) = (History::of(seed), world.crash_after);
    let mut again = World { crash_after, log: Some(Vec::new()), ..World::new(&history) };
    drop(catch_unwind(AssertUnwindSafe(|| play(&mut again, &history.events))));
    let story = again.log.unwrap_or_default().join("\n");
    panic!("seed {seed}, crash after {crash_after:?}, automated {:?}\n{story}", history.automated);
}

#[test]
fn the_promises_hold_with_a_crash_at_every_step() {
    let (mut histories, mut crashes, mut deletes) = (0, 0, 0);
    for seed in seeds(0..120) {
        let history = History::of(seed);
        let mut world = World::new(&history);
        let whole = finish(seed, world.clone(), &history.events);
        (histories, deletes) = (histories + 1, deletes + whole.deletes);
        // Each crash starts from the last event before it, which saves playing the beginning again.
        for index in 0..=history.events.len() {
            let (before, rest) = (world.clone(), &history.events[index..]);
            let last = rest.first().map_or(whole.effects, |event| {
                world.happen(event);
                world.effects
            });
            for effect in before.effects + 1..=last {
                let crashed = finish(seed, World { crash_after: Some(effect), ..before.clone() }, rest);
                (crashes, deletes) = (crashes + 1, deletes + crashed.deletes - before.deletes);
            }
        }
    }
    println!("{histories} histories, {crashes} crashes, {deletes} deletes");
    assert!(crashes > 10 * histories && deletes > histories, "the histories have become too tame to show anything");
}

/// Races between apps are rare, so they need more histories than can each be crashed at every step.
#[test]
fn the_promises_hold_over_many_more_histories() {
    let (mut histories, mut deletes) = (0, 0);
    for seed in seeds(1_000..3_500) {
        let history = History::of(seed);
        (histories, deletes) = (histories + 1, deletes + finish(seed, World::new(&history), &history.events).deletes);
    }
    println!("{histories} histories with restarts only, {deletes} deletes");
    assert!(deletes > histories / 2, "the histories have become too tame to show anything");
}

/// Plays a history that is too rare to count on the seeds for.
fn scripted(apps: usize, events: &[Event]) -> World {
    let mut world = World::new(&History { automated: vec![true; apps], events: Vec::new() });
    play(&mut world, events);
    world
}

fn commit(edit: Edit) -> Event {
    Event::Commit(vec![edit], None)
}

#[test]
fn a_claim_that_a_stranger_made_under_our_intent_is_not_taken_for_created() {
    let object = KEYS.iter().position(|key| key.kind == CLAIM).unwrap();
    for steps in 0..8 {
        let events = [
            commit(Edit::Declare { app: 0, object, version: 0 }),
            Event::Advance(0, 2),
            Event::Intrude { object, version: 1 },
            Event::Advance(0, steps),
            Event::Restart,
            commit(Edit::Drop { object }),
        ];
        assert_eq!(scripted(1, &events).deletes, 0);
    }
}

#[test]
fn a_retried_create_that_lands_after_git_dropped_the_object_is_pruned() {
    let events = [
        commit(Edit::Declare { app: 0, object: 0, version: 0 }),
        Event::Advance(0, 2),
        Event::Pause,
        Event::Break(0, Fault::Slow),
        Event::Pass(0),
        commit(Edit::Drop { object: 0 }),
        Event::Render(0),
        Event::Pass(0),
    ];
    assert_eq!(scripted(1, &events).deletes, 1);
}

#[test]
fn of_two_claims_made_at_once_the_older_apps_wins() {
    let declare = |app| commit(Edit::Declare { app, object: 0, version: 0 });
    let events = [declare(0), declare(1), Event::Advance(0, 1), Event::Pass(1), Event::Pass(0)];
    let owns: Vec<bool> = scripted(2, &events).apps.iter().map(|app| app.stored.get(&KEYS[0]).is_some()).collect();
    assert_eq!(owns, [true, false]);
}

#[test]
fn an_object_is_not_handed_to_an_intent_that_is_about_to_be_dropped() {
    let declare = |app| commit(Edit::Declare { app, object: 0, version: 0 });
    let events = [
        declare(0),
        declare(1),
        Event::Advance(1, 1),
        Event::Pass(0),
        // The younger app stores its intent, and gives way in memory only.
        Event::Advance(1, 2),
        commit(Edit::Drop { object: 0 }),
        Event::Render(0),
        Event::Pass(0),
    ];
    assert_eq!(scripted(2, &events).deletes, 1);
}

#[test]
fn adopted_data_stays_adopted_when_it_passes_to_another_app() {
    let object = KEYS.iter().position(|key| key.kind == CLAIM).unwrap();
    let mut events = vec![Event::Intrude { object, version: 0 }];
    for app in 0..2 {
        events.extend([commit(Edit::Move { app, object, version: 0 }), Event::Render(0), Event::Render(1)]);
        events.extend([Event::Pass(0), Event::Pass(1)]);
    }
    events.push(commit(Edit::Drop { object }));
    let world = scripted(2, &events);
    assert_eq!((world.deletes, world.apps[1].stored.entries().len()), (0, 1));
}
