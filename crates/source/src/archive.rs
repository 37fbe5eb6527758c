//! Unpacks a tar archive, compressed or not, so that nothing in it can lead out of its folder.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use tar::EntryType;

use crate::checkout::Checkout;
use crate::scratch::Area;
use crate::tree::{Entry, Index, Tree, normalise};
use crate::url::Remote;
use crate::{Error, blocking};

const MAX_MIB: u64 = 1024;
const MAX_HEADER_BYTES: u64 = 256 << 10;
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
        if layout == Layout::Chart {
            fs::write(folder.path().join(PACKED), &archive).map_err(Error::cache)?;
        }
        let tree = extract(&archive, layout, &root).map_err(|error| match error.raw_os_error() {
            Some(_) => Error::cache(error),
            None => remote.failure(format!("its archive cannot be used: {error}")),
        })?;
        Ok(Arc::new(Checkout::new(tree, Some(folder))))
    })
    .await
}

fn extract(bytes: &[u8], layout: Layout, root: &Path) -> io::Result<Tree> {
    let plain: Box<dyn Read> =
        if bytes.starts_with(&[0x1f, 0x8b]) { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed { plain: plain.take(MAX_MIB << 20), allowance: &allowance });
    let mut writer = Writer { root, layout, index: Index::new() };
    let written = archive.entries()?.try_for_each(|entry| {
        let mut entry = entry?;
        allowance.set(entry.size());
        writer.add(&mut entry).and_then(|()| io::copy(&mut entry, &mut io::sink()))?;
        allowance.set(MAX_HEADER_BYTES);
        Ok::<_, io::Error>(())
    });
    let mut rest = archive.into_inner().plain;
    // The checksum comes last.
    let written = written.and_then(|()| io::copy(&mut rest, &mut io::sink()));
    if rest.limit() == 0 {
        return Err(io::Error::other(format!("it holds more than {MAX_MIB} MiB")));
    }
    written?;
    let links: Vec<_> =
        writer.index.iter().filter(|(_, it)| **it == Entry::Link).map(|(path, _)| path.clone()).collect();
    let tree = Tree::of_commit(root.to_owned(), writer.index);
    links.iter().try_for_each(|link| tree.resolve(link).map(drop)).map_err(|it| io::Error::other(it.to_string()))?;
    // An empty render would prune everything.
    if tree.children("").is_ok_and(|children| children.is_empty()) {
        return Err(io::Error::other("it is empty"));
    }
    Ok(tree)
}

/// The tar crate reads a long name or an extended header into memory, whatever its size.
struct Rationed<'a, R> {
    plain: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.plain.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a name or header in it is too long"))?);
        Ok(count)
    }
}

struct Writer<'a> {
    root: &'a Path,
    layout: Layout,
    index: Index,
}

impl Writer<'_> {
    fn add(&mut self, entry: &mut tar::Entry<'_, impl Read>) -> io::Result<()> {
        let kind = entry.header().entry_type();
        if kind == EntryType::XGlobalHeader {
            return Ok(());
        }
        let path = self.place(&entry.path_bytes())?;
        if path.is_empty() {
            return Ok(());
        }
        for (at, _) in path.match_indices('/') {
            self.folder(&path[..at])?;
        }
        let (target, link) = (self.root.join(&path), entry.link_name_bytes().unwrap_or_default().into_owned());
        match kind {
            EntryType::Directory => self.folder(&path),
            EntryType::Regular | EntryType::Continuous => {
                self.list(&path, Entry::File)?;
                let mode = if entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0) { 0o755 } else { 0o644 };
                let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(target)?;
                let is_whole = io::copy(entry, &mut file)? == entry.size();
                if is_whole { Ok(()) } else { Err(refuse(&path, "is cut short")) }
            }
            EntryType::Symlink => {
                self.list(&path, Entry::Link)?;
                symlink(&*String::from_utf8_lossy(&link), target)
            }
            EntryType::Link => {
                let original = self.place(&link)?;
                if self.index.get(&original) != Some(&Entry::File) || self.index.contains_key(&path) {
                    return Err(refuse(&path, "is a hard link to no file before it"));
                }
                self.list(&path, Entry::File)?;
                fs::hard_link(self.root.join(original), target)
            }
            _ => Err(refuse(&path, "is neither a file, a folder nor a link")),
        }
    }

    fn place(&self, name: &[u8]) -> io::Result<String> {
        let name = str::from_utf8(name).map_err(|_| refuse(&String::from_utf8_lossy(name), "is not UTF-8"))?;
        let climbs = name.starts_with('/') || name.split('/').any(|part| part == "..");
        let path = normalise(name).filter(|_| !climbs).ok_or_else(|| refuse(name, "leads out of the archive"))?;
        Ok(match self.layout {
            Layout::AsItIs => path,
            Layout::Chart => path.split_once('/').unwrap_or_default().1.to_owned(),
        })
    }

    fn folder(&mut self, path: &str) -> io::Result<()> {
        if self.index.get(path) == Some(&Entry::Folder) {
            return Ok(());
        }
        self.list(path, Entry::Folder)?;
        fs::create_dir(self.root.join(path))
    }

    /// Only a file may replace a file, so nothing is ever written through a link.
    fn list(&mut self, path: &str, entry: Entry) -> io::Result<()> {
        match self.index.insert(path.to_owned(), entry) {
            _ if self.index.len() > MAX_ENTRIES => Err(io::Error::other(format!("it has over {MAX_ENTRIES} files"))),
            Some(before) if before != Entry::File || entry != Entry::File => Err(refuse(path, "is in it twice")),
            _ => Ok(()),
        }
    }
}

fn refuse(path: &str, why: &str) -> io::Error {
    io::Error::other(format!("{path:?} {why}"))
}

#[cfg(test)]
mod tests {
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
