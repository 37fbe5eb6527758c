//! `wharf`: a GitOps controller for Kubernetes that is safe around operators.

mod approve;
mod cluster_args;
mod completions;
mod crds;
mod doctor;
mod handback;
mod handover;
mod health;
mod input;
mod install;
#[cfg(test)]
mod manual;
mod metrics_args;
mod named_app;
mod output;
mod pause;
mod plan;
mod plugin_server;
mod render;
mod serve;
mod sight;
mod takeover;
mod tree;
mod unmanaged;
mod why;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// glibc keeps all that a burst of work has used. jemalloc has a thread that gives it back, even while ours sleep, and
/// it maps little in advance, which the children's limits on their data rely on. `.cargo/config.toml` tunes it.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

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
    /// Put the controller on a cluster, or upgrade it
    Install(install::Args),
    /// Take the controller off a cluster. What apps deployed, the apps and their ledgers stay
    Uninstall(install::uninstall::Args),
    /// Show what a sync would do. Exits with 0 for nothing, 1 for findings and 2 for an error
    Plan(plan::Args),
    /// Draw an app's objects, and all that operators made of them
    Tree(tree::Args),
    /// Trace an object to its app, file and commit, and tell whether anything could prune it
    Why(why::Args),
    /// List what came from no app
    Unmanaged(unmanaged::Args),
    /// Show the deletes that an app holds back, and let them go ahead
    Approve(approve::Args),
    /// Stop syncing and deleting, for one app or all
    Pause(pause::Args),
    /// Lift a pause
    Resume(pause::Scope),
    /// Find what Argo CD would destroy, and what stands in the way of a takeover. It only reads
    Doctor(doctor::Args),
    /// Hand apps from Argo CD to a controller that runs beside it
    Takeover(takeover::Args),
    /// Give an app to Argo CD, unless that would destroy something
    Handback(handback::Args),
    /// Print the objects of a file or folder, as an app would get them. It needs no cluster
    Render(render::Args),
    /// Print the health of the object in a file, by the built-in check or a Lua script. It needs no cluster
    Health(health::Args),
    /// Print the CustomResourceDefinitions that the controller needs
    Crds(crds::Args),
    /// Run a config management plugin from its plugin.yaml, as a sidecar of the controller
    PluginServer(plugin_server::Args),
    /// Print the script that makes a shell complete commands and flags
    Completions(completions::Args),
    /// The controller's own child process, which evaluates jq within limits
    #[command(hide = true)]
    JqPaths,
    /// The controller's own child process, which evaluates CEL within limits
    #[command(hide = true)]
    CelTests,
    /// The controller's own child process, which evaluates Jsonnet within limits
    #[command(hide = true)]
    EvaluateJsonnet,
    /// The controller's own child process, which runs Lua within limits
    #[command(hide = true)]
    LuaScripts,
}

fn main() -> ExitCode {
    let outcome = match Cli::parse_from(plugin_server::command_line()).command {
        Command::Serve(args) => block_on(serve::run(args)),
        Command::Install(args) => block_on(install::run(args)),
        Command::Uninstall(args) => block_on(install::uninstall::run(args)),
        Command::Plan(args) => block_on(plan::run(args)),
        Command::Tree(args) => block_on(tree::run(args)),
        Command::Why(args) => block_on(why::run(args)),
        Command::Unmanaged(args) => block_on(unmanaged::run(args)),
        Command::Approve(args) => block_on(approve::run(args)),
        Command::Pause(args) => block_on(pause::pause(args)),
        Command::Resume(scope) => block_on(pause::resume(scope)),
        Command::Doctor(args) => block_on(doctor::run(args)),
        Command::Takeover(args) => block_on(takeover::run(args)),
        Command::Handback(args) => block_on(handback::run(args)),
        Command::Render(args) => block_on(render::run(args)),
        Command::Health(args) => block_on(health::run(args)),
        Command::LuaScripts => return wharf_script::answer_lua_requests(),
        Command::Crds(args) => crds::run(&args),
        Command::PluginServer(args) => block_on(plugin_server::run(args)),
        Command::Completions(args) => completions::run(&args, &Cli::command()),
        Command::EvaluateJsonnet => return wharf_script::jsonnet::answer_request(),
        Command::CelTests => return wharf_script::answer_cel_request(),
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
