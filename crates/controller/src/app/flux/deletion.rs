//! Flux's finalizer: deletes what the ledger holds, if the spec says so, through the same guards as a prune.

use std::time::Instant;

use wharf_argo::options::Options;
use wharf_cluster::Resource;
use wharf_engine::guard::Propagation;
use wharf_flux::kustomization::{DeletionPolicy, Spec, timeout_of};
use wharf_flux::{FINALIZER, Failure, Kind, is_suspended, patch_of_finalizer, spec_of};

use crate::app::deletion::Remains;
use crate::app::{Actor, Fault};
use crate::flux::kubeconfig_of;

impl Actor {
    pub(super) async fn finalize_for_flux(&mut self, kind: Kind) -> Result<(), Fault> {
        let object = self.app.real();
        // A spec that cannot be read says nothing of deleting.
        let spec = (kind == Kind::Kustomization).then(|| spec_of::<Spec>(object).unwrap_or_default());
        let cascades = spec.as_ref().map_or(!is_suspended(object), Spec::cascades);
        let is_ours = object.finalizers().any(|name| name == FINALIZER);
        if !(cascades && is_ours) || self.has_lost_its_account().await? || self.has_lost_its_kubeconfig(kind).await? {
            self.term.world.board.update(self.app.object.uid(), |post| post.declare(&[]));
            if cascades && is_ours {
                self.remove_helm_chart(self.app.real().text(&["status", "helmChart"])).await?;
            }
            return self.let_flux_object_go().await;
        }
        if let Err(failure) = self.enter_for_flux().await {
            let message = format!("{failure}. To leave its objects where they are, suspend it");
            return self.refuse(&Failure { message, ..failure }).await;
        }
        self.books.open(&self.term, &self.world, &self.app, &self.around.settings).await?;
        self.books.claim(&self.term).await?;
        let Some(spec) = spec else { return Box::pin(self.uninstall_release()).await };
        let awaits_end = spec.deletion_policy == DeletionPolicy::WaitForTermination
            && self.deletion.as_ref().is_none_or(|it| it.since.elapsed() < timeout_of(self.app.real()));
        if self.delete_for_flux(awaits_end).await? { self.let_flux_object_go().await } else { Ok(()) }
    }

    /// Whether all is gone or left behind. If not, the status says why. With `awaits_end`, an object that has been
    /// deleted counts until its own finalizers have let it go.
    pub(super) async fn delete_for_flux(&mut self, awaits_end: bool) -> Result<bool, Fault> {
        self.current.target = None;
        self.term.world.board.update(self.app.object.uid(), |post| post.declare(&[]));
        let propagation = match self.app.real().text(&["spec", "uninstall", "deletionPropagation"]) {
            "orphan" => Some(Propagation::Orphan),
            "foreground" => Some(Propagation::Foreground),
            _ => None,
        };
        let options = Options { propagation, ..Options::default() };
        let Some(Remains { plan, failure, .. }) = self.delete_all(&options, awaits_end).await? else {
            return Ok(true);
        };
        self.cluster_retry.set(true, Instant::now());
        let say = |report: &mut wharf_flux::Report| match failure {
            Some(message) => report.fail(&Failure::new("PruneFailed", message)),
            None => report.progress("Deleting its objects"),
        };
        self.report_flux(Some(&plan), Vec::new(), say).await.map(|()| false)
    }

    pub(super) async fn let_flux_object_go(&mut self) -> Result<(), Fault> {
        self.cluster_retry.set(false, Instant::now());
        let Some(patch) = patch_of_finalizer(self.app.real(), false) else { return Ok(()) };
        self.send(&patch).await
    }

    /// As in Flux, a release then stays. The Secret often goes first, along with its cluster.
    async fn has_lost_its_kubeconfig(&self, kind: Kind) -> Result<bool, Fault> {
        let Some(key) = kubeconfig_of(self.app.real()).filter(|key| kind == Kind::HelmRelease && key.is_secret())
        else {
            return Ok(false);
        };
        let is_lost = self.term.world.api.get(&crate::world::secrets(), &key.namespace, &key.name).await?.is_none();
        if is_lost {
            self.flux_event("Warning", "UninstallFailed", &format!("the release stays, as {key} is gone"));
        }
        Ok(is_lost)
    }

    /// As in Flux, the objects then stay. Otherwise a tenant's namespace could never finish being deleted.
    async fn has_lost_its_account(&self) -> Result<bool, Fault> {
        let object = self.app.real();
        let identity = self.around.flux.identity_of(object).filter(|_| kubeconfig_of(object).is_none());
        let Some((_, name)) = identity.as_ref().and_then(|user| user.rsplit_once(':')) else { return Ok(false) };
        let accounts = Resource::core("ServiceAccount", "serviceaccounts");
        let is_lost = self.term.world.api.get(&accounts, object.namespace(), name).await?.is_none();
        if is_lost {
            tracing::warn!(account = name, "the service account is gone, so the app's objects are left behind");
            self.flux_event(
                "Warning",
                "PruneFailed",
                &format!("its objects stay, as the ServiceAccount {name} is gone"),
            );
        }
        Ok(is_lost)
    }
}
