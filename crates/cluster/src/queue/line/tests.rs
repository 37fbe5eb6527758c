use proptest::prelude::*;

use super::*;

const RANKS: [Rank; 4] = [Rank::Pressing, Rank::Bulk, Rank::PressingReport, Rank::BulkReport];

fn adaptive() -> Line<Rank> {
    Line::new(Room::Adaptive(Width::default()))
}

fn join(line: &mut Line<Rank>, count: usize, rank: Rank, resource: &str) {
    (0..count).for_each(|_| drop(line.join(rank, resource, rank)));
}

fn admitted(line: &mut Line<Rank>, now: Instant) -> Vec<Rank> {
    std::iter::from_fn(|| line.admit(now)).collect()
}

#[test]
fn bulk_leaves_room_for_what_is_pressing_and_reports_for_both() {
    let (mut line, now) = (adaptive(), Instant::now());
    for (rank, count) in [(Rank::BulkReport, 6), (Rank::Bulk, 3), (Rank::Pressing, 3)] {
        join(&mut line, 100, rank, "pods");
        assert_eq!(admitted(&mut line, now), vec![rank; count]);
    }
}

#[test]
fn higher_ranks_go_first_and_none_starves() {
    let (mut line, now) = (adaptive(), Instant::now());
    RANKS.into_iter().rev().for_each(|rank| join(&mut line, 500, rank, "pods"));
    let mut order = admitted(&mut line, now);
    while order.len() < 240 {
        let oldest = line.flights.iter().map(|flight| flight.ticket.clone()).min_by_key(|it| it.number).unwrap();
        line.leave(&oldest, None);
        order.extend(admitted(&mut line, now));
    }
    assert_eq!(order[..8], [Rank::Pressing; 8]);
    assert!(order.iter().filter(|rank| **rank == Rank::Pressing).count() > 150);
    assert!(order.windows(24).all(|window| RANKS.iter().all(|rank| window.contains(rank))), "{order:?}");
}

#[test]
fn hung_calls_make_way_and_cannot_take_all_the_room() {
    let (mut line, mut now) = (adaptive(), Instant::now());
    join(&mut line, 1000, Rank::Bulk, "widgets");
    admitted(&mut line, now);
    while let Some(later) = line.next_chance(now) {
        now = later;
        admitted(&mut line, now);
    }
    assert_eq!(line.flights.len(), 37);
    join(&mut line, 1, Rank::Pressing, "widgets");
    join(&mut line, 5, Rank::Bulk, "pods");
    assert_eq!(admitted(&mut line, now).len(), 6);
}

#[test]
fn turns_pass_on_when_overdue_and_a_fixed_room_never_widens() {
    for (room, later) in [(Room::Turns(2), 2), (Room::Fixed(2), 0)] {
        let (mut line, now) = (Line::new(room), Instant::now());
        join(&mut line, 9, Rank::Bulk, "pods");
        assert_eq!((admitted(&mut line, now).len(), admitted(&mut line, now + TURN).len()), (2, later));
    }
}

#[test]
fn calls_trickle_during_a_pause() {
    let (mut line, now) = (adaptive(), Instant::now());
    line.slow_down("pods", now, 3 * PACE);
    join(&mut line, 10, Rank::Pressing, "pods");
    for (step, count) in [(0, 0), (1, 1), (2, 1)] {
        assert_eq!(admitted(&mut line, now + step * PACE).len(), count);
        assert_eq!(line.next_chance(now + step * PACE), Some(now + (step + 1) * PACE));
    }
    assert_eq!(admitted(&mut line, now + 3 * PACE).len(), 8);
}

proptest! {
    #[test]
    fn whatever_happens_all_are_served_and_nothing_is_left(moves in prop::collection::vec((0..8, 0..1000_usize), 0..400)) {
        let (mut line, mut now, mut tickets) = (adaptive(), Instant::now(), Vec::new());
        for (dice, number) in moves {
            match dice {
                0 if !tickets.is_empty() => {
                    let signal = [None, Some(Signal::Throttled), Some(Signal::Answered(PACE))][number % 3];
                    line.leave(&tickets.swap_remove(number % tickets.len()), signal);
                }
                1 => now += Duration::from_millis(number as u64),
                2 if number < 100 => line.slow_down("pods", now, Duration::from_secs(1)),
                _ => tickets.push(line.join(RANKS[number % 4], ["a", "b", "c"][number % 3], Rank::Bulk)),
            }
            admitted(&mut line, now);
        }
        while !tickets.is_empty() {
            match line.flights.first().map(|flight| flight.ticket.clone()) {
                Some(ticket) => {
                    line.leave(&ticket, None);
                    tickets.remove(tickets.iter().position(|it| *it == ticket).unwrap());
                }
                None => now = line.next_chance(now).unwrap(),
            }
            admitted(&mut line, now);
        }
        prop_assert!(line.flights.is_empty() && line.waiting.is_empty());
    }
}

#[test]
fn a_resource_that_fails_alone_stops_slowing_the_others() {
    let (mut line, now) = (adaptive(), Instant::now());
    for (resource, signal) in [("metrics", Signal::Failed), ("pods", Signal::Answered(PACE))].repeat(3) {
        assert!(!line.fails_alone("metrics") || resource == "pods");
        let ticket = line.join(Rank::Bulk, resource, Rank::Bulk);
        line.admit(now).unwrap();
        line.leave(&ticket, Some(signal));
    }
    join(&mut line, 2, Rank::Pressing, "pods");
    line.slow_down("metrics", now, TURN);
    assert!(line.admit(now).is_some());
    line.slow_down("pods", now, TURN);
    assert!(line.admit(now).is_none());
}
