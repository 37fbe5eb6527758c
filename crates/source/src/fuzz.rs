//! What holds for any bytes as an address, a range of versions, a path, and what Git and chart servers send.

use crate::url::{self, Remote, Transport};
use crate::{Range, charts, display_url, git, same_repository, tree};

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(index) = charts::index::Index::parse(bytes) {
        assert!(index.find("web", "*").ok().is_none_or(|release| !release.url.is_empty()));
    }
    if let Ok(index) = git::index::parse(bytes) {
        assert!(index.keys().all(|path| tree::normalise(path).as_ref() == Some(path)));
    }
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    assert!(git::refs::Refs::parse(rest).find(first).is_none_or(|commit| rest.contains(commit)));
    if let Some(path) = tree::normalise(first) {
        assert!(!path.starts_with('/') && path.split('/').all(|part| part != ".."));
    }
    if let Some(range) = Range::parse(first) {
        let highest = range.highest(rest.lines());
        assert_eq!(highest, range.highest(rest.lines().rev()));
        assert_eq!(highest.is_some(), rest.lines().any(|version| range.highest([version]).is_some()));
    }
    address(first, rest);
    crate::render::fuzz(first, rest);
}

fn address(text: &str, link: &str) {
    url::host(&url::join(text, link));
    let Some(remote) = Remote::parse(text).ok().filter(|remote| remote.transport != Transport::Local) else { return };
    assert!(!remote.url.starts_with('-') && !remote.url.contains(char::is_control));
    assert_eq!(url::host(&remote.url), url::host(text.trim()));
    if remote.transport == Transport::Http {
        assert!(!remote.url.contains('@') && !display_url(text).contains('@'));
        assert!(same_repository(text, &format!("{}/", text.trim())));
    }
}

#[cfg(test)]
#[path = "../../../fuzz/replay.rs"]
mod replay;
