//! Stands between one controller and the real API server, and makes requests go wrong.

mod fault;

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{fs, io, thread};

use anyhow::Result;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use ureq::{Body, http};

pub use self::fault::{Call, Fault};
use crate::client::Client;
use crate::control_plane::ControlPlane;
use crate::git::http::Request;
use crate::pki::Authority;
use crate::wait::until;

/// The first page of a list is short, so that a small cluster has continuations too.
const FIRST_PAGE: &str = "limit=3";
const PASSED_HEADERS: [&str; 3] = ["accept", "content-type", "impersonate-user"];

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

/// Passes everything on until it is given a rule. Only the holder of its kubeconfig can connect.
pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    kubeconfig: PathBuf,
}

struct Shared {
    upstream: Client,
    tls: Arc<ServerConfig>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    injected: BTreeMap<&'static str, usize>,
    watches: Vec<Weak<(Request, TcpStream)>>,
    /// Requests that a fault has yet to finish with.
    held: usize,
    connections: usize,
}

impl Proxy {
    /// The name under which [`cut_watches`](Self::cut_watches) is counted.
    pub const WATCH_CUT: &str = "watch cut";

    /// The API server sees, and audits, the requests as those of `user`.
    pub fn start(plane: &ControlPlane, user: &str) -> Result<Self> {
        let (authority, listener) = (Authority::new()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
        let (address, kubeconfig) = (listener.local_addr()?, plane.folder().join(format!("{user}-proxy.kubeconfig")));
        fs::write(
            &kubeconfig,
            authority.kubeconfig(&format!("https://{address}"), &authority.user(user, "proxied")?).to_string(),
        )?;
        let (upstream, tls) = (plane.admin_client(user)?, authority.server_tls(true)?);
        let shared = Arc::new(Shared { upstream, tls, state: Mutex::default() });
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(shared) = weak.upgrade() else { break };
                // A failure reaches the client as a closed connection.
                thread::spawn(move || shared.serve(&stream).is_ok() || stream.shutdown(Shutdown::Both).is_ok());
            }
        });
        Ok(Self { shared, address, kubeconfig })
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    /// From now on, `rule` is asked about each request. A fault that does not suit the request is left out.
    pub fn inject(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        self.shared.state().rule = Some(Box::new(rule));
    }

    /// Injects nothing more, and waits until all that was held back has landed.
    pub fn calm(&self) -> Result<()> {
        self.shared.state().rule = None;
        until("the delayed requests have landed", || Ok(self.shared.state().held == 0))
    }

    /// Closes the connection of each open watch that `chosen` says yes to.
    pub fn cut_watches(&self, mut chosen: impl FnMut(&Call) -> bool) {
        let mut state = self.shared.state();
        let open = state.watches.extract_if(.., |watch| watch.upgrade().is_none_or(|watch| chosen(&Call(&watch.0))));
        let cut = open.filter_map(|watch| watch.upgrade()?.1.shutdown(Shutdown::Both).ok()).count();
        *state.injected.entry(Self::WATCH_CUT).or_default() += cut;
    }

    /// How often each fault has happened, by its name.
    pub fn injected(&self) -> BTreeMap<&'static str, usize> {
        self.shared.state().injected.clone()
    }

    /// How many have been opened so far.
    pub fn connections(&self) -> usize {
        self.shared.state().connections
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut_watches(|_| true);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Answers the requests of one connection.
    fn serve(&self, socket: &TcpStream) -> Result<()> {
        self.state().connections += 1;
        socket.set_nodelay(true)?;
        let mut stream =
            BufReader::new(StreamOwned::new(ServerConnection::new(self.tls.clone())?, socket.try_clone()?));
        loop {
            let request = Request::read(&mut stream)?;
            let call = Call(&request);
            let fault = self.draw(&call);
            let response = match fault {
                Some(fault) => {
                    let response = self.suffer(fault, &call, socket);
                    self.state().held -= 1;
                    response?
                }
                None => Some(self.forward(&request)?),
            };
            let Some(response) = response else { return Ok(socket.shutdown(Shutdown::Both)?) };
            let watch =
                call.is_watch().then(|| socket.try_clone()).transpose()?.map(|socket| Arc::new((request, socket)));
            self.state().watches.extend(watch.as_ref().map(Arc::downgrade));
            relay(response, stream.get_mut())?;
        }
    }

    fn draw(&self, call: &Call) -> Option<Fault> {
        let mut state = self.state();
        let fault = state.rule.as_mut()?(call).filter(|fault| fault.suits(call))?;
        *state.injected.entry(fault.name()).or_default() += 1;
        state.held += 1;
        Some(fault)
    }

    /// What the client is to get, if anything.
    fn suffer(&self, fault: Fault, call: &Call, socket: &TcpStream) -> Result<Option<http::Response<Body>>> {
        match fault {
            Fault::Delayed(pause) => {
                thread::sleep(pause);
                return self.forward(call.0).map(Some);
            }
            Fault::LandsLate(pause) => {
                socket.shutdown(Shutdown::Both).ok();
                thread::sleep(pause);
                self.forward(call.0)?;
            }
            Fault::AnswerLost | Fault::FailedAfterAll => drop(self.forward(call.0)?),
            _ => {}
        }
        let Some((code, body)) = fault.answer(call) else { return Ok(None) };
        let head = http::Response::builder().status(code).header("content-type", "application/json");
        let head = if matches!(code, 429 | 503) { head.header("retry-after", "1") } else { head };
        Ok(Some(head.body(Body::builder().data(format!("{body}\n")))?))
    }

    fn forward(&self, request: &Request) -> Result<http::Response<Body>> {
        let is_first = !Fault::ListExpired.suits(&Call(request));
        let paged = |pair| if is_first && str::starts_with(pair, "limit=") { FIRST_PAGE } else { pair };
        let query = request.query.split('&').map(paged).collect::<Vec<_>>().join("&");
        let mut head = http::Request::builder().method(request.method.as_str());
        for name in PASSED_HEADERS.into_iter().filter(|name| !request.header(name).is_empty()) {
            head = head.header(name, request.header(name));
        }
        self.upstream.open(head, &format!("{}?{query}", request.path), &request.body)
    }
}

/// Passes on each piece as it comes, which a watch needs.
fn relay(response: http::Response<Body>, to: &mut impl Write) -> io::Result<()> {
    let mut head = format!("HTTP/1.1 {}\r\ntransfer-encoding: chunked\r\n", response.status());
    for name in ["content-type", "retry-after"] {
        let value = response.headers().get(name).and_then(|value| value.to_str().ok());
        head.extend(value.map(|value| format!("{name}: {value}\r\n")));
    }
    to.write_all(format!("{head}\r\n").as_bytes())?;
    let (mut body, mut piece) = (response.into_body().into_reader(), vec![0; 32 << 10]);
    loop {
        to.flush()?;
        let size = body.read(&mut piece)?;
        to.write_all(&[format!("{size:x}\r\n").as_bytes(), &piece[..size], b"\r\n"].concat())?;
        if size == 0 {
            return to.flush();
        }
    }
}
