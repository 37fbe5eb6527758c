//! Credential plugins. What one prints, on either stream, is never shown: it may be the credential.

use std::io::ErrorKind;
use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use wharf_engine::login::{Exec, Login};

use super::Credential;

const MOST_OUTPUT: u64 = 1 << 20;

/// Ends the plugin and all that it started, if it is given up on.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

pub async fn run(plugin: &Exec, login: &Login) -> Result<Credential, String> {
    let fault = |what: &str| format!("the credential plugin {} {what}", plugin.command);
    // It inherits our environment, as under kubectl: that is where a cloud puts the Pod's identity.
    let mut child = Command::new(&plugin.command)
        .args(&plugin.args)
        .envs(&plugin.env)
        .env("KUBERNETES_EXEC_INFO", request(plugin, login).to_string())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(|error| match error.kind() {
            ErrorKind::NotFound => fault(&format!("is not installed: {}", cure(plugin))),
            kind => fault(&format!("cannot be started: {kind}")),
        })?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let mut output = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MOST_OUTPUT).read_to_end(&mut output).await.map_err(|_| fault("cannot be read from"))?;
    }
    if output.len() as u64 == MOST_OUTPUT {
        return Err(fault("printed more than a megabyte"));
    }
    let status = child.wait().await.map_err(|_| fault("was lost"))?;
    group.0 = None;
    if !status.success() {
        return Err(fault(&format!("failed ({status}): run it in the controller's Pod to see why")));
    }
    credential(&output).ok_or_else(|| fault("printed no ExecCredential with a token, or a certificate and its key"))
}

fn cure(plugin: &Exec) -> String {
    if plugin.command.ends_with("argocd-k8s-auth") {
        return "it belongs to Argo CD's image, and only its aws command is built in here. Copy it onto the \
                controller's PATH, or name gke-gcloud-auth-plugin or kubelogin in the cluster's Secret"
            .to_owned();
    }
    format!("put it on the controller's PATH. {}", plugin.install_hint).trim_end().to_owned()
}

fn request(plugin: &Exec, login: &Login) -> Value {
    let version = if plugin.api_version.is_empty() { "client.authentication.k8s.io/v1" } else { &plugin.api_version };
    let mut request = json!({"apiVersion": version, "kind": "ExecCredential", "spec": {"interactive": false}});
    if plugin.provide_cluster_info {
        let details = [
            ("server", json!(login.server)),
            ("tls-server-name", json!(login.tls.server_name)),
            ("insecure-skip-tls-verify", json!(login.tls.insecure)),
            ("certificate-authority-data", json!(STANDARD.encode(&login.tls.authority))),
            ("proxy-url", json!(login.proxy_url)),
            ("config", plugin.config.clone()),
        ];
        request["spec"]["cluster"] = details.into_iter().filter(|(_, value)| value != "" && value != false).collect();
    }
    request
}

fn credential(output: &[u8]) -> Option<Credential> {
    let answer: Value = serde_json::from_slice(output).ok()?;
    let text = |key: &str| answer["status"][key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let (token, identity) = (text("token"), text("clientCertificateData").zip(text("clientKeyData")));
    let expires = text("expirationTimestamp").map(|time| time.parse()).transpose().ok()?;
    (token.is_some() || identity.is_some()).then(|| Credential { token: token.unwrap_or_default(), identity, expires })
}
