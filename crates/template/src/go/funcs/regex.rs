//! Regular expressions. As in Go, `\w`, `\d`, `\s` and `\b` know only ASCII, and no search backtracks.

use regex_lite::{Captures, Regex, RegexBuilder};

use super::{Call, Func};
use crate::go::value::{Holds, Value};
use crate::{Result, fail};

pub const FUNCS: &[Func] = &[
    // Sprig's `regexMatch` takes a bad pattern for a miss. Here a pattern can be beyond us without being bad.
    Func("regexMatch mustRegexMatch", "ss", |it| Ok(Value::Bool(Search::new(it)?.next().transpose()?.is_some()))),
    Func("regexFind mustRegexFind", "ss", |it| {
        it.text(Search::new(it)?.next().transpose()?.map_or("", |found| found.text))
    }),
    Func("regexFindAll mustRegexFindAll", "ssi", |it| {
        let texts = Search::new(it)?.take(limit(it)).map(|found| it.text(found?.text));
        match it.budget.try_list(Holds::Texts, texts)? {
            all if all.is_true() => Ok(all),
            _ => it.budget.nil_list(Holds::Texts),
        }
    }),
    Func("regexReplaceAll mustRegexReplaceAll", "sss", |it| replace(it, true)),
    Func("regexReplaceAllLiteral mustRegexReplaceAllLiteral", "sss", |it| replace(it, false)),
    Func("regexSplit mustRegexSplit", "ssi", split),
    Func("regexQuoteMeta", "s", |it| {
        it.escape(it.str(0), |it| "\\.+*?()|[]{}^$".contains(it).then(|| format!("\\{it}")))
    }),
];

/// Sizes of the compiled pattern, in bytes. The first that it fits says what a search may cost.
const SIZES: [usize; 4] = [1 << 10, 1 << 13, 1 << 16, 1 << 19];
/// Of the size of the pattern times the length of the text.
const WORK_PER_STEP: usize = 512;

const SPACES: &str = r"\t\n\f\r\x20";

/// The matches of a call's first argument in its second.
struct Search<'a> {
    call: &'a Call<'a>,
    regex: Regex,
    weight: usize,
    at: usize,
    last_end: Option<usize>,
}

struct Found<'a> {
    start: usize,
    text: &'a str,
    groups: Captures<'a>,
}

impl<'a> Search<'a> {
    fn new(call: &'a Call) -> Result<Self> {
        // The parser's tree is not under the size limit.
        call.budget.allocate(64 * call.str(0).len())?;
        let pattern = from_go(call.str(0));
        let mut problem = String::new();
        for size in SIZES {
            call.budget.read(size)?;
            match RegexBuilder::new(&pattern).size_limit(size).build() {
                Ok(regex) => {
                    // Each state of a search has room for every group.
                    let weight = size * (1 + regex.captures_len() / 4);
                    call.budget.allocate(if size > SIZES[1] { 4 * weight } else { 0 })?;
                    return Ok(Self { call, regex, weight, at: 0, last_end: None });
                }
                Err(error) => problem = error.to_string(),
            }
        }
        fail(format!("the pattern cannot be used: {problem}"))
    }
}

impl<'a> Iterator for Search<'a> {
    type Item = Result<Found<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let text = self.call.str(1);
        loop {
            // A search may read to the end of the text, however early its match lies.
            let work = (text.len().checked_sub(self.at)? + 1).saturating_mul(self.weight);
            if let Err(error) = self.call.budget.step(work / WORK_PER_STEP) {
                return Some(Err(error));
            }
            let groups = self.regex.captures_at(text, self.at)?;
            let whole = groups.get(0)?;
            let gap = if whole.is_empty() { text[whole.end()..].chars().next().map_or(1, char::len_utf8) } else { 0 };
            self.at = whole.end() + gap;
            // An empty match just after another does not count.
            if self.last_end.replace(whole.end()) != Some(whole.end()) {
                return Some(Ok(Found { start: whole.start(), text: whole.as_str(), groups }));
            }
        }
    }
}

/// Escapes what is plain text to Go and syntax to the Rust crate.
fn from_go(pattern: &str) -> String {
    let (mut out, mut rest, mut is_in_class) = (String::new(), pattern, false);
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let mut length = first.len_utf8();
        match first {
            '\\' if after.starts_with('Q') => {
                let (quoted, after) = after[1..].split_once("\\E").unwrap_or((&after[1..], ""));
                out += &regex_lite::escape(quoted);
                rest = after;
                continue;
            }
            '\\' if after.starts_with(['s', 'S']) => {
                // To Go a vertical tab is no space.
                out += match (after.starts_with('s'), is_in_class) {
                    (true, false) => r"[\t\n\f\r\x20]",
                    (false, false) => r"[\v\S]",
                    (true, true) => SPACES,
                    (false, true) => r"\v\S",
                };
                rest = &after[1..];
                continue;
            }
            '\\' if after.starts_with(['<', '>']) => (rest, length) = (after, 1),
            '\\' => length += after.chars().next().map_or(0, char::len_utf8),
            '[' if !is_in_class => {
                length += ["^]", "^", "]"].iter().find(|start| after.starts_with(**start)).map_or(0, |it| it.len());
                is_in_class = true;
            }
            '[' if after.starts_with(':') && class_name(after).is_some() => length += class_name(after).unwrap_or(0),
            ']' => is_in_class = false,
            '[' | '&' | '~' if is_in_class => out.push('\\'),
            '-' if is_in_class && (after.starts_with(']') || follows_class(&out)) => out.push('\\'),
            '{' if !is_in_class && !is_count(after) => out.push('\\'),
            _ => {}
        }
        out += &rest[..length];
        rest = &rest[length..];
    }
    out
}

/// The length of `:alpha:]`.
fn class_name(text: &str) -> Option<usize> {
    let rest = text[1..].trim_start_matches(|it: char| it.is_ascii_lowercase() || it == '^');
    rest.starts_with(":]").then(|| text.len() - rest.len() + 2)
}

/// The `-` of `[\w-.]` starts no range.
fn follows_class(pattern: &str) -> bool {
    ["\\w", "\\d", SPACES, "\\W", "\\D", "\\S", ":]"].iter().any(|class| pattern.ends_with(class))
}

/// Whether a `{` is followed by `2}`, `2,}` or `2,5}`.
fn is_count(text: &str) -> bool {
    let is_digit = |it: char| it.is_ascii_digit();
    let rest = text.trim_start_matches(is_digit);
    text.starts_with(is_digit) && rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(is_digit).starts_with('}')
}

fn limit(call: &Call) -> usize {
    usize::try_from(call.int(2)).unwrap_or(usize::MAX)
}

fn replace(call: &Call, expands: bool) -> Result<Value> {
    let (text, mut out, mut at) = (call.str(1), String::new(), 0);
    for found in Search::new(call)? {
        let found = found?;
        call.budget.push(&mut out, &text[at..found.start])?;
        let mut rest = call.str(2);
        call.budget.read(rest.len())?;
        while let Some((before, after)) = rest.split_once('$').filter(|_| expands) {
            let (value, after) = group(after, &found.groups).unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
            call.budget.push(&mut out, before)?;
            call.budget.push(&mut out, value)?;
            rest = after;
        }
        call.budget.push(&mut out, rest)?;
        at = found.start + found.text.len();
    }
    call.text(out + &text[at..])
}

/// What the `1`, `name` or `{name}` after a `$` stands for, and what follows it.
fn group<'a, 'b>(text: &'a str, groups: &Captures<'b>) -> Option<(&'b str, &'a str)> {
    let inner = text.strip_prefix('{').unwrap_or(text);
    let after = inner.trim_start_matches(|it: char| it.is_alphanumeric() || it == '_');
    let name = Some(&inner[..inner.len() - after.len()]).filter(|name| !name.is_empty())?;
    let after = if text.starts_with('{') { after.strip_prefix('}')? } else { after };
    let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
    let found = number.map_or_else(|| groups.name(name), |number| groups.get(number));
    Some((found.map_or("", |found| found.as_str()), after))
}

fn split(call: &Call) -> Result<Value> {
    let (text, limit, search) = (call.str(1), limit(call), Search::new(call)?);
    if limit == 0 {
        return call.budget.nil_list(Holds::Texts);
    } else if text.is_empty() && !call.str(0).is_empty() {
        return call.budget.texts([""]);
    }
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for found in search {
        if parts.len() == limit - 1 {
            break;
        }
        let found = found?;
        end = found.start;
        if end + found.text.len() > 0 {
            parts.push(&text[start..end]);
        }
        start = end + found.text.len();
    }
    parts.extend((end != text.len()).then(|| &text[start..]));
    call.budget.texts(parts)
}
