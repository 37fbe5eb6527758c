//! SHA-256 sums of what is fetched and released.

use std::io::{Read, Write};

use anyhow::{Context, Result};
use ring::digest::{self, SHA256};

/// Uses ring, whose assembly is fast in an unoptimised build too.
pub fn copy_and_hash(mut from: impl Read, to: &mut impl Write) -> Result<String> {
    let mut hash = digest::Context::new(&SHA256);
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = from.read(&mut buffer).context("the download broke off")? {
        hash.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
    }
    Ok(hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}
