//! Why no plugin rendered an app.

use std::path::PathBuf;

use tonic::{Code, Status};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "this app is rendered by a plugin, and plugins run only in the controller's sidecars; \
         look at it in the controller's web UI instead"
    )]
    NoSidecars,
    #[error("cannot list the plugins in {}: {cause}", folder.display())]
    Folder { folder: PathBuf, cause: String },
    #[error(
        "there is no plugin named {name:?}{}; its sidecar may still be starting. \
         A plugin with a version is named NAME-VERSION",
        others(known)
    )]
    Unknown { name: String, known: Vec<String> },
    #[error(
        "the plugin {plugin} does not answer ({cause}); check its sidecar, \
         or restart the controller's Pod if the plugin is gone for good"
    )]
    Down { plugin: String, cause: String },
    #[error("the plugin {0} does not claim this folder; check the path, and spec.discover in its plugin.yaml")]
    Declined(String),
    #[error("no plugin claims this folder{}; name one in plugin.name, or check that its sidecar runs", others(.0))]
    Unclaimed(Vec<String>),
    #[error(
        "a plugin last rendered this app, and none claims it now{}; its sidecar may still be starting. \
         If the app needs no plugin any more, remove sourceType and sourceTypes from its status", others(.0)
    )]
    Abandoned(Vec<String>),
    #[error(
        "the plugin {0} sets provideGitCreds, which is not supported; \
         remove that from its plugin.yaml, and mount the credentials that it needs in its sidecar"
    )]
    GitCredentials(String),
    /// `stderr` is the plugin's own, and may quote a Secret. It is for the caller to make that fit to show.
    #[error("the plugin {plugin} failed: {summary}")]
    Failed { plugin: String, summary: String, stderr: Stderr },
}

#[derive(Clone, PartialEq, Eq)]
pub struct Stderr(pub String);

impl std::fmt::Debug for Stderr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

fn others(plugins: &[String]) -> String {
    if plugins.is_empty() { String::new() } else { format!(" (the plugins are {})", plugins.join(", ")) }
}

impl Error {
    pub(super) fn from_status(plugin: &str, status: &Status) -> Self {
        let (plugin, message) = (plugin.to_owned(), status.message());
        // Only a status that was made on this side, from a broken connection, has a source.
        if std::error::Error::source(status).is_some() || status.code() == Code::Unavailable {
            return Self::Down { plugin, cause: "the connection broke".to_owned() };
        }
        let (summary, stderr) = match status.code() {
            // Argo CD's sidecar has this one code, and one text: the command line, how it ended, and its stderr.
            Code::Unknown => match message.split_once("` failed ") {
                Some((_, rest)) => {
                    let (end, stderr) = rest.split_once(": ").unwrap_or((rest, ""));
                    (format!("its command ended with {}", end.lines().next().unwrap_or_default()), stderr)
                }
                None => ("its sidecar reports an error".to_owned(), message),
            },
            _ => {
                let (summary, stderr) = message.split_once('\n').unwrap_or((message, ""));
                (summary.to_owned(), stderr)
            }
        };
        Self::Failed { plugin, summary, stderr: Stderr(stderr.to_owned()) }
    }
}
