//! The child's side. It writes each outcome as it is found, so the parent can tell at which case it was stopped.

use std::io::{self, Write};
use std::process::ExitCode;

use rustix::process::Resource;
use serde_json::Value;

use super::complaint;
use super::evaluate::Evaluator;
use crate::limits;

const CPU_SECONDS: u64 = 2;
/// The stack counts toward this.
const MEMORY: u64 = 384 << 20;
/// A chain of operators is as deep as it is long.
const STACK: usize = 64 << 20;

/// The `main` of `<program> cel-tests`. It limits the whole process for good.
pub fn answer_cel_request() -> ExitCode {
    let confined = limits::lower(Resource::Cpu, CPU_SECONDS).and_then(|()| limits::confine(MEMORY));
    let thread = confined.and_then(|()| std::thread::Builder::new().stack_size(STACK).spawn(answer));
    if matches!(thread.map(|thread| thread.join()), Ok(Ok(Ok(())))) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn answer() -> io::Result<()> {
    let (mut evaluator, mut stdout) = (Evaluator::new().map_err(io::Error::other)?, io::stdout().lock());
    for line in io::stdin().lines() {
        match serde_json::from_str(&line?)? {
            Value::String(expression) => {
                let outcome = evaluator.test(&expression).map_err(|fault| complaint(&expression, fault));
                writeln!(stdout, "{}", serde_json::to_string(&outcome)?)?;
            }
            object => evaluator.look_at(object).map_err(io::Error::other)?,
        }
    }
    stdout.flush()
}
