//! Keeps a program that reads a repository away from everything else on the host, with Landlock.
//!
//! Landlock binds the thread that asks for it and all that this starts. So a thread is made for each program, which
//! restricts itself, starts the program and ends.

use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;

/// What a confined program may use, besides the system's programs and libraries.
#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Other programs that it may start, by name or by path.
    pub programs: Vec<PathBuf>,
    /// The TCP ports that it may connect to. With none it has no network.
    pub ports: Vec<u16>,
}

/// Whether this kernel can confine a program to its files.
pub(crate) fn is_possible() -> bool {
    static ANSWER: LazyLock<bool> =
        LazyLock::new(|| on_own_thread(|| restrict(&Access::default())).is_ok_and(|is_enforced| is_enforced));
    *ANSWER
}

/// Runs `start` within the limits, or as it is where the kernel has no Landlock. `programs` must be paths by now.
pub(crate) fn within<T: Send>(access: &Access, start: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    on_own_thread(|| match restrict(access)? {
        false if is_possible() => Err(io::Error::other("the kernel did not confine it")),
        _ => start(),
    })
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the thread that starts it panicked")))
    })
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &Access) -> io::Result<bool> {
    Ok(false)
}

#[cfg(target_os = "linux")]
fn restrict(access: &Access) -> io::Result<bool> {
    use landlock::{
        ABI, Access as _, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
        RulesetStatus, Scope, path_beneath_rules,
    };

    /// An older kernel enforces the part that it knows.
    const NEWEST: ABI = ABI::V10;
    const PROGRAMS: [&str; 10] = [
        "/bin",
        "/lib",
        "/lib64",
        "/nix/store",
        "/usr/bin",
        "/usr/lib",
        "/usr/lib64",
        "/usr/libexec",
        "/usr/local/bin",
        "/usr/local/lib",
    ];
    const DATA: [&str; 4] = ["/dev/urandom", "/etc/ld.so.cache", "/etc/localtime", "/usr/share/zoneinfo"];
    const NETWORK_DATA: [&str; 7] = [
        "/etc/hosts",
        "/etc/nsswitch.conf",
        "/etc/pki/ca-trust",
        "/etc/resolv.conf",
        "/etc/ssl/cert.pem",
        "/etc/ssl/certs",
        "/usr/share/ca-certificates",
    ];

    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    let run = read | AccessFs::Execute;
    let write = AccessFs::from_all(ABI::V3) & !(AccessFs::Execute | AccessFs::MakeChar | AccessFs::MakeBlock);
    let is_offline = access.ports.is_empty();
    let restricted = || -> Result<_, RulesetError> {
        Ruleset::default()
            .handle_access(AccessFs::from_all(NEWEST))?
            // Finding a host by its name takes UDP, which came after the fourth version.
            .handle_access(AccessNet::from_all(if is_offline { NEWEST } else { ABI::V4 }))?
            .scope(Scope::from_all(NEWEST))?
            .create()?
            .add_rules(path_beneath_rules(PROGRAMS, run))?
            .add_rules(path_beneath_rules(&access.programs, run))?
            .add_rules(path_beneath_rules(DATA, read))?
            .add_rules(path_beneath_rules(NETWORK_DATA.iter().filter(|_| !is_offline), read))?
            .add_rules(path_beneath_rules(&access.read, read))?
            .add_rules(path_beneath_rules(["/dev/null"], write))?
            .add_rules(path_beneath_rules(&access.write, write))?
            .add_rules(
                access.ports.iter().map(|port| Ok::<_, RulesetError>(NetPort::new(*port, AccessNet::ConnectTcp))),
            )?
            .restrict_self()
    };
    Ok(restricted().map_err(io::Error::other)?.ruleset != RulesetStatus::NotEnforced)
}
