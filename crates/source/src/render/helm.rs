//! `helm template`. Helm is given no cluster.

use std::path::Path;
use std::sync::Arc;

use super::chart::{self, Replica};
use super::{DEADLINE, Workshop, read_output, stderr, within};
use crate::child::Child;
use crate::tree::{Tree, join};
use crate::{Document, Error, Problem, Release};

pub(super) async fn template(
    tree: &Arc<Tree>,
    folder: String,
    release: &Release,
    workshop: &Workshop<'_>,
) -> Result<Vec<Document>, Error> {
    let arguments = arguments(release)?;
    let scratch = workshop.area.scratch().await?;
    let (home, root) = (scratch.path(), scratch.path().join("files"));
    let chart = root.join(&folder);
    let (files, start, replica) = (Arc::clone(tree), folder.clone(), Replica::new(root.clone()));
    let mut replica = workshop.compute(move || copy_chart(&files, &start, replica)).await?;

    let run = || within(workshop.cores, helm("helm template", home, &chart).args(&arguments).run(DEADLINE));
    let mut output = run().await;
    if output.as_ref().is_err_and(lacks_dependencies) {
        replica = chart::complete(tree, &folder, replica, workshop).await?;
        output = run().await;
    }
    let finish = move || {
        replica.check_intact()?;
        let output = output.map_err(|error| stderr::explain(error, &root))?;
        let origins = Origins::new(&String::from_utf8_lossy(&output), &folder);
        read_output(&output, |line| origins.of(line))
    };
    workshop.compute(finish).await
}

fn helm(name: &'static str, home: &Path, chart: &Path) -> Child {
    Child::new(name, home).args([chart])
}

/// Each value is joined to its flag, so none can pass for a flag of its own.
fn arguments(release: &Release) -> Result<Vec<String>, Error> {
    // Helm runs the name as a template, with access to its environment.
    if release.name.contains('{') {
        return Err(Error::ReleaseName(release.name.clone()));
    }
    let single =
        [("name-template", &release.name), ("namespace", &release.namespace), ("kube-version", &release.kube_version)];
    let flags = single.into_iter().chain(release.api_versions.iter().map(|version| ("api-versions", version)));
    let flags = flags.filter(|(_, value)| !value.is_empty()).map(|(flag, value)| format!("--{flag}={value}"));
    Ok(flags.chain(["--include-crds".to_owned()]).collect())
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
