//! An app's sources, each resolved to a revision that the project allows.

use std::time::Instant;

use wharf_argo::options::Options;
use wharf_argo::source::{Origin, Origins};
use wharf_argo::{Condition, Edition};

use super::failure;
use crate::world::World;

/// Stands for the commit of a working copy.
pub const WORKING_COPY: &str = "0000000000000000000000000000000000000000";

/// What to compare with, or sync to.
#[derive(Clone, Debug, PartialEq)]
pub struct Aim {
    pub origins: Origins,
    /// Resolved, one for each source.
    pub revisions: Vec<String>,
    pub options: Options,
}

impl Aim {
    /// `asked` may name other revisions than the sources' own.
    pub async fn resolve(
        world: &World,
        origins: Origins,
        asked: &[String],
        options: Options,
        as_of: Instant,
    ) -> Result<Self, Condition> {
        let revisions = resolve(world, &origins, asked, as_of).await?;
        Ok(Self { origins, revisions, options })
    }

    pub fn edition(&self) -> Edition {
        self.origins.edition(&self.revisions)
    }

    pub fn pins(&self) -> impl Iterator<Item = (&Origin, &String)> {
        self.origins.iter().zip(&self.revisions)
    }
}

pub async fn resolve(
    world: &World,
    origins: &Origins,
    asked: &[String],
    as_of: Instant,
) -> Result<Vec<String>, Condition> {
    let wanted: Vec<(&Origin, &str)> = origins.iter().zip(origins.revisions_for(asked)?).collect();
    let mut resolved: Vec<String> = Vec::new();
    for (origin, revision) in &wanted {
        // An operation may name other sources than the spec, which is all that admission has seen.
        world.mandate.iter().try_for_each(|mandate| mandate.check_source(&origin.url))?;
        // A push between two listings must not give an app one branch at two commits.
        let twin = wanted.iter().zip(&resolved).find(|((other, its), _)| other.moves_with(origin) && its == revision);
        resolved.push(match twin {
            Some((_, commit)) => commit.clone(),
            None if *revision == WORKING_COPY => WORKING_COPY.to_owned(),
            None => world.sources.resolve(&origin.address(), revision, &world.keyring, as_of).await.map_err(failure)?,
        });
    }
    Ok(resolved)
}

/// A sync that is taken up again has an aim that was resolved under the project as it then was.
pub async fn check(world: &World, aim: &Aim) -> Result<(), Condition> {
    for origin in aim.origins.iter() {
        world.mandate.iter().try_for_each(|mandate| mandate.check_source(&origin.url))?;
    }
    check_signatures(world, aim).await
}

/// Only commits have signatures. As in Argo CD, the project's keys say nothing of charts and artifacts.
async fn check_signatures(world: &World, aim: &Aim) -> Result<(), Condition> {
    let Some(mandate) = world.mandate.as_ref().filter(|it| !it.project.signature_keys().is_empty()) else {
        return Ok(());
    };
    for (origin, commit) in aim.pins().filter(|(origin, commit)| origin.is_git() && *commit != WORKING_COPY) {
        let signers = world.sources.signer(&origin.address().at(commit), &world.keyring).await.map_err(failure)?;
        mandate.check_signature(commit, &signers)?;
    }
    Ok(())
}
