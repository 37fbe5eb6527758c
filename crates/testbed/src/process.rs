//! Child programs that cannot outlive us.
//!
//! Destructors do not run for a static or after a fatal signal, so cleanup rests on a pipe: the kernel closes our end
//! however we die, and a shell that reads the other end then does the work.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::wait::until;

const TAIL_LINES: usize = 30;

/// Runs a shell script when dropped, or when this process dies.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    pub(crate) fn arm(script: &str, arguments: &[&OsStr]) -> Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("read -r _; {script}"), "watchdog"])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of the Ctrl-C that it has to clean up after.
            .process_group(0)
            .spawn();
        Ok(Self(shell.context("cannot start /bin/sh")?))
    }

    fn fire(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.fire();
    }
}

/// A long-running program, killed with its children when dropped.
pub(crate) struct Process {
    name: String,
    child: Child,
    log: PathBuf,
    watchdog: Watchdog,
}

impl Process {
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Starts the command, appending its output to `log`.
    pub(crate) fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let name = command.get_program().display().to_string();
        let output = File::options().create(true).append(true).open(log)?;
        // The program joins the watchdog's process group: it is guarded from its first instant, and the watchdog
        // needs no process id, which could have been reused by the time it acts.
        let watchdog = Watchdog::arm("kill -s KILL 0", &[])?;
        let child = command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(watchdog.0.id().try_into()?)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name, child, log: log.to_owned(), watchdog })
    }

    /// Waits for `ready`, giving up early if the program exits.
    pub(crate) fn await_ready(&mut self, mut ready: impl FnMut() -> bool) -> Result<()> {
        let outcome = until("it is ready", || match self.exit_status()? {
            Some(status) => bail!("it ended with {status}"),
            None => Ok(ready()),
        });
        outcome.with_context(|| format!("{} did not start. Its log ends:\n{}", self.name, tail(&self.log)))
    }

    pub(crate) fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Sends SIGTERM and waits for the exit.
    pub(crate) fn terminate(mut self) -> Result<ExitStatus> {
        if self.exit_status()?.is_none() {
            self.signal(Signal::TERM)?;
        }
        until(&format!("{} ends on SIGTERM", self.name), || self.exit_status())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.watchdog.fire();
    }
}

/// Runs a command to its end and gives its standard output; a failure quotes its standard error.
pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    let output = command.output().with_context(|| format!("cannot run `{line}`"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{line}` ended with {}: {}", output.status, complaint.trim());
    Ok(String::from_utf8(output.stdout)?)
}

/// A log's text; empty if nothing has been written yet.
pub(crate) fn read_log(log: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned()
}

pub(crate) fn tail(log: &Path) -> String {
    let text = read_log(log);
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, log: &Path) -> Process {
        Process::spawn(Command::new("sh").args(["-c", script]), log).unwrap()
    }

    #[test]
    fn an_early_exit_is_reported_with_the_log() {
        let folder = tempfile::tempdir().unwrap();
        let error = shell("echo no such flag >&2; exit 2", &folder.path().join("log")).await_ready(|| false);
        let message = format!("{:#}", error.unwrap_err());
        assert!(message.contains("no such flag") && message.contains("exit status: 2"), "{message}");
    }

    #[test]
    fn terminating_lets_the_program_choose_its_status() {
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let mut process = shell("trap 'exit 7' TERM; echo up; while :; do sleep 0.05; done", &log);
        process.await_ready(|| read_log(&log) == "up\n").unwrap();
        assert_eq!(process.terminate().unwrap().code(), Some(7));
    }
}
