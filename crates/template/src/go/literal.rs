//! Numbers and quoted texts, as Go writes them.

use super::value::Value;
use crate::{Error, Result};

pub fn number(text: &str) -> Result<Value> {
    let as_float = || float(text).filter(|_| text.contains(['.', 'e', 'E', 'p', 'P'])).map(Value::Float);
    integer(text).map(Value::int).or_else(as_float).ok_or_else(|| Error::new(format!("{text} is not a usable number")))
}

/// Go's `ParseInt` with the base left to the text: `0x1f`, `0o17`, `017`, `0b11` and `1_000`.
pub fn integer(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if unsigned.split('_').any(str::is_empty) || digits.contains(['+', '-']) {
        return None;
    }
    let size = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    i64::try_from(if text.starts_with('-') { -size } else { size }).ok()
}

pub fn float(text: &str) -> Option<f64> {
    let radix = if text.contains(['x', 'X']) { 16 } else { 10 };
    let is_digit = |it: char| it.is_digit(radix);
    let parts_digits =
        |at| text[..at].ends_with(|it| is_digit(it) || it == 'x') && text[at + 1..].starts_with(is_digit);
    if !text.match_indices('_').all(|(at, _)| parts_digits(at)) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let number = match text.split_once("0x") {
        Some((sign @ ("" | "+" | "-"), rest)) => {
            let (digits, exponent) = rest.split_once('p')?;
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let size = i128::from_str_radix(&format!("{sign}{whole}{fraction}"), 16).ok()? as f64;
            size * (f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64).exp2()
        }
        _ => text.parse().ok()?,
    };
    number.is_finite().then_some(number)
}

/// A text in double quotes or backquotes, or a character in single quotes, which is a number.
pub fn quoted(text: &str) -> Result<Value> {
    let inner = &text[1..text.len() - 1];
    let value = match text.as_bytes()[0] {
        b'`' => Some(Value::Text(inner.replace('\r', "").into())),
        b'"' => unescape(inner).map(|bytes| Value::Text(lossy(&bytes).into())),
        _ => next(inner, '\'').filter(|(.., rest)| rest.is_empty()).map(|(code, ..)| Value::int(code.into())),
    };
    value.ok_or_else(|| Error::new("a quoted text has an escape that Go does not know; write `\\\\` or use backquotes"))
}

fn unescape(mut rest: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    while !rest.is_empty() {
        let (code, is_byte, after) = next(rest, '"')?;
        if is_byte {
            bytes.push(u8::try_from(code).ok()?);
        } else {
            bytes.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).as_bytes());
        }
        rest = after;
    }
    Some(bytes)
}

/// The first character or escape, whether it stands for a byte, and what follows it.
fn next(text: &str, quote: char) -> Option<(u32, bool, &str)> {
    let mut characters = text.chars();
    let first = characters.next()?;
    if first != '\\' {
        return Some((first.into(), false, characters.as_str()));
    }
    let (start, count, radix) = match characters.next()? {
        'x' => (2, 2, 16),
        'u' => (2, 4, 16),
        'U' => (2, 8, 16),
        '0'..='7' => (1, 3, 8),
        letter if letter == quote || letter == '\\' => return Some((letter.into(), false, characters.as_str())),
        letter => return Some((7 + "abtnvfr".find(letter)? as u32, false, characters.as_str())),
    };
    let digits = text.get(start..start + count).filter(|digits| !digits.starts_with('+'))?;
    Some((u32::from_str_radix(digits, radix).ok()?, count < 4, &text[start + count..]))
}

/// Go cuts texts at any byte, and its JSON then has U+FFFD for each byte that is left over.
pub fn lossy(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}
