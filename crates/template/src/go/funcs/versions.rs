//! Semantic versions.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use wharf_semver::Range;

use super::{Call, Func};
use crate::go::value::{IntType, Value};
use crate::{Result, fail};

/// Of a version or a range.
const MAX_LENGTH: usize = 512;

pub const FUNCS: &[Func] = &[
    Func("semver", "s", |it| make(it, it.str(0))),
    Func("semverCompare", "ss", |it| {
        it.budget.step(it.str(0).len())?;
        match Some(it.str(0)).filter(|range| range.len() <= MAX_LENGTH).and_then(Range::parse) {
            Some(range) => Ok(Value::Bool(range.contains(&Version::parse(it.str(1))?.parsed))),
            None => fail("argument 1 is not a range of versions, such as `>=1.2.0`"),
        }
    }),
];

pub const METHODS: &[Func] = &[
    Func("Major", "v", |it| number(it, 0)),
    Func("Minor", "v", |it| number(it, 1)),
    Func("Patch", "v", |it| number(it, 2)),
    Func("Prerelease", "v", |it| it.text(version(it, 0)?.extras().0)),
    Func("Metadata", "v", |it| it.text(version(it, 0)?.extras().1)),
    Func("Original", "v", |it| it.text(&version(it, 0)?.original)),
    Func("String", "v", |it| it.text(version(it, 0)?.to_string())),
    Func("Compare", "vv", |it| Ok(Value::int(order(it)? as i64))),
    Func("Equal", "vv", |it| Ok(Value::Bool(order(it)?.is_eq()))),
    Func("LessThan", "vv", |it| Ok(Value::Bool(order(it)?.is_lt()))),
    Func("LessThanEqual", "vv", |it| Ok(Value::Bool(order(it)?.is_le()))),
    Func("GreaterThan", "vv", |it| Ok(Value::Bool(order(it)?.is_gt()))),
    Func("GreaterThanEqual", "vv", |it| Ok(Value::Bool(order(it)?.is_ge()))),
    Func("IncMajor", "v", |it| next(it, 0)),
    Func("IncMinor", "v", |it| next(it, 1)),
    Func("IncPatch", "v", |it| next(it, 2)),
];

pub struct Version {
    pub original: String,
    parsed: wharf_semver::Version,
}

impl Version {
    fn parse(text: &str) -> Result<Self> {
        let parsed = Some(text).filter(|text| text.len() <= MAX_LENGTH).and_then(wharf_semver::Version::parse);
        match parsed.filter(|parsed| parsed.numbers.iter().all(|number| *number < i64::MAX as u64)) {
            Some(parsed) => Ok(Self { original: text.to_owned(), parsed }),
            None => fail("the text is not a semantic version, such as `1.2.3`"),
        }
    }

    /// The pre-release and the build.
    fn extras(&self) -> (&str, &str) {
        let (rest, build) = self.original.split_once('+').unwrap_or((&self.original, ""));
        (rest.split_once('-').unwrap_or_default().1, build)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [major, minor, patch] = self.parsed.numbers;
        let extras = self.original.trim_start_matches(|it| it != '-' && it != '+');
        write!(out, "{major}.{minor}.{patch}{extras}")
    }
}

fn make(call: &Call, text: &str) -> Result<Value> {
    call.budget.allocate(128 + 32 * text.len())?;
    Ok(Value::Version(Rc::new(Version::parse(text)?)))
}

fn version<'a>(call: &'a Call, at: usize) -> Result<&'a Version> {
    if let Value::Version(version) = call.any(at) { Ok(version) } else { fail("it takes a version") }
}

fn number(call: &Call, at: usize) -> Result<Value> {
    Ok(Value::Int(version(call, 0)?.parsed.numbers[at] as i64, IntType::Uint64))
}

fn order(call: &Call) -> Result<Ordering> {
    Ok(version(call, 0)?.parsed.cmp(&version(call, 1)?.parsed))
}

/// The patch after a pre-release is its release.
fn next(call: &Call, at: usize) -> Result<Value> {
    let version = version(call, 0)?;
    let mut numbers = version.parsed.numbers;
    numbers[at] += u64::from(at < 2 || version.extras().0.is_empty());
    numbers[at + 1..].fill(0);
    let prefix = if version.original.starts_with('v') { "v" } else { "" };
    make(call, &format!("{prefix}{}.{}.{}", numbers[0], numbers[1], numbers[2]))
}
