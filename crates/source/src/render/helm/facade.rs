//! The API server that Helm sees during one render: on loopback, behind a secret path, and with no way to a cluster
//! but the questions that it passes on.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::lookup::{Answer, Lookup, Question};
use crate::{Error, lock};

const MOST_QUESTIONS: usize = 1000;

pub(super) struct Facade {
    listener: TcpListener,
    pub port: u16,
    state: Arc<State>,
}

struct State {
    secret: String,
    version: Value,
    /// The kinds of each group and version.
    kinds: BTreeMap<String, BTreeSet<String>>,
    lookup: Lookup,
    /// A question that is asked again gets the same answer.
    answers: Mutex<BTreeMap<Question, Result<Answer, Error>>>,
}

impl Facade {
    /// A chart is to find the same `.Capabilities` as when Helm has no server. `version` is the whole, major and minor.
    pub async fn open(apis: &Value, version: &Value, lookup: Lookup) -> Result<Self, Error> {
        let mut kinds: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for api in apis.as_array().into_iter().flatten().filter_map(Value::as_str) {
            let with_kind = api.rsplit_once('/').filter(|(_, kind)| kind.starts_with(char::is_uppercase));
            let entry = kinds.entry(with_kind.map_or(api, |(version, _)| version).to_owned()).or_default();
            entry.extend(with_kind.map(|(_, kind)| kind.to_owned()));
        }
        let version = json!({"gitVersion": version[0], "major": version[1], "minor": version[2]});
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| Error::Cache(error.to_string()))?;
        let secret = format!("/{:032x}", u128::from_le_bytes(secret));
        let listener = TcpListener::bind(("127.0.0.1", 0)).await.map_err(Error::cache)?;
        let port = listener.local_addr().map_err(Error::cache)?.port();
        Ok(Self {
            listener,
            port,
            state: Arc::new(State { secret, version, kinds, lookup, answers: Mutex::default() }),
        })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.state.secret)
    }

    /// Answers for as long as `work` takes.
    pub async fn serve<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, mut connections) = (std::pin::pin!(work), JoinSet::new());
        loop {
            let stream = tokio::select! {
                done = &mut work => return done,
                Ok((stream, _)) = self.listener.accept() => stream,
            };
            let state = Arc::clone(&self.state);
            let service = service_fn(move |request| Arc::clone(&state).respond(request));
            connections
                .spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    pub fn answers(&self) -> Result<BTreeMap<Question, Answer>, Error> {
        lock(&self.state.answers).iter().map(|(question, answer)| Ok((question.clone(), answer.clone()?))).collect()
    }

    /// Keeps its address out of an error.
    pub fn hide(&self, text: &str) -> String {
        text.replace(&self.url(), "")
    }
}

impl State {
    async fn respond<B>(self: Arc<Self>, request: Request<B>) -> Result<Response<Full<Bytes>>, Infallible> {
        let path = request.uri().path().strip_prefix(&self.secret).filter(|_| request.method() == Method::GET);
        let segments = path.map(|path| {
            let segments = path.split('/').filter(|segment| !segment.is_empty());
            segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect::<Vec<_>>()
        });
        drop(request);
        let outcome = match segments {
            Some(segments) => self.get(&segments.iter().map(String::as_str).collect::<Vec<_>>()).await,
            None => Err(StatusCode::FORBIDDEN),
        };
        let failure = |code: StatusCode| {
            let reason = code.canonical_reason().unwrap_or_default().replace(' ', "");
            json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason})
        };
        let code = outcome.as_ref().err().copied().unwrap_or(StatusCode::OK);
        let mut response = Response::new(Full::from(outcome.unwrap_or_else(failure).to_string()));
        *response.status_mut() = code;
        response.headers_mut().insert("content-type", hyper::header::HeaderValue::from_static("application/json"));
        Ok(response)
    }

    async fn get(&self, path: &[&str]) -> Result<Value, StatusCode> {
        let (api_version, rest) = match path {
            ["version"] => return Ok(self.version.clone()),
            ["api"] => return Ok(json!({"kind": "APIVersions", "versions": ["v1"]})),
            ["apis"] => return Ok(self.groups()),
            ["api", "v1", rest @ ..] => ("v1".to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return Err(StatusCode::NOT_FOUND),
        };
        let kinds = self.kinds.get(&api_version).into_iter().flatten();
        let (namespace, rest) =
            if let ["namespaces", namespace, rest @ ..] = rest { (*namespace, rest) } else { ("", rest) };
        let (kind, name) = match rest {
            [] if namespace.is_empty() => {
                let resources: Value = kinds.map(|kind| json!({"name": plural_of(kind), "kind": kind, "namespaced": true, "verbs": ["get", "list"]})).collect();
                return Ok(
                    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": resources}),
                );
            }
            [plural, name @ ..] if name.len() < 2 => {
                (kinds.into_iter().find(|kind| plural_of(kind) == *plural), name.concat())
            }
            _ => (None, String::new()),
        };
        let kind = kind.ok_or(StatusCode::NOT_FOUND)?.clone();
        let question = Question { api_version, kind, namespace: namespace.to_owned(), name };
        let answer = self.answer(&question).await.map_err(|_| StatusCode::BAD_REQUEST)?;
        if question.name.is_empty() {
            let kind = format!("{}List", question.kind);
            return Ok(json!({"apiVersion": question.api_version, "kind": kind, "items": answer.objects()}));
        }
        answer.objects().first().cloned().ok_or(StatusCode::NOT_FOUND)
    }

    async fn answer(&self, question: &Question) -> Result<Answer, Error> {
        let (known, count) = {
            let answers = lock(&self.answers);
            (answers.get(question).cloned(), answers.len())
        };
        let answer = match known {
            Some(answer) => return answer,
            None if count < MOST_QUESTIONS => self.lookup.ask(question).await,
            None => Err(Error::Program {
                command: "helm template",
                detail: format!("the chart looks up more than {MOST_QUESTIONS} things"),
            }),
        };
        lock(&self.answers).insert(question.clone(), answer.clone());
        answer
    }

    fn groups(&self) -> Value {
        let mut groups: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for (whole, (group, version)) in self.kinds.keys().filter_map(|whole| Some((whole, whole.split_once('/')?))) {
            groups.entry(group).or_default().push(json!({"groupVersion": whole, "version": version}));
        }
        let groups = groups
            .iter()
            .map(|(name, versions)| json!({"name": name, "versions": versions, "preferredVersion": versions.first()}));
        json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups.collect::<Value>()})
    }
}

/// Any name will do that cannot be taken for `namespaces`.
fn plural_of(kind: &str) -> String {
    format!("{}-items", kind.to_lowercase())
}
