//! `wharf plugin-server`, which is also what this program is under the name `argocd-cmp-server`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tracing_subscriber::filter::LevelFilter;
use wharf_plugin::{Config, DEFAULT_SOCKETS, SOCKETS_VARIABLE, Server};

use crate::serve::{LogFormat, start_logging, stop_on_signal};

const ARGO_NAME: &str = "argocd-cmp-server";
const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

#[derive(clap::Args)]
pub struct Args {
    /// The folder that holds plugin.yaml
    #[arg(long, value_name = "FOLDER", default_value = "/home/argocd/cmp-server/config")]
    config_dir_path: PathBuf,
    /// The folder for the socket, which the controller shares
    #[arg(long, value_name = "FOLDER", env = SOCKETS_VARIABLE, default_value = DEFAULT_SOCKETS)]
    plugin_sockets: PathBuf,
    /// Where repositories are unpacked [default: TMPDIR, or /tmp]
    #[arg(long, value_name = "FOLDER", env = "ARGOCD_CMP_WORKDIR")]
    work_dir: Option<PathBuf>,
    /// Start although a service account token is mounted, which every repository may then be able to read
    #[arg(long)]
    allow_service_account_token: bool,
    /// [default: text on a terminal, otherwise json]
    #[arg(long, alias = "logformat", value_name = "FORMAT", env = "ARGOCD_CMP_SERVER_LOGFORMAT", ignore_case = true)]
    log_format: Option<LogFormat>,
    /// error, warn, info, debug or trace
    #[arg(long, alias = "loglevel", value_name = "LEVEL", env = "ARGOCD_CMP_SERVER_LOGLEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// Argo CD's flags for tracing, which an existing sidecar may have
    #[arg(long, hide = true, aliases = ["otlp-insecure", "otlp-headers", "otlp-attrs", "otlp-sample-ratio"])]
    #[arg(num_args = 0..=1, default_missing_value = "")]
    otlp_address: Vec<String>,
}

/// The command line, with this subcommand put in if the program was started under Argo CD's name for it.
pub fn command_line() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.first().is_some_and(|program| Path::new(program).ends_with(ARGO_NAME)) {
        words.splice(..1, ["wharf".into(), "plugin-server".into()]);
    }
    words
}

pub async fn run(args: Args) -> Result<ExitCode> {
    start_logging(args.log_format, args.log_level);
    if !args.allow_service_account_token {
        refuse_token(Path::new(TOKEN))?;
    }
    let config = Config::read(&args.config_dir_path)?;
    let plugin = config.name.clone();
    config.warnings.iter().for_each(|warning| tracing::warn!(plugin, "plugin.yaml: {warning}"));
    if !args.otlp_address.is_empty() {
        tracing::warn!("the --otlp flags are ignored: no traces are sent");
    }
    let stop = stop_on_signal()?;
    let server = Server::bind(config, &args.plugin_sockets, &args.work_dir.unwrap_or_else(std::env::temp_dir))?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), plugin, "serving");
    server.serve(stop).await;
    Ok(ExitCode::SUCCESS)
}

fn refuse_token(token: &Path) -> Result<()> {
    ensure!(
        !token.exists(),
        "a service account token is mounted at {}, where a repository's code could read it. Set \
         automountServiceAccountToken: false on the Pod and mount the token in the controller's container alone, or \
         pass --allow-service-account-token",
        token.display()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mounted_token_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let token = folder.path().join("token");
        assert!(refuse_token(&token).is_ok());
        std::fs::write(&token, "").unwrap();
        assert!(refuse_token(&token).unwrap_err().to_string().contains("--allow-service-account-token"));
    }
}
