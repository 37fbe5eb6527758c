//! A revision of a release, as Helm keeps it in a Secret.

use std::fmt;
use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_manifest::{Object, yaml};

use super::post::FILE_NOTE;
use crate::{Error, Problem};

const MAX_MIB: u64 = 64;
const DATA: &[&str] = &["data", "release"];

/// Its values, manifest and description may be secret. `Debug` shows none of them.
#[derive(Clone, Default, PartialEq)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub version: u64,
    /// Such as `deployed`, `failed` or `pending-upgrade`.
    pub status: String,
    pub description: String,
    /// The chart's metadata.
    pub chart: Value,
    /// The values that it was given.
    pub config: Value,
    pub manifest: String,
    pub hooks: Vec<Hook>,
    pub is_server_side: bool,
    pub first_deployed: Option<Timestamp>,
    pub last_deployed: Option<Timestamp>,
    pub deleted: Option<Timestamp>,
    /// The whole record, but for the chart's files.
    pub json: Value,
}

/// A hook, and its last run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hook {
    pub name: String,
    pub kind: String,
    pub events: Vec<String>,
    /// Empty if it has never run.
    pub phase: String,
    pub started: Option<Timestamp>,
    pub completed: Option<Timestamp>,
}

impl Release {
    /// The label selector for the Secrets of a release.
    pub fn selector(name: &str) -> String {
        format!("owner=helm,name={name}")
    }

    pub fn decode(secret: &Object) -> Result<Self, Error> {
        let mut json = record(secret)?;
        let chart = json["chart"]["metadata"].clone();
        json["chart"] = json!({"metadata": chart});
        let info = &json["info"];
        Ok(Self {
            name: string(&json["name"]),
            namespace: string(&json["namespace"]),
            version: json["version"].as_u64().unwrap_or_default(),
            status: string(&info["status"]),
            description: string(&info["description"]),
            chart,
            config: json["config"].clone(),
            manifest: string(&json["manifest"]),
            hooks: json["hooks"].as_array().into_iter().flatten().map(Hook::of).collect(),
            is_server_side: json["apply_method"] == "ssa",
            first_deployed: time(&info["first_deployed"]),
            last_deployed: time(&info["last_deployed"]),
            deleted: time(&info["deleted"]),
            json,
        })
    }

    /// The manifest's objects as Helm writes them, except that none is given a namespace.
    pub fn objects(&self) -> Result<Vec<Object>, Error> {
        objects_of(&self.manifest, &self.name, &self.namespace)
    }

    /// The same Secret with another status, such as `failed` for a revision whose helm has died.
    pub fn with_status(secret: &Object, status: &str, description: &str) -> Result<Object, Error> {
        let mut record = Object::new(record(secret)?);
        record.set(&["info", "status"], status);
        record.set(&["info", "description"], description);
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        let packed = packer.write_all(record.json().to_string().as_bytes()).and_then(|()| packer.finish());
        let mut secret = secret.clone();
        secret.set(DATA, STANDARD.encode(STANDARD.encode(packed.map_err(Error::cache)?)));
        secret.set(&["metadata", "labels", "status"], status);
        Ok(secret)
    }
}

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}.v{} ({})", self.namespace, self.name, self.version, self.status)
    }
}

impl Hook {
    fn of(json: &Value) -> Self {
        let run = &json["last_run"];
        Self {
            name: string(&json["name"]),
            kind: string(&json["kind"]),
            events: json["events"].as_array().into_iter().flatten().map(string).collect(),
            phase: string(&run["phase"]),
            started: time(&run["started_at"]),
            completed: time(&run["completed_at"]),
        }
    }
}

fn record(secret: &Object) -> Result<Value, Error> {
    let read = || {
        let mut bytes = STANDARD.decode(STANDARD.decode(secret.text(DATA)).ok()?).ok()?;
        if bytes.starts_with(&[0x1f, 0x8b]) {
            let packed = std::mem::take(&mut bytes);
            GzDecoder::new(&packed[..]).take(MAX_MIB << 20).read_to_end(&mut bytes).ok()?;
        }
        serde_json::from_slice::<Value>(&bytes).ok().filter(|it| it["name"].is_string() && it["version"].is_u64())
    };
    let place = || format!("Secret {}/{}", secret.namespace(), secret.name());
    read().ok_or_else(|| {
        Problem::new(&place(), "this holds no Helm release that can be read; restore or delete it").into()
    })
}

pub(super) fn objects_of(manifest: &str, name: &str, namespace: &str) -> Result<Vec<Object>, Error> {
    let mut objects = read(manifest.as_bytes(), "the release's manifest")?;
    for object in &mut objects {
        object.remove(&["metadata", "annotations", FILE_NOTE]);
        object.set(&["metadata", "labels", "app.kubernetes.io/managed-by"], "Helm");
        object.set(&["metadata", "annotations", "meta.helm.sh/release-name"], name);
        object.set(&["metadata", "annotations", "meta.helm.sh/release-namespace"], namespace);
    }
    Ok(objects)
}

pub(super) fn read(text: &[u8], what: &str) -> Result<Vec<Object>, Error> {
    match yaml::read_objects(text) {
        (found, errors) if errors.is_empty() => Ok(found.into_iter().map(|it| it.object).collect()),
        (_, errors) => Err(Error::Files(errors.into_iter().map(|error| Problem::in_yaml(what, error)).collect())),
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Helm 3 writes no time as an empty text, or as the year 1.
fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok().filter(|time| *time > Timestamp::UNIX_EPOCH)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(record: &str) -> Object {
        json!({"metadata": {"name": "a"}, "data": {"release": STANDARD.encode(STANDARD.encode(record))}}).into()
    }

    #[test]
    fn a_new_status_changes_nothing_else() {
        let info = json!({"status": "pending-install", "deleted": "", "first_deployed": "2026-01-02T03:04:05.6+01:00"});
        let record = json!({"name": "web", "version": 2, "info": info, "chart": {"templates": ["hunter2"]}});
        let failed = Release::with_status(&secret(&record.to_string()), "failed", "why").unwrap();
        let release = Release::decode(&failed).unwrap();
        assert_eq!(
            (failed.label("status"), &*release.status, &*release.description),
            (Some("failed"), "failed", "why")
        );
        assert_eq!((release.first_deployed, release.deleted), ("2026-01-02T02:04:05.6Z".parse().ok(), None));
        assert!(
            super::record(&failed).unwrap()["chart"] == record["chart"]
                && !format!("{release:?}{}", release.json).contains("hunter2")
        );
    }

    #[test]
    fn what_is_no_release_is_an_error_that_quotes_nothing() {
        for record in ["", "hunter2", "[\"hunter2\"]", "{\"name\": \"hunter2\"}", "\u{1f}hunter2"] {
            assert!(!Release::decode(&secret(record)).unwrap_err().to_string().contains("hunter2"));
        }
        let odd = r#"{"name": "a", "version": 1, "chart": 1, "info": [], "hooks": [1]}"#;
        assert!(Release::decode(&secret(odd)).is_ok() && Release::with_status(&secret(odd), "failed", "").is_ok());
    }
}
