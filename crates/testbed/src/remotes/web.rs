//! A web server whose answers a test writes.

use std::io::{BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, thread};

use anyhow::Result;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::git::http::Request;
use crate::pki::Authority;

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    pub path: String,
    pub query: String,
    pub host: String,
    pub authorization: String,
}

pub struct Response {
    pub status: u16,
    /// One whole line, if any.
    pub header: Option<String>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, header: None, body: body.into() }
    }

    pub fn status(status: u16) -> Self {
        Self { status, header: (status == 401).then(|| "WWW-Authenticate: Basic realm=\"test\"".into()), body: vec![] }
    }

    pub fn redirect(url: &str) -> Self {
        Self { header: Some(format!("Location: {url}")), ..Self::status(302) }
    }

    /// Files are enough for a chart repository, and for Git's dumb protocol.
    pub fn file(folder: &Path, path: &str) -> Self {
        fs::read(folder.join(path.trim_start_matches('/'))).map_or_else(|_| Self::status(404), Self::ok)
    }
}

pub struct WebServer {
    pub url: String,
    /// The PEM certificate of its private CA, if it has TLS.
    pub authority: String,
    /// The certificate and key that it demands, if it does.
    pub client: (String, String),
    address: SocketAddr,
    log: Arc<Mutex<Vec<Asked>>>,
}

/// What a server does with each request.
pub trait Handler: Fn(&Asked) -> Response + Send + Sync + 'static {}
impl<T: Fn(&Asked) -> Response + Send + Sync + 'static> Handler for T {}

impl WebServer {
    pub fn plain(handler: impl Fn(&Asked) -> Response + Send + Sync + 'static) -> Result<Self> {
        Self::start(None, Arc::new(handler))
    }

    pub fn with_tls(handler: impl Fn(&Asked) -> Response + Send + Sync + 'static) -> Result<Self> {
        Self::signed_by(&Authority::new()?, Clients::Any, Arc::new(handler))
    }

    pub fn with_mutual_tls(handler: impl Fn(&Asked) -> Response + Send + Sync + 'static) -> Result<Self> {
        Self::signed_by(&Authority::new()?, Clients::Certified, Arc::new(handler))
    }

    /// All that it has been asked.
    pub fn log(&self) -> Vec<Asked> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn signed_by(authority: &Authority, clients: Clients, handler: Arc<dyn Handler>) -> Result<Self> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares us a second TLS provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let (identity, client) = (authority.loopback_server()?, authority.user("client", "clients")?);
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(authority.certificate().as_bytes())?)?;
        let verifier = match clients {
            Clients::Any => WebPkiClientVerifier::no_client_auth(),
            Clients::Certified => {
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
            }
        };
        let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?];
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?)?;
        let mut server = Self::start(Some(Arc::new(config)), handler)?;
        (server.authority, server.client) = (authority.certificate(), (client.certificate, client.key));
        Ok(server)
    }

    fn start(tls: Option<Arc<ServerConfig>>, handler: Arc<dyn Handler>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (address, log) = (listener.local_addr()?, Arc::new(Mutex::default()));
        let (url, weak) =
            (format!("{}://{address}", if tls.is_some() { "https" } else { "http" }), Arc::downgrade(&log));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(log) = weak.upgrade() else { break };
                let (tls, handler) = (tls.clone(), Arc::clone(&handler));
                thread::spawn(move || {
                    let Some(tls) = tls else { return answer(&mut stream, &*handler, &log) };
                    let mut stream = StreamOwned::new(ServerConnection::new(tls)?, stream);
                    answer(&mut stream, &*handler, &log)?;
                    stream.conn.send_close_notify();
                    Ok(stream.flush()?)
                });
            }
        });
        Ok(Self { url, authority: String::new(), client: Default::default(), address, log })
    }
}

pub(super) enum Clients {
    Any,
    Certified,
}

fn answer(stream: &mut (impl Read + Write), handler: &dyn Handler, log: &Mutex<Vec<Asked>>) -> Result<()> {
    let request = Request::read(&mut BufReader::new(&mut *stream))?;
    let [host, authorization] = ["host", "authorization"].map(|name| request.header(name).to_owned());
    let asked = Asked { method: request.method, path: request.path, query: request.query, host, authorization };
    let Response { status, header, body } = handler(&asked);
    log.lock().unwrap_or_else(PoisonError::into_inner).push(asked);
    let header = header.map(|line| line + "\r\n").unwrap_or_default();
    let head = format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n{header}\r\n", body.len());
    Ok(stream.write_all(&[head.as_bytes(), &body].concat())?)
}

impl Drop for WebServer {
    fn drop(&mut self) {
        // Wakes the accepting thread, which then finds nobody left to serve for.
        self.log = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}
