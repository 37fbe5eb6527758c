//! How many calls a server is given at once, judging by its answers.

use std::time::Duration;

const LEAST: usize = 4;
const FIRST: usize = 12;
const MOST: usize = 64;
/// Slow answers alone do not narrow it further: so many calls overload no server, and keep its storage busy.
const MODEST: usize = 8;
/// An answer within this is quick, however much quicker the server can be.
const QUICK: Duration = Duration::from_millis(40);
/// So many slow rounds in a row are no accident.
const SUSTAINED: u32 = 2;
const LEAST_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Any verdict, after this long.
    Answered(Duration),
    /// The server asked for fewer requests.
    Throttled,
    /// 503, 504 or a timeout. It may be about one webhook or one aggregated API, and so counts for less.
    Failed,
}

/// Answers are judged in rounds, by their median, so that a few slow ones change nothing.
#[derive(Debug)]
pub struct Width {
    calls: usize,
    /// How often it has been cut.
    cuts: u64,
    round: Vec<Duration>,
    /// A call had to wait during this round.
    is_in_use: bool,
    slow_rounds: u32,
    /// The latency of the server when we do not load it.
    usual: Option<Duration>,
}

impl Default for Width {
    fn default() -> Self {
        Self { calls: FIRST, cuts: 0, round: Vec::new(), is_in_use: false, slow_rounds: 0, usual: None }
    }
}

impl Width {
    pub fn calls(&self) -> usize {
        self.calls
    }

    pub fn cuts(&self) -> u64 {
        self.cuts
    }

    /// A call that takes longer is held up by something other than the server's load.
    pub fn patience(&self) -> Duration {
        LEAST_PATIENCE.max(self.usual.unwrap_or_default() * 4)
    }

    pub fn note_waiting(&mut self) {
        self.is_in_use = true;
    }

    /// `cuts` is as it was when the call was sent. An older call tells of a width that has been corrected already.
    pub fn hear(&mut self, signal: Signal, cuts: u64) {
        match signal {
            _ if cuts != self.cuts => {}
            Signal::Throttled => self.cut_to(self.calls / 2),
            Signal::Failed => self.cut_to(self.calls * 3 / 4),
            Signal::Answered(latency) => {
                self.round.push(latency);
                if self.round.len() >= self.calls.max(MODEST) {
                    self.end_round();
                }
            }
        }
    }

    fn cut_to(&mut self, calls: usize) {
        *self = Self { calls: calls.max(LEAST), cuts: self.cuts + 1, usual: self.usual, ..Self::default() };
    }

    fn end_round(&mut self) {
        let middle = self.round.len() / 2;
        let median = *self.round.select_nth_unstable(middle).1;
        self.round.clear();
        let was_in_use = std::mem::take(&mut self.is_in_use);
        let usual = self.usual.map_or(median, |usual| usual.min(median));
        // What is slow although we ask little is the way things now are.
        let is_light = !was_in_use || self.calls <= MODEST;
        self.usual = Some(if is_light { usual + (median - usual) / 16 } else { usual });

        let quick = QUICK.max(usual * 3 / 2);
        self.slow_rounds = if median > quick * 2 { self.slow_rounds.saturating_add(1) } else { 0 };
        if median <= quick && (was_in_use || self.calls < FIRST) {
            self.calls = MOST.min(self.calls + (self.calls / 8).max(1));
        } else if self.slow_rounds >= SUSTAINED && self.calls > MODEST {
            self.cut_to(MODEST.max(self.calls * 3 / 4));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Keeps the queue in use. `millis` gives the latency from the number of the answer and the width.
    fn run(width: &mut Width, answers: usize, millis: impl Fn(usize, usize) -> usize) -> usize {
        for count in 0..answers {
            width.note_waiting();
            width.hear(Signal::Answered(Duration::from_millis(millis(count, width.calls) as u64)), width.cuts);
        }
        width.calls
    }

    #[test]
    fn it_grows_only_while_it_is_in_use() {
        let mut width = Width::default();
        (0..1000).for_each(|_| width.hear(Signal::Answered(Duration::from_millis(1)), 0));
        assert_eq!(width.calls, FIRST);
        assert_eq!(run(&mut width, 1000, |_, _| 1), MOST);
    }

    #[test]
    fn a_distant_server_is_not_taken_for_a_busy_one() {
        assert_eq!(run(&mut Width::default(), 1000, |_, _| 300), MOST);
        let mut moved = Width::default();
        run(&mut moved, 1000, |_, _| 1);
        assert_eq!(run(&mut moved, 3000, |_, _| 300), MOST);
    }

    #[test]
    fn it_stays_narrow_where_more_calls_only_wait_longer() {
        let mut width = Width::default();
        run(&mut width, 20, |_, _| 3);
        assert!((MODEST..=16).contains(&run(&mut width, 5000, |_, calls| 5 * calls)));
    }

    #[test]
    fn only_a_sustained_rise_of_most_answers_narrows_it() {
        let mut width = Width::default();
        assert_eq!(run(&mut width, 2000, |count, _| if count % 4 == 0 { 10_000 } else { 5 }), MOST);
        assert_eq!(run(&mut width, MOST, |_, _| 500), MOST);
        assert_eq!(run(&mut width, 2 * MOST, |_, _| 5), MOST);
        assert!(run(&mut width, 4 * MOST, |_, _| 500) < MOST * 3 / 4);
    }

    #[test]
    fn the_calls_of_one_burst_cut_it_once_and_it_recovers_at_rest() {
        for (signal, calls) in [(Signal::Throttled, 6), (Signal::Failed, 9)] {
            let mut width = Width::default();
            (0..FIRST).for_each(|_| width.hear(signal, 0));
            assert_eq!(width.calls, calls);
            (0..100).for_each(|_| width.hear(Signal::Answered(Duration::from_millis(1)), 1));
            assert_eq!(width.calls, FIRST);
        }
    }

    proptest! {
        #[test]
        fn it_keeps_its_bounds_and_always_recovers(history in prop::collection::vec((0..40, 0..70_000_u64, 0..3_u64), 0..600)) {
            let mut width = Width::default();
            for (dice, millis, age) in history {
                let signal = match dice {
                    0 => Signal::Throttled,
                    1 => Signal::Failed,
                    _ => Signal::Answered(Duration::from_millis(millis >> (dice / 3))),
                };
                let before = width.calls;
                width.is_in_use |= dice % 2 == 0;
                width.hear(signal, width.cuts.saturating_sub(age / 2));
                prop_assert!((LEAST..=MOST).contains(&width.calls) && width.round.len() < MOST);
                prop_assert!(matches!(signal, Signal::Answered(_)) || width.calls <= before);
            }
            prop_assert_eq!(run(&mut width, 1500, |_, _| 1), MOST);
        }
    }
}
