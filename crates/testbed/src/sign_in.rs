//! Signs in to a controller, as its administrator or as another account, the way that Argo CD's users do.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::controller::Controller;
use crate::{loopback, objects};

const FIRST_PASSWORD: &str = "argocd-initial-admin-secret";

impl Controller {
    /// Waits for the password that the controller makes when it finds none.
    pub fn admin_password(&self) -> Result<String> {
        let secret = self.client().live(&objects::secret(self.namespace(), FIRST_PASSWORD, json!({})))?;
        let encoded = secret["data"]["password"].as_str().with_context(|| format!("{FIRST_PASSWORD} is empty"))?;
        Ok(String::from_utf8(BASE64_STANDARD.decode(encoded)?)?)
    }

    /// A new bearer token. Checking a password is slow on purpose, so keep the token for later requests.
    pub fn token(&self) -> Result<String> {
        let credentials = json!({"username": "admin", "password": self.admin_password()?});
        let url = format!("{}/api/v1/session", self.url());
        let answer = loopback::request("POST", &url, None, Some(&credentials))?.json()?;
        Ok(answer["token"].as_str().context("signing in gave no token")?.to_owned())
    }

    /// Makes a local account with these lines of policy, such as `g, NAME, role:readonly`, and returns a token of it.
    /// Called again for that name, it replaces the lines. They hold when it returns.
    pub fn account(&self, name: &str, policy: &str) -> Result<String> {
        let labels = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
        for (map, data) in [
            ("argocd-cm", json!({format!("accounts.{name}"): "apiKey"})),
            ("argocd-rbac-cm", json!({format!("policy.{name}.csv"): policy})),
        ] {
            // Under a manager of its own, so that other accounts and `configure` leave it alone.
            let map = objects::merged(objects::config_map(self.namespace(), map, data), labels.clone());
            self.client().apply_as(&format!("account-{name}"), &map)?;
        }
        let url = format!("{}/api/v1/account/{name}/token", self.url());
        let answer = loopback::request("POST", &url, Some(&self.token()?), Some(&json!({})))?.json()?;
        Ok(answer["token"].as_str().context("the account got no token")?.to_owned())
    }

    /// A URL that opens the web UI, signed in.
    pub fn sign_in_link(&self) -> Result<String> {
        Ok(format!("{}/login?token={}", self.url(), self.token()?))
    }

    /// Reads a path that needs no token, such as `/readyz`, whatever the status of the answer.
    pub fn text(&self, path: &str) -> Result<String> {
        Ok(loopback::request("GET", &format!("{}{path}", self.url()), None, None)?.body)
    }

    /// Reads a path of the REST API, such as `/api/v1/applications`. A refusal is an error.
    pub fn get(&self, token: &str, path: &str) -> Result<Value> {
        loopback::request("GET", &format!("{}{path}", self.url()), Some(token), None)?.json()
    }
}
