//! Servers that files are fetched from: SSH, HTTP(S), an OCI registry, and a stand-in for GitHub's API.

mod github;
mod registry;
mod ssh;
mod web;

use std::io::{self, Write};
use std::path::PathBuf;
use std::{env, thread};

use anyhow::{Result, ensure};

pub use github::GitHub;
pub use registry::{Guard, Registry};
pub use ssh::{SshKey, SshServer};
pub use web::{Asked, Response, WebServer};

/// Where a program is. If it is missing the test says that it is skipped, unless `CI` is set, where that is an error.
pub fn program_or_skip(program: &str, package: &str) -> Result<Option<PathBuf>> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join(program)).find(|file| file.is_file());
    if found.is_none() {
        let reason = format!("{program} is missing; install the Debian package {package}");
        ensure!(env::var_os("CI").is_none_or(|value| value.is_empty()), "CI is set, and {reason}");
        // Not `eprintln!`, whose output the harness hides when a test passes.
        writeln!(io::stderr(), "SKIPPED {}: {reason}", thread::current().name().unwrap_or("a test"))?;
    }
    Ok(found)
}
