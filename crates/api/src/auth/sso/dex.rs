//! The Dex that came with Argo CD. It has no address of its own outside the cluster: the world reaches it at
//! `/api/dex` of ours, and we reach it by its Service.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, COOKIE};
use axum::http::{self, HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;
use ureq::Agent;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_cluster::Api;
use wharf_controller::config_maps;
use wharf_source::Errand;

use super::provider::Answer;
use crate::auth::account::switch;
use crate::auth::headers::{COOKIE_NAME, cookies};
use crate::auth::{AuthError, Sessions};
use crate::secrets;
use crate::wire::{ApiError, Code, LARGEST_BODY_MIB, read_body};

const DEFAULT_ADDRESS: &str = "argocd-dex-server:5556";
const TLS_SECRET: &str = "argocd-dex-server-tls";
/// Dex may itself be waiting for a directory or another provider.
const DEADLINE: Duration = Duration::from_secs(30);
const LARGEST_ANSWER: u64 = 2 << 20;
/// About one connection, or about us.
const NOT_PASSED: [&str; 10] = [
    "connection",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
    "host",
    "content-length",
    "token",
];

/// Anybody can ask for its pages, and each request takes a thread.
static PLACES: Semaphore = Semaphore::const_new(16);

#[derive(Clone, Default, PartialEq)]
pub struct Dex {
    /// The scheme, host and port.
    origin: String,
    /// PEM. Without it any certificate is believed, for Dex makes its own at each start.
    authority: Option<String>,
}

impl Dex {
    pub async fn find(api: &Api, namespace: &str) -> Result<Self, AuthError> {
        let parameters = api.get(&config_maps(), namespace, PARAMETERS_MAP).await?;
        let text = |key| parameters.as_ref().map_or("", |map| map.text(&["data", key])).trim();
        let is_on = |key| switch(text(key)) == Some(true);
        let origin = match Some(text("server.dex.server")).filter(|it| !it.is_empty()).unwrap_or(DEFAULT_ADDRESS) {
            url if url.contains("://") => url.trim_end_matches('/').to_owned(),
            address => format!("{}://{address}", if is_on("server.dex.server.plaintext") { "http" } else { "https" }),
        };
        if !is_on("server.dex.server.strict.tls") || origin.starts_with("http:") {
            return Ok(Self { origin, authority: None });
        }
        let secret = api.get(&secrets::resource(), namespace, TLS_SECRET).await?;
        let lacking = || format!("server.dex.server.strict.tls needs ca.crt in the Secret {TLS_SECRET}");
        let authority =
            secret.and_then(|it| secrets::text(&it, "ca.crt")).ok_or_else(|| AuthError::Provider(lacking()))?;
        Ok(Self { origin, authority: Some(authority) })
    }

    /// A request of our own, to an address that Dex has given as one of ours.
    pub async fn run(&self, errand: Errand) -> Result<Answer, AuthError> {
        let uri: Uri =
            errand.url.parse().map_err(|_| AuthError::Provider("Dex names a malformed address".to_owned()))?;
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        headers.extend(errand.authorization.and_then(|value| Some((AUTHORIZATION, value.try_into().ok()?))));
        let method = if errand.form.is_some() { Method::POST } else { Method::GET };
        if errand.form.is_some() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        }
        let answer = self.exchange(method, &uri, headers, errand.form.unwrap_or_default().into()).await?;
        Ok((answer.status().as_u16(), answer.into_body()))
    }

    /// Only the path and the query of `uri` count. No redirect is followed.
    async fn exchange(
        &self,
        method: Method,
        uri: &Uri,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<http::Response<Vec<u8>>, AuthError> {
        let cure = format!("keep it running, or correct server.dex.server in {PARAMETERS_MAP}");
        let failed = |why: &str| AuthError::Provider(format!("Dex at {} {why}: {cure}", self.origin));
        let url = format!("{}{}", self.origin, uri.path_and_query().map_or("/", |path| path.as_str()));
        let mut request =
            http::Request::builder().method(method).uri(url).body(()).map_err(|_| failed("is no address"))?;
        *request.headers_mut() = headers;
        let place = tokio::time::timeout(DEADLINE, PLACES.acquire()).await.map_err(|_| AuthError::Busy)?;
        let agent = self.agent();
        let send = move || {
            let _place = place;
            let answer =
                if request.method() == Method::POST { agent.run(request.map(|()| body)) } else { agent.run(request) };
            let (head, mut body) = answer?.into_parts();
            Ok(http::Response::from_parts(head, body.with_config().limit(LARGEST_ANSWER).read_to_vec()?))
        };
        match tokio::task::spawn_blocking(send).await {
            Ok(Ok(answer)) => Ok(answer),
            // The library's other errors can quote the address, with a code in it.
            Ok(Err(ureq::Error::Io(error))) => Err(failed(&format!("cannot be reached ({error})"))),
            _ => Err(failed("does not answer")),
        }
    }

    fn agent(&self) -> Agent {
        let items = parse_pem(self.authority.as_deref().unwrap_or_default().as_bytes()).map_while(Result::ok);
        let roots = items.filter_map(|item| if let PemItem::Certificate(it) = item { Some(it) } else { None });
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares us a second TLS provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
            .disable_verification(self.authority.is_none());
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        config.timeout_global(Some(DEADLINE)).tls_config(tls.build()).build().new_agent()
    }
}

pub async fn pass_on(State(sessions): State<Sessions>, request: Request) -> Result<Response, ApiError> {
    let provider = match sessions.provider().await {
        Ok(provider) => provider,
        Err(error) => return Ok(super::browser::refusal(&error)),
    };
    let Some(dex) = provider.as_ref().and_then(|provider| provider.oidc.dex.as_ref()) else {
        return Err(Code::NotFound.saying("argocd-cm has no dex.config, or has an oidc.config in its place"));
    };
    let (head, body) = request.into_parts();
    let body = read_body(body, LARGEST_BODY_MIB).await?.into();
    Ok(match dex.exchange(head.method, &head.uri, for_dex(head.headers), body).await {
        Ok(answer) if answer.status() == StatusCode::INTERNAL_SERVER_ERROR => {
            // Its page can tell what a connector's directory said.
            super::browser::refusal(&AuthError::Provider("Dex has failed: its log says why".to_owned()))
        }
        Ok(answer) => {
            let (head, body) = answer.into_parts();
            let mut response = (head.status, Body::from(body)).into_response();
            *response.headers_mut() = passed(head.headers);
            response
        }
        Err(error) => super::browser::refusal(&error),
    })
}

fn passed(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_PASSED {
        headers.remove(name);
    }
    headers
}

/// Without the cookies that are ours.
fn for_dex(mut headers: HeaderMap) -> HeaderMap {
    let others = cookies(&headers).filter(|(name, _)| !name.starts_with(COOKIE_NAME));
    let others = others.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ");
    headers.remove(COOKIE);
    headers.extend(HeaderValue::try_from(others).ok().filter(|line| !line.is_empty()).map(|line| (COOKIE, line)));
    passed(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dex_is_not_shown_a_session_of_ours() {
        let sent =
            [("cookie", "argocd.token=2:a; dex=1"), ("cookie", "argocd.token-1=b"), ("token", "c"), ("accept", "*/*")];
        let headers =
            for_dex(sent.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect());
        assert_eq!((headers.len(), headers[COOKIE].to_str().unwrap()), (2, "dex=1"));
    }
}
