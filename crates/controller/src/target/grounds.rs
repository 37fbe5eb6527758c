//! What an app's renders rested on, and whether that is still so.

use std::sync::Arc;

use wharf_argo::Condition;
use wharf_manifest::Object;
use wharf_source::{Basis, Cache, Keyring, Offer};

use super::lookup::lookup;
use super::render::fetch;
use super::{Aim, Inputs, Reading, failure};

pub struct Grounds {
    /// For each source, unless it only lends its files.
    pub sources: Vec<Option<Source>>,
    /// Of each object that the app's annotations bring in.
    pub given: Vec<Version>,
}

pub struct Source {
    /// Of the files that override the source, whether they exist or not.
    pub steering: Basis,
    pub basis: Arc<Basis>,
    pub names_revision: bool,
}

/// The UID and resource version of an object, if it exists.
type Version = Option<(String, String)>;

pub fn version(object: Option<&Object>) -> Version {
    object.map(|object| (object.uid().to_owned(), object.resource_version().to_owned()))
}

impl Grounds {
    /// Whether they take in objects of a cluster, or branches that the files name.
    pub fn may_age(&self) -> bool {
        !self.given.is_empty() || self.bases().any(Basis::may_age)
    }

    pub fn are_alike_under(&self, then: &Keyring, now: &Keyring) -> bool {
        then == now || self.bases().all(|basis| basis.is_alike_under(then, now))
    }

    /// Whether what was rendered for `then` would come out the same for `now`, which has the same sources.
    pub async fn hold(&self, inputs: &Inputs<'_>, then: &Aim, now: &Aim) -> Result<bool, Condition> {
        Ok((then.revisions == now.revisions || self.files_hold(inputs, then, now).await?)
            && (!self.may_age() || self.are_fresh(inputs).await?))
    }

    async fn files_hold(&self, Inputs { world, .. }: &Inputs<'_>, then: &Aim, now: &Aim) -> Result<bool, Condition> {
        let reading = Reading::Remote(Cache::Use);
        let refs = &reading.refs(now);
        for ((source, before), (origin, revision)) in self.sources.iter().zip(&then.revisions).zip(now.pins()) {
            let Some(Source { steering, basis, names_revision }) = source else { continue };
            if *names_revision && before != revision {
                return Ok(false);
            }
            let offer = Offer { files: &reading.files(origin, revision), refs, keyring: &world.keyring };
            for basis in [steering, basis] {
                if !world.sources.files_hold(basis, offer).await.map_err(failure)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    async fn are_fresh(&self, inputs: &Inputs<'_>) -> Result<bool, Condition> {
        let (world, annotations) = (inputs.world, wharf_argo::inputs::Inputs::of(inputs.app)?);
        for (input, known) in annotations.wanted.iter().zip(&self.given) {
            if version(fetch(world, input).await?.as_ref()) != *known {
                return Ok(false);
            }
        }
        let lookup = annotations.looks_up.then(|| lookup(inputs));
        for Source { basis, .. } in self.sources.iter().flatten() {
            if !world.sources.is_fresh(basis, &world.keyring, lookup.as_ref(), inputs.as_of).await.map_err(failure)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn bases(&self) -> impl Iterator<Item = &Basis> {
        self.sources.iter().flatten().flat_map(|source| [&source.steering, &source.basis])
    }
}
