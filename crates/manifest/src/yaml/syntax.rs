//! Where the syntax of YAML 1.1 differs from the 1.2 of our parser, and that parser's errors in our words.

use std::borrow::Cow;

use granit_parser::{ErrorKind, ScanError};

use super::Error;

const NEXT_LINE: char = '\u{85}';

/// Refuses the characters that kubectl refuses, and turns a line break that only YAML 1.1 knows into a common one.
pub(super) fn prepare(text: &str, first_line: usize) -> Result<Cow<'_, str>, Error> {
    let blank = |c: char| c.is_ascii_whitespace();
    for (at, character) in text.char_indices() {
        let message = match character {
            ' '..='~' | '\t' | '\n' | '\r' | NEXT_LINE => continue,
            '\0'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => {
                "there is a control character here; save the file as UTF-8 text, or escape it in double quotes"
            }
            // To YAML 1.1 these end a line, and so swallow the blanks around them.
            '\u{2028}' | '\u{2029}' if text[..at].ends_with(blank) || text[at + 3..].starts_with(blank) => {
                "there is a Unicode line or paragraph separator here; remove it, or escape it in double quotes"
            }
            _ => continue,
        };
        return Err(Error::new(first_line + text[..at].matches('\n').count(), message));
    }
    Ok(if text.contains(NEXT_LINE) { text.replace(NEXT_LINE, "\n").into() } else { text.into() })
}

/// As YAML, a comment in JSON becomes part of the next key or of the value before it.
pub(super) fn refuse_json_comment(text: &str, first_line: usize) -> Result<(), Error> {
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let mut content = text.lines().map(str::trim).filter(is_content).flat_map(str::bytes);
    let is_json = match content.next() {
        Some(b'{') => matches!(content.find(|byte| !byte.is_ascii_whitespace()), Some(b'"' | b'/')),
        first => first == Some(b'/'),
    };
    let (bytes, mut is_quoted, mut has_begun, mut at) = (if is_json { text.as_bytes() } else { &[] }, false, false, 0);
    while let Some(rest @ [_, ..]) = bytes.get(at..) {
        match rest {
            [b'\\', ..] => at += 1,
            [b'"', b':', ..] if is_quoted => (is_quoted, at) = (false, at + 1),
            [b'"', ..] => is_quoted = !is_quoted,
            _ if is_quoted => {}
            [b'#', ..] => at += rest.iter().take_while(|byte| **byte != b'\n').count(),
            // These are YAML after all.
            [b'\'', ..] | [b':', b'/', ..] | [b'/', b'*', b',' | b']' | b'}', ..] => break,
            [b'/', b'/' | b'*', ..] => {
                let line = first_line + text[..at].matches('\n').count();
                return Err(Error::new(line, "JSON has no comments; remove this one, or start it with #"));
            }
            [b'{', ..] => has_begun = true,
            _ if !has_begun && !rest[0].is_ascii_whitespace() => break,
            _ => {}
        }
        at += 1;
    }
    Ok(())
}

/// YAML 1.2 would take an unquoted password that starts with `&` for an anchor, and leave the value empty.
pub(super) fn check_anchor(name: &str, line: usize) -> Result<(), Error> {
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')) {
        return Ok(());
    }
    Err(Error::new(line, "an anchor's name takes only letters, digits, - and _; put text that starts with & in quotes"))
}

pub(super) fn explain(error: &ScanError, text: &str, lines_before: usize) -> Error {
    use ErrorKind as Kind;
    // Text pasted from a web page has these, and no editor shows them. The parser may notice only a line later.
    let mut nearby = (1..).zip(text.lines()).take(error.marker().line()).skip(error.marker().line().saturating_sub(2));
    if let Some((line, _)) = nearby.find(|(_, line)| line.starts_with('\u{a0}') || line.contains(":\u{a0}")) {
        return Error::new(lines_before + line, "there is a no-break space here; replace it with a plain one");
    }
    if text.lines().nth(error.marker().line().saturating_sub(1)).is_some_and(|line| line.starts_with("```")) {
        return Error::new(lines_before + error.marker().line(), "this line is a Markdown fence; remove it");
    }
    let message = match error.kind() {
        // The parser's own words for this one would quote the character.
        Kind::UnexpectedCharacter { .. } => "a value cannot start with this character; put it in quotes".to_owned(),
        Kind::UnknownAnchor => {
            "this alias has no anchor above it in the same document; put text that starts with * in quotes".to_owned()
        }
        Kind::TabNotAllowed
        | Kind::TabInBlockIndentation
        | Kind::TabInIndentation
        | Kind::TabInPlainScalar
        | Kind::TabAtBlockScalarStart => "YAML allows no tab here; indent with spaces".to_owned(),
        Kind::MappingValueNotAllowed | Kind::InvalidColonPlacement => {
            "a key cannot start here; check the indentation, and put text that holds \": \" in quotes".to_owned()
        }
        Kind::UnknownQuotedScalarEscape => {
            "a backslash in double quotes starts an escape; double it, or use single quotes".to_owned()
        }
        Kind::RecursionLimitExceeded => super::tree::too_deep(),
        kind => format!("invalid YAML: {kind}; check the indentation, quotes and brackets here and just above"),
    };
    Error::new(lines_before + error.marker().line(), message)
}
