//! What `tree`, `why` and `unmanaged` share: a map of the cluster, and the way they print.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::Serialize;
use wharf_argo::Application;
use wharf_argo::control::Mode;
use wharf_cluster::Api;
use wharf_engine::lineage::Evidence;
use wharf_view::plan::words;
use wharf_view::{Error, Map, Observatory, Site};

use crate::cluster_args::SourceArgs;
use crate::output::{Format, Report, printable};

const FORBIDDEN: &str = " is not shown: listing it is forbidden";
/// Of the forbidden kinds, so that they fit on a line.
const MOST_NAMED: usize = 3;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Shape {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The format
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Shape,
}

impl OutputArgs {
    pub fn show(&self, report: &Report, json: &impl Serialize) -> Result<()> {
        report.show(if matches!(self.output, Shape::Json) { Format::Json } else { Format::Text }, json)
    }
}

pub struct Sight {
    pub observatory: Observatory,
    pub site: Site,
    pub map: Arc<Map>,
    /// They have been printed to standard error.
    pub problems: Vec<String>,
}

impl Sight {
    /// `cluster` is a name or a server, and by default the controller's own.
    pub async fn of_cluster(api: Api, home: &str, cluster: Option<&str>) -> Result<Self> {
        Self::take(api, home, async |observatory| observatory.site(cluster.unwrap_or_default()).await).await
    }

    pub async fn of_app(api: Api, home: &str, app: &Application) -> Result<Self> {
        Self::take(api, home, async |observatory| observatory.site_of(app).await).await
    }

    async fn take(api: Api, home: &str, find: impl AsyncFn(&Observatory) -> Result<Site, Error>) -> Result<Self> {
        let observatory = Observatory::new(SourceArgs::default().tools(api)?, home, Mode::default());
        let advised = |error| match error {
            Error::Cluster(_) => anyhow!(error).context("cannot read the cluster; check --context and --kubeconfig"),
            error => anyhow!(error),
        };
        let site = find(&observatory).await.map_err(advised)?;
        let map = site.map().await.map_err(advised)?;
        let problems = summed_up(&site.problems(&map));
        for problem in &problems {
            writeln!(std::io::stderr(), "warning: {}", one_line(problem)).ok();
        }
        Ok(Self { observatory, site, map, problems })
    }
}

/// The evidence for an edge, as JSON has it.
#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    pub rule: String,
    pub evidence: String,
}

impl From<&Evidence> for Reason {
    fn from(evidence: &Evidence) -> Self {
        Self { rule: evidence.name().to_owned(), evidence: evidence.to_string() }
    }
}

/// A line break in a name or a message could pass for another row.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

fn summed_up(problems: &[String]) -> Vec<String> {
    let forbidden: Vec<&str> = problems.iter().filter_map(|problem| problem.strip_suffix(FORBIDDEN)).collect();
    let summary = (!forbidden.is_empty()).then(|| {
        let (named, rest) = forbidden.split_at(forbidden.len().min(MOST_NAMED));
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {}", words::count(rest.len(), "more kind")) };
        format!(
            "listing {}{more} is forbidden, so they are not shown; ask to list and watch them in all namespaces",
            named.join(", ")
        )
    });
    problems.iter().filter(|problem| !problem.ends_with(FORBIDDEN)).cloned().chain(summary).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forbidden_kinds_take_one_line() {
        let mut problems: Vec<String> = ["A", "B", "C", "D", "E"].map(|kind| format!("{kind}{FORBIDDEN}")).into();
        problems.push("a rule is skipped".to_owned());
        let lines = summed_up(&problems);
        assert_eq!((lines.len(), lines[0].as_str()), (2, "a rule is skipped"));
        assert!(lines[1].starts_with("listing A, B, C and 2 more kinds is forbidden"));
    }
}
