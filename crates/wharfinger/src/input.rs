//! The files that commands are given. `-` is standard input.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use wharf_source::MAX_FILE_MIB;

pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let (most, mut bytes) = (MAX_FILE_MIB << 20, Vec::new());
    let read = match path == "-" {
        true => std::io::stdin().take(most + 1).read_to_end(&mut bytes),
        false => File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)),
    };
    let size = read.with_context(|| format!("cannot read {}", name(path)))?;
    ensure!(size as u64 <= most, "{} is larger than the limit of {MAX_FILE_MIB} MiB; split it", name(path));
    Ok(bytes)
}
