//! How Go's YAML library chooses to write a text, and how it orders keys.

use std::cmp::Ordering;

use crate::go::time::Time;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Single,
    Double,
    Literal,
}

pub fn style(text: &str) -> Style {
    let has_lines = text.contains('\n');
    if text.contains(|it| it != '\n' && needs_escape(it)) || text.contains(" \n") || (has_lines && text.ends_with(' '))
    {
        return Style::Double;
    }
    let has_indicator = ["---", "...", "? ", "- "].iter().any(|start| text.starts_with(start))
        || text.starts_with(|it| " #,[]{}&*!|>'\"%@`".contains(it))
        || text.ends_with([' ', ':'])
        || matches!(text, "?" | "-")
        || text.contains(": ")
        || text.contains(" #");
    match () {
        () if has_lines => Style::Literal,
        () if reads_as_other_type(text) => Style::Double,
        () if has_indicator => Style::Single,
        () => Style::Plain,
    }
}

pub fn needs_escape(character: char) -> bool {
    matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}'..) || character.is_control()
}

fn reads_as_other_type(text: &str) -> bool {
    let is_word = text.bytes().all(|it| it.is_ascii_alphanumeric() || b"+-._".contains(&it));
    let is_date = || {
        let times = ["", "T15:4:5Z07:00", "t15:4:5Z07:00", " 15:4:5"];
        times.iter().any(|time| Time::parse(&format!("2006-1-2{time}"), text).is_some())
    };
    matches!(text, "" | "~")
        || (is_word && may_be_typed(text) && !wharf_manifest::yaml::parse(text).is_ok_and(|it| it.is_string()))
        || (text.as_bytes().get(4) == Some(&b'-') && is_date())
        || is_base_60(text)
}

/// Spares the parser most words.
fn may_be_typed(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let after_point = unsigned.strip_prefix('.').unwrap_or(unsigned);
    after_point.starts_with(|it: char| it.is_ascii_digit())
        || (text.len() <= 5 && after_point.starts_with(char::is_alphabetic))
}

/// Such as `1:30`, which is a number to YAML 1.1.
fn is_base_60(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_digits = |text: &str| text.bytes().all(|it| it.is_ascii_digit() || it == b'_');
    let is_sixtieth = |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    whole.starts_with(|it: char| it.is_ascii_digit())
        && is_digits(fraction)
        && whole.split_once(':').is_some_and(|(first, rest)| is_digits(first) && rest.split(':').all(is_sixtieth))
}

/// Numbers within keys go by their size, and letters come after all else. It is not quite a total order.
pub fn key_order(left: &str, right: &str) -> Ordering {
    let differing = left.char_indices().zip(right.chars()).find(|((_, left), right)| left != right);
    let Some(((at, first), second)) = differing else { return left.len().cmp(&right.len()) };
    if first.is_alphabetic() || second.is_alphabetic() {
        return (first.is_alphabetic(), first).cmp(&(second.is_alphabetic(), second));
    }
    let is_within_number = left[..at].bytes().rev().take_while(u8::is_ascii_digit).any(|digit| digit != b'0');
    let start = i64::from(is_within_number && (first == '0' || second == '0'));
    let number = |key: &str| {
        let digits = key[at..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((start, 0), |(size, count), it| (size.wrapping_mul(10).wrapping_add((it - b'0').into()), count + 1))
    };
    (number(left), first).cmp(&(number(right), second))
}
