//! What a commit holds, from `git ls-tree -r -t -l -z`, checked before any of it is written to disk.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

use crate::digest::fingerprint;
use crate::seal::{Seal, Sum};
use crate::tree::{Entry, Index, file_name, normalise};
use crate::{Error, Problem};

pub(super) const MAX_CHECKOUT_MIB: u64 = 2048;

pub(crate) fn parse(listing: &[u8]) -> Result<Index, Error> {
    let (mut index, mut bytes) = (Index::new(), 0_u64);
    for row in listing.split(|byte| *byte == 0).filter(|row| !row.is_empty()) {
        let text = String::from_utf8_lossy(row);
        let (facts, path) = text.split_once('\t').unwrap_or_default();
        if str::from_utf8(row).is_err() {
            return Err(Problem::new(path, "this name is not UTF-8; rename it").into());
        }
        let entry = match facts.split(' ').next() {
            Some("040000") => Entry::Folder,
            Some("120000") => Entry::Link,
            Some("160000") => Entry::Submodule,
            _ => Entry::File,
        };
        bytes = bytes.saturating_add(facts.rsplit(' ').next().and_then(|size| size.parse().ok()).unwrap_or(0));
        // A forged tree could list a link and a folder under one name, and so make the index disagree with the disk.
        let is_in_folder = path.rsplit_once('/').is_none_or(|(folder, _)| index.get(folder) == Some(&Entry::Folder));
        let is_plain = !path.is_empty() && normalise(path).is_some_and(|normal| normal == path);
        if !is_in_folder || !is_plain || index.insert(path.to_owned(), entry).is_some() {
            return Err(Problem::new(path, "the commit is malformed here; run git fsck on the repository").into());
        }
    }
    if bytes > MAX_CHECKOUT_MIB << 20 {
        return Err(Error::TooLarge { what: "the repository's checkout".to_owned(), mib: MAX_CHECKOUT_MIB });
    }
    Ok(index)
}

/// The commit of each submodule, by its path.
pub(crate) fn submodules(listing: &[u8]) -> BTreeMap<String, String> {
    let rows =
        listing.split(|byte| *byte == 0).filter_map(|row| str::from_utf8(row.strip_prefix(b"160000 commit ")?).ok());
    rows.filter_map(|row| Some((row.split_once('\t')?.1.to_owned(), row.get(..40)?.to_owned()))).collect()
}

/// Pathspecs for the files that a checkout writes as they are stored.
pub(super) const UNCONVERTED: [&str; 2] = [":(attr:!ident !working-tree-encoding)", ":(exclude,attr:eol=crlf)"];

pub(super) fn has_attributes(index: &Index) -> bool {
    index.keys().any(|path| file_name(path) == ".gitattributes")
}

/// Equal for two commits that have the same files of attributes.
pub(super) fn attributes(listing: &[u8]) -> [u8; 32] {
    let rows = listing.split(|byte| *byte == 0).filter(|row| row.ends_with(b".gitattributes"));
    fingerprint(&rows.collect::<Vec<_>>())
}

/// For the files that have just been written to `root`. Git's ID says nothing of one that attributes have converted.
/// `unconverted` lists the others, unless there are no attributes. The converted ones are given too.
pub(super) fn seal(listing: &[u8], unconverted: Option<&[u8]>, root: &Path) -> io::Result<(Seal, Vec<String>)> {
    let (listing, mut seal, mut converted) = (String::from_utf8_lossy(listing), Seal::default(), Vec::new());
    let unconverted = unconverted.map(|paths| paths.split(|byte| *byte == 0).collect::<HashSet<_>>());
    for (facts, path) in listing.split('\0').filter_map(|row| row.split_once('\t')) {
        let [_, "blob", id, _] = facts.split_whitespace().collect::<Vec<_>>()[..] else { continue };
        let (file, is_converted) =
            (root.join(path), unconverted.as_ref().is_some_and(|paths| !paths.contains(path.as_bytes())));
        converted.extend(is_converted.then(|| path.to_owned()));
        // No conversion empties a file.
        if is_converted && file.symlink_metadata()?.len() > 0 {
            seal.take_as_it_is(&file)?;
        } else {
            seal.expect(file, Sum::parse(id).ok_or(io::ErrorKind::InvalidData)?);
        }
    }
    Ok((seal, converted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_converted_file_may_differ_from_its_id_and_never_by_being_empty() {
        let (root, listing) =
            (tempfile::tempdir().unwrap(), b"100644 blob ce013625030ba8dba906f756967f9e9ca394464a 6\ta");
        let is_sound = |content: &str, unconverted: &[u8]| {
            std::fs::write(root.path().join("a"), content).unwrap();
            seal(listing, Some(unconverted), root.path()).unwrap().0.check().is_ok()
        };
        assert!(is_sound("hello\n", b"a\0") && is_sound("hello\r\n", b""));
        assert!(!is_sound("hel", b"a\0") && !is_sound("", b""));
    }

    #[test]
    fn malformed_and_huge_commits_are_refused() {
        let (folder, link, file) = ("040000 tree 0   -\t", "120000 blob 0   4\t", "100644 blob 0   9\t");
        assert_eq!(parse(format!("{folder}a\0{file}a/b\0").as_bytes()).unwrap()["a/b"], Entry::File);
        for bad in [format!("{link}a\0{folder}a"), format!("{link}a\0{file}a/b"), format!("{folder}..")] {
            assert!(matches!(parse(bad.as_bytes()), Err(Error::Files(_))), "{bad}");
        }
        assert!(matches!(parse(b"100644 blob 0 9000000000\ta"), Err(Error::TooLarge { .. })));
    }
}
