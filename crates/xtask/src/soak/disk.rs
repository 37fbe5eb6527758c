//! The disk under a controller's cache: a small tmpfs, in a mount namespace that needs no root.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

/// Set for the process that runs in the namespace.
const INSIDE: &str = "WHARF_SOAK_HAS_OWN_MOUNTS";
const BALLAST: &str = "ballast";

/// Becomes this same command in a user and mount namespace of its own, unless it is that already.
pub fn enter_own_namespace(arguments: &[&str], wharf: &Path) -> Result<()> {
    if env::var_os(INSIDE).is_some() {
        return Ok(());
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount"]);
        command
    };
    ensure!(
        unshare().arg("true").status().is_ok_and(|status| status.success()),
        "filling a disk needs `unshare --map-root-user --mount`: allow user namespaces, or pass --no-full-disk"
    );
    let mut command = unshare();
    command.arg(env::current_exe()?).arg("soak").args(arguments).arg("--wharf").arg(wharf).env(INSIDE, "1");
    Err(command.exec()).context("cannot run unshare")
}

pub struct Disk {
    folder: PathBuf,
    is_mounted: bool,
}

impl Disk {
    pub fn at(folder: PathBuf, is_mounted: bool) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        if is_mounted {
            let status = Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "soak"]).arg(&folder).status()?;
            ensure!(status.success(), "cannot mount a tmpfs on {}", folder.display());
        }
        Ok(Self { folder, is_mounted })
    }

    /// Leaves `spare` bytes, so that a write may also fail halfway. False if this is no disk of our own.
    pub fn fill(&self, spare: u64) -> Result<bool> {
        if !self.is_mounted {
            return Ok(false);
        }
        let mut ballast = fs::File::create(self.folder.join(BALLAST))?;
        let error = io::copy(&mut io::repeat(0), &mut ballast).err();
        ensure!(error.is_some_and(|error| error.kind() == io::ErrorKind::StorageFull), "the disk did not fill");
        ballast.set_len(ballast.metadata()?.len().saturating_sub(spare))?;
        Ok(true)
    }

    pub fn free(&self) {
        fs::remove_file(self.folder.join(BALLAST)).ok();
    }

    /// Whether there was anything to remove. The controller may be writing meanwhile.
    pub fn wipe(&self) -> bool {
        let cache = self.folder.join("wharfinger");
        let had_files = !files(&cache).is_empty();
        fs::remove_dir_all(cache).ok();
        had_files
    }

    /// Empties, cuts short or garbles about half of the cache's files, and says how many. All suffer the same, or the
    /// first that cannot be parsed would hide those that can.
    pub fn corrupt(&self, dice: &mut Rng) -> usize {
        let manner = dice.u8(..4);
        let mut damage = |file: &PathBuf| {
            let mut bytes = fs::read(file).ok().filter(|bytes| !bytes.is_empty())?;
            let place = dice.usize(..bytes.len());
            match manner {
                _ if dice.bool() => return None,
                0 => bytes[place] ^= 1,
                1 => bytes.truncate(place),
                _ => bytes.clear(),
            }
            // Git makes its packs read-only.
            fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o600)).ok()?;
            fs::write(file, bytes).ok()
        };
        files(&self.folder.join("wharfinger")).iter().filter_map(&mut damage).count()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        if self.is_mounted {
            Command::new("umount").arg("--lazy").arg(&self.folder).status().ok();
        }
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let below = |entry: fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files(&entry.path()),
        Ok(kind) if kind.is_file() => vec![entry.path()],
        _ => Vec::new(),
    };
    entries.flat_map(below).collect()
}
