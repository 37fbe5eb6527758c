//! What a revision means, given a repository's refs.

use std::collections::HashMap;

use crate::semver::Range;

/// Each ref's commit. An annotated tag stands for the commit that it names.
pub struct Refs(HashMap<String, String>);

impl Refs {
    /// Reads the output of `git ls-remote`, where `tag^{}` follows `tag` and so replaces it.
    pub fn parse(listing: &str) -> Self {
        let rows = listing.lines().filter_map(|line| line.split_once('\t')).filter(|(sha, _)| is_full_sha(sha));
        Self(rows.map(|(sha, name)| (name.trim_end_matches("^{}").to_owned(), sha.to_owned())).collect())
    }

    /// By its whole name, such as `refs/heads/main`.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|name| name.strip_prefix("refs/tags/"))
    }

    /// A branch wins over a tag of the same name, and any name over a short SHA or a range.
    pub fn find(&self, revision: &str) -> Option<&str> {
        let revision = if revision.is_empty() { "HEAD" } else { revision };
        let named = |prefix: &&str| self.0.get(&format!("{prefix}{revision}"));
        ["", "refs/heads/", "refs/tags/", "refs/"]
            .iter()
            .find_map(named)
            .map(String::as_str)
            .or_else(|| self.tip(revision))
            .or_else(|| self.highest_tag(revision))
    }

    fn highest_tag(&self, range: &str) -> Option<&str> {
        self.get(&format!("refs/tags/{}", Range::of_revision(range)?.highest(self.tags())?))
    }

    fn tip(&self, short: &str) -> Option<&str> {
        let short = is_short_sha(short).then(|| short.to_ascii_lowercase())?;
        let mut tips = self.0.values().filter(|sha| sha.starts_with(&short));
        let first = tips.next()?;
        tips.all(|other| other == first).then_some(first)
    }
}

pub(crate) fn is_full_sha(text: &str) -> bool {
    text.len() == 40 && is_hex(text)
}

pub(crate) fn is_short_sha(text: &str) -> bool {
    (7..40).contains(&text.len()) && is_hex(text)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// What to add when a revision is not found.
pub(crate) fn hint(revision: &str) -> &'static str {
    match revision {
        "" | "HEAD" => "; it is empty or has no default branch, so push a commit or name a branch",
        _ if Range::of_revision(revision).is_some() => "; no tag is a version in that range",
        _ => "; check the spelling, and that it has been pushed",
    }
}
