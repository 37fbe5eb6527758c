//! Tells the apps and sets that this replica runs of a push, without a write.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use wharf_appset::Feed;

use crate::board::Folder;
use crate::mailbox::Mailbox;
use crate::monitor::Monitor;

/// For the apps that a push names, so that they need not share the processor and the API server with all the others.
const HEAD_START: Duration = Duration::from_secs(1);

/// What a push means for one source. This only decides who goes first: each app finds out for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Unmoved,
    Moved,
    Touched,
}

#[derive(Default)]
pub struct Answer {
    /// By UID.
    pub woken: HashSet<String>,
    /// No other process has an app to wake.
    pub is_all: bool,
}

#[derive(Clone)]
pub struct Doorbell(pub(crate) Monitor);

impl Doorbell {
    /// Wakes the ApplicationSets whose generators follow a feed that has news. False if another replica runs the sets.
    pub fn ring_sets(&self, has_news: impl Fn(&Feed) -> bool) -> bool {
        let Some(term) = self.0.running().filter(|term| term.crew.tenure.roster().borrow().leads) else { return false };
        term.families.ring(has_news, Instant::now());
        true
    }

    pub fn ring(&self, concern: impl Fn(&Folder) -> Concern) -> Answer {
        let Some(term) = self.0.running() else { return Answer::default() };
        let (mut answer, now) = (Answer { is_all: true, ..Answer::default() }, Instant::now());
        let (mut first, mut rest) = (Vec::new(), Vec::new());
        term.world.board.each_of_ours(|uid, folders, mailbox| {
            match (folders.iter().map(&concern).max().unwrap_or(Concern::Unmoved), mailbox) {
                (Concern::Unmoved, _) => return,
                (_, None) => return answer.is_all = false,
                (Concern::Touched, Some(mailbox)) => first.push(mailbox.clone()),
                (Concern::Moved, Some(mailbox)) => rest.push(mailbox.clone()),
            }
            answer.woken.insert(uid.to_owned());
        });
        let wake = move |apps: Vec<Arc<Mailbox>>| apps.iter().for_each(|app| app.send(|mail| mail.push(now)));
        let pause = if first.is_empty() { Duration::ZERO } else { HEAD_START };
        wake(first);
        tokio::spawn(async move {
            tokio::time::sleep(pause).await;
            wake(rest);
        });
        answer
    }
}
