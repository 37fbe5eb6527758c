//! A small blocking client for the API server, on plain JSON.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::{Agent, Body, SendBody, http};

use crate::objects::{self, describe, text};
use crate::pki::Identity;
use crate::process::output_of;
use crate::programs;
use crate::wait::until;

/// The field manager of the tester's writes, unless a call names another.
const MANAGER: &str = "testbed";
const JSON: &str = "application/json";

/// Any value with `apiVersion`, `kind` and `metadata` addresses an object. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    server: String,
    kubeconfig: PathBuf,
    /// Discovery documents, by API version.
    discovered: Arc<Mutex<HashMap<String, Value>>>,
}

/// A server's answer, refusals included.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub body: String,
    request: String,
}

impl Reply {
    /// Sends a request and reads all of the answer. A body comes with its content type.
    pub(crate) fn to(agent: &Agent, head: http::request::Builder, body: Option<(&str, &Value)>) -> Result<Self> {
        let path = head.uri_ref().and_then(http::Uri::path_and_query).map_or("", http::uri::PathAndQuery::as_str);
        let request = format!("{} {path}", head.method_ref().map_or("", http::Method::as_str));
        let response = match body {
            Some((content_type, body)) => agent.run(head.header("Content-Type", content_type).body(body.to_string())?),
            None => agent.run(head.body(())?),
        };
        let mut response = response.with_context(|| request.clone())?;
        let body = response.body_mut().with_config().limit(u64::MAX).read_to_string()?;
        Ok(Self { status: response.status().as_u16(), body, request })
    }

    /// The body of a success; anything else is an error that quotes it.
    pub fn json(self) -> Result<Value> {
        ensure!(self.status < 300, "{} answered {}: {}", self.request, self.status, self.body.trim());
        serde_json::from_str(&self.body).with_context(|| format!("{} did not answer JSON", self.request))
    }

    fn json_unless(self, status: u16) -> Result<Option<Value>> {
        if self.status == status { Ok(None) } else { self.json().map(Some) }
    }
}

impl Client {
    pub(crate) fn new(server: &str, authority: &str, user: &Identity, kubeconfig: PathBuf) -> Result<Self> {
        let chain = [Certificate::from_pem(user.certificate.as_bytes())?];
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but spares us a second TLS provider")]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::new_with_certs(&[Certificate::from_pem(authority.as_bytes())?]))
            .client_cert(Some(ClientCert::new_with_certs(&chain, PrivateKey::from_pem(user.key.as_bytes())?)))
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(60)))
            .build();
        Ok(Self { agent: config.new_agent(), server: server.to_owned(), kubeconfig, discovered: Arc::default() })
    }

    pub(crate) fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The live object, if there is one.
    pub fn get(&self, object: &Value) -> Result<Option<Value>> {
        self.request("GET", &self.path(object)?, None)?.json_unless(404)
    }

    /// Waits until the object exists, and gives it.
    pub fn live(&self, object: &Value) -> Result<Value> {
        until(&format!("{} exists", describe(object)), || self.get(object))
    }

    /// Waits until the object does not exist.
    pub fn gone(&self, object: &Value) -> Result<()> {
        until(&format!("{} is gone", describe(object)), || Ok(self.get(object)?.is_none()))
    }

    /// Whether an object read earlier is still the same one, and nobody has asked to delete it.
    pub fn is_intact(&self, earlier: &Value) -> Result<bool> {
        Ok(self.get(earlier)?.is_some_and(|now| {
            now["metadata"]["uid"] == earlier["metadata"]["uid"] && now["metadata"]["deletionTimestamp"].is_null()
        }))
    }

    /// The objects of a kind; the empty namespace means all.
    pub fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Result<Vec<Value>> {
        let mut list = self.request("GET", &self.collection(api_version, kind, namespace)?, None)?.json()?;
        let items: Vec<Value> = serde_json::from_value(list["items"].take())?;
        // Items of built-in kinds come without these, and could not be passed back to this client.
        Ok(items.into_iter().map(|it| objects::merged(it, json!({"apiVersion": api_version, "kind": kind}))).collect())
    }

    pub fn create(&self, object: &Value) -> Result<Value> {
        self.create_as(MANAGER, object)
    }

    pub fn create_as(&self, manager: &str, object: &Value) -> Result<Value> {
        self.post(manager, object)?.json()
    }

    /// A forced server-side apply.
    pub fn apply(&self, object: &Value) -> Result<Value> {
        self.apply_as(MANAGER, object)
    }

    pub fn apply_as(&self, manager: &str, object: &Value) -> Result<Value> {
        let path = format!("{}?fieldManager={manager}&force=true", self.path(object)?);
        self.request("PATCH", &path, Some(("application/apply-patch+yaml", object)))?.json()
    }

    /// A JSON merge patch.
    pub fn patch(&self, object: &Value, patch: Value) -> Result<Value> {
        self.patch_as(MANAGER, object, patch)
    }

    pub fn patch_as(&self, manager: &str, object: &Value, patch: Value) -> Result<Value> {
        self.merge(manager, &self.path(object)?, &patch)
    }

    /// Merges `status` into the object's own, through the status subresource.
    pub fn patch_status(&self, object: &Value, status: Value) -> Result<Value> {
        self.patch_status_as(MANAGER, object, status)
    }

    pub fn patch_status_as(&self, manager: &str, object: &Value, status: Value) -> Result<Value> {
        self.merge(manager, &format!("{}/status", self.path(object)?), &json!({"status": status}))
    }

    /// Asks for deletion, if the object exists. A finalizer may hold it; [`gone`](Self::gone) waits.
    pub fn delete(&self, object: &Value) -> Result<()> {
        self.request("DELETE", &self.path(object)?, None)?.json_unless(404).map(drop)
    }

    /// Creates the namespace unless it exists, and waits for the service account without which it admits no Pod.
    pub fn ensure_namespace(&self, name: &str) -> Result<()> {
        self.post(MANAGER, &objects::namespace(name))?.json_unless(409)?;
        self.live(&objects::object("v1", "ServiceAccount", name, "default", json!({}))).map(drop)
    }

    /// Creates the CustomResourceDefinitions that are absent, and waits until all are served.
    pub fn define(&self, definitions: &[Value]) -> Result<()> {
        for definition in definitions {
            self.post(MANAGER, definition)?.json_unless(409)?;
        }
        for spec in definitions.iter().map(|definition| &definition["spec"]) {
            let kind = text(&spec["names"]["kind"]);
            for version in objects::items(&spec["versions"]).iter().filter(|version| version["served"] == true) {
                let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
                until(&format!("{api_version} {kind} is served"), || self.discover(&api_version, kind))?;
            }
        }
        Ok(())
    }

    /// Runs kubectl as the tester and gives its output.
    pub fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(programs::find("kubectl")?);
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.kubeconfig.with_file_name("kubectl"));
        output_of(command.args(arguments))
    }

    /// Any request. A body comes with its content type.
    pub fn request(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Result<Reply> {
        Reply::to(&self.agent, http::Request::builder().method(method).uri(format!("{}{path}", self.server)), body)
    }

    /// Any request, with no deadline and with its answer still to be read.
    pub(crate) fn open(&self, head: http::request::Builder, path: &str, body: &[u8]) -> Result<http::Response<Body>> {
        let head = head.uri(format!("{}{path}", self.server));
        let request = match body.len() {
            0 => head.body(SendBody::none())?,
            size => head
                .header("content-length", size)
                .body(SendBody::from_owned_reader(std::io::Cursor::new(body.to_vec())))?,
        };
        Ok(self.agent.run(self.agent.configure_request(request).timeout_global(None).build())?)
    }

    /// The object's path, for [`request`](Self::request).
    pub fn path(&self, object: &Value) -> Result<String> {
        let name = object["metadata"]["name"].as_str().context("the object has no name")?;
        Ok(format!("{}/{name}", self.collection_of(object)?))
    }

    fn post(&self, manager: &str, object: &Value) -> Result<Reply> {
        self.request("POST", &format!("{}?fieldManager={manager}", self.collection_of(object)?), Some((JSON, object)))
    }

    fn merge(&self, manager: &str, path: &str, patch: &Value) -> Result<Value> {
        let body = Some(("application/merge-patch+json", patch));
        self.request("PATCH", &format!("{path}?fieldManager={manager}"), body)?.json()
    }

    fn collection_of(&self, object: &Value) -> Result<String> {
        self.collection(text(&object["apiVersion"]), text(&object["kind"]), text(&object["metadata"]["namespace"]))
    }

    fn collection(&self, api_version: &str, kind: &str, namespace: &str) -> Result<String> {
        let known = self.discovered.lock().unwrap_or_else(PoisonError::into_inner);
        let resource = known.get(api_version).and_then(|document| resource_in(document, kind));
        drop(known);
        let resource = match resource {
            Some(resource) => resource,
            // Waits, because the definition may be one that the controller is about to create.
            None => until(&format!("{api_version} {kind} is served"), || self.discover(api_version, kind))?,
        };
        let scoped = resource["namespaced"] == true && !namespace.is_empty();
        let scope = if scoped { format!("/namespaces/{namespace}") } else { String::new() };
        Ok(format!("{}{scope}/{}", root(api_version), text(&resource["name"])))
    }

    fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Value>> {
        let document = self.request("GET", &root(api_version), None)?.json_unless(404)?.unwrap_or_default();
        let resource = resource_in(&document, kind);
        self.discovered.lock().unwrap_or_else(PoisonError::into_inner).insert(api_version.to_owned(), document);
        Ok(resource)
    }
}

/// Subresources such as `pods/status` repeat their parent's kind.
fn resource_in(document: &Value, kind: &str) -> Option<Value> {
    objects::items(&document["resources"])
        .iter()
        .find(|it| it["kind"] == kind && !text(&it["name"]).contains('/'))
        .cloned()
}

fn root(api_version: &str) -> String {
    if api_version.contains('/') { format!("/apis/{api_version}") } else { format!("/api/{api_version}") }
}
