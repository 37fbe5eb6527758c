//! What a chart's `Chart.yaml` and lock file say about its dependencies.

use serde_json::Value;

use crate::semver;
use crate::{Address, Keyring, Problem, display_url};

pub(crate) struct Dependency {
    pub name: String,
    /// A range, unless the lock file names the version.
    pub version: String,
    pub origin: Origin,
}

pub(crate) enum Origin {
    /// It is in `charts/` already.
    Vendored,
    /// A `file://` path, as it is written.
    Folder(String),
    Server(Address),
}

/// `file` is where `listed` was read from. Of the lock only the versions are taken, so it cannot name another server.
pub(crate) fn read(
    file: &str,
    listed: &Value,
    lock: Option<&Value>,
    keyring: &Keyring,
) -> Result<Vec<Dependency>, Problem> {
    let dependency = |(at, entry): (usize, &Value)| {
        let (name, mut version) = (text(entry, "name"), text(entry, "version"));
        let refuse = |why: &str| Problem::new(file, format!("the dependency {name:?} {why}"));
        if name.is_empty() || [&name, &version].iter().any(|text| text.contains("..")) {
            return Err(refuse("has no name, or has .. in its name or version; correct it"));
        }
        let origin = origin(&name, &text(entry, "repository"), keyring).map_err(|why| refuse(&why))?;
        if let (Some(lock), Origin::Server(_)) = (lock, &origin) {
            let namesakes =
                entries(lock).get(at).into_iter().chain(entries(lock)).filter(|it| text(it, "name") == name);
            let fits = |locked: &String| semver::choose(&version, [locked.as_str()].into_iter()).is_some();
            let locked = namesakes.map(|entry| text(entry, "version")).find(fits);
            version =
                locked.ok_or_else(|| refuse("is not in the lock file at that version; run helm dependency update"))?;
        }
        Ok(Dependency { name, version, origin })
    };
    entries(listed).iter().enumerate().map(dependency).collect()
}

fn origin(name: &str, repository: &str, keyring: &Keyring) -> Result<Origin, String> {
    let url = match repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:")) {
        Some(alias) => {
            let unknown = || format!("comes from {repository:?}, but no repository Secret has the name {alias:?}");
            keyring.named(alias).ok_or_else(unknown)?.url.as_str()
        }
        None => match repository.split_once("://") {
            None if repository.is_empty() => return Ok(Origin::Vendored),
            Some(("file", path)) => return Ok(Origin::Folder(path.to_owned())),
            Some(("http" | "https" | "oci", _)) => repository,
            _ => {
                return Err(format!(
                    "comes from {:?}; use https://, oci://, file:// or @name",
                    display_url(repository)
                ));
            }
        },
    };
    // Projects list a registry of charts without its scheme.
    let url = url.strip_prefix("oci://").unwrap_or(url).to_owned();
    Ok(Origin::Server(Address { url, chart: name.to_owned() }))
}

pub(crate) fn entries(settings: &Value) -> &[Value] {
    field(settings, "dependencies").as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(map: &Value, name: &str) -> String {
    match field(map, name) {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// Go matches field names in any letter case.
fn field<'a>(map: &'a Value, name: &str) -> &'a Value {
    map.as_object()
        .into_iter()
        .flatten()
        .rfind(|(key, _)| key.eq_ignore_ascii_case(name))
        .map_or(&Value::Null, |(_, value)| value)
}
