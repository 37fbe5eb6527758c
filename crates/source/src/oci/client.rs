//! Requests to one repository of a registry, signed in as the registry asks.

use std::sync::Mutex;

use ureq::http::Method;

use crate::url::{Remote, origin};
use crate::web::{Request, Response, SMALL_MIB, is_downgrade};
use crate::{Error, lock};

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/json, */*";

pub(super) struct Client {
    pub remote: Remote,
    /// What the registry last took.
    authorization: Mutex<Option<String>>,
}

impl Client {
    pub fn new(remote: Remote) -> Self {
        Self { remote, authorization: Mutex::default() }
    }

    /// The address of something in the repository, such as `tags/list`.
    pub fn url(&self, path: &str) -> String {
        let (origin, name) = (origin(&self.remote.url), self.name());
        format!(
            "{}/v2/{name}/{path}",
            if origin == "https://docker.io" { "https://registry-1.docker.io" } else { &origin }
        )
    }

    fn name(&self) -> &str {
        self.remote.url.splitn(4, '/').nth(3).unwrap_or_default()
    }

    pub async fn send(&self, method: Method, url: &str, max_mib: u64) -> Result<Response, Error> {
        let authorization = lock(&self.authorization).clone();
        let request = Request { method, accept: MANIFESTS, ..Request::get(url, authorization, max_mib) };
        let mut response = request.clone().send(&self.remote).await?;
        // Some registries answer an expired token with these, and with no challenge.
        if matches!(response.status, 400 | 403) && lock(&self.authorization).take().is_some() {
            response = Request { authorization: None, ..request.clone() }.send(&self.remote).await?;
        }
        // A host that we were redirected to has no say in where the password goes.
        if response.status != 401 || origin(&response.url) != origin(url) {
            return Ok(response);
        }
        let Some(authorization) = self.answer(response.header("www-authenticate")).await? else { return Ok(response) };
        *lock(&self.authorization) = Some(authorization.clone());
        Request { authorization: Some(authorization), ..request }.send(&self.remote).await
    }

    async fn answer(&self, challenge: &str) -> Result<Option<String>, Error> {
        let login = self.remote.login.credentials.authorization();
        let is_bearer = |text: &str| text.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("bearer "));
        if !is_bearer(challenge) || login.as_deref().is_some_and(is_bearer) {
            return Ok(login);
        }
        let realm = parameter(challenge, "realm").unwrap_or_default();
        if is_downgrade(&self.remote.url, realm) {
            return Err(self.remote.failure("it names no HTTPS address to get a token from"));
        }
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(parameter(challenge, "service").map(|service| ("service", service)))
            .append_pair("scope", &format!("repository:{}:pull", self.name()))
            .finish();
        let url = format!("{realm}{}{query}", if realm.contains('?') { '&' } else { '?' });
        let grant = Request::get(url, login, SMALL_MIB).send(&self.remote).await?.json(&self.remote)?;
        let token = ["token", "access_token"].iter().filter_map(|key| grant[key].as_str()).find(|it| !it.is_empty());
        Ok(token.map(|token| format!("Bearer {token}")))
    }
}

/// From a header such as `Bearer realm="https://example.com/token",scope="repository:a:pull,push"`.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = challenge.split_once(' ')?.1;
    loop {
        let (key, after) = rest.trim_start_matches([',', ' ']).split_once('=')?;
        let (value, after) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if key.eq_ignore_ascii_case(name) {
            return Some(value);
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_have_commas_in_its_values() {
        let challenge = r#"Bearer scope="repository:a:pull,push", Realm="https://example.com/t?a=b",service=hub"#;
        let found = ["realm", "service", "error"].map(|name| parameter(challenge, name));
        assert_eq!(found, [Some("https://example.com/t?a=b"), Some("hub"), None]);
    }
}
