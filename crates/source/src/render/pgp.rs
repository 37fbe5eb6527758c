//! Armoured PGP keys, as the keyring that sops reads by itself. GnuPG would start an agent that outlives the render.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Confidential;

/// The packets of every private key. What is none is passed over, so that one bad key does not void the others.
pub(super) fn keyring(keys: &[Confidential<String>]) -> Vec<u8> {
    let blocks = keys.iter().flat_map(|key| key.0.split("-----BEGIN PGP PRIVATE KEY BLOCK-----").skip(1));
    blocks.filter_map(packets).flatten().collect()
}

fn packets(block: &str) -> Option<Vec<u8>> {
    let lines = block.split_once("-----END")?.0.lines().map(str::trim);
    // A header has a colon, and the checksum is a `=` and four letters.
    let is_checksum = |line: &str| line.starts_with('=') && line.len() == 5;
    STANDARD.decode(lines.filter(|line| !line.contains(':') && !is_checksum(line)).collect::<String>()).ok()
}
