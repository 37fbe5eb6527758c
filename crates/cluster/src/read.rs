//! Live reads.

use serde_json::Value;
use wharf_manifest::Object;

use crate::api::{Api, Call, JSON};
use crate::error::Error;
use crate::resource::{Resource, encode};

const PAGE: usize = 250;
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

    /// Hands over the objects page by page, and returns the version to watch from.
    pub async fn scan(
        &self,
        resource: &Resource,
        query: &Query,
        mut each: impl FnMut(Object),
    ) -> Result<String, Error> {
        let mut next = String::new();
        loop {
            let path = format!("{}&limit={PAGE}&continue={}", query.path(resource)?, encode(&next));
            let call = Call { accept: query.detail.accept_list(), ..Call::get(path, &resource.plural) };
            let mut page = Object::new(self.call(call).await?);
            if !page.kind().ends_with("List") && page.at(&["items"]).is_null() {
                return Err(Error::Unreachable("its answer is not a list".to_owned()));
            }
            if let Some(Value::Array(items)) = page.remove(&["items"]) {
                items.into_iter().for_each(|item| each(typed(item, resource)));
            }
            page.text(&["metadata", "continue"]).clone_into(&mut next);
            if next.is_empty() {
                return Ok(page.resource_version().to_owned());
            }
        }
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
