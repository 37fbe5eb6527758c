//! A repository that a test commits to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{GitServer, Traffic, git};
use crate::process::output_of;

/// What a commit does to one file.
#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Vec<u8>),
    /// Written as YAML, a document for each.
    Objects(Vec<Value>),
    Removed,
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Bytes(text.into())
    }
}

/// An array becomes several documents.
impl From<Value> for Content {
    fn from(value: Value) -> Self {
        Self::Objects(if let Value::Array(objects) = value { objects } else { vec![value] })
    }
}

impl From<&Value> for Content {
    fn from(value: &Value) -> Self {
        value.clone().into()
    }
}

/// The server reads straight from this work tree's repository, so a commit needs no push.
#[derive(Clone)]
pub struct Repo {
    server: GitServer,
    name: String,
    folder: PathBuf,
}

impl Repo {
    pub(super) fn init(server: GitServer, name: &str, folder: PathBuf) -> Result<Self> {
        fs::create_dir(&folder).with_context(|| format!("cannot make the repository {name}"))?;
        let repo = Self { server, name: name.to_owned(), folder };
        repo.git(&["init", "--quiet", "--initial-branch=main"])?;
        // Stored in the repository, so that the demo's user can commit on a machine where git was never set up.
        repo.git(&["config", "user.name", "Testbed"])?;
        repo.git(&["config", "user.email", "testbed@example.com"])?;
        Ok(repo)
    }

    pub fn url(&self) -> String {
        self.server.url(&self.name)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn traffic(&self) -> Traffic {
        self.server.traffic(&self.name)
    }

    /// The SHA of the commit that is checked out.
    pub fn head(&self) -> Result<String> {
        self.git(&["rev-parse", "HEAD"])
    }

    /// Changes the files, commits the whole work tree even if nothing differs, and gives the new SHA.
    pub fn commit(&self, files: impl IntoIterator<Item = (impl AsRef<Path>, impl Into<Content>)>) -> Result<String> {
        for (name, content) in files {
            let name = name.as_ref();
            change(&self.folder.join(name), content.into())
                .with_context(|| format!("cannot change {}", name.display()))?;
        }
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Change the desired state"])?;
        self.head()
    }

    /// Runs git in the work tree and gives its trimmed output.
    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        Ok(output_of(git().current_dir(&self.folder).args(arguments))?.trim().to_owned())
    }
}

fn change(path: &Path, content: Content) -> Result<()> {
    let bytes = match content {
        Content::Removed => return Ok(fs::remove_file(path)?),
        Content::Bytes(bytes) => bytes,
        Content::Objects(objects) => {
            objects.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?.join("---\n").into()
        }
    };
    path.parent().map(fs::create_dir_all).transpose()?;
    Ok(fs::write(path, bytes)?)
}
