//! What a cluster has of Flux, and the finalizers on its objects that would wait for a controller that is gone.

use anyhow::{Context, Result};
use wharf_argo::control::{Mode, SETTINGS_MAP};
use wharf_cluster::{Api, Error, Permit, Query, Resource};
use wharf_controller::{config_maps, flux::resource};
use wharf_flux::rival::Controller;
use wharf_flux::{FINALIZER, Kind, Settings};
use wharf_manifest::{OWN_MANAGER, Object, managers};

use crate::output::{Report, Tone};

/// Flux's own, in all namespaces.
pub async fn controllers(api: &Api) -> Result<Vec<Controller>, Error> {
    let mut found = Vec::new();
    api.scan(&Resource::deployments(), &Query::whole(""), |it| found.extend(Controller::of(&it))).await?;
    Ok(found)
}

/// The objects that the installation in `home` has run, and that no controller of Flux will finalize.
pub async fn hanging(api: &Api, home: &str, mode: Option<Mode>) -> Result<Vec<Object>> {
    if mode != Some(Mode::Alone) {
        return Ok(Vec::new());
    }
    // Discovery takes no right, so a cluster without Flux refuses nothing.
    let catalog = wharf_cluster::Discovery::start(api.clone()).await?.catalog();
    let mut objects = Vec::new();
    for resource in Kind::ALL.map(resource).iter().filter(|it| catalog.in_version(&it.kind, &it.version).is_some()) {
        let listed = api.list(resource, &Query::metadata("")).await;
        objects.extend(listed.with_context(|| format!("cannot list Flux's {}", resource.plural))?);
    }
    objects
        .retain(|it| it.finalizers().any(|name| name == FINALIZER) && managers(it).any(|it| it.name() == OWN_MANAGER));
    if objects.is_empty() || Settings::read(api.get(&config_maps(), home, SETTINGS_MAP).await?.as_ref()).is_off {
        return Ok(Vec::new());
    }
    let controllers = controllers(api).await.context("cannot look for Flux's controllers")?;
    objects.retain(|object| {
        let is_its_kind = |it: &Controller| Kind::of(&object.key()).is_some_and(|kind| it.program.runs(kind));
        !controllers.iter().any(|it| it.wants_pods && is_its_kind(it) && it.claims(object))
    });
    Ok(objects)
}

/// Whether every finalizer went. One failure does not keep the others.
pub async fn release(api: &Api, objects: Vec<Object>, report: &mut Report) -> bool {
    let (mut is_complete, has_any) = (true, !objects.is_empty());
    for object in objects {
        let (key, state) = (object.key(), if object.is_terminating() { ", which was being deleted," } else { "" });
        let Some(kind) = Kind::of(&key) else { continue };
        match api.remove_finalizer(&Permit::for_command(), &resource(kind), object, FINALIZER).await {
            Ok(()) => report.item(0, Tone::Warning, format!("{key}{state} lost {FINALIZER}")),
            Err(error) => {
                report.item(0, Tone::Bad, format!("{key}{state} keeps {FINALIZER}: {error}"));
                is_complete = false;
            }
        }
    }
    if has_any {
        let text = "Deleting one of those now leaves what it deployed, until Flux or Wharfinger runs it again.";
        report.paragraph(Tone::Plain, text);
    }
    is_complete
}
