//! A real etcd, kube-apiserver and kube-controller-manager on loopback.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rcgen::KeyPair;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::audit::{self, AuditLog, AuditMark, Request};
use crate::client::Client;
use crate::pki::Authority;
use crate::port::{free_port, is_listening};
use crate::process::Process;
use crate::scratch::Scratch;
use crate::usage::Usage;
use crate::{objects, programs};

const TESTER: &str = "tester";
const MANAGER: &str = "system:kube-controller-manager";
const ADMINS: &str = "system:masters";

/// A cluster with no nodes. It takes seconds to start, so the tests of one binary should share it from a static.
pub struct ControlPlane {
    client: Client,
    authority: Authority,
    server: String,
    // Fields drop in order: the programs end before their folder goes.
    processes: Vec<Process>,
    scratch: Scratch,
}

impl ControlPlane {
    /// Returns once the API server is ready and the built-in controllers act.
    pub fn start() -> Result<Self> {
        let scratch = Scratch::new("cluster")?;
        let authority = Authority::new()?;
        let port = free_port()?;
        let server = format!("https://127.0.0.1:{port}");
        let tester = authority.user(TESTER, ADMINS)?;
        let kubeconfig = scratch.path().join("kubeconfig");
        fs::write(&kubeconfig, authority.kubeconfig(&server, &tester).to_string())?;
        let client = Client::new(&server, &authority.certificate(), &tester, kubeconfig)?;

        let mut plane = Self { client, authority, server, processes: Vec::new(), scratch };
        plane.write_settings()?;
        let etcd = plane.start_etcd()?;
        plane.start_api_server(&etcd, port)?;
        plane.start_controller_manager()?;
        Ok(plane)
    }

    /// The tester's client: it may do anything, and is not audited.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The tester's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        self.client.kubeconfig()
    }

    /// A kubeconfig for an audited user who may do anything.
    pub fn admin_kubeconfig(&self, user: &str) -> Result<PathBuf> {
        self.write_kubeconfig(user, ADMINS)
    }

    /// A kubeconfig for an audited user with no rights but those that a test binds to it.
    pub fn unprivileged_kubeconfig(&self, user: &str) -> Result<PathBuf> {
        self.write_kubeconfig(user, "unprivileged")
    }

    /// The temporary folder, with a `<program>.log` for each program.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// What its three programs have used together. Only Linux tells.
    pub fn cpu(&self) -> Result<Duration> {
        self.processes.iter().map(|process| Ok(Usage::of(process.id())?.cpu)).sum()
    }

    pub fn audit_mark(&self) -> Result<AuditMark> {
        self.audit_log().mark()
    }

    /// The requests of every audited user, reads and dry runs included.
    pub fn requests_since(&self, mark: AuditMark) -> Result<Vec<Request>> {
        self.audit_log().since(mark)
    }

    /// The writes of every audited user. Tests that share a control plane want [`Controller::writes_since`].
    ///
    /// [`Controller::writes_since`]: crate::Controller::writes_since
    pub fn writes_since(&self, mark: AuditMark) -> Result<Vec<Request>> {
        Ok(self.requests_since(mark)?.into_iter().filter(Request::is_write).collect())
    }

    pub(crate) fn admin_client(&self, user: &str) -> Result<Client> {
        let identity = self.authority.user(user, ADMINS)?;
        Client::new(&self.server, &self.authority.certificate(), &identity, self.admin_kubeconfig(user)?)
    }

    pub(crate) fn audit_log(&self) -> AuditLog {
        AuditLog(self.folder().join("audit.log"))
    }

    fn write_kubeconfig(&self, user: &str, group: &str) -> Result<PathBuf> {
        let config = self.authority.kubeconfig(&self.server, &self.authority.user(user, group)?);
        let mut file = NamedTempFile::with_suffix_in(".kubeconfig", self.folder())?;
        file.write_all(config.to_string().as_bytes())?;
        Ok(file.keep()?.1)
    }

    fn write_settings(&self) -> Result<()> {
        let server = self.authority.loopback_server()?;
        let signer = KeyPair::generate()?;
        let files = [
            ("ca.crt", self.authority.certificate()),
            ("server.crt", server.certificate),
            ("server.key", server.key),
            ("accounts.pub", signer.public_key_pem()),
            ("accounts.key", signer.serialize_pem()),
            ("audit.json", audit::policy(&[TESTER, MANAGER, "system:apiserver"]).to_string()),
        ];
        files.into_iter().try_for_each(|(name, text)| Ok(fs::write(self.folder().join(name), text)?))
    }

    /// Gives the address for its clients.
    fn start_etcd(&mut self) -> Result<String> {
        let port = free_port()?;
        let clients = format!("http://127.0.0.1:{port}");
        let peers = format!("http://127.0.0.1:{}", free_port()?);
        let flags = [
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={clients}"),
            &format!("--advertise-client-urls={clients}"),
            &format!("--listen-peer-urls={peers}"),
            &format!("--initial-advertise-peer-urls={peers}"),
            &format!("--initial-cluster=default={peers}"),
        ];
        self.run("etcd", &flags, |_| is_listening(port))?;
        Ok(clients)
    }

    fn start_api_server(&mut self, etcd: &str, port: u16) -> Result<()> {
        let flags = [
            &format!("--etcd-servers={etcd}"),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            // A loopback address may be advertised only if it is not published as an endpoint.
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
            // In megabytes. A mark is an offset into the log, so it must never rotate.
            "--audit-log-maxsize=100000",
        ];
        self.run("kube-apiserver", &flags, |client| {
            client.request("GET", "/readyz", None).is_ok_and(|reply| reply.status == 200)
        })
    }

    fn start_controller_manager(&mut self) -> Result<()> {
        let flags = [
            &format!("--kubeconfig={}", self.admin_kubeconfig(MANAGER)?.display()),
            "--secure-port=0",
            "--leader-elect=false",
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=accounts.key",
            // It makes this folder, by default under /usr.
            "--flex-volume-plugin-dir=volume-plugins",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
            "--pvclaimbinder-sync-period=2s",
        ];
        let account = objects::object("v1", "ServiceAccount", "default", "default", json!({}));
        self.run("kube-controller-manager", &flags, |client| matches!(client.get(&account), Ok(Some(_))))
    }

    fn run(&mut self, program: &str, flags: &[&str], ready: impl Fn(&Client) -> bool) -> Result<()> {
        let mut command = Command::new(programs::find(program)?);
        // A bare environment, because etcd takes settings from it and refuses those that repeat a flag.
        command.args(flags).current_dir(self.folder()).env_clear().env("PATH", programs::search_path()?);
        let mut process = Process::spawn(&mut command, &self.folder().join(format!("{program}.log")))?;
        process.await_ready(|| ready(&self.client))?;
        self.processes.push(process);
        Ok(())
    }
}
