//! The parent's side: a few children, which are started when needed and kept for the next call.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, Semaphore};

use super::{Answer, LuaCall, LuaFault, MOST_OUTPUT};

/// Bounds the memory that all children can take together.
const MOST_CHILDREN: usize = 4;
/// The child limits its own CPU time. This is for one that gets none.
const DEADLINE: Duration = Duration::from_secs(15);

/// Clones share their children.
#[derive(Clone)]
pub struct Lua(Arc<Pool>);

struct Pool {
    program: PathBuf,
    turns: Semaphore,
    idle: Mutex<Vec<Worker>>,
}

/// Dropping it kills the child, so a call that is given up leaves no answer for the next to find.
struct Worker {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
}

impl Lua {
    /// `program` is our own binary; it is run as `<program> lua-scripts`, which must call
    /// [`answer_lua_requests`](crate::answer_lua_requests).
    pub fn new(program: PathBuf) -> Self {
        Self(Arc::new(Pool { program, turns: Semaphore::new(MOST_CHILDREN), idle: Mutex::default() }))
    }

    /// The last value that the script returns. An empty table is a list only if it came in as one.
    pub async fn run(&self, call: &LuaCall<'_>) -> Result<Value, LuaFault> {
        let _turn = self.0.turns.acquire().await;
        match tokio::time::timeout(DEADLINE, self.0.ask(call)).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(error)) => Err(LuaFault::Unavailable(format!("{}: {error}", self.0.program.display()))),
            Err(_) => Err(LuaFault::Unavailable(format!("no answer came in {} seconds", DEADLINE.as_secs()))),
        }
    }
}

impl Pool {
    async fn ask(&self, call: &LuaCall<'_>) -> io::Result<Answer> {
        let request = serde_json::to_string(call)? + "\n";
        let mut worker = self.worker().await?;
        let answer = worker.exchange(&request).await?;
        if answer != Err(LuaFault::Exhausted) {
            self.idle.lock().await.push(worker);
        }
        Ok(answer)
    }

    async fn worker(&self) -> io::Result<Worker> {
        while let Some(mut worker) = self.idle.lock().await.pop() {
            if matches!(worker.child.try_wait(), Ok(None)) {
                return Ok(worker);
            }
        }
        let mut child = (Command::new(&self.program).arg("lua-scripts").env_clear().env("TZ", "UTC0"))
            .kill_on_drop(true)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // A panic's message could quote an object.
            .stderr(Stdio::null())
            .spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Worker { child, stdin, stdout: BufReader::new(stdout) })
    }
}

impl Worker {
    async fn exchange(&mut self, request: &str) -> io::Result<Answer> {
        self.stdin.write_all(request.as_bytes()).await?;
        let mut line = Vec::new();
        if (&mut self.stdout).take(MOST_OUTPUT as u64).read_until(b'\n', &mut line).await? > 0 {
            return serde_json::from_slice(&line).map_err(|_| io::Error::other("its answer cannot be read"));
        }
        let status = self.child.wait().await?;
        // That is how it ends for want of memory or stack.
        if [Signal::ABORT, Signal::SEGV].iter().any(|signal| status.signal() == Some(signal.as_raw())) {
            return Ok(Err(LuaFault::Exhausted));
        }
        Err(io::Error::other(format!("its process ended with {status}")))
    }
}
