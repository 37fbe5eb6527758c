//! Makes the complaints of helm and kustomize fit to show.
//!
//! Both quote the values and whole objects that they fail on, and either may be a Secret's. So whatever is in quotes
//! or brackets is hidden, unless it is plainly the name of a file, a field or a function.

use std::path::Path;

use crate::error::shorten;
use crate::{Error, display_url};

const HIDDEN: &str = "(hidden)";
const MAX_CHARS: usize = 1500;
/// What follows one of these in quotes is a name.
const BEFORE_NAMES: [&str; 9] =
    ["- at ", "executing ", "field ", "from ", "function ", "include ", "name ", "property ", "template "];
/// What follows one of these is input, with no quotes to show where it ends.
const BEFORE_INPUT: [&str; 5] = ["literal source", "in object", "map[", "invalid utf8 bytes", "with config:"];
const FILE_ENDINGS: [&str; 6] = [".yaml", ".yml", ".json", ".tpl", ".txt", ".env"];

/// `root` is where the repository lay for the program, and is taken off the paths.
pub(super) fn explain(error: Error, root: &Path) -> Error {
    match error {
        Error::Program { command, detail } => {
            Error::Program { command, detail: clean(&detail, &root.to_string_lossy()) }
        }
        other => other,
    }
}

pub(crate) fn clean(stderr: &str, root: &str) -> String {
    // Warnings come first, and Helm's print the values that it ignores.
    let start = if stderr.starts_with("Error: ") { Some(0) } else { stderr.find("\nError: ").map(|at| at + 1) };
    let error = start.map_or_else(|| stderr.lines().last().unwrap_or_default(), |at| &stderr[at + "Error: ".len()..]);
    let error = error.split("\n\nUse --debug").next().unwrap_or_default();
    without_values(error, root)
}

pub(super) fn without_values(error: &str, root: &str) -> String {
    let text = hide_values(error, root).replace(&format!("{root}/"), "").replace(root, ".");
    let words =
        text.split_whitespace().map(|word| if word.contains("://") { display_url(word) } else { word.to_owned() });
    shorten(&words.collect::<Vec<_>>().join(" "), MAX_CHARS)
}

fn hide_values(text: &str, root: &str) -> String {
    let (mut shown, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        if let Some(words) = BEFORE_INPUT.iter().find(|words| rest.starts_with(**words)) {
            return format!("{shown}{} {HIDDEN}", words.trim_end_matches('['));
        }
        let length = span(rest, &shown).unwrap_or(first.len_utf8());
        let (piece, after) = rest.split_at(length);
        let is_plain = length == first.len_utf8() || is_name(piece, &shown, root);
        shown.push_str(if is_plain { piece } else { HIDDEN });
        rest = after;
    }
    shown
}

/// The length of the quoted or bracketed text that `rest` starts with. One that never closes takes all.
fn span(rest: &str, before: &str) -> Option<usize> {
    let open = rest.chars().next()?;
    let close = match open {
        '"' | '`' => open,
        // Otherwise it is an apostrophe, or kustomize's quote around an inner error.
        '\'' if before.ends_with([' ', '\n']) => open,
        '[' => ']',
        '{' => '}',
        _ => return None,
    };
    let (mut depth, mut escaped) = (1, false);
    for (at, character) in rest.char_indices().skip(1) {
        match character {
            _ if escaped => {}
            _ if character == close && depth == 1 => return Some(at + 1),
            _ if character == close => depth -= 1,
            _ if character == open => depth += 1,
            _ => {}
        }
        escaped = character == '\\' && !escaped;
    }
    Some(rest.len())
}

fn is_name(piece: &str, before: &str, root: &str) -> bool {
    let inner = piece.trim_matches(['"', '\'', '`', '[', ']']);
    let is_word = inner.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c));
    match piece.as_bytes().first() {
        Some(b'[') => inner.starts_with("no") && is_word && before.ends_with('.'),
        _ if inner.starts_with(root) || inner.starts_with("http://") || inner.starts_with("https://") => {
            !inner.contains(['@', '?', '\n'])
        }
        _ => {
            is_word
                && (BEFORE_NAMES.iter().any(|words| before.ends_with(words))
                    || FILE_ENDINGS.iter().any(|ending| inner.ends_with(ending)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_and_values_go() {
        for (stderr, expected) in [
            ("warning: ignoring hunter2\nError: function \"tpll\" not defined", "function \"tpll\" not defined"),
            ("Error: cannot unmarshal !!str `hunter2` into x", "cannot unmarshal !!str (hidden) into x"),
            ("Error: parsing \"hun\\\"ter2\": invalid syntax", "parsing (hidden): invalid syntax"),
            ("Error: - at '/key': 'hunter2' doesn't match", "- at '/key': (hidden) doesn't match"),
            ("Error: bad {{a} {hunter2}} in '/r/app': gone", "bad (hidden) in 'app': gone"),
            ("Error: invalid literal source hunter2, expected key=value", "invalid literal source (hidden)"),
            ("Error: get https://me:hunter2@example.com/a failed", "get https://example.com/a failed"),
            ("Error: no match for Pod.v1.[noGrp]/a.[noNs]", "no match for Pod.v1.[noGrp]/a.[noNs]"),
            ("Error: cut short \"hunter2", "cut short (hidden)"),
        ] {
            assert_eq!(clean(stderr, "/r"), expected);
        }
    }
}
