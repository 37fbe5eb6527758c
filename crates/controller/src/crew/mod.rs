//! This replica among the others: which apps are its share, and what the others have stored.
//!
//! The hash only says who should run an app, and replicas may disagree on it for a moment. What keeps two from acting
//! on one app is the claim on its ledger.

mod shares;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use wharf_cluster::{Ledgers, Mirror, News, Shelf, Tenure, lock};

pub use self::shares::Place;
use self::shares::Shares;
use crate::board::Board;

pub struct Crew {
    pub tenure: Tenure,
    shares: Mutex<Shares>,
    mirror: Mirror,
    /// A replica that has always been alone has no use for the mirror.
    has_had_company: AtomicBool,
}

impl Crew {
    /// Must come before the ledgers are loaded, so that no replica can change one and leave unseen.
    pub fn new(tenure: &Tenure, ledgers: &Ledgers) -> Self {
        let (roster, mut shares) = (tenure.roster().borrow().clone(), Shares::new(tenure.identity()));
        shares.set_others(&roster.ready);
        Self {
            tenure: tenure.clone(),
            shares: Mutex::new(shares),
            mirror: Mirror::new(ledgers),
            has_had_company: AtomicBool::new(!roster.terms.is_empty()),
        }
    }

    pub fn shares(&self) -> MutexGuard<'_, Shares> {
        lock(&self.shares)
    }

    pub fn mirror(&self) -> Option<&Mirror> {
        self.has_had_company.load(Ordering::Relaxed).then_some(&self.mirror)
    }

    /// Runs for as long as the future lives.
    pub async fn follow(&self, board: &Board) {
        let (mut roster, mut company) = (self.tenure.roster(), self.tenure.roster());
        let mirror = async {
            if self.mirror().is_some() || company.wait_for(|roster| !roster.terms.is_empty()).await.is_ok() {
                self.has_had_company.store(true, Ordering::Relaxed);
                self.post_ledgers(board).await;
            }
        };
        let deal = async {
            let mut told = Default::default();
            loop {
                let others = roster.borrow_and_update().ready.clone();
                self.shares().set_others(&others);
                if others != told {
                    tracing::info!(?others, "sharing the apps");
                    told = others;
                }
                if roster.changed().await.is_err() {
                    return;
                }
            }
        };
        futures::join!(mirror, deal);
    }

    async fn post_ledgers(&self, board: &Board) {
        let mut before_list = BTreeMap::new();
        let tell = |news: News| match news {
            News::Listing => before_list = board.ledger_versions(),
            News::Changed(uid, shelf, version) => board.heard(uid, shelf, version),
            News::Echo(uid) => board.nudge_if_elsewhere(uid),
            News::Listed => {
                let gone = std::mem::take(&mut before_list).into_iter().filter(|(uid, _)| !self.mirror.has(uid));
                gone.for_each(|(uid, version)| board.heard(&uid, &Shelf::default(), version + 1));
            }
        };
        self.mirror.follow(self.tenure.term(), tell).await;
    }
}
