//! A registry's login, from Secrets in Docker's form.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use wharf_manifest::Object;
use wharf_source::Credentials;

use super::login::{fault, password, text};
use crate::Failure;

/// That of the first Secret that has one for the address. A Secret may also hold `username` and `password` alone.
pub(super) fn choose(secrets: &[&Object], url: &str) -> Result<Credentials, Failure> {
    for secret in secrets {
        let config = text(secret, &[".dockerconfigjson", ".dockercfg"]);
        let found = if config.is_empty() { password(secret)? } else { from_config(secret, &config, url)? };
        if found != Credentials::default() {
            return Ok(found);
        }
    }
    Ok(Credentials::default())
}

fn from_config(secret: &Object, config: &str, url: &str) -> Result<Credentials, Failure> {
    let broken = || fault(secret.name(), "is malformed; make it with kubectl create secret docker-registry");
    let config: Value = serde_json::from_str(config.trim_start_matches('\u{feff}')).map_err(|_| broken())?;
    let entries = config.get("auths").unwrap_or(&config).as_object().ok_or_else(broken)?;
    let fitting = entries.iter().filter(|(key, _)| covers(key, url));
    let Some((_, entry)) = fitting.max_by_key(|(key, _)| (split(key).1.len(), !key.contains('*'))) else {
        return Ok(Credentials::default());
    };
    let field = |name: &str| entry[name].as_str().unwrap_or_default().to_owned();
    let pair = String::from_utf8_lossy(&BASE64_STANDARD.decode(field("auth")).map_err(|_| broken())?).into_owned();
    let pair = pair.trim_end_matches(['\r', '\n']).split_once(':').map(|(name, word)| (name.into(), word.into()));
    let (username, password) = pair.unwrap_or_else(|| (field("username"), field("password")));
    Ok(Credentials { username, password, bearer_token: field("registrytoken"), ..Credentials::default() })
}

/// A `*` stands for one label of the host.
fn covers(key: &str, url: &str) -> bool {
    let ((pattern, folder), (host, name)) = (split(key), split(url));
    let is_host = pattern.split('.').count() == host.split('.').count()
        && pattern.split('.').zip(host.split('.')).all(|(one, other)| one == "*" || one.eq_ignore_ascii_case(other));
    is_host && name.starts_with(&folder)
}

/// The host, and the parts of the name.
fn split(address: &str) -> (&str, Vec<&str>) {
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let mut parts = rest.split('/').filter(|part| !part.is_empty()).peekable();
    let host = parts.next().unwrap_or_default();
    parts.next_if(|part| scheme != "oci" && matches!(*part, "v1" | "v2"));
    (if matches!(host, "index.docker.io" | "registry-1.docker.io") { "docker.io" } else { host }, parts.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_for_its_own_host_and_folder() {
        for (key, url, is_covered) in [
            ("https://index.docker.io/v1/", "oci://docker.io/team/a", true),
            ("Example.com", "oci://example.com/a", true),
            ("*.example.com", "oci://eu.example.com/a", true),
            ("example.com/team", "oci://example.com/team/a", true),
            ("example.com/team", "oci://example.com/teams/a", false),
            ("example.com", "oci://example.com:5000/a", false),
            ("example.com", "oci://example.com.example.org/a", false),
            ("*.example.com", "oci://example.com/a", false),
        ] {
            assert_eq!(covers(key, url), is_covered, "{key} {url}");
        }
    }
}
