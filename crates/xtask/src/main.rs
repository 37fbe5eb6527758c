//! Chores, run as `cargo xtask`.

mod bench;
mod cargo;
mod checksum;
mod demo;
mod dist;
mod programs;
mod soak;

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use wharf_testbed::Browser;
use wharf_testbed::programs::{CONTROL_PLANE, TOOLS};

use crate::demo::Ending;

const USAGE: &str = "\
Usage:
  cargo xtask test [ARGS]    Run every test, with the programs that they need; ARGS go to `cargo test`
  cargo xtask dist           Build the archive of a release, for this platform
  cargo xtask soak [--seeds 10] [--faults 1000] [--seed FIRST] [--jobs 5] [--wharf FILE] [--no-full-disk]
                             Inject faults while commits and strangers arrive, and check that nothing is lost
  cargo xtask bench apps|prunes|objects|foreign [--count N] [--wharf FILE]
                             Measure a release build with many apps, their prunes, one large app, or large foreign objects
  cargo xtask demo [--exit]  Show the controller at work on a real control plane; --exit ends after the checks";

fn main() -> ExitCode {
    // Matched by hand, because an argument parser would swallow the `--` that `cargo test` has to see.
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["test", rest @ ..] => test(rest),
        ["dist"] => dist::run(),
        ["soak", rest @ ..] if !matches!(rest, ["--help" | "-h"]) => soak::run(rest),
        ["bench", rest @ ..] if !matches!(rest, ["--help" | "-h"]) => bench::run(rest),
        ["demo"] => demo::run(Ending::Watch),
        ["demo", "--exit"] => demo::run(Ending::Exit),
        ["help" | "--help" | "-h"] | ["bench" | "demo" | "soak", "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn test(arguments: &[&str]) -> Result<()> {
    if let Some(reason) = Browser::reason_to_skip()? {
        eprintln!("warning: the browser tests will be skipped: {reason}");
    }
    programs::provide(&[CONTROL_PLANE, TOOLS].concat())?;
    cargo::test(arguments)
}
