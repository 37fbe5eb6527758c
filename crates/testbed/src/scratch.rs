//! Temporary folders that go even when no destructor runs.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process::Watchdog;

/// When set, folders stay, so that their logs can be read after a failure.
const KEEP: &str = "WHARF_TESTBED_KEEP";

/// When we die, the programs that write here are killed at the same moment, so the first attempt can lose a race.
const REMOVE: &str = r#"rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

pub(crate) struct Scratch {
    path: PathBuf,
    _watchdog: Option<Watchdog>,
}

impl Scratch {
    pub(crate) fn new(purpose: &str) -> Result<Self> {
        // Private, because it holds keys.
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(&format!("wharf-{purpose}-")).permissions(private).tempdir();
        let folder = folder.context("cannot make a temporary folder")?;
        let watchdog = if env::var_os(KEEP).is_some() {
            eprintln!("keeping {}", folder.path().display());
            None
        } else {
            Some(Watchdog::arm(REMOVE, &[folder.path().as_os_str()])?)
        };
        Ok(Self { path: folder.keep(), _watchdog: watchdog })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}
