//! Puts `git http-backend` on loopback, and counts what is asked of it.

use std::collections::HashMap;
use std::io::{BufReader, Seek, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::Result;

use super::http::{Request, position, response_from_cgi};
use super::{Repo, git};
use crate::scratch::Scratch;

/// What clients have asked of one repository.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Times that refs were listed: by `ls-remote`, and by a fetch that has to resolve a name.
    pub listings: usize,
    /// Packs sent.
    pub fetches: usize,
}

/// Serves for as long as it, a clone of it or one of its repositories is kept.
#[derive(Clone)]
pub struct GitServer(Arc<Shared>);

struct Shared {
    address: SocketAddr,
    traffic: Mutex<HashMap<String, Traffic>>,
    root: Scratch,
}

impl GitServer {
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (address, root) = (listener.local_addr()?, Scratch::new("git")?);
        let shared = Arc::new(Shared { address, traffic: Mutex::default(), root });
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(shared) = weak.upgrade() else { break };
                // A failure reaches the client as a closed connection, and is normal when the client was killed.
                thread::spawn(move || shared.answer(&stream));
            }
        });
        Ok(Self(shared))
    }

    /// A new repository with no commits, on the branch `main`. The name is one segment of its URL.
    pub fn repo(&self, name: &str) -> Result<Repo> {
        Repo::init(self.clone(), name, self.0.root.path().join(name))
    }

    pub(super) fn url(&self, name: &str) -> String {
        format!("http://{}/{name}", self.0.address)
    }

    pub(super) fn traffic(&self, name: &str) -> Traffic {
        self.0.traffic.lock().unwrap_or_else(PoisonError::into_inner).get(name).copied().unwrap_or_default()
    }
}

impl Shared {
    fn answer(&self, mut stream: &TcpStream) -> Result<()> {
        let request = Request::read(&mut BufReader::new(stream))?;
        // A file rather than a pipe, which would block once the backend answers before it has read everything.
        let mut body = tempfile::tempfile_in(self.root.path())?;
        body.write_all(&request.body)?;
        body.rewind()?;
        let output = git()
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", self.root.path())
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .env("GIT_PROTOCOL", request.header("git-protocol"))
            .env("REQUEST_METHOD", &request.method)
            .env("PATH_INFO", &request.path)
            .env("QUERY_STRING", &request.query)
            .env("CONTENT_TYPE", request.header("content-type"))
            .stdin(body)
            .output()?;
        self.count(&request, &output.stdout);
        Ok(stream.write_all(&response_from_cgi(&output.stdout)?)?)
    }

    fn count(&self, request: &Request, answer: &[u8]) {
        let lists = if request.header("git-protocol").contains("version=2") {
            position(&request.body, b"command=ls-refs").is_some()
        } else {
            request.path.ends_with("/info/refs")
        };
        // One fetch can take several rounds of negotiation. Only the last carries a pack, on side band 1.
        let fetches = position(answer, b"\x01PACK").is_some();
        let name = request.path.split('/').nth(1).unwrap_or_default();
        let mut all = self.traffic.lock().unwrap_or_else(PoisonError::into_inner);
        let traffic = all.entry(name.to_owned()).or_default();
        traffic.listings += usize::from(lists);
        traffic.fetches += usize::from(fetches);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // Wakes the accepting thread, which then finds nobody left to serve for.
        let _ = TcpStream::connect(self.address);
    }
}
