//! Reads the objects and apps on which an object's fate depends. The map keeps too little of them for that.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use wharf_argo::control::{OwnSettings, SETTINGS_MAP};
use wharf_argo::marks::app_named_by;
use wharf_argo::{Settings, settings};
use wharf_cluster::{Catalog, Query, Resource};
use wharf_controller::{config_maps, flux};
use wharf_engine::app_name;
use wharf_engine::lineage::{Graph, NodeId};
use wharf_flux::Kind;
use wharf_manifest::{GroupKind, ObjectKey};
use wharf_view::{FluxApp, read_app};

use super::fate::Surroundings;
use crate::sight::Sight;

const READS_AT_ONCE: usize = 8;

pub async fn surroundings(sight: &Sight, catalog: &Catalog, id: NodeId) -> Result<Surroundings> {
    let (api, home, map) = (sight.observatory.api(), sight.observatory.namespace(), &sight.map);
    let config_map = async |name| match api.get(&config_maps(), home, name).await {
        Err(error) if error.code() == Some(403) => Ok(None),
        read => read,
    };
    let settings = Settings::read(config_map(settings::CONFIG_MAP).await?.as_ref()).at(home);
    let own = OwnSettings::read(config_map(SETTINGS_MAP).await?.as_ref());
    let read = async |id: NodeId| {
        let key = &map.graph.node(id).key;
        let Some(resource) = catalog.preferred(&key.group_kind()) else { return Ok(None) };
        let live = sight.site.api().get(resource, &key.namespace, &key.name).await;
        let live = live.with_context(|| format!("cannot read {key}; ask for the right to get it"))?;
        anyhow::Ok(live.map(|live| (live, map.ownership(id).cloned())))
    };
    let reads = futures::stream::iter(related(&map.graph, catalog, id).into_iter().filter(|id| !map.is_guest(*id)))
        .map(read)
        .buffered(READS_AT_ONCE);
    let objects: Vec<_> = reads.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    let mut found = Surroundings { objects, settings, own, ..Surroundings::default() };

    let (mut owners, mut marked, mut with_claims) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (live, ownership) in &found.objects {
        owners.extend(ownership.as_ref().map(|ownership| ownership.app.to_string()));
        marked.extend(app_named_by(live, &found.settings).map(|mark| mark.replace('_', "/")));
        with_claims.extend(live.is("", "PersistentVolumeClaim").then(|| live.namespace()));
    }
    for name in owners.union(&marked) {
        let Some((namespace, short)) = app_name::split_any(home, name) else { continue };
        let is_owner = owners.contains(name);
        if !is_owner && !sight.observatory.serves(namespace).await? {
            continue;
        }
        let app = read_app(api, namespace, short).await;
        let app = app.with_context(|| format!("cannot read the app {name}; ask for the right to get it"))?;
        // A mark means nothing to an app that deploys to another cluster.
        let app = app.filter(|app| is_owner || sight.site.hosts(app));
        let source = app.as_ref().and_then(|app| FluxApp::of(app)?.source());
        if let Some((kind, key)) = source.and_then(|key| Some((Kind::of(&key)?, key)))
            && let Ok(Some(source)) = api.get(&flux::resource(kind), &key.namespace, &key.name).await
        {
            found.urls.extend(source.at(&["spec", "url"]).as_str().map(|url| (name.clone(), url.to_owned())));
        }
        found.apps.extend(app.map(|app| (name.clone(), app)));
    }
    let sets = catalog.preferred(&GroupKind::new("apps", "StatefulSet")).filter(|sets| map.shows(&sets.kind));
    for (sets, namespace) in sets.into_iter().flat_map(|sets| with_claims.iter().map(move |name| (sets, name))) {
        found.stateful_sets.extend(sight.site.api().list(sets, &Query::whole(namespace)).await?);
    }
    Ok(found)
}

/// The object, its ancestors by nearness, their Namespaces, and the object's definition.
fn related(graph: &Graph, catalog: &Catalog, id: NodeId) -> Vec<NodeId> {
    let (mut found, mut seen, mut next) = (vec![id], BTreeSet::from([id]), 0);
    while let Some(&here) = found.get(next) {
        found.extend(graph.parents(here).iter().map(|edge| edge.parent).filter(|parent| seen.insert(*parent)));
        next += 1;
    }
    let namespaces = found.iter().map(|id| ObjectKey::new("", "Namespace", "", &graph.node(*id).key.namespace));
    let definition = catalog.preferred(&graph.node(id).key.group_kind()).map(|resource| {
        Resource::definitions().kind.named("", &format!("{}.{}", resource.plural, resource.kind.group))
    });
    let containers = namespaces.chain(definition).filter_map(|key| graph.find(&key));
    let containers: Vec<NodeId> = containers.filter(|id| seen.insert(*id)).collect();
    [found, containers].concat()
}
