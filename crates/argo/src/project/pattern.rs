//! Globs as AppProjects have them: `*`, `**`, `?`, `[a-z]`, `[!a]`, `{a,b}` and `\`.
//!
//! They are not shell globs: `**` is special anywhere, and `/` only in repository URLs. Matching tracks the set of
//! positions reached, so no pattern takes exponential time.

use std::iter::Peekable;
use std::str::Chars;

const DEEPEST: usize = 16;

enum Token {
    Literal(char),
    One,
    Run,
    AnyRun,
    Class { negated: bool, ranges: Vec<(char, char)> },
    Either(Vec<Vec<Token>>),
}

/// A malformed pattern matches nothing.
pub fn matches(pattern: &str, text: &str) -> bool {
    matches_with(pattern, text, None)
}

/// `*` and `?` stop at a slash, unless `*` is the whole pattern.
pub fn matches_url(pattern: &str, url: &str) -> bool {
    matches_with(pattern, url, Some('/'))
}

pub fn is_valid(pattern: &str) -> bool {
    sequence(&mut pattern.chars().peekable(), 0).is_some()
}

fn matches_with(pattern: &str, text: &str, separator: Option<char>) -> bool {
    if !pattern.contains(['*', '?', '[', '{', '\\']) {
        return pattern == text;
    }
    pattern == "*"
        || sequence(&mut pattern.chars().peekable(), 0).is_some_and(|tokens| {
            let text: Vec<char> = text.chars().collect();
            let start = (0..=text.len()).map(|position| position == 0).collect();
            advance(&tokens, &text, separator, start)[text.len()]
        })
}

fn sequence(rest: &mut Peekable<Chars>, depth: usize) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    while let Some(c) = rest.next_if(|c| depth == 0 || !matches!(c, ',' | '}')) {
        tokens.push(match c {
            '*' if rest.next_if_eq(&'*').is_some() => Token::AnyRun,
            '*' => Token::Run,
            '?' => Token::One,
            '\\' => Token::Literal(rest.next()?),
            '[' => class(rest)?,
            '{' if depth == DEEPEST => return None,
            '{' => {
                let mut choices = vec![sequence(rest, depth + 1)?];
                while rest.next()? == ',' {
                    choices.push(sequence(rest, depth + 1)?);
                }
                Token::Either(choices)
            }
            _ => Token::Literal(c),
        });
    }
    Some(tokens)
}

fn class(rest: &mut Peekable<Chars>) -> Option<Token> {
    let negated = rest.next_if_eq(&'!').is_some();
    let mut ranges = Vec::new();
    while rest.next_if_eq(&']').is_none() {
        let low = rest.next().and_then(|c| if c == '\\' { rest.next() } else { Some(c) })?;
        match rest.next_if_eq(&'-').map(|dash| (dash, rest.next_if(|c| *c != ']'))) {
            Some((_, Some(high))) => ranges.push((low, high)),
            Some((dash, None)) => ranges.extend([(low, low), (dash, dash)]),
            None => ranges.push((low, low)),
        }
    }
    (!ranges.is_empty()).then_some(Token::Class { negated, ranges })
}

/// From the positions in `text` that are reached before the tokens, to those reached after them.
fn advance(tokens: &[Token], text: &[char], separator: Option<char>, mut reached: Vec<bool>) -> Vec<bool> {
    for token in tokens {
        let mut next = vec![false; reached.len()];
        if let Token::Either(choices) = token {
            for ends in choices.iter().map(|choice| advance(choice, text, separator, reached.clone())) {
                next.iter_mut().zip(ends).for_each(|(next, end)| *next |= end);
            }
        } else {
            next[0] = reached[0] && matches!(token, Token::Run | Token::AnyRun);
            for (at, &c) in text.iter().enumerate() {
                next[at + 1] = match token {
                    Token::Literal(literal) => reached[at] && c == *literal,
                    Token::One => reached[at] && Some(c) != separator,
                    Token::Class { negated, ranges } => {
                        reached[at] && ranges.iter().any(|(low, high)| (*low..=*high).contains(&c)) != *negated
                    }
                    Token::Run => reached[at + 1] || (next[at] && Some(c) != separator),
                    Token::AnyRun | Token::Either(_) => reached[at + 1] || next[at],
                };
            }
        }
        reached = next;
    }
    reached
}

/// The pattern that matches only this text.
pub fn literal(text: &str) -> String {
    let escaped = |c| "*?[{\\!".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}
