//! What a kustomization names outside its repository.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharf_manifest::yaml;

use crate::render::Workshop;
use crate::tree::Tree;
use crate::{Address, Error};

pub(super) type Fetched = BTreeMap<Wanted, Found>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wanted {
    /// A folder in Git, or a file of manifests.
    Base(String),
    File(String),
    Chart {
        address: Address,
        version: String,
    },
}

#[derive(Clone)]
pub(super) enum Found {
    File(Arc<[u8]>),
    Folder(Arc<Tree>, String),
}

impl Wanted {
    pub async fn fetch(&self, workshop: &Workshop<'_>) -> Result<Found, Error> {
        match self {
            Self::Base(reference) => base(reference, workshop).await,
            Self::File(url) => Ok(Found::File(workshop.download(url).await?.into())),
            Self::Chart { address, version } => {
                let version = if version.is_empty() { "*" } else { version };
                Ok(Found::Folder(workshop.follow(address, version).await?, String::new()))
            }
        }
    }
}

/// An HTTP address may be either. As in kustomize it is tried as a file first, unless its spelling settles it.
async fn base(reference: &str, workshop: &Workshop<'_>) -> Result<Found, Error> {
    let location = reference.split('?').next().unwrap_or_default();
    let is_file = is_http(reference) && [".yaml", ".yml", ".json"].iter().any(|ending| location.ends_with(ending));
    let Some(base) = GitBase::parse(reference).filter(|_| !is_file) else {
        return Ok(Found::File(workshop.download(reference).await?.into()));
    };
    if is_http(reference)
        && !base.is_marked
        && let Ok(bytes) = workshop.download(reference).await
        && !yaml::read_objects(&bytes).0.is_empty()
    {
        return Ok(Found::File(bytes.into()));
    }
    Ok(Found::Folder(workshop.follow(&Address::new(base.url), &base.revision).await?, base.path))
}

pub(super) fn is_http(reference: &str) -> bool {
    let scheme = reference.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

pub(in crate::render) fn is_remote(reference: &str) -> bool {
    is_http(reference) || GitBase::parse(reference).is_some()
}

#[derive(Debug, PartialEq)]
struct GitBase {
    url: String,
    path: String,
    revision: String,
    /// Whether it says where the repository ends.
    is_marked: bool,
}

impl GitBase {
    fn parse(reference: &str) -> Option<Self> {
        let (location, query) = reference.split_once('?').unwrap_or((reference, ""));
        let (host, rest) = split_host(strip_prefix(location, "git::").unwrap_or(location))?;
        let after_segments = |from: usize, count: usize| {
            rest[from..].match_indices('/').nth(count - 1).map_or(rest.len(), |(at, _)| from + at)
        };
        let marked = (rest.find("_git/").map(|at| after_segments(at, 2)))
            .or_else(|| rest.find("//"))
            .or_else(|| format!("{rest}/").find(".git/").map(|at| at + ".git".len()));
        let (repository, path) = rest.split_at(marked.unwrap_or_else(|| after_segments(0, 2)));
        let parameter = |name| form_urlencoded::parse(query.as_bytes()).find(|(key, it)| key == name && !it.is_empty());
        (!repository.is_empty()).then(|| Self {
            url: format!("{host}{repository}"),
            path: path.trim_matches('/').to_owned(),
            revision: parameter("ref").or_else(|| parameter("version")).unwrap_or_default().1.into_owned(),
            is_marked: marked.is_some(),
        })
    }
}

/// The address up to and with the `/` or `:` after its host, and the rest.
fn split_host(location: &str) -> Option<(String, &str)> {
    if let Some(rest) = strip_prefix(location, "github.com/").or_else(|| strip_prefix(location, "github.com:")) {
        return Some(("https://github.com/".to_owned(), rest));
    }
    if let Some(rest) = strip_prefix(location, "ssh://git@github.com:").filter(|it| !it.starts_with("22/")) {
        return Some(("git@github.com:".to_owned(), rest));
    }
    if let Some(after) = ["https://", "http://", "ssh://"].iter().find_map(|scheme| strip_prefix(location, scheme)) {
        let (_, rest) = after.split_once('/')?;
        return Some((location[..location.len() - rest.len()].to_owned(), rest));
    }
    let (host, rest) = location.split_once([':', '/'])?;
    let (user, _) = host.split_once('@')?;
    let is_user = user.starts_with(char::is_alphabetic) && user.chars().all(|c| c.is_alphanumeric() || c == '-');
    is_user.then(|| (format!("{host}:"), rest))
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map(|(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_is_parted_into_repository_folder_and_revision() {
        for (reference, expected) in [
            ("github.com/a/b/c/d?ref=v1", ["https://github.com/a/b", "c/d", "v1"]),
            ("https://example.com/a/b/c//d/?timeout=9&version=x%2Fy", ["https://example.com/a/b/c", "d", "x/y"]),
            ("git::https://example.com:8443/a/b/c.git/d", ["https://example.com:8443/a/b/c.git", "d", ""]),
            ("https://example.com/a/b.github.io", ["https://example.com/a/b.github.io", "", ""]),
            ("https://example.com/o/p/_git/r/d?version=a&ref=b", ["https://example.com/o/p/_git/r", "d", "b"]),
            ("git@example.com:a/b.git//c", ["git@example.com:a/b.git", "c", ""]),
            ("git@example.com/a/b/c", ["git@example.com:a/b", "c", ""]),
            ("ssh://git@example.com:2222/a.git", ["ssh://git@example.com:2222/a.git", "", ""]),
        ] {
            let GitBase { url, path, revision, .. } = GitBase::parse(reference).unwrap();
            assert_eq!([url, path, revision], expected);
        }
        for local in ["../base", "a.yaml", "base/a@b.yaml", "file:///srv/repo", "é"] {
            assert!(!is_remote(local), "{local}");
        }
    }
}
