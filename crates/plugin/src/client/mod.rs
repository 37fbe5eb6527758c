//! The controller's end: which plugins there are, and which of them must be asked.
//!
//! What is absent from a render gets pruned, so a plugin that is away must not pass for one that does not exist. A
//! sidecar lives as long as its Pod: once seen it is remembered, even if it takes its socket away when it stops.

mod error;
mod sidecar;

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use std::{fs, io};

pub use self::error::Error;
pub use self::sidecar::{Request, Sidecar};
use crate::SOCKET_ENDING;

/// The default has none, as in a command.
#[derive(Debug, Default)]
pub struct Sidecars {
    folder: Option<PathBuf>,
    /// Whether we were told which plugins there are.
    complete: bool,
    memory: Mutex<Memory>,
}

#[derive(Debug, Default)]
struct Memory {
    roster: Roster,
    /// The plugins that have said, since they last started, that they claim no folders.
    by_name_only: HashSet<String>,
    /// The apps that a plugin has rendered.
    served: HashSet<String>,
}

/// The plugins, and when each last started. A render that could involve one holds only while this stays the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Roster(BTreeMap<String, Option<SystemTime>>);

impl Roster {
    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }
}

impl Sidecars {
    /// `expected` names plugins that count as down until their sockets appear in `folder`.
    pub fn new(folder: PathBuf, expected: &[String]) -> Self {
        let roster =
            Roster(expected.iter().filter(|name| crate::is_name(name)).map(|name| (name.clone(), None)).collect());
        Self {
            folder: Some(folder),
            complete: !roster.0.is_empty(),
            memory: Mutex::new(Memory { roster, ..Memory::default() }),
        }
    }

    /// Lists the folder, which is all that discovery costs where there are no plugins.
    pub fn roster(&self) -> Result<Roster, Error> {
        let Some(folder) = &self.folder else { return Ok(Roster::default()) };
        let unreadable = |error: io::Error| Error::Folder { folder: folder.clone(), cause: error.to_string() };
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            entries => Some(entries.map_err(unreadable)?),
        };
        let mut memory = self.memory();
        for entry in entries.into_iter().flatten() {
            let entry = entry.map_err(unreadable)?;
            if let Some(name) = entry.file_name().to_str().and_then(|name| name.strip_suffix(SOCKET_ENDING))
                && entry.file_type().is_ok_and(|kind| kind.is_socket())
            {
                let started = entry.metadata().and_then(|it| it.modified()).ok();
                if memory.roster.0.insert(name.to_owned(), started) != Some(started) {
                    memory.by_name_only.remove(name);
                }
            }
        }
        Ok(memory.roster.clone())
    }

    /// Fails in a process that has no sidecars.
    pub fn require(&self) -> Result<(), Error> {
        self.folder.as_ref().map(drop).ok_or(Error::NoSidecars)
    }

    pub async fn named(&self, name: &str) -> Result<Sidecar, Error> {
        self.require()?;
        let roster = self.roster()?;
        if !roster.0.contains_key(name) {
            return Err(Error::Unknown { name: name.to_owned(), known: roster.names() });
        }
        self.reach(name).await
    }

    /// The plugins that may claim a folder, in the order in which they are asked. Each has to be reached in its turn.
    pub fn candidates(&self) -> Result<Vec<String>, Error> {
        let mut names = self.roster()?.names();
        let memory = self.memory();
        names.retain(|name| !memory.by_name_only.contains(name));
        names.sort_by_cached_key(|name| format!("{name}{SOCKET_ENDING}"));
        Ok(names)
    }

    /// Notes that a plugin has rendered an app.
    pub fn has_served(&self, app: &str) {
        self.memory().served.insert(app.to_owned());
    }

    /// For an app that a plugin last rendered and none claims: whether we can be sure that its plugin was asked.
    pub fn may_let_go(&self, app: &str) -> Result<(), Error> {
        self.require()?;
        let memory = self.memory();
        if self.complete || memory.served.contains(app) { Ok(()) } else { Err(Error::Abandoned(memory.roster.names())) }
    }

    async fn reach(&self, name: &str) -> Result<Sidecar, Error> {
        let folder = self.folder.as_ref().ok_or(Error::NoSidecars)?;
        let sidecar = Sidecar::reach(name, folder.join(format!("{name}{SOCKET_ENDING}"))).await?;
        if !sidecar.discovers() {
            self.memory().by_name_only.insert(name.to_owned());
        }
        Ok(sidecar)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
