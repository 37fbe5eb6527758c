//! Brings a ledger up to date with what Git declares and what was seen.

use jiff::{SignedDuration, Timestamp};
use wharf_manifest::ObjectKey;

use super::{Claim, Entry, Ledger, State};
use crate::compare::Verdict;
use crate::desired::{Declaration, Desired};
use crate::guard::{Protections, Report};
use crate::observed::{Holder, Observed, Sight};
use crate::plan::Plan;

/// A create that timed out may still land. The API server gives up on a request after one minute.
const INTENT_LIFETIME: SignedDuration = SignedDuration::from_mins(2);

/// When a live object that Git declares, and that is in no ledger, becomes ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adoption {
    OnSync,
    OnSight,
    /// On sight, once a dry run has shown that the app's identity may write it.
    IfAllowed,
}

impl Ledger {
    /// `declaration` must be complete: what it lacks is taken to have been dropped from Git.
    pub fn observe(&mut self, declaration: &Declaration, observed: &Observed, adoption: Adoption, now: Timestamp) {
        self.entries.retain(|key, entry| {
            let desired = declaration.get_tracked(key);
            let passed_on = observed.holder(key).is_some_and(|holder| yields_to(entry, holder, observed.live.get(key)));
            let spared =
                declaration.spared.contains(key) || (desired.is_none() && declaration.objects.contains_key(key));
            !passed_on && !spared && follow(key, entry, desired.is_some(), observed, now)
        });
        for desired in declaration.tracked() {
            // No dry run has shown what the identity may do with such an object.
            let restraint = &desired.handling.restraint;
            let is_unproven = restraint.is_unwritten || (adoption == Adoption::IfAllowed && restraint.may_drift);
            self.take_up(&desired.key, observed, if is_unproven { Adoption::OnSync } else { adoption });
            if let Some(entry) = self.entries.get_mut(&desired.key) {
                note_comparison(entry, desired, observed);
            }
        }
        let unowned = declaration.tracked().map(|desired| &desired.key).filter(|key| !self.entries.contains_key(key));
        self.wanted = unowned.cloned().collect();
    }

    /// Records what the plan reports to be at stake, so that an approval covers that and no more.
    pub fn note_holds(&mut self, plan: &Plan, approval: Option<Timestamp>, now: Timestamp) {
        for item in &plan.items {
            if let Some(entry) = self.entries.get_mut(&item.key) {
                Report::update(&mut entry.report, item.holds(), approval, now);
            }
        }
    }

    /// Inherits or adopts a declared object, where the rules allow it without a sync.
    fn take_up(&mut self, key: &ObjectKey, observed: &Observed, adoption: Adoption) {
        let Some(live) = observed.record(key) else { return };
        self.recognise(key, live);
        if self.entries.get(key).is_some_and(|entry| entry.is_for(live)) {
            return;
        }
        // Somebody else took the name of an intent. After a write of ours and a crash, the stored intent would claim
        // the object as created, so its adoption is left to the sync's claim, which is stored before the write.
        let has_intent = self.entries.get(key).is_some_and(|entry| entry.uid().is_none());
        let on_sight = !has_intent || observed.comparison(key).is_some_and(|comparison| comparison.is_same());
        let is_allowed =
            observed.comparison(key).is_some_and(|comparison| !matches!(comparison.verdict, Verdict::Refused(_)));
        match observed.holder(key).map(|holder| holder.entry.as_ref()) {
            Some(Some(theirs)) if theirs.state == State::Offered && theirs.is_for(live) => {
                self.enter(key, Entry { state: State::Inherited, matched: None, report: None, ..theirs.clone() });
            }
            None if on_sight && (adoption == Adoption::OnSight || (adoption == Adoption::IfAllowed && is_allowed)) => {
                self.adopt(key, &live.uid)
            }
            _ => {}
        }
    }
}

/// Of two stored entries for one object, an offered one loses, and otherwise the younger app's.
///
/// An entry is handed only to one that has the same UID, unless its object is seen gone. An intent or a stale entry
/// may be about to be dropped, and the object would then be nobody's.
fn yields_to(ours: &Entry, holder: &Holder, sight: Option<&Sight>) -> bool {
    if holder.outside && holder.entry.is_none() {
        return ours.state == State::Offered;
    }
    let may_be_live = match sight {
        Some(Sight::Present(live)) => ours.is_for(live),
        Some(Sight::Absent) => false,
        _ => ours.uid().is_some(),
    };
    let theirs = holder.entry.as_ref().filter(|theirs| !may_be_live || theirs.uid() == ours.uid());
    theirs.is_some_and(|theirs| match (ours.state, theirs.state) {
        (_, State::Offered) => false,
        (State::Offered, _) => true,
        _ => holder.older,
    })
}

/// Updates one entry, and says whether it stays.
fn follow(key: &ObjectKey, entry: &mut Entry, declared: bool, observed: &Observed, now: Timestamp) -> bool {
    let wanted_elsewhere = observed.declared_by(key).is_some();
    let live = match (observed.live.get(key), &entry.claim) {
        (Some(Sight::Present(live)), Claim::Intent(_)) if live.written_by_us => {
            // All apps write as the same manager, so it may be one that another app adopted.
            let theirs = observed.holder(key).and_then(|holder| holder.entry.as_ref());
            entry.origin = theirs.filter(|theirs| theirs.is_for(live)).map_or(entry.origin, |theirs| theirs.origin);
            entry.claim = Claim::Uid(live.uid.clone());
            live
        }
        (Some(Sight::Present(_)), Claim::Intent(_)) => return declared,
        (Some(Sight::Present(live)), Claim::Uid(uid)) if live.uid == *uid => live,
        (Some(Sight::Absent), Claim::Intent(since)) if entry.state == State::Offered => {
            return now.duration_since(*since) < INTENT_LIFETIME;
        }
        // Retries send creates long after the intent was stored, so its lifetime starts when Git drops the object.
        (Some(Sight::Absent), Claim::Intent(_)) => {
            if !declared {
                (entry.claim, entry.state) = (Claim::Intent(now), State::Offered);
            }
            return true;
        }
        // While it is declared the name stays ours, so that two apps do not race to create it again.
        (Some(Sight::Present(_) | Sight::Absent), Claim::Uid(_)) => {
            entry.state = State::Owned;
            return declared;
        }
        (None | Some(Sight::Unserved | Sight::Excluded | Sight::Unknown(_)), _) => return true,
    };
    let recreating = declared && observed.comparison(key).is_some_and(|comparison| comparison.is_recreate());
    entry.state = match entry.state {
        State::Deleting if live.terminating || recreating => State::Deleting,
        State::Inherited if declared => State::Inherited,
        _ if declared => State::Owned,
        _ if wanted_elsewhere => State::Offered,
        State::Offered | State::Inherited => State::Owned,
        state => state,
    };
    // Once the live object has a protection, removing it there must release the object.
    if let Some(Ok(facts)) = observed.facts.get(key).filter(|_| !declared) {
        entry.protections = entry.protections.beyond(facts.disposal.protections);
    }
    true
}

fn note_comparison(entry: &mut Entry, desired: &Desired, observed: &Observed) {
    let live = observed.record(&desired.key).filter(|live| entry.is_for(live));
    let comparison = observed.comparison(&desired.key).filter(|comparison| comparison.desired == desired.digest);
    entry.file.clone_from(&desired.file);
    entry.confidential |= desired.handling.confidential;
    // Also while the object cannot be read, since the next commit may drop it.
    if entry.uid().is_some() {
        entry.protections = desired.handling.protections;
    }
    let Some((live, comparison)) = live.zip(comparison) else { return };
    if !comparison.is_recreate() {
        entry.report = None;
    }
    if let Verdict::Same(fields) = &comparison.verdict {
        // A comparison with kept fields is made again after a restart, so that they are reported again.
        entry.matched = comparison.kept.is_empty().then_some((desired.digest, live.digest));
        entry.fields = fields.clone();
        if comparison.swallowed.is_empty() && !desired.handling.restraint.only_if_absent {
            entry.protections = Protections::default();
            entry.confidential &= desired.handling.confidential || !comparison.kept.is_empty();
        }
        if entry.state == State::Inherited {
            entry.state = State::Owned;
        }
    }
}
