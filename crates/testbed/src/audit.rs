//! The API server's audit log, so that "it wrote nothing" is the server's word and not the controller's.

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// A moment in the audit log. A request counts from when it was answered.
#[derive(Clone, Copy, Debug)]
pub struct AuditMark(u64);

/// One answered request. What does not apply is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub user: String,
    /// Kubernetes' verb, such as `list` or `patch`. A server-side apply is a `patch`.
    pub verb: String,
    /// The plural, such as `configmaps`.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub dry_run: bool,
    pub status: u64,
    /// The answer to the creation of a Job, by which the runs of a hook are told apart.
    pub created: Value,
}

impl Request {
    /// Whether it asked for a change, granted or not. A dry run does not, nor does a review of rights.
    pub fn is_write(&self) -> bool {
        !self.dry_run
            && !self.resource.ends_with("accessreviews")
            && matches!(self.verb.as_str(), "create" | "update" | "patch" | "delete" | "deletecollection")
    }

    fn from_event(event: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let object = &event["objectRef"];
        Self {
            user: text(&event["user"]["username"]),
            verb: text(&event["verb"]),
            resource: text(&object["resource"]),
            subresource: text(&object["subresource"]),
            namespace: text(&object["namespace"]),
            name: text(&object["name"]),
            dry_run: text(&event["requestURI"]).split(['?', '&']).any(|parameter| parameter == "dryRun=All"),
            status: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
            created: event["responseObject"].clone(),
        }
    }
}

/// `patch configmaps/settings`, short enough to compare whole lists of.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        for part in [&self.name, &self.subresource].into_iter().filter(|part| !part.is_empty()) {
            write!(f, "/{part}")?;
        }
        if self.dry_run { f.write_str(" (dry run)") } else { Ok(()) }
    }
}

pub(crate) fn policy(unaudited_users: &[&str]) -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "None", "users": unaudited_users},
            {"level": "RequestResponse", "verbs": ["create"], "resources": [{"group": "batch", "resources": ["jobs"]}]},
            {"level": "Metadata"},
        ],
    })
}

pub(crate) struct AuditLog(pub(crate) PathBuf);

impl AuditLog {
    pub(crate) fn mark(&self) -> Result<AuditMark> {
        Ok(AuditMark(fs::metadata(&self.0).context("cannot read the audit log")?.len()))
    }

    pub(crate) fn since(&self, mark: AuditMark) -> Result<Vec<Request>> {
        let mut file = File::open(&self.0).context("cannot read the audit log")?;
        file.seek(SeekFrom::Start(mark.0))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // The server appends while we read, so the first and the last line can be fragments.
        let events = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        Ok(events.map(|event| Request::from_event(&event)).collect())
    }
}
