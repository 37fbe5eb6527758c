//! The child's side. It reads lines of JSON, the expression and then each document, and writes one [`Answer`].

use std::io::{self, Read, Write};
use std::process::ExitCode;

use rustix::process::Resource;

use super::compile::{check_size, compile, on_deep_stack};
use super::{Answer, places};
use crate::{Fault, limits};

/// As long as Argo CD allows.
const CPU_SECONDS: u64 = 1;
/// The interpreter's stack counts toward this.
const MEMORY: u64 = 384 << 20;

/// The `main` of `<program> jq-paths`. It limits the whole process for good.
pub fn answer_jq_request() -> ExitCode {
    let mut request = String::new();
    let answer = (io::stdin().read_to_string(&mut request).and_then(|_| confine()))
        .map_err(|error| Fault::Unavailable(error.to_string()))
        .and_then(|()| on_deep_stack(|| evaluate(&request)));
    let written = serde_json::to_vec(&answer).map_err(io::Error::from).and_then(|json| {
        let mut stdout = io::stdout().lock();
        stdout.write_all(&json).and_then(|()| stdout.flush())
    });
    if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn confine() -> io::Result<()> {
    limits::lower(Resource::Cpu, CPU_SECONDS)?;
    limits::confine(MEMORY)
}

fn evaluate(request: &str) -> Answer {
    let malformed = || Fault::Unavailable("the request is malformed".to_owned());
    let mut lines = request.lines();
    let expression: String = serde_json::from_str(lines.next().unwrap_or_default()).map_err(|_| malformed())?;
    check_size(&expression)?;
    let filter = compile(&expression)?;
    let select = |line: &str| {
        let document = jaq_json::read::parse_single(line.as_bytes()).map_err(|_| malformed())?;
        Ok(places::places(&filter, &document).unwrap_or_default())
    };
    lines.map(select).collect()
}
