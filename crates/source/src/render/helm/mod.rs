//! `helm template`. Helm is given no cluster but a facade of ours.

mod facade;
mod generated;
mod habits;
mod online;
mod steady;

use std::path::Path;
use std::sync::Arc;

use super::chart::{self, Replica};
use super::values::{Values, as_utf8};
use super::{DEADLINE, Workshop, read_output, sops, within};
use crate::child::Child;
use crate::confine::Access;
use crate::seal::Seal;
use crate::tree::{Tree, join};
use crate::{Document, Error, Problem, Recipe, display_url};

pub(super) async fn template(
    tree: &Arc<Tree>,
    folder: String,
    workshop: &Workshop<'_>,
) -> Result<Vec<Document>, Error> {
    let mut arguments = arguments(workshop.recipe)?;
    let scratch = workshop.area.scratch().await?;
    let (home, root) = (scratch.path(), scratch.path().join("files"));
    let chart = root.join(&folder);
    let (files, start, replica) = (Arc::clone(tree), folder.clone(), Replica::new(root.clone()));
    let mut replica = workshop.compute(move || copy_chart(&files, &start, replica)).await?;
    open_defaults(&root, &join(&folder, "values.yaml"), &mut replica.seal, workshop).await?;
    let values = Values::gather(tree, &folder, workshop).await?;
    values.write(home, &mut replica.seal)?;
    arguments.extend_from_slice(&values.flags);

    let mut helm =
        Helm { workshop, home, root: &root, folder: &folder, chart: &chart, values, arguments, ports: Vec::new() };
    let mut output = helm.run().await;
    if output.as_ref().is_err_and(lacks_dependencies) {
        replica = chart::complete(tree, &folder, replica, workshop).await?;
        output = helm.run().await;
    }
    if let Some(url) = output.as_ref().err().and_then(remote_schema) {
        if !workshop.keyring.permits(url) {
            let message = format!(
                "the chart's schema refers to {}; add that to the project's sourceRepos, or set skipSchemaValidation",
                display_url(url)
            );
            return Err(Problem::new(&folder, message).into());
        }
        crate::lock(&workshop.notes).is_untraceable = true;
        helm.ports = ports_for(url);
        output = helm.run().await;
    }
    let documents = helm.steady(helm.read(output).await).await;
    workshop.compute(move || replica.seal.check()).await.and(documents)
}

/// A chart that is ready to be rendered, as often as it takes.
struct Helm<'a> {
    workshop: &'a Workshop<'a>,
    home: &'a Path,
    /// Where the copy of the repository starts.
    root: &'a Path,
    folder: &'a str,
    chart: &'a Path,
    values: Values,
    arguments: Vec<String>,
    /// Those that the chart's schema needs.
    ports: Vec<u16>,
}

impl Helm<'_> {
    fn command(&self, ports: Vec<u16>) -> Child {
        let helm = Child::new("helm template", self.home).args([self.chart]).args(&self.arguments);
        helm.confined(Access { ports, ..Access::default() })
    }

    async fn run(&self) -> Result<Vec<u8>, Error> {
        within(self.workshop.programs, self.command(self.ports.clone()).run(DEADLINE)).await
    }

    async fn read(&self, output: Result<Vec<u8>, Error>) -> Result<Vec<Document>, Error> {
        let output = output.map_err(|error| match self.workshop.explain(error, self.root) {
            Error::Program { command, detail } => match self.values.fault(&detail) {
                Some(problem) => problem.into(),
                None => Error::Program { command, detail: self.values.rename(detail) },
            },
            other => other,
        })?;
        let folder = self.folder.to_owned();
        let read = move || {
            let origins = Origins::new(&String::from_utf8_lossy(&output), &folder);
            read_output(&output, |line| origins.of(line))
        };
        self.workshop.compute(read).await
    }
}

/// Each value is joined to its flag, so none can pass for a flag of its own.
fn arguments(Recipe { release, helm, .. }: &Recipe) -> Result<Vec<String>, Error> {
    // Helm runs the name as a template, with access to its environment.
    if release.name.contains('{') {
        return Err(Error::ReleaseName(release.name.clone()));
    }
    let single =
        [("name-template", &release.name), ("namespace", &release.namespace), ("kube-version", &release.kube_version)];
    let flags = single.into_iter().chain(release.api_versions.iter().map(|version| ("api-versions", version)));
    let flags = flags.filter(|(_, value)| !value.is_empty()).map(|(flag, value)| format!("--{flag}={value}"));
    let switches = [
        ("--include-crds", !helm.skip_crds),
        ("--skip-tests", helm.skip_tests),
        ("--skip-schema-validation", helm.skip_schema_validation),
    ];
    Ok(flags.chain(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.to_owned())).collect())
}

/// A chart's own values may be encrypted too, or in UTF-16.
async fn open_defaults(root: &Path, file: &str, seal: &mut Seal, workshop: &Workshop<'_>) -> Result<(), Error> {
    let Ok(saved) = tokio::fs::read(root.join(file)).await else { return Ok(()) };
    seal.confirm(&root.join(file), &saved).map_err(Error::cache)?;
    let plain = as_utf8(sops::open(file, saved.clone(), workshop).await?);
    if plain == saved { Ok(()) } else { seal.write(root.join(file), &plain) }
}

/// The address that a `$ref` in the schema of the values could not be loaded from, as Helm had no network.
fn remote_schema(error: &Error) -> Option<&str> {
    let Error::Program { detail, .. } = error else { return None };
    let (url, _) = detail.split_once("failing loading \"")?.1.split_once('"')?;
    (url.starts_with("http://") || url.starts_with("https://")).then_some(url)
}

/// The address's port, and those of the proxies that may stand before it.
fn ports_for(url: &str) -> Vec<u16> {
    let proxies = ["HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy"].map(std::env::var);
    let port = |url: &str| {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let written = rest.split('/').next().and_then(|host| host.rsplit_once(':')?.1.parse().ok());
        written.unwrap_or(if scheme == "https" { 443 } else { 80 })
    };
    proxies.iter().flatten().map(String::as_str).chain([url]).filter(|url| !url.is_empty()).map(port).collect()
}

fn copy_chart(tree: &Tree, folder: &str, mut replica: Replica) -> Result<Replica, Error> {
    if tree.entry(&join(folder, "Chart.yaml")).is_none() {
        return Err(Problem::new(folder, "there is no Chart.yaml here; add one, or correct the path").into());
    }
    replica.add(tree, folder).map(|()| replica)
}

/// Helm has only its words to tell this failure from others.
fn lacks_dependencies(error: &Error) -> bool {
    matches!(error, Error::Program { detail, .. } if detail.contains("but missing in charts"))
}

/// The template behind each part of Helm's output, from the comment that Helm puts after each `---`.
struct Origins {
    chart_file: String,
    starts: Vec<(usize, String)>,
}

impl Origins {
    fn new(output: &str, folder: &str) -> Self {
        let pairs = (1..).zip(output.lines().zip(output.lines().skip(1)));
        let starts = pairs.filter(|(_, (line, _))| *line == "---").filter_map(|(number, (_, next))| {
            // The path starts with the chart's name, which need not be its folder's.
            let (_, template) = next.strip_prefix("# Source: ")?.split_once('/')?;
            Some((number, join(folder, template)))
        });
        Self { chart_file: join(folder, "Chart.yaml"), starts: starts.collect() }
    }

    fn of(&self, line: usize) -> String {
        let before = &self.starts[..self.starts.partition_point(|(start, _)| *start <= line)];
        before.last().map_or(&self.chart_file, |(_, file)| file).clone()
    }
}
