//! Runs other programs with nothing of ours within their reach, and for a limited time.

use std::env;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::Error;
use crate::confine::{self, Access};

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

/// Every program gets these, in case it runs git.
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
    home: PathBuf,
    command: Command,
    input: Vec<u8>,
    access: Option<Access>,
}

impl Child {
    /// `name` is the program and its subcommand, such as `helm template`. It starts in `home`.
    pub fn new(name: &'static str, home: &Path) -> Self {
        Self::of(Path::new(program_name(name)), name, home)
    }

    /// The same, with another program standing for the first word of `name`.
    pub fn of(program: &Path, name: &'static str, home: &Path) -> Self {
        let mut command = Command::new(program);
        command.args(name.split(' ').skip(1)).current_dir(home).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.envs(GIT_SETTINGS).env("HOME", home).env("TMPDIR", home).env("LC_ALL", "C");
        command.env("PATH", env::join_paths(search_path()).unwrap_or_default());
        Self { name, home: home.to_owned(), command, input: Vec::new(), access: None }
    }

    /// Lets it use only its home, the system's programs and libraries, and what `access` adds.
    pub fn confined(mut self, mut access: Access) -> Self {
        if access.ports.is_empty() {
            for name in INHERITED {
                self.command.env_remove(name);
            }
        } else {
            access
                .read
                .extend(["SSL_CERT_DIR", "SSL_CERT_FILE"].into_iter().filter_map(env::var_os).map(PathBuf::from));
        }
        access.write.push(self.home.clone());
        let programs = access.programs.iter().map(PathBuf::as_path).chain([self.program()]).filter_map(locate);
        // A program from a package manager may have its libraries in the `lib` beside its `bin`.
        let with_libraries = |program: PathBuf| [program.ancestors().nth(2).map(|it| it.join("lib")), Some(program)];
        access.programs = programs.flat_map(with_libraries).flatten().collect();
        self.access = Some(access);
        self
    }

    pub fn input(mut self, bytes: Vec<u8>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = bytes;
        self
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
    pub async fn run(self, deadline: Duration) -> Result<Vec<u8>, Error> {
        let command = self.name;
        let (output, failure) = self.run_to_end(deadline).await?;
        failure.map_or(Ok(output), |detail| Err(Error::Program { command, detail }))
    }

    /// Its output even if it fails, and then its raw stderr.
    pub async fn run_to_end(mut self, deadline: Duration) -> Result<(Vec<u8>, Option<String>), Error> {
        let command = self.name;
        let broken = |error: io::Error| Error::Program { command, detail: error.to_string() };
        let mut process = self.spawn().map_err(|error| match (error.kind(), self.program()) {
            (io::ErrorKind::NotFound, program) if locate(program).is_some() => Error::cache(error),
            (io::ErrorKind::NotFound, program) if program == Path::new(program_name(command)) => {
                Error::MissingProgram(program_name(command))
            }
            (_, program) => Error::Program { command, detail: format!("cannot start {}: {error}", program.display()) },
        })?;
        let (stdin, stdout, stderr) = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let mut group = Group(process.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let finish = async {
            let output = async {
                let bytes = read_up_to(stdout, (MAX_OUTPUT_MIB << 20) + 1).await.map_err(broken)?.0;
                if bytes.len() as u64 > MAX_OUTPUT_MIB << 20 {
                    return Err(Error::TooLarge { what: format!("the output of {command}"), mib: MAX_OUTPUT_MIB });
                }
                Ok(bytes)
            };
            let send = async {
                if let Some(mut stdin) = stdin {
                    // A program that stops reading has ended, and its status says why.
                    stdin.write_all(&self.input).await.ok();
                }
                Ok(())
            };
            let complaints = async { first_part(stderr).await.map_err(broken) };
            let (output, complaints, ()) = tokio::try_join!(output, complaints, send)?;
            let status = process.wait().await.map_err(broken)?;
            // Once the leader is reaped its id may be given to a stranger.
            group.0 = None;
            match String::from_utf8_lossy(&complaints).trim() {
                _ if status.success() => Ok((output, None)),
                "" => Ok((output, Some(status.to_string()))),
                detail => Ok((output, Some(detail.to_owned()))),
            }
        };
        let late = Error::Timeout { command, seconds: deadline.as_secs() };
        tokio::time::timeout(deadline, finish).await.unwrap_or(Err(late))
    }

    fn spawn(&mut self) -> io::Result<tokio::process::Child> {
        let Some(access) = &self.access else { return self.command.spawn() };
        let runtime = tokio::runtime::Handle::current();
        confine::within(access, || {
            let _entered = runtime.enter();
            self.command.spawn()
        })
    }

    fn program(&self) -> &Path {
        Path::new(self.command.as_std().get_program())
    }
}

fn program_name(name: &str) -> &str {
    name.split(' ').next().unwrap_or(name)
}

/// The real file of a program.
fn locate(program: &Path) -> Option<PathBuf> {
    search_path().iter().map(|folder| folder.join(program)).find(|file| file.is_file())?.canonicalize().ok()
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
    async fn a_confined_program_has_only_what_it_was_given() {
        let [home, shared, private] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        for folder in [&shared, &private] {
            std::fs::write(folder.path().join("file"), "text").unwrap();
        }
        let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let [open, closed] = [0, 1].map(|at| listeners[at].local_addr().unwrap().port());
        for (script, is_allowed) in [
            ("echo a > own && cat own $SHARED/file".to_owned(), true),
            ("echo a > $SHARED/file".to_owned(), false),
            ("cat $PRIVATE/file".to_owned(), false),
            ("ls $PRIVATE".to_owned(), false),
            ("cat /proc/$PPID/status".to_owned(), false),
            (format!(": < /dev/tcp/127.0.0.1/{open}"), true),
            (format!(": < /dev/tcp/127.0.0.1/{closed}"), false),
        ] {
            let child = Child::new("bash", home.path()).args(["-c", &script]);
            let child = child.env("SHARED", shared.path()).env("PRIVATE", private.path());
            let access = Access { read: vec![shared.path().to_owned()], ports: vec![open], ..Access::default() };
            let outcome = child.confined(access).run(PATIENT).await;
            assert!(outcome.is_ok() == is_allowed || !confine::is_possible(), "{script}: {outcome:?}");
        }
        assert!(std::fs::read(private.path().join("file")).is_ok(), "we confined ourselves");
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
