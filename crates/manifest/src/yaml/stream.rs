//! From the bytes of a file to its documents.

use std::borrow::Cow;
use std::rc::Rc;

use serde::de::IgnoredAny;

use super::Error;
use super::node::Node;
use super::tree::{self, Budget};

type Document = Result<Rc<Node>, Error>;

/// The text of a file, without its byte order mark. UTF-16 is known by that mark; anything else must be UTF-8.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).map(Cow::Owned),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).map(Cow::Owned),
        _ => match str::from_utf8(bytes) {
            Ok(text) => Ok(Cow::Borrowed(text.trim_start_matches('\u{feff}'))),
            Err(error) => Err(bad_encoding(&bytes[..error.valid_up_to()])),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| bad_encoding(text.as_bytes()))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(bad_encoding(text.as_bytes())) }
}

fn bad_encoding(before: &[u8]) -> Error {
    Error::new(1 + line_feeds(before), "the text is neither UTF-8 nor UTF-16; save the file as UTF-8")
}

fn line_feeds(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

/// Hands over one document at a time, so that only one tree is in memory, for as long as `take` wants more.
/// Each text that is not strict JSON must first pass `check`, which also gets its first line.
pub(super) fn each_document(
    bytes: &[u8],
    check: fn(&str, usize) -> Result<(), Error>,
    mut take: impl FnMut(Document) -> bool,
) {
    let text = match decode(bytes) {
        Ok(text) => text,
        Err(error) => {
            take(Err(error));
            return;
        }
    };
    let mut budget = Budget::for_input(&text);
    let (mut rest, mut line) = (&*text, 1);
    // As for kubectl, a file is JSON for as long as that works, and YAML from there on.
    while let Some((json, after)) = leading_json(rest) {
        let blank = json.len() - json.trim_start().len();
        let first_line = line + line_feeds(&json.as_bytes()[..blank]);
        if !take(tree::read(&json_as_yaml(&json[blank..]), first_line, &mut budget)) || budget.is_spent {
            return;
        }
        (rest, line) = (after, line + line_feeds(json.as_bytes()));
    }
    split(rest, line, |part| {
        let document = part.and_then(|(text, line)| {
            check(text, line)?;
            // kubectl ends the last line too, which shows in a block of text at the end of a file.
            let ended = if text.ends_with('\n') { Cow::Borrowed(text) } else { Cow::Owned(format!("{text}\n")) };
            tree::read(&ended, line, &mut budget)
        });
        take(document) && !budget.is_spent
    });
}

fn leading_json(text: &str) -> Option<(&str, &str)> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    text.split_at_checked(values.byte_offset())
}

/// JSON is YAML, once the characters that only its strings may hold are escaped.
pub(super) fn json_as_yaml(json: &str) -> String {
    let mut yaml = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                yaml.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => yaml.push(character),
        }
    }
    yaml
}

/// Cuts at each line that starts with `---`, whatever the syntax around it, and gives each part's first line.
fn split(text: &str, first_line: usize, mut take: impl FnMut(Result<(&str, usize), Error>) -> bool) {
    let (mut start, mut start_line, mut at) = (0, first_line, 0);
    for (number, line) in (first_line..).zip(text.split_inclusive('\n')) {
        if let Some(after) = line.strip_prefix("---").map(str::trim) {
            if start < at && !take(Ok((&text[start..at], start_line))) {
                return;
            }
            // After a bare carriage return, what looks like a comment would hide the rest of the file.
            let hides_more = !after.is_empty() && (!after.starts_with('#') || after.contains('\r'));
            let message = match after.contains('\r') || line.starts_with("---\r") {
                true => "lines end in a bare carriage return here; save the file with LF or CRLF",
                false => "only a comment may follow ---; move the rest to the next line",
            };
            if hides_more && !take(Err(Error::new(number, message))) {
                return;
            }
            (start, start_line) = (at + line.len(), number + 1);
        }
        at += line.len();
    }
    take(Ok((&text[start..], start_line)));
}
