//! HTTP for chart repositories, registries and GitHub.
//!
//! Redirects are followed here and not by the library, so that each step gets only what its own host may be told.

use std::io::Read;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use flate2::read::MultiGzDecoder;
use ureq::http::{self, HeaderMap, Method};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Proxy};

use crate::error::shorten;
use crate::url::{Remote, host, join, origin};
use crate::{Error, display_url};

pub(crate) const USER_AGENT: &str = "wharfinger";
const DEADLINE: Duration = Duration::from_secs(180);
const FIRST_WORD_DEADLINE: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;
/// For manifests, tokens and lists of tags.
pub(crate) const SMALL_MIB: u64 = 8;
/// For indexes and archives.
pub(crate) const LARGE_MIB: u64 = 256;

static SYSTEM_ROOTS: LazyLock<Vec<Certificate<'static>>> = LazyLock::new(|| {
    rustls_native_certs::load_native_certs().certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
});

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: String,
    pub accept: &'static str,
    /// Goes to the scheme, host and port of `url` only.
    pub authorization: Option<String>,
    /// The body, URL-encoded.
    pub form: Option<String>,
    pub max_mib: u64,
    /// Not for archives, which some servers call compressed for the way although they are stored so.
    pub may_compress: bool,
}

pub struct Response {
    /// After redirects.
    pub url: String,
    pub status: u16,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Request {
    pub fn get(url: impl Into<String>, authorization: Option<String>, max_mib: u64) -> Self {
        Self {
            method: Method::GET,
            url: url.into(),
            accept: "*/*",
            authorization,
            form: None,
            max_mib,
            may_compress: false,
        }
    }

    /// With the remote's proxy and trust. Any status is an answer.
    pub async fn send(self, remote: &Remote) -> Result<Response, Error> {
        let (remote, (sender, receiver)) = (remote.clone(), tokio::sync::oneshot::channel());
        // Not on the runtime's pool, where silent servers could use up the threads and hold up an exit.
        let work = move || drop(sender.send(self.follow(&remote).map_err(|detail| remote.failure(detail))));
        std::thread::Builder::new().spawn(work).map_err(|_| Error::Interrupted)?;
        receiver.await.unwrap_or(Err(Error::Interrupted))
    }

    fn follow(&self, remote: &Remote) -> Result<Response, String> {
        let (mut url, end) = (self.url.clone(), Instant::now() + DEADLINE);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.exchange(remote, &url, end)?;
            if self.form.is_some() || !matches!(response.status, 301..=303 | 307 | 308) {
                return Ok(response);
            }
            url = join(&url, response.header("location"));
            if is_downgrade(&response.url, &url) {
                return Err(format!("it redirects to {}, which is not HTTPS", origin(&url)));
            }
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times"))
    }

    fn exchange(&self, remote: &Remote, url: &str, end: Instant) -> Result<Response, String> {
        let config = Agent::config_builder()
            .user_agent(USER_AGENT)
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(FIRST_WORD_DEADLINE))
            .timeout_global(Some(end.saturating_duration_since(Instant::now())))
            .proxy(proxy(remote, url)?)
            .tls_config(tls(remote, url)?);
        let mut request = http::Request::builder().method(&self.method).uri(url).header("Accept", self.accept);
        if let Some(authorization) = self.authorization.as_ref().filter(|_| origin(url) == origin(&self.url)) {
            request = request.header("Authorization", authorization);
        }
        if self.may_compress {
            request = request.header("Accept-Encoding", "gzip");
        }
        let agent = config.build().new_agent();
        let answer = match &self.form {
            Some(form) => request
                .header("Content-Type", "application/x-www-form-urlencoded")
                .body(form.as_str())
                .map(|it| agent.run(it)),
            None => request.body(()).map(|it| agent.run(it)),
        };
        let answer = answer.map_err(|_| format!("{} is not a valid address", shown(url)))?;
        let (head, body) = answer.map_err(|error| explain(&error, url))?.into_parts();
        let mut response =
            Response { url: url.to_owned(), status: head.status.as_u16(), headers: head.headers, body: Vec::new() };
        if head.status.is_success() {
            let is_compressed = self.may_compress && response.header("content-encoding") == "gzip";
            let body = body.into_reader();
            let body: Box<dyn Read> = if is_compressed { Box::new(MultiGzDecoder::new(body)) } else { Box::new(body) };
            let size = body.take((self.max_mib << 20) + 1).read_to_end(&mut response.body);
            if size.map_err(|error| format!("{} broke off: {error}", shown(url)))? as u64 > self.max_mib << 20 {
                return Err(format!("{} is larger than the limit of {} MiB", shown(url), self.max_mib));
            }
        }
        Ok(response)
    }
}

impl Response {
    /// Empty if it is missing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// An error never quotes the body, which may repeat the login.
    pub(crate) fn success(self, remote: &Remote) -> Result<Self, Error> {
        let cure = match self.status {
            200..300 => return Ok(self),
            401 | 403 if remote.login.credentials.is_empty() => "; it needs credentials, so add a repository Secret",
            401 | 403 => "; check the credentials in its Secret",
            404 => "; check the address and the version",
            _ => "",
        };
        Err(remote.failure(format!("{} answered with status {}{cure}", shown(&self.url), self.status)))
    }

    pub(crate) fn json(self, remote: &Remote) -> Result<serde_json::Value, Error> {
        let Self { url, body, .. } = self.success(remote)?;
        serde_json::from_slice(&body).map_err(|_| remote.failure(format!("{} did not answer in JSON", shown(&url))))
    }
}

pub(crate) fn is_downgrade(from: &str, to: &str) -> bool {
    origin(from).starts_with("https://") && !origin(to).starts_with("https://")
}

fn shown(url: &str) -> String {
    shorten(&display_url(url.split('?').next().unwrap_or_default()), 200)
}

/// Some of the library's errors quote the whole address, whose query may be a signature.
fn explain(error: &ureq::Error, url: &str) -> String {
    let cause = match error {
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the address is not valid".to_owned(),
        other => shorten(&other.to_string(), 300),
    };
    let cure = if cause.contains("certificate") { UNTRUSTED } else { "" };
    format!("cannot reach {}: {cause}{cure}", origin(url))
}

pub(crate) const UNTRUSTED: &str = "; if the server has a private CA, add that to argocd-tls-certs-cm";

fn tls(remote: &Remote, url: &str) -> Result<TlsConfig, String> {
    let private = remote.trust.authorities_of(url).map(|pem| certificates(pem)).unwrap_or_default();
    let credentials = &remote.login.credentials;
    let mut identity = None;
    if !credentials.client_certificate.is_empty() && origin(url) == origin(&remote.url) {
        let chain = certificates(&credentials.client_certificate);
        let key = PrivateKey::from_pem(credentials.client_key.as_bytes()).ok().filter(|_| !chain.is_empty());
        let key = key.ok_or("tlsClientCertData or tlsClientCertKey in its Secret is not PEM")?;
        identity = Some(ClientCert::new_with_certs(&chain, key));
    }
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares us a second TLS provider")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::Specific(Arc::new(SYSTEM_ROOTS.iter().cloned().chain(private).collect())))
        .client_cert(identity)
        .disable_verification(remote.login.insecure)
        .build())
}

fn certificates(pem: &str) -> Vec<Certificate<'static>> {
    let items = parse_pem(pem.as_bytes()).map_while(Result::ok);
    items.filter_map(|item| if let PemItem::Certificate(it) = item { Some(it) } else { None }).collect()
}

fn proxy(remote: &Remote, url: &str) -> Result<Option<Proxy>, String> {
    let variable = |name: &str| {
        [name.to_uppercase(), name.to_owned()]
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|it| !it.is_empty())
    };
    let host = host(url);
    let (proxy, exceptions) = if remote.login.proxy.is_empty() {
        let name = if origin(url).starts_with("https:") { "https_proxy" } else { "http_proxy" };
        let exceptions = format!("localhost,127.0.0.0/8,::1,{}", variable("no_proxy").unwrap_or_default());
        (variable(name).or_else(|| variable("all_proxy")), exceptions)
    } else {
        (Some(remote.login.proxy.clone()), remote.login.no_proxy.clone())
    };
    let proxy = proxy.filter(|_| !exceptions.split(',').any(|exception| covers(exception.trim(), &host)));
    let usable = |proxy: String| Proxy::new(&proxy).ok().filter(|_| !proxy.starts_with("socks"));
    proxy
        .map(|proxy| usable(proxy).ok_or_else(|| "its proxy is not an http:// or https:// address".to_owned()))
        .transpose()
}

/// Whether one entry of a `noProxy` list stands for the host.
fn covers(exception: &str, host: &str) -> bool {
    if let Some((network, bits)) = exception.split_once('/') {
        let differing = match (network.parse(), host.parse()) {
            (Ok(IpAddr::V4(a)), Ok(IpAddr::V4(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            (Ok(IpAddr::V6(a)), Ok(IpAddr::V6(b))) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            _ => return false,
        };
        return bits.parse().is_ok_and(|bits: u32| differing >= bits);
    }
    let domain = exception.trim_start_matches(['*', '.']).to_ascii_lowercase();
    exception == "*" || (!domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}"))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_domains_and_networks() {
        for (exception, host, is_covered) in [
            ("*", "example.com", true),
            ("Example.com", "git.example.com", true),
            (".example.com", "git.example.com", true),
            ("example.com", "anexample.com", false),
            ("", "example.com", false),
            ("10.0.0.0/8", "10.2.3.4", true),
            ("10.0.0.0/8", "11.0.0.1", false),
            ("fd00::/8", "fd12::1", true),
        ] {
            assert_eq!(covers(exception, host), is_covered, "{exception} {host}");
        }
    }
}
