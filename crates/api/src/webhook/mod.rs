//! `POST /api/webhook`: a Git host announces a push or a pull request, and what follows it is asked to refresh.
//!
//! Strangers can call it, so memory, processor time and calls to the API server are all bounded. Nothing in a delivery
//! is believed beyond which apps should look at their own repository, and which first.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod payload;
mod provider;
mod push;
mod refresher;
mod sets;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use futures::StreamExt;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;
use wharf_argo::control::Mode;
use wharf_cluster::Api;
use wharf_controller::Doorbell;
use wharf_view::Observatory;

use self::provider::Provider;
use self::push::Push;
use self::settings::Settings;
use crate::recent::Recent;
use crate::wire::{ApiError, Code, Json};

pub const PATH: &str = "/api/webhook";
/// For all bodies together.
const MOST_BYTES_HELD: usize = 64 << 20;
const MOST_PUSHES_WAITING: usize = 512;
const BODY_DEADLINE: Duration = Duration::from_secs(10);
const FRESHNESS: Duration = Duration::from_secs(1);

pub struct Webhook {
    api: Api,
    namespace: String,
    settings: Recent<Result<Arc<Settings>, wharf_cluster::Error>>,
    bytes: Arc<Semaphore>,
    /// Deliveries are checked and parsed on one core.
    core: Arc<Semaphore>,
    pushes: mpsc::Sender<Push>,
}

impl Webhook {
    /// Nothing is read before the first delivery.
    pub fn start(observatory: &Observatory, doorbell: Doorbell, mode: Mode) -> Arc<Self> {
        let (pushes, queue) = mpsc::channel(MOST_PUSHES_WAITING);
        tokio::spawn(refresher::run(observatory.clone(), doorbell, mode, queue));
        Arc::new(Self {
            api: observatory.api().with_own_lane(1),
            namespace: observatory.namespace().to_owned(),
            settings: Recent::default(),
            bytes: Arc::new(Semaphore::new(MOST_BYTES_HELD)),
            core: Arc::new(Semaphore::new(1)),
            pushes,
        })
    }

    /// The body, and its share of the memory for bodies.
    async fn read(&self, body: Body, limit: usize) -> Result<(Vec<u8>, OwnedSemaphorePermit), ApiError> {
        let share = |size: usize| self.bytes.clone().try_acquire_many_owned(size.try_into().unwrap_or(u32::MAX));
        let (mut chunks, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), share(0).map_err(busy)?);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Code::InvalidArgument.saying("the body was broken off"))?;
            if bytes.len() + chunk.len() > limit {
                let message = format!("the body is larger than {} MiB", limit >> 20);
                return Err(Code::InvalidArgument.saying(message).with_status(StatusCode::PAYLOAD_TOO_LARGE));
            }
            held.merge(share(chunk.len()).map_err(busy)?);
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, held))
    }
}

pub async fn receive(State(webhook): State<Arc<Webhook>>, headers: HeaderMap, body: Body) -> Result<Json, ApiError> {
    let provider = Provider::of(&headers).ok_or_else(|| {
        Code::InvalidArgument
            .saying("no header names GitHub, GitLab, Gogs, Gitea, Bitbucket or Azure DevOps as the sender")
    })?;
    let load = async { Settings::load(&webhook.api, &webhook.namespace).await.map(Arc::new) };
    let settings = webhook.settings.get(FRESHNESS, load).await.map_err(|error| {
        tracing::debug!(%error, "a webhook was turned away");
        Code::Unavailable.saying("argocd-secret or argocd-cm cannot be read, so no delivery can be checked")
    })?;
    let secret = settings.secret(provider).map_err(|fault| Code::Unavailable.saying(fault))?;

    let late =
        |_| Code::InvalidArgument.saying("the body did not arrive in time").with_status(StatusCode::REQUEST_TIMEOUT);
    let (body, held) = timeout(BODY_DEADLINE, webhook.read(body, settings.largest_body)).await.map_err(late)??;
    let core = webhook.core.clone().acquire_owned().await.map_err(busy)?;
    let examine = move || {
        let _shares = (held, core);
        if secret.is_some_and(|secret| !provider.is_genuine(&headers, &body, &secret)) {
            let keys = provider.secret_keys().join(" and ");
            return Err(Code::Unauthenticated.saying(format!("the delivery does not match {keys} in argocd-secret")));
        }
        provider.push(&headers, &body).map_err(|fault| Code::InvalidArgument.saying(fault))
    };
    if let Some(push) = tokio::task::spawn_blocking(examine).await.map_err(busy)?? {
        webhook.pushes.try_send(push).map_err(busy)?;
    }
    Ok(Json(json!({})))
}

fn busy<E>(_: E) -> ApiError {
    Code::Unavailable.saying("too many deliveries are waiting: try again in a moment")
}
