//! A real OpenID Connect provider, npm's `oidc-provider`, with TLS on loopback.
//!
//! Its sign-in page has a link for each user, with the user's name as its `id` and `?user=NAME` as its address.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::pki::Authority;
use crate::port::{free_port, is_listening};
use crate::process::{Process, output_of, read_log};
use crate::programs;
use crate::remotes::program_or_skip;
use crate::scratch::Scratch;

const FILES: [(&str, &str); 3] = [
    ("package.json", include_str!("package.json")),
    ("package-lock.json", include_str!("package-lock.json")),
    ("provider.mjs", include_str!("provider.mjs")),
];

pub struct IdentityProvider {
    process: Option<Process>,
    node: PathBuf,
    script: PathBuf,
    authority: Authority,
    ports: [u16; 2],
    folder: Scratch,
}

impl IdentityProvider {
    /// Installs it into the cache if it is not there. Without node the test is skipped, unless `CI` is set.
    pub fn install_or_skip() -> Result<Option<Self>> {
        let Some(node) = program_or_skip("node", "nodejs")? else { return Ok(None) };
        let Some(npm) = program_or_skip("npm", "npm")? else { return Ok(None) };
        let (script, folder) = (install(&npm)?.join("provider.mjs"), Scratch::new("identity")?);
        let (authority, ports) = (Authority::new()?, [free_port()?, free_port()?]);
        fs::write(folder.path().join("authority.pem"), authority.certificate())?;
        Ok(Some(Self { process: None, node, script, authority, ports, folder }))
    }

    /// Starts it, or starts it again, with a new signing key. `clients` is a list of OAuth client metadata. `users` has
    /// the claims of each subject, and under `userinfo` those that only the user info endpoint gives.
    pub fn start(&mut self, issuer: &str, clients: &Value, users: &Value) -> Result<()> {
        self.process = None;
        let (identity, port) = (self.authority.loopback_server()?, self.ports[0]);
        let tls = json!({"cert": identity.certificate, "key": identity.key});
        let settings = json!({"port": port, "issuer": issuer, "tls": tls, "clients": clients, "users": users});
        let mut command = Command::new(&self.node);
        command.arg(&self.script).arg(settings.to_string());
        self.process
            .insert(Process::spawn(&mut command, &self.folder.path().join("log"))?)
            .await_ready(|| is_listening(port))
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.ports[0])
    }

    /// A free one, for `argocd login --sso-port`.
    pub fn callback_port(&self) -> u16 {
        self.ports[1]
    }

    /// The certificate that vouches for it, as PEM.
    pub fn authority(&self) -> String {
        self.authority.certificate()
    }

    /// The same as a file, for `SSL_CERT_FILE`.
    pub fn authority_file(&self) -> PathBuf {
        self.folder.path().join("authority.pem")
    }

    /// It has the method and the path of each request.
    pub fn log(&self) -> String {
        read_log(&self.folder.path().join("log"))
    }
}

/// Beside its place and then into it, so that tests can do so at once.
fn install(npm: &Path) -> Result<PathBuf> {
    let (cache, mut hasher) = (programs::cache()?, DefaultHasher::new());
    FILES.hash(&mut hasher);
    let place = cache.join(format!("oidc-provider-{:016x}", hasher.finish()));
    if !place.exists() {
        fs::create_dir_all(&cache)?;
        let draft = tempfile::tempdir_in(&cache)?;
        FILES.iter().try_for_each(|(name, text)| fs::write(draft.path().join(name), text))?;
        output_of(Command::new(npm).args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]).current_dir(&draft))?;
        let moved = fs::rename(&draft, &place);
        ensure!(place.exists(), "{} cannot be made: {moved:?}", place.display());
    }
    Ok(place)
}
