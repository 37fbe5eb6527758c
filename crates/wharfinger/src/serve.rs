//! `wharf serve`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use wharf_api::{Certificates, Monitoring, SessionOptions, Sessions};
use wharf_argo::control::Mode;
use wharf_controller::{Config, Monitor};
use wharf_view::Observatory;

use crate::cluster_args::{ClusterArgs, DEFAULT_NAMESPACE, SourceArgs};
use crate::metrics_args::MetricsArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Where the Applications, the settings and the ledgers are
    #[arg(short, long, default_value = DEFAULT_NAMESPACE)]
    namespace: String,
    /// The address for the API, the web UI, /healthz and /readyz
    #[arg(long, value_name = "IP:PORT", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    #[command(flatten)]
    metrics: MetricsArgs,
    /// The address that serves the artifacts of Flux's sources in plain HTTP, with no sign-in, once there is a source
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:9090")]
    artifact_listen: SocketAddr,
    /// Serve plain HTTP instead of TLS, as behind a proxy that ends TLS itself
    #[arg(long)]
    insecure: bool,
    /// Run beside Argo CD, and write only to the apps that `wharf takeover` has handed over
    #[arg(long)]
    alongside: bool,
    #[command(flatten)]
    source: SourceArgs,
    /// The folder in which plugins' sidecars put their sockets
    #[arg(long, value_name = "FOLDER", env = wharf_plugin::SOCKETS_VARIABLE, default_value = wharf_plugin::DEFAULT_SOCKETS)]
    plugin_sockets: std::path::PathBuf,
    /// All plugins, as NAME or NAME-VERSION. No app is rendered without one of these while its sidecar is starting
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    plugins: Vec<String>,
    /// How often to ask each repository for new commits; 0 for never [default: argocd-cm's timeout.reconciliation, or 120s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    poll_interval: Option<Duration>,
    /// [default: text on a terminal, otherwise json]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    wharf_argo::spec::parse_duration(text).ok_or("give a duration such as 30s or 3m")
}

pub async fn run(args: Args) -> Result<ExitCode> {
    start_logging(args.log_format, args.log_level);
    let stop = stop_on_signal()?;
    let tools = args.source.tools(args.cluster.connect().await?)?;
    tools.sources.use_plugins(args.plugin_sockets, &args.plugins);
    // The port is part of our identity, so it is taken before the Lease is.
    let listener = TcpListener::bind(args.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another --listen", args.listen))?;
    let address = listener.local_addr()?;
    let config = Config {
        namespace: args.namespace,
        identity: format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), address.port()),
        mode: if args.alongside { Mode::Alongside } else { Mode::Alone },
        poll_interval: args.poll_interval,
        artifact_listen: args.artifact_listen,
    };
    tracing::info!(version = env!("CARGO_PKG_VERSION"), %address, mode = ?config.mode, "starting");
    let monitor = Monitor::new(&tools.api, &config.namespace, args.metrics.options()?, stop.clone());
    let monitoring = Monitoring::new(monitor.clone());
    let metrics = args.metrics.listen(&monitoring).await?;
    let observatory = Observatory::new(tools.clone(), &config.namespace, config.mode);
    let options = SessionOptions { tls: !args.insecure, read_only: args.alongside };
    let sessions = Sessions::new(&tools.api, &config.namespace, options);
    let pages = monitoring
        .guarded(sessions.clone(), address)
        .merge(wharf_api::sign_in_router(sessions.clone()))
        .merge(wharf_ui::router(observatory.clone(), sessions.clone()));
    let routes = wharf_api::router(observatory, sessions.clone(), monitor.doorbell(), config.mode, pages);
    let certificates = (!args.insecure).then(|| Certificates::new(&tools.api, &config.namespace)).transpose()?;
    let server = async {
        sessions.prepare().await;
        wharf_api::serve(listener, routes, monitoring.probes(), certificates).await
    };
    tokio::select! {
        () = wharf_controller::serve(tools, config, monitor, stop) => tracing::info!("stopped"),
        never = server => match never {},
        never = metrics => match never {},
    }
    Ok(ExitCode::SUCCESS)
}

pub fn stop_on_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        drop(guard);
    });
    Ok(stop)
}

/// Only our own crates log. Libraries would log requests, and those can hold Secrets.
pub fn start_logging(format: Option<LogFormat>, level: LevelFilter) {
    let on_terminal = std::io::stderr().is_terminal();
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(on_terminal).with_target(false);
    let lines = match format.unwrap_or(if on_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => lines.boxed(),
    };
    let ours = Targets::new().with_target("wharf", level);
    tracing_subscriber::registry().with(lines).with(ours).init();
}
