//! Reads the evidence for a takeover from the cluster.

use std::collections::BTreeSet;
use std::time::Instant;

use wharf_argo::hooks::is_hook;
use wharf_argo::marks::app_named_by;
use wharf_argo::takeover::{listed, listed_hooks, was_applied_by_argo_cd, was_argo_cds};
use wharf_argo::{Application, Settings};
use wharf_cluster::{Detail, Error};
use wharf_engine::ledger::Ledger;
use wharf_flux::marks::was_applied_for;
use wharf_manifest::{OWN_MANAGER, Object, ObjectKey};

use crate::survey::concurrently;
use crate::world::World;

/// The stored ledger, with what Flux has done since if it has had a Kustomization back: it may have let an object go
/// that would look dropped, or created one.
pub async fn resumed(world: &World, app: &Application, settings: &Settings, stored: &Ledger) -> Result<Ledger, Error> {
    let mut ledger = stored.clone();
    let is_kustomization = crate::flux::kind_of(app) == Some(wharf_flux::Kind::Kustomization);
    if is_kustomization && app.writer_of(&["status", "resources"]).is_some_and(|writer| writer != OWN_MANAGER) {
        let inventory = wharf_flux::inventory::listed(app.real());
        ledger.face(world.cluster());
        ledger.keep_only(|key| inventory.contains(key));
        if inventory.iter().any(|key| ledger.get(key).is_none()) {
            for (key, entry) in evidence(world, app, settings).await?.entries() {
                entry.uid().filter(|_| ledger.get(key).is_none()).into_iter().for_each(|uid| ledger.created(key, uid));
            }
        }
    }
    Ok(ledger)
}

/// The ledger that an app which has none starts with: the objects that were Argo CD's or Flux's.
pub async fn evidence(world: &World, app: &Application, settings: &Settings) -> Result<Ledger, Error> {
    if crate::flux::kind_of(app) == Some(wharf_flux::Kind::HelmRelease) {
        return Box::pin(crate::flux::release::evidence(world, app)).await;
    }
    let was_applied = |live: &Object| match &app.stands_for {
        Some(object) => was_applied_for(live, &object.key()),
        None => was_argo_cds(live, app, settings),
    };
    let mut keys: BTreeSet<ObjectKey> = listed(app);
    keys.retain(|key| world.forbids(key).is_none());
    let mut ledger = world.ledgers.blank(app.id());
    let mut catalog = world.discovery.catalog();
    if keys.iter().any(|key| catalog.preferred(&key.group_kind()).is_none()) {
        catalog = world.discovery.refresh(Instant::now()).await?;
    }
    if let Some(key) = keys.iter().find(|key| catalog.stale_groups().contains(&key.group)) {
        return Err(Error::Unserved(format!("the API group {}", key.group)));
    }
    let reads = keys.iter().filter_map(|key| Some((key, catalog.preferred(&key.group_kind())?))).map(
        |(key, route)| async move {
            let live = world.api.get_in(Detail::Metadata, route, &key.namespace, &key.name).await?;
            Ok::<_, Error>(
                live.filter(|live| live.key() == *key && was_applied(live)).map(|live| (key, live.uid().to_owned())),
            )
        },
    );
    for found in concurrently(reads.collect()).await {
        if let Some((key, uid)) = found?.filter(|(key, _)| !world.board.is_in_a_ledger(key, app.object.uid())) {
            ledger.created(key, &uid);
        }
    }
    let name = settings.instance_name(app);
    for key in listed_hooks(app).into_iter().filter(|key| world.forbids(key).is_none()) {
        let Some(route) = catalog.preferred(&key.group_kind()) else { continue };
        let live = world.api.get_in(Detail::Metadata, route, &key.namespace, &key.name).await?;
        if let Some(live) = live
            .filter(|live| is_hook(live) && app_named_by(live, settings) == Some(&name) && was_applied_by_argo_cd(live))
        {
            ledger.journal_mut().adopt(&key, live.uid());
        }
    }
    Ok(ledger)
}
