//! What can go wrong, in the words that a user reads in an app's condition.

use std::fmt;

use wharf_manifest::yaml::MAX_OBJECTS;

/// A condition lives in an object of limited size, and nobody reads past the first screen.
const MAX_PROBLEMS_SHOWN: usize = 20;
const MAX_PROBLEM_CHARS: usize = 600;

/// No variant holds credentials: each `url` has been through [`display_url`](crate::display_url).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot use the repository {url:?}: {reason}")]
    Url { url: String, reason: &'static str },
    #[error("the app's project does not permit the repository {url}; add it to the project's sourceRepos")]
    Forbidden { url: String },
    #[error("cannot read the repository {url}: {detail}")]
    Fetch { url: String, detail: String },
    #[error("the commit {revision} of {url} {detail}")]
    Signature { url: String, revision: String, detail: String },
    #[error("the repository {url} has no branch, tag or commit {revision:?}{hint}")]
    Revision { url: String, revision: String, hint: &'static str },
    #[error("the {name} pattern {pattern:?} is not a valid glob: {detail}")]
    Glob { name: &'static str, pattern: String, detail: String },
    #[error("the release name {0:?} is not valid; use lower-case letters, digits, - and .")]
    ReleaseName(String),
    /// Every bad file and path that was found, never none.
    #[error("{}", list(.0))]
    Files(Vec<Problem>),
    #[error("{command} failed: {detail}")]
    Program { command: &'static str, detail: String },
    #[error("{0} is not installed; {cure}, and put it in a folder on wharf's PATH", cure = where_to_get(.0))]
    MissingProgram(&'static str),
    #[error("{command} was stopped after {seconds} seconds")]
    Timeout { command: &'static str, seconds: u64 },
    #[error("{what} is larger than the limit of {mib} MiB; split it up")]
    TooLarge { what: String, mib: u64 },
    #[error("this declares more than the limit of {MAX_OBJECTS} objects for one app; split it into several apps")]
    TooManyObjects,
    #[error("{0}")]
    Plugin(String),
    #[error("cannot use the cache folder: {0}")]
    Cache(String),
    #[error("the render was interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn cache(error: std::io::Error) -> Self {
        Self::Cache(error.to_string())
    }
}

fn where_to_get(program: &str) -> &'static str {
    match program {
        "helm" => "get it from https://helm.sh/docs/intro/install",
        "kustomize" => "get it from https://github.com/kubernetes-sigs/kustomize/releases",
        "sops" => "get it from https://github.com/getsops/sops/releases",
        _ => "get it from your system's package manager",
    }
}

/// Something wrong at one place in a repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// From the repository's root.
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

impl Problem {
    /// Ends the last problem of a file in which no object was found.
    pub const LEAVE_OUT: &str = " (if the file is no manifest, leave it out with directory.exclude)";

    /// Stands for the file where the fault is in a Kustomization's variables.
    pub const IN_SPEC: &str = "spec.postBuild";

    pub(crate) fn new(file: &str, message: impl Into<String>) -> Self {
        Self { file: if file.is_empty() { "." } else { file }.to_owned(), line: None, message: message.into() }
    }

    pub(crate) fn in_yaml(file: &str, error: wharf_manifest::yaml::Error) -> Self {
        Self { line: Some(error.line), ..Self::new(file, error.message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Files(vec![problem])
    }
}

/// When not all fit, each file's first problem goes before any file's second.
fn list(problems: &[Problem]) -> String {
    let repeats_file = |at: usize| at > 0 && problems[at - 1].file == problems[at].file;
    let mut shown: Vec<usize> = (0..problems.len()).collect();
    shown.sort_by_key(|at| repeats_file(*at));
    shown.truncate(MAX_PROBLEMS_SHOWN);
    shown.sort_unstable();
    let mut lines: Vec<_> = shown.iter().map(|at| shorten(&problems[*at].to_string(), MAX_PROBLEM_CHARS)).collect();
    if problems.len() > shown.len() {
        lines.push(format!("and {} more", problems.len() - shown.len()));
    }
    lines.join("\n")
}

/// Cuts out the middle, as a chain of errors opens with the place and closes with the cause.
pub(crate) fn shorten(text: &str, max_chars: usize) -> String {
    let count = text.chars().count();
    if count <= max_chars {
        return text.to_owned();
    }
    let half = max_chars / 2;
    text.chars().take(half).chain(" ... ".chars()).chain(text.chars().skip(count - half)).collect()
}
