//! What the Leases of a namespace say: who is there, which seat to take, and who has fallen silent.
//!
//! Clocks differ between machines, so expiry is judged by how long *we* have seen a Lease stand still.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use wharf_manifest::Object;

const PREFIX: &str = "wharfinger-shard-";
/// Set by a holder that shares the apps. It repeats the term, because a holder that does not share leaves it there.
pub const TERM: &str = "wharfinger.dev/term";
/// The term once more, from when its holder has loaded all that it needs to run apps.
pub const READY: &str = "wharfinger.dev/ready";
/// Others take over when a Lease has stood still for this long.
pub const DURATION: Duration = Duration::from_secs(20);

pub fn name_of(seat: usize) -> String {
    format!("{PREFIX}{seat}")
}

pub fn seat_of(lease: &Object) -> Option<usize> {
    lease.name().strip_prefix(PREFIX)?.parse().ok().filter(|seat| name_of(*seat) == lease.name())
}

pub fn holder(lease: &Object) -> &str {
    lease.text(&["spec", "holderIdentity"])
}

/// One unbroken tenure of one process. Once no Lease has it, it never comes back.
pub fn term(lease: &Object) -> String {
    format!("{} since {}", holder(lease), lease.text(&["spec", "acquireTime"]))
}

/// Whether it has a holder that runs all apps by itself.
pub fn is_sole(lease: &Object) -> bool {
    !holder(lease).is_empty() && lease.annotation(TERM) != Some(&term(lease))
}

/// The other replicas.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roster {
    pub terms: BTreeSet<String>,
    /// The identities of those that take a share of the apps.
    pub ready: BTreeSet<String>,
    /// This process holds the first Lease.
    pub leads: bool,
}

/// By seat: each Lease, and since when it has been as it is.
#[derive(Default)]
pub struct Seats(BTreeMap<usize, (Object, Instant)>);

impl Seats {
    pub fn see(&mut self, lease: Object, now: Instant) {
        let Some(seat) = seat_of(&lease) else { return };
        if self.get(seat).is_none_or(|known| known.resource_version() != lease.resource_version()) {
            self.0.insert(seat, (lease, now));
        }
    }

    pub fn remove(&mut self, lease: &Object) {
        seat_of(lease).and_then(|seat| self.0.remove(&seat));
    }

    pub fn see_all(&mut self, leases: Vec<Object>, now: Instant) {
        self.0.retain(|_, (known, _)| leases.iter().any(|lease| lease.name() == known.name()));
        leases.into_iter().for_each(|lease| self.see(lease, now));
    }

    /// While we cannot renew our own Lease, the others probably cannot either.
    pub fn forgive(&mut self, now: Instant) {
        self.0.values_mut().for_each(|(_, since)| *since = now);
    }

    pub fn get(&self, seat: usize) -> Option<&Object> {
        self.0.get(&seat).map(|(lease, _)| lease)
    }

    /// A seat that names our own identity is free: its holder was our last life, or is this one.
    pub fn is_free(&self, seat: usize, identity: &str, now: Instant) -> bool {
        self.0.get(&seat).is_none_or(|(lease, since)| {
            ["", identity].contains(&holder(lease)) || now.duration_since(*since) >= DURATION
        })
    }

    /// The holder of the first Lease, if it runs all apps by itself.
    pub fn sole_holder(&self) -> Option<&str> {
        self.get(0).filter(|lease| is_sole(lease)).map(holder)
    }

    /// The seat to take, or else whom to wait for.
    pub fn choose(&self, identity: &str, can_share: bool, now: Instant) -> Result<usize, &str> {
        if !self.is_free(0, identity, now) && (!can_share || self.sole_holder().is_some()) {
            return Err(self.get(0).map_or("", holder));
        }
        let last_life = self.0.iter().find(|(_, (lease, _))| can_share && holder(lease) == identity);
        let free = || (0..).find(|seat| self.is_free(*seat, identity, now)).unwrap_or_default();
        Ok(last_life.map_or_else(free, |(seat, _)| *seat))
    }

    /// The Leases that are to be removed. The first is taken over instead, and `ours` is the seat that we renew.
    pub fn lapsed(&self, ours: usize, now: Instant) -> Vec<Object> {
        let others = self.0.iter().filter(|(seat, _)| ![0, ours].contains(seat)).map(|(_, seen)| seen);
        others.filter(|(_, since)| now.duration_since(*since) >= DURATION).map(|(lease, _)| lease.clone()).collect()
    }

    pub fn are_several(&self) -> bool {
        self.0.keys().any(|seat| *seat > 0)
    }

    pub fn roster(&self, identity: &str, leads: bool) -> Roster {
        let others =
            || self.0.values().map(|(lease, _)| lease).filter(|lease| !["", identity].contains(&holder(lease)));
        let ready = others().filter(|lease| lease.annotation(READY) == Some(&term(lease)));
        Roster { terms: others().map(term).collect(), ready: ready.map(|it| holder(it).to_owned()).collect(), leads }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lease(seat: usize, holder: &str, marks: &[&str]) -> Object {
        let metadata = json!({"name": name_of(seat), "resourceVersion": "1"});
        let mut lease = Object::new(json!({"metadata": metadata, "spec": {"holderIdentity": holder}}));
        marks.iter().for_each(|mark| lease.set(&["metadata", "annotations", mark], term(&lease)));
        lease
    }

    fn seats(leases: Vec<Object>, now: Instant) -> Seats {
        let mut seats = Seats::default();
        seats.see_all(leases, now);
        seats
    }

    #[test]
    fn a_newcomer_takes_its_old_seat_or_the_lowest_free_one() {
        let now = Instant::now();
        let seats = seats(vec![lease(0, "a", &[TERM]), lease(2, "c", &[TERM])], now);
        assert_eq!(["a", "b", "c"].map(|identity| seats.choose(identity, true, now)), [Ok(0), Ok(1), Ok(2)]);
        assert_eq!(seats.choose("c", false, now), Err("a"));
    }

    #[test]
    fn a_holder_that_does_not_share_keeps_all_others_out_until_it_lapses() {
        let (now, mut taken_over) = (Instant::now(), lease(0, "a", &[TERM, READY]));
        taken_over.set(&["spec", "holderIdentity"], "old");
        let seats = seats(vec![taken_over], now);
        assert_eq!((seats.sole_holder(), seats.choose("b", true, now)), (Some("old"), Err("old")));
        assert_eq!(seats.choose("b", true, now + DURATION), Ok(0));
        assert!(seats.roster("b", false).ready.is_empty());
    }

    #[test]
    fn only_a_lease_that_stood_still_while_we_could_renew_has_lapsed() {
        let (then, all) = (Instant::now(), || (0..4).map(|seat| lease(seat, "x", &[TERM])).collect::<Vec<_>>());
        let (now, mut seats, mut leases) = (then + DURATION, seats(all(), then), all());
        leases[2].set(&["metadata", "resourceVersion"], "2");
        seats.see_all(leases, now);
        assert_eq!(seats.lapsed(1, now).iter().map(seat_of).collect::<Vec<_>>(), [Some(3)]);
        seats.forgive(now);
        assert!(seats.lapsed(1, now).is_empty() && !seats.is_free(0, "us", now));
    }

    #[test]
    fn only_ready_replicas_have_a_share() {
        let leases = vec![lease(0, "a", &[TERM, READY]), lease(1, "b", &[TERM, READY]), lease(2, "c", &[TERM])];
        let roster = seats(leases, Instant::now()).roster("a", true);
        assert_eq!((roster.terms.len(), roster.ready), (2, BTreeSet::from(["b".to_owned()])));
    }
}
