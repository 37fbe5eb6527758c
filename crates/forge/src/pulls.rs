//! The `pullRequest` generator.

use regex_lite::Regex;
use serde_json::Value;

use crate::client::{Client, Row, names};
use crate::fields::Fields;
use crate::forge::{Forge, escape, escape_for_gitlab};
use crate::{Error, Parameters, short};

const GITHUB: [&str; 7] = ["/number", "/title", "/head/ref", "/base/ref", "/head/sha", "/user/login", "/labels"];
const GITLAB: [&str; 7] = ["/iid", "/title", "/source_branch", "/target_branch", "/sha", "/author/username", "/labels"];

pub(crate) struct Pulls {
    /// Its path in the API.
    pub repository: String,
    /// What follows that path.
    list: String,
    /// Those that the forge does not filter by.
    labels: Vec<String>,
    /// One must match, if there are any.
    filters: Vec<Filter>,
    may_be_missing: bool,
}

struct Filter {
    branch: Option<Regex>,
    target: Option<Regex>,
    title: Option<Regex>,
}

struct Pull<'a> {
    number: u64,
    title: &'a str,
    branch: &'a str,
    target: &'a str,
    sha: &'a str,
    author: &'a str,
    labels: Vec<&'a str>,
}

impl Pulls {
    pub fn read(forge: Forge, generator: &mut Fields, provider: &mut Fields) -> Result<Self, Error> {
        let mut labels = provider.texts("labels")?;
        let (repository, list) = match forge {
            Forge::GitHub => {
                let (owner, name) = (provider.required("owner")?, provider.required("repo")?);
                (format!("repos/{}/{}", escape(&owner), escape(&name)), "pulls".to_owned())
            }
            Forge::GitLab => {
                let state = provider.one_of("pullRequestState", &["opened", "closed", "merged", "locked", "all"])?;
                let query = [("labels", std::mem::take(&mut labels).join(",")), ("state", state)];
                let query: Vec<_> = query
                    .iter()
                    .filter(|it| !it.1.is_empty())
                    .map(|(key, it)| format!("{key}={}", escape(it)))
                    .collect();
                let list = format!("merge_requests?{}", query.join("&")).trim_end_matches('?').to_owned();
                (format!("projects/{}", escape_for_gitlab(&provider.required("project")?)), list)
            }
        };
        let filters = generator.maps("filters", |filter| {
            Ok(Filter {
                branch: filter.pattern("branchMatch")?,
                target: filter.pattern("targetBranchMatch")?,
                title: filter.pattern("titleMatch")?,
            })
        })?;
        let may_be_missing = generator.flag("continueOnRepoNotFoundError", false)?;
        Ok(Self { repository, list, labels, filters, may_be_missing })
    }

    pub async fn list(&self, client: &Client, with_labels: bool) -> Result<Vec<Parameters>, Error> {
        let path = format!("{}/{}", self.repository, self.list);
        let rows = match client.list(&path, if client.forge == Forge::GitHub { GITHUB } else { GITLAB }).await {
            Err(error) if error.is_not_found && self.may_be_missing => Vec::new(),
            rows => rows?,
        };
        let pulls: Vec<_> = rows.iter().map(Pull::of).collect::<Option<_>>().ok_or_else(|| client.odd(&path))?;
        Ok(pulls.iter().filter(|pull| self.wants(pull)).map(|pull| pull.parameters(with_labels)).collect())
    }

    fn wants(&self, pull: &Pull) -> bool {
        let passes = |filter: &Filter| {
            [(&filter.branch, pull.branch), (&filter.target, pull.target), (&filter.title, pull.title)]
                .iter()
                .all(|(pattern, text)| pattern.as_ref().is_none_or(|it| it.is_match(text)))
        };
        self.labels.iter().all(|label| pull.labels.contains(&label.as_str()))
            && (self.filters.is_empty() || self.filters.iter().any(passes))
    }
}

impl<'a> Pull<'a> {
    fn of([number, title, branch, target, sha, author, labels]: &'a Row<7>) -> Option<Self> {
        Some(Self {
            number: number.as_u64()?,
            title: title.as_str()?,
            branch: branch.as_str()?,
            target: target.as_str()?,
            // A merge request may have no commit yet, and an author's account may be gone.
            sha: sha.as_str().unwrap_or_default(),
            author: author.as_str().unwrap_or_default(),
            labels: names(labels),
        })
    }

    fn parameters(&self, with_labels: bool) -> Parameters {
        let texts = [
            ("number", self.number.to_string()),
            ("title", self.title.to_owned()),
            ("branch", self.branch.to_owned()),
            ("branch_slug", slug(self.branch)),
            ("target_branch", self.target.to_owned()),
            ("target_branch_slug", slug(self.target)),
            ("head_sha", self.sha.to_owned()),
            ("head_short_sha", short(self.sha, 8)),
            ("head_short_sha_7", short(self.sha, 7)),
            ("author", self.author.to_owned()),
        ];
        let labels = with_labels.then(|| ("labels".to_owned(), Value::from(self.labels.clone())));
        texts.into_iter().map(|(key, text)| (key.to_owned(), text.into())).chain(labels).collect()
    }
}

/// Leaves 13 characters of a DNS label for the rest of an app's name.
fn slug(branch: &str) -> String {
    wharf_template::slugify(branch, 50, true)
}
