//! Puts a commit and its submodules together in one folder.
//!
//! Each submodule is fetched as a repository of its own, so it needs the project's permission and its own login. One
//! that cannot be had leaves a gap, which fails only the renders that run into it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::command::git;
use crate::checkout::Checkout;
use crate::seal::Seal;
use crate::tree::{Entry, Index, Tree, join};
use crate::url::{Remote, Transport};
use crate::{Error, Keyring, Sources, blocking, display_url};

pub(crate) const FILE: &str = ".gitmodules";
const MAX_SUBMODULES: usize = 200;
const DEADLINE: Duration = Duration::from_secs(30);

/// A checkout, and the folder that it belongs in.
struct Part {
    folder: String,
    url: String,
    checkout: Arc<Checkout>,
}

pub(crate) async fn assemble(
    sources: &Sources,
    url: &str,
    top: Arc<Checkout>,
    keyring: &Keyring,
) -> Result<Arc<Checkout>, Error> {
    let scratch = sources.area().scratch().await?;
    let mut ahead = vec![Part { folder: String::new(), url: url.to_owned(), checkout: top }];
    let (mut parts, mut gaps, mut count) = (Vec::new(), BTreeMap::new(), 0);
    while let Some(part) = ahead.pop() {
        let urls = declared(&part.checkout, scratch.path()).await?;
        for (path, commit) in &part.checkout.submodules {
            let (folder, Some(url)) = (join(&part.folder, path), urls.get(path)) else { continue };
            count += 1;
            let fetch = async {
                let refuse = |reason| Error::Url { url: display_url(url), reason };
                let url = absolute(&part.url, url).ok_or_else(|| refuse("it climbs above the host"))?;
                if count > MAX_SUBMODULES {
                    return Err(refuse("the repository has too many submodules"));
                }
                if Remote::parse(&url)?.transport == Transport::Local {
                    return Err(refuse("a submodule cannot be a local path; use an HTTPS or SSH address"));
                }
                Ok(Part { folder: folder.clone(), checkout: sources.bare_checkout(&url, commit, keyring).await?, url })
            };
            match fetch.await {
                Ok(part) => ahead.push(part),
                Err(error @ (Error::Cache(_) | Error::Interrupted)) => return Err(error),
                Err(error) => drop(gaps.insert(folder, error.to_string())),
            }
        }
        parts.push(part);
    }
    let checkouts: Vec<_> = parts.iter().map(|part| Arc::clone(&part.checkout)).collect();
    let assembled = blocking(move || {
        let (root, mut index, mut seal) = (scratch.path().join("files"), Index::new(), Seal::default());
        parts.iter().try_for_each(|part| link(part, &root, &mut index, &mut seal)).map_err(Error::cache)?;
        Ok(Arc::new(Checkout::new(Tree::of_commit(root, index).with_gaps(gaps).with_seal(seal), Some(scratch))))
    });
    let assembled = assembled.await;
    for checkout in &checkouts {
        checkout.check_intact().await?;
    }
    assembled
}

/// Each submodule's address, by its path.
async fn declared(checkout: &Checkout, home: &Path) -> Result<BTreeMap<String, String>, Error> {
    if checkout.submodules.is_empty() || checkout.tree.entry(FILE) != Some(Entry::File) {
        return Ok(BTreeMap::new());
    }
    let list = git("git config", home).args(["--no-includes", "--null", "--list", "--file"]);
    let listing = match list.args([checkout.tree.root().join(FILE)]).run(DEADLINE).await {
        Ok(listing) => String::from_utf8_lossy(&listing).into_owned(),
        Err(Error::Program { .. }) => checkout.check_intact().await.map(|()| String::new())?,
        Err(other) => return Err(other),
    };
    let settings: BTreeMap<_, _> = listing.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let module = |(key, path): (&&str, &&str)| {
        let name = key.strip_suffix(".path")?;
        let setting = |key| settings.get(format!("{name}.{key}").as_str()).copied();
        let url = setting("url").filter(|_| setting("update") != Some("none"))?;
        Some((path.trim_end_matches('/').to_owned(), url.to_owned()))
    };
    Ok(settings.iter().filter_map(module).collect())
}

/// Git reads a relative address as if the repository's own were a folder.
fn absolute(parent: &str, url: &str) -> Option<String> {
    if !url.starts_with("./") && !url.starts_with("../") {
        return Some(url.to_owned());
    }
    let parent = parent.trim();
    let path_start = match parent.find("://") {
        Some(at) => parent[at + 3..].find('/').map(|slash| at + 3 + slash + 1)?,
        None => parent.find(':').map_or(0, |colon| colon + 1),
    };
    let (host, path) = parent.split_at(path_start);
    let slash = if path.starts_with('/') { "/" } else { "" };
    Some(format!("{host}{slash}{}", crate::tree::normalise(&format!("{path}/{url}"))?))
}

/// A part's folder is a submodule of an earlier part, so no link is on the way to it.
fn link(part: &Part, root: &Path, index: &mut Index, seal: &mut Seal) -> std::io::Result<()> {
    fs::create_dir_all(root.join(&part.folder))?;
    if !part.folder.is_empty() {
        index.insert(part.folder.clone(), Entry::Folder);
    }
    for (path, entry) in part.checkout.tree.listed() {
        let (from, path) = (part.checkout.tree.root().join(path), join(&part.folder, path));
        let to = root.join(&path);
        part.checkout.tree.seal.sum(&from).into_iter().for_each(|sum| seal.expect(to.clone(), sum));
        match entry {
            Entry::Folder | Entry::Submodule => fs::create_dir(to)?,
            Entry::Link => std::os::unix::fs::symlink(fs::read_link(from)?, to)?,
            Entry::File => fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?,
        }
        index.insert(path, *entry);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_address_stays_on_its_host() {
        for (parent, url, expected) in [
            ("https://example.com/a/b.git/", "../c.git", Some("https://example.com/a/c.git")),
            ("https://example.com/a/b", "./c", Some("https://example.com/a/b/c")),
            ("git@example.com:a/b.git", "../../c/d", Some("git@example.com:c/d")),
            ("git@example.com:/srv/b", "../c", Some("git@example.com:/srv/c")),
            ("ssh://git@example.com:22/a", "../c", Some("ssh://git@example.com:22/c")),
            ("https://example.com/a", "../../example.org/c", None),
        ] {
            assert_eq!(absolute(parent, url).as_deref(), expected);
        }
    }
}
