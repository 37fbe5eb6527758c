//! The real `argocd` program, as one user has it.

use std::process::{Command, Output, Stdio};

use anyhow::{Result, ensure};

use crate::scratch::Scratch;
use crate::{Controller, programs};

pub struct Argocd {
    home: Scratch,
    flags: Vec<String>,
}

impl Argocd {
    /// With a config file of its own, and these flags in every command.
    pub fn new(flags: &[&str]) -> Result<Self> {
        Ok(Self { home: Scratch::new("argocd")?, flags: flags.iter().map(ToString::to_string).collect() })
    }

    /// For this controller, with this token.
    pub fn bearing(controller: &Controller, token: &str) -> Result<Self> {
        let url = controller.url();
        let (scheme, address) = url.split_once("://").unwrap_or_default();
        let trust = if scheme == "https" { "--insecure" } else { "--plaintext" };
        Self::new(&["--server", address, trust, "--auth-token", token.trim()])
    }

    pub fn with_flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.to_owned());
        self
    }

    pub fn command(&self, words: &[&str]) -> Result<Command> {
        let mut command = Command::new(programs::find("argocd")?);
        command.env_clear().env("PATH", programs::search_path()?).env("HOME", self.home.path());
        command.args(words).args(&self.flags).stdin(Stdio::null());
        Ok(command)
    }

    pub fn output(&self, words: &[&str]) -> Result<Output> {
        Ok(self.command(words)?.output()?)
    }

    /// What it prints. It must succeed.
    pub fn run(&self, words: &[&str]) -> Result<String> {
        let Output { status, stdout, stderr } = self.output(words)?;
        ensure!(status.success(), "argocd {words:?}: {status}: {}", String::from_utf8_lossy(&stderr));
        Ok(String::from_utf8(stdout)?)
    }

    /// What it prints, its complaint included. It must fail.
    pub fn refused(&self, words: &[&str]) -> Result<String> {
        let Output { status, stdout, stderr } = self.output(words)?;
        ensure!(!status.success(), "argocd {words:?} succeeded: {}", String::from_utf8_lossy(&stdout));
        Ok(String::from_utf8([stdout, stderr].concat())?)
    }
}
