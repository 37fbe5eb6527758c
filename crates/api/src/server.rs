//! Accepts connections. Whatever a client can be slow at happens in its own task, under a deadline.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Request, StatusCode, Uri};
use axum::response::Redirect;
use futures::TryFutureExt;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::Certificates;

/// For the first byte, the handshake and each request's headers. It also ends idle connections.
const DEADLINE: Duration = Duration::from_secs(10);
/// The controller needs file descriptors too, and may have only 1024.
const MOST_CONNECTIONS: usize = 700;
/// For a port that only probes and scrapers use.
const MOST_PLAIN_CONNECTIONS: usize = 100;
/// On one connection of HTTP/2.
const MOST_STREAMS: u32 = 100;
/// Finds clients that have gone without a word, and keeps proxies from closing a quiet stream.
const PING: Duration = Duration::from_secs(30);
/// No HTTP method starts with this byte.
const TLS_HANDSHAKE: u8 = 0x16;

/// Serves `routes`, over TLS if there are certificates; plain HTTP then gets only `probes`. Dropping the future closes
/// every connection.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    probes: Router,
    certificates: Option<Certificates>,
) -> Infallible {
    let (plain, certificates) = (probes.fallback(to_https), certificates.map(Arc::new));
    accept(listener, MOST_CONNECTIONS, |stream| connection(stream, routes.clone(), plain.clone(), certificates.clone()))
        .await
}

pub async fn serve_plainly(listener: TcpListener, routes: Router) -> Infallible {
    accept(listener, MOST_PLAIN_CONNECTIONS, |stream| speak_http(stream, routes.clone())).await
}

async fn accept<F>(listener: TcpListener, most: usize, talk: impl Fn(TcpStream) -> F) -> Infallible
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= most {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(talk(stream))),
            Err(error) => {
                tracing::warn!(%error, "a connection cannot be accepted");
                sleep(Duration::from_millis(200)).await;
            }
        }
    }
}

async fn connection(stream: TcpStream, routes: Router, plain: Router, certificates: Option<Arc<Certificates>>) {
    stream.set_nodelay(true).ok();
    let Some(certificates) = certificates else { return speak_http(stream, routes).await };
    let mut first = [0];
    let Ok(Ok(1)) = timeout(DEADLINE, stream.peek(&mut first)).await else { return };
    if first != [TLS_HANDSHAKE] {
        return speak_http(stream, plain).await;
    }
    let acceptor = TlsAcceptor::from(certificates.current().await);
    if let Ok(Ok(stream)) = timeout(DEADLINE, acceptor.accept(stream)).await {
        speak_http(stream, routes).await;
    }
}

/// HTTP/1.1 or HTTP/2, whichever the client begins with.
async fn speak_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, routes: Router) {
    // Each request holds a copy of this until its answer has been sent.
    let begun = Arc::new(AtomicBool::new(false));
    let (routes, of_requests) = (TowerToHyperService::new(routes), Arc::downgrade(&begun));
    let service = service_fn(move |request: Request<Incoming>| {
        let (busy, answer) = (of_requests.upgrade(), routes.call(with_host(request)));
        busy.iter().for_each(|begun| begun.store(true, Ordering::Relaxed));
        answer.map_ok(|response| response.map(|body| body.map_err(move |error| (error, &busy).0)))
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(DEADLINE);
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(PING).max_concurrent_streams(MOST_STREAMS);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let mut is_closing = false;
    let outcome = loop {
        match timeout(DEADLINE, connection.as_mut()).await {
            Ok(outcome) => break outcome,
            Err(_) if begun.swap(false, Ordering::Relaxed) || Arc::strong_count(&begun) > 1 => {}
            Err(_) if is_closing => return,
            Err(_) => {
                connection.as_mut().graceful_shutdown();
                is_closing = true;
            }
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(%error, "a connection broke");
    }
}

/// HTTP/2 has the host in the address.
fn with_host<B>(mut request: Request<B>) -> Request<B> {
    if let Some(host) = request.uri().authority().and_then(|host| host.as_str().try_into().ok()) {
        request.headers_mut().entry(HOST).or_insert(host);
    }
    request
}

async fn to_https(headers: HeaderMap, uri: Uri) -> Result<Redirect, StatusCode> {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let host = host.filter(|host| !host.as_str().contains('@')).ok_or(StatusCode::BAD_REQUEST)?;
    let path = uri.path_and_query().map(|path| path.as_str()).filter(|path| path.starts_with('/') && path.is_ascii());
    Ok(Redirect::temporary(&format!("https://{host}{}", path.unwrap_or("/"))))
}
