//! Go's patterns: `*`, `?`, `[a-z]` and `[^a-z]`, with `\` as the escape. A `/` is nothing special.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;

pub(crate) struct Pattern(Vec<Part>);

enum Part {
    Anything,
    One { ranges: Vec<RangeInclusive<char>>, is_negated: bool },
}

impl Pattern {
    /// `None` if it is malformed, and so matches nothing.
    pub fn parse(text: &str) -> Option<Self> {
        let (mut parts, mut rest) = (Vec::new(), text.chars().peekable());
        while let Some(first) = rest.next() {
            let literal = |it| Part::One { ranges: vec![it..=it], is_negated: false };
            parts.push(match first {
                '*' => Part::Anything,
                '?' => Part::One { ranges: Vec::new(), is_negated: true },
                '[' => class(&mut rest)?,
                '\\' => literal(rest.next()?),
                other => literal(other),
            });
        }
        Some(Self(parts))
    }

    /// The whole text.
    pub fn matches(&self, text: &str) -> bool {
        // After a mismatch, the last `*` takes one more letter.
        let (mut parts, mut rest, mut retry) = (&self.0[..], text.chars(), None);
        loop {
            if let [Part::Anything, after @ ..] = parts {
                (parts, retry) = (after, Some((after, rest.clone())));
                continue;
            }
            match (parts, rest.next(), &mut retry) {
                ([], None, _) => return true,
                ([Part::One { ranges, is_negated }, after @ ..], Some(letter), _)
                    if ranges.iter().any(|range| range.contains(&letter)) != *is_negated =>
                {
                    parts = after
                }
                (_, Some(_), Some((after, from))) => {
                    from.next();
                    (parts, rest) = (after, from.clone());
                }
                _ => return false,
            }
        }
    }

    /// Where each prefix that matches ends, shortest first. The empty one does not count.
    pub fn prefixes(&self, text: &str) -> Vec<usize> {
        let letters: Vec<_> = text.char_indices().collect();
        // Whether the parts so far match that many letters.
        let mut matched = vec![false; letters.len() + 1];
        matched[0] = true;
        for part in &self.0 {
            match part {
                Part::Anything => (1..matched.len()).for_each(|count| matched[count] |= matched[count - 1]),
                Part::One { ranges, is_negated } => {
                    for (before, (_, letter)) in letters.iter().enumerate().rev() {
                        matched[before + 1] =
                            matched[before] && ranges.iter().any(|range| range.contains(letter)) != *is_negated;
                    }
                    matched[0] = false;
                }
            }
        }
        let ends = letters.iter().zip(&matched[1..]).filter(|(_, is_matched)| **is_matched);
        ends.map(|((at, letter), _)| at + letter.len_utf8()).collect()
    }
}

fn class(rest: &mut Peekable<Chars<'_>>) -> Option<Part> {
    let bound = |rest: &mut Peekable<Chars<'_>>| match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next(),
        other => Some(other),
    };
    let (is_negated, mut ranges) = (rest.next_if_eq(&'^').is_some(), Vec::new());
    while ranges.is_empty() || rest.next_if_eq(&']').is_none() {
        let low = bound(rest)?;
        ranges.push(low..=if rest.next_if_eq(&'-').is_some() { bound(rest)? } else { low });
    }
    Some(Part::One { ranges, is_negated })
}
