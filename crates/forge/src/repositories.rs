//! The `scmProvider` generator.

use regex_lite::Regex;
use serde_json::Value;

use crate::client::{Client, Row, names};
use crate::fields::Fields;
use crate::forge::{Forge, escape, escape_for_gitlab};
use crate::{Error, Parameters, short};

const GITHUB: [&str; 8] =
    ["/id", "/owner/login", "/name", "/default_branch", "/ssh_url", "/clone_url", "/topics", "/topics"];
/// Before GitLab 14.5, topics were called tags.
const GITLAB: [&str; 8] = [
    "/id",
    "/namespace/full_path",
    "/path",
    "/default_branch",
    "/ssh_url_to_repo",
    "/http_url_to_repo",
    "/topics",
    "/tag_list",
];
const MAX_RESULTS: usize = 50_000;

pub(crate) struct Repositories {
    /// The organisation's or group's path in the API.
    pub owner: String,
    /// What follows that path.
    list: String,
    all_branches: bool,
    over_https: bool,
    /// As in Argo CD, a branch must pass one of these, and also one of the next.
    repository_filters: Vec<Filter>,
    branch_filters: Vec<Filter>,
}

struct Filter {
    is_for_branches: bool,
    name: Option<Regex>,
    label: Option<Regex>,
    branch: Option<Regex>,
    /// With whether each must exist.
    paths: Vec<(String, bool)>,
}

struct Repository<'a> {
    id: u64,
    owner: &'a str,
    name: &'a str,
    /// Empty if GitLab has no commit.
    default_branch: &'a str,
    url: &'a str,
    labels: Vec<&'a str>,
}

/// Asks about one repository.
struct Visit<'a> {
    client: &'a Client,
    path: String,
    met_404: bool,
}

impl Repositories {
    pub fn read(forge: Forge, generator: &mut Fields, provider: &mut Fields) -> Result<Self, Error> {
        let (owner, list) = match forge {
            Forge::GitHub => (format!("orgs/{}", escape(&provider.required("organization")?)), "repos".to_owned()),
            Forge::GitLab => {
                let subgroups = provider.flag("includeSubgroups", false)?;
                let (shared, topic) = (provider.flag("includeSharedProjects", true)?, provider.text("topic")?);
                let topic = if topic.is_empty() { topic } else { format!("&topic={}", escape(&topic)) };
                let list = format!("projects?include_subgroups={subgroups}&with_shared={shared}{topic}");
                (format!("groups/{}", escape_for_gitlab(&provider.required("group")?)), list)
            }
        };
        let filters = generator.maps("filters", Filter::read)?.into_iter();
        let (branch_filters, mut repository_filters): (Vec<_>, Vec<_>) = filters.partition(|it| it.is_for_branches);
        repository_filters.retain(|it| it.name.is_some() || it.label.is_some());
        let over_https = generator.one_of("cloneProtocol", &["ssh", "https"])? == "https";
        let all_branches = provider.flag("allBranches", false)?;
        Ok(Self { owner, list, all_branches, over_https, repository_filters, branch_filters })
    }

    pub async fn list(&self, client: &Client) -> Result<Vec<Parameters>, Error> {
        let path = format!("{}/{}", self.owner, self.list);
        let pointers = if client.forge == Forge::GitHub { GITHUB } else { GITLAB };
        let (mut results, mut doubted) = (Vec::new(), Vec::new());
        for row in &client.list(&path, pointers).await? {
            let repository = Repository::of(row, self.over_https).ok_or_else(|| client.odd(&path))?;
            let may_pass = |filters: &[Filter]| filters.is_empty() || filters.iter().any(|it| it.admits(&repository));
            if !may_pass(&self.repository_filters) || !may_pass(&self.branch_filters) {
                continue;
            }
            let mut visit = Visit::new(client, &repository);
            for (branch, sha) in visit.branches(repository.default_branch, self.all_branches).await? {
                if self.wants(&mut visit, &repository, &branch).await? {
                    results.push(repository.parameters(&branch, &sha));
                }
            }
            if results.len() > MAX_RESULTS {
                return Err(client.failure(&path, &format!("has more than {MAX_RESULTS} branches; add filters")));
            }
            doubted.extend(visit.met_404.then_some((repository.id, visit.path)));
        }
        // A 404 means "no such branch or file" only from a repository that the token can still see.
        if !doubted.is_empty() {
            let visible = client.list(&path, ["/id"]).await?;
            if let Some((_, path)) = doubted.iter().find(|(id, _)| !visible.iter().any(|[it]| it == id)) {
                return Err(client.not_found(path));
            }
        }
        Ok(results)
    }

    async fn wants(&self, visit: &mut Visit<'_>, repository: &Repository<'_>, branch: &str) -> Result<bool, Error> {
        'filters: for filter in &self.branch_filters {
            if !filter.admits(repository) || filter.branch.as_ref().is_some_and(|it| !it.is_match(branch)) {
                continue;
            }
            for (path, must_exist) in &filter.paths {
                if visit.has(branch, path).await? != *must_exist {
                    continue 'filters;
                }
            }
            return Ok(true);
        }
        Ok(self.branch_filters.is_empty())
    }
}

impl Filter {
    fn read(fields: &mut Fields) -> Result<Self, Error> {
        let is_for_branches = ["pathsExist", "pathsDoNotExist", "branchMatch"].iter().any(|key| fields.has(key));
        let mut paths = Vec::new();
        for (key, must_exist) in [("pathsExist", true), ("pathsDoNotExist", false)] {
            for path in fields.texts(key)? {
                if path.split('/').any(|part| part == "..") {
                    return Err(fields.wrong(key, "has a path with .. in it; start at the repository's root"));
                }
                paths.push((path.trim_matches('/').to_owned(), must_exist));
            }
        }
        let (name, label) = (fields.pattern("repositoryMatch")?, fields.pattern("labelMatch")?);
        Ok(Self { is_for_branches, name, label, branch: fields.pattern("branchMatch")?, paths })
    }

    fn admits(&self, repository: &Repository) -> bool {
        self.name.as_ref().is_none_or(|it| it.is_match(repository.name))
            && self.label.as_ref().is_none_or(|it| repository.labels.iter().any(|label| it.is_match(label)))
    }
}

impl<'a> Repository<'a> {
    fn of([id, owner, name, default_branch, ssh, https, topics, tags]: &'a Row<8>, over_https: bool) -> Option<Self> {
        Some(Self {
            id: id.as_u64()?,
            owner: owner.as_str()?,
            name: name.as_str()?,
            default_branch: default_branch.as_str().unwrap_or_default(),
            url: if over_https { https } else { ssh }.as_str()?,
            labels: Some(names(topics)).filter(|it| !it.is_empty()).unwrap_or_else(|| names(tags)),
        })
    }

    fn parameters(&self, branch: &str, sha: &str) -> Parameters {
        let texts = [
            ("organization", self.owner.to_owned()),
            ("repository", self.name.to_owned()),
            ("url", self.url.to_owned()),
            ("branch", branch.to_owned()),
            ("branchNormalized", wharf_template::normalize(branch)),
            ("sha", sha.to_owned()),
            ("short_sha", short(sha, 8)),
            ("short_sha_7", short(sha, 7)),
            ("labels", self.labels.join(",")),
        ];
        let id = ("repository_id".to_owned(), Value::from(self.id));
        texts.into_iter().map(|(key, text)| (key.to_owned(), text.into())).chain([id]).collect()
    }
}

impl<'a> Visit<'a> {
    fn new(client: &'a Client, repository: &Repository) -> Self {
        let path = match client.forge {
            Forge::GitHub => format!("repos/{}/{}", escape(repository.owner), escape(repository.name)),
            Forge::GitLab => format!("projects/{}", repository.id),
        };
        Self { client, path, met_404: false }
    }

    /// Each with its commit.
    async fn branches(&mut self, default: &str, wants_all: bool) -> Result<Vec<(String, String)>, Error> {
        let (list, commit, default) = match self.client.forge {
            Forge::GitHub => ("branches", "/commit/sha", escape(default)),
            Forge::GitLab => ("repository/branches", "/commit/id", escape_for_gitlab(default)),
        };
        let path = format!("{}/{list}", self.path);
        let rows = if wants_all {
            let rows = self.client.list(&path, ["/name", commit]).await;
            let is_missing = rows.as_ref().is_err_and(|error| error.is_not_found);
            self.met_404 |= is_missing;
            if is_missing { Vec::new() } else { rows? }
        } else if default.is_empty() {
            Vec::new()
        } else {
            let found = self.get(&format!("{list}/{default}")).await?;
            found.iter().map(|it| ["/name", commit].map(|at| it.pointer(at).cloned().unwrap_or_default())).collect()
        };
        let branch = |[name, sha]: &Row<2>| Some((name.as_str()?.to_owned(), sha.as_str()?.to_owned()));
        rows.iter().map(branch).collect::<Option<_>>().ok_or_else(|| self.client.odd(&path))
    }

    async fn has(&mut self, branch: &str, path: &str) -> Result<bool, Error> {
        let branch = escape(branch);
        if self.client.forge == Forge::GitHub {
            let path = escape(path).replace("%2F", "/");
            return Ok(self.get(&format!("contents/{path}?ref={branch}")).await?.is_some());
        }
        let file = format!("repository/files/{}?ref={branch}", escape_for_gitlab(path));
        if !path.is_empty() && self.get(&file).await?.is_some() {
            return Ok(true);
        }
        // An older GitLab lists a missing folder as empty, and Git has no empty folders.
        let folder = self.get(&format!("repository/tree?path={}&ref={branch}&per_page=1", escape(path))).await?;
        Ok(folder.is_some_and(|it| it.get(0).is_some()))
    }

    async fn get(&mut self, path: &str) -> Result<Option<Value>, Error> {
        let found = self.client.get(&format!("{}/{path}", self.path)).await?;
        self.met_404 |= found.is_none();
        Ok(found)
    }
}
