//! Pull requests and repositories, from the APIs of GitHub and GitLab.
//!
//! A [`Request`] is an ApplicationSet's `pullRequest` or `scmProvider` generator. Its answer is whole or it is an
//! error, because the app of whatever is absent from it gets deleted.

mod app;
mod client;
mod error;
mod fields;
mod forge;
mod limits;
mod pulls;
mod repositories;

use serde_json::{Map, Value};
use wharf_source::GitHubApp;

use client::Client;
pub use error::Error;
use fields::Fields;
use forge::Site;
use pulls::Pulls;
use repositories::Repositories;

/// What one app is made from.
pub type Parameters = Map<String, Value>;

/// A generator's `values`, `template` and `requeueAfterSeconds` are left to the caller.
pub struct Request {
    site: Site,
    question: Question,
    has_go_templates: bool,
}

enum Question {
    Pulls(Pulls),
    Repositories(Repositories),
}

/// What a request's references stand for, each empty if there is none. Not `Debug`, so that it cannot be logged.
#[derive(Clone, Default)]
pub struct Access {
    pub token: String,
    /// PEM certificates to trust beside the system's.
    pub authorities: String,
}

impl Request {
    /// From the JSON under `pullRequest`.
    pub fn pull_requests(generator: &Value) -> Result<Self, Error> {
        Self::read(Fields::of("pullRequest", generator)?, |site, generator, provider| {
            Pulls::read(site.forge, generator, provider).map(Question::Pulls)
        })
    }

    /// From the JSON under `scmProvider`.
    pub fn repositories(generator: &Value) -> Result<Self, Error> {
        Self::read(Fields::of("scmProvider", generator)?, |site, generator, provider| {
            Repositories::read(site.forge, generator, provider).map(Question::Repositories)
        })
    }

    fn read(
        mut generator: Fields,
        question: fn(&Site, &mut Fields, &mut Fields) -> Result<Question, Error>,
    ) -> Result<Self, Error> {
        let (site, mut provider) = Site::read(&mut generator)?;
        let question = question(&site, &mut generator, &mut provider)?;
        generator.skip(&["values", "template", "requeueAfterSeconds"]);
        provider.finish()?;
        generator.finish()?;
        Ok(Self { site, question, has_go_templates: false })
    }

    /// Under Go templates a pull request also gives `labels`, a list. Nothing else differs.
    #[must_use]
    pub fn go_templates(self, has_go_templates: bool) -> Self {
        Self { has_go_templates, ..self }
    }

    /// Where the token goes: `api` as it is written, or the public forge's address.
    pub fn api_url(&self) -> &str {
        self.site.api()
    }

    /// Whether the generator has an `api`. Only then does Argo CD hold it against its list of allowed providers.
    pub fn has_own_api(&self) -> bool {
        !self.site.api.is_empty()
    }

    /// The name of a Secret in the set's namespace, and a key.
    pub fn token_ref(&self) -> Option<(&str, &str)> {
        self.site.token_ref.as_ref().map(|(name, key)| (name.as_str(), key.as_str()))
    }

    /// The name of a ConfigMap in the set's namespace, and a key.
    pub fn ca_ref(&self) -> Option<(&str, &str)> {
        self.site.ca_ref.as_ref().map(|(name, key)| (name.as_str(), key.as_str()))
    }

    /// `appSecretName`: a `repo-creds` Secret in the controller's namespace. Such a request needs [`Self::run_as_app`].
    pub fn app_secret(&self) -> Option<&str> {
        Some(self.site.app_secret.as_str()).filter(|name| !name.is_empty())
    }

    /// Argo CD's parameters, without `values`. All are strings but `repository_id`, a number, and the `labels` of
    /// [`Self::go_templates`].
    pub async fn run(&self, access: Access) -> Result<Vec<Parameters>, Error> {
        if let Some(name) = self.app_secret() {
            return Err(Error::new(format!("appSecretName: no GitHub App was found in the Secret {name}")));
        }
        // Without its token a forge would answer with what is public, and no more.
        if let Some((name, key)) = self.token_ref().filter(|_| access.token.trim().is_empty()) {
            return Err(Error::new(format!(
                "tokenRef: the key {key} of the Secret {name} is empty; put the token there"
            )));
        }
        self.ask(&Client::new(&self.site, self.api_url(), access)?).await
    }

    /// As [`Self::run`], with a token of the app that [`Self::app_secret`] names.
    pub async fn run_as_app(&self, app: &GitHubApp, authorities: String) -> Result<Vec<Parameters>, Error> {
        let owner = match &self.question {
            Question::Pulls(pulls) => format!("{}/installation", pulls.repository),
            Question::Repositories(repositories) => format!("{}/installation", repositories.owner),
        };
        self.ask(&app::sign_in(&self.site, app, &owner, authorities).await?).await
    }

    async fn ask(&self, client: &Client) -> Result<Vec<Parameters>, Error> {
        match &self.question {
            Question::Pulls(pulls) => pulls.list(client, self.has_go_templates).await,
            Question::Repositories(repositories) => repositories.list(client).await,
        }
    }
}

/// The first characters of a commit's ID.
fn short(sha: &str, length: usize) -> String {
    sha.chars().take(length).collect()
}
