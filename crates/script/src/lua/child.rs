//! The child's side. One thread runs the scripts, and the other ends the process when a script overruns.
//!
//! A hook inside Lua would not do: `pcall` catches its error, and it is not called while a pattern is matched.

use std::io::{self, BufRead, Write};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::{Answer, LuaFault, MOST_OUTPUT, sandbox};
use crate::limits;

/// As long as Argo CD allows, but of CPU time, so that a busy machine fails no script.
const CPU_TIME: Duration = Duration::from_secs(1);
const GLANCE: Duration = Duration::from_millis(50);
const MEMORY: u64 = 256 << 20;
const STACK: usize = 16 << 20;

/// The `main` of `<program> lua-scripts`. It ends with its input, and limits the whole process for good.
pub fn answer_lua_requests() -> ExitCode {
    if serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn serve() -> io::Result<()> {
    limits::confine(MEMORY)?;
    let ((requests, inbox), (outbox, answers)) = (mpsc::channel::<String>(), mpsc::channel());
    let interpreter = move || inbox.iter().try_for_each(|request| outbox.send(evaluate(&request)).ok());
    std::thread::Builder::new().stack_size(STACK).spawn(interpreter)?;
    let mut stdout = io::stdout().lock();
    for request in io::stdin().lock().lines() {
        requests.send(request?).map_err(io::Error::other)?;
        let answer = within_limit(&answers)?;
        writeln!(stdout, "{}", encode(&answer)?).and_then(|()| stdout.flush())?;
        if answer == Err(LuaFault::Exhausted) {
            break;
        }
    }
    Ok(())
}

fn evaluate(request: &str) -> Answer {
    let call =
        serde_json::from_str(request).map_err(|_| LuaFault::Unavailable("the request is malformed".to_owned()))?;
    sandbox::run(&call)
}

fn within_limit(answers: &Receiver<Answer>) -> io::Result<Answer> {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).map_err(io::Error::other);
    let limit = cpu_time()? + CPU_TIME;
    loop {
        match answers.recv_timeout(GLANCE) {
            Err(RecvTimeoutError::Timeout) if cpu_time()? < limit => {}
            Err(RecvTimeoutError::Timeout) => return Ok(Err(LuaFault::Exhausted)),
            answer => return answer.map_err(io::Error::other),
        }
    }
}

fn encode(answer: &Answer) -> serde_json::Result<String> {
    let line = serde_json::to_string(answer)?;
    if line.len() < MOST_OUTPUT {
        return Ok(line);
    }
    serde_json::to_string(&Answer::Err(LuaFault::Unfit(format!("more than {} MiB", MOST_OUTPUT >> 20))))
}
