//! The API server that Helm sees during one run of a release: on loopback, behind a secret path, and with our rules
//! between it and the cluster.
//!
//! Helm has no credentials. What it asks is sent again through an [`Api`], with none of its headers but the media types.

mod marks;
mod reads;
mod route;
mod storage;
mod upstream;
mod writes;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use wharf_engine::ledger::Warrant;
use wharf_manifest::{Object, ObjectKey};

use self::route::{Place, Route};
use self::upstream::{Answer, Ask, Stream};
use crate::{Api, Permit};

/// The field manager of all that Helm writes.
pub const MANAGER: &str = "helm-controller";

/// More than the API server takes.
const MOST_BODY_BYTES: usize = 8 << 20;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Says why an object may not be created or changed.
pub type Forbids = Arc<dyn Fn(&ObjectKey) -> Option<String> + Send + Sync>;

/// Helm waits for it. Dropping it refuses.
pub type Reply<T> = oneshot::Sender<T>;

#[derive(Clone)]
pub struct Rules {
    pub release: String,
    /// The release's namespace, where Helm looks for its storage.
    pub namespace: String,
    /// Where the storage really is.
    pub storage_namespace: String,
    /// With none, Helm can only read.
    pub permit: Option<Permit>,
    /// It is not asked about the storage.
    pub forbids: Forbids,
}

/// What an object is to the release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Managed,
    Hook,
    /// A Secret that holds a revision of the release.
    Storage,
}

impl Role {
    fn of(object: &Object) -> Self {
        if object.annotation("helm.sh/hook").is_some() { Self::Hook } else { Self::Managed }
    }
}

pub enum Question {
    /// May Helm create this? It is not asked for the storage.
    Create { object: Object, role: Role, reply: Reply<Result<(), String>> },
    /// Helm has created this. A new revision's Secret comes before any of its hooks and objects.
    Created { object: Object, role: Role, reply: Reply<()> },
    /// May Helm delete this?
    Delete { live: Object, role: Role, reply: Reply<Verdict> },
}

pub enum Verdict {
    Warranted(Warrant),
    /// It is Helm's own affair. This counts only for a hook or the storage.
    Own,
    /// It makes way for a hook of its name. This counts for a hook, and for an object that the release has made.
    Hook,
    Refuse(String),
    /// The object stays, but Helm is told that it is gone, and sees it no more.
    Pretend,
}

/// Dropping it closes the port and every connection.
pub struct Proxy {
    url: String,
    questions: mpsc::UnboundedReceiver<Question>,
    _server: AbortOnDropHandle<()>,
}

struct State {
    api: Api,
    rules: Rules,
    /// Of the path's first segment. Comparing digests tells nothing by its timing.
    secret: [u8; 32],
    /// No longer than Helm has connections, as each question waits for its reply.
    questions: mpsc::UnboundedSender<Question>,
    /// What Helm believes that it has deleted.
    hidden: Mutex<BTreeSet<Place>>,
}

impl Proxy {
    pub async fn open(api: Api, rules: Rules) -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        let secret = format!("{:032x}", u128::from_le_bytes(random));
        let listener = TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/{secret}", listener.local_addr()?);
        let (sender, questions) = mpsc::unbounded_channel();
        let state =
            State { api, rules, secret: Sha256::digest(secret).into(), questions: sender, hidden: Mutex::default() };
        Ok(Self { url, questions, _server: AbortOnDropHandle::new(tokio::spawn(serve(listener, Arc::new(state)))) })
    }

    /// Whoever knows it has the rights of the run.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// No question is lost if this is cancelled.
    pub async fn next(&mut self) -> Question {
        match self.questions.recv().await {
            Some(question) => question,
            None => std::future::pending().await,
        }
    }

    /// A question that is waiting already.
    pub fn try_next(&mut self) -> Option<Question> {
        self.questions.try_recv().ok()
    }
}

async fn serve(listener: TcpListener, state: Arc<State>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        stream.set_nodelay(true).ok();
        let state = Arc::clone(&state);
        let service = service_fn(move |request| {
            let state = Arc::clone(&state);
            Box::pin(
                async move { Ok::<_, Infallible>(state.respond(request).await.unwrap_or_else(Answer::into_response)) },
            )
        });
        connections.spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

impl State {
    async fn respond(&self, request: Request<Incoming>) -> Result<Response<Stream>, Answer> {
        let (head, body) = request.into_parts();
        let (secret, path) = head.uri.path().trim_start_matches('/').split_once('/').unwrap_or_default();
        if Sha256::digest(secret)[..] != self.secret {
            return Err(Answer::forbidden("this is not your server"));
        }
        let route = Route::parse(path).ok_or_else(|| Answer::forbidden("a release may not use this route"))?;
        let header = |name| head.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned();
        let body = Limited::new(body, MOST_BODY_BYTES).collect().await;
        let ask = Ask {
            method: head.method.clone(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            accept: header(ACCEPT),
            content_type: header(CONTENT_TYPE),
            body: body
                .map_err(|_| Answer::failure(413, "RequestEntityTooLarge", "the object is too large"))?
                .to_bytes(),
        };
        match route {
            Route::Plain(path) if ask.method == Method::GET => {
                self.fetch(&path, "discovery", &ask).await.map(Answer::into_response)
            }
            Route::Plain(_) => Err(Answer::forbidden("a release may only read this route")),
            Route::Objects(place) if place.group == "wharfinger.dev" => {
                Err(Answer::forbidden("a release may not touch a Ledger; take it out of the chart"))
            }
            Route::Objects(place) if ask.method == Method::GET => self.read(place, ask).await,
            Route::Objects(place) => self.write(place, ask).await.map(Answer::into_response),
        }
    }

    /// `None` if the question was dropped.
    async fn ask<T>(&self, question: impl FnOnce(Reply<T>) -> Question) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.questions.send(question(reply)).ok()?;
        answer.await.ok()
    }
}
