//! Runs a child for one request, so that each request has the limits to itself.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::Fault;

/// The child limits its own CPU time. This is for one that gets none.
const DEADLINE: Duration = Duration::from_secs(15);
const MOST_OUTPUT: u64 = 4 << 20;

/// What `<program> <command>` wrote, and how it ended.
pub async fn ask(program: &Path, command: &str, request: String) -> Result<(Vec<u8>, ExitStatus), Fault> {
    match tokio::time::timeout(DEADLINE, exchange(program, command, request)).await {
        Ok(Ok(ending)) => ending.ok_or(Fault::TooMuchOutput),
        Ok(Err(error)) => Err(Fault::Unavailable(format!("{}: {error}", program.display()))),
        Err(_) => Err(Fault::Unavailable(format!("no answer came in {} seconds", DEADLINE.as_secs()))),
    }
}

async fn exchange(program: &Path, command: &str, request: String) -> io::Result<Option<(Vec<u8>, ExitStatus)>> {
    let mut child = (Command::new(program).arg(command).env_clear().kill_on_drop(true))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        // A panic's message could quote a document.
        .stderr(Stdio::null())
        .spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let (mut output, mut stdout) = (Vec::new(), stdout.take(MOST_OUTPUT + 1));
    // A child that stops reading has ended, and its status says why.
    let send = async move { drop(stdin.write_all(request.as_bytes()).await) };
    if tokio::join!(send, stdout.read_to_end(&mut output)).1? as u64 > MOST_OUTPUT {
        return Ok(None);
    }
    Ok(Some((output, child.wait().await?)))
}

/// Why a child gave no whole answer.
pub fn fault(status: ExitStatus) -> Fault {
    match status.code() {
        // The kernel kills it for CPU time; it aborts for memory or stack.
        None => Fault::Exhausted,
        Some(0) => Fault::Unavailable("its answer cannot be read".to_owned()),
        Some(_) => Fault::Unavailable(format!("its process ended with {status}")),
    }
}
