//! What a source would give at another revision, or from a working copy. It is for plans, and stores no status.

use std::time::Instant;

use wharf_flux::Failure;
use wharf_flux::source::{Source, anonymous, explain, oci};
use wharf_manifest::Object;
use wharf_source::artifacts::Order;

use super::artifacts::{Chart, Fetched, blame, chart_of, files_of, working_copy_of};
use super::sources::charts;
use crate::Proposal;
use crate::target::WORKING_COPY;
use crate::world::World;

const FAILED: &str = "ArtifactFailed";

pub async fn files_for(home: &World, source: &Object, proposal: Proposal<'_>) -> Result<Fetched, Failure> {
    match proposal {
        Proposal::Folder(root) => Ok(Fetched {
            revision: WORKING_COPY.to_owned(),
            files: working_copy_of(source, root),
            keyring: anonymous(),
        }),
        Proposal::Revision(revision) => files_of(home, source, Some(revision)).await,
        Proposal::Current | Proposal::Rollback(_) => files_of(home, source, None).await,
    }
}

/// A proposed chart has no digest, and only one from an OCIRepository has a revision.
pub async fn chart_for(home: &World, source: &Object, proposal: Proposal<'_>) -> Result<Chart, Failure> {
    if matches!(proposal, Proposal::Current | Proposal::Rollback(_)) {
        return chart_of(home, source).await;
    }
    let read = async {
        let (revision, order) = match (Source::read(source)?, proposal) {
            (Source::Chart(spec), _) => {
                (String::new(), charts::proposed_order(home, source, &spec, proposal, Instant::now()).await?)
            }
            (Source::Oci(spec), Proposal::Revision(_)) => {
                let Fetched { revision, keyring, .. } = files_for(home, source, proposal).await?;
                let ware = spec.cut().ware(&spec.address(), oci::digest_of(&revision));
                (revision, Order { ware, keyring })
            }
            _ => return Err(no_working_copy()),
        };
        let (bytes, it) = home.sources.chart(&order).await.map_err(|error| Failure::new(FAILED, explain(&error)))?;
        Ok(Chart { bytes, name: it.name, version: it.version, revision })
    };
    Box::pin(read).await.map_err(|failure| blame(source, &failure))
}

pub(super) fn no_working_copy() -> Failure {
    Failure::new(FAILED, "--local stands for a Git repository, and the chart is in none: use --revision")
}
