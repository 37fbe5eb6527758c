//! Upper and lower case, and the ways to join words.

use super::Func;
use super::strings::bytewise;
use crate::names::lower;

pub const FUNCS: &[Func] = &[
    Func("upper", "s", |it| it.text(each(it.str(0), |_, this| upper(this)))),
    Func("lower", "s", |it| it.text(each(it.str(0), |_, this| lower(this)))),
    Func("title", "s", |it| it.text(each(it.str(0), |last, this| if ends_word(last) { upper(this) } else { this }))),
    Func("untitle", "s", |it| {
        it.text(each(it.str(0), |last, this| if last.is_whitespace() { lower(this) } else { this }))
    }),
    Func("swapcase", "s", |it| {
        it.text(each(it.str(0), |_, this| if this.is_uppercase() { lower(this) } else { upper(this) }))
    }),
    Func("initials", "s", |it| {
        it.text(bytewise(it.str(0)).split_whitespace().filter_map(|word| word.chars().next()).collect::<String>())
    }),
    Func("camelcase", "s", |it| it.text(camel(it.str(0)))),
    Func("snakecase", "s", |it| it.text(joined(it.str(0), '_'))),
    Func("kebabcase", "s", |it| it.text(joined(it.str(0), '-'))),
];

/// Go changes case one character for one, so `ß` stays.
fn upper(character: char) -> char {
    let mut changed = character.to_uppercase();
    changed.next().filter(|_| changed.len() == 0).unwrap_or(character)
}

/// `change` also gets the character before, which at the start is a space.
fn each(text: &str, change: fn(char, char) -> char) -> String {
    [' '].into_iter().chain(text.chars()).zip(text.chars()).map(|(last, this)| change(last, this)).collect()
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || (character.is_ascii() && !character.is_ascii_alphanumeric() && character != '_')
}

fn is_connector(character: char) -> bool {
    matches!(character, '-' | '_') || character.is_whitespace()
}

/// The connector just before each later word goes. All others stay. Capitals that open a word become one capital and
/// small letters.
fn camel(text: &str) -> String {
    let (mut out, mut starts_word, mut has_word, mut is_in_capitals) = (String::new(), true, false, false);
    for character in text.chars() {
        let is_in_word = !is_connector(character);
        if is_in_word && starts_word && has_word {
            out.pop();
        }
        is_in_capitals = character.is_uppercase() && (starts_word || is_in_capitals);
        out.push(match () {
            () if starts_word => upper(character),
            () if is_in_capitals => lower(character),
            () => character,
        });
        (starts_word, has_word) = (!is_in_word, has_word || is_in_word);
    }
    // Sprig repeats the last character of a text that has no word.
    out.extend(text.chars().next_back().filter(|_| !has_word));
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Connector,
    Punctuation,
    Upper,
    Lower,
    Number,
    Other,
}

fn class(character: char) -> Class {
    match character {
        _ if is_connector(character) => Class::Connector,
        '$' | '+' | '<' | '=' | '>' | '^' | '`' | '|' | '~' => Class::Other,
        '¡' | '§' | '«' | '¶' | '·' | '»' | '¿' | '‐'..='‧' | '、' | '。' => Class::Punctuation,
        _ if character.is_ascii_punctuation() => Class::Punctuation,
        '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}' => Class::Other,
        _ if character.is_uppercase() => Class::Upper,
        _ if character.is_numeric() => Class::Number,
        _ if character.is_alphabetic() => Class::Lower,
        _ => Class::Other,
    }
}

/// The class of the first word's first character, and the word's length. `HTTPServer` starts with `HTTP`.
fn first_word(text: &str) -> Option<(Class, usize)> {
    let run = |from: usize, holds: &dyn Fn(char) -> bool| text.len() - text[from..].trim_start_matches(holds).len();
    let first = class(text.chars().next()?);
    let length = match first {
        Class::Punctuation => run(0, &|it| class(it) == first || matches!(it, '-' | '_')),
        Class::Other => run(0, &|it| matches!(class(it), Class::Other)),
        Class::Upper => {
            let capitals = run(0, &|it| class(it) == first);
            let last = text[..capitals].char_indices().last().map_or(0, |(at, _)| at);
            match text[capitals..].chars().next().map(class) {
                Some(Class::Lower) if last == 0 => run(capitals, &|it| class(it) == Class::Lower),
                Some(Class::Lower) => last,
                _ => capitals,
            }
        }
        _ => run(0, &|it| class(it) == first),
    };
    Some((first, length))
}

/// A number belongs to the word before it (`http2_ok`), unless small letters follow it (`http_2xx`).
fn joined(text: &str, connector: char) -> String {
    let (mut out, mut rest) = (String::new(), text);
    let (mut last, mut is_in_number) = (Class::Connector, false);
    while let Some((this, length)) = first_word(rest) {
        let (word, after) = rest.split_at(length);
        let is_apart = match (last, this) {
            (Class::Connector | Class::Punctuation, _) | (_, Class::Connector | Class::Punctuation) => false,
            (_, Class::Lower | Class::Number) if is_in_number => false,
            (_, Class::Number) => after.chars().next().map(class) == Some(Class::Lower),
            _ => true,
        };
        out.extend(is_apart.then_some(connector));
        out.extend(word.chars().map(|it| if this == Class::Connector { connector } else { lower(it) }));
        is_in_number = this == Class::Number || (is_in_number && this == Class::Lower);
        (last, rest) = (this, after);
    }
    out
}
