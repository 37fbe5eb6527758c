//! What a Kustomization or a HelmRelease would declare. As in the controller, but all is read live.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use wharf_argo::{Application, Condition, ConditionKind};
use wharf_cluster::{Api, Catalog, Error, Query};
use wharf_engine::desired::{Desired, Handling};
use wharf_engine::guard::list;
use wharf_engine::plan::Plan;
use wharf_flux::{Failure, Kind, inventory, is_suspended, kustomization, spec_of};
use wharf_manifest::{GroupKind, ObjectKey};
use wharf_source::Keyring;

use super::{Inspector, Proposal};
use crate::flux::artifacts::Fetched;
use crate::flux::proposal::files_for;
use crate::flux::{admit, as_app, build, job_of, read_source, release, renders_secret_values, resource, source_of};
use crate::target::Target;
use crate::world::World;

/// Those that the query selects, and why any kind that is defined could not be listed.
pub async fn list_flux_apps(api: &Api, query: &Query) -> (Vec<Application>, Vec<String>) {
    let (mut apps, mut problems) = (Vec::new(), Vec::new());
    for kind in Kind::APPS {
        if api.lacks_group_of(&resource(kind)).await {
            continue;
        }
        match api.list(&resource(kind), query).await {
            Ok(objects) => apps.extend(objects.into_iter().map(as_app)),
            Err(Error::Unserved(_)) => {}
            Err(error) => problems.push(format!("{}s are left out, as they cannot be listed: {error}", kind.name())),
        }
    }
    (apps, problems)
}

pub(super) fn is_defined(catalog: &Catalog) -> bool {
    Kind::APPS.iter().any(|kind| catalog.preferred(&GroupKind::new(kind.group(), kind.name())).is_some())
}

pub(super) fn prunes(app: &Application) -> bool {
    app.spec.sync_policy.automated.as_ref().is_some_and(|policy| policy.prune)
}

/// What the plan's objects do not tell. `owned` is what the ledger had before the plan was made.
pub(super) fn remarks(app: &Application, owned: &[ObjectKey], plan: &Plan) -> Vec<Condition> {
    let planned: BTreeSet<_> = plan.items.iter().map(|item| &item.key).collect();
    let left = Some(list(owned.iter().filter(|key| !planned.contains(key)))).filter(|keys| !keys.is_empty());
    let mut remarks = Vec::from_iter(left.map(|keys| format!("{keys}: no longer the app's, and not pruned")));
    if is_suspended(app.real()) {
        remarks.push("It is suspended, so nothing of this is done until it is resumed".to_owned());
    }
    ConditionKind::NotHonouredWarning.each(remarks)
}

fn refusal(failure: Failure) -> Condition {
    ConditionKind::ComparisonError.saying(failure)
}

impl Inspector {
    pub(super) async fn world_of_flux(&self, app: &Application) -> Result<World, Condition> {
        let mandate = admit(&self.world.api, &self.around, app).await.map_err(refusal)?;
        let world = self.fleet.reach(&mandate.cluster).await?.within(mandate, Keyring::default());
        Ok(World { reads_as_app: true, ..world })
    }

    pub(super) fn render_flux<'a>(
        &'a self,
        app: &'a Application,
        kind: Kind,
        proposal: Proposal<'a>,
    ) -> BoxFuture<'a, Result<Target, Condition>> {
        Box::pin(async move {
            let world = self.world_of_flux(app).await?;
            let target = match kind {
                Kind::HelmRelease => release::preview(&self.world, &world, &self.around, app, proposal).await,
                _ => self.render_kustomization(&world, app, proposal).await,
            };
            let mut target = target.map_err(refusal)?;
            if self.is_confidant(app) {
                for desired in target.declared.declaration.objects.values_mut() {
                    let handling = Handling { confidential: true, ..desired.handling.clone() };
                    let masked = Desired::new(desired.body.clone(), handling, desired.file.clone(), &world.digester);
                    *desired = Arc::new(Desired { fault: desired.fault.clone(), ..masked });
                }
            }
            Ok(target)
        })
    }

    /// Whether a parent may have put secret values into its spec. They could then be in any of its objects.
    fn is_confidant(&self, app: &Application) -> bool {
        let (mut key, mut seen) = (app.key(), BTreeSet::new());
        while seen.insert(key.clone()) {
            let claim = |parent: &Application| match self.ledger(parent) {
                Ok(Some(ledger)) => ledger.get(&key).map(|entry| entry.confidential),
                _ => {
                    let id = inventory::id_of(&key);
                    let entries = parent.real().items(&["status", "inventory", "entries"]);
                    entries.iter().any(|entry| entry["id"] == id).then(|| renders_secret_values(parent.real()))
                }
            };
            let parents: Vec<_> = self.apps.iter().filter_map(|parent| Some((parent, claim(parent)?))).collect();
            if parents.iter().any(|(_, is_confidential)| *is_confidential) {
                return true;
            }
            let Some((parent, _)) = parents.first().filter(|(it, _)| it.stands_for.is_some()) else { break };
            key = parent.key();
        }
        false
    }

    async fn render_kustomization(
        &self,
        world: &World,
        app: &Application,
        proposal: Proposal<'_>,
    ) -> Result<Target, Failure> {
        let spec: kustomization::Spec = spec_of(app.real()).map_err(|fault| Failure::stalled("BuildFailed", fault))?;
        let key = source_of(app.real());
        self.around.flux.check_reference(app.object.namespace(), &key)?;
        let source = read_source(&self.world, &key).await?;
        let Fetched { revision, files, keyring } = files_for(&self.world, &source, proposal).await?;
        let job = job_of(world, &self.around, app, &spec, files, keyring).await?;
        Ok(build(world, &self.around, app, &spec, (&job, wharf_source::Cache::Use), &revision).await?.0)
    }
}
