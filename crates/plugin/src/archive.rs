//! A repository as a gzipped tar file, in which no path and no link leads outside.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use crate::unpack::{self, Rules};

/// For the files before they are compressed.
pub(crate) const MAX_MIB: u64 = 2048;
const MAX_ENTRIES: usize = 1_000_000;
const LEAVES: &str = "this leads out of the repository; keep paths and symlinks inside it";

/// A file on disk, which its maker removes.
pub struct Archive {
    pub(crate) file: PathBuf,
    pub(crate) checksum: String,
    pub(crate) size: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct PackError {
    /// From the repository's root.
    pub path: String,
    pub cause: io::Error,
}

impl Archive {
    /// Writes `paths`, which are below `root` and list each folder before its content, to `file`. It blocks.
    pub fn pack(root: &Path, paths: &[String], file: &Path) -> Result<Self, PackError> {
        let at = |path: &str| {
            let path = path.to_owned();
            move |cause| PackError { path, cause }
        };
        let sink =
            Hashing { inner: BufWriter::new(File::create(file).map_err(at("."))?), hash: Sha256::new(), size: 0 };
        let (mut builder, mut room) = (Builder::new(GzEncoder::new(sink, Compression::fast())), MAX_MIB << 20);
        for path in paths {
            append(&mut builder, root, Path::new(path), &mut room).map_err(at(path))?;
        }
        let mut sink = builder.into_inner().and_then(GzEncoder::finish).map_err(at("."))?;
        sink.flush().map_err(at("."))?;
        Ok(Self { file: file.to_owned(), checksum: hex(sink.hash), size: sink.size })
    }
}

fn append(builder: &mut Builder<impl Write>, root: &Path, path: &Path, room: &mut u64) -> io::Result<()> {
    let (on_disk, mut header) = (root.join(path), Header::new_gnu());
    let metadata = on_disk.symlink_metadata()?;
    header.set_size(0);
    // Git knows no more of a mode than whether a file may be run.
    header.set_mode(if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 });
    if metadata.is_symlink() {
        header.set_entry_type(EntryType::Symlink);
        builder.append_link(&mut header, path, link_target(path, &fs::read_link(on_disk)?)?)
    } else if metadata.is_dir() {
        header.set_entry_type(EntryType::Directory);
        builder.append_data(&mut header, path, io::empty())
    } else {
        spend(room, metadata.len())?;
        header.set_size(metadata.len());
        builder.append_data(&mut header, path, File::open(on_disk)?.take(metadata.len()))
    }
}

/// Unpacks into an empty folder. It blocks.
pub(crate) fn unpack(archive: impl Read, root: &Path, keep_modes: bool) -> io::Result<()> {
    let mode = if keep_modes { |mode| mode & 0o777 } else { |_| 0o644 };
    let rules = Rules { max_mib: MAX_MIB, max_entries: MAX_ENTRIES, strip_top: false, mode, link: link_target };
    unpack::unpack(archive, root, rules).map(drop)
}

fn spend(room: &mut u64, bytes: u64) -> io::Result<()> {
    let full = || io::Error::other(format!("with this file the repository passes the limit of {MAX_MIB} MiB"));
    *room = room.checked_sub(bytes).ok_or_else(full)?;
    Ok(())
}

/// The path with `.` and `..` worked out, unless it is absolute or climbs above its start.
pub(crate) fn inside(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut so_far, part| match part {
        Component::CurDir => Some(so_far),
        Component::ParentDir => so_far.pop().then_some(so_far),
        Component::Normal(name) => Some(so_far.join(name)),
        Component::RootDir | Component::Prefix(_) => None,
    })
}

/// The target rewritten to climb first, through real folders, and then only descend. No chain of such links leaves.
fn link_target(link: &Path, target: &Path) -> io::Result<PathBuf> {
    let folder = link.parent().unwrap_or(link);
    let goal = inside(&folder.join(target)).ok_or_else(|| io::Error::other(LEAVES))?;
    let shared = folder.components().zip(goal.components()).take_while(|(ours, theirs)| ours == theirs).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let path: PathBuf = up.chain(goal.components().skip(shared)).collect();
    Ok(if path.as_os_str().is_empty() { ".".into() } else { path })
}

pub(crate) fn hex(hash: Sha256) -> String {
    hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

struct Hashing<W> {
    inner: W,
    hash: Sha256,
    size: u64,
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hash.update(&bytes[..written]);
        self.size += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Unpacks entries of the form `path`, or `path -> target`, with their names written unchecked.
    fn unpacked(entries: &[&str]) -> Result<(), String> {
        let mut builder = Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for entry in entries {
            let (path, target) = entry.split_once(" -> ").unwrap_or((entry, ""));
            let mut header = Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(if target.is_empty() { EntryType::Regular } else { EntryType::Symlink });
            header.set_size(0);
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        let (bytes, folder) = (builder.into_inner().unwrap().finish().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir(folder.path().join("root")).unwrap();
        let result = unpack(&bytes[..], &folder.path().join("root"), false);
        assert!(fs::read_dir(folder.path()).unwrap().all(|entry| entry.unwrap().file_name() == "root"));
        result.map_err(|error| error.to_string())
    }

    #[test]
    fn no_path_or_link_leaves() {
        assert_eq!(unpacked(&["a/b", "a/c -> ../a/b", "dangling -> nothing"]), Ok(()));
        assert_eq!(unpacked(&["a/../../b"]), Err(r#""a/../../b" leads out of the archive"#.to_owned()));
        assert_eq!(unpacked(&["a/b -> ../../c"]), Err(format!("a/b: {LEAVES}")));
        assert_eq!(unpacked(&["a -> /nowhere"]), Err(format!("a: {LEAVES}")));
        assert!(unpacked(&["a/b -> ..", "a/b/c -> ../.."]).unwrap_err().contains("twice"));
    }

    #[test]
    fn a_target_never_climbs_after_it_has_descended() {
        for (link, target, expected) in [("a/b", "up/../c", "c"), ("a/b", "../c/./d", "../c/d"), ("a/b", "../a", ".")] {
            assert_eq!(link_target(Path::new(link), Path::new(target)).unwrap(), Path::new(expected));
        }
    }
}
