//! A push, and which sources follow it.

use std::collections::BTreeSet;

use wharf_source::Range;

/// Longer than any real URL or ref.
const LONGEST_NAME: usize = 512;
const MOST_FILES: usize = 100;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Push {
    /// By [`place`].
    pub places: BTreeSet<String>,
    /// Such as `refs/heads/main`.
    refs: Vec<String>,
    moves_head: bool,
    /// Some of those that it says have changed.
    files: BTreeSet<String>,
    /// For news of a pull request instead: the names of its repository, in lower case.
    pub pull_requests: Vec<String>,
}

impl Push {
    /// Where the default branch is not told, any branch may be it.
    pub fn new(
        urls: impl Iterator<Item = String>,
        refs: impl Iterator<Item = String>,
        default_branch: Option<String>,
    ) -> Option<Self> {
        let is_sane = |name: &String| (1..=LONGEST_NAME).contains(&name.len());
        let places: BTreeSet<String> = urls.filter(is_sane).map(|url| place(&url)).collect();
        let refs: Vec<String> = refs.filter(is_sane).collect();
        let default_branch = default_branch.filter(is_sane);
        let mut branches = refs.iter().filter(|name| !name.starts_with("refs/tags/"));
        let moves_head = branches.any(|name| default_branch.as_ref().is_none_or(|head| short(head) == short(name)));
        (!places.is_empty() && !refs.is_empty()).then_some(Self { places, refs, moves_head, ..Self::default() })
    }

    pub fn of_pull_request(names: impl Iterator<Item = String>) -> Option<Self> {
        let names: Vec<_> = names.filter(|name| name.len() <= LONGEST_NAME).map(|name| name.to_lowercase()).collect();
        (!names.is_empty()).then(|| Self { pull_requests: names, ..Self::default() })
    }

    pub fn changing(self, files: impl Iterator<Item = String>) -> Self {
        Self { files: files.filter(|file| file.len() <= LONGEST_NAME).take(MOST_FILES).collect(), ..self }
    }

    /// Whether it names a file in this folder.
    pub fn touches(&self, folder: &str) -> bool {
        let folder: String =
            folder.split('/').filter(|part| !matches!(*part, "" | ".")).flat_map(|it| [it, "/"]).collect();
        self.files.range(folder.clone()..).next().is_some_and(|file| file.starts_with(&folder))
    }

    /// Whether a source of the same repository, with this `targetRevision`, may now mean another commit.
    pub fn moves(&self, revision: &str) -> bool {
        if matches!(revision, "" | "HEAD") {
            return self.moves_head;
        }
        self.refs.iter().any(|name| {
            name == revision
                || short(name) == revision
                || name.strip_prefix("refs/") == Some(revision)
                || name.strip_prefix("refs/tags/").is_some_and(|tag| is_in_range(tag, revision))
        })
    }
}

fn short(name: &str) -> &str {
    name.strip_prefix("refs/heads/").or_else(|| name.strip_prefix("refs/tags/")).unwrap_or(name)
}

fn is_in_range(tag: &str, revision: &str) -> bool {
    Range::of_revision(revision).is_some_and(|range| range.highest([tag]).is_some())
}

/// A repository's host and path, which are the same over HTTPS and SSH.
pub fn place(url: &str) -> String {
    let url = url.trim().to_lowercase().replace("%20", " ");
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url.split_once([':', '/']).unwrap_or((&url, "")),
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    // Without the port. After it, `ssh://git@host:team/shop` has the start of its path.
    let (host, head) = host.rsplit_once(':').filter(|(_, after)| !after.contains(']')).unwrap_or((host, ""));
    let head = Some(head).filter(|head| head.parse::<u16>().is_err());
    let host = host.strip_prefix("ssh.").or_else(|| host.strip_prefix("altssh.")).unwrap_or(host);
    // Azure DevOps has `v3/` only over SSH, and `_git/` only over HTTPS.
    let path = path.strip_prefix("v3/").filter(|_| host == "dev.azure.com").unwrap_or(path);
    let segments = head.into_iter().chain(path.split('/')).filter(|segment| !matches!(*segment, "" | "_git"));
    let place = [host].into_iter().chain(segments).collect::<Vec<_>>().join("/");
    place.strip_suffix(".git").unwrap_or(&place).to_owned()
}
