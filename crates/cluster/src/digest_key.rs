//! The key of the digests in ledgers. Losing it costs one dry run per object, and nothing else.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use wharf_engine::digest::Digester;

use crate::api::Api;
use crate::error::Error;
use crate::lease::Permit;
use crate::resource::Resource;

pub const KEY_SECRET: &str = "wharfinger-digest-key";

/// Reads the key from its Secret, or makes one.
pub async fn load_digester(api: &Api, permit: &Permit, namespace: &str) -> Result<Digester, Error> {
    let secrets = Resource::core("Secret", "secrets");
    let stored = api.get(&secrets, namespace, KEY_SECRET).await?;
    if let Some(key) =
        stored.as_ref().and_then(|secret| STANDARD.decode(secret.text(&["data", "key"])).ok()?.try_into().ok())
    {
        return Ok(Digester::new(key));
    }
    let key = random_key()?;
    let fresh = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": KEY_SECRET, "namespace": namespace}});
    let mut secret = stored.unwrap_or(fresh.into());
    secret.set(&["data", "key"], STANDARD.encode(key));
    api.put(permit, &secrets, secret).await?;
    Ok(Digester::new(key))
}

/// For commands, which store no digest and so trust none.
pub fn throwaway_digester() -> Digester {
    Digester::new([0; 64])
}

fn random_key() -> Result<[u8; 64], Error> {
    let mut key = [0; 64];
    getrandom::fill(&mut key)
        .map_err(|error| Error::Unreachable(format!("there is no randomness for a key: {error}")))?;
    Ok(key)
}
