//! Projects, repositories and clusters.

mod clusters;
mod projects;
mod repositories;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};
use wharf_testbed::Argocd;
use wharf_testbed::objects::{self, text};

use crate::server::{Answer, Server, plane};

/// A server, its administrator, and the account `tenant`.
struct Scene {
    server: Server,
    token: String,
    admin: Argocd,
    tenant: Argocd,
    tenant_token: String,
}

impl Scene {
    /// Each of the tenant's rights is as in `projects, get, shop`.
    fn new(namespace: &str, rights: &[&str]) -> Result<Self> {
        let controller = Server::install(namespace)?;
        controller.configure(json!({"accounts.tenant": "apiKey", "globalProjects": "[{projectName: base}]"}))?;
        let policy: String = rights.iter().map(|right| format!("p, tenant, {right}, allow\n")).collect();
        plane()?.client().create(&objects::config_map(namespace, "argocd-rbac-cm", json!({"policy.csv": policy})))?;
        let server = Server::start(controller)?;
        let token = server.token()?;
        let admin = Argocd::bearing(&server.0, &token)?;
        let tenant_token = admin.run(&["account", "generate-token", "--account", "tenant"])?.trim().to_owned();
        Ok(Self { tenant: Argocd::bearing(&server.0, &tenant_token)?, server, token, admin, tenant_token })
    }

    fn send(&self, method: &str, path: &str, body: &Value) -> Result<Answer> {
        self.send_as(&self.token, method, path, body)
    }

    fn send_as(&self, token: &str, method: &str, path: &str, body: &Value) -> Result<Answer> {
        self.server.send(method, &format!("/api/v1/{path}"), &[("token", token)], &body.to_string())
    }

    fn get(&self, path: &str) -> Result<Value> {
        let answer = self.send("GET", path, &Value::Null)?;
        assert_eq!(answer.status, 200, "{path}: {answer:?}");
        Ok(answer.body)
    }

    fn all(&self, kind: &str) -> Result<Vec<Value>> {
        plane()?.client().list("v1", kind, self.server.0.namespace())
    }

    /// The one Secret that has this value.
    fn secret_with(&self, key: &str, value: &str) -> Result<Option<Value>> {
        let mut found = self.all("Secret")?;
        found.retain(|secret| data(secret, key) == value);
        assert!(found.len() < 2, "{key}");
        Ok(found.pop().map(|secret| objects::merged(secret, json!({"apiVersion": "v1", "kind": "Secret"}))))
    }

    /// The messages of all Events, a line each.
    fn events(&self) -> Result<String> {
        Ok(self.all("Event")?.iter().map(|event| format!("{}\n", text(&event["message"]))).collect())
    }
}

fn data(secret: &Value, key: &str) -> String {
    String::from_utf8_lossy(&BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap_or_default()).into_owned()
}

/// For a part of a path.
fn escaped(url: &str) -> String {
    url.replace(':', "%3A").replace('/', "%2F")
}

/// The words of a command.
fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

#[track_caller]
fn assert_refused(answer: &Answer, status: u16, part: &str) {
    assert_eq!(answer.status, status, "{answer:?}");
    assert_has(text(&answer.body["message"]), part);
}
