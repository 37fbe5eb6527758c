//! The Lease that a process must hold to write.
//!
//! Clocks differ between machines, so expiry is judged by how long *we* have seen the Lease stand still. The holder
//! stops writing well before anybody else may take over.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;
use tokio::time::{sleep, timeout};
use wharf_engine::request::{Request, Validation, Verb};
use wharf_manifest::{OWN_MANAGER, Object};

use crate::api::Api;
use crate::error::Error;
use crate::lock;
use crate::read::Query;
use crate::resource::Resource;

const NAME: &str = "wharfinger-shard-0";
const MODE: &str = "wharfinger.dev/mode";
/// Others take over when the Lease has stood still for this long.
const DURATION: Duration = Duration::from_secs(20);
/// A renewal allows writes for this long from when it was sent.
const VALIDITY: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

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

pub struct Lease {
    api: Api,
    namespace: String,
    identity: String,
    mode: Option<&'static str>,
    /// The Lease as we last wrote it.
    held: Option<Object>,
    until: Arc<Mutex<Instant>>,
}

fn resource() -> Resource {
    Resource::namespaced("coordination.k8s.io", "v1", "Lease", "leases")
}

fn blank(namespace: &str) -> Object {
    let metadata = json!({"name": NAME, "namespace": namespace});
    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}).into()
}

fn holder(lease: &Object) -> &str {
    lease.text(&["spec", "holderIdentity"])
}

impl Lease {
    pub fn new(api: &Api, namespace: &str, identity: &str) -> Self {
        let until = Arc::new(Mutex::new(Instant::now()));
        Self {
            api: api.with_own_lane(1),
            namespace: namespace.to_owned(),
            identity: identity.to_owned(),
            mode: None,
            held: None,
            until,
        }
    }

    /// Records how its holder runs, for [`Self::mode_in`].
    pub fn in_mode(self, mode: &'static str) -> Self {
        Self { mode: Some(mode), ..self }
    }

    /// The mode of the last holder, even one that has stopped.
    pub async fn mode_in(api: &Api, namespace: &str) -> Result<Option<String>, Error> {
        Ok(api.get(&resource(), namespace, NAME).await?.and_then(|lease| lease.annotation(MODE).map(str::to_owned)))
    }

    /// For when no process is left that could hold it.
    pub async fn discard(api: &Api, namespace: &str) -> Result<(), Error> {
        api.remove(&Permit::for_command(), &resource(), namespace, NAME, &json!({})).await
    }

    /// The process that seems to be running the apps of `namespace`. This goes by the wall clock: it is for people.
    pub async fn holder_in(api: &Api, namespace: &str) -> Result<Option<String>, Error> {
        let lease = api.get(&resource(), namespace, NAME).await?;
        let is_recent = |lease: &Object| {
            let renewed = lease.text(&["spec", "renewTime"]).parse::<Timestamp>();
            renewed.is_ok_and(|renewed| Timestamp::now().duration_since(renewed).unsigned_abs() < 2 * DURATION)
        };
        Ok(lease.filter(|lease| is_recent(lease) && !holder(lease).is_empty()).map(|lease| holder(&lease).to_owned()))
    }

    /// Whether we have the right to write the Lease of `namespace`. Nothing is written.
    pub async fn may_hold(api: &Api, namespace: &str) -> Result<bool, Error> {
        let mut body = blank(namespace);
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
        let query = Query { fields: format!("metadata.name={NAME}"), ..Query::metadata("") };
        Ok(api.list(&resource(), &query).await?.iter().map(|lease| lease.namespace().to_owned()).collect())
    }

    /// Waits until the Lease is ours. One that names our own identity is ours at once: its holder was our last life.
    pub async fn acquire(&mut self) -> Permit {
        let (mut standing, mut complaint) = ((String::new(), Instant::now()), String::new());
        loop {
            let why_not = match self.try_acquire(&mut standing).await {
                Ok(None) => return Permit(Some(self.until.clone())),
                Ok(Some(holder)) => format!("{holder} holds it"),
                Err(error) => error.to_string(),
            };
            if why_not != complaint {
                tracing::info!(namespace = self.namespace, reason = why_not, "waiting for the Lease");
                complaint = why_not;
            }
            sleep(RETRY).await;
        }
    }

    /// The other holder, if there is one. `standing` is the version that was last seen, and since when.
    async fn try_acquire(&mut self, standing: &mut (String, Instant)) -> Result<Option<String>, Error> {
        let mut lease =
            self.api.get(&resource(), &self.namespace, NAME).await?.unwrap_or_else(|| blank(&self.namespace));
        if standing.0 != lease.resource_version() {
            *standing = (lease.resource_version().to_owned(), Instant::now());
        }
        if !["", &self.identity].contains(&holder(&lease)) && standing.1.elapsed() < DURATION {
            return Ok(Some(holder(&lease).to_owned()));
        }
        let transitions =
            lease.at(&["spec", "leaseTransitions"]).as_i64().map_or(0, |count| (count + 1) % i64::from(i32::MAX));
        let spec = json!({
            "holderIdentity": self.identity, "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": now(), "leaseTransitions": transitions,
        });
        lease.set(&["spec"], spec);
        if let Some(mode) = self.mode {
            lease.set(&["metadata", "annotations", MODE], mode);
        }
        // Permits of an earlier term stay void.
        self.until = Arc::new(Mutex::new(Instant::now()));
        self.renew(lease).await.map(|()| None)
    }

    /// Renews the Lease, and returns when somebody else has had it. While renewals fail, permits lapse by themselves.
    pub async fn hold(&mut self) {
        let (mut pause, mut patience) = (RENEWAL, RENEWAL);
        while let Some(held) = self.held.clone() {
            sleep(pause).await;
            let began = Instant::now();
            pause = match timeout(patience, self.renew_or_lose(held)).await {
                Ok(Ok(())) => RENEWAL.saturating_sub(began.elapsed()),
                Ok(Err(error)) => {
                    tracing::warn!(%error, "cannot renew the Lease");
                    RETRY
                }
                Err(_) => Duration::ZERO,
            };
            // A dead connection is soon given up, but a slow server must be heard out, or no renewal would ever count.
            patience = (began.elapsed() * 2).clamp(RENEWAL, 2 * VALIDITY);
        }
        *lock(&self.until) = Instant::now();
    }

    async fn renew_or_lose(&mut self, held: Object) -> Result<(), Error> {
        let term = |lease: &Object| (holder(lease).to_owned(), lease.text(&["spec", "acquireTime"]).to_owned());
        let ours = term(&held);
        match self.renew(held).await {
            // A renewal whose answer was lost may have landed.
            Err(error) if matches!(error.code(), Some(404 | 409)) => {
                self.held = self.api.get(&resource(), &self.namespace, NAME).await?.filter(|lease| term(lease) == ours);
                Err(error)
            }
            other => other,
        }
    }

    async fn renew(&mut self, mut lease: Object) -> Result<(), Error> {
        let sent = Instant::now();
        lease.set(&["spec", "renewTime"], now());
        self.held = Some(self.api.put(&Permit(None), &resource(), lease).await?);
        *lock(&self.until) = sent + VALIDITY;
        Ok(())
    }

    /// Lets another process take over at once.
    pub async fn release(&mut self) {
        *lock(&self.until) = Instant::now();
        if let Some(mut lease) = self.held.take() {
            lease.remove(&["spec", "holderIdentity"]);
            if let Err(error) = self.api.put(&Permit(None), &resource(), lease).await {
                tracing::warn!(%error, "cannot release the Lease");
            }
        }
    }
}

/// A Lease's times must have six decimals.
fn now() -> String {
    format!("{:.6}", Timestamp::now())
}
