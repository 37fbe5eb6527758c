//! Notices files that have changed in the cache. An emptied manifest would render as nothing, and that would prune.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use crate::{Error, lock};

/// The ID that Git gives to a content, so that a commit's own listing vouches for its checkout.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Sum([u8; 20]);

impl Sum {
    pub fn parse(hex: &str) -> Option<Self> {
        let mut sum = [0; 20];
        for (at, byte) in sum.iter_mut().enumerate() {
            *byte = u8::from_str_radix(hex.get(2 * at..2 * at + 2)?, 16).ok()?;
        }
        Some(Self(sum))
    }

    pub fn of(content: &[u8]) -> Self {
        let mut context = Self::start(content.len() as u64);
        context.update(content);
        Self::finish(context)
    }

    /// A link's content is its target.
    pub fn on_disk(path: &Path) -> io::Result<Self> {
        let facts = path.symlink_metadata()?;
        if facts.is_symlink() {
            return Ok(Self::of(fs::read_link(path)?.as_os_str().as_bytes()));
        }
        let (mut file, mut context, mut piece) = (File::open(path)?, Self::start(facts.len()), vec![0; 64 << 10]);
        while let size @ 1.. = file.read(&mut piece)? {
            context.update(&piece[..size]);
        }
        Ok(Self::finish(context))
    }

    fn start(size: u64) -> Context {
        let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        context.update(format!("blob {size}\0").as_bytes());
        context
    }

    fn finish(context: Context) -> Self {
        Self(context.finish().as_ref().try_into().unwrap_or_default())
    }
}

/// A file's time of change when it was last found to match, which spares reading it again.
type Matched = Mutex<Option<(i64, i64)>>;

/// What some files must hold. Once one of them is found to differ, the seal stays broken.
#[derive(Default)]
pub(crate) struct Seal {
    files: BTreeMap<PathBuf, (Sum, Matched)>,
    is_broken: AtomicBool,
}

impl Clone for Seal {
    fn clone(&self) -> Self {
        let files = self.files.iter().map(|(path, (sum, _))| (path.clone(), (*sum, Mutex::default())));
        Self { files: files.collect(), is_broken: self.is_broken().into() }
    }
}

impl Seal {
    pub fn expect(&mut self, path: PathBuf, sum: Sum) {
        self.files.insert(path, (sum, Mutex::default()));
    }

    /// For a file that another program has just written.
    pub fn take_as_it_is(&mut self, path: &Path) -> io::Result<()> {
        Sum::on_disk(path).map(|sum| self.expect(path.to_owned(), sum))
    }

    pub fn write(&mut self, path: PathBuf, content: &[u8]) -> Result<(), Error> {
        fs::write(&path, content).map(|()| self.expect(path, Sum::of(content))).map_err(Error::cache)
    }

    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.files.remove(path);
        fs::remove_file(path)
    }

    pub fn absorb(&mut self, other: Self) {
        self.files.extend(other.files);
    }

    pub fn sum(&self, path: &Path) -> Option<Sum> {
        self.files.get(path).map(|(sum, _)| *sum)
    }

    /// For what has been read from the file.
    pub fn confirm(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let matches = self.sum(path).is_none_or(|sum| sum == Sum::of(content));
        self.is_broken.fetch_or(!matches, Ordering::Relaxed);
        if matches { Ok(()) } else { Err(io::Error::other("it has changed in the cache")) }
    }

    /// For a file that could not be read.
    pub fn miss(&self, path: &Path) {
        self.is_broken.fetch_or(self.sum(path).is_some(), Ordering::Relaxed);
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken.load(Ordering::Relaxed)
    }

    /// Looks at every file, for when another program has read them.
    pub fn check(&self) -> Result<(), Error> {
        let is_whole = |(path, (sum, matched)): (&PathBuf, &(Sum, Matched))| {
            let Ok(changed) = path.symlink_metadata().map(|it| Some((it.ctime(), it.ctime_nsec()))) else {
                return false;
            };
            let mut matched = lock(matched);
            if *matched != changed {
                *matched = changed.filter(|_| Sum::on_disk(path).is_ok_and(|found| found == *sum));
            }
            matched.is_some()
        };
        if !self.is_broken() && self.files.iter().all(is_whole) {
            return Ok(());
        }
        self.is_broken.store(true, Ordering::Relaxed);
        Err(Error::Cache("files changed or vanished while they were in use".to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_gits_id_of_the_content() {
        assert!(Sum::parse("ce013625030ba8dba906f756967f9e9ca394464a") == Some(Sum::of(b"hello\n")));
    }

    #[test]
    fn a_copy_that_changes_breaks_the_seal_for_good() {
        let (folder, mut seal) = (tempfile::tempdir().unwrap(), Seal::default());
        let file = folder.path().join("a.yaml");
        seal.write(file.clone(), b"abc").unwrap();
        for content in ["abd", "abc"] {
            fs::write(&file, content).unwrap();
            assert!(matches!(seal.check(), Err(Error::Cache(_))));
        }
    }
}
