//! How git is run for a repository, and how its failures are told.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::Tokens;
use crate::Error;
use crate::child::Child;
use crate::scratch::{Area, Scratch};
use crate::url::{Remote, Transport, origin};
use crate::web::UNTRUSTED;

/// Answers from the environment, which unlike a command line is hidden from other users.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$WHARF_GIT_USERNAME" "$WHARF_GIT_PASSWORD"; }; f"#;

/// Reads no setting, key, agent or known host of the machine's.
const SSH: &str = r#"ssh -F /dev/null -i "$WHARF_SSH_KEY" -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes \
    -o "UserKnownHostsFile=\"$WHARF_SSH_HOSTS\"" -o GlobalKnownHostsFile=/dev/null -o UpdateHostKeys=no \
    -o "StrictHostKeyChecking=$WHARF_SSH_STRICT" -o ConnectTimeout=60 -o ServerAliveInterval=40 -o LogLevel=ERROR"#;

const SETTINGS: [(&str, &str); 7] = [
    // No process reads what an earlier one left, so nothing has to outlast a crash.
    ("core.fsync", "none"),
    ("core.protectHFS", "true"),
    ("fetch.unpackLimit", "1"),
    ("fetch.recurseSubmodules", "false"),
    // Git would do its housekeeping in a process that outlives the deadline.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("pack.writeReverseIndex", "false"),
];

/// What git says, and what to do about it.
const CURES: [(&str, &str); 6] = [
    ("Host key verification failed", "; add the server's key to argocd-ssh-known-hosts-cm"),
    ("Permission denied (", "; check sshPrivateKey in its Secret, which must have no passphrase"),
    ("certificate verif", UNTRUSTED),
    ("SSL certificate problem", UNTRUSTED),
    ("returned error: 30", "; with this kind of login no redirect is followed, so use the final address"),
    ("ssh: not found", "; install OpenSSH's client"),
];

/// For work on the disk. `name` is `git` and a subcommand. Its repository is in `home`, so git never looks for one
/// further up.
pub(super) fn git(name: &'static str, home: &Path) -> Child {
    configured(name, home, &[])
}

fn configured(name: &'static str, home: &Path, more: &[(String, OsString)]) -> Child {
    let mut child = Child::new(name, home).env("GIT_DIR", home.join("git"));
    let settings = SETTINGS.map(|(key, value)| (key.to_owned(), OsString::from(value)));
    for (at, (key, value)) in settings.iter().chain(more).enumerate() {
        child = child.env(&format!("GIT_CONFIG_KEY_{at}"), key).env(&format!("GIT_CONFIG_VALUE_{at}"), value);
    }
    child.env("GIT_CONFIG_COUNT", (settings.len() + more.len()).to_string())
}

/// What git needs to reach a remote. Keys are on disk only while it lasts, in a folder that nothing else uses.
pub(super) struct Session {
    settings: Vec<(String, OsString)>,
    variables: Vec<(&'static str, OsString)>,
    secrets: Vec<String>,
    folder: Scratch,
}

impl Session {
    pub async fn open(remote: &Remote, area: &Arc<Area>, tokens: &Tokens) -> Result<Self, Error> {
        let folder = area.scratch().await?;
        let mut session = Self { settings: Vec::new(), variables: Vec::new(), secrets: Vec::new(), folder };
        session.set("remote.origin.url", &remote.url);
        match remote.transport {
            Transport::Local => session.export("GIT_ALLOW_PROTOCOL", "file"),
            Transport::Ssh => session.prepare_ssh(remote).await?,
            Transport::Http => {
                session.prepare_connection(remote).await?;
                session.prepare_login(remote, tokens).await?;
            }
        }
        Ok(session)
    }

    /// For listing every ref, which the first version of the protocol does in one request and the second in two.
    pub fn for_listing(mut self) -> Self {
        self.set("protocol.version", "0");
        self
    }

    /// A folder for a git that needs no repository.
    pub fn home(&self) -> &Path {
        self.folder.path()
    }

    /// The remote is called `origin`.
    pub fn git(&self, name: &'static str, home: &Path) -> Child {
        self.variables
            .iter()
            .fold(configured(name, home, &self.settings), |child, (name, value)| child.env(name, value))
    }

    /// The server's own words may repeat the login, which is taken out of a failure.
    pub async fn run(&self, child: Child, deadline: Duration) -> Result<Vec<u8>, Error> {
        child.run(deadline).await.map_err(|error| match error {
            Error::Program { command, detail } => {
                let secrets = self.secrets.iter().filter(|secret| !secret.is_empty());
                Error::Program { command, detail: secrets.fold(detail, |text, secret| text.replace(secret, "***")) }
            }
            other => other,
        })
    }

    async fn prepare_ssh(&mut self, remote: &Remote) -> Result<(), Error> {
        let login = &remote.login;
        if login.credentials.ssh_key.is_empty() {
            return Err(remote.failure("it needs a key; add a repository Secret with sshPrivateKey"));
        }
        if !login.proxy.is_empty() {
            return Err(remote.failure("a proxy is not supported for SSH; remove it from the Secret, or use HTTPS"));
        }
        let key = self.write("key", &login.credentials.ssh_key).await?;
        // A key that is listed and differs would be complained about even when any will do.
        let hosts = self.write("hosts", if login.insecure { "" } else { &remote.trust.known_hosts }).await?;
        self.export("WHARF_SSH_KEY", key);
        self.export("WHARF_SSH_HOSTS", hosts);
        self.export("WHARF_SSH_STRICT", if login.insecure { "no" } else { "yes" });
        self.export("GIT_SSH_COMMAND", SSH);
        self.export("GIT_SSH_VARIANT", "ssh");
        self.export("GIT_ALLOW_PROTOCOL", "ssh");
        Ok(())
    }

    async fn prepare_connection(&mut self, remote: &Remote) -> Result<(), Error> {
        let login = &remote.login;
        if login.insecure {
            self.export("GIT_SSL_NO_VERIFY", "1");
        } else if let Some(pem) = remote.trust.authorities_of(&remote.url) {
            let file = self.write("authorities", pem).await?;
            self.export("GIT_SSL_CAINFO", file);
        }
        if !login.proxy.is_empty() {
            ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"]
                .into_iter()
                .for_each(|name| self.export(name, &login.proxy));
            ["no_proxy", "NO_PROXY"].into_iter().for_each(|name| self.export(name, &login.no_proxy));
            self.secrets.extend(login.proxy.rsplit_once('@').map(|(user, _)| user.to_owned()));
        }
        if !login.credentials.client_certificate.is_empty() {
            let certificate = self.write("certificate", &login.credentials.client_certificate).await?;
            let key = self.write("key", &login.credentials.client_key).await?;
            self.set_for_host(remote, "sslCert", certificate);
            self.set_for_host(remote, "sslKey", key);
        }
        Ok(())
    }

    async fn prepare_login(&mut self, remote: &Remote, tokens: &Tokens) -> Result<(), Error> {
        let mut credentials = remote.login.credentials.clone();
        if let Some(app) = credentials.github_app.as_ref().filter(|_| credentials.password.is_empty()) {
            credentials.password = tokens.get(app, remote).await?;
            credentials.username.clear();
        }
        if credentials.username.is_empty() && !credentials.password.is_empty() {
            credentials.username = "x-access-token".to_owned();
        }
        let Some(authorization) = credentials.authorization() else { return Ok(()) };
        if remote.login.force_basic_auth || !credentials.bearer_token.is_empty() {
            self.set_for_host(remote, "extraHeader", format!("Authorization: {authorization}"));
        } else if credentials.password.contains(char::is_control) {
            return Err(remote.failure("the password in its Secret must be one line"));
        } else {
            // Tied to the origin, so that a redirect to another host is not told the password.
            self.set(&format!("credential.{}.helper", origin(&remote.url)), CREDENTIAL_HELPER);
            self.export("WHARF_GIT_USERNAME", &credentials.username);
            self.export("WHARF_GIT_PASSWORD", &credentials.password);
        }
        self.secrets.extend(authorization.split_once(' ').map(|(_, value)| value.to_owned()));
        self.secrets.push(if credentials.password.is_empty() { credentials.username } else { credentials.password });
        Ok(())
    }

    /// Git picks these settings once, by the first address, and would take them along to wherever it is redirected.
    fn set_for_host(&mut self, remote: &Remote, key: &str, value: impl Into<OsString>) {
        self.set(&format!("http.{}.{key}", origin(&remote.url)), value);
        self.set("http.followRedirects", "false");
    }

    fn set(&mut self, key: &str, value: impl Into<OsString>) {
        self.settings.push((key.to_owned(), value.into()));
    }

    fn export(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.push((name, value.into()));
    }

    /// OpenSSH refuses a key with CRLF, or with no line end after it.
    async fn write(&self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let (path, text) = (self.folder.path().join(name), format!("{}\n", text.trim().replace("\r\n", "\n")));
        let write = async {
            let mut file = tokio::fs::File::options().write(true).create_new(true).mode(0o600).open(&path).await?;
            file.write_all(text.as_bytes()).await?;
            file.flush().await
        };
        write.await.map_err(Error::cache)?;
        Ok(path)
    }
}

/// Names the repository in a failure of git.
pub(super) fn explain(error: Error, remote: &Remote) -> Error {
    remote.failure(match error {
        Error::Program { detail, .. } if detail.contains("terminal prompts disabled") => {
            "it needs credentials, or does not exist".to_owned()
        }
        Error::Program { detail, .. } => {
            let cure = CURES.iter().find(|(words, _)| detail.contains(words)).map_or("", |(_, cure)| cure);
            // Git's advice follows a blank line, and OpenSSH frames its warnings.
            let lines = detail.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with('@'));
            lines.map(|line| line.trim_start_matches("fatal: ")).collect::<Vec<_>>().join("; ") + cure
        }
        Error::Timeout { .. } => format!("{error}; check that its server is up and can be reached"),
        other => return other,
    })
}
