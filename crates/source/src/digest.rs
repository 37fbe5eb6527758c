//! SHA-256 of values, for cache keys, and of downloads.

use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};

use sha2::{Digest, Sha256};

/// Equal only for equal values, within one process.
pub(crate) fn fingerprint(value: &impl Hash) -> [u8; 32] {
    let mut hasher = Fingerprinter(Sha256::new());
    value.hash(&mut hasher);
    hasher.0.finalize().into()
}

struct Fingerprinter(Sha256);

impl Hasher for Fingerprinter {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.clone().finalize().iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte))
    }
}

/// As registries write it: `sha256:` and hex digits.
pub(crate) fn of_content(bytes: &[u8]) -> String {
    spelt(&Sha256::digest(bytes))
}

/// Gives the digest of what it has copied.
pub(crate) fn copy(from: &mut impl Read, to: &mut impl Write) -> io::Result<String> {
    let (mut to, mut piece) = (Summing::new(to), vec![0; 64 << 10]);
    while let size @ 1.. = from.read(&mut piece)? {
        to.write_all(&piece[..size])?;
    }
    Ok(to.finish().0)
}

pub(crate) struct Summing<W> {
    to: W,
    hasher: Sha256,
    size: u64,
}

impl<W> Summing<W> {
    pub fn new(to: W) -> Self {
        Self { to, hasher: Sha256::new(), size: 0 }
    }

    /// The digest and the size of what has been written.
    pub fn finish(self) -> (String, u64) {
        (spelt(&self.hasher.finalize()), self.size)
    }
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.to.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.size += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

fn spelt(digest: &[u8]) -> String {
    digest.iter().fold("sha256:".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}

pub(crate) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit()))
}
