//! Takes programs out of a conda package, in either of its formats.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use bzip2::read::BzDecoder;
use wharf_testbed::programs::Package;
use zip::ZipArchive;

/// Writes the package's programs, and nothing else of it, into a new folder.
pub fn unpack(package: &Package, archive: File, folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    match package.file.strip_suffix(".conda") {
        Some(stem) => {
            let mut zip = ZipArchive::new(archive)?;
            let payload = zip.by_name(&format!("pkg-{stem}.tar.zst")).context("the package has no payload")?;
            take_programs(zstd::Decoder::new(payload)?, package.programs, folder)
        }
        None => take_programs(BzDecoder::new(archive), package.programs, folder),
    }
}

fn take_programs(tar: impl Read, programs: &[&str], folder: &Path) -> Result<()> {
    let mut wanted = programs.to_vec();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let path = entry.path()?;
        let Some(index) = wanted.iter().position(|program| path == Path::new("bin").join(program)) else { continue };
        let mut file = File::create(folder.join(wanted.swap_remove(index)))?;
        io::copy(&mut entry, &mut file)?;
        file.set_permissions(Permissions::from_mode(0o755))?;
        file.sync_all()?;
        if wanted.is_empty() {
            return Ok(());
        }
    }
    bail!("the package does not hold {}", wanted.join(", "))
}
