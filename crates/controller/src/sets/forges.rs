//! Asks GitHub and GitLab, no more often than the set and the host allow.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wharf_appset::{Forge, Params, credentials};
use wharf_cluster::Resource;
use wharf_forge::{Access, Request};
use wharf_manifest::Object;

use super::asking::Asker;
use super::polls::Polls;
use crate::world::{config_maps, secrets};

/// Anybody can send a webhook, and the token's allowance is small.
const SHORTEST_GAP: Duration = Duration::from_secs(3);
const LONGEST_RETRY: Duration = Duration::from_mins(5);
const LONGEST_BAN: Duration = Duration::from_hours(24);

/// A host's last answer to one question.
#[derive(Clone)]
pub struct Heard {
    answer: Result<Arc<[Params]>, String>,
    asked: Instant,
    /// Nothing makes us ask before this.
    not_before: Instant,
    due: Option<Instant>,
    failures: u32,
}

impl Heard {
    /// When to ask again, if the answer must be as recent as `as_of`.
    pub fn due(&self, as_of: Instant) -> Option<Instant> {
        let due = if self.asked < as_of { Some(as_of) } else { self.due };
        due.map(|due| due.max(self.not_before))
    }
}

struct Refusal {
    message: String,
    retry_after: Option<Duration>,
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self { message, retry_after: None }
    }
}

impl From<wharf_forge::Error> for Refusal {
    fn from(error: wharf_forge::Error) -> Self {
        Self { message: error.to_string(), retry_after: error.retry_after() }
    }
}

impl Asker<'_> {
    pub(super) async fn ask_forge(&self, forge: &Forge, polls: &Polls) -> Result<Arc<[Params]>, String> {
        let (last, as_of) = (polls.heard(forge), polls.as_of_forge(forge));
        let failures = last.as_ref().map_or(0, |last| last.failures);
        if let Some(last) = last {
            match last.due(as_of).map(|due| due.saturating_duration_since(Instant::now())) {
                // Whoever asked for a refresh must not get the old answer.
                Some(wait) if wait.is_zero() || (last.asked < as_of && wait <= SHORTEST_GAP) => {
                    tokio::time::sleep(wait).await
                }
                _ => return last.answer,
            }
        }
        let (asked, outcome) = (Instant::now(), Box::pin(self.request(forge)).await);
        let (now, not_before) = (Instant::now(), asked + SHORTEST_GAP);
        let heard = match outcome {
            Ok(found) => {
                let due = (!forge.interval.is_zero()).then(|| now + forge.interval);
                Heard { answer: Ok(found.into()), asked, not_before, due, failures: 0 }
            }
            Err(Refusal { message, retry_after }) => {
                let ban = retry_after.map(|wait| now + wait.min(LONGEST_BAN));
                let due = ban.unwrap_or(now + (SHORTEST_GAP * (1 << failures.min(10))).min(LONGEST_RETRY));
                let not_before = ban.map_or(not_before, |ban| ban.max(not_before));
                Heard { answer: Err(message), asked, not_before, due: Some(due), failures: failures.saturating_add(1) }
            }
        };
        polls.hear(forge, heard.clone());
        heard.answer
    }

    async fn request(&self, forge: &Forge) -> Result<Vec<Params>, Refusal> {
        let read = if forge.is_for_pull_requests { Request::pull_requests } else { Request::repositories };
        let request = read(&forge.generator())?.go_templates(self.set.spec.go_template);
        let (namespace, settings) = (self.set.object.namespace(), &self.around.sets);
        let mut authorities = match settings.forge_authorities.as_str() {
            "" => String::new(),
            // It is Argo CD's path, which our Pod need not have. The host's certificate is then refused.
            file => tokio::fs::read_to_string(file).await.unwrap_or_default(),
        };
        if let Some((name, key)) = request.ca_ref() {
            match self.object(config_maps(), namespace, name).await?.text(&["data", key]) {
                "" => return Err(format!("the ConfigMap {name} has no certificates under the key {key}").into()),
                certificates => authorities.extend(["\n", certificates]),
            }
        }
        if let Some(name) = request.app_secret() {
            let secret = self.object(secrets(), &self.around.settings.namespace, name).await?;
            return Ok(request.run_as_app(&credentials::github_app(&secret, self.set)?, authorities).await?);
        }
        let api = request.api_url();
        let is_named = |apis: &[String]| apis.iter().any(|it| it.trim_end_matches('/') == api.trim_end_matches('/'));
        let token = match request.token_ref() {
            Some((name, _)) if request.has_own_api() && !self.vouched.is_none_or(is_named) => {
                return Err(format!(
                    "it would send the Secret {name} to {api}, which the stored set does not name: if you trust that \
                     server, pass --allow-forge {api}"
                )
                .into());
            }
            Some((name, key)) => credentials::token(&self.object(secrets(), namespace, name).await?, key, settings)?,
            None => String::new(),
        };
        Ok(request.run(Access { token, authorities }).await?)
    }

    async fn object(&self, resource: Resource, namespace: &str, name: &str) -> Result<Object, String> {
        let what = format!("the {} {namespace}/{name}", resource.kind.kind);
        let found = self.api.get(&resource, namespace, name).await;
        found.map_err(|error| format!("{what} cannot be read: {error}"))?.ok_or(format!("{what} does not exist"))
    }
}
