//! `${name}` and its relatives, as Flux reads them. They resemble a shell's, but the details are Flux's own.

use std::collections::{BTreeMap, BTreeSet};

use crate::pattern::Pattern;

/// Bytes written and steps of matching, over one whole render.
const BUDGET: usize = 64 << 20;
const DEEPEST: usize = 64;
const UNCLOSED: &str = "its } is missing, or it has a form that Flux does not know";

#[derive(Debug, PartialEq, Eq)]
pub(in crate::render) enum Fault {
    Malformed { name: String, why: &'static str },
    TooLarge,
}

pub(in crate::render) struct Substitution<'a> {
    variables: &'a BTreeMap<String, String>,
    secret: &'a BTreeSet<String>,
    /// The secret values that were used, and all that was made of them.
    confidential: BTreeSet<String>,
    /// How often one was used, which tells an expression whether any went into it.
    secret_uses: usize,
    budget: usize,
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, start: &str) -> bool {
        self.0.strip_prefix(start).map(|rest| self.0 = rest).is_some()
    }

    fn eat_any(&mut self, starts: &[&'static str]) -> Option<&'static str> {
        starts.iter().copied().find(|start| self.eat(start))
    }

    fn eat_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !fits(c)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    /// Up to the next expression or one of `ends`. Each of `escapes` stands for its second character.
    fn text(&mut self, ends: &[char], escapes: &[&'static str]) -> String {
        let mut text = String::new();
        loop {
            text.push_str(self.eat_while(|c| c != '$' && c != '\\' && !ends.contains(&c)));
            if self.0.starts_with("${") {
                return text;
            }
            match self.eat_any(escapes).map(|escape| &escape[1..]).or_else(|| self.eat_any(&["$", "\\"])) {
                Some(character) => text.push_str(character),
                None => return text,
            }
        }
    }
}

impl<'a> Substitution<'a> {
    pub fn new(variables: &'a BTreeMap<String, String>, secret: &'a BTreeSet<String>) -> Self {
        Self { variables, secret, confidential: BTreeSet::new(), secret_uses: 0, budget: BUDGET }
    }

    pub fn into_confidential(self) -> BTreeSet<String> {
        self.confidential
    }

    pub fn run(&mut self, text: &str) -> Result<String, Fault> {
        let (mut cursor, mut output) = (Cursor(text), String::new());
        loop {
            output.push_str(&cursor.text(&[], &["$$"]));
            if !cursor.eat("${") {
                return Ok(output);
            }
            output.push_str(&self.expression(&mut cursor, 0)?);
        }
    }

    /// Reads on from a `${`.
    fn expression(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<String, Fault> {
        let is_length = cursor.eat("#");
        let name = cursor.eat_while(|c| c.is_alphanumeric() || c == '_');
        let malformed = |why| Fault::Malformed { name: name.to_owned(), why };
        if name.is_empty() {
            return Err(malformed("it does not start with a name"));
        }
        if depth > DEEPEST {
            return Err(malformed("it is nested too deeply"));
        }
        let (value, uses) = (self.variables.get(name).map_or("", String::as_str), self.secret_uses);
        self.spend(value.len())?;
        let result = match is_length {
            true => Some(value.len().to_string()),
            false => self.operate(value, cursor, depth + 1).map_err(|fault| match fault {
                Fault::Malformed { name, why } if name.is_empty() => malformed(why),
                other => other,
            })?,
        };
        let result = result.filter(|_| cursor.eat("}")).ok_or_else(|| malformed(UNCLOSED))?;
        if self.secret.contains(name) && !value.is_empty() && !is_length {
            self.confidential.insert(value.to_owned());
            self.secret_uses += 1;
        }
        if self.secret_uses > uses && result != value {
            self.confidential.insert(result.clone());
        }
        Ok(result)
    }

    /// Reads up to the closing brace. `None` if something is lacking on the way.
    fn operate(&mut self, value: &str, cursor: &mut Cursor<'_>, depth: usize) -> Result<Option<String>, Fault> {
        // Unlike a shell, Flux gives the default for `:?` and `:+` too.
        if cursor.eat_any(&["=", ":=", ":-", ":?", ":+"]).is_some() {
            let mut default = String::new();
            while let Some(part) = self.argument(cursor, &['}'], &[], depth)? {
                default.push_str(&part);
            }
            return Ok(Some(if value.is_empty() { default } else { value.to_owned() }));
        }
        if cursor.eat(":") {
            let Some(start) = self.argument(cursor, &[':', '}'], &[], depth)? else { return Ok(None) };
            if cursor.eat_while(|c| c == ':').is_empty() {
                return slice(value, &start, None).map(Some);
            }
            let length = self.argument(cursor, &['}'], &[], depth)?;
            return length.map(|length| slice(value, &start, Some(&length))).transpose();
        }
        if let Some(operator) = cursor.eat_any(&["//", "/#", "/%", "/"]) {
            let escapes = ["$$", "\\/", "\\\\"];
            let old = self.argument(cursor, &['/'], &escapes, depth)?;
            let Some(old) = old.filter(|_| !cursor.eat_while(|c| c == '/').is_empty()) else { return Ok(None) };
            let new = self.argument(cursor, &['}'], &escapes, depth)?;
            self.spend(value.matches(&old).count().saturating_mul(new.as_ref().map_or(0, String::len)))?;
            return Ok(Some(replace(value, operator, &old, new.as_deref())));
        }
        if let Some(operator) = cursor.eat_any(&["##", "#", "%%", "%"]) {
            let Some(pattern) = self.argument(cursor, &['}'], &[], depth)? else { return Ok(None) };
            self.spend(value.len().saturating_mul(pattern.len()))?;
            return Ok(Some(trim(value, operator, &pattern)));
        }
        Ok(Some(recase(value, cursor.eat_any(&[",,", "^^", ",^", "^,", ",", "^"]).unwrap_or_default())))
    }

    /// Text or one expression, never a mixture.
    fn argument(
        &mut self,
        cursor: &mut Cursor<'_>,
        ends: &[char],
        escapes: &[&'static str],
        depth: usize,
    ) -> Result<Option<String>, Fault> {
        if cursor.eat("${") {
            return self.expression(cursor, depth).map(Some);
        }
        Ok(Some(cursor.text(ends, escapes)).filter(|text| !text.is_empty()))
    }

    fn spend(&mut self, amount: usize) -> Result<(), Fault> {
        self.budget.checked_sub(amount).map(|left| self.budget = left).ok_or(Fault::TooLarge)
    }
}

/// Counts bytes. Anything but numbers leaves the value whole.
fn slice(value: &str, start: &str, length: Option<&str>) -> Result<String, Fault> {
    let (Ok(start), Ok(length)) = (start.parse::<i64>(), length.map(str::parse::<i64>).transpose()) else {
        return Ok(value.to_owned());
    };
    let size = i64::try_from(value.len()).unwrap_or(i64::MAX);
    let start = if start < 0 { (size + start).max(0) } else { start };
    let end = length.map_or(size, |length| start.saturating_add(length).min(size));
    let range = usize::try_from(start.min(size)).ok().zip(usize::try_from(end).ok());
    let why = "its length is negative, or it cuts a character in two";
    let part = range.and_then(|(start, end)| value.get(start..end));
    part.map(str::to_owned).ok_or(Fault::Malformed { name: String::new(), why })
}

/// `old` is no pattern. At the start or the end, nothing is replaced unless `new` is given.
fn replace(value: &str, operator: &str, old: &str, new: Option<&str>) -> String {
    let replaced = match operator {
        "//" => Some(value.replace(old, new.unwrap_or_default())),
        "/" => Some(value.replacen(old, new.unwrap_or_default(), 1)),
        "/#" => new.zip(value.strip_prefix(old)).map(|(new, rest)| format!("{new}{rest}")),
        _ => new.zip(value.strip_suffix(old)).map(|(new, rest)| format!("{rest}{new}")),
    };
    replaced.unwrap_or_else(|| value.to_owned())
}

/// For a suffix Flux reads the pattern backwards, brackets and all.
fn trim(value: &str, operator: &str, pattern: &str) -> String {
    let turned = |text: &str| match operator.starts_with('%') {
        true => text.chars().rev().collect::<String>(),
        false => text.to_owned(),
    };
    let text = turned(value);
    let ends = Pattern::parse(&turned(pattern)).map(|pattern| pattern.prefixes(&text)).unwrap_or_default();
    let end = if operator.len() == 1 { ends.first() } else { ends.last() };
    turned(&text[end.copied().unwrap_or(0)..])
}

/// As in Go, a letter stays if its other case is several letters.
fn recase(value: &str, operator: &str) -> String {
    fn single(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        if letters.len() == 1 { letters.next() } else { None }
    }
    let change = |(at, letter): (usize, char)| match (operator, at) {
        (",,", _) | (",", 0) => letter.to_lowercase().next().unwrap_or(letter),
        ("^^", _) | ("^", 0) => single(letter.to_uppercase()).unwrap_or(letter),
        _ => letter,
    };
    value.chars().enumerate().map(change).collect()
}
