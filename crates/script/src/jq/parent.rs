//! The parent's side: runs one expression in a child, so that each has the limits to itself.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::Answer;
use crate::Fault;

/// The child limits its own CPU time. This is for one that gets none.
const DEADLINE: Duration = Duration::from_secs(15);
const MOST_OUTPUT: u64 = 4 << 20;

pub async fn ask(program: &Path, expression: &str, documents: &[&Value]) -> Answer {
    let mut request = Value::from(expression).to_string();
    request.extend(documents.iter().map(|document| format!("\n{document}")));
    let answer = match tokio::time::timeout(DEADLINE, exchange(program, request)).await {
        Ok(Ok(answer)) => answer?,
        Ok(Err(error)) => return Err(Fault::Unavailable(format!("{}: {error}", program.display()))),
        Err(_) => return Err(Fault::Unavailable(format!("no answer came in {} seconds", DEADLINE.as_secs()))),
    };
    if answer.len() == documents.len() { Ok(answer) } else { Err(unreadable()) }
}

async fn exchange(program: &Path, request: String) -> io::Result<Answer> {
    let mut child = (Command::new(program).arg("jq-paths").env_clear().kill_on_drop(true))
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
        return Ok(Err(Fault::TooMuchOutput));
    }
    let status = child.wait().await?;
    Ok(match status.signal() {
        // The kernel kills it for CPU time; it aborts for memory or stack.
        Some(_) => Err(Fault::Exhausted),
        None if status.success() => serde_json::from_slice(&output).unwrap_or_else(|_| Err(unreadable())),
        None => Err(Fault::Unavailable(format!("its process ended with {status}"))),
    })
}

fn unreadable() -> Fault {
    Fault::Unavailable("its answer cannot be read".to_owned())
}
