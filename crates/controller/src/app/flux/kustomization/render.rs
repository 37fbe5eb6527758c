//! Keeps a Kustomization's target at its source's artifact, rendering only when something that it read has changed.

use std::sync::Arc;

use wharf_flux::kustomization::{Spec, inputs_of};
use wharf_flux::{Artifact, Failure, spec_of};
use wharf_manifest::Object;
use wharf_source::{Basis, Cache, Job, Offer};

use crate::app::Actor;
use crate::flux::artifacts::files_of;
use crate::flux::{artifact_of, build, job_of, source_of};
use crate::target::Target;

/// What the last render was of.
pub struct Footing {
    spec: Arc<str>,
    job: Job,
    basis: Arc<Basis>,
}

/// The last try. It stands for as long as the round and the artifact do.
pub struct Tried {
    round: u64,
    artifact: Artifact,
    failure: Option<Failure>,
}

impl Actor {
    pub(super) async fn source_of_kustomization(&mut self) -> Result<(Spec, Object, Artifact), Failure> {
        let object = self.app.real();
        let spec: Spec = spec_of(object).map_err(|fault| Failure::stalled("BuildFailed", fault))?;
        let (key, inputs) = (source_of(object), inputs_of(&spec, object.namespace()));
        self.follow(inputs);
        let source = self.flux_source(&key).await?;
        let artifact = artifact_of(&source)?;
        Ok((spec, source, artifact))
    }

    pub(in crate::app::flux) async fn render_kustomization(&mut self) -> Result<Arc<Target>, Failure> {
        match self.source_of_kustomization().await {
            Ok((spec, source, artifact)) => self.render_artifact(&spec, &source, &artifact).await,
            Err(failure) => {
                self.tell_siblings(Vec::new(), false);
                Err(failure)
            }
        }
    }

    /// Also tells the other apps what it declares.
    pub(super) async fn render_artifact(
        &mut self,
        spec: &Spec,
        source: &Object,
        artifact: &Artifact,
    ) -> Result<Arc<Target>, Failure> {
        let (round, catalog) = (self.flux.round, self.world.discovery.catalog());
        self.current.target.take_if(|target| !target.suits(&catalog));
        let tried = self.flux.kustomization.tried.as_ref().filter(|it| it.round == round && it.artifact == *artifact);
        let outcome = match (tried.map(|it| &it.failure), &self.current.target) {
            (Some(Some(failure)), _) => Err(failure.clone()),
            (Some(None), Some(target)) => Ok(target.clone()),
            _ => self.renew(spec, source, &artifact.revision).await,
        };
        let failure = outcome.as_ref().err().cloned();
        self.flux.kustomization.tried = Some(Tried { round, artifact: artifact.clone(), failure });
        self.tell_siblings(vec![artifact.revision.clone()], outcome.is_ok());
        outcome
    }

    async fn renew(&mut self, spec: &Spec, source: &Object, revision: &str) -> Result<Arc<Target>, Failure> {
        let fetched = files_of(&self.term.world, source, None).await?;
        let job = job_of(&self.world, &self.around, &self.app, spec, fetched.files, fetched.keyring).await?;
        // As in Flux, a file from an HTTP address is fetched again in each round.
        let has_downloads = self.flux.kustomization.footing.as_ref().is_some_and(|it| it.basis.has_downloads);
        if !has_downloads
            && self.would_render_the_same(&job).await
            && let Some(target) = &mut self.current.target
        {
            Target::move_to(target, revision);
            return Ok(target.clone());
        }
        let cache = if has_downloads { Cache::Bypass } else { Cache::Use };
        let (target, basis) = build(&self.world, &self.around, &self.app, spec, (&job, cache), revision).await?;
        self.flux.kustomization.footing = Some(Box::new(Footing { spec: self.app.spec_text(), job, basis }));
        Ok(self.current.target.insert(Arc::new(target)).clone())
    }

    async fn would_render_the_same(&self, job: &Job) -> bool {
        let Some(Footing { spec, job: old, basis }) = self.flux.kustomization.footing.as_deref() else { return false };
        let (sources, offer) =
            (&self.world.sources, Offer { files: &job.files, refs: &job.refs, keyring: &job.keyring });
        *spec == self.app.spec_text()
            && old.recipe == job.recipe
            && (old.keyring == job.keyring || basis.is_alike_under(&old.keyring, &job.keyring))
            && (old.files == job.files || sources.files_hold(basis, offer).await == Ok(true))
            && (!basis.may_age()
                || sources.is_fresh(basis, &job.keyring, None, self.follower.as_of()).await == Ok(true))
    }
}
