//! Runs a `wharf` binary against a control plane.

use std::env;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};
use ureq::Agent;

use crate::audit::{AuditLog, AuditMark, Request};
use crate::client::Client;
use crate::control_plane::ControlPlane;
use crate::port::free_port;
use crate::process::{Process, output_of, read_log, tail};
use crate::usage::Usage;
use crate::{objects, programs};

/// One installation of the controller, killed when dropped. Several can share a control plane, each with its own
/// namespace, port, cache and audited user.
pub struct Controller {
    binary: PathBuf,
    namespace: String,
    user: String,
    kubeconfig: PathBuf,
    flags: Vec<String>,
    port: u16,
    folder: PathBuf,
    client: Client,
    audit: AuditLog,
    process: Option<Process>,
}

impl Controller {
    /// Installs the binary's definitions and makes its namespace. Nothing runs until [`start`](Self::start).
    pub fn install(plane: &ControlPlane, binary: impl AsRef<Path>, namespace: &str) -> Result<Self> {
        let binary = path::absolute(binary)?;
        let client = plane.client().clone();
        let list = output_of(Command::new(&binary).args(["crds", "-o", "json"]))?;
        let list: Value = serde_json::from_str(&list).context("`wharf crds -o json` did not print JSON")?;
        client.define(list["items"].as_array().context("`wharf crds -o json` did not print a List")?)?;
        client.ensure_namespace(namespace)?;

        let port = free_port()?;
        let user = format!("wharf-{port}");
        let folder = plane.folder().join(&user);
        fs::create_dir(&folder)?;
        Ok(Self {
            binary,
            namespace: namespace.to_owned(),
            kubeconfig: plane.admin_kubeconfig(&user)?,
            user,
            flags: vec!["--insecure".to_owned()],
            port,
            folder,
            client,
            audit: plane.audit_log(),
            process: None,
        })
    }

    /// Adds flags for `wharf serve`.
    #[must_use]
    pub fn with_flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    /// Leaves out `--insecure`. Its [`url`](Self::url) then answers only `/healthz`, and redirects the rest.
    #[must_use]
    pub fn with_tls(mut self) -> Self {
        self.flags.retain(|flag| flag != "--insecure");
        self
    }

    /// Takes away its rights, leaving those that the test binds to [`user`](Self::user).
    pub fn unprivileged(mut self, plane: &ControlPlane) -> Result<Self> {
        self.kubeconfig = plane.unprivileged_kubeconfig(&self.user)?;
        Ok(self)
    }

    /// Sends its requests through a proxy that was started for its [`user`](Self::user).
    #[must_use]
    pub fn through(mut self, proxy: &crate::Proxy) -> Self {
        proxy.kubeconfig().clone_into(&mut self.kubeconfig);
        self
    }

    /// Its `XDG_CACHE_HOME`.
    pub fn cache(&self) -> PathBuf {
        self.folder.join("cache")
    }

    /// Replaces the data of `argocd-cm`.
    pub fn configure(&self, data: Value) -> Result<()> {
        let labels = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
        self.client.apply(&objects::merged(objects::config_map(&self.namespace, "argocd-cm", data), labels)).map(drop)
    }

    /// Runs `wharf serve` and waits for `/healthz`. The port stays the same, and with it the controller's identity.
    pub fn start(&mut self) -> Result<()> {
        ensure!(self.process.is_none(), "the controller is already started");
        let mut command = self.wharf(&["serve"])?;
        let listen = format!("127.0.0.1:{}", self.port);
        command.args(["--namespace", &self.namespace, "--listen", &listen]).args(&self.flags);
        let mut process = Process::spawn(&mut command, &self.log_path())?;
        let agent =
            Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(5))).build().new_agent();
        process.await_ready(|| agent.get(format!("{}/healthz", self.url())).call().is_ok())?;
        self.process = Some(process);
        Ok(())
    }

    /// Sends SIGTERM and waits for the exit.
    pub fn stop(&mut self) -> Result<ExitStatus> {
        self.process.take().context("the controller is not started")?.terminate()
    }

    /// Sends SIGKILL.
    pub fn crash(&mut self) {
        self.process = None;
    }

    /// Sends SIGSTOP, as when its machine stalls.
    pub fn freeze(&self) -> Result<()> {
        self.process.as_ref().context("the controller is not started")?.signal(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<()> {
        self.process.as_ref().context("the controller is not started")?.signal(Signal::CONT)
    }

    /// Stops it, which must go cleanly, and starts it again.
    pub fn restart(&mut self) -> Result<()> {
        let status = self.stop()?;
        ensure!(status.success(), "the controller stopped with {status}. Its log ends:\n{}", tail(&self.log_path()));
        self.start()
    }

    /// Fails if it is not running, with the end of its log if it ended by itself.
    pub fn ensure_running(&mut self) -> Result<()> {
        match self.process.as_mut().context("the controller is not started")?.exit_status()? {
            Some(status) => bail!("the controller ended with {status}. Its log ends:\n{}", tail(&self.log_path())),
            None => Ok(()),
        }
    }

    /// Runs another subcommand with the controller's `--kubeconfig`. The exit status is the caller's to judge.
    pub fn command(&self, arguments: &[&str]) -> Result<Output> {
        Ok(self.wharf(arguments)?.output()?)
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name under which the API server knows it.
    pub fn user(&self) -> &str {
        &self.user
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Everything that it has logged, over all its starts.
    pub fn log(&self) -> String {
        read_log(&self.log_path())
    }

    /// Since its last start. Only Linux tells.
    pub fn usage(&self) -> Result<Usage> {
        Usage::of(self.process.as_ref().context("the controller is not running")?.id())
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.join("wharf.log")
    }

    pub fn audit_mark(&self) -> Result<AuditMark> {
        self.audit.mark()
    }

    /// This controller's requests, reads and dry runs included.
    pub fn requests_since(&self, mark: AuditMark) -> Result<Vec<Request>> {
        Ok(self.audit.since(mark)?.into_iter().filter(|request| request.user == self.user).collect())
    }

    /// This controller's writes, leaving out its own namespace, where Leases, ledgers, status and Events go.
    pub fn writes_since(&self, mark: AuditMark) -> Result<Vec<Request>> {
        let is_managed_write = |request: &Request| request.is_write() && request.namespace != self.namespace;
        Ok(self.requests_since(mark)?.into_iter().filter(is_managed_write).collect())
    }

    pub(crate) fn client(&self) -> &Client {
        &self.client
    }

    fn wharf(&self, arguments: &[&str]) -> Result<Command> {
        let inherited = env::var("no_proxy").or_else(|_| env::var("NO_PROXY"));
        let no_proxy = inherited.map_or("127.0.0.1".to_owned(), |hosts| format!("127.0.0.1,{hosts}"));
        let mut command = Command::new(&self.binary);
        command
            .args(arguments)
            .arg("--kubeconfig")
            .arg(&self.kubeconfig)
            .env("XDG_CACHE_HOME", self.cache())
            // So that what a crash leaves behind goes with the control plane's folder.
            .env("TMPDIR", &self.folder)
            .env("PATH", programs::search_path()?)
            .envs([("no_proxy", &no_proxy), ("NO_PROXY", &no_proxy)]);
        Ok(command)
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("The log of the controller in {} ends:\n{}", self.namespace, tail(&self.log_path()));
        }
    }
}
