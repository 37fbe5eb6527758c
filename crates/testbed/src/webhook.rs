//! An admission webhook on loopback, for the objects of one namespace.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::client::Client;
use crate::git::http::Request;
use crate::objects;
use crate::pki::Authority;
use crate::wait::until;

/// The ConfigMap whose dry run shows that the API server has begun to call the webhook.
const PROBE: &str = "webhook-probe";

/// What a webhook says to one object.
pub enum Admission {
    /// Admits it, with these JSON Patch operations applied.
    Patch(Vec<Value>),
    /// Refuses it, with this `Status`.
    Deny(Value),
}

/// Sees every create and update of a ConfigMap, Secret or Deployment in its namespace, until it is dropped.
pub struct Webhook {
    client: Client,
    configuration: Value,
    port: u16,
    stopped: Arc<AtomicBool>,
}

impl Webhook {
    /// Returns once the API server calls it.
    pub fn start(
        client: &Client,
        namespace: &str,
        judge: impl Fn(&Value) -> Admission + Send + Sync + 'static,
    ) -> Result<Self> {
        let authority = Authority::new()?;
        let (tls, judge) = (authority.server_tls(false)?, Arc::new(judge));
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let port = listener.local_addr()?.port();
        let stopped = Arc::new(AtomicBool::new(false));
        let is_stopped = stopped.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let (tls, judge) = (tls.clone(), judge.clone());
                thread::spawn(move || answer(stream, tls, judge.as_ref()).ok());
            }
        });
        let configuration = client.create(&configuration(namespace, port, &authority))?;
        let webhook = Self { client: client.clone(), configuration, port, stopped };

        let probe = objects::config_map(namespace, PROBE, json!({}));
        let path = format!("/api/v1/namespaces/{namespace}/configmaps?dryRun=All");
        until("the webhook is called", || {
            Ok(client.request("POST", &path, Some(("application/json", &probe)))?.body.contains("denied the request"))
        })?;
        Ok(webhook)
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.client.delete(&self.configuration).ok();
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

fn configuration(namespace: &str, port: u16, authority: &Authority) -> Value {
    let webhook = json!({
        "name": "judge.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {
            "url": format!("https://127.0.0.1:{port}/"),
            "caBundle": BASE64_STANDARD.encode(authority.certificate()),
        },
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{
            "operations": ["CREATE", "UPDATE"],
            "apiGroups": ["", "apps"],
            "apiVersions": ["v1"],
            "resources": ["configmaps", "secrets", "deployments"],
        }],
    });
    let fields = json!({"webhooks": [webhook]});
    objects::object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "", namespace, fields)
}

fn answer(stream: TcpStream, tls: Arc<ServerConfig>, judge: &dyn Fn(&Value) -> Admission) -> Result<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls)?, stream));
    let review: Value = serde_json::from_slice(&Request::read(&mut stream)?.body)?;
    let object = &review["request"]["object"];
    let admission = if object["metadata"]["name"] == PROBE { Admission::Deny(json!({})) } else { judge(object) };
    let mut response = match admission {
        Admission::Deny(status) => json!({"allowed": false, "status": status}),
        Admission::Patch(steps) if steps.is_empty() => json!({"allowed": true}),
        Admission::Patch(steps) => {
            let patch = BASE64_STANDARD.encode(Value::from(steps).to_string());
            json!({"allowed": true, "patchType": "JSONPatch", "patch": patch})
        }
    };
    response["uid"] = review["request"]["uid"].clone();
    let body =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    stream.get_mut().write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    Ok(stream.get_mut().flush()?)
}
