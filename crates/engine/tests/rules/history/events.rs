//! What can happen, and the history that a seed stands for.

use super::cluster::Fault;
use super::git::{Edit, KEYS, VERSIONS};
use crate::support::Dice;

#[derive(Clone, Debug)]
pub enum Event {
    Commit(Vec<Edit>, Option<usize>),
    /// The app renders the newest commit, unless it is in the middle of a pass.
    Render(usize),
    /// The app runs to the end of its pass.
    Pass(usize),
    /// The app decides or acts this many times, so that other events come between a decision and its step.
    Advance(usize, usize),
    /// The app compares and does not sync.
    Look(usize),
    Intrude {
        object: usize,
        version: usize,
    },
    Remove(usize),
    Break(usize, Fault),
    Heal,
    /// Some minutes go by.
    Pause,
    Restart,
}

#[derive(Debug)]
pub struct History {
    /// For each app, whether it adopts as soon as it compares.
    pub automated: Vec<bool>,
    pub events: Vec<Event>,
}

impl History {
    pub fn of(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let apps = 2 + dice.below(2);
        let automated = (0..apps).map(|_| dice.below(2) == 0).collect();
        // Some histories are about a single object, so that rare meetings of events are common.
        let (first, count) = (dice.below(KEYS.len()), [1, 1, 2, 3, 5][dice.below(5)]);
        let pick = |dice: &mut Dice| (dice.below(apps), (first + dice.below(count)) % KEYS.len(), dice.below(VERSIONS));
        let mut events = Vec::new();
        while events.len() < 50 {
            let edit = |dice: &mut Dice| match (pick(dice), dice.below(8)) {
                ((app, object, version), 0..3) => Edit::Declare { app, object, version },
                ((app, object, version), 3..5) => Edit::Move { app, object, version },
                ((app, object, _), 5) => Edit::DropFrom { app, object },
                ((_, object, _), _) => Edit::Drop { object },
            };
            let edits = (0..=dice.below(count)).map(|_| edit(&mut dice)).collect();
            events.push(Event::Commit(edits, Some(dice.below(apps * 8)).filter(|app| *app < apps)));
            events.extend((0..apps).filter(|_| dice.below(5) > 0).map(Event::Render));
            for _ in 0..2 + dice.below(6) {
                let (app, object, version) = pick(&mut dice);
                let faults = [Fault::Unreadable, Fault::RefusesDeletes, Fault::Finalizer, Fault::Slow];
                events.push(match dice.below(32) {
                    0..10 => Event::Pass(app),
                    10..19 => Event::Advance(app, 1 + dice.below(5)),
                    19..21 => Event::Look(app),
                    21 => Event::Render(app),
                    22..24 => Event::Intrude { object, version },
                    24 => Event::Remove(object),
                    25..28 => Event::Break(object, faults[dice.below(faults.len())]),
                    28 => Event::Heal,
                    29..31 => Event::Pause,
                    _ => Event::Restart,
                });
            }
        }
        Self { automated, events }
    }
}
