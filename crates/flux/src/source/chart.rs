//! A HelmChart, and the record from which its artifact can be made again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wharf_manifest::{Object, ObjectKey};
use wharf_source::artifacts::{ChartFacts, Stored};
use wharf_source::{Address, Error, display_url};

use super::oci::{Verify, check_unverified};
use super::{Common, MADE_FROM, Made, explain, git};
use crate::{Artifact, Failure, Kind, generation};

pub const INVALID_REFERENCE: &str = "InvalidChartReference";
pub const PULL_ERROR: &str = "ChartPullError";
pub const DEPENDENCY_ERROR: &str = "DependencyBuildError";
pub(super) const VALUES_ERROR: &str = "ValuesFilesError";
pub(super) const PACKAGE_ERROR: &str = "ChartPackageError";

/// A chart to pull or to pack.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// Its name in a HelmRepository, or its path in another source.
    pub chart: String,
    /// A version or a range, for a HelmRepository. By default the highest.
    pub version: String,
    pub source_ref: SourceRef,
    /// How often to look for a new version.
    pub interval: String,
    /// ChartVersion packs it again only when its version changes; Revision does so at each revision of the source.
    pub reconcile_strategy: String,
    /// Merged in order, they replace values.yaml. Paths are from the root of the source, or of a chart that is pulled.
    pub values_files: Vec<String>,
    pub ignore_missing_values_files: bool,
    /// Keeps the artifact as it is.
    pub suspend: bool,
    pub verify: Option<Verify>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

/// A HelmRepository, GitRepository or Bucket in the same namespace.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

/// The artifact's revision is the chart's version.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    pub common: Common,
    /// Always leads to the newest artifact.
    pub url: String,
    /// The revision of the source that was last looked at.
    pub observed_source_artifact_revision: String,
    pub observed_chart_name: String,
    /// With ignoreMissingValuesFiles, those that were found.
    pub observed_values_files: Vec<String>,
}

/// All that went into an artifact. The spec, the source and the ranges may have moved on since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pins {
    pub generation: i64,
    pub kind: String,
    pub source: String,
    pub chart: String,
    /// The version that is pulled, or the revision of the source's files.
    pub revision: String,
    /// In place of the chart's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values_files: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignore_missing_values_files: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Dependency {
    pub repository: String,
    pub name: String,
    pub version: String,
}

impl Dependency {
    /// A login in the address would be shown in the status, so it is dropped.
    pub fn new(address: &Address, version: &str) -> Self {
        Self { repository: display_url(&address.url), name: address.chart.clone(), version: version.to_owned() }
    }

    pub fn address(&self) -> Address {
        Address { url: self.repository.clone(), chart: self.name.clone() }
    }
}

impl Spec {
    pub(super) fn check(&self) -> Result<(), Failure> {
        if !["HelmRepository", "GitRepository", "Bucket"].contains(&self.source_ref.kind.as_str()) {
            let message = "spec.sourceRef.kind must be HelmRepository, GitRepository or Bucket";
            return Err(Failure::stalled("UnsupportedSourceKind", message));
        }
        if self.chart.is_empty() || self.chart.starts_with('/') {
            let message = "spec.chart must be a chart's name, or a path that does not start with /";
            return Err(Failure::stalled(INVALID_REFERENCE, message));
        }
        check_unverified(self.verify.as_ref())
    }

    pub fn source(&self, namespace: &str) -> ObjectKey {
        ObjectKey::new(Kind::SOURCE_GROUP, &self.source_ref.kind, namespace, &self.source_ref.name)
    }

    /// The version that was pulled for the artifact. Empty if there is none.
    pub fn pulled_version(&self, chart: &Object) -> String {
        let version = chart.text(&["status", "artifact", "revision"]);
        let is_rewritten = self.pins(chart, version, version).version.is_some();
        let own = version.split_once('+').filter(|_| is_rewritten).map_or(version, |(own, _)| own);
        Pins::of(chart).map_or_else(|| own.to_owned(), |pins| pins.revision)
    }

    /// With no dependencies yet. `revision` is as in [`Pins`], and `own_version` is the chart's.
    pub fn pins(&self, object: &Object, revision: &str, own_version: &str) -> Pins {
        let is_default = matches!(&self.values_files[..], [file] if file.trim_start_matches("./") == "values.yaml");
        let mut pins = Pins {
            generation: generation(object),
            kind: self.source_ref.kind.clone(),
            source: self.source_ref.name.clone(),
            chart: self.chart.clone(),
            revision: revision.to_owned(),
            values_files: if is_default { Vec::new() } else { self.values_files.clone() },
            ignore_missing_values_files: self.ignore_missing_values_files,
            ..Pins::default()
        };
        let by_revision = self.reconcile_strategy == "Revision" && !pins.is_pulled();
        let build = [
            by_revision.then(|| git::commit_of(revision).chars().take(12).collect()),
            (!pins.values_files.is_empty()).then(|| pins.generation.to_string()),
        ];
        let build: Vec<String> = build.into_iter().flatten().collect();
        pins.version = (!build.is_empty()).then(|| with_build(own_version, &build.join(".")));
        pins
    }
}

/// As Go's library writes a version: with three numbers and no `v`.
fn with_build(version: &str, build: &str) -> String {
    let version = version.trim_start_matches('v').split('+').next().unwrap_or_default();
    let (numbers, stage) = version.split_at(version.find('-').unwrap_or(version.len()));
    format!("{numbers}{}{stage}+{build}", ".0".repeat(3_usize.saturating_sub(numbers.split('.').count())))
}

impl Pins {
    /// None for an artifact that another controller has made.
    pub fn of(chart: &Object) -> Option<Self> {
        serde_json::from_str(chart.text(&["status", "artifact", "metadata", MADE_FROM])).ok()
    }

    pub fn is_pulled(&self) -> bool {
        self.kind == Kind::HelmRepository.name()
    }

    pub fn source(&self, namespace: &str) -> ObjectKey {
        ObjectKey::new(Kind::SOURCE_GROUP, &self.kind, namespace, &self.source)
    }

    /// Those of the artifact, if the spec and the chart's name and version are as they were. `self` is for the newest
    /// revision, where the chart says `facts`.
    pub fn standing(&self, chart: &Object, facts: &ChartFacts) -> Option<Self> {
        let is_same = chart.text(&["status", "observedChartName"]) == facts.name
            && Artifact::of(chart)?.revision == *self.version.as_ref().unwrap_or(&facts.version);
        Self::of(chart).filter(|old| is_same && old.generation == self.generation)
    }

    pub fn failure(&self, error: &Error) -> Failure {
        let reason = match error {
            Error::Files(problems) if problems.iter().any(|it| self.values_files.contains(&it.file)) => VALUES_ERROR,
            _ if self.is_pulled() => PULL_ERROR,
            Error::Fetch { .. } if !self.dependencies.is_empty() => DEPENDENCY_ERROR,
            _ => PACKAGE_ERROR,
        };
        Failure::new(reason, explain(error))
    }

    pub fn made(&self, stored: &Stored, source_revision: Option<&str>) -> Made {
        let ChartFacts { name, version } = stored.chart.clone().unwrap_or_default();
        let version = if self.is_pulled() && self.version.is_none() { self.revision.clone() } else { version };
        let is_packed = self.version.is_some() || !(self.is_pulled() || self.chart.ends_with(".tgz"));
        let (reason, verb) =
            if is_packed { ("ChartPackageSucceeded", "packaged") } else { ("ChartPullSucceeded", "pulled") };
        let values = Some(&stored.values_files).filter(|files| !files.is_empty());
        let merged = values.map(|files| format!(" and merged values files [{}]", files.join(" ")));
        Made {
            reason,
            message: format!("{verb} '{name}' chart with version '{version}'{}", merged.unwrap_or_default()),
            metadata: [(MADE_FROM.to_owned(), json!(self).to_string())].into(),
            fields: vec![
                ("observedChartName", json!(name)),
                ("observedSourceArtifactRevision", json!(source_revision)),
                ("observedValuesFiles", json!(values.filter(|_| self.ignore_missing_values_files))),
            ],
            ..Made::new(&version, format!("{name}-{version}.tgz"), stored)
        }
    }
}
