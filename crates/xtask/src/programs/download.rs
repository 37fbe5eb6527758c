//! Reads a package from conda-forge.

use std::env;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use wharf_testbed::programs::Package;

const CHANNEL: &str = "conda-forge";
const SILENCE: Duration = Duration::from_secs(120);

/// Starts the download. Reading it moves a progress bar, if standard error is a terminal.
pub fn open(package: &Package) -> Result<impl Read + use<>> {
    let channel = Channel::from_str(CHANNEL, &ChannelConfig::default_with_root_dir(env::temp_dir()))?;
    let url = channel.platform_url(package.platform.parse()?).join(package.file)?;
    eprintln!("Fetching {} from {CHANNEL}", package.file);
    let body = agent()?.get(url.as_str()).call().with_context(|| format!("GET {url}"))?.into_body();

    let style = ProgressStyle::with_template("  [{bar:40}] {bytes} of {total_bytes}, {eta} left")?;
    let bar = body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style.progress_chars("=> ")).with_finish(ProgressFinish::AndClear);
    Ok(bar.wrap_read(body.into_reader()))
}

/// Trusts what the system trusts, which a company's proxy depends on. The proxy variables apply by default.
fn agent() -> Result<Agent> {
    let system = rustls_native_certs::load_native_certs();
    ensure!(!system.certs.is_empty(), "the system has no trusted certificates: {:?}", system.errors);
    let roots: Vec<_> = system.certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares us a second TLS provider")]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::new_with_certs(&roots))
        .build();
    let config = Agent::config_builder().tls_config(tls).timeout_connect(Some(SILENCE)).timeout_per_read(Some(SILENCE));
    Ok(config.build().new_agent())
}
