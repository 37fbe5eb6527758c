//! A chart's or an artifact's archive as a checkout, in which no link leads outside.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use wharf_plugin::unpack::{Kind, Rules};

use crate::checkout::Checkout;
use crate::scratch::Area;
use crate::tree::{Entry, Index, Tree};
use crate::url::Remote;
use crate::{Error, blocking};

const MAX_MIB: u64 = 1024;
const MAX_ENTRIES: usize = 100_000;
/// The name under which a chart is also kept packed, beside its files.
pub(crate) const PACKED: &str = "chart.tgz";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    AsItIs,
    /// Everything is in one folder, which becomes the root.
    Chart,
}

pub(crate) async fn unpack(
    archive: Vec<u8>,
    layout: Layout,
    remote: &Remote,
    area: &Arc<Area>,
) -> Result<Arc<Checkout>, Error> {
    let (folder, remote) = (area.scratch().await?, remote.clone());
    blocking(move || {
        let root = folder.path().join("files");
        fs::create_dir(&root).map_err(Error::cache)?;
        let tree = extract(&archive, layout, &root).map_err(|error| match error.raw_os_error() {
            Some(_) => Error::cache(error),
            None => remote.failure(format!("its archive cannot be used: {error}")),
        })?;
        let mut tree = tree.sealed_as_it_is().map_err(Error::cache)?;
        if layout == Layout::Chart {
            tree.seal_mut().write(folder.path().join(PACKED), &archive)?;
        }
        Ok(Arc::new(Checkout::new(tree, Some(folder))))
    })
    .await
}

fn extract(bytes: &[u8], layout: Layout, root: &Path) -> io::Result<Tree> {
    let rules = Rules {
        max_mib: MAX_MIB,
        max_entries: MAX_ENTRIES,
        strip_top: layout == Layout::Chart,
        mode: |mode| if mode & 0o100 == 0 { 0o644 } else { 0o755 },
        link: |_, target| Ok(target.to_owned()),
    };
    let entry = |kind| match kind {
        Kind::File => Entry::File,
        Kind::Folder => Entry::Folder,
        Kind::Link => Entry::Link,
    };
    let made = wharf_plugin::unpack::unpack(bytes, root, rules)?;
    let tree =
        Tree::of_commit(root.to_owned(), made.into_iter().map(|(path, kind)| (path, entry(kind))).collect::<Index>());
    let links: Vec<_> = tree.listed().filter(|(_, it)| **it == Entry::Link).map(|(path, _)| path).collect();
    links.iter().try_for_each(|link| tree.resolve(link).map(drop)).map_err(|it| io::Error::other(it.to_string()))?;
    // An empty render would prune everything.
    if tree.children("").is_ok_and(|children| children.is_empty()) {
        return Err(io::Error::other("it is empty"));
    }
    Ok(tree)
}

#[cfg(test)]
mod tests {
    use tar::EntryType;

    use super::*;

    /// Each entry is a file's name, or `name -> target`, or `name => target` for a hard link.
    fn archive(entries: &[&str]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for entry in entries {
            let (mut header, words) = (tar::Header::new_old(), entry.split(' ').collect::<Vec<_>>());
            header.as_old_mut().name[..words[0].len()].copy_from_slice(words[0].as_bytes());
            if let [_, arrow, target] = words[..] {
                header.set_entry_type(if arrow == "->" { EntryType::Symlink } else { EntryType::Link });
                header.set_link_name_literal(target).unwrap();
            }
            let content = if words.len() == 1 { entry.as_bytes() } else { &[] };
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn a_chart_loses_its_top_folder_and_keeps_its_links() {
        let root = tempfile::tempdir().unwrap();
        let bytes = archive(&["./web/files/a", "web/soft -> files/a", "web/hard => web/files/a"]);
        let tree = extract(&bytes, Layout::Chart, root.path()).unwrap();
        for path in ["files/a", "soft", "hard"] {
            assert_eq!(tree.read(path).unwrap(), b"./web/files/a");
        }
    }

    #[test]
    fn nothing_leads_out_and_nothing_is_taken_in_part() {
        let folder = tempfile::tempdir().unwrap();
        for (bytes, cause) in [
            (archive(&["../a"]), "leads out"),
            (archive(&["a -> ../b"]), "leads out"),
            (archive(&["a => ../b"]), "leads out"),
            (archive(&["here -> .", "a -> here/.."]), "leads out"),
            (archive(&["a -> ..", "a/b"]), "twice"),
            (archive(&["a -> ../b", "a"]), "twice"),
            (archive(&["long-name"])[..515].to_vec(), "cut short"),
            (archive(&[]), "empty"),
        ] {
            let root = tempfile::tempdir_in(&folder).unwrap();
            let error = extract(&bytes, Layout::AsItIs, root.path()).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
