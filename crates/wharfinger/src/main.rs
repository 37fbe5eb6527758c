//! `wharf`: a GitOps controller for Kubernetes that is safe around operators.

mod approve;
mod cluster_args;
mod crds;
mod named_app;
mod output;
mod pause;
mod plan;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// For a command that could not do its job. Commands that look for something exit with 1 when they find it.
const ERROR: u8 = 2;

#[derive(Parser)]
#[command(name = "wharf", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the controller
    Serve(serve::Args),
    /// Show what a sync would do. Exits with 0 for nothing, 1 for findings and 2 for an error
    Plan(plan::Args),
    /// Show the deletes that an app holds back, and let them go ahead
    Approve(approve::Args),
    /// Stop syncing and deleting, for one app or all
    Pause(pause::Args),
    /// Lift a pause
    Resume(pause::Scope),
    /// Print the CustomResourceDefinitions that the controller needs
    Crds(crds::Args),
    /// The controller's own child process, which evaluates jq within limits
    #[command(hide = true)]
    JqPaths,
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => block_on(serve::run(args)),
        Command::Plan(args) => block_on(plan::run(args)),
        Command::Approve(args) => block_on(approve::run(args)),
        Command::Pause(args) => block_on(pause::pause(args)),
        Command::Resume(scope) => block_on(pause::resume(scope)),
        Command::Crds(args) => crds::run(&args),
        Command::JqPaths => return wharf_script::answer_jq_request(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", output::printable(&format!("{error:#}")));
        ExitCode::from(ERROR)
    })
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    outcome
}
