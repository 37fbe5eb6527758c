//! Keeps a catalog, and lets many callers share one refresh of it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures::future::BoxFuture;
use futures::future::join_all;
use serde_json::Value;
use wharf_manifest::{GroupKind, Object};

use crate::api::Api;
use crate::call::Call;
use crate::catalog::Catalog;
use crate::error::Error;
use crate::lock;
use crate::resource::Resource;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

pub struct Discovery {
    api: Api,
    current: Mutex<Arc<Catalog>>,
    /// When the last refresh started, and how it ended.
    last: tokio::sync::Mutex<(Instant, Result<(), Error>)>,
}

impl Discovery {
    pub async fn start(api: Api) -> Result<Self, Error> {
        let started = Instant::now();
        let catalog = Arc::new(discover(&api).await?);
        Ok(Self { api, current: Mutex::new(catalog), last: tokio::sync::Mutex::new((started, Ok(()))) })
    }

    /// The same `Arc` for as long as nothing changes.
    pub fn catalog(&self) -> Arc<Catalog> {
        lock(&self.current).clone()
    }

    /// A catalog that was read no earlier than `not_before`.
    pub fn refresh(&self, not_before: Instant) -> BoxFuture<'_, Result<Arc<Catalog>, Error>> {
        Box::pin(async move {
            let mut last = self.last.lock().await;
            if last.0 < not_before {
                let started = Instant::now();
                let outcome = discover(&self.api).await.map(|mut catalog| {
                    let mut current = lock(&self.current);
                    catalog.carry_over(&current);
                    if **current != catalog {
                        *current = Arc::new(catalog);
                    }
                });
                *last = (started, outcome);
            }
            last.1.clone().map(|()| self.catalog())
        })
    }
}

async fn discover(api: &Api) -> Result<Catalog, Error> {
    let get = |path: &str| api.call(Call { accept: AGGREGATED, ..Call::get(path.to_owned(), "discovery") });
    let (version, core, named) =
        futures::try_join!(api.call(Call::get("/version".to_owned(), "version")), get("/api"), get("/apis"))?;
    let mut catalog = Catalog::default();
    catalog.server_version = text(&version["gitVersion"]);
    for list in [core, named].map(Object::new) {
        match list.kind() {
            "APIGroupDiscoveryList" => read_aggregated(&list, &mut catalog),
            _ => read_one_by_one(api, &list, &mut catalog).await,
        }
    }
    Ok(catalog)
}

fn read_aggregated(list: &Object, catalog: &mut Catalog) {
    for group in list.items(&["items"]) {
        let name = text(&group["metadata"]["name"]);
        for version in items(&group["versions"]) {
            if version["freshness"] == "Stale" {
                catalog.mark_stale(&name, &text(&version["version"]));
            }
            for entry in items(&version["resources"]) {
                let names = [&entry["responseKind"]["kind"], &entry["resource"], &entry["singularResource"]];
                add(catalog, &name, &version["version"], names, entry["scope"] == "Namespaced", entry);
            }
        }
    }
}

/// Servers before 1.30 list only the groups, and each version must be asked.
async fn read_one_by_one(api: &Api, list: &Object, catalog: &mut Catalog) {
    let core =
        list.items(&["versions"]).iter().map(|version| (String::new(), version, format!("/api/{}", text(version))));
    let named = list.items(&["groups"]).iter().flat_map(|group| {
        let place = move |version: &Value| format!("/apis/{}", text(&version["groupVersion"]));
        items(&group["versions"]).iter().map(move |version| (text(&group["name"]), &version["version"], place(version)))
    });
    let places: Vec<_> = core.chain(named).collect();
    let answers = join_all(places.iter().map(|(_, _, path)| api.call(Call::get(path.clone(), "discovery")))).await;
    for ((group, version, _), answer) in places.iter().zip(answers) {
        let Ok(answer) = answer else {
            catalog.mark_stale(group, &text(version));
            continue;
        };
        for entry in items(&answer["resources"]) {
            let names = [&entry["kind"], &entry["name"], &entry["singularName"]];
            add(catalog, group, version, names, entry["namespaced"] == true, entry);
        }
    }
}

fn add(catalog: &mut Catalog, group: &str, version: &Value, names: [&Value; 3], namespaced: bool, entry: &Value) {
    let [kind, plural, singular] = names.map(text);
    if kind.is_empty() || plural.contains('/') {
        return;
    }
    let verbs = items(&entry["verbs"]).iter().map(text).collect();
    let aliases = items(&entry["shortNames"]).iter().map(text).chain([singular]).collect();
    catalog.add(Resource {
        kind: GroupKind::new(group, &kind),
        version: text(version),
        plural,
        namespaced,
        verbs,
        aliases,
    });
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
