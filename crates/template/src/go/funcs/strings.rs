//! Cutting, joining and padding. As in Go, positions and lengths count bytes.

use super::lists::to_texts;
use super::{Call, Func};
use crate::go::literal::lossy;
use crate::go::print::quote;
use crate::go::value::{Holds, IntType, Value};
use crate::{Result, fail, normalize};

pub const FUNCS: &[Func] = &[
    Func("normalize", "s", |it| it.text(normalize(it.str(0)))),
    Func("slugify", "a*", slugify),
    Func("toString", "a", |it| it.text(it.show(it.any(0))?)),
    Func("trim", "s", |it| it.text(it.str(0).trim())),
    Func("trimAll trimall", "ss", |it| {
        it.budget.read(it.str(0).len().saturating_mul(it.str(1).len()))?;
        it.text(it.str(1).trim_matches(|character| it.str(0).contains(character)))
    }),
    Func("trimPrefix", "ss", |it| it.text(it.str(1).strip_prefix(it.str(0)).unwrap_or(it.str(1)))),
    Func("trimSuffix", "ss", |it| it.text(it.str(1).strip_suffix(it.str(0)).unwrap_or(it.str(1)))),
    Func("nospace", "s", |it| match bytewise(it.str(0)) {
        text if text.contains(char::is_whitespace) => it.text(text.replace(char::is_whitespace, "")),
        _ => Ok(it.any(0).clone()),
    }),
    Func("contains", "ss", |it| Ok(Value::Bool(it.str(1).contains(it.str(0))))),
    Func("hasPrefix", "ss", |it| Ok(Value::Bool(it.str(1).starts_with(it.str(0))))),
    Func("hasSuffix", "ss", |it| Ok(Value::Bool(it.str(1).ends_with(it.str(0))))),
    Func("replace", "sss", |it| it.join(it.str(2).split(it.str(0)).map(Ok), it.str(1))),
    Func("trunc", "is", |it| match (it.int(0), it.str(1).len() as i64) {
        (count @ ..0, length) => it.text(cut(it.str(1), (length + count).max(0), length)?),
        (count, length) => it.text(cut(it.str(1), 0, count.min(length))?),
    }),
    Func("substr", "iis", |it| match (it.int(0), it.int(1), it.str(2).len() as i64) {
        (..0, end, _) => it.text(cut(it.str(2), 0, end)?),
        (start, end, length) => it.text(cut(it.str(2), start, if end < 0 { length } else { end.min(length) })?),
    }),
    Func("abbrev", "is", |it| it.text(abbreviate(it.str(1), 0, it.int(0))?)),
    Func("abbrevboth", "iis", |it| it.text(abbreviate(it.str(2), it.int(0), it.int(1))?)),
    Func("repeat", "is", |it| it.text(repeat(it, it.str(1))?)),
    Func("indent", "is", |it| indent(it, "")),
    Func("nindent", "is", |it| indent(it, "\n")),
    Func("wrap", "is", |it| wrap(it, it.str(1), "\n", false)),
    Func("wrapWith", "iss", |it| wrap(it, it.str(2), if it.str(1).is_empty() { "\n" } else { it.str(1) }, true)),
    Func("quote", "a*", |it| each_shown(it, |text| quote(&text, '"', false))),
    Func("squote", "a*", |it| each_shown(it, |text| format!("'{text}'"))),
    Func("cat", "a*", |it| each_shown(it, |text| text)),
    Func("plural", "ssi", |it| Ok(it.any(usize::from(it.int(2) != 1)).clone())),
    Func("join", "sa", |it| it.join(to_texts(it, it.any(1)), it.str(0))),
    Func("splitList", "ss", |it| it.budget.texts(split(it.str(1), it.str(0), -1))),
    Func("split", "ss", |it| numbered(it, split(it.str(1), it.str(0), -1))),
    Func("splitn", "sis", |it| numbered(it, split(it.str(2), it.str(0), it.int(1)))),
    Func("hello", "", |it| it.text("Hello!")),
];

/// Some of Sprig's functions take each byte for a character. To spell the result better would rewrite the app.
pub fn bytewise(text: &str) -> String {
    text.bytes().map(char::from).collect()
}

fn slugify(call: &Call) -> Result<Value> {
    let (name, max_length, smart) = match call.values.as_slice() {
        [] => ("", 0, true),
        [Value::Text(name)] => (&**name, 50, true),
        [Value::Int(length, IntType::Int), Value::Text(name)] => (&**name, *length, true),
        [Value::Int(length, IntType::Int), Value::Bool(smart), .., Value::Text(name)] => (&**name, *length, *smart),
        _ => return fail("it takes a string, and before that perhaps a length (an int) and then a bool"),
    };
    match (max_length, smart) {
        (..0, false) => fail("the length is negative"),
        (0, false) => call.text(""),
        _ => call.text(crate::slugify(&normalize(name), usize::try_from(max_length).unwrap_or(0), smart)),
    }
}

fn cut(text: &str, start: i64, end: i64) -> Result<String> {
    let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
    let bytes = range.and_then(|(start, end)| text.as_bytes().get(start..end));
    bytes.map_or_else(|| fail("the positions are out of range"), |bytes| Ok(lossy(bytes)))
}

/// At most `width` bytes, with the one at `offset` among them and `...` for each end that is left out.
fn abbreviate(text: &str, offset: i64, width: i64) -> Result<String> {
    let length = text.len() as i64;
    if width < if offset > 0 { 7 } else { 4 } || length <= width {
        return Ok(text.to_owned());
    }
    let start = offset.min(length - (width - 3));
    Ok(match start {
        ..=4 => cut(text, 0, width - 3)? + "...",
        _ if start + width - 3 < length => format!("...{}...", cut(text, start, start + width - 6)?),
        _ => format!("...{}", cut(text, start, length)?),
    })
}

fn repeat(call: &Call, text: &str) -> Result<String> {
    let Ok(count) = usize::try_from(call.int(0)) else { return fail("the count is negative") };
    call.budget.allow_text(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

fn indent(call: &Call, before: &str) -> Result<Value> {
    let pad = repeat(call, " ")?;
    let lines = call.str(1).split('\n').enumerate();
    call.join(lines.map(|(at, line)| Ok([if at == 0 { before } else { "" }, &pad, line].concat())), "\n")
}

fn wrap(call: &Call, text: &str, line_end: &str, cuts_words: bool) -> Result<Value> {
    let width = usize::try_from(call.int(0)).unwrap_or(0).max(1);
    let (mut out, mut rest) = (String::new(), text.as_bytes());
    let is_space = |byte: &u8| *byte == b' ';
    while rest.len() > width {
        if rest[0] == b' ' {
            rest = &rest[1..];
            continue;
        }
        call.budget.read(width)?;
        let (end, next) = match rest[..=width].iter().rposition(is_space) {
            Some(space) => (space, space + 1),
            None if cuts_words => (width, width),
            None => match rest.iter().position(is_space) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        call.budget.push(&mut out, &lossy(&rest[..end]))?;
        call.budget.push(&mut out, line_end)?;
        rest = &rest[next..];
    }
    call.text(out + &lossy(rest))
}

fn each_shown(call: &Call, dress: fn(String) -> String) -> Result<Value> {
    call.join(call.values.iter().filter(|value| !value.is_nil()).map(|value| call.show(value).map(dress)), " ")
}

/// Go's `SplitN`: a negative count is no limit, and an empty separator lies between any two characters.
fn split<'a>(text: &'a str, separator: &'a str, count: i64) -> impl Iterator<Item = &'a str> {
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    let extra = usize::from(separator.is_empty() && count > 0);
    let parts = text.splitn(count.saturating_add(extra), separator);
    parts.filter(move |part| !(separator.is_empty() && part.is_empty()))
}

fn numbered<'a>(call: &Call, parts: impl Iterator<Item = &'a str>) -> Result<Value> {
    let dict = call.budget.dict(Holds::Texts)?;
    for (at, part) in parts.enumerate() {
        call.budget.insert(&dict, &format!("_{at}"), call.text(part)?)?;
    }
    Ok(Value::Dict(dict))
}
