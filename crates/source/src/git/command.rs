//! How git is run for a repository, and how its failures are told.

use std::path::Path;

use crate::Error;
use crate::child::Child;
use crate::error::shorten;
use crate::url::Remote;

/// Answers from the environment, which unlike a command line is hidden from other users.
const CREDENTIAL_HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$WHARF_GIT_USERNAME" "$WHARF_GIT_PASSWORD"; }; f"#;

const SETTINGS: [(&str, &str); 5] = [
    ("core.protectHFS", "true"),
    ("fetch.unpackLimit", "1"),
    ("fetch.recurseSubmodules", "false"),
    // Git would do its housekeeping in a process that outlives the deadline.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

/// `name` is `git` and a subcommand. Its repository is in `home`, so git never looks for one further up.
pub(super) fn git(name: &'static str, remote: &Remote, home: &Path) -> Child {
    let mut child = Child::new(name, home).env("GIT_DIR", home.join("git"));
    let mut settings = Vec::from(SETTINGS.map(|(key, value)| (key.to_owned(), value)));
    if remote.is_local {
        child = child.env("GIT_ALLOW_PROTOCOL", "file");
    }
    if let Some(login) = &remote.login {
        // Tied to the origin, so that a redirect to another host is not told the password.
        settings.push((format!("credential.{}.helper", login.origin), CREDENTIAL_HELPER));
        child = child.env("WHARF_GIT_USERNAME", &login.username).env("WHARF_GIT_PASSWORD", &login.password);
    }
    for (at, (key, value)) in settings.iter().enumerate() {
        child = child.env(&format!("GIT_CONFIG_KEY_{at}"), key).env(&format!("GIT_CONFIG_VALUE_{at}"), value);
    }
    child.env("GIT_CONFIG_COUNT", settings.len().to_string())
}

/// Names the repository in a failure of git.
pub(super) fn explain(error: Error, remote: &Remote) -> Error {
    let detail = match error {
        Error::Program { detail, .. } if detail.contains("terminal prompts disabled") => {
            "it needs credentials, or does not exist".to_owned()
        }
        Error::Program { detail, .. } => summary(&detail, remote),
        Error::Timeout { .. } => format!("{error}; check that its server is up and can be reached"),
        other => return other,
    };
    Error::Git { url: remote.url.clone(), detail }
}

fn summary(stderr: &str, remote: &Remote) -> String {
    // Git's advice follows a blank line. The server's own words may repeat the login.
    let lines = stderr.lines().take_while(|line| !line.is_empty()).map(|line| line.trim_start_matches("fatal: "));
    let text = lines.collect::<Vec<_>>().join("; ");
    let secret = remote.login.as_ref().map(|it| if it.password.is_empty() { &it.username } else { &it.password });
    match secret.filter(|secret| !secret.is_empty()) {
        Some(secret) => shorten(&text.replace(secret, "***"), 600),
        None => shorten(&text, 600),
    }
}
