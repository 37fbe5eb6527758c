//! The few fields of a delivery that matter, for all providers. The rest is skipped without being stored.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::provider::Provider;
use super::push::Push;

/// Of each list in a delivery. Polling finds the refs beyond that.
const MOST_ITEMS: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    #[serde(rename = "ref")]
    git_ref: Option<String>,
    repository: Option<Repository>,
    project: Option<Repository>,
    changes: Few<Change>,
    push: Changes,
    resource: Resource,
    commits: Few<Commit>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Commit {
    added: Few<String>,
    modified: Few<String>,
    removed: Few<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repository {
    html_url: Option<String>,
    web_url: Option<String>,
    #[serde(rename = "remoteUrl")]
    remote_url: Option<String>,
    ssh_url: Option<String>,
    git_ssh_url: Option<String>,
    #[serde(alias = "defaultBranch")]
    default_branch: Option<String>,
    links: Links,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Links {
    html: Link,
    clone: Few<Link>,
}

#[derive(Default, Deserialize)]
struct Link {
    href: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Changes {
    changes: Few<Change>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    repository: Option<Repository>,
    ref_updates: Few<Named>,
}

#[derive(Deserialize)]
struct Change {
    #[serde(rename = "ref")]
    git_ref: Option<Ref>,
    new: Option<Named>,
    old: Option<Named>,
}

/// A ref's name, or an object that has it as `id`. An untagged enum would first store whatever it is given.
struct Ref(Option<String>);

impl<'de> Deserialize<'de> for Ref {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(None))
    }
}

impl<'de> Visitor<'de> for Ref {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a ref")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(Self(Some(name.to_owned())))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self, A::Error> {
        Named::deserialize(MapAccessDeserializer::new(map)).map(|named| Self(named.id))
    }
}

#[derive(Deserialize)]
struct Named {
    id: Option<String>,
    name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// From GitHub, which names a repository, or GitLab, which names a project.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PullRequest {
    repository: Names,
    project: Names,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    id: Option<u64>,
    full_name: Option<String>,
    path_with_namespace: Option<String>,
}

impl PullRequest {
    pub fn push(self) -> Option<Push> {
        let Self { repository, project } = self;
        let names = [repository.full_name, project.path_with_namespace, project.id.map(|id| id.to_string())];
        Push::of_pull_request(names.into_iter().flatten())
    }
}

impl Payload {
    pub fn push(self, provider: Provider) -> Option<Push> {
        let Payload { git_ref, repository, project, changes, push, resource, commits } = self;
        let (repository, refs): (_, Vec<Option<String>>) = match provider {
            Provider::Gogs | Provider::GitHub => (repository, vec![git_ref]),
            Provider::GitLab => (project, changes.0.into_iter().map(Change::full_name).chain([git_ref]).collect()),
            Provider::BitbucketCloud => (repository, push.changes.0.into_iter().map(Change::full_name).collect()),
            Provider::BitbucketServer => (repository, changes.0.into_iter().map(Change::full_name).collect()),
            Provider::AzureDevOps => {
                (resource.repository, resource.ref_updates.0.into_iter().map(|to| to.name).collect())
            }
        };
        repository.and_then(|repository| {
            let Repository { html_url, web_url, remote_url, ssh_url, git_ssh_url, default_branch, links } = repository;
            let linked = links.clone.0.into_iter().chain([links.html]).map(|link| link.href);
            let urls = [html_url, web_url, remote_url, ssh_url, git_ssh_url].into_iter().chain(linked);
            let files = commits.0.into_iter().flat_map(|it| [it.added.0, it.modified.0, it.removed.0]).flatten();
            Some(Push::new(urls.flatten(), refs.into_iter().flatten(), default_branch)?.changing(files))
        })
    }
}

impl Change {
    fn full_name(self) -> Option<String> {
        if let Some(Ref(name)) = self.git_ref {
            return name;
        }
        let Named { name, kind, .. } = self.new.or(self.old)?;
        Some(format!("refs/{}/{}", if kind?.ends_with("tag") { "tags" } else { "heads" }, name?))
    }
}

/// The start of a list, however long that is.
struct Few<T>(Vec<T>);

impl<T> Default for Few<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Few<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Few<T> {
    type Value = Few<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E>(self) -> Result<Few<T>, E> {
        Ok(Few::default())
    }

    /// GitLab's other system events have a map by the same name.
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Few<T>, A::Error> {
        IgnoredAny.visit_map(map).map(|_| Few::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Few<T>, A::Error> {
        let mut items = Vec::new();
        while items.len() < MOST_ITEMS {
            let Some(item) = list.next_element()? else { return Ok(Few(items)) };
            items.push(item);
        }
        IgnoredAny.visit_seq(list).map(|_| Few(items))
    }
}
