//! Notices another controller at work on an app that is ours. Two of them would undo each other's syncs and prunes.

use jiff::{SignedDuration, Timestamp};
use wharf_manifest::OWN_MANAGER;

use crate::application::Application;

/// Argo CD reconciles an idle app every three minutes.
const MEMORY: SignedDuration = SignedDuration::from_mins(10);
const SHORTEST_QUIET: SignedDuration = SignedDuration::from_secs(20);
const LONGEST_QUIET: SignedDuration = SignedDuration::from_mins(7);

#[derive(Debug, Default)]
pub struct Rival {
    /// The app's `status.reconciledAt` when it was last seen.
    seen: Option<String>,
    manager: String,
    writes: Vec<Timestamp>,
}

impl Rival {
    /// To be shown each version of the app from when it became ours.
    pub fn see(&mut self, app: &Application, now: Timestamp) {
        let field = ["status", "reconciledAt"];
        let value = app.object.text(&field);
        if self.seen.replace(value.to_owned()).is_some_and(|before| before != value)
            && let Some(manager) = app.writer_of(&field).filter(|manager| *manager != OWN_MANAGER)
        {
            manager.clone_into(&mut self.manager);
            self.writes.retain(|time| now.duration_since(*time) < MEMORY);
            self.writes.push(now);
        }
    }

    /// The rival's field manager, and when it will count as stopped: after twice its longest recent silence.
    ///
    /// One write is no rival. It may have been under way when the app was handed over.
    pub fn active(&self, now: Timestamp) -> Option<(&str, Timestamp)> {
        let longest_gap = self.writes.array_windows().map(|[before, after]| after.duration_since(*before)).max()?;
        let until = self.writes.last()?.checked_add((longest_gap * 2).clamp(SHORTEST_QUIET, LONGEST_QUIET)).ok()?;
        (now < until).then_some((self.manager.as_str(), until))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    fn after(writes: &[(i64, &str)]) -> Rival {
        let mut rival = Rival::default();
        for (seconds, manager) in writes {
            let entry = json!({"manager": manager, "fieldsV1": {"f:status": {"f:reconciledAt": {}}}});
            let app = json!({"metadata": {"managedFields": [entry]}, "status": {"reconciledAt": at(*seconds)}});
            rival.see(&Application::new(app.into()), at(*seconds));
        }
        rival
    }

    #[test]
    fn what_was_there_and_one_late_write_are_no_rival() {
        assert_eq!(after(&[(0, "argo"), (1, "argo"), (2, OWN_MANAGER), (3, OWN_MANAGER)]).active(at(3)), None);
    }

    #[test]
    fn a_rival_is_one_until_it_misses_its_own_rhythm() {
        let rival = after(&[(0, OWN_MANAGER), (10, "argo"), (190, "argo")]);
        assert_eq!((rival.active(at(400)), rival.active(at(550))), (Some(("argo", at(550))), None));
    }
}
