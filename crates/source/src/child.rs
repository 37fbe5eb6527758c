//! Runs git, helm and kustomize with nothing of ours within their easy reach, and for a limited time.

use std::env;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::Error;

const MAX_OUTPUT_MIB: u64 = 64;
const MAX_STDERR_BYTES: u64 = 64 << 10;

/// What a program needs of our environment to reach the network.
const INHERITED: [&str; 13] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "all_proxy",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// Every program gets these, as kustomize runs git too.
const GIT_SETTINGS: [(&str, &str); 7] = [
    ("GIT_ALLOW_PROTOCOL", "http:https"),
    ("GIT_ATTR_NOSYSTEM", "1"),
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Ends a git that outlives us while it waits for a silent server.
    ("GIT_HTTP_LOW_SPEED_LIMIT", "1"),
    ("GIT_HTTP_LOW_SPEED_TIME", "120"),
];

pub(crate) struct Child {
    name: &'static str,
    program: &'static str,
    command: Command,
}

impl Child {
    /// `name` is the program and its subcommand, such as `helm template`. It starts in `home`.
    pub fn new(name: &'static str, home: &Path) -> Self {
        let mut words = name.split(' ');
        let program = words.next().unwrap_or(name);
        let mut command = Command::new(program);
        command.args(words).current_dir(home).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.envs(GIT_SETTINGS).env("HOME", home).env("TMPDIR", home).env("LC_ALL", "C");
        command.env("PATH", env::join_paths(search_path()).unwrap_or_default());
        Self { name, program, command }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn in_folder(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Its output. A failure is [`Error::Program`] with the raw stderr, which the caller must make fit to show.
    pub async fn run(mut self, deadline: Duration) -> Result<Vec<u8>, Error> {
        let command = self.name;
        let broken = |error: io::Error| Error::Program { command, detail: error.to_string() };
        let mut process = self.command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if self.is_installed() => Error::cache(error),
            io::ErrorKind::NotFound => Error::MissingProgram(self.program),
            _ => broken(error),
        })?;
        let (stdout, stderr) = (process.stdout.take(), process.stderr.take());
        let mut group = Group(process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let finish = async {
            let output = async {
                let bytes = read_up_to(stdout, (MAX_OUTPUT_MIB << 20) + 1).await.map_err(broken)?.0;
                if bytes.len() as u64 > MAX_OUTPUT_MIB << 20 {
                    return Err(Error::TooLarge { what: format!("the output of {command}"), mib: MAX_OUTPUT_MIB });
                }
                Ok(bytes)
            };
            let (output, complaints) = tokio::try_join!(output, async { first_part(stderr).await.map_err(broken) })?;
            let status = process.wait().await.map_err(broken)?;
            // Once the leader is reaped its id may be given to a stranger.
            group.0 = None;
            match String::from_utf8_lossy(&complaints).trim() {
                _ if status.success() => Ok(output),
                "" => Err(Error::Program { command, detail: status.to_string() }),
                detail => Err(Error::Program { command, detail: detail.to_owned() }),
            }
        };
        let late = Error::Timeout { command, seconds: deadline.as_secs() };
        tokio::time::timeout(deadline, finish).await.unwrap_or(Err(late))
    }

    fn is_installed(&self) -> bool {
        search_path().iter().any(|folder| folder.join(self.program).is_file())
    }
}

/// A relative entry would be looked up in the repository.
fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path).filter_map(|folder| std::path::absolute(folder).ok()).collect()
}

async fn read_up_to<R: AsyncRead + Unpin>(mut pipe: Option<R>, limit: u64) -> io::Result<(Vec<u8>, Option<R>)> {
    let mut bytes = Vec::new();
    if let Some(pipe) = &mut pipe {
        pipe.take(limit).read_to_end(&mut bytes).await?;
    }
    Ok((bytes, pipe))
}

/// Reads on past what it keeps, so that a talkative program does not block.
async fn first_part(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let (bytes, pipe) = read_up_to(pipe, MAX_STDERR_BYTES).await?;
    if let Some(mut pipe) = pipe {
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(bytes)
}

/// Kills a program and all that it started, however the wait for it ends.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.map(|leader| kill_process_group(leader, Signal::KILL)) {
            tracing::debug!(%error, "could not kill a process group");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENT: Duration = Duration::from_secs(60);

    fn shell(script: &str, home: &Path) -> Child {
        Child::new("sh", home).args(["-c", script])
    }

    #[tokio::test]
    async fn a_program_sees_its_own_home_and_none_of_our_variables() {
        let home = tempfile::tempdir().unwrap();
        let output = shell("echo $HOME/$CARGO_MANIFEST_DIR", home.path()).run(PATIENT).await.unwrap();
        assert_eq!(String::from_utf8(output).unwrap(), format!("{}/\n", home.path().display()));
    }

    #[tokio::test]
    async fn a_deadline_or_a_drop_kills_grandchildren_too() {
        let home = tempfile::tempdir().unwrap();
        let (script, short) = ("(sleep 1; touch survived) & wait", Duration::from_millis(200));
        assert!(matches!(shell(script, home.path()).run(short).await, Err(Error::Timeout { .. })));
        assert!(tokio::time::timeout(short, shell(script, home.path()).run(PATIENT)).await.is_err());
        tokio::time::sleep(Duration::from_millis(1500)).await;
        assert!(!home.path().join("survived").exists());
    }

    #[tokio::test]
    async fn endless_output_is_cut_off() {
        let home = tempfile::tempdir().unwrap();
        assert!(matches!(shell("yes", home.path()).run(PATIENT).await, Err(Error::TooLarge { .. })));
    }

    #[tokio::test]
    async fn a_missing_program_is_told_from_a_missing_folder() {
        let home = tempfile::tempdir().unwrap();
        let missing = Child::new("no-such-program build", home.path()).run(PATIENT).await;
        assert_eq!(missing, Err(Error::MissingProgram("no-such-program")));
        assert!(matches!(shell("true", &home.path().join("gone")).run(PATIENT).await, Err(Error::Cache(_))));
    }
}
