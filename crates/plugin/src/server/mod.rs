//! The sidecar: one plugin, on one socket.

mod command;
mod job;
mod pattern;

use std::convert::Infallible;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::UnixListener;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::body::Body;
use tonic::server::{ClientStreamingService, Grpc};
use tonic::{Response, Status, Streaming};
use tonic_prost::ProstCodec;

use self::job::{Job, blocking, disk};
pub(crate) use self::pattern::Pattern;
use crate::wire::{self, Traits, Upload};
use crate::{Config, SOCKET_ENDING};

/// For a caller that names no deadline.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(90);
const MAX_DEADLINE: Duration = Duration::from_secs(3600);

pub struct Server {
    listener: UnixListener,
    config: Arc<Config>,
    work: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("another sidecar already answers on {}; give each plugin a name of its own", .0.display())]
    Taken(PathBuf),
    #[error("cannot listen on {}: {cause}; mount the controller's plugins volume there", socket.display())]
    Socket { socket: PathBuf, cause: io::Error },
    #[error("cannot make the work folder {}: {cause}; mount an emptyDir there", folder.display())]
    Work { folder: PathBuf, cause: io::Error },
}

#[derive(Clone)]
struct Calls {
    config: Arc<Config>,
    work: Arc<Path>,
    jobs: TaskTracker,
    stop: CancellationToken,
}

/// When a job has to end.
struct Limit {
    start: Instant,
    allowed: Duration,
    given_up: CancellationToken,
}

impl Limit {
    async fn reached(&self, step: &str) -> Status {
        match tokio::time::timeout_at(self.start + self.allowed, self.given_up.cancelled()).await {
            Ok(()) => Status::unavailable("it is stopping"),
            Err(_) => Status::deadline_exceeded(format!("{step} was stopped after {} seconds", self.allowed.as_secs())),
        }
    }
}

impl Server {
    /// Listens in the folder `sockets`, and empties the plugin's own folder in `temporary`.
    pub fn bind(config: Config, sockets: &Path, temporary: &Path) -> Result<Self, StartError> {
        let socket = sockets.join(format!("{}{SOCKET_ENDING}", config.name));
        if std::os::unix::net::UnixStream::connect(&socket).is_ok() {
            return Err(StartError::Taken(socket));
        }
        let folder = temporary.join(format!("wharf-plugin-{}", config.name));
        let made = job::remove(&folder)
            .and_then(|()| fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder))
            .and_then(|()| folder.canonicalize());
        let work = made.map_err(|cause| StartError::Work { folder, cause })?;
        let listener = listen(&socket).map_err(|cause| StartError::Socket { socket, cause })?;
        Ok(Self { listener, config: Arc::new(config), work })
    }

    /// The socket stays behind, so that the controller can tell a plugin that is down from one that does not exist.
    pub async fn serve(self, stop: CancellationToken) {
        let calls = Calls { config: self.config, work: self.work.into(), jobs: TaskTracker::new(), stop };
        while let Some(accepted) = calls.stop.run_until_cancelled(self.listener.accept()).await {
            match accepted {
                Ok((stream, _)) => {
                    let calls = calls.clone();
                    let service = hyper::service::service_fn(move |request| calls.clone().answer(request));
                    let http = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
                    tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
        drop(self.listener);
        calls.jobs.close();
        calls.jobs.wait().await;
    }
}

/// Takes the place of an old socket in one step, so that the name is never absent.
fn listen(socket: &Path) -> io::Result<UnixListener> {
    let new = socket.with_extension("next");
    let _ = fs::remove_file(&new);
    let listener = UnixListener::bind(&new)?;
    fs::set_permissions(&new, fs::Permissions::from_mode(0o660))?;
    fs::rename(new, socket)?;
    Ok(listener)
}

impl Calls {
    async fn answer(self, request: http::Request<Incoming>) -> Result<http::Response<Body>, Infallible> {
        Ok(match request.uri().path() {
            wire::CHECK => {
                let Config { discovery, wants_git_credentials, .. } = &*self.config;
                let traits = Traits { discovers: discovery.is_some(), wants_git_credentials: *wants_git_credentials };
                reply(request, move |_: Streaming<()>| async move { Ok(traits) }).await
            }
            wire::MATCH => self.work_on(request, Job::claim).await,
            wire::GENERATE => self.work_on(request, Job::generate).await,
            wire::PARAMETERS => self.work_on(request, Job::parameters).await,
            _ => Status::unimplemented("no such method").into_http(),
        })
    }

    /// The job is a task of its own, so that it tidies up after a caller that has gone.
    async fn work_on<T, F>(self, request: http::Request<Incoming>, work: fn(Job) -> F) -> http::Response<Body>
    where
        T: Message + 'static,
        F: Future<Output = Result<T, Status>> + Send + 'static,
    {
        let asked = request.headers().get("grpc-timeout").and_then(|value| timeout(value.to_str().ok()?));
        let (allowed, given_up) = (asked.unwrap_or(DEFAULT_DEADLINE).min(MAX_DEADLINE), self.stop.child_token());
        let _waiting = given_up.clone().drop_guard();
        let (limit, jobs) = (Limit { start: Instant::now(), allowed, given_up }, self.jobs.clone());
        let job = move |upload: Streaming<Upload>| async move {
            let root = tempfile::Builder::new().prefix("job-").tempdir_in(&self.work).map_err(disk)?.keep();
            let outcome = async { work(Job::receive(self.config, root.clone(), upload, limit).await?).await }.await;
            if let Err(error) = blocking(move || job::remove(&root)).await? {
                tracing::error!(%error, "cannot remove a copy of a repository");
            }
            // What follows the first line is the plugin's, and may quote a Secret.
            outcome.inspect_err(|status| tracing::warn!(error = status.message().lines().next(), "a call failed"))
        };
        reply(request, move |upload| async move {
            jobs.spawn(job(upload)).await.unwrap_or_else(|_| Err(Status::internal("the sidecar was interrupted")))
        })
        .await
    }
}

/// Answers with one message. On the wire, a request of one message is a stream like any other.
async fn reply<In, Out, F>(
    request: http::Request<Incoming>,
    handle: impl FnOnce(Streaming<In>) -> F,
) -> http::Response<Body>
where
    In: Message + Default + 'static,
    Out: Message + 'static,
    F: Future<Output = Result<Out, Status>> + Send + 'static,
{
    Grpc::new(ProstCodec::<Out, In>::default()).client_streaming(Once(Some(handle)), request).await
}

struct Once<H>(Option<H>);

impl<In, Out, H, F> ClientStreamingService<In> for Once<H>
where
    H: FnOnce(Streaming<In>) -> F,
    F: Future<Output = Result<Out, Status>> + Send + 'static,
{
    type Response = Out;
    type Future = futures::future::BoxFuture<'static, Result<Response<Out>, Status>>;

    fn call(&mut self, request: tonic::Request<Streaming<In>>) -> Self::Future {
        let answer = self.0.take().map(|handle| handle(request.into_inner()));
        Box::pin(async { answer.ok_or_else(|| Status::internal("called twice"))?.await.map(Response::new) })
    }
}

/// Reads a `grpc-timeout` header, such as `90S`.
fn timeout(header: &str) -> Option<Duration> {
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}
