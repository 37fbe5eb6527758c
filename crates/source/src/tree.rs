//! The files of a repository, by paths that cannot leave it.
//!
//! For a checkout, what exists is taken from git's own listing and never from the disk. A file that vanishes from the
//! cache is then an error when it is read, rather than a file that the commit seems not to have. So is one
//! whose content has changed.
//!
//! A render sees its files only through a [`Tree`], which can therefore note all that the render rests on.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use unicode_normalization::UnicodeNormalization;

use crate::seal::Seal;
use crate::trail::{Depth, Steps};
use crate::{Problem, lock};

const MAX_LINKS: usize = 40;
pub const MAX_FILE_MIB: u64 = 64;
pub(crate) const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Entry {
    File,
    Folder,
    Link,
    /// One whose files are not here.
    Submodule,
}

/// Paths from the root, with no `.`, `..` or empty part.
pub(crate) type Index = BTreeMap<String, Entry>;

#[derive(Clone)]
pub(crate) struct Tree {
    root: PathBuf,
    listing: Listing,
    /// Why a submodule could not be fetched, by its path.
    gaps: Arc<BTreeMap<String, String>>,
    was_found_wanting: Arc<AtomicBool>,
    pub seal: Arc<Seal>,
    steps: Option<Arc<Mutex<Steps>>>,
}

#[derive(Clone)]
enum Listing {
    Commit(Arc<Index>),
    WorkingCopy { submodules: Vec<String> },
}

impl Tree {
    pub fn of_commit(root: PathBuf, index: impl Into<Arc<Index>>) -> Self {
        Self::new(root, Listing::Commit(index.into()))
    }

    fn new(root: PathBuf, listing: Listing) -> Self {
        let (gaps, was_found_wanting, seal) = Default::default();
        Self { root, listing, gaps, was_found_wanting, seal, steps: None }
    }

    /// The same files, which note what is asked of them.
    pub fn traced(&self) -> Arc<Self> {
        let steps = matches!(self.listing, Listing::Commit(_)).then(Arc::default);
        Arc::new(Self { steps, ..self.clone() })
    }

    /// The same files, of which only those in the index exist.
    pub fn narrowed(&self, index: Index) -> Self {
        Self { listing: Listing::Commit(Arc::new(index)), steps: None, ..self.clone() }
    }

    /// What has been asked so far.
    pub fn steps(&self) -> Option<Steps> {
        self.steps.as_ref().map(|steps| lock(steps).clone())
    }

    /// For a file that another program has looked for, and read if it is there.
    pub fn retrace(&self, path: &str) -> Result<(), Problem> {
        if let Some((real, Entry::File)) = self.resolve(path)? {
            self.note(&real, Depth::Content);
        }
        Ok(())
    }

    fn note(&self, path: &str, depth: Depth) {
        if let Some(mut steps) = self.steps.as_deref().map(lock)
            && steps.get(path).is_none_or(|known| *known < depth)
        {
            steps.insert(path.to_owned(), depth);
        }
    }

    pub fn with_seal(self, seal: Seal) -> Self {
        Self { seal: Arc::new(seal), ..self }
    }

    /// For while the files are being written.
    pub fn seal_mut(&mut self) -> &mut Seal {
        Arc::make_mut(&mut self.seal)
    }

    /// For files that nothing else vouches for, and that have just been written.
    pub fn sealed_as_it_is(mut self) -> io::Result<Self> {
        let files = self.listed().filter(|(_, entry)| matches!(entry, Entry::File | Entry::Link));
        let files: Vec<PathBuf> = files.map(|(path, _)| self.root.join(path)).collect();
        files.iter().try_for_each(|file| self.seal_mut().take_as_it_is(file)).map(|()| self)
    }

    pub fn with_gaps(self, gaps: BTreeMap<String, String>) -> Self {
        Self { gaps: Arc::new(gaps), ..self }
    }

    pub fn of_working_copy(root: &Path) -> Result<Self, Problem> {
        let root = root.canonicalize().map_err(|error| unreadable(&root.display().to_string(), &error))?;
        let modules = fs::read_to_string(root.join(".gitmodules")).unwrap_or_default();
        let paths = modules.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "path");
        let paths = paths.map(|(_, path)| path.trim().to_owned());
        let submodules = paths.filter(|path| !root.join(path).join(".git").exists()).collect();
        Ok(Self::new(root, Listing::WorkingCopy { submodules }))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// All that a commit has, each folder before what is in it.
    pub fn listed(&self) -> impl Iterator<Item = (&String, &Entry)> {
        match &self.listing {
            Listing::Commit(index) => Some(&**index),
            Listing::WorkingCopy { .. } => None,
        }
        .into_iter()
        .flatten()
    }

    /// The error for a render that needs an [`Entry::Submodule`].
    pub fn submodule(&self, path: &str) -> Problem {
        let Some(cause) = self.gaps.get(path) else {
            let message = "this is a Git submodule that is not checked out; give it a url in .gitmodules, and in a \
                working copy run git submodule update --init";
            return Problem::new(path, message);
        };
        self.was_found_wanting.store(true, Ordering::Relaxed);
        Problem::new(path, format!("this is a Git submodule: {cause}"))
    }

    /// Whether a render has needed a submodule that could not be fetched, so that another try is due.
    pub fn was_found_wanting(&self) -> bool {
        self.was_found_wanting.load(Ordering::Relaxed)
    }

    /// What is at a path whose folders are all real.
    pub fn entry(&self, path: &str) -> Option<Entry> {
        self.note(path, Depth::Kind);
        match &self.listing {
            _ if path.is_empty() => Some(Entry::Folder),
            Listing::Commit(index) => index.get(path).copied(),
            Listing::WorkingCopy { .. } if file_name(path) == ".git" => None,
            Listing::WorkingCopy { submodules } => match self.root.join(path).symlink_metadata().ok()?.file_type() {
                kind if kind.is_dir() && submodules.iter().any(|it| it == path) => Some(Entry::Submodule),
                kind if kind.is_dir() => Some(Entry::Folder),
                kind if kind.is_symlink() => Some(Entry::Link),
                kind => kind.is_file().then_some(Entry::File),
            },
        }
    }

    /// The paths directly in a real folder, in order.
    pub fn children(&self, folder: &str) -> Result<Vec<(String, Entry)>, Problem> {
        self.note(folder, Depth::Content);
        let prefix = join(folder, "");
        if let Listing::Commit(index) = &self.listing {
            return Ok(directly_in(index, &prefix));
        }
        let mut children = Index::new();
        for child in fs::read_dir(self.root.join(folder)).map_err(|error| unreadable(folder, &error))? {
            let child = child.map_err(|error| unreadable(folder, &error))?;
            let path = join(folder, &child.file_name().to_string_lossy());
            // Listing succeeds without the right to look at the files, which must not make them seem absent.
            self.root.join(&path).symlink_metadata().map_err(|error| unreadable(&path, &error))?;
            children.extend(self.entry(&path).map(|entry| (path, entry)));
        }
        Ok(children.into_iter().collect())
    }

    /// Follows links as the kernel would, to a real file or folder, or to `None` if there is nothing.
    pub fn resolve(&self, path: &str) -> Result<Option<(String, Entry)>, Problem> {
        let leaves = || Problem::new(path, "this leads out of the repository; keep paths and symlinks inside it");
        let parts = |path: &str| path.rsplit('/').map(str::to_owned).collect::<Vec<_>>();
        let (mut real, mut ahead, mut links) = (String::new(), parts(path), 0);
        while let Some(part) = ahead.pop() {
            let next = normalise(&join(&real, &part)).ok_or_else(leaves)?;
            let next = self.respelt(&real, &next).unwrap_or(next);
            match self.entry(&next) {
                None => return Ok(None),
                Some(Entry::Submodule) => return Err(self.submodule(&next)),
                Some(Entry::File | Entry::Folder) => real = next,
                Some(Entry::Link) if links == MAX_LINKS => return Err(Problem::new(path, "its symlinks form a loop")),
                Some(Entry::Link) => {
                    self.note(&next, Depth::Content);
                    let target =
                        fs::read_link(self.root.join(&next)).inspect_err(|_| self.seal.miss(&self.root.join(&next)));
                    let target = target.map_err(|error| unreadable(&next, &error))?;
                    let confirmed = self.seal.confirm(&self.root.join(&next), target.as_os_str().as_encoded_bytes());
                    confirmed.map_err(|error| unreadable(&next, &error))?;
                    ahead.extend(parts(target.to_str().filter(|_| target.is_relative()).ok_or_else(leaves)?));
                    links += 1;
                }
            }
        }
        Ok(self.entry(&real).map(|entry| (real, entry)))
    }

    /// An accent can be stored in two ways that look alike. A name that is absent stands for its twin, as on macOS.
    fn respelt(&self, folder: &str, path: &str) -> Option<String> {
        if file_name(path).is_ascii() || self.entry(path).is_some() {
            return None;
        }
        let name = file_name(path);
        let twins = [name.nfc().collect::<String>(), name.nfd().collect()].map(|twin| join(folder, &twin));
        twins.into_iter().find(|twin| self.entry(twin).is_some())
    }

    /// The same for a path that was listed, and so can only be missing as a link's target.
    pub fn follow(&self, path: &str) -> Result<(String, Entry), Problem> {
        self.resolve(path)?.ok_or_else(|| Problem::new(path, "this symlink's target does not exist; fix or remove it"))
    }

    /// The content of a file or of a link to one.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, Problem> {
        let size = self.file(path)?.metadata().map_err(|error| unreadable(path, &error))?.len();
        if size > MAX_FILE_MIB << 20 {
            return Err(Problem::new(
                path,
                format!("the file is larger than the limit of {MAX_FILE_MIB} MiB; split it"),
            ));
        }
        self.read_start(path, u64::MAX)
    }

    /// For a file that a program will read, which would take a pointer for the content.
    pub fn refuse_lfs(&self, path: &str) -> Result<(), Problem> {
        self.read_start(path, LFS_POINTER.len() as u64).map(drop)
    }

    /// Where the content of a path lies on the disk.
    fn file(&self, path: &str) -> Result<PathBuf, Problem> {
        let (real, _) = self.follow(path)?;
        self.note(&real, Depth::Content);
        Ok(self.root.join(real))
    }

    fn read_start(&self, path: &str, limit: u64) -> Result<Vec<u8>, Problem> {
        let mut bytes = Vec::new();
        let file = self.file(path)?;
        let size = File::open(&file).and_then(|file| file.take(limit).read_to_end(&mut bytes));
        size.and_then(|size| if (size as u64) < limit { self.seal.confirm(&file, &bytes) } else { Ok(()) })
            .map_err(|error| unreadable(path, &error))?;
        if bytes.starts_with(LFS_POINTER) {
            return Err(Problem::new(
                path,
                "this file is in Git LFS, and only its pointer is here; set enableLfs in the repository's Secret",
            ));
        }
        Ok(bytes)
    }
}

/// Leaps over what lies deeper, so that listing the root does not cost the whole repository.
fn directly_in(index: &Index, prefix: &str) -> Vec<(String, Entry)> {
    let (mut children, mut ahead) = (Vec::new(), index.range(prefix.to_owned()..));
    while let Some((path, entry)) = ahead.next()
        && let Some(rest) = path.strip_prefix(prefix)
    {
        match rest.split_once('/') {
            // `0` is the character after `/`.
            Some((folder, _)) => ahead = index.range(format!("{prefix}{folder}0")..),
            None => children.push((path.clone(), *entry)),
        }
    }
    children
}

fn unreadable(path: &str, error: &io::Error) -> Problem {
    Problem::new(path, format!("cannot be read: {error}"))
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// In Unicode's normal form C.
pub(crate) fn composed(path: &str) -> Cow<'_, str> {
    if path.is_ascii() { path.into() } else { path.nfc().collect::<String>().into() }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Works out `.` and `..` from the text alone, as Go programs do. `None` if the path climbs above its start.
pub(crate) fn normalise(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().checked_sub(1)?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// Where a path that is written in `folder` points, if that is in the repository.
pub(crate) fn relative_to(folder: &str, path: &str) -> Option<String> {
    if path.starts_with('/') { None } else { normalise(&join(folder, path)) }
}
