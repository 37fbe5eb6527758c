//! The calls to one sidecar.

use std::path::PathBuf;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{Stream, StreamExt, stream};
use http::uri::PathAndQuery;
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::client::{Grpc, GrpcService};
use tonic_prost::ProstCodec;

use super::Error;
use super::error::Stderr;
use crate::wire::{self, Chunk, Claim, Header, Manifests, Parameter, Parameters, Part, Traits, Upload, Variable};
use crate::{Archive, MAX_OUTPUT_MIB};

const CHUNK_BYTES: u64 = 256 << 10;
const CHECK_DEADLINE: Duration = Duration::from_secs(10);
/// How long past its deadline a sidecar may take to stop its command and say so.
const MARGIN: Duration = Duration::from_secs(10);
/// Argo CD's sidecar puts all of a command's stderr in a header.
const MAX_HEADER_BYTES: u32 = 4 << 20;

/// What a plugin is given.
pub struct Request<'a> {
    pub archive: &'a Archive,
    /// The app's, from the repository's root.
    pub folder: &'a str,
    pub variables: &'a [(String, String)],
    pub deadline: Duration,
}

/// A sidecar that has just answered.
#[derive(Clone, Debug)]
pub struct Sidecar {
    name: String,
    socket: PathBuf,
    traits: Traits,
}

impl Sidecar {
    pub(super) async fn reach(name: &str, socket: PathBuf) -> Result<Self, Error> {
        let mut sidecar = Self { name: name.to_owned(), socket, traits: Traits::default() };
        sidecar.traits = sidecar.call(wire::CHECK, stream::iter([()]), CHECK_DEADLINE).await?;
        Ok(sidecar)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it has a rule by which it claims folders.
    pub fn discovers(&self) -> bool {
        self.traits.discovers
    }

    pub async fn claims(&self, request: &Request<'_>) -> Result<bool, Error> {
        Ok(self.upload::<Claim>(wire::MATCH, request).await?.claims)
    }

    /// The manifests, each as YAML or JSON.
    pub async fn generate(&self, request: &Request<'_>) -> Result<Vec<String>, Error> {
        if self.traits.wants_git_credentials {
            return Err(Error::GitCredentials(self.name.clone()));
        }
        Ok(self.upload::<Manifests>(wire::GENERATE, request).await?.documents)
    }

    /// The parameters that it takes for this folder. Of two with one name, the later holds.
    pub async fn parameters(&self, request: &Request<'_>) -> Result<Vec<Parameter>, Error> {
        Ok(self.upload::<Parameters>(wire::PARAMETERS, request).await?.parameters)
    }

    async fn upload<T: Message + Default + 'static>(
        &self,
        method: &'static str,
        request: &Request<'_>,
    ) -> Result<T, Error> {
        let Request { archive, folder, variables, deadline } = *request;
        let header = Header {
            app: folder.rsplit('/').next().unwrap_or_default().to_owned(),
            folder: if folder.is_empty() { "." } else { folder }.to_owned(),
            checksum: archive.checksum.clone(),
            size: archive.size.cast_signed(),
            variables: variables.iter().cloned().map(|(name, value)| Variable { name, value }).collect(),
        };
        let file = tokio::fs::File::open(&archive.file).await.map_err(|error| Error::Failed {
            plugin: self.name.clone(),
            summary: format!("the archive for it cannot be read: {error}"),
            stderr: Stderr(String::new()),
        })?;
        // A read that fails cuts the archive short, which the sidecar tells by the checksum.
        let chunks = stream::unfold(file, |mut file| async {
            let mut bytes = Vec::new();
            (&mut file).take(CHUNK_BYTES).read_to_end(&mut bytes).await.ok().filter(|count| *count > 0)?;
            Some((Part::Chunk(Chunk { bytes: bytes.into() }), file))
        });
        let parts = stream::iter([Part::Header(header)]).chain(chunks).map(|part| Upload { part: Some(part) });
        self.call(method, parts.boxed(), deadline).await
    }

    /// Each call has a connection of its own, which ends with it. So a sidecar sees when its caller gives up.
    async fn call<In: Message + 'static, Out: Message + Default + 'static>(
        &self,
        method: &'static str,
        messages: impl Stream<Item = In> + Send + 'static,
        deadline: Duration,
    ) -> Result<Out, Error> {
        let down = |cause: String| Error::Down { plugin: self.name.clone(), cause };
        let exchange = async {
            let stream = UnixStream::connect(&self.socket).await.map_err(|error| down(error.kind().to_string()))?;
            let mut http = http2::Builder::new(TokioExecutor::new());
            let handshake = http.max_header_list_size(MAX_HEADER_BYTES).handshake(TokioIo::new(stream));
            let (sender, connection) = handshake.await.map_err(|error| down(error.to_string()))?;
            let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
            // JSON is longer than the YAML that it was made from.
            let mut grpc = Grpc::with_origin(Connection(sender), http::Uri::from_static("http://localhost"))
                .max_decoding_message_size((2 * MAX_OUTPUT_MIB) << 20);
            let mut request = tonic::Request::new(messages);
            request.set_timeout(deadline);
            let answer = grpc.client_streaming(request, PathAndQuery::from_static(method), ProstCodec::default()).await;
            answer.map(tonic::Response::into_inner).map_err(|status| Error::from_status(&self.name, &status))
        };
        let silent = || Err(down(format!("silent for {} seconds", (deadline + MARGIN).as_secs())));
        tokio::time::timeout(deadline + MARGIN, exchange).await.unwrap_or_else(|_| silent())
    }
}

struct Connection(SendRequest<Body>);

impl GrpcService<Body> for Connection {
    type ResponseBody = Incoming;
    type Error = hyper::Error;
    type Future = BoxFuture<'static, hyper::Result<http::Response<Incoming>>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        Box::pin(self.0.send_request(request))
    }
}
