//! What a source's status stands for. Nothing here needs the process that wrote that status.

use std::path::Path;
use std::time::Instant;

use futures::future::BoxFuture;
use wharf_flux::source::{self, Source, git, oci};
use wharf_flux::{Artifact, Failure, is_ready};
use wharf_manifest::Object;
use wharf_source::artifacts::{Download, Order, Origin, Sieve, Ware};
use wharf_source::{Error, Files, Keyring};

use super::sources::{charts, keyring_of};
use crate::world::World;

const FAILED: &str = "ArtifactFailed";
/// Hands an object to a controller that was started for that key.
const SHARD_LABEL: &str = "sharding.fluxcd.io/key";

pub struct Fetched {
    pub revision: String,
    pub files: Files,
    pub keyring: Keyring,
}

pub struct Chart {
    /// The packed chart.
    pub bytes: Vec<u8>,
    pub name: String,
    pub version: String,
    /// That of `status.artifact`.
    pub revision: String,
}

/// The files of `status.artifact` or, with a `revision`, of another branch, tag, commit or digest. It reads the
/// source's Secrets; the files themselves are fetched when they are first read.
pub async fn files_of(world: &World, source: &Object, revision: Option<&str>) -> Result<Fetched, Failure> {
    let fetched = match revision {
        Some(revision) => Box::pin(files_at(world, source, revision)).await,
        None => Box::pin(stored_files(world, source, None)).await,
    };
    fetched.map_err(|failure| blame(source, &failure))
}

/// A working copy, without what the source would leave out.
pub fn working_copy_of(source: &Object, root: &Path) -> Files {
    let ignore = source.text(&["spec", "ignore"]).to_owned();
    let sieve = match wharf_flux::spec_of::<git::Spec>(source) {
        Ok(spec) => spec.sieve(),
        Err(_) => Sieve { ignore, ..Sieve::default() },
    };
    sieve.over(Origin::Folder(root.to_owned()))
}

/// The artifact of a HelmChart, an OCIRepository or an ExternalArtifact.
pub async fn chart_of(world: &World, source: &Object) -> Result<Chart, Failure> {
    let read = async {
        let (Artifact { revision, .. }, order) = order_of(world, source).await?;
        let (bytes, facts) = world.sources.chart(&order).await.map_err(failed)?;
        Ok(Chart { bytes, name: facts.name, version: facts.version, revision })
    };
    Box::pin(read).await.map_err(|failure| blame(source, &failure))
}

/// How to make `status.artifact` again.
pub(super) fn order_of<'a>(world: &'a World, source: &'a Object) -> BoxFuture<'a, Result<(Artifact, Order), Failure>> {
    Box::pin(async move {
        let artifact = artifact_of(source)?;
        let download = Order { ware: Ware::Download(download(&artifact)), keyring: source::anonymous() };
        let Some(spec) = spec_if_ours(source)? else { return Ok((artifact, download)) };
        let (revision, keyring) = (&artifact.revision, keyring_of(world, source, spec.access()).await?);
        let ware = match &spec {
            Source::Git(spec) => Ware::Tarball(commit(spec, git::observed_sieve(source)?, revision)),
            Source::Oci(spec) => oci::Cut::observed(source).ware(&spec.address(), revision),
            Source::Repository(spec) => Ware::Index { repository: spec.address_of_index(), digest: revision.clone() },
            Source::Chart(spec) => {
                let order = charts::stored_order(world, source, spec, revision).await?;
                return Ok((artifact, order.unwrap_or(download)));
            }
        };
        Ok((artifact, Order { ware, keyring }))
    })
}

/// `earlier` is a revision that the artifact has had. Another controller's is only to be had as it is now.
pub(super) async fn stored_files(world: &World, source: &Object, earlier: Option<&str>) -> Result<Fetched, Failure> {
    let spec = spec_if_ours(source)?;
    let artifact = artifact_of(source)?;
    let revision = earlier.unwrap_or(&artifact.revision).to_owned();
    let files = match &spec {
        None => Sieve::default().over(Origin::Download(download(&artifact))),
        Some(Source::Git(spec)) => commit(spec, git::observed_sieve(source)?, &revision),
        Some(Source::Oci(spec)) => oci::Cut::observed(source).files(&spec.address(), &revision),
        Some(_) => return Err(has_no_files()),
    };
    let keyring = keyring_of(world, source, spec.as_ref().and_then(Source::access)).await?;
    Ok(Fetched { revision, files, keyring })
}

async fn files_at(world: &World, source: &Object, wanted: &str) -> Result<Fetched, Failure> {
    let (spec, now) = (Source::read(source)?, Instant::now());
    let keyring = keyring_of(world, source, spec.access()).await?;
    let (revision, files) = match &spec {
        Source::Git(spec) => {
            let (name, wanted) = match wanted.rsplit_once("sha1:") {
                Some((name, sha)) => (name.trim_end_matches('@'), sha),
                None => (wanted, wanted),
            };
            let sha = world.sources.resolve(&spec.address(), wanted, &keyring, now).await.map_err(failed)?;
            let revision = git::revision(if sha.starts_with(name) { "" } else { name }, &sha);
            (revision, commit(spec, spec.sieve(), &sha))
        }
        Source::Oci(spec) => {
            let address = spec.address();
            let digest =
                world.sources.resolve(&address, oci::digest_of(wanted), &keyring, now).await.map_err(failed)?;
            let revision = if wanted.contains(':') { wanted.to_owned() } else { format!("{wanted}@{digest}") };
            (revision, spec.cut().files(&address, &digest))
        }
        _ => return Err(has_no_files()),
    };
    Ok(Fetched { revision, files, keyring })
}

pub(super) fn commit(spec: &git::Spec, sieve: Sieve, revision: &str) -> Files {
    sieve.over(Origin::Commit(spec.address().at(git::commit_of(revision))))
}

/// None if only another controller can have made the artifact: we never call a source ready that we refuse.
fn spec_if_ours(source: &Object) -> Result<Option<Source>, Failure> {
    let is_in_shard = source.label(SHARD_LABEL).is_some() && !source::is_ours(source);
    let is_foreign = is_in_shard || wharf_flux::Kind::of(&source.key()).is_none();
    match Source::read(source) {
        _ if is_foreign => Ok(None),
        Err(_) if is_ready(source) => Ok(None),
        spec => spec.map(Some),
    }
}

fn artifact_of(source: &Object) -> Result<Artifact, Failure> {
    Artifact::of(source).ok_or_else(|| {
        let ready = wharf_flux::condition(source, wharf_flux::READY).filter(|it| it.status == wharf_flux::Truth::False);
        Failure::new(FAILED, ready.map_or_else(|| "it has no artifact yet".to_owned(), |ready| ready.message))
    })
}

fn download(artifact: &Artifact) -> Download {
    Download { url: artifact.url.clone(), digest: artifact.digest.clone() }
}

fn has_no_files() -> Failure {
    Failure::new(FAILED, "it has no files to build; refer to a GitRepository or an OCIRepository")
}

fn failed(error: Error) -> Failure {
    source::failure(FAILED, &error)
}

/// What is final for a source is not for its users, as the source can be mended.
pub(super) fn blame(source: &Object, failure: &Failure) -> Failure {
    Failure::new(FAILED, format!("{} {}/{}: {failure}", source.kind(), source.namespace(), source.name()))
}
