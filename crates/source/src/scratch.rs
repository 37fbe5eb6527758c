//! Folders in the cache, each removed when its owner is dropped.
//!
//! A process works only in a folder of its own, which it keeps locked. It never reads what another left, so neither a
//! neighbour nor a half-written folder can mislead it. What dead processes left is removed at start.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;

use crate::{Error, blocking, lock};

const PREFIX: &str = "wharf-sources-";
const LOCK_FILE: &str = "lock";
/// A folder with no lock file may belong to a process that is just starting.
const GRACE: Duration = Duration::from_secs(600);

/// This process's part of the cache.
pub(crate) struct Area {
    cache: PathBuf,
    claim: Mutex<Claim>,
}

struct Claim {
    folder: TempDir,
    _lock: File,
}

impl Area {
    pub fn new(cache: &Path) -> Result<Arc<Self>, Error> {
        let named = |error: io::Error| Error::Cache(format!("{}: {error}", cache.display()));
        fs::create_dir_all(cache).map_err(named)?;
        let cache = cache.canonicalize().map_err(named)?;
        remove_abandoned(&cache);
        Ok(Arc::new(Self { claim: Mutex::new(Claim::new(&cache).map_err(named)?), cache }))
    }

    pub async fn scratch(self: &Arc<Self>) -> Result<Scratch, Error> {
        let area = Arc::clone(self);
        blocking(move || area.make_scratch().map_err(Error::cache)).await
    }

    fn make_scratch(&self) -> io::Result<Scratch> {
        let mut claim = lock(&self.claim);
        if !claim.folder.path().join(LOCK_FILE).exists() {
            *claim = Claim::new(&self.cache)?;
        }
        let folder = tempfile::Builder::new().prefix("work-").tempdir_in(&claim.folder)?;
        Ok(Scratch { path: folder.path().to_owned(), folder: Some(folder) })
    }
}

impl Claim {
    fn new(cache: &Path) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        fs::create_dir_all(cache)?;
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(cache)?;
        // Locked under another name first, so that nobody finds the lock file free.
        let unnamed = folder.path().join("locking");
        let file = File::create(&unnamed)?;
        file.lock()?;
        fs::rename(unnamed, folder.path().join(LOCK_FILE))?;
        Ok(Self { folder, _lock: file })
    }
}

fn remove_abandoned(cache: &Path) {
    let entries = fs::read_dir(cache).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let is_old =
            || entry.metadata().and_then(|it| it.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|age| age > GRACE));
        let is_abandoned =
            File::open(entry.path().join(LOCK_FILE)).map_or_else(|_| is_old(), |file| file.try_lock().is_ok());
        if is_abandoned && let Err(error) = fs::remove_dir_all(entry.path()) {
            tracing::debug!(folder = %entry.path().display(), %error, "could not remove an abandoned cache folder");
        }
    }
}

pub(crate) struct Scratch {
    path: PathBuf,
    folder: Option<TempDir>,
}

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let folder = self.folder.take();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(move || drop(folder));
        }
    }
}
