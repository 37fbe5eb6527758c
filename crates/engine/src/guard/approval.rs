//! An approval covers what was reported before it, and nothing that has come to be at stake since.

use std::collections::BTreeSet;

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Hold;
use crate::whole_seconds;

/// Beyond this many, the stakes are kept as one digest, and any change to them needs a new approval.
const MOST_STAKES: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// In whole seconds, as approvals are.
    pub since: Timestamp,
    /// The approval that the app had then. It does not count, even if it is dated in the future.
    pub earlier_approval: Option<Timestamp>,
    pub stakes: BTreeSet<String>,
}

impl Report {
    pub(crate) fn new(stakes: BTreeSet<String>, approval: Option<Timestamp>, now: Timestamp) -> Self {
        Self { since: whole_seconds(now), earlier_approval: approval, stakes }
    }

    /// Starts a new report if `holds` put anything at stake that the old one did not name.
    pub(crate) fn update(report: &mut Option<Self>, holds: &[Hold], approval: Option<Timestamp>, now: Timestamp) {
        // What no approval would release is not put up for one. If that changes, it is reported anew.
        if holds.iter().any(|hold| hold.is_for_keeps() || *hold == Hold::Vital) {
            *report = None;
            return;
        }
        let stakes = stakes(holds);
        if !stakes.is_empty() && !report.as_ref().is_some_and(|report| stakes.is_subset(&report.stakes)) {
            *report = Some(Self::new(stakes, approval, now));
        }
    }

    pub fn is_approved_by(&self, approval: Option<Timestamp>) -> bool {
        approval != self.earlier_approval && approval >= Some(self.since)
    }

    /// The holds that are left after `approval`.
    pub(crate) fn release(report: Option<&Self>, mut holds: Vec<Hold>, approval: Option<Timestamp>) -> Vec<Hold> {
        let approved =
            report.is_some_and(|report| report.is_approved_by(approval) && stakes(&holds).is_subset(&report.stakes));
        holds.retain(|hold| !(approved && hold.yields_to_approval()));
        holds
    }
}

fn stakes(holds: &[Hold]) -> BTreeSet<String> {
    let mut stakes = BTreeSet::new();
    for hold in holds.iter().filter(|hold| hold.yields_to_approval()) {
        stakes.insert(hold.reason().to_owned());
        stakes.extend(hold.stakes().iter().map(|stake| stake.uid.clone()));
        if let Hold::BrokenApps(apps) = hold {
            stakes.extend(apps.iter().cloned());
        }
    }
    if stakes.len() <= MOST_STAKES {
        return stakes;
    }
    let digest = stakes.iter().fold(Sha256::new(), Digest::chain_update).finalize();
    BTreeSet::from([digest.iter().map(|byte| format!("{byte:02x}")).collect()])
}
