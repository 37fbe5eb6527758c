//! What the generators need to know of the world.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::generators::{Cluster, Selection};
use crate::params::Params;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// The cluster Secrets.
    Clusters,
    Git(Git),
    Forge(Forge),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Git {
    pub url: String,
    pub revision: String,
    pub selection: Selection,
    /// How often to ask again, if the generator says; never if zero.
    pub interval: Option<Duration>,
}

/// For a Git host's API.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Forge {
    /// Otherwise it is for repositories.
    pub is_for_pull_requests: bool,
    /// The generator, as JSON.
    pub(crate) text: String,
    /// How often to ask again; never if zero.
    pub interval: Duration,
}

/// Each is whole.
#[derive(Clone)]
pub enum Answer {
    Clusters(Arc<[Cluster]>),
    /// With the content of those that are files.
    Paths(Vec<(String, Vec<u8>)>),
    Params(Arc<[Params]>),
}

pub type Answers = BTreeMap<Question, Answer>;

/// What a webhook can bring news of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    Git {
        url: String,
        revision: String,
    },
    /// Those of a repository, by its path in lower case or by GitLab's number for it.
    PullRequests(String),
}

impl Git {
    pub fn feed(&self) -> Feed {
        Feed::Git { url: self.url.clone(), revision: self.revision.clone() }
    }
}

impl Forge {
    pub fn generator(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    pub fn feed(&self) -> Option<Feed> {
        self.is_for_pull_requests.then(|| Feed::of_pull_requests(&self.generator()))?
    }
}

impl Feed {
    pub(crate) fn of_pull_requests(generator: &Value) -> Option<Self> {
        let github = generator["github"]["owner"].as_str().zip(generator["github"]["repo"].as_str());
        let gitlab = || generator["gitlab"]["project"].as_str().map(str::to_owned);
        let name = github.map(|(owner, repository)| format!("{owner}/{repository}")).or_else(gitlab)?;
        Some(Self::PullRequests(name.to_lowercase()))
    }

    /// Whether it has parameters in it, so that only generating tells what it stands for.
    pub fn is_templated(&self) -> bool {
        match self {
            Self::Git { url, revision } => url.contains("{{") || revision.contains("{{"),
            Self::PullRequests(name) => name.contains("{{"),
        }
    }
}
