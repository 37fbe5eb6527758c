//! Live reads.

use serde_json::Value;
use wharf_manifest::{Object, ObjectKey};

use crate::api::Api;
use crate::call::{Call, JSON};
use crate::error::Error;
use crate::items::Splitter;
use crate::resource::{Resource, encode};
use crate::skim::Reader;

const PAGE: usize = 500;
const MOST_LOG_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Whole,
    Metadata,
}

impl Detail {
    pub(crate) fn accept_one(self) -> &'static str {
        match self {
            Self::Whole => JSON,
            Self::Metadata => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
        }
    }

    fn accept_list(self) -> &'static str {
        match self {
            Self::Whole => JSON,
            Self::Metadata => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
        }
    }
}

/// Which objects of a kind to list or watch. What is empty selects all.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub namespace: String,
    pub labels: String,
    pub fields: String,
    pub detail: Detail,
}

impl Query {
    pub fn whole(namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..Self::default() }
    }

    pub fn metadata(namespace: &str) -> Self {
        Self { detail: Detail::Metadata, ..Self::whole(namespace) }
    }

    /// Ends with a parameter, so that more can be added with `&`.
    pub(crate) fn path(&self, resource: &Resource) -> Result<String, Error> {
        let collection = resource.collection(&self.namespace)?;
        Ok(format!("{collection}?labelSelector={}&fieldSelector={}", encode(&self.labels), encode(&self.fields)))
    }
}

/// A part of a list.
pub struct Page {
    pub objects: Vec<Object>,
    /// Where the next page begins. Empty if there is none.
    pub next: String,
}

/// List items and partial objects come without their own type.
pub(crate) fn typed(json: Value, resource: &Resource) -> Object {
    let mut object = Object::new(json);
    object.set(&["apiVersion"], resource.api_version());
    object.set(&["kind"], resource.kind.kind.as_str());
    object
}

impl Api {
    /// None only if the server says that this very object does not exist.
    pub async fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Result<Option<Object>, Error> {
        self.get_in(Detail::Whole, resource, namespace, name).await
    }

    pub async fn get_in(
        &self,
        detail: Detail,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Object>, Error> {
        // No object can have a name that no path can hold.
        let Ok(path) = resource.item(namespace, name) else { return Ok(None) };
        match self.call(Call { accept: detail.accept_one(), ..Call::get(path, &resource.plural) }).await {
            Ok(json) => Ok(Some(typed(json, resource))),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn list(&self, resource: &Resource, query: &Query) -> Result<Vec<Object>, Error> {
        let mut objects = Vec::new();
        self.scan(resource, query, |object| objects.push(object)).await?;
        Ok(objects)
    }

    /// Hands over the objects one by one as they arrive, and returns the version to watch from.
    pub async fn scan(
        &self,
        resource: &Resource,
        query: &Query,
        mut each: impl FnMut(Object),
    ) -> Result<String, Error> {
        self.scan_with(Reader { resource, wanted: None }, query, |object, _| each(object)).await
    }

    pub(crate) async fn scan_with(
        &self,
        reader: Reader<'_>,
        query: &Query,
        mut each: impl FnMut(Object, Detail),
    ) -> Result<String, Error> {
        let mut next = String::new();
        loop {
            let list = self.scan_page(reader, query, PAGE, &next, &mut each).await?;
            list.text(&["metadata", "continue"]).clone_into(&mut next);
            if next.is_empty() {
                return Ok(list.resource_version().to_owned());
            }
        }
    }

    /// The wanted objects among the `size` that follow `from`, which is empty for the first page. A list is as live
    /// as a read of one object that is made when it begins.
    pub async fn page(
        &self,
        resource: &Resource,
        namespace: &str,
        (from, size): (&str, usize),
        wanted: &(dyn Fn(&ObjectKey) -> bool + Send + Sync),
    ) -> Result<Page, Error> {
        let (reader, mut objects) = (Reader { resource, wanted: Some(wanted) }, Vec::new());
        let keep = |object, detail| objects.extend((detail == Detail::Whole).then_some(object));
        let list = self.scan_page(reader, &Query::whole(namespace), size, from, keep).await?;
        Ok(Page { objects, next: list.text(&["metadata", "continue"]).to_owned() })
    }

    /// Returns the list without its items.
    async fn scan_page(
        &self,
        reader: Reader<'_>,
        query: &Query,
        size: usize,
        from: &str,
        mut each: impl FnMut(Object, Detail),
    ) -> Result<Object, Error> {
        let path = format!("{}&limit={size}&continue={}", query.path(reader.resource)?, encode(from));
        let call = Call { accept: query.detail.accept_list(), ..Call::get(path, &reader.resource.plural) };
        let mut splitter = Splitter::default();
        let mut read = |item: &[u8]| reader.item(item).map(|(object, detail)| each(object, detail));
        self.call_in_pieces(call, |piece| splitter.feed(piece, &mut read)).await?;
        splitter.finish()
    }

    /// The end of a container's log, as text. With no container named, the Pod must have only one.
    pub async fn logs(&self, namespace: &str, pod: &str, container: &str, lines: usize) -> Result<String, Error> {
        let pod = Resource::core("Pod", "pods").item(namespace, pod)?;
        let path = format!("{pod}/log?container={}&tailLines={lines}&limitBytes={MOST_LOG_BYTES}", encode(container));
        let bytes = self.call_for_bytes(Call { accept: "*/*", ..Call::get(path, "pods") }).await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// What tells this cluster from any other: the UID of `kube-system`.
    pub async fn cluster_id(&self) -> Result<String, Error> {
        let namespace =
            self.get_in(Detail::Metadata, &Resource::core("Namespace", "namespaces"), "", "kube-system").await?;
        namespace
            .map(|namespace| namespace.uid().to_owned())
            .ok_or(Error::Unserved("the namespace kube-system".to_owned()))
    }
}
