//! A HelmChart's artifact: what goes into it now, and what went into the one that the status has.

use std::time::Instant;

use wharf_cluster::Query;
use wharf_flux::source::chart::{DEPENDENCY_ERROR, Dependency, INVALID_REFERENCE, PULL_ERROR, Pins, Spec};
use wharf_flux::source::{Source, explain, repository};
use wharf_flux::{Artifact, Failure, Kind, is_ready, is_suspended};
use wharf_manifest::{Object, ObjectKey};
use wharf_source::Keyring;
use wharf_source::artifacts::{ChartFacts, ChartOrigin, Order, Packing, Ware};
use wharf_source::semver::{self, Version};

use super::fetch::{Outcome, in_time};
use super::keyring_of;
use crate::Proposal;
use crate::flux::artifacts::{Fetched, blame, stored_files};
use crate::flux::proposal::{files_for, no_working_copy};
use crate::flux::resource;
use crate::world::World;

const UNAVAILABLE: &str = "SourceUnavailable";

pub async fn reconcile(world: &World, chart: &Object, spec: &Spec, asked: Instant) -> Outcome {
    let source = read_source(world, &spec.source(chart.namespace())).await?;
    let seen = Artifact::of(&source).map(|artifact| artifact.revision);
    let build = async |pins: Pins| -> Outcome {
        let order = order(world, &source, &pins).await?;
        let stored = world.sources.artifact(&order).await.map_err(|error| pins.failure(&error))?;
        Ok((pins.made(&stored, seen.as_deref()), stored))
    };
    if source.kind() == Kind::HelmRepository.name() {
        let pull = async { build(to_pull(world, chart, spec, &source, &spec.version, asked).await?).await };
        return in_time(&source, PULL_ERROR, pull).await;
    }
    let (newest, facts) = to_pack(world, chart, spec, &files(world, &source, None).await?).await?;
    let standing = newest.standing(chart, &facts);
    // A commit can vanish, and then the newest must do.
    if let Some(standing) = standing
        && let Ok(built) = build(standing).await
    {
        return Ok(built);
    }
    build(with_versions(world, chart.namespace(), newest, asked).await?).await
}

/// None if only the controller that has made the artifact can. `version` is the artifact's revision.
pub async fn stored_order(world: &World, chart: &Object, spec: &Spec, version: &str) -> Result<Option<Order>, Failure> {
    if let Some(pins) = Pins::of(chart) {
        return order(world, &read_source(world, &pins.source(chart.namespace())).await?, &pins).await.map(Some);
    }
    let (source, now) = (read_source(world, &spec.source(chart.namespace())).await?, Instant::now());
    let pins = match Source::read(&source) {
        Err(_) if is_ready(chart) => return Ok(None),
        _ if source.kind() == Kind::HelmRepository.name() => {
            to_pull(world, chart, spec, &source, &spec.pulled_version(chart), now).await?
        }
        _ => {
            let seen = Some(chart.text(&["status", "observedSourceArtifactRevision"])).filter(|it| !it.is_empty());
            let (pins, facts) = to_pack(world, chart, spec, &files(world, &source, seen).await?).await?;
            if Version::parse(&facts.version) != Version::parse(version) {
                let message = format!("its source has the version {}, not {version}; reconcile it", facts.version);
                return Err(Failure::new(INVALID_REFERENCE, message));
            }
            with_versions(world, chart.namespace(), pins, now).await?
        }
    };
    // The generation in its version may be an earlier one.
    let pins = Pins { version: pins.version.is_some().then(|| version.to_owned()), ..pins };
    order(world, &source, &pins).await.map(Some)
}

/// The chart at another version or, if it is in a Git repository, as another revision or a working copy has it.
pub async fn proposed_order(
    world: &World,
    chart: &Object,
    spec: &Spec,
    proposal: Proposal<'_>,
    asked: Instant,
) -> Result<Order, Failure> {
    let source = read_source(world, &spec.source(chart.namespace())).await?;
    if source.kind() == Kind::HelmRepository.name() {
        let Proposal::Revision(version) = proposal else { return Err(no_working_copy()) };
        return order(world, &source, &to_pull(world, chart, spec, &source, version, asked).await?).await;
    }
    let fetched = files_for(world, &source, proposal).await?;
    let pins = with_versions(world, chart.namespace(), to_pack(world, chart, spec, &fetched).await?.0, asked).await?;
    packed(world, &source, &pins, ChartOrigin::Path(fetched.files, pins.chart.clone()), fetched.keyring).await
}

async fn read_source(world: &World, key: &ObjectKey) -> Result<Object, Failure> {
    crate::flux::read_source(world, key).await.map_err(|failure| Failure { reason: UNAVAILABLE, ..failure })
}

async fn way_to(world: &World, repository: &Object) -> Result<(repository::Spec, Keyring), Failure> {
    let read = async {
        let Source::Repository(spec) = Source::read(repository)? else {
            return Err(Failure::new(UNAVAILABLE, "it is no HelmRepository"));
        };
        let keyring = keyring_of(world, repository, Some(spec.access())).await?;
        Ok((spec, keyring))
    };
    read.await.map_err(|failure| Failure { reason: failure.reason, ..blame(repository, &failure) })
}

async fn files(world: &World, source: &Object, earlier: Option<&str>) -> Result<Fetched, Failure> {
    let reason = if Artifact::of(source).is_some() { UNAVAILABLE } else { "NoSourceArtifact" };
    stored_files(world, source, earlier).await.map_err(|failure| Failure { reason, ..blame(source, &failure) })
}

/// A range is looked up in the index that the HelmRepository has stored.
async fn to_pull(
    world: &World,
    chart: &Object,
    spec: &Spec,
    source: &Object,
    wanted: &str,
    asked: Instant,
) -> Result<Pins, Failure> {
    let (repository, keyring) = way_to(world, source).await?;
    let (wanted, failed) = (wanted.trim(), |error| Failure::new(PULL_ERROR, explain(&error)));
    let about = |reason, why: &str| Failure { reason, ..blame(source, &Failure::new(reason, why)) };
    let version = if repository.is_oci() {
        world.sources.resolve(&repository.address_of(&spec.chart), wanted, &keyring, asked).await.map_err(failed)?
    } else {
        let digest = Artifact::of(source).ok_or_else(|| about("NoSourceArtifact", "it has no index yet"))?.revision;
        let order =
            Order { ware: Ware::Index { repository: repository.address_of_index(), digest: digest.clone() }, keyring };
        let index = world.sources.artifact(&order).await.map_err(failed)?;
        // The stored index is lost and the server's is newer, which a suspended HelmRepository must not let through.
        let (is_frozen, current) = (is_suspended(source) && index.digest != digest, spec.pulled_version(chart));
        let wanted = match semver::choose(wanted, [current.as_str()].into_iter()) {
            _ if !is_frozen || semver::is_exact(wanted) => wanted,
            Some(current) => current,
            None => return Err(about("NoSourceArtifact", "its index has changed while it is suspended; resume it")),
        };
        index.version_of(&spec.chart, wanted).map_err(|why| about(INVALID_REFERENCE, &why))?
    };
    Ok(spec.pins(chart, &version, &version))
}

/// The dependencies in the pins may still be ranges.
async fn to_pack(world: &World, chart: &Object, spec: &Spec, from: &Fetched) -> Result<(Pins, ChartFacts), Failure> {
    let outline = world.sources.outline(&from.files, &spec.chart, &from.keyring).await;
    let outline = outline.map_err(|error| Failure::new(INVALID_REFERENCE, explain(&error)))?;
    let dependencies = outline.lacking.iter().map(|(address, range)| Dependency::new(address, range)).collect();
    Ok((Pins { dependencies, ..spec.pins(chart, &from.revision, &outline.facts.version) }, outline.facts))
}

async fn with_versions(world: &World, namespace: &str, mut pins: Pins, asked: Instant) -> Result<Pins, Failure> {
    let keyrings = keyrings(world, namespace, &pins.dependencies).await?;
    for (dependency, keyring) in pins.dependencies.iter_mut().zip(keyrings) {
        let version = world.sources.resolve(&dependency.address(), &dependency.version, &keyring, asked).await;
        dependency.version = version.map_err(|error| Failure::new(DEPENDENCY_ERROR, explain(&error)))?;
    }
    Ok(pins)
}

/// Each dependency gets the login of a HelmRepository of the namespace that has its address, or none.
async fn keyrings(world: &World, namespace: &str, dependencies: &[Dependency]) -> Result<Vec<Keyring>, Failure> {
    let (mut keyrings, mut repositories) = (Vec::new(), Vec::new());
    if !dependencies.is_empty() {
        let listed = world.home.list(&resource(Kind::HelmRepository), &Query::whole(namespace)).await;
        let fault = |error| Failure::new(DEPENDENCY_ERROR, format!("cannot list the HelmRepositories: {error}"));
        repositories = listed.map_err(fault)?;
    }
    for Dependency { repository, .. } in dependencies {
        let serves = |it: &&Object| wharf_flux::spec_of::<repository::Spec>(it).is_ok_and(|it| it.serves(repository));
        keyrings.push(match repositories.iter().find(serves) {
            Some(repository) => way_to(world, repository).await?.1,
            None => wharf_flux::source::anonymous(),
        });
    }
    Ok(keyrings)
}

async fn order(world: &World, source: &Object, pins: &Pins) -> Result<Order, Failure> {
    let (origin, keyring) = if pins.is_pulled() {
        let (repository, keyring) = way_to(world, source).await?;
        (ChartOrigin::Pulled(repository.address_of(&pins.chart).at(&pins.revision)), keyring)
    } else {
        let Fetched { files, keyring, .. } = files(world, source, Some(&pins.revision)).await?;
        (ChartOrigin::Path(files, pins.chart.clone()), keyring)
    };
    packed(world, source, pins, origin, keyring).await
}

async fn packed(
    world: &World,
    source: &Object,
    pins: &Pins,
    origin: ChartOrigin,
    keyring: Keyring,
) -> Result<Order, Failure> {
    let keyrings = keyrings(world, source.namespace(), &pins.dependencies).await?;
    let packing = Packing {
        origin,
        version: pins.version.clone(),
        values_files: pins.values_files.clone(),
        ignore_missing_values_files: pins.ignore_missing_values_files,
        dependencies: pins.dependencies.iter().map(|it| it.address().at(&it.version)).zip(keyrings).collect(),
        edition: pins.generation,
    };
    Ok(Order { ware: Ware::Chart(Box::new(packing)), keyring })
}
