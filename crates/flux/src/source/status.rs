//! A source's status, and the Event that goes with a change of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wharf_manifest::Object;
use wharf_source::artifacts::Stored;

use super::{VERIFICATION_ERROR, chart};
use crate::{
    Artifact, Condition, Failure, Kind, READY, RECONCILING, Report, STALLED, Truth, condition, generation, is_requested,
};

/// A key of the metadata of every artifact that we make. It holds the source's address, or a chart's [`chart::Pins`].
pub const MADE_FROM: &str = "wharfinger.dev/made-from";
const IN_STORAGE: &str = "ArtifactInStorage";
const VERIFIED: &str = "SourceVerified";
const NOT_HONOURED: &str = "NotHonouredWarning";
const SUCCEEDED: &str = "Succeeded";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Common {
    /// The generation that last became ready or stalled.
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    pub artifact: Option<Artifact>,
    /// The last request of flux reconcile that has been answered.
    pub last_handled_reconcile_at: String,
}

/// An artifact that has been stored.
#[derive(Clone, Debug, Default)]
pub struct Made {
    pub revision: String,
    /// The last part of its path.
    pub file: String,
    pub digest: String,
    pub size: u64,
    pub metadata: BTreeMap<String, String>,
    pub reason: &'static str,
    pub message: String,
    /// Others of the status. Null removes one.
    pub fields: Vec<(&'static str, Value)>,
    /// The key behind its good signature.
    pub signer: Option<String>,
}

impl Made {
    pub fn new(revision: &str, file: String, stored: &Stored) -> Self {
        Self {
            revision: revision.to_owned(),
            file,
            digest: stored.digest.clone(),
            size: stored.size,
            reason: SUCCEEDED,
            message: format!("stored artifact for revision '{revision}'"),
            ..Self::default()
        }
    }
}

/// For an Event.
#[derive(Debug, PartialEq, Eq)]
pub struct Notice {
    pub severity: &'static str,
    pub reason: &'static str,
    pub message: String,
}

/// What a reconciliation has to say.
#[derive(Debug)]
pub struct Standing {
    pub patch: Option<Value>,
    pub notice: Option<Notice>,
}

/// The Service that the installation has for artifacts.
pub fn default_address(namespace: &str) -> String {
    format!("wharfinger-artifacts.{namespace}.svc")
}

/// `address` is where artifacts are served. After a failure the last artifact stays.
pub fn report(source: &Object, outcome: &Result<Made, Failure>, address: &str, now: Timestamp) -> Standing {
    let mut report = Report::new(source, now);
    let ready = condition(source, READY).unwrap_or_default();
    report.retain(|kind| [READY, RECONCILING, STALLED, IN_STORAGE].contains(&kind));
    if let Some(message) = super::not_honoured(source) {
        report.set(NOT_HONOURED, Truth::True, NOT_HONOURED, &message);
    }
    let notice = match outcome {
        Ok(made) => {
            let is_new = store(&mut report, source, made, address);
            let reason = if source.kind() == Kind::HelmChart.name() { made.reason } else { "NewArtifact" };
            let reason = is_new.then_some(reason).or((ready.status == Truth::False).then_some(SUCCEEDED));
            reason.map(|reason| Notice { severity: "Normal", reason, message: made.message.clone() })
        }
        Err(failure @ Failure { reason, message, .. }) => {
            let (kind, truth) = match *reason {
                VERIFICATION_ERROR | "InvalidCommitSignature" => (VERIFIED, Truth::False),
                chart::VALUES_ERROR | chart::PACKAGE_ERROR | chart::DEPENDENCY_ERROR => ("BuildFailed", Truth::True),
                "ArchiveOperationFailed" => ("StorageOperationFailed", Truth::True),
                _ => ("FetchFailed", Truth::True),
            };
            report.set(kind, truth, reason, message);
            report.fail(failure);
            let is_new = ready.status != Truth::False || ready.reason != *reason;
            is_new.then(|| Notice { severity: "Warning", reason, message: message.clone() })
        }
    };
    Standing { patch: report.patch(), notice }
}

/// Whether the artifact is another than before.
fn store(report: &mut Report, source: &Object, made: &Made, address: &str) -> bool {
    let same = Artifact::of(source).filter(|old| old.digest == made.digest && old.revision == made.revision);
    let scheme = if address.contains("://") { "" } else { "http://" };
    let url = |file: &str| format!("{scheme}{}/{}/{file}", address.trim_end_matches('/'), folder(source));
    let mut metadata = made.metadata.clone();
    if source.kind() != Kind::HelmChart.name() {
        metadata.insert(MADE_FROM.to_owned(), wharf_source::display_url(source.text(&["spec", "url"])));
    }
    let artifact = Artifact {
        path: format!("{}/{}", folder(source), made.file),
        url: url(&made.file),
        revision: made.revision.clone(),
        digest: made.digest.clone(),
        last_update_time: same.as_ref().map_or_else(|| report.now().to_string(), |old| old.last_update_time.clone()),
        size: Some(made.size),
        metadata,
    };
    report.set_field("artifact", json!(artifact));
    report.set_field("url", json!(latest(source).map(url)));
    made.fields.iter().for_each(|(name, value)| report.set_field(name, value.clone()));
    if let Some(key) = &made.signer {
        report.set(VERIFIED, Truth::True, SUCCEEDED, &format!("'{}' is signed with the key {key}", made.revision));
    }
    report.set(IN_STORAGE, Truth::True, made.reason, &made.message);
    report.succeed(made.reason, &made.message);
    same.is_none()
}

fn folder(source: &Object) -> String {
    format!("{}/{}/{}", source.kind().to_lowercase(), source.namespace(), source.name())
}

/// The file of `status.url`.
fn latest(source: &Object) -> Option<&'static str> {
    match Kind::of(&source.key())? {
        Kind::GitRepository => None,
        Kind::HelmRepository => Some("index.yaml"),
        _ => Some("latest.tar.gz"),
    }
}

/// Whether we have made its artifact.
pub fn is_ours(source: &Object) -> bool {
    !source.text(&["status", "artifact", "metadata", MADE_FROM]).is_empty()
}

pub fn is_served_at(source: &Object, path: &str) -> bool {
    source.text(&["status", "artifact", "path"]) == path
        || latest(source).is_some_and(|file| path == format!("{}/{file}", folder(source)))
}

/// For work that takes a while. None unless somebody is waiting for it.
pub fn patch_to_progress(source: &Object, now: Timestamp) -> Option<Value> {
    let is_answered = condition(source, READY).is_some_and(|ready| ready.observed_generation == generation(source));
    let mut report = Report::new(source, now);
    report.progress("building artifact");
    report.patch().filter(|_| !is_answered || is_requested(source))
}

/// Clears what is left from when a HelmRepository had another type.
pub fn patch_to_static(source: &Object) -> Option<Value> {
    let fields = source.at(&["status"]).as_object()?;
    let nulls: Map<_, _> = fields.keys().map(|name| (name.clone(), Value::Null)).collect();
    ["artifact", "conditions", "url"]
        .iter()
        .any(|name| fields.contains_key(*name))
        .then(|| json!({"metadata": {"resourceVersion": source.resource_version()}, "status": nulls}))
}
