//! As much of a browser as a sign-in needs, and a step at a time.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use ureq::tls::TlsConfig;

use crate::server::{Answer, send};

#[derive(Default)]
pub struct Visitor {
    /// All hosts are loopback, and cookies know no ports.
    pub cookies: BTreeMap<String, String>,
}

impl Visitor {
    pub fn cookie_line(&self) -> String {
        self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
    }

    pub fn send(&mut self, method: &str, url: &str) -> Result<Answer> {
        #[allow(deprecated, reason = "it is the only TLS provider in the build")]
        let provider = rustls::crypto::ring::default_provider().into();
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).disable_verification(true).build();
        let answer = send(tls, method, url, &[("cookie", &self.cookie_line())], "")?;
        for line in answer.headers.get_all("set-cookie") {
            let pair = line.to_str()?.split(';').next().unwrap_or_default();
            assert!(pair.len() < 4096);
            match pair.split_once('=').context("a cookie has no value")? {
                (name, "") => self.cookies.remove(name),
                (name, value) => self.cookies.insert(name.to_owned(), value.to_owned()),
            };
        }
        Ok(answer)
    }

    /// Signs in at the provider as `user`, and returns the address of the callback without going there.
    pub fn follow(&mut self, start: &str, user: &str) -> Result<String> {
        let mut url = start.to_owned();
        for _ in 0..10 {
            let answer = self.send("GET", &url)?;
            let location = answer.headers.get("location").with_context(|| format!("{url}: {answer:?}"))?.to_str()?;
            let origin = if location.starts_with('/') { url.split('/').take(3).collect() } else { Vec::new() };
            url = format!("{}{location}", origin.join("/"));
            if url.contains("/choose/") {
                url = format!("{url}?user={user}");
            } else if url.contains("/auth/callback?") {
                return Ok(url);
            }
        }
        bail!("{start} redirects for ever")
    }
}
