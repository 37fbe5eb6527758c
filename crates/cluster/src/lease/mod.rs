//! The Leases, of which a process must hold one to write.
//!
//! Each replica has a seat: `wharfinger-shard-0`, `-1` and so on. It stops writing well before the others may count it
//! as dead.

mod seats;
mod tenure;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;
use wharf_engine::request::{Request, Validation, Verb};
use wharf_manifest::{OWN_MANAGER, Object};

pub use self::seats::Roster;
use self::seats::{DURATION, holder, name_of};
pub use self::tenure::{Lease, Tenure};
use crate::api::Api;
use crate::error::Error;
use crate::lock;
use crate::read::Query;
use crate::resource::Resource;

const MODE: &str = "wharfinger.dev/mode";

/// The right to write.
#[derive(Clone, Debug)]
pub struct Permit(Option<Arc<Mutex<Instant>>>);

impl Permit {
    /// For what a person asks for by a command or a signed-in request, and for the first password, which is written
    /// conditionally. The controller never uses it.
    pub fn for_command() -> Self {
        Self(None)
    }

    pub fn is_valid(&self) -> bool {
        self.0.as_ref().is_none_or(|until| Instant::now() < *lock(until))
    }
}

fn resource() -> Resource {
    Resource::namespaced("coordination.k8s.io", "v1", "Lease", "leases")
}

fn blank(namespace: &str, seat: usize) -> Object {
    let metadata = json!({"name": name_of(seat), "namespace": namespace});
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}).into()
}

/// What others can learn from the first Lease, which is held whenever any replica runs.
impl Lease {
    /// The mode of the last holder, even one that has stopped.
    pub async fn mode_in(api: &Api, namespace: &str) -> Result<Option<String>, Error> {
        Ok(api
            .get(&resource(), namespace, &name_of(0))
            .await?
            .and_then(|lease| lease.annotation(MODE).map(str::to_owned)))
    }

    /// For when no process is left that could hold it.
    pub async fn discard(api: &Api, namespace: &str) -> Result<(), Error> {
        api.remove(&Permit::for_command(), &resource(), namespace, &name_of(0), &json!({})).await
    }

    /// A process that seems to be running apps of `namespace`. This goes by the wall clock: it is for people.
    pub async fn holder_in(api: &Api, namespace: &str) -> Result<Option<String>, Error> {
        let lease = api.get(&resource(), namespace, &name_of(0)).await?;
        let is_recent = |lease: &Object| {
            let renewed = lease.text(&["spec", "renewTime"]).parse::<Timestamp>();
            renewed.is_ok_and(|renewed| Timestamp::now().duration_since(renewed).unsigned_abs() < 2 * DURATION)
        };
        Ok(lease.filter(|lease| is_recent(lease) && !holder(lease).is_empty()).map(|lease| holder(&lease).to_owned()))
    }

    /// Whether we have the right to write the Lease of `namespace`. Nothing is written.
    pub async fn may_hold(api: &Api, namespace: &str) -> Result<bool, Error> {
        let mut body = blank(namespace, 0);
        body.set(&["metadata", "resourceVersion"], "1");
        let request = Request {
            verb: Verb::Update,
            body,
            manager: OWN_MANAGER,
            validation: Validation::Strict,
            confidential: false,
        };
        // Rights are checked before versions are.
        match api.dry_run(&resource(), &request).await {
            Err(error) if error.code() == Some(403) => Ok(false),
            Err(error) if !matches!(error.code(), Some(404 | 409)) => Err(error),
            _ => Ok(true),
        }
    }

    /// Where a controller runs, or ran and was not uninstalled.
    pub async fn namespaces(api: &Api) -> Result<Vec<String>, Error> {
        let query = Query { fields: format!("metadata.name={}", name_of(0)), ..Query::metadata("") };
        Ok(api.list(&resource(), &query).await?.iter().map(|lease| lease.namespace().to_owned()).collect())
    }
}

/// A Lease's times must have six decimals.
fn now() -> String {
    format!("{:.6}", Timestamp::now())
}
