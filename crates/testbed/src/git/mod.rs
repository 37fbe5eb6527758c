//! Git repositories, served over smart HTTP by the real git.

pub(crate) mod http;
mod repo;
mod server;

use std::env;
use std::process::Command;

pub use repo::{Content, Repo};
pub use server::{GitServer, Traffic};

/// A git that ignores the user's settings, and the repository of any hook that the tests run from.
fn git() -> Command {
    let mut command = Command::new("git");
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"GIT_") && name != "GIT_EXEC_PATH" {
            command.env_remove(name);
        }
    }
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1").env("no_proxy", "127.0.0.1");
    command
}
