//! A throwaway certificate authority. Client certificates let a test invent users while the API server runs.

use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::{Value, json};

pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

impl Authority {
    pub(crate) fn new() -> Result<Self> {
        let mut params = subject("testbed authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    pub(crate) fn certificate(&self) -> String {
        self.0.pem()
    }

    pub(crate) fn loopback_server(&self) -> Result<Identity> {
        let mut params = subject("kube-apiserver");
        params.subject_alt_names = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?.subject_alt_names;
        self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// For a server of our own on loopback. With `members_only`, a client needs a certificate of this authority.
    pub(crate) fn server_tls(&self, members_only: bool) -> Result<Arc<ServerConfig>> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares us a second TLS provider")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone())?;
        let members = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
        let identity = self.loopback_server()?;
        let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?];
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(if members_only { members } else { WebPkiClientVerifier::no_client_auth() })
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?)?;
        Ok(Arc::new(config))
    }

    /// Kubernetes reads the common name as the user and the organisation as a group.
    pub(crate) fn user(&self, name: &str, group: &str) -> Result<Identity> {
        let mut params = subject(name);
        params.distinguished_name.push(DnType::OrganizationName, group);
        self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    /// A kubeconfig that refers to no other file.
    pub(crate) fn kubeconfig(&self, server: &str, user: &Identity) -> Value {
        let data = |pem: &str| BASE64_STANDARD.encode(pem);
        let cluster = json!({"server": server, "certificate-authority-data": data(&self.certificate())});
        let user = json!({"client-certificate-data": data(&user.certificate), "client-key-data": data(&user.key)});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "testbed",
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": "testbed"}}],
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": "testbed", "user": user}],
        })
    }

    fn issue(&self, mut params: CertificateParams, usage: ExtendedKeyUsagePurpose) -> Result<Identity> {
        params.extended_key_usages = vec![usage];
        let key = KeyPair::generate()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

fn subject(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}
