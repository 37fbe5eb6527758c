//! AWS's Signature Version 4, for a GET that carries its signature in the query.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::Keys;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Request<'a> {
    pub region: &'a str,
    pub service: &'a str,
    pub parameters: &'a [(&'a str, &'a str)],
    /// In lower case and in order, `host` among them.
    pub headers: &'a [(&'a str, &'a str)],
}

/// The signed query for the path `/`.
pub fn query(request: &Request, keys: &Keys, now: Timestamp) -> Result<String, String> {
    let (day, time) = (now.strftime("%Y%m%d").to_string(), now.strftime("%Y%m%dT%H%M%SZ").to_string());
    let scope = [&day, request.region, request.service, "aws4_request"];
    let credential = format!("{}/{}", keys.id, scope.join("/"));
    let names = request.headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let mut parameters = request.parameters.to_vec();
    parameters.extend([
        ("X-Amz-Algorithm", ALGORITHM),
        ("X-Amz-Credential", &credential),
        ("X-Amz-Date", &time),
        ("X-Amz-SignedHeaders", &names),
    ]);
    parameters.extend(Some(("X-Amz-Security-Token", &*keys.session_token)).filter(|(_, token)| !token.is_empty()));
    parameters.sort_unstable();
    let query = form(&parameters);

    let headers: String = request.headers.iter().map(|(name, value)| format!("{name}:{}\n", value.trim())).collect();
    let canonical = format!("GET\n/\n{query}\n{headers}\n{names}\n{}", hex(&Sha256::digest(b"")));
    let summary = format!("{ALGORITHM}\n{time}\n{}\n{}", scope.join("/"), hex(&Sha256::digest(canonical)));
    let signature = scope.into_iter().chain([&*summary]).try_fold(format!("AWS4{}", keys.secret).into_bytes(), mac)?;
    Ok(format!("{query}&X-Amz-Signature={}", hex(&signature)))
}

pub fn form(parameters: &[(&str, &str)]) -> String {
    let pairs = parameters.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED)));
    pairs.collect::<Vec<_>>().join("&")
}

fn mac(key: Vec<u8>, text: &str) -> Result<Vec<u8>, String> {
    let mac = Hmac::<Sha256>::new_from_slice(&key).map_err(|error| error.to_string())?;
    Ok(mac.chain_update(text).finalize().into_bytes().to_vec())
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
