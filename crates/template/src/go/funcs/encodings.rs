//! Base64, Base32 and checksums.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use ring::digest::{Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};

use super::{Call, Func};
use crate::go::value::Value;
use crate::{Result, fail};

pub const FUNCS: &[Func] = &[
    Func("b64enc", "s", |it| it.text(BASE_64.encode(it.str(0)))),
    Func("b64dec", "s", |it| decoded(it, BASE_64.decode(it.str(0).replace(['\r', '\n'], "")).ok())),
    Func("b32enc", "s", |it| it.text(to_base_32(it.str(0).as_bytes()))),
    Func("b32dec", "s", |it| decoded(it, from_base_32(&it.str(0).replace(['\r', '\n'], "")))),
    Func("sha1sum", "s", |it| sum(it, &SHA1_FOR_LEGACY_USE_ONLY)),
    Func("sha256sum", "s", |it| sum(it, &SHA256)),
    Func("sha512sum", "s", |it| sum(it, &SHA512)),
    Func("adler32sum", "s", |it| {
        let add =
            |(low, high): (u32, u32), byte| ((low + u32::from(byte)) % 65521, (high + low + u32::from(byte)) % 65521);
        let (low, high) = it.str(0).bytes().fold((1, 0), add);
        it.text((high << 16 | low).to_string())
    }),
];

const BASE_64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
const BASE_32: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

/// Sprig gives its error message as the result, which would then be deployed.
fn decoded(call: &Call, bytes: Option<Vec<u8>>) -> Result<Value> {
    match bytes.map(String::from_utf8) {
        Some(Ok(text)) => call.text(text),
        Some(Err(_)) => fail("the decoded bytes are not UTF-8 text"),
        None => fail("the text is not in this encoding"),
    }
}

fn to_base_32(bytes: &[u8]) -> String {
    let mut out = String::new();
    for chunk in bytes.chunks(5) {
        let bits = (0..5).fold(0, |bits, at| bits << 8 | u64::from(chunk.get(at).copied().unwrap_or(0)));
        let letter = |at: usize| char::from(BASE_32[(bits >> (35 - 5 * at) & 31) as usize]);
        out.extend((0..8).map(|at| if 5 * at < 8 * chunk.len() { letter(at) } else { '=' }));
    }
    out
}

fn from_base_32(text: &str) -> Option<Vec<u8>> {
    let letters = text.trim_end_matches('=');
    if !text.len().is_multiple_of(8) || !matches!(text.len() - letters.len(), 0 | 1 | 3 | 4 | 6) {
        return None;
    }
    let (mut out, mut bits, mut count) = (Vec::new(), 0usize, 0);
    for letter in letters.bytes() {
        (bits, count) = (bits << 5 | BASE_32.iter().position(|it| *it == letter)?, count + 5);
        if count >= 8 {
            count -= 8;
            out.push((bits >> count) as u8);
        }
    }
    Some(out)
}

fn sum(call: &Call, algorithm: &'static Algorithm) -> Result<Value> {
    let digest = digest(algorithm, call.str(0).as_bytes());
    call.join(digest.as_ref().iter().map(|byte| Ok(format!("{byte:02x}"))), "")
}
