//! Forms that go-yaml reads but that YAML 1.2 refuses or reads otherwise.
//!
//! Each is rewritten where the parser meets it, into a form that means the same to both and keeps the line numbers.
//! The document is then read again. Only the parser knows the context, so searching the text beforehand would not do.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, ScalarStyle, ScanError, Span};

pub(super) struct Repair {
    at: Range<usize>,
    with: String,
}

impl Repair {
    fn new(at: Range<usize>, with: &str) -> Self {
        Self { at, with: with.to_owned() }
    }

    pub fn apply(&self, text: &str) -> Option<String> {
        Some([text.get(..self.at.start)?, &self.with, text.get(self.at.end..)?].concat())
    }

    pub fn for_error(error: &ScanError, text: &str, in_brackets: bool) -> Option<Self> {
        let at = error.marker().byte_offset()?;
        let (before, rest) = text.split_at_checked(at)?;
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        let space = Self::new(at..at, " ");
        match error.kind() {
            // "a"#comment
            ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some(space),
            // A | right under its key, as Helm's `toYaml | indent` leaves it.
            ErrorKind::SimpleKeyExpected if rest.starts_with(['|', '>']) => Some(space),
            // [-f, -]
            ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
                Some(Self::new(at..at + 1, "'-'"))
            }
            // "it\'s"
            ErrorKind::UnknownQuotedScalarEscape => {
                let backslash = at + escaped_apostrophe(rest)?;
                Some(Self::new(backslash..backslash + 1, ""))
            }
            ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation if in_brackets => {
                let line = &text[line_start..];
                let indent = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
                indent
                    .contains('\t')
                    .then(|| Self::new(line_start..line_start + indent.len(), &indent.replace('\t', " ")))
            }
            _ => None,
        }
    }

    /// For an event between brackets or braces.
    pub fn for_event(event: &Event<'_>, span: &Span, text: &str) -> Option<Self> {
        let (value, ScalarStyle::Plain { .. }) = event.scalar()? else { return None };
        let at = span.byte_range().filter(|at| text.get(at.clone()) == Some(value) && !value.is_empty())?;
        match text.get(at.end..)?.as_bytes() {
            // In [a:, b] the colon is part of the text.
            [b':', b',' | b']' | b'}', ..] => {
                Some(Self::new(at.start..at.end + 1, &format!("'{}:'", value.replace('\'', "''"))))
            }
            // In [?a] the question mark starts a key.
            _ if value.starts_with('?') => Some(Self::new(at.start..at.start + 1, "? ")),
            _ => None,
        }
    }
}

/// Where the first `\'` is in the double-quoted text that `rest` starts with.
fn escaped_apostrophe(rest: &str) -> Option<usize> {
    let mut bytes = rest.bytes().enumerate().skip(usize::from(rest.starts_with('"')));
    while let Some((at, byte)) = bytes.next() {
        if byte == b'"' {
            break;
        }
        if byte == b'\\' && bytes.next()?.1 == b'\'' {
            return Some(at);
        }
    }
    None
}
