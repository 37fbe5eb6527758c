//! SHA-256 of values, for cache keys.

use std::hash::{Hash, Hasher};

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
