//! Unpacks a tar archive, compressed or not, so that nothing is written outside its folder.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

const MAX_HEADER_KIB: u64 = 256;
/// What Linux takes.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Link,
}

/// How to unpack.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Once decompressed.
    pub max_mib: u64,
    pub max_entries: usize,
    /// Everything is in one folder, which becomes the root.
    pub strip_top: bool,
    /// From a file's mode in the archive to that on disk.
    pub mode: fn(u32) -> u32,
    /// From a link's path and target to the target on disk. Where a link may point is the caller's to judge.
    pub link: fn(&Path, &Path) -> io::Result<PathBuf>,
}

/// Fills an empty folder, and lists what it made. Only an error of the disk has an OS error's code. It blocks.
pub fn unpack(archive: impl Read, root: &Path, rules: Rules) -> io::Result<BTreeMap<String, Kind>> {
    let mut bytes = BufReader::new(archive);
    let is_gzip = bytes.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let plain: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let too_large = || io::Error::other(format!("it holds more than the limit of {} MiB", rules.max_mib));
    let (allowance, most) = (Cell::new(MAX_HEADER_KIB << 10), rules.max_mib << 20);
    let mut archive = tar::Archive::new(Rationed { plain: plain.take(most), allowance: &allowance });
    let mut writer = Writer { root, rules, index: BTreeMap::new() };
    let written = archive.entries()?.try_for_each(|entry| {
        let mut entry = entry?;
        if entry.raw_file_position().saturating_add(entry.size()) > most {
            return Err(too_large());
        }
        allowance.set(entry.size());
        writer.add(&mut entry).and_then(|()| io::copy(&mut entry, &mut io::sink()))?;
        allowance.set(MAX_HEADER_KIB << 10);
        Ok(())
    });
    let mut rest = archive.into_inner().plain;
    // The checksum comes last.
    let written = written.and_then(|()| io::copy(&mut rest, &mut io::sink()));
    if rest.limit() == 0 { Err(too_large()) } else { written.map(|_| writer.index) }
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
        let too_long = || io::Error::other(format!("a header in it is longer than the limit of {MAX_HEADER_KIB} KiB"));
        self.allowance.set(left.ok_or_else(too_long)?);
        Ok(count)
    }
}

struct Writer<'a> {
    root: &'a Path,
    rules: Rules,
    index: BTreeMap<String, Kind>,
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
                self.list(&path, Kind::File)?;
                let mode = (self.rules.mode)(entry.header().mode().unwrap_or(0o644));
                let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(target)?;
                let is_whole = io::copy(entry, &mut file)? == entry.size();
                if is_whole { Ok(()) } else { Err(refuse(&path, "is cut short")) }
            }
            EntryType::Symlink if link.is_empty() || link.len() >= MAX_PATH_BYTES => {
                Err(refuse(&path, "is a link with no usable target"))
            }
            EntryType::Symlink => {
                self.list(&path, Kind::Link)?;
                let goal = (self.rules.link)(Path::new(&path), Path::new(&*String::from_utf8_lossy(&link)));
                symlink(goal.map_err(|cause| io::Error::other(format!("{path}: {cause}")))?, target)
            }
            EntryType::Link => {
                let original = self.place(&link)?;
                if self.index.get(&original) != Some(&Kind::File) || self.index.contains_key(&path) {
                    return Err(refuse(&path, "is a hard link to no file before it"));
                }
                self.list(&path, Kind::File)?;
                fs::hard_link(self.root.join(original), target)
            }
            _ => Err(refuse(&path, "is neither a file, a folder nor a link")),
        }
    }

    fn place(&self, name: &[u8]) -> io::Result<String> {
        let name = str::from_utf8(name).map_err(|_| refuse(&String::from_utf8_lossy(name), "is not UTF-8"))?;
        let parts = name.split('/').filter(|part| !matches!(*part, "" | "."));
        if name.starts_with('/') || parts.clone().any(|part| part == "..") {
            return Err(refuse(name, "leads out of the archive"));
        }
        if self.root.as_os_str().len() + name.len() + 1 >= MAX_PATH_BYTES || parts.clone().any(|part| part.len() > 255)
        {
            return Err(refuse(&format!("{name:.100}"), "is too long a name for a file"));
        }
        Ok(parts.skip(self.rules.strip_top.into()).collect::<Vec<_>>().join("/"))
    }

    fn folder(&mut self, path: &str) -> io::Result<()> {
        if self.index.get(path) == Some(&Kind::Folder) {
            return Ok(());
        }
        self.list(path, Kind::Folder)?;
        fs::create_dir(self.root.join(path))
    }

    /// Only a file may replace a file, so nothing is ever written through a link.
    fn list(&mut self, path: &str, entry: Kind) -> io::Result<()> {
        let most = self.rules.max_entries;
        match self.index.insert(path.to_owned(), entry) {
            _ if self.index.len() > most => {
                Err(io::Error::other(format!("it has more than the limit of {most} files")))
            }
            Some(before) if before != Kind::File || entry != Kind::File => Err(refuse(path, "is in it twice")),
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

    const RULES: Rules =
        Rules { max_mib: 1, max_entries: 3, strip_top: false, mode: |_| 0o644, link: |_, to| Ok(to.to_owned()) };

    /// Each entry is a name and a size. Gives the error, and how many bytes were written.
    fn refusal(entries: &[(&str, u64)]) -> (String, u64) {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, size) in entries {
            let mut header = tar::Header::new_gnu();
            header.set_size(*size);
            builder.append_data(&mut header, name, io::repeat(0).take(*size)).unwrap();
        }
        let root = tempfile::tempdir().unwrap();
        let error = unpack(&builder.into_inner().unwrap()[..], root.path(), RULES).unwrap_err();
        let files = fs::read_dir(&root).unwrap().map(|file| file.unwrap().metadata().unwrap());
        (error.to_string(), files.filter(fs::Metadata::is_file).map(|file| file.len()).sum())
    }

    #[test]
    fn each_limit_is_named_and_nothing_is_written_past_it() {
        let too_large = "it holds more than the limit of 1 MiB".to_owned();
        assert_eq!(refusal(&[("a", 600_000), ("b", 600_000)]), (too_large, 600_000));
        assert_eq!(refusal(&[("a", 1), ("b/c/d", 1)]), ("it has more than the limit of 3 files".to_owned(), 1));
        assert!(refusal(&[(&"a".repeat(300_000), 1)]).0.contains("the limit of 256 KiB"));
        assert!(refusal(&[(&"a".repeat(300), 1)]).0.contains("too long a name"));
    }
}
