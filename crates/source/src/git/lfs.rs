//! Git LFS: which files are pointers, and putting the content in their place.
//!
//! No filter runs and no `.lfsconfig` is read, so a repository has no say in which server is asked.

use std::fs;
use std::path::{Path, PathBuf};

use super::index::MAX_CHECKOUT_MIB;
use crate::Error;
use crate::seal::Seal;
use crate::tree::{Entry, LFS_POINTER, Tree};

const MAX_POINTER_BYTES: u64 = 1024;

pub(super) struct Pointer {
    file: PathBuf,
    id: String,
}

pub(super) fn pointers(tree: &Tree) -> Result<Vec<Pointer>, Error> {
    let (mut pointers, mut bytes) = (Vec::new(), 0_u64);
    for file in tree.listed().filter(|(_, entry)| **entry == Entry::File).map(|(path, _)| tree.root().join(path)) {
        if fs::metadata(&file).map_err(Error::cache)?.len() < MAX_POINTER_BYTES
            && let Some((id, size)) = parse(&fs::read(&file).map_err(Error::cache)?)
        {
            bytes = bytes.saturating_add(size);
            pointers.push(Pointer { file, id });
        }
    }
    if bytes > MAX_CHECKOUT_MIB << 20 {
        return Err(Error::TooLarge { what: "what the repository has in Git LFS".to_owned(), mib: MAX_CHECKOUT_MIB });
    }
    Ok(pointers)
}

fn parse(content: &[u8]) -> Option<(String, u64)> {
    let text = str::from_utf8(content.strip_prefix(LFS_POINTER)?).ok()?;
    let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
    let id = field("oid ").filter(|id| crate::digest::is_digest(id))?.strip_prefix("sha256:")?;
    Some((id.to_owned(), field("size ")?.parse().ok()?))
}

/// `repository` is where `git lfs fetch` has run.
pub(super) fn replace(pointers: &[Pointer], repository: &Path, seal: &mut Seal) -> Result<(), Error> {
    for Pointer { file, id } in pointers {
        let object = repository.join("lfs/objects").join(&id[..2]).join(&id[2..4]).join(id);
        // An earlier fetch may have left it there, and it has not been checked since.
        let (mut content, mut copy) =
            fs::File::open(object).and_then(|it| Ok((it, fs::File::create(file)?))).map_err(Error::cache)?;
        if crate::digest::copy(&mut content, &mut copy).map_err(Error::cache)?.strip_prefix("sha256:") != Some(id) {
            return Err(Error::Cache("a file from Git LFS has changed".to_owned()));
        }
        seal.take_as_it_is(file).map_err(Error::cache)?;
    }
    Ok(())
}
