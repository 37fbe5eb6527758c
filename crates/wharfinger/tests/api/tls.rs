//! The port without `--insecure`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use wharf_testbed::{objects, until};

use crate::server::{SESSION, Server, plane, send};

/// With no root, it takes any certificate.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares us a second TLS provider")]
fn trusting(root: Option<&rcgen::Certificate>) -> TlsConfig {
    let roots: Vec<_> = root.iter().map(|root| Certificate::from_der(root.der()).to_owned()).collect();
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::new_with_certs(&roots))
        .disable_verification(root.is_none())
        .build()
}

#[test]
fn the_best_certificate_is_served_and_plain_http_is_redirected() -> Result<()> {
    let server = Server::start(Server::install("tls")?.with_tls())?;
    let address = server.0.url().replace("http://", "");
    let stall = |bytes: &[u8]| -> Result<TcpStream> {
        let mut stream = TcpStream::connect(&address)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        stream.write_all(bytes)?;
        Ok(stream)
    };
    let stalled = [stall(b"")?, stall(&[0x16])?, stall(b"GET /healthz HTTP/1.1\r\n")?];

    let redirect = server.send("GET", "/api/version?a=b", &[], "")?;
    assert_eq!(redirect.status, 307);
    assert_eq!(redirect.headers["location"], format!("https://{address}/api/version?a=b"));
    let credentials = json!({"username": "admin", "password": server.password()?}).to_string();
    let answer = send(trusting(None), "POST", &format!("https://{address}{SESSION}"), &[], &credentials)?;
    assert!(answer.headers["set-cookie"].to_str()?.ends_with("; Secure"));

    for name in ["argocd-secret", "argocd-server-tls"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let is_served = || send(trusting(Some(&made.cert)), "GET", &format!("https://{address}/healthz"), &[], "");
        assert!(is_served().is_err());
        let pair = json!({"tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()});
        plane()?.client().apply(&objects::secret("tls", name, pair))?;
        until("the new certificate is served", || Ok(is_served().is_ok()))?;
    }
    for mut stream in stalled {
        assert!(stream.read_to_end(&mut Vec::new()).is_ok(), "a stalled connection was left open");
    }
    Ok(())
}
