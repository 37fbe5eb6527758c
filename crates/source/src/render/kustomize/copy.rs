//! Writes the private copy that kustomize works on, with encrypted files opened.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::Error;
use crate::render::chart::Replica;
use crate::render::{Workshop, fail_on, sops};
use crate::seal::Seal;
use crate::tree::Tree;

const MAX_MIB: usize = 512;

pub(in crate::render) enum Content {
    Folder,
    /// To a path in the copy.
    Link(String),
    File(Arc<Tree>, String),
    Bytes(Arc<[u8]>),
    /// A folder with all that it holds.
    Chart(Arc<Tree>, String),
}

/// The seal is to be checked after the build.
pub(in crate::render) async fn write(
    contents: BTreeMap<String, Content>,
    root: &Path,
    workshop: &Workshop<'_>,
) -> Result<Seal, Error> {
    // With no key, a file may be meant to stay encrypted, for a Pod that opens it.
    let (folder, has_keys) = (root.to_owned(), !workshop.recipe.age_keys.is_empty());
    let Written { mut seal, encrypted } = workshop.compute(move || write_plain(contents, &folder, has_keys)).await?;
    for (path, bytes) in encrypted {
        seal.write(root.join(&path), &sops::open(&path, bytes, workshop).await?)?;
    }
    Ok(seal)
}

#[derive(Default)]
struct Written {
    seal: Seal,
    /// Left to be written.
    encrypted: Vec<(String, Vec<u8>)>,
}

fn write_plain(contents: BTreeMap<String, Content>, root: &Path, has_keys: bool) -> Result<Written, Error> {
    let (mut written, mut problems, mut size) = (Written::default(), Vec::new(), 0);
    for (path, content) in contents {
        let target = root.join(&path);
        fs::create_dir_all(target.parent().unwrap_or(root)).map_err(Error::cache)?;
        let bytes = match content {
            Content::File(tree, file) => tree.read(&file),
            Content::Bytes(bytes) => Ok(bytes.to_vec()),
            Content::Folder => {
                fs::create_dir_all(target).map_err(Error::cache)?;
                continue;
            }
            // A chart that holds the link has put its content there.
            Content::Link(_) if target.exists() => continue,
            Content::Link(real) => {
                std::os::unix::fs::symlink(root.join(real), target).map_err(Error::cache)?;
                continue;
            }
            Content::Chart(tree, folder) => {
                let mut chart = Replica::new(root.join(path.strip_suffix(&folder).unwrap_or(&path)));
                chart.add(&tree, &folder)?;
                written.seal.absorb(chart.seal);
                continue;
            }
        };
        size += bytes.as_ref().map_or(0, Vec::len);
        match bytes {
            _ if size > MAX_MIB << 20 => {
                return Err(Error::TooLarge { what: "what the kustomization reads".to_owned(), mib: MAX_MIB as u64 });
            }
            Ok(bytes) if has_keys && sops::Format::of(&path, &bytes).is_some() => written.encrypted.push((path, bytes)),
            Ok(bytes) => written.seal.write(target, &bytes)?,
            Err(problem) => problems.push(problem),
        }
    }
    fail_on(problems).map(|()| written)
}
