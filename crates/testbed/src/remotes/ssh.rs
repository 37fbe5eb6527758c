//! The real sshd, which lets one throwaway key in as the user who runs the tests.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::program_or_skip;
use crate::port::{free_port, is_listening};
use crate::process::{Process, output_of};
use crate::scratch::Scratch;

pub struct SshKey {
    pub private: String,
    pub public: String,
}

impl SshKey {
    pub fn new() -> Result<Self> {
        Self::generate(&["-t", "ed25519"])
    }

    pub(super) fn generate(kind: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let file = folder.path().join("key");
        output_of(Command::new("ssh-keygen").args(kind).args(["-q", "-N", "", "-f"]).arg(&file))?;
        Ok(Self { private: fs::read_to_string(&file)?, public: fs::read_to_string(file.with_extension("pub"))? })
    }
}

pub struct SshServer {
    /// The private key that it accepts.
    pub key: String,
    /// Its line for a `known_hosts` file.
    pub known_host: String,
    pub port: u16,
    user: String,
    _process: Process,
    _folder: Scratch,
}

impl SshServer {
    pub fn start_or_skip() -> Result<Option<Self>> {
        let Some(sshd) = program_or_skip("sshd", "openssh-server")? else { return Ok(None) };
        let (folder, port, host, client) = (Scratch::new("ssh")?, free_port()?, SshKey::new()?, SshKey::new()?);
        // A temporary file is private, which sshd demands of its key.
        let host_key = tempfile::NamedTempFile::new_in(folder.path())?.into_temp_path().keep()?;
        let (authorized, config) = (folder.path().join("authorized"), folder.path().join("config"));
        fs::write(&host_key, host.private)?;
        fs::write(&authorized, format!("restrict {}", client.public))?;
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {host_key:?}\nAuthorizedKeysFile {authorized:?}\nPidFile none\n\
             AuthenticationMethods publickey\nStrictModes no\nUsePAM no\n"
        );
        fs::write(&config, settings)?;
        if rustix::process::geteuid().is_root() {
            // Its service would have made this, and as root it does not start without.
            fs::create_dir_all("/run/sshd")?;
        }
        let mut process =
            Process::spawn(Command::new(sshd).args(["-D", "-e", "-f"]).arg(config), &folder.path().join("log"))?;
        process.await_ready(|| is_listening(port))?;
        let user = output_of(Command::new("id").arg("-un"))?.trim().to_owned();
        let known_host = format!("[127.0.0.1]:{port} {}", host.public);
        Ok(Some(Self { key: client.private, known_host, port, user, _process: process, _folder: folder }))
    }

    pub fn url(&self, repository: &Path) -> String {
        format!("ssh://{}@127.0.0.1:{}{}", self.user, self.port, repository.display())
    }
}
