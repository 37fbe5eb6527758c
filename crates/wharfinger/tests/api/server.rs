//! One control plane for all tests, a server for each, and a client that shows refusals as they are.

use std::sync::LazyLock;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{HeaderMap, Request};
use ureq::tls::TlsConfig;
use wharf_testbed::objects::{self, text};
use wharf_testbed::{ControlPlane, Controller};

pub const SESSION: &str = "/api/v1/session";
pub const APPS: &str = "/api/v1/applications";

static PLANE: LazyLock<Result<ControlPlane>> = LazyLock::new(ControlPlane::start);

pub fn plane() -> Result<&'static ControlPlane> {
    PLANE.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if it is not JSON.
    pub body: Value,
}

pub fn send(tls: TlsConfig, method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Result<Answer> {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0).tls_config(tls);
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let agent = config.build().new_agent();
    let response = if ["POST", "PUT", "PATCH"].contains(&method) {
        agent.run(request.body(body)?)
    } else {
        agent.run(request.body(())?)
    };
    let (parts, mut body) = response?.into_parts();
    let body = serde_json::from_str(&body.read_to_string()?).unwrap_or_default();
    Ok(Answer { status: parts.status.as_u16(), headers: parts.headers, body })
}

pub struct Server(pub Controller);

impl Server {
    pub fn install(namespace: &str) -> Result<Controller> {
        Controller::install(plane()?, env!("CARGO_BIN_EXE_wharf"), namespace)
    }

    pub fn start(mut controller: Controller) -> Result<Self> {
        controller.start()?;
        Ok(Self(controller))
    }

    pub fn new(namespace: &str) -> Result<Self> {
        Self::start(Self::install(namespace)?)
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Result<Answer> {
        send(TlsConfig::default(), method, &format!("{}{path}", self.0.url()), headers, body)
    }

    pub fn sign_in(&self, username: &str, password: &str) -> Result<Answer> {
        self.send("POST", SESSION, &[], &json!({"username": username, "password": password}).to_string())
    }

    pub fn secret(&self, name: &str) -> Value {
        objects::secret(self.0.namespace(), name, json!({}))
    }

    pub fn stored(&self, name: &str, key: &str) -> Result<String> {
        let secret = plane()?.client().live(&self.secret(name))?;
        Ok(String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][key]))?)?)
    }

    pub fn password(&self) -> Result<String> {
        self.stored("argocd-initial-admin-secret", "password")
    }

    pub fn token(&self) -> Result<String> {
        let answer = self.sign_in("admin", &self.password()?)?;
        anyhow::ensure!(answer.status == 200, "{answer:?}");
        Ok(text(&answer.body["token"]).to_owned())
    }

    pub fn accepts(&self, token: &str) -> Result<bool> {
        Ok(self.send("GET", "/api/v1/session/userinfo", &[("token", token)], "")?.body["username"] == "admin")
    }
}
