//! Versions and ranges, by the rules of the Go library Masterminds/semver, which Helm and Argo CD use.

use std::cmp::Ordering;

/// Build metadata is left out, as it takes no part in comparisons.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub numbers: [u64; 3],
    stage: Stage,
}

impl Version {
    /// Takes a leading `v`, and fewer than three numbers.
    pub fn parse(text: &str) -> Option<Self> {
        Pattern::parse(text).filter(|pattern| !pattern.has_wildcard).map(|pattern| pattern.lowest)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Before(Vec<Identifier>),
    Release,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

/// A version as it is written, such as `v1.2` or `1.x`.
struct Pattern {
    /// With zeros for what is left open.
    lowest: Version,
    /// How many numbers come before the first that is left open.
    given: usize,
    has_wildcard: bool,
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = match text.split_once('+') {
            Some((text, build)) => identifiers(build).map(|_| text)?,
            None => text,
        };
        let (core, stage) = match text.split_once('-') {
            Some((_, stage)) if stage.split('.').any(is_padded_number) => return None,
            Some((core, stage)) => (core, Stage::Before(identifiers(stage)?)),
            None => (text, Stage::Release),
        };
        let mut pattern = Self { lowest: Version { numbers: [0; 3], stage }, given: 0, has_wildcard: false };
        for (at, part) in core.split('.').enumerate() {
            let number = pattern.lowest.numbers.get_mut(at)?;
            if matches!(part, "x" | "X" | "*") {
                pattern.has_wildcard = true;
            } else if let (value, false) = (part.parse().ok()?, pattern.has_wildcard) {
                (*number, pattern.given) = (value, at + 1);
            }
        }
        Some(pattern)
    }

    fn admits(&self, operator: &str, version: &Version) -> bool {
        let Self { lowest, given, .. } = self;
        let start = |count: usize| version.numbers[..count].cmp(&lowest.numbers[..count]);
        let keeps = |count: usize| version >= lowest && start(count.min(*given)).is_eq();
        let order = if *given == 3 { version.cmp(lowest) } else { start(*given) };
        match operator {
            // To these four a `*` is a zero.
            "!=" if *given == 0 => version != lowest,
            ">" if *given == 0 => version > lowest,
            "<=" | "=<" if *given == 0 => start(2).is_eq(),
            "^" if *given == 0 => version >= lowest && start(3).is_eq(),
            "!=" => order.is_ne() || (*given == 2 && version.stage != lowest.stage),
            ">" => order == Ordering::Greater,
            "<" => version < lowest,
            ">=" | "=>" => version >= lowest,
            "<=" | "=<" => order.is_le(),
            "~" | "~>" if *given == 3 && lowest.numbers == [0; 3] => keeps(0),
            "~" | "~>" => keeps(2),
            "^" => keeps(lowest.numbers.iter().position(|number| *number > 0).map_or(3, |at| at + 1)),
            _ => version >= lowest && order.is_eq(),
        }
    }
}

fn is_padded_number(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn identifiers(text: &str) -> Option<Vec<Identifier>> {
    let identifier = |part: &str| {
        let is_valid = !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        is_valid.then(|| part.parse().map_or_else(|_| Identifier::Word(part.to_owned()), Identifier::Number))
    };
    text.split('.').map(identifier).collect()
}

/// The longer spelling comes before the one that it starts with.
const OPERATORS: [&str; 11] = ["!=", ">=", "=>", "<=", "=<", "~>", ">", "<", "=", "~", "^"];

/// Alternatives, each a list of comparisons that must all hold.
pub struct Range(Vec<Vec<(&'static str, Pattern)>>);

impl Range {
    pub fn parse(text: &str) -> Option<Self> {
        text.split("||").map(comparisons).collect::<Option<_>>().map(Self)
    }

    /// `None` also for a plain version such as `v1.2`, which as a revision names one tag.
    pub fn of_revision(text: &str) -> Option<Self> {
        Self::parse(text).filter(|_| Version::parse(text).is_none())
    }

    /// The highest name that is a version in the range. Between `1.0.0` and `v1.0.0` the text decides.
    pub fn highest<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let versions = names.into_iter().filter_map(|name| Some((Version::parse(name)?, name)));
        versions.filter(|(version, _)| self.contains(version)).max().map(|(_, name)| name)
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|all| {
            let takes_stages = all.iter().any(|(_, pattern)| pattern.lowest.stage != Stage::Release);
            (takes_stages || version.stage == Stage::Release)
                && all.iter().all(|(operator, pattern)| pattern.admits(operator, version))
        })
    }
}

fn comparisons(text: &str) -> Option<Vec<(&'static str, Pattern)>> {
    let mut words = text.split(|it: char| it.is_whitespace() || it == ',').filter(|word| !word.is_empty()).peekable();
    let mut all = Vec::new();
    while let Some(word) = words.next() {
        let operator = OPERATORS.into_iter().find(|operator| word.starts_with(operator)).unwrap_or_default();
        let pattern = Pattern::parse(if word == operator { words.next()? } else { &word[operator.len()..] })?;
        if operator.is_empty() && words.next_if_eq(&"-").is_some() {
            all.extend([(">=", pattern), ("<=", Pattern::parse(words.next()?)?)]);
        } else {
            all.push((operator, pattern));
        }
    }
    (!all.is_empty()).then_some(all)
}

/// Whether it is one version with all three numbers.
pub fn is_exact(text: &str) -> bool {
    Pattern::parse(text).is_some_and(|pattern| pattern.given == 3)
}

/// The version that Helm takes: the one written just so, or else the highest in the range. Empty means any.
pub fn choose<'a>(wanted: &str, versions: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let in_range = || Range::parse(if wanted.is_empty() { "*" } else { wanted })?.highest(versions.clone());
    versions.clone().find(|version| *version == wanted).or_else(in_range)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_hold_what_masterminds_says() {
        for (range, inside, outside) in [
            ("*", "0.0.0 v9.1 3", "1.0.0-rc.1 latest 1.x 1.2.3.4"),
            ("1.2.3", "1.2.3 v1.2.3 1.2.3+build.5", "1.2.4 1.2.3-rc.1"),
            ("1.2", "1.2.0 1.2.9", "1.3.0 1.1.9"),
            ("v1.x", "1.0.0 1.9.9", "2.0.0 0.9.0"),
            ("1.2.*", "1.2.7", "1.3.0"),
            ("1.X.3", "1.0.0", "2.0.3"),
            ("~1.2.3", "1.2.3 1.2.9", "1.2.2 1.3.0"),
            ("~> 1", "1.9.0", "2.0.0"),
            ("~0.0.0", "4.0.0", "4.0.0-a"),
            ("^1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0 1.2.3"),
            ("^0.0.3", "0.0.3", "0.0.4 0.1.3"),
            ("^0.0", "0.0.9", "0.1.0"),
            ("^0", "0.9.0", "1.0.0"),
            (">1.2", "1.3.0", "1.2.9"),
            (">1", "2.0.0", "1.9.0"),
            ("<1.2", "1.1.9", "1.2.0"),
            ("<=1.2", "1.2.9", "1.3.0"),
            ("=<2.x", "2.9.0", "3.0.0"),
            (">= 1.2, < 3.0.0, != 2.1.0", "1.2.0 2.1.1", "2.1.0 3.0.0 1.1.0"),
            (">=1 !=1.4.x", "1.5.0", "1.4.2"),
            ("1.2 - 1.4.5", "1.2.0 1.4.5", "1.4.6 1.1.0"),
            ("2.3.4 - 4.5", "4.5.9", "4.6.0"),
            ("^1 || >=3.1.0-0", "1.5.0 3.1.0-alpha 4.0.0", "2.0.0 1.5.0-rc.1"),
            (">=1.0.0-0 <2.0.0", "1.5.0-rc.1", "2.0.0"),
            (">1.0.0-rc.2", "1.0.0-rc.10 1.0.0-rc.2.1 1.0.0-rc.a 1.0.0", "1.0.0-rc.2 1.0.0-rc 1.0.0-beta 1.0.0-9"),
            ("*-0", "1.0.0-rc.1 1.0.0 1.0.0-0a", "main 1.0.0-01"),
            ("^*", "0.0.0", "0.0.1 1.0.0"),
            ("!=1.2.x-0", "1.2.5 1.3.0", "1.2.5-0"),
        ] {
            let holds = |version| Range::parse(range).unwrap().highest([version]).is_some();
            inside.split(' ').for_each(|version| assert!(holds(version), "{version} is in {range}"));
            outside.split(' ').for_each(|version| assert!(!holds(version), "{version} is not in {range}"));
        }
    }

    #[test]
    fn names_and_plain_versions_are_no_ranges() {
        for text in ["", "main", "HEAD", "v1.2", "1", "1.2.3-rc.1", ">=", "1 ||", "1 -", "release-1.x", ">1.é", "1..2"]
        {
            assert!(Range::of_revision(text).is_none(), "{text}");
        }
    }

    #[test]
    fn the_highest_is_chosen_by_number_unless_one_is_named() {
        let versions = ["1.9.0", "1.10.0", "1.9", "v2.0.0", "3.0.0-rc.1"];
        for (wanted, chosen) in [("1.x", "1.10.0"), ("1.9", "1.9"), ("2.0.0", "v2.0.0"), ("", "v2.0.0")] {
            assert_eq!(choose(wanted, versions.into_iter()), Some(chosen));
        }
    }
}
