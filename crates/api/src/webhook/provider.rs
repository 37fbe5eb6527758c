//! Each Git host's way of naming itself, proving itself and describing a push.

use std::borrow::Cow;

use axum::http::HeaderMap;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use sha2::Sha256;

use super::payload::{Payload, PullRequest};
use super::push::Push;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    AzureDevOps,
    /// Also Gitea and Forgejo.
    Gogs,
    GitHub,
    GitLab,
    BitbucketCloud,
    BitbucketServer,
}

impl Provider {
    /// In the order in which they are tried: Gitea also sends GitHub's header, and Bitbucket Cloud the Server's.
    pub const ALL: [Self; 6] =
        [Self::AzureDevOps, Self::Gogs, Self::GitHub, Self::GitLab, Self::BitbucketCloud, Self::BitbucketServer];

    pub fn of(headers: &HeaderMap) -> Option<Self> {
        Self::ALL.into_iter().find(|provider| !provider.greeting(headers).is_empty())
    }

    fn greeting(self, headers: &HeaderMap) -> &str {
        let names: &[&str] = match self {
            Self::AzureDevOps => &["x-vss-activityid"],
            Self::Gogs => &["x-gogs-event", "x-gitea-event"],
            Self::GitHub => &["x-github-event"],
            Self::GitLab => &["x-gitlab-event"],
            Self::BitbucketCloud => &["x-hook-uuid"],
            Self::BitbucketServer => &["x-event-key"],
        };
        header(headers, names)
    }

    /// In `argocd-secret`.
    pub fn secret_keys(self) -> &'static [&'static str] {
        match self {
            Self::AzureDevOps => &["webhook.azuredevops.username", "webhook.azuredevops.password"],
            Self::Gogs => &["webhook.gogs.secret"],
            Self::GitHub => &["webhook.github.secret"],
            Self::GitLab => &["webhook.gitlab.secret"],
            Self::BitbucketCloud => &["webhook.bitbucket.uuid"],
            Self::BitbucketServer => &["webhook.bitbucketserver.secret"],
        }
    }

    /// Takes the same time wherever the proof differs.
    pub fn is_genuine(self, headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
        let is_signed = |names| {
            let signature = from_hex(header(headers, names).trim_start_matches("sha256="));
            mac(secret, body).zip(signature).is_some_and(|(mac, signature)| mac.verify_slice(&signature).is_ok())
        };
        let is_secret = |given: &[u8]| {
            let macs = mac(secret, secret.as_bytes()).zip(mac(secret, given));
            macs.is_some_and(|(ours, theirs)| ours.finalize() == theirs.finalize())
        };
        match self {
            Self::AzureDevOps => (header(headers, &["authorization"]).split_once(' '))
                .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))
                .is_some_and(|(_, encoded)| STANDARD.decode(encoded).is_ok_and(|given| is_secret(&given))),
            Self::Gogs => is_signed(&["x-gogs-signature", "x-gitea-signature"]),
            Self::GitHub => is_signed(&["x-hub-signature-256"]),
            Self::GitLab => is_secret(header(headers, &["x-gitlab-token"]).as_bytes()),
            Self::BitbucketCloud => is_secret(self.greeting(headers).as_bytes()),
            // Its test of the connection is not signed, and causes nothing.
            Self::BitbucketServer => self.greeting(headers) == "diagnostics:ping" || is_signed(&["x-hub-signature"]),
        }
    }

    /// None for an event that is no push, and no news of a pull request.
    pub fn push(self, headers: &HeaderMap, body: &[u8]) -> Result<Option<Push>, String> {
        let event = self.greeting(headers);
        if matches!((self, event), (Self::GitHub, "pull_request") | (Self::GitLab, "Merge Request Hook")) {
            return parse(body, "pull request").map(PullRequest::push);
        }
        let may_be_push = match self {
            Self::AzureDevOps => true,
            Self::Gogs | Self::GitHub => event == "push",
            Self::GitLab => matches!(event, "Push Hook" | "Tag Push Hook" | "System Hook"),
            Self::BitbucketCloud => header(headers, &["x-event-key"]) == "repo:push",
            Self::BitbucketServer => matches!(event, "repo:refs_changed" | "mirror:repo_synchronized"),
        };
        if !may_be_push {
            return Ok(None);
        }
        parse(body, "push").map(|payload: Payload| payload.push(self))
    }
}

fn parse<T: DeserializeOwned>(body: &[u8], event: &str) -> Result<T, String> {
    serde_json::from_slice(&unwrapped(body)).map_err(|error| {
        let fault = if error.is_data() { format!("a {event} event") } else { "JSON".to_owned() };
        format!("the body is not {fault}: see line {}, column {}", error.line(), error.column())
    })
}

fn header<'a>(headers: &'a HeaderMap, names: &[&str]) -> &'a str {
    names.iter().find_map(|name| headers.get(*name)?.to_str().ok()).unwrap_or_default()
}

fn mac(secret: &str, text: &[u8]) -> Option<Hmac<Sha256>> {
    Some(Hmac::new_from_slice(secret.as_bytes()).ok()?.chain_update(text))
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok()).collect()
}

/// GitHub and Gogs can be set to send a form, with the JSON in one field.
fn unwrapped(body: &[u8]) -> Cow<'_, [u8]> {
    let field = body.starts_with(b"payload=").then(|| form_urlencoded::parse(body).next()).flatten();
    field.map_or(Cow::Borrowed(body), |(_, json)| Cow::Owned(json.into_owned().into_bytes()))
}
