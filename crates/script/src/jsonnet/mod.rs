//! Evaluates a Jsonnet file, in a child that reads one [`Request`] and writes one [`Reply`], both as JSON.

mod evaluate;
mod imports;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use rustix::process::Resource;
use serde::{Deserialize, Serialize};

use crate::limits;

const CPU_SECONDS: u64 = 60;
const MEMORY: u64 = 1 << 30;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Request {
    /// The repository, with no link in its path. No import leaves it, and the other paths start at it.
    pub root: PathBuf,
    pub file: String,
    /// Searched in order, after the importing file's own folder.
    pub libraries: Vec<String>,
    pub external: Vec<Argument>,
    pub top_level: Vec<Argument>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    pub value: String,
    pub is_code: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub answer: Answer,
    /// Each path at which an import was looked for, from the root. `None` if one of them cannot be told so.
    pub sought: Option<Vec<String>>,
}

/// The JSON of each item if the file gives a list, and otherwise of its one value.
pub type Answer = Result<Vec<String>, Failure>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub file: String,
    pub line: Option<usize>,
    pub message: String,
}

/// The child's `main`. It limits the whole process for good.
pub fn answer_request() -> ExitCode {
    let answer = || -> io::Result<()> {
        let request = serde_json::from_reader(io::stdin().lock())?;
        limits::lower(Resource::Cpu, CPU_SECONDS).and_then(|()| limits::confine(MEMORY))?;
        let mut stdout = io::stdout().lock();
        stdout.write_all(&serde_json::to_vec(&evaluate::evaluate(&request))?).and_then(|()| stdout.flush())
    };
    if answer().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
