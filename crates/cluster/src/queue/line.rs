//! Which waiting call goes next. It reads no clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::width::{Signal, Width};

/// A rank that has been passed over so often goes next.
const MOST_PASSES: u32 = 8;
/// The time between two calls while the server has asked for a pause.
const PACE: Duration = Duration::from_millis(100);
/// Room for overdue calls beyond the width, for one resource. All together have twice as much.
const OVERDUE_ROOM: usize = 16;
/// So many failures in a row of one resource, among answers for others, are its own trouble.
const MOST_FAILURES: u32 = 3;
/// How long a call keeps its place among [`Room::Turns`].
const TURN: Duration = Duration::from_secs(3);

/// The first goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Pressing,
    Bulk,
    PressingReport,
    BulkReport,
}

#[derive(Debug)]
pub enum Room {
    /// As wide as the server's answers allow. An overdue call makes way for others.
    Adaptive(Width),
    /// So many at once, not counting those that are overdue.
    Turns(usize),
    /// Never more than so many.
    Fixed(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    rank: Rank,
    resource: Arc<str>,
    number: u64,
}

struct Flight {
    ticket: Ticket,
    since: Instant,
    cuts: u64,
}

/// `T` is what wakes a caller.
pub struct Line<T> {
    room: Room,
    /// By rank and resource, then by the order of arrival.
    waiting: BTreeMap<(Rank, Arc<str>), BTreeMap<u64, T>>,
    flights: Vec<Flight>,
    issued: u64,
    passes: BTreeMap<Rank, u32>,
    /// When the next call may start, and when the pause ends.
    pause: Option<(Instant, Instant)>,
    /// The resources whose last calls failed: how many in a row, and whether another has been answered meanwhile.
    failing: BTreeMap<Arc<str>, (u32, bool)>,
}

impl<T> Line<T> {
    pub fn new(room: Room) -> Self {
        let (waiting, flights, issued, passes, pause, failing) = Default::default();
        Self { room, waiting, flights, issued, passes, pause, failing }
    }

    pub fn join(&mut self, rank: Rank, resource: &str, caller: T) -> Ticket {
        self.issued += 1;
        let ticket = Ticket { rank, resource: resource.into(), number: self.issued };
        self.waiting.entry((rank, ticket.resource.clone())).or_default().insert(ticket.number, caller);
        ticket
    }

    /// Whether the call has ended or was cancelled, and whether it had started or not.
    pub fn leave(&mut self, ticket: &Ticket, signal: Option<Signal>) {
        let Some(at) = self.flights.iter().position(|flight| flight.ticket.number == ticket.number) else {
            return drop(self.take(ticket));
        };
        let flight = self.flights.swap_remove(at);
        let Some(signal) = signal else { return };
        if matches!(signal, Signal::Answered(_)) {
            self.failing.remove(&ticket.resource);
            self.failing.values_mut().for_each(|(_, is_alone)| *is_alone = true);
        } else if self.fails_alone(&ticket.resource) {
            return;
        } else {
            self.failing.entry(ticket.resource.clone()).or_default().0 += 1;
        }
        if let Room::Adaptive(width) = &mut self.room {
            width.hear(signal, flight.cuts);
        }
    }

    /// An aggregated API that is down says nothing of the server's load.
    fn fails_alone(&self, resource: &str) -> bool {
        self.failing.get(resource).is_some_and(|(failures, is_alone)| *is_alone && *failures >= MOST_FAILURES)
    }

    /// Calls only trickle for so long. They do not stop, as the server may have meant only some of them.
    pub fn slow_down(&mut self, resource: &str, now: Instant, span: Duration) {
        if self.fails_alone(resource) {
            return;
        }
        let (next, end) = self.pause.filter(|(_, end)| *end > now).unwrap_or((now + PACE, now));
        self.pause = Some((next, end.max(now + span)));
    }

    /// The caller that may start now, if any may.
    pub fn admit(&mut self, now: Instant) -> Option<T> {
        self.pause.take_if(|(_, end)| *end <= now);
        if self.waiting.is_empty() || self.pause.is_some_and(|(next, _)| next > now) {
            return None;
        }
        let heads = self.waiting.iter().filter_map(|((rank, resource), callers)| {
            Some(Ticket { rank: *rank, resource: resource.clone(), number: *callers.keys().next()? })
        });
        let heads: Vec<Ticket> = heads.filter(|ticket| self.has_room_for(ticket, now)).collect();
        let is_due = |rank| self.passes.get(&rank).is_some_and(|passes| *passes >= MOST_PASSES);
        let Some(ticket) = heads.iter().min_by_key(|it| (!is_due(it.rank), it.rank, it.number)).cloned() else {
            if let Room::Adaptive(width) = &mut self.room {
                width.note_waiting();
            }
            return None;
        };
        let mut passed: Vec<Rank> = heads.iter().map(|it| it.rank).filter(|rank| *rank > ticket.rank).collect();
        passed.dedup();
        passed.into_iter().for_each(|rank| *self.passes.entry(rank).or_default() += 1);
        self.passes.remove(&ticket.rank);
        self.pause = self.pause.map(|(_, end)| (now + PACE, end));
        let caller = self.take(&ticket);
        let cuts = if let Room::Adaptive(width) = &self.room { width.cuts() } else { 0 };
        self.flights.push(Flight { ticket, since: now, cuts });
        caller
    }

    /// When the passing of time alone may let a waiting call start.
    pub fn next_chance(&self, now: Instant) -> Option<Instant> {
        let overdue = self.flights.iter().filter_map(|flight| self.overdue_at(flight));
        let paced = self.pause.map(|(next, end)| next.min(end));
        overdue.chain(paced).filter(|time| *time > now).min().filter(|_| !self.waiting.is_empty())
    }

    fn overdue_at(&self, flight: &Flight) -> Option<Instant> {
        match &self.room {
            Room::Adaptive(width) => Some(flight.since + width.patience()),
            Room::Turns(_) => Some(flight.since + TURN),
            Room::Fixed(_) => None,
        }
    }

    fn has_room_for(&self, ticket: &Ticket, now: Instant) -> bool {
        let timely = |from: Rank| {
            let flights = self.flights.iter().filter(|flight| flight.ticket.rank >= from);
            flights.filter(|flight| self.overdue_at(flight).is_none_or(|time| time > now)).count()
        };
        let width = match &self.room {
            Room::Adaptive(width) => width.calls(),
            Room::Turns(width) | Room::Fixed(width) => return timely(Rank::Pressing) < *width,
        };
        let reserve = if ticket.rank == Rank::Pressing { 0 } else { width / 4 };
        let most_alike = OVERDUE_ROOM + 2 * width;
        let alike = || self.flights.iter().filter(|flight| flight.ticket.resource == ticket.resource).count();
        timely(Rank::Pressing) < width
            && (ticket.rank < Rank::Bulk || timely(Rank::Bulk) + reserve < width)
            && (ticket.rank < Rank::PressingReport || timely(Rank::PressingReport) < width / 2)
            && alike() + reserve < most_alike
            && self.flights.len() + reserve < 2 * most_alike
    }

    fn take(&mut self, ticket: &Ticket) -> Option<T> {
        let group = (ticket.rank, ticket.resource.clone());
        let callers = self.waiting.get_mut(&group)?;
        let caller = callers.remove(&ticket.number);
        if callers.is_empty() {
            self.waiting.remove(&group);
        }
        caller
    }
}

#[cfg(test)]
mod tests;
