//! Backs off from objects that another writer keeps changing back.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use wharf_manifest::{ObjectKey, Path};

use crate::digest::Digest;
use crate::plan::{Action, Item};

/// A drift that comes this long after the last one is a new one.
const TRUCE: SignedDuration = SignedDuration::from_mins(10);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(5);
/// From this many heals on it is a fight rather than an accident.
const FIGHT: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fight {
    pub rounds: u32,
    /// The declaration that was fought over.
    pub desired: Option<Digest>,
    last: Timestamp,
    /// The field managers that undid the last heal, as far as the object tells.
    pub rivals: Vec<String>,
    pub fields: Vec<Path>,
}

#[derive(Clone, Debug, Default)]
pub struct Fights(BTreeMap<ObjectKey, Fight>);

impl Fights {
    /// When the object may be healed: at once, then after 2 seconds, and three times as long each time after that.
    pub fn due(&self, key: &ObjectKey, now: Timestamp) -> Timestamp {
        let Some(fight) = self.0.get(key).filter(|fight| fight.is_on(now)) else { return now };
        let pause = SignedDuration::from_secs(2 * 3_i64.pow(fight.rounds.clamp(1, 8) - 1)).min(LONGEST_PAUSE);
        fight.last.checked_add(pause).unwrap_or(now).max(now)
    }

    /// Counts a heal, and returns how many there were before it.
    pub fn heal(&mut self, item: &Item, now: Timestamp) -> u32 {
        self.0.retain(|_, fight| fight.is_on(now));
        let desired = item.desired.as_ref().map(|desired| desired.digest);
        let before = self.0.get(&item.key).filter(|fight| fight.desired == desired).map_or(0, |fight| fight.rounds);
        let (rivals, fields) = match &item.action {
            Action::Write(change) => {
                (change.rivals.clone(), change.differences.iter().map(|found| found.path.clone()).collect())
            }
            _ => Default::default(),
        };
        self.0.insert(item.key.clone(), Fight { rounds: before + 1, desired, last: now, rivals, fields });
        before
    }

    pub fn ongoing(&self, now: Timestamp) -> impl Iterator<Item = (&ObjectKey, &Fight)> {
        self.0.iter().filter(move |(_, fight)| fight.rounds >= FIGHT && fight.is_on(now))
    }
}

impl Fight {
    fn is_on(&self, now: Timestamp) -> bool {
        now.duration_since(self.last) < TRUCE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pauses_grow_and_a_truce_ends_them() {
        let key = ObjectKey::new("", "ConfigMap", "shop", "settings");
        let (desired, live, comparison, state, disposal) = Default::default();
        let item =
            Item { key: key.clone(), wave: 0, desired, live, comparison, state, disposal, action: Action::Unserved };
        let (mut fights, mut now, mut pauses) = (Fights::default(), Timestamp::UNIX_EPOCH, Vec::new());
        for _ in 0..8 {
            let due = fights.due(&key, now);
            pauses.push(due.duration_since(now).as_secs());
            now = due;
            fights.heal(&item, now);
        }
        assert_eq!(pauses, [0, 2, 6, 18, 54, 162, 300, 300]);
        assert_eq!((fights.ongoing(now).count(), fights.ongoing(now + TRUCE).count()), (1, 0));
        assert_eq!(fights.heal(&item, now + TRUCE), 0);
    }
}
