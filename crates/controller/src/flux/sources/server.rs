//! Serves each source's artifact at the path that its status gives.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::time::sleep;
use wharf_flux::source::{KINDS, is_ours, is_served_at};
use wharf_source::artifacts::{self, Order};

use crate::app::Term;
use crate::flux::artifacts::order_of;
use crate::flux::resource;

const RETRY: Duration = Duration::from_secs(30);

/// Our own apps need no server, so a port that is taken stops nothing else.
pub async fn run(term: &Arc<Term>) {
    let (address, mut has_complained) = (term.config.artifact_listen, false);
    let listener = loop {
        match TcpListener::bind(address).await {
            Ok(listener) => break listener,
            Err(error) if !std::mem::replace(&mut has_complained, true) => {
                tracing::warn!(%address, %error, "cannot serve artifacts yet; free the port, or set --artifact-listen");
            }
            Err(_) => {}
        }
        sleep(RETRY).await;
    };
    tracing::info!(address = %listener.local_addr().unwrap_or(address), "serving artifacts");
    let (sources, term) = (term.world.sources.clone(), term.clone());
    match artifacts::serve(listener, sources, Arc::new(move |path| find(term.clone(), path).boxed())).await {}
}

async fn find(term: Arc<Term>, path: String) -> Result<Option<(Order, String)>, String> {
    let [kind, namespace, name, _] = path.split('/').collect::<Vec<_>>()[..] else { return Ok(None) };
    let Some(kind) = KINDS.into_iter().find(|known| known.name().eq_ignore_ascii_case(kind)) else { return Ok(None) };
    let is_wanted = |source: &_| is_ours(source) && is_served_at(source, &path);
    let mut source = term.flux.get(&kind.named(namespace, name)).filter(is_wanted);
    // Whoever asks may have seen a status that our watch has not brought yet.
    if source.is_none() {
        let live = term.world.api.for_reports().get(&resource(kind), namespace, name).await;
        source = live.map_err(|error| error.to_string())?.filter(is_wanted);
    }
    let Some(source) = source else { return Ok(None) };
    let (artifact, order) = order_of(&term.world, &source).await.map_err(|failure| failure.message)?;
    Ok(Some((order, artifact.digest)))
}
