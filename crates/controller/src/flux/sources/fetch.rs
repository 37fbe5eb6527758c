//! One reconciliation of a source: finds the revision, and stores the artifact.

use std::sync::Arc;
use std::time::Instant;

use wharf_flux::Failure;
use wharf_flux::source::{self, Made, Source, failure, git, oci};
use wharf_manifest::Object;
use wharf_source::Keyring;
use wharf_source::artifacts::{Order, Stored, Ware};

use super::{charts, keyring_of};
use crate::flux::artifacts::commit;
use crate::world::World;

/// The artifact stays on the disk while its second part is held.
pub type Outcome = Result<(Made, Arc<Stored>), Failure>;

/// What a server has said since `asked` is not asked again.
pub async fn reconcile(world: &World, object: &Object, asked: Instant) -> Outcome {
    let spec = Source::read(object)?;
    let keyring = keyring_of(world, object, spec.access()).await?;
    match &spec {
        Source::Git(spec) => in_time(object, git::FAILED, from_git(world, spec, keyring, asked)).await,
        Source::Oci(spec) => in_time(object, oci::FAILED, from_registry(world, spec, keyring, asked)).await,
        Source::Repository(spec) => {
            let index = async {
                let stored = world.sources.newest_index(&spec.address_of_index(), &keyring).await;
                let stored = stored.map_err(|error| failure("Failed", &error))?;
                let file = format!("index-{}.yaml", stored.digest.trim_start_matches("sha256:"));
                Ok((Made::new(&stored.digest, file, &stored), stored))
            };
            in_time(object, "Failed", index).await
        }
        Source::Chart(spec) => charts::reconcile(world, object, spec, asked).await,
    }
}

/// Within the timeout of `source`.
pub async fn in_time(source: &Object, reason: &'static str, work: impl Future<Output = Outcome>) -> Outcome {
    let limit = source::timeout(source);
    tokio::time::timeout(limit, Box::pin(work)).await.unwrap_or_else(|_| {
        let cure = format!("check that the server can be reached, or raise the {}'s spec.timeout", source.kind());
        Err(Failure::new(reason, format!("fetching took longer than {limit:?}; {cure}")))
    })
}

async fn from_git(world: &World, spec: &git::Spec, keyring: Keyring, asked: Instant) -> Outcome {
    let (sources, address, failed) = (&world.sources, spec.address(), |error| failure(git::FAILED, &error));
    let revision = match spec.r#ref.commit.as_str() {
        "" => spec.r#ref.choose(&*sources.refs(&address, &keyring, asked).await.map_err(failed)?)?,
        commit => spec.r#ref.pinned(&sources.resolve(&address, commit, &keyring, asked).await.map_err(failed)?),
    };
    let (sha, mut signer) = (git::commit_of(&revision), None);
    if spec.verify.is_some() {
        signer = sources.signer(&address.at(sha), &keyring).await.map_err(failed)?.into_iter().next();
    }
    let order = Order { ware: Ware::Tarball(commit(spec, spec.sieve(), sha)), keyring };
    let stored = sources.artifact(&order).await.map_err(failed)?;
    Ok((Made { fields: spec.observed(), signer, ..Made::new(&revision, format!("{sha}.tar.gz"), &stored) }, stored))
}

async fn from_registry(world: &World, spec: &oci::Spec, keyring: Keyring, asked: Instant) -> Outcome {
    let (sources, address, failed) = (&world.sources, spec.address(), |error| failure(oci::FAILED, &error));
    let mut revision = spec.r#ref.digest.to_ascii_lowercase();
    if revision.is_empty() {
        let tag = match spec.r#ref.semver.is_empty() {
            true => spec.r#ref.plain_tag().to_owned(),
            false => spec.r#ref.highest(&sources.tags(&address, &keyring, asked).await.map_err(failed)?)?,
        };
        revision = format!("{tag}@{}", sources.digest_of(&address, &tag, &keyring, asked).await.map_err(failed)?);
    }
    let digest = oci::digest_of(&revision);
    let metadata = sources.annotations(&address.at(digest), &keyring).await.map_err(failed)?;
    let order = Order { ware: spec.cut().ware(&address, digest), keyring };
    let stored = sources.artifact(&order).await.map_err(|error| failure("OCIArtifactLayerOperationFailed", &error))?;
    let made = Made::new(&revision, format!("{digest}.tar.gz"), &stored);
    Ok((Made { fields: spec.observed(), metadata, ..made }, stored))
}
