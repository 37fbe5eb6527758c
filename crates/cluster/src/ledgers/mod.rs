//! Stores ledgers as `Ledger` objects in the controller's namespace. Every write is conditional.
//!
//! A write also claims the app for the writer's term, so that of two replicas which both think an app theirs, one fails.

mod mirror;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use wharf_engine::ledger::format::{Chunk, FORMAT};
use wharf_engine::ledger::{AppId, Damage, Ledger, Warrant, arrange, assemble};
use wharf_engine::request::Refusal;
use wharf_manifest::{Object, ObjectKey};

pub use self::mirror::{Mirror, News};
use crate::api::Api;
use crate::error::Error;
use crate::lease::{Permit, Tenure};
use crate::read::{Detail, Query};
use crate::resource::Resource;

const APP_LABEL: &str = "wharfinger.dev/app-uid";
/// The term that wrote the chunk. On chunk 0 it is the claim.
const WRITER: &str = "wharfinger.dev/written-by";

#[derive(Clone)]
pub struct Ledgers {
    api: Api,
    namespace: String,
    cluster: String,
}

/// What is stored for one app.
#[derive(Clone, Debug)]
pub struct Shelf {
    /// Unknown if no chunk can be read.
    pub app: Option<AppId>,
    chunks: Vec<Chunk>,
    /// Each chunk's `resourceVersion`, by index.
    versions: BTreeMap<usize, String>,
    ledger: Result<Option<Arc<Ledger>>, Damage>,
    claim: Option<String>,
}

impl Default for Shelf {
    fn default() -> Self {
        Self { app: None, chunks: Vec::new(), versions: BTreeMap::new(), ledger: Ok(None), claim: None }
    }
}

impl Shelf {
    pub fn ledger(&self) -> Result<Option<&Arc<Ledger>>, &Damage> {
        self.ledger.as_ref().map(Option::as_ref)
    }

    pub fn is_empty(&self) -> bool {
        self.versions.is_empty() && self.ledger.is_ok()
    }

    /// The term that last wrote it and has not let go.
    pub fn claim(&self) -> Option<&str> {
        self.claim.as_deref()
    }

    /// The newest `resourceVersion` among its chunks, or 0.
    pub fn version(&self) -> u64 {
        self.versions.values().filter_map(|version| version.parse().ok()).max().unwrap_or_default()
    }

    /// Whether a newer release wrote it. Nothing is then known of its objects.
    pub fn is_newer(&self) -> bool {
        matches!(self.ledger, Err(Damage::Newer(_)))
    }

    /// The right to delete an object whose entry is marked in the stored ledger.
    pub fn warrant(&self, key: &ObjectKey) -> Option<Warrant> {
        self.ledger().ok()??.warrant(key)
    }

    /// Sees the ledger from another cluster.
    pub fn face(&mut self, cluster: &str) {
        if self.ledger.as_ref().is_ok_and(|ledger| ledger.as_ref().is_some_and(|ledger| ledger.cluster() != cluster)) {
            self.ledger = assemble(&self.chunks, cluster).map(|ledger| ledger.map(Arc::new));
        }
    }

    /// The ledger is seen from the cluster that has most of its entries, until the app's destination is known.
    fn of(objects: &[Object], home: &str) -> Self {
        let mut shelf = Self::default();
        for object in objects {
            match (Chunk::deserialize(object.at(&["spec"])), object.at(&["spec", "format"]).as_u64()) {
                (_, Some(format)) if format > FORMAT.into() => shelf.ledger = Err(Damage::Newer(format)),
                (Err(_), _) if shelf.is_newer() => {}
                (Err(error), _) => shelf.ledger = Err(Damage::Unreadable(format!("{}: {error}", object.name()))),
                (Ok(chunk), _) => {
                    shelf.app = Some(chunk.app_id());
                    if chunk.index == 0 {
                        shelf.claim = object.annotation(WRITER).map(str::to_owned);
                    }
                    shelf.versions.insert(chunk.index, object.resource_version().to_owned());
                    shelf.chunks.push(chunk);
                }
            }
        }
        shelf.chunks.sort_by_key(|chunk| chunk.index);
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        for row in shelf.chunks.iter().flat_map(|chunk| &chunk.entries) {
            *counts.entry(&row.cluster).or_default() += 1;
        }
        let cluster = counts.into_iter().max_by_key(|(_, count)| *count).map_or(home, |(cluster, _)| cluster);
        shelf.ledger = shelf.ledger.and_then(|_| Ok(assemble(&shelf.chunks, cluster)?.map(Arc::new)));
        shelf
    }
}

impl Ledgers {
    pub fn new(api: Api, namespace: &str, cluster: &str) -> Self {
        Self { api, namespace: namespace.to_owned(), cluster: cluster.to_owned() }
    }

    /// The same store, for the apps that target another cluster.
    pub fn facing(&self, cluster: &str) -> Self {
        Self { cluster: cluster.to_owned(), ..self.clone() }
    }

    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    pub fn resource() -> Resource {
        Resource::namespaced("wharfinger.dev", "v1", "Ledger", "ledgers")
    }

    /// A ledger with nothing in it, for this cluster.
    pub fn blank(&self, app: AppId) -> Ledger {
        Ledger::new(app, &self.cluster)
    }

    /// By the UID of the app.
    pub async fn load_all(&self) -> Result<BTreeMap<String, Shelf>, Error> {
        let mut by_app: BTreeMap<String, Vec<Object>> = BTreeMap::new();
        let file = |object: Object| by_app.entry(app_of(&object).to_owned()).or_default().push(resting(object));
        self.api.scan(&Self::resource(), &self.all(), file).await?;
        Ok(by_app.into_iter().map(|(uid, objects)| (uid, Shelf::of(&objects, &self.cluster))).collect())
    }

    pub async fn load(&self, app_uid: &str) -> Result<Shelf, Error> {
        Ok(Shelf::of(&self.objects(app_uid).await?, &self.cluster))
    }

    /// Whether the first chunk exists, which is the first to be written and the last to be removed.
    pub async fn has_head(&self, app_uid: &str) -> Result<bool, Error> {
        Ok(!self.list(app_uid, Some(0)).await?.is_empty())
    }

    /// After an error, what is stored is unknown, and the shelf must be loaded again.
    pub async fn store(&self, tenure: &Tenure, shelf: &mut Shelf, ledger: &Ledger) -> Result<(), Error> {
        let chunks = arrange(ledger, &shelf.chunks);
        match (chunks.as_slice(), shelf.chunks.first().cloned()) {
            ([head, _, ..], None) => {
                self.put(tenure, shelf, &Chunk { chunks: 0, entries: Vec::new(), ..head.clone() }).await?
            }
            // The head's version says nothing of what its last claimant did to the other chunks.
            ([_, _, ..], Some(head)) if shelf.claim() != Some(tenure.term()) => {
                self.put(tenure, shelf, &head).await?;
                if self.load(&ledger.app().uid).await?.versions != shelf.versions {
                    return Err(Error::Refused(Refusal {
                        code: 409,
                        ..Refusal::invalid("the ledger has changed".into())
                    }));
                }
            }
            _ => {}
        }
        // New chunks first, and the head, which counts them, last.
        let (old, new) = chunks.split_at(shelf.chunks.len().clamp(1, chunks.len()));
        for chunk in new.iter().chain(old.iter().rev()) {
            if shelf.chunks.get(chunk.index) != Some(chunk) || shelf.claim() != Some(tenure.term()) {
                self.put(tenure, shelf, chunk).await?;
            }
        }
        (shelf.app, shelf.chunks, shelf.ledger) =
            (Some(ledger.app().clone()), chunks, Ok(Some(Arc::new(ledger.clone()))));
        Ok(())
    }

    /// Ends our claim, if it stands, so that another replica can take the app.
    pub async fn let_go(&self, tenure: &Tenure, app_uid: &str) -> Result<(), Error> {
        let (resource, name) = (Self::resource(), format!("{app_uid}-0"));
        let head = self.api.get_in(Detail::Metadata, &resource, &self.namespace, &name).await?;
        let Some(head) = head.filter(|head| head.annotation(WRITER) == Some(tenure.term())) else { return Ok(()) };
        let patch = json!({"metadata": {"resourceVersion": head.resource_version(), "annotations": {WRITER: null}}});
        self.api.patch(&tenure.permit(), &resource, &self.namespace, &name, &patch).await.map(drop)
    }

    /// Removes an app's ledger, and touches none of the objects in it.
    pub async fn release(&self, permit: &Permit, app_uid: &str) -> Result<(), Error> {
        let mut objects = self.objects(app_uid).await?;
        if let Err(damage @ Damage::Newer(_)) = Shelf::of(&objects, &self.cluster).ledger() {
            return Err(Error::Refused(Refusal::invalid(format!("the ledger is left as it is: {damage}"))));
        }
        objects.sort_by_key(|object| object.at(&["spec", "index"]).as_u64());
        // A head that counts no chunks tells a half-released ledger from a damaged one.
        if let [head, _, ..] = objects.as_slice() {
            self.api
                .patch(permit, &Self::resource(), &self.namespace, head.name(), &json!({"spec": {"chunks": null}}))
                .await?;
        }
        for object in objects.iter().rev() {
            let options = json!({"preconditions": {"uid": object.uid()}});
            self.api.remove(permit, &Self::resource(), &self.namespace, object.name(), &options).await?;
        }
        Ok(())
    }

    fn all(&self) -> Query {
        Query { labels: APP_LABEL.to_owned(), ..Query::whole(&self.namespace) }
    }

    /// Nearly every ledger is one chunk, which is found by name. To find chunks by label, the server reads all ledgers.
    async fn objects(&self, app_uid: &str) -> Result<Vec<Object>, Error> {
        let head = self.list(app_uid, Some(0)).await?;
        let is_whole = |head: &Object| head.at(&["spec", "format"]) == FORMAT && head.at(&["spec", "chunks"]) == 1;
        if head.first().is_some_and(is_whole) && self.list(app_uid, Some(1)).await?.is_empty() {
            return Ok(head);
        }
        self.list(app_uid, None).await
    }

    async fn list(&self, app_uid: &str, index: Option<usize>) -> Result<Vec<Object>, Error> {
        let fields = index.map(|index| format!("metadata.name={app_uid}-{index}")).unwrap_or_default();
        let query = Query { labels: format!("{APP_LABEL}={app_uid}"), fields, ..Query::whole(&self.namespace) };
        self.api.list(&Self::resource(), &query).await
    }

    async fn put(&self, tenure: &Tenure, shelf: &mut Shelf, chunk: &Chunk) -> Result<(), Error> {
        let metadata = json!({
            "name": format!("{}-{}", chunk.app.uid, chunk.index), "namespace": self.namespace,
            "labels": {APP_LABEL: chunk.app.uid}, "annotations": {WRITER: tenure.term()},
            "resourceVersion": shelf.versions.get(&chunk.index),
        });
        let body = json!({"apiVersion": "wharfinger.dev/v1", "kind": "Ledger", "metadata": metadata, "spec": chunk});
        let stored = self.api.put(&tenure.permit(), &Self::resource(), body.into()).await?;
        shelf.versions.insert(chunk.index, stored.resource_version().to_owned());
        if chunk.index == 0 {
            shelf.claim = Some(tenure.term().to_owned());
        }
        Ok(())
    }
}

fn app_of(chunk: &Object) -> &str {
    chunk.label(APP_LABEL).unwrap_or_default()
}

fn resting(mut chunk: Object) -> Object {
    chunk.remove(&["metadata", "managedFields"]);
    chunk.rest();
    chunk
}
