//! Where a release's chart comes from, and what it is then called.

use serde_json::json;
use wharf_manifest::{Object, ObjectKey, drop_nulls};
use wharf_semver::Version;

use super::{Spec, Values};
use crate::marks::labels_for;
use crate::{Artifact, Failure, Kind, READY, STALLED, Truth, condition, generation};

/// So many digits of an OCI digest go into the chart's version.
const DIGITS: usize = 12;

/// What a revision must have been made from to be up to date.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wanted {
    /// The chart's.
    pub name: String,
    pub version: String,
    /// Empty unless the chart comes from an OCIRepository.
    pub oci_digest: String,
    pub config_digest: String,
    /// See [`Values::flux_digest`].
    pub flux_digest: String,
}

impl Wanted {
    /// `name` and `version` are what the chart says of itself.
    pub fn new(
        (name, version): (&str, &str),
        source: &ObjectKey,
        artifact: &Artifact,
        values: &Values,
    ) -> Result<Self, Failure> {
        let (name, version, config_digest) = (name.to_owned(), version.to_owned(), values.digest.clone());
        let flux_digest = values.flux_digest.clone();
        if Kind::of(source) != Some(Kind::OciRepository) {
            return Ok(Self { name, version, oci_digest: String::new(), config_digest, flux_digest });
        }
        let refuse =
            |fault: &str| Failure::new("ChartMutateError", format!("{source} has {}, {fault}", artifact.revision));
        let parsed = Version::parse(&version).ok_or_else(|| refuse("whose Chart.yaml has no semantic version"))?;
        let (tag, digest) = artifact.revision.split_once('@').unwrap_or(("", &artifact.revision));
        let tagged = Version::parse(&tag.replace('_', "+"));
        if tagged.as_ref().is_some_and(|tagged| *tagged != parsed) {
            return Err(refuse(&format!("but its chart says {version}: push it under that tag")));
        }
        let digits = digest
            .split_once(':')
            .and_then(|(_, sum)| sum.get(..DIGITS))
            .ok_or_else(|| refuse("which has no digest"))?;
        let [major, minor, patch] = parsed.numbers;
        let release = version.split('+').next().unwrap_or_default();
        let stage = release.find('-').map_or("", |at| &release[at..]);
        let oci_digest = if tagged.is_some() { digest } else { &artifact.revision }.to_owned();
        Ok(Self {
            name,
            version: format!("{major}.{minor}.{patch}{stage}+{digits}"),
            oci_digest,
            config_digest,
            flux_digest,
        })
    }
}

/// The object whose artifact is the chart.
pub fn source_key(release: &Object, spec: &Spec) -> Result<ObjectKey, Failure> {
    let key = match (&spec.chart, &spec.chart_ref) {
        (Some(template), None) => Kind::HelmChart.named(
            &template.spec.source_ref.key(release.namespace()).namespace,
            &format!("{}-{}", release.namespace(), release.name()),
        ),
        (None, Some(reference)) => reference.key(release.namespace()),
        _ => return Err(Failure::stalled("InvalidSpec", "give either spec.chart or spec.chartRef")),
    };
    match Kind::of(&key) {
        Some(Kind::HelmChart | Kind::OciRepository) => Ok(key),
        _ => Err(Failure::stalled(
            "InvalidSpec",
            format!("spec.chartRef names {key}: use an OCIRepository or a HelmChart"),
        )),
    }
}

/// The HelmChart that `spec.chart` asks for.
pub fn helm_chart(release: &Object, spec: &Spec) -> Option<Object> {
    let (key, template) = (source_key(release, spec).ok()?, spec.chart.as_ref()?);
    let (chart, mut labels) = (&template.spec, template.metadata.labels.clone());
    labels.extend(labels_for(&release.key()).map(|(key, value)| (key, value.to_owned())));
    let interval = chart.interval.as_deref().or(release.at(&["spec", "interval"]).as_str());
    let annotations = Some(&template.metadata.annotations).filter(|all| !all.is_empty());
    let mut body = json!({
        "apiVersion": format!("{}/{}", key.group, Kind::HelmChart.version()),
        "kind": key.kind,
        "metadata": {"namespace": key.namespace, "name": key.name, "labels": labels, "annotations": annotations},
        "spec": {
            "chart": chart.chart,
            "version": chart.version.as_deref().filter(|version| !version.is_empty()).unwrap_or("*"),
            "sourceRef": {"kind": chart.source_ref.kind, "name": chart.source_ref.name},
            "interval": interval.unwrap_or("10m"),
            "reconcileStrategy": chart.reconcile_strategy.as_deref().unwrap_or("ChartVersion"),
            "valuesFiles": Some(&chart.values_files).filter(|files| !files.is_empty()),
            "ignoreMissingValuesFiles": chart.ignore_missing_values_files.then_some(true),
            "verify": chart.verify,
        },
    });
    drop_nulls(&mut body);
    Some(Object::new(body))
}

/// Whether to apply `wanted` would add or change nothing. Flux spells the interval in its own way.
pub fn is_chart_current(live: &Object, wanted: &Object) -> bool {
    let spec = |chart: &Object| {
        let mut spec = Object::new(chart.at(&["spec"]).clone());
        spec.remove(&["interval"]);
        spec.remove(&["suspend"]);
        (spec, crate::duration(chart.text(&["spec", "interval"])))
    };
    let has_all = |field: &str| {
        let mut pairs = wanted.at(&["metadata", field]).as_object().into_iter().flatten();
        pairs.all(|(key, value)| live.at(&["metadata", field, key]) == value)
    };
    spec(live) == spec(wanted) && has_all("labels") && has_all("annotations")
}

/// The source's artifact, once that is for its current spec. One that fails to refresh still serves what it has.
pub fn check_source(key: &ObjectKey, source: &Object) -> Result<Artifact, Failure> {
    let is_current = source.at(&["status", "observedGeneration"]) == generation(source);
    Artifact::of(source).filter(|_| is_current && condition(source, STALLED).is_none()).ok_or_else(|| {
        let trouble = condition(source, READY).filter(|ready| ready.status == Truth::False);
        let reason = trouble.map_or_else(|| "it has no artifact for its spec yet".to_owned(), |ready| ready.message);
        Failure::new("SourceNotReady", format!("{key} is not ready: {reason}"))
    })
}
