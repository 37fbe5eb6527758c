//! The patterns of a rule. Each is compiled once, and none takes exponential time.

use std::str::Chars;

use regex_lite::{Regex, RegexBuilder, escape};

/// Whoever may write a project may write patterns.
const LARGEST_REGEX: usize = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// `*`, `?`, `[a-z]`, `[!a]`, `{a,b}` and `\`. A slash is like any other character.
    #[default]
    Glob,
    /// It may match anywhere in the text, unless it has anchors.
    Regex,
}

#[derive(Clone, Debug)]
pub enum Pattern {
    Literal(String),
    /// What stands before the first star, between the stars and after the last.
    Stars(String, Vec<String>, String),
    Regex(Regex),
}

impl Pattern {
    /// None if it is malformed.
    pub fn new(text: &str, mode: Mode) -> Option<Self> {
        let regex = |text: &str| RegexBuilder::new(text).size_limit(LARGEST_REGEX).build().ok().map(Self::Regex);
        match mode {
            Mode::Regex => regex(text),
            Mode::Glob if text.contains(['?', '[', '{', '\\']) => regex(&translate(text)?),
            Mode::Glob => Some(Self::of_stars(text)),
        }
    }

    pub fn of_stars(text: &str) -> Self {
        let mut parts = text.split('*').map(str::to_owned);
        match (parts.next().unwrap_or_default(), parts.next_back()) {
            (first, Some(last)) => Self::Stars(first, parts.collect(), last),
            (whole, None) => Self::Literal(whole),
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Literal(literal) => literal == text,
            Self::Stars(first, between, last) => (text.strip_prefix(first))
                .and_then(|rest| rest.strip_suffix(last))
                .and_then(|middle| between.iter().try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)))
                .is_some(),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Literal(ours), Self::Literal(theirs)) => ours == theirs,
            (Self::Stars(a, b, c), Self::Stars(x, y, z)) => (a, b, c) == (x, y, z),
            (Self::Regex(ours), Self::Regex(theirs)) => ours.as_str() == theirs.as_str(),
            _ => false,
        }
    }
}

impl Eq for Pattern {}

/// The regular expression for a glob. A brace that is left open leaves it malformed.
fn translate(glob: &str) -> Option<String> {
    let (mut regex, mut depth, mut rest) = (String::from("(?s)^(?:"), 0_usize, glob.chars());
    while let Some(c) = rest.next() {
        match c {
            '*' => regex.push_str(".*"),
            '?' => regex.push('.'),
            '[' => regex.push_str(&class(&mut rest)?),
            '{' => {
                depth += 1;
                regex.push_str("(?:");
            }
            ',' if depth > 0 => regex.push('|'),
            '}' if depth > 0 => {
                depth -= 1;
                regex.push(')');
            }
            '\\' => regex.push_str(&literal(rest.next()?)),
            _ => regex.push_str(&literal(c)),
        }
    }
    Some(regex + ")$")
}

/// Either one range or a list of characters, as in Argo CD: `[a-z0-9]` is malformed there.
fn class(rest: &mut Chars) -> Option<String> {
    let text = rest.as_str();
    let (open, text) = text.strip_prefix('!').map_or(("[", text), |text| ("[^", text));
    *rest = text.chars();
    let mut ahead = text.chars();
    if let (Some(low), Some('-')) = (ahead.next(), ahead.next()) {
        let high = ahead.next().filter(|_| ahead.next() == Some(']'))?;
        *rest = ahead;
        return Some(format!("{open}{}-{}]", literal(low), literal(high)));
    }
    let mut members = String::new();
    loop {
        match rest.next()? {
            ']' => return (!members.is_empty()).then(|| format!("{open}{members}]")),
            '\\' => members.push_str(&literal(rest.next()?)),
            c => members.push_str(&literal(c)),
        }
    }
}

fn literal(c: char) -> String {
    escape(c.encode_utf8(&mut [0; 4]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every text of up to `longest` of these characters.
    fn texts(alphabet: &str, longest: usize) -> Vec<String> {
        let longer = |texts: &Vec<String>| {
            Some(texts.iter().flat_map(|text| alphabet.chars().map(move |c| format!("{text}{c}"))).collect())
        };
        std::iter::successors(Some(vec![String::new()]), longer).take(longest + 1).flatten().collect()
    }

    #[test]
    fn stars_match_as_their_translation_does() {
        let samples = texts("é/", 4);
        for glob in texts("é/*", 5) {
            let (quick, regex) = (Pattern::of_stars(&glob), Regex::new(&translate(&glob).unwrap()).unwrap());
            for text in &samples {
                assert_eq!(quick.matches(text), regex.is_match(text), "{glob} {text}");
            }
        }
    }

    #[test]
    fn any_text_escaped_is_a_glob_for_itself_alone() {
        for text in texts(r"[]{},!-\|(^", 3) {
            let escaped: String = text.chars().flat_map(|c| ['\\', c]).collect();
            let pattern = Pattern::new(&escaped, Mode::Glob).unwrap();
            assert!(pattern.matches(&text) && !pattern.matches(&format!("{text}a")), "{text}");
            // Whatever it means unescaped, nothing in it is taken for a part of the regular expression.
            assert!(Pattern::new(&text, Mode::Glob).is_none_or(|it| !it.matches("abcd")), "{text}");
        }
    }

    #[test]
    fn what_is_malformed_or_huge_is_no_pattern() {
        let deep = format!("{}{}", "{a,".repeat(5000), "}".repeat(5000));
        for glob in ["[", "[]", "[z-a]", "[a-z0-9]", "{a", "a\\", &deep] {
            assert_eq!(Pattern::new(glob, Mode::Glob), None);
        }
        assert_eq!(Pattern::new("((a{1000}){1000}){1000}", Mode::Regex), None);
    }
}
