//! Hands artifacts to other controllers, in plain HTTP.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream, StreamExt};
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame, Incoming};
use hyper::header::{CONTENT_LENGTH, USER_AGENT};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use percent_encoding::percent_decode_str;
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Order;
use crate::Sources;

const MAX_CONNECTIONS: usize = 64;
const HEADER_DEADLINE: Duration = Duration::from_secs(10);
const DEADLINE: Duration = Duration::from_secs(10 * 60);

/// From a path without its first slash to the artifact's order and digest. `None` if there is no such artifact.
pub type Finder = Arc<dyn Fn(String) -> BoxFuture<'static, Result<Option<(Order, String)>, String>> + Send + Sync>;

type Body = StreamBody<BoxStream<'static, std::io::Result<Frame<Bytes>>>>;

/// Dropping the future ends every connection.
pub async fn serve(listener: TcpListener, sources: Sources, finder: Finder) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_secs(1)).await;
            continue;
        };
        let (sources, finder) = (sources.clone(), Arc::clone(&finder));
        let service = service_fn(move |request| Box::pin(respond(request, sources.clone(), Arc::clone(&finder))));
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE).keep_alive(false);
        connections.spawn(timeout(DEADLINE, http.serve_connection(TokioIo::new(stream), service)));
    }
}

/// Whoever asks is not signed in, and so is not told why something failed.
async fn respond(request: Request<Incoming>, sources: Sources, finder: Finder) -> Result<Response<Body>, Infallible> {
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return Ok(empty(StatusCode::METHOD_NOT_ALLOWED));
    }
    // A repository can make us fetch any address, and no network policy keeps us from our own port.
    if request.headers().get(USER_AGENT).is_some_and(|agent| agent == crate::web::USER_AGENT) {
        return Ok(empty(StatusCode::FORBIDDEN));
    }
    let path = percent_decode_str(request.uri().path().trim_start_matches('/')).decode_utf8_lossy().into_owned();
    let open = async {
        let Some((order, digest)) = finder(path.clone()).await? else { return Ok(None) };
        let (stored, file) = sources.open_artifact(&order).await.map_err(|error| error.to_string())?;
        Ok::<_, String>((stored.digest == digest).then_some((stored.size, file)))
    };
    Ok(match open.await {
        Ok(Some((size, file))) => {
            let pieces = stream::try_unfold(tokio::fs::File::from_std(file), |mut file| async move {
                let mut piece = Vec::with_capacity(64 << 10);
                Ok((file.read_buf(&mut piece).await? > 0).then(|| (Frame::data(piece.into()), file)))
            });
            let mut response = Response::new(StreamBody::new(pieces.boxed()));
            response.headers_mut().insert(CONTENT_LENGTH, size.into());
            response
        }
        Ok(None) => empty(StatusCode::NOT_FOUND),
        Err(error) => {
            tracing::warn!(path, error, "cannot serve an artifact");
            empty(StatusCode::SERVICE_UNAVAILABLE)
        }
    })
}

fn empty(status: StatusCode) -> Response<Body> {
    let mut response = Response::new(StreamBody::new(stream::empty().boxed()));
    *response.status_mut() = status;
    response
}
