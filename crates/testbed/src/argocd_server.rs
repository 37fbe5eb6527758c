//! The real Argo CD's API server, which the `argocd` program contains.

use std::net::TcpListener;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use crate::port::free_port;
use crate::process::Process;
use crate::{Argocd, ControlPlane, objects, programs};

/// It asks nobody to sign in. With no Redis or repo server, it serves only what needs neither.
pub struct ArgocdServer {
    address: String,
    _process: Process,
    _absent: TcpListener,
}

impl ArgocdServer {
    /// The control plane gets bare definitions of Argo CD's kinds, so it must be this server's alone.
    pub fn start(plane: &ControlPlane, namespace: &str) -> Result<Self> {
        let client = plane.client();
        client.define(&["Application", "ApplicationSet", "AppProject"].map(|kind| {
            let mut definition = objects::definition("argoproj.io", kind);
            definition["spec"]["versions"][0]["name"] = "v1alpha1".into();
            definition
        }))?;
        client.ensure_namespace(namespace)?;
        let labels = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
        for (kind, name) in [("ConfigMap", "argocd-cm"), ("Secret", "argocd-secret")] {
            client.create(&objects::object("v1", kind, namespace, name, labels.clone()))?;
        }

        let (port, absent) = (free_port()?, TcpListener::bind("127.0.0.1:0")?);
        let mut command = Command::new(programs::find("argocd")?);
        command.env_clear().env("HOME", plane.folder()).env("ARGOCD_BINARY_NAME", "argocd-server");
        command.args(["--insecure", "--disable-auth", "--namespace", namespace, "--kubeconfig"]);
        command.arg(plane.kubeconfig()).args(["--address=127.0.0.1", "--metrics-address=127.0.0.1"]);
        command.args([format!("--port={port}"), format!("--metrics-port={}", free_port()?)]);
        for peer in ["redis", "repo-server", "dex-server"] {
            command.arg(format!("--{peer}={}", absent.local_addr()?));
        }
        let mut process = Process::spawn(&mut command, &plane.folder().join("argocd-server.log"))?;
        let address = format!("127.0.0.1:{port}");
        let cli = Self::cli_at(&address)?;
        process.await_ready(|| cli.run(&["proj", "list"]).is_ok())?;
        Ok(Self { address, _process: process, _absent: absent })
    }

    pub fn cli(&self) -> Result<Argocd> {
        Self::cli_at(&self.address)
    }

    fn cli_at(address: &str) -> Result<Argocd> {
        Argocd::new(&["--server", address, "--plaintext"])
    }
}
