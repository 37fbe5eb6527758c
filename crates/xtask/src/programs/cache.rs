//! Puts a package's programs into the cache, whole and verified or not at all.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use wharf_testbed::programs::Package;

use super::archive;
use crate::checksum::copy_and_hash;

/// Calls `open` for the package's bytes, unless another process has installed it meanwhile.
pub fn install<R: Read>(package: &Package, cache: &Path, open: impl FnOnce() -> Result<R>) -> Result<()> {
    fs::create_dir_all(cache).with_context(|| format!("cannot make {}", cache.display()))?;
    // The kernel releases it however its holder ends, so it is never stale.
    let lock = File::create(cache.join("lock"))?;
    if lock.try_lock().is_err() {
        eprintln!("Waiting for another fetch into {}", cache.display());
        lock.lock()?;
    }
    let folder = package.folder(cache);
    if package.programs.iter().all(|program| folder.join(program).is_file()) {
        return Ok(());
    }

    let mut archive = tempfile::tempfile_in(cache)?;
    let sum = copy_and_hash(open()?, &mut archive)?;
    ensure!(sum == package.sha256, "its SHA-256 is {sum}, but {} is pinned", package.sha256);
    archive.rewind()?;

    // The programs appear by one rename, so what an interrupted run leaves is never mistaken for them.
    let staging = cache.join("partial");
    for leftover in [&staging, &folder].into_iter().filter(|path| path.exists()) {
        fs::remove_dir_all(leftover)?;
    }
    archive::unpack(package, archive, &staging)?;
    folder.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::rename(staging, folder)?)
}

#[cfg(test)]
mod tests {
    use std::io::{self, Cursor, Write};
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::thread;

    use zip::write::{SimpleFileOptions, ZipWriter};

    use super::*;

    const FILE: &str = "tool-1.0-0.conda";

    fn tar() -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for path in ["bin/other", "bin/tool"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(path.len() as u64);
            tar.append_data(&mut header, path, path.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap()
    }

    fn conda() -> Vec<u8> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file("pkg-tool-1.0-0.tar.zst", SimpleFileOptions::default()).unwrap();
        zip.write_all(&zstd::encode_all(tar().as_slice(), 1).unwrap()).unwrap();
        zip.finish().unwrap().into_inner()
    }

    fn sum(bytes: &[u8]) -> String {
        copy_and_hash(bytes, &mut io::sink()).unwrap()
    }

    fn package<'a>(file: &'a str, sha256: &'a str) -> Package<'a> {
        Package { platform: "linux-64", file, sha256, programs: &["tool"] }
    }

    #[test]
    fn both_formats_yield_only_the_wanted_programs() {
        let mut bz2 = Vec::new();
        bzip2::read::BzEncoder::new(tar().as_slice(), bzip2::Compression::fast()).read_to_end(&mut bz2).unwrap();
        for (file, bytes) in [(FILE, conda()), ("tool-1.0-0.tar.bz2", bz2)] {
            let cache = tempfile::tempdir().unwrap();
            install(&package(file, &sum(&bytes)), cache.path(), || Ok(bytes.as_slice())).unwrap();
            let folder = cache.path().join("linux-64/tool-1.0-0");
            assert_eq!(fs::read_to_string(folder.join("tool")).unwrap(), "bin/tool");
            assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
        }
    }

    #[test]
    fn a_wrong_sum_installs_nothing() {
        let (cache, local) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        fs::write(&local, conda()).unwrap();
        let pinned = sum(b"another build");
        let error = install(&package(FILE, &pinned), cache.path(), || Ok(File::open(&local)?)).unwrap_err();
        assert_eq!(error.to_string(), format!("its SHA-256 is {}, but {pinned} is pinned", sum(&conda())));
        let left: Vec<_> = fs::read_dir(cache.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["lock"]);
    }

    #[test]
    fn concurrent_runs_fetch_once_over_what_an_interrupted_one_left() {
        let cache = tempfile::tempdir().unwrap();
        fs::create_dir(cache.path().join("partial")).unwrap();
        fs::write(cache.path().join("partial/tool"), "half").unwrap();
        let (bytes, fetches) = (conda(), AtomicUsize::new(0));
        let open = || {
            fetches.fetch_add(1, Ordering::Relaxed);
            Ok(bytes.as_slice())
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| install(&package(FILE, &sum(&bytes)), cache.path(), open).unwrap());
            }
        });
        assert_eq!(fetches.into_inner(), 1);
        assert_eq!(fs::read_to_string(cache.path().join("linux-64/tool-1.0-0/tool")).unwrap(), "bin/tool");
    }
}
