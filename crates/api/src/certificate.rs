//! The server's certificate. It is looked up when clients connect, so a renewed one needs no restart.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::time::timeout;
use wharf_cluster::{Api, lock};

use crate::recent::Recent;
use crate::secrets::{self, ARGOCD_SECRET};

const SOURCES: [&str; 2] = ["argocd-server-tls", ARGOCD_SECRET];
const FRESHNESS: Duration = Duration::from_secs(10);
/// A slow API server must not fail our health probe.
const PATIENCE: Duration = Duration::from_millis(800);

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("no self-signed certificate can be made: {0}")]
    Making(#[from] rcgen::Error),
    /// The parser's own words can quote the key.
    #[error("tls.crt or tls.key is not PEM")]
    NotPem,
    #[error(transparent)]
    Unusable(#[from] rustls::Error),
}

pub struct Certificates {
    api: Api,
    namespace: String,
    self_signed: Arc<ServerConfig>,
    /// It stays in use while the Secrets cannot be read, or hold something broken.
    last_good: Mutex<Arc<ServerConfig>>,
    looked_up: Recent<()>,
}

impl Certificates {
    /// `namespace` is the controller's. Nothing is read yet.
    pub fn new(api: &Api, namespace: &str) -> Result<Self, CertificateError> {
        let services = ["", ".svc", ".svc.cluster.local"].map(|suffix| format!("argocd-server.{namespace}{suffix}"));
        let names = ["localhost", "argocd-server"].map(str::to_owned).into_iter().chain(services);
        let made = rcgen::generate_simple_self_signed(names.collect::<Vec<_>>())?;
        let self_signed = config(made.cert.pem().as_bytes(), made.signing_key.serialize_pem().as_bytes())?;
        Ok(Self {
            api: api.with_own_lane(1),
            namespace: namespace.to_owned(),
            last_good: Mutex::new(self_signed.clone()),
            self_signed,
            looked_up: Recent::default(),
        })
    }

    pub(crate) async fn current(self: Arc<Self>) -> Arc<ServerConfig> {
        let this = self.clone();
        let look_up = tokio::spawn(async move { this.looked_up.get(FRESHNESS, this.look_up()).await });
        timeout(PATIENCE, look_up).await.ok();
        lock(&self.last_good).clone()
    }

    async fn look_up(&self) {
        for name in SOURCES {
            let secret = match self.api.get(&secrets::resource(), &self.namespace, name).await {
                Ok(secret) => secret,
                Err(error) if error.code() == Some(403) => None,
                Err(error) => return tracing::warn!(secret = name, %error, "the certificate cannot be read"),
            };
            let pair = secret.and_then(|it| secrets::bytes(&it, "tls.crt").zip(secrets::bytes(&it, "tls.key")));
            match pair.map(|(chain, key)| config(&chain, &key)) {
                Some(Ok(config)) => return *lock(&self.last_good) = config,
                Some(Err(error)) => return tracing::warn!(secret = name, %error, "the certificate cannot be used"),
                None => {}
            }
        }
        *lock(&self.last_good) = self.self_signed.clone();
    }
}

fn config(chain: &[u8], key: &[u8]) -> Result<Arc<ServerConfig>, CertificateError> {
    let chain =
        CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().map_err(|_| CertificateError::NotPem)?;
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| CertificateError::NotPem)?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares us a second TLS provider")]
    let mut config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_must_belong_to_its_certificate() {
        let [one, other] = ["a", "b"].map(|name| rcgen::generate_simple_self_signed([name.to_owned()]).unwrap());
        let is_usable = |key: &str| config(one.cert.pem().as_bytes(), key.as_bytes()).is_ok();
        assert!(is_usable(&one.signing_key.serialize_pem()));
        assert!(!is_usable(&other.signing_key.serialize_pem()) && !is_usable("llama"));
    }
}
