//! Finds Chromium, starts it through ChromeDriver, and carries WebDriver commands to it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result};
use rustix::process::geteuid;
use serde_json::{Value, json};

use crate::objects::text;
use crate::port::{free_port, is_listening};
use crate::process::{Process, tail};
use crate::scratch::Scratch;
use crate::{loopback, programs};

const BROWSERS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
const ADVICE: &str = "install Chromium and ChromeDriver (on Debian: apt-get install chromium chromium-driver)";

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    // Containers often have too little of /dev/shm.
    "--disable-dev-shm-usage",
    // Spares a debugging port, which any local user could reach.
    "--remote-debugging-pipe",
    // The rest keep it on loopback.
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
];

#[derive(Debug)]
pub(super) struct Installation {
    browser: PathBuf,
    driver: PathBuf,
}

impl Installation {
    pub(super) fn find() -> Result<Self> {
        Self::find_in(env::var_os("PATH").iter().flat_map(env::split_paths).collect())
    }

    fn find_in(folders: Vec<PathBuf>) -> Result<Self> {
        let find = |program| programs::find_in(folders.clone(), program);
        let browser = BROWSERS.into_iter().find_map(find);
        Ok(Self {
            browser: browser.with_context(|| format!("none of {} is on PATH; {ADVICE}", BROWSERS.join(", ")))?,
            driver: find("chromedriver").with_context(|| format!("chromedriver is not on PATH; {ADVICE}"))?,
        })
    }
}

/// An error in WebDriver's own terms.
#[derive(Debug)]
pub(super) struct Refusal {
    code: String,
    message: String,
}

impl Refusal {
    /// Whether a page that is loading or redrawing itself could be the cause.
    pub(super) fn may_pass(&self) -> bool {
        let codes = [
            "no such element",
            "stale element reference",
            "element not interactable",
            "element click intercepted",
            "aborted by navigation",
        ];
        // ChromeDriver has no code for an element whose page is replaced during the command.
        codes.contains(&self.code.as_str()) || self.message.contains("does not belong to the document")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

pub(super) struct Driver {
    session: String,
    // Fields drop in order. The browser is in the driver's process group, so both end before their folder goes.
    _process: Process,
    _scratch: Scratch,
}

impl Driver {
    pub(super) fn start(installation: &Installation) -> Result<Self> {
        let scratch = Scratch::new("browser")?;
        let (folder, port) = (scratch.path(), free_port()?);
        let log = folder.join("chromedriver.log");
        // Unless told otherwise, it listens on loopback only.
        let mut command = Command::new(&installation.driver);
        command.arg(format!("--port={port}"));
        command.envs(["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|variable| (variable, folder)));
        let mut process = Process::spawn(&mut command, &log)?;
        process.await_ready(|| is_listening(port))?;

        let profile = format!("--user-data-dir={}", folder.join("profile").display());
        // Chromium refuses to run as root with its sandbox; everyone else keeps the protection.
        let unconfined = geteuid().is_root().then_some("--no-sandbox");
        let flags: Vec<&str> = FLAGS.iter().copied().chain([profile.as_str()]).chain(unconfined).collect();
        let wishes = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": installation.browser, "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "timeouts": {"pageLoad": 60_000},
        }}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let session = send("POST", &sessions, Some(&wishes))
            .with_context(|| format!("Chromium did not start. ChromeDriver's log ends:\n{}", tail(&log)))?;
        let session = format!("{sessions}/{}", text(&session["sessionId"]));
        Ok(Self { session, _process: process, _scratch: scratch })
    }

    pub(super) fn get(&self, path: &str) -> Result<Value> {
        send("GET", &format!("{}/{path}", self.session), None)
    }

    pub(super) fn post(&self, path: &str, body: Value) -> Result<Value> {
        send("POST", &format!("{}/{path}", self.session), Some(&body))
    }

    /// A command of the DevTools protocol, for what WebDriver cannot say.
    pub(super) fn devtools(&self, command: &str, parameters: Value) -> Result<Value> {
        self.post("goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }
}

fn send(method: &str, url: &str, body: Option<&Value>) -> Result<Value> {
    let reply = loopback::request(method, url, None, body)?;
    let mut answer: Value =
        serde_json::from_str(&reply.body).with_context(|| format!("ChromeDriver answered: {}", reply.body))?;
    let value = answer["value"].take();
    if reply.status >= 300 {
        return Err(Refusal { code: text(&value["error"]).into(), message: text(&value["message"]).into() }.into());
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn whichever_program_is_missing_is_named_with_what_to_install() {
        let folder = tempfile::tempdir().unwrap();
        let find = || Installation::find_in(vec![folder.path().to_owned()]);
        for program in ["google-chrome", "chromedriver"] {
            let message = find().unwrap_err().to_string();
            assert!(message.contains(program) && message.contains("apt-get install"), "{message}");
            fs::write(folder.path().join(program), "").unwrap();
            fs::set_permissions(folder.path().join(program), Permissions::from_mode(0o755)).unwrap();
        }
        assert_eq!(find().unwrap().browser, folder.path().join("google-chrome"));
    }
}
