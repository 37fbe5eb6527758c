//! The flags of `wharf serve` that are about metrics.

use std::convert::Infallible;
use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow};
use tokio::net::TcpListener;
use wharf_api::Monitoring;
use wharf_controller::MetricsOptions;

#[derive(clap::Args)]
pub struct MetricsArgs {
    /// An address that serves /metrics, /healthz and /readyz in plain HTTP, with no sign-in
    #[arg(long, value_name = "IP:PORT")]
    metrics_listen: Option<SocketAddr>,
    /// The labels of Applications to export in argocd_app_labels
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    #[arg(env = "ARGOCD_APPLICATION_CONTROLLER_METRICS_APPLICATION_LABELS")]
    metrics_application_labels: Vec<String>,
    /// The types of condition to export in argocd_app_condition
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',')]
    #[arg(env = "ARGOCD_APPLICATION_CONTROLLER_METRICS_APPLICATION_CONDITIONS")]
    metrics_application_conditions: Vec<String>,
}

impl MetricsArgs {
    pub fn options(&self) -> Result<MetricsOptions> {
        MetricsOptions::new(&self.metrics_application_labels, &self.metrics_application_conditions)
            .map_err(|fault| anyhow!("--metrics-application-labels: {fault}"))
    }

    /// Takes the port, if one is asked for, and gives what serves it.
    pub async fn listen(&self, monitoring: &Monitoring) -> Result<impl Future<Output = Infallible> + use<>> {
        let mut listener = None;
        if let Some(address) = self.metrics_listen {
            let advice = || format!("cannot listen on {address}; choose another --metrics-listen");
            let bound = listener.insert(TcpListener::bind(address).await.with_context(advice)?);
            tracing::info!(address = %bound.local_addr()?, "serving metrics");
        }
        let routes = monitoring.open();
        Ok(async move {
            match listener {
                Some(listener) => wharf_api::serve_plainly(listener, routes).await,
                None => std::future::pending().await,
            }
        })
    }
}
