//! A private copy of a chart for Helm to work on.
//!
//! Helm follows links wherever they lead and writes dependencies beside the chart. The copy has no links, and no
//! other render reads it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::{DEADLINE, Workshop, fail_on, read_settings, stderr, within};
use crate::child::Child;
use crate::tree::{Entry, Tree, file_name, join, relative_to};
use crate::{Error, Problem};

/// Links to folders can make a small repository endless.
const MAX_ENTRIES: usize = 50_000;
const MAX_MIB: usize = 256;
const DEPENDENCY_FILES: [&str; 4] = ["Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"];

/// Fills the `charts/` folder of a chart in the replica with its dependencies, for when Helm misses one.
pub(super) async fn complete(
    tree: &Arc<Tree>,
    chart: &str,
    mut replica: Replica,
    workshop: &Workshop<'_>,
) -> Result<Replica, Error> {
    let home = workshop.area.scratch().await?;
    let (files, start, list) = (Arc::clone(tree), chart.to_owned(), home.path().join("repositories.yaml"));
    let build = Child::new("helm dependency build", home.path())
        .args([replica.root.join(chart)])
        .env("HELM_REPOSITORY_CONFIG", &list);
    let (keyring, _) = (workshop.keyring.clone(), workshop.sources);
    let prepare = move || {
        let Dependencies { folders, servers } = Dependencies::of(&files, &start)?;
        if let Some(url) = servers.iter().find(|url| !keyring.permits(url)) {
            return Err(Error::Forbidden { url: crate::display_url(url) });
        }
        folders.iter().try_for_each(|folder| replica.add(&files, folder))?;
        replica.forget_archives(&start);
        let entries =
            servers.iter().enumerate().map(|(at, url)| json!({"name": format!("repository-{at}"), "url": url}));
        fs::write(list, json!({"repositories": entries.collect::<Vec<_>>()}).to_string()).map_err(Error::cache)?;
        Ok(replica)
    };
    let replica = workshop.compute(prepare).await?;
    within(workshop.downloads, build.run(DEADLINE)).await.map_err(|error| stderr::explain(error, &replica.root))?;
    Ok(replica)
}

/// Files at the same paths under `root` as in the repository.
pub(super) struct Replica {
    root: PathBuf,
    paths: BTreeSet<String>,
    bytes: usize,
}

impl Replica {
    pub fn new(root: PathBuf) -> Self {
        Self { root, paths: BTreeSet::new(), bytes: 0 }
    }

    pub fn add(&mut self, tree: &Tree, folder: &str) -> Result<(), Error> {
        let mut problems = Vec::new();
        // Each path to copy, and the real folders that hold it.
        let mut ahead = vec![(folder.to_owned(), Vec::new())];
        while let Some((path, mut holders)) = ahead.pop() {
            if !self.paths.insert(path.clone()) {
                continue;
            }
            match tree.follow(&path) {
                Ok((real, _)) if holders.contains(&real) => {
                    problems.push(Problem::new(&path, "this symlink leads to a folder that holds it; remove it"));
                }
                Ok((real, Entry::Folder)) => {
                    fs::create_dir_all(self.root.join(&path)).map_err(Error::cache)?;
                    let children = tree.children(&real)?;
                    holders.push(real);
                    let child = |(child, _): &(String, Entry)| (join(&path, file_name(child)), holders.clone());
                    ahead.extend(children.iter().rev().map(child));
                }
                Ok(_) => match tree.read(&path) {
                    Ok(content) => self.write(&path, &content)?,
                    Err(problem) => problems.push(problem),
                },
                Err(problem) => problems.push(problem),
            }
            if self.paths.len() > MAX_ENTRIES || self.bytes > MAX_MIB << 20 {
                let message =
                    format!("the chart has over {MAX_ENTRIES} files or {MAX_MIB} MiB; give it a folder of its own");
                return Err(Problem::new(folder, message).into());
            }
        }
        fail_on(problems)
    }

    fn write(&mut self, path: &str, content: &[u8]) -> Result<(), Error> {
        self.bytes += content.len();
        fs::write(self.root.join(path), content).map_err(Error::cache)
    }

    /// Helm renders whichever templates it finds, so one that vanished from the cache would go unnoticed.
    pub fn check_intact(&self) -> Result<(), Error> {
        self.paths.iter().try_for_each(|path| fs::metadata(self.root.join(path)).map(drop)).map_err(Error::cache)
    }

    /// Building a chart's dependencies removes the archives that are out of date.
    pub fn forget_archives(&mut self, chart: &str) {
        let charts = join(chart, "charts/");
        self.paths.retain(|path| !(path.starts_with(&charts) && path.ends_with(".tgz")));
    }
}

/// Where a chart's dependencies come from.
#[derive(Default)]
pub(super) struct Dependencies {
    /// Paths in the repository.
    pub folders: BTreeSet<String>,
    /// Addresses of chart repositories.
    pub servers: BTreeSet<String>,
}

impl Dependencies {
    /// The lock files are read too, because it is they that Helm builds from.
    pub fn of(tree: &Tree, chart: &str) -> Result<Self, Problem> {
        let mut found = Self::default();
        for file in DEPENDENCY_FILES.map(|name| join(chart, name)).iter().filter(|file| tree.entry(file).is_some()) {
            let settings = read_settings(tree, file)?;
            let listed = fields(&settings, "DEPENDENCIES").filter_map(serde_json::Value::as_array).flatten();
            for dependency in listed {
                let texts = |name| fields(dependency, name).filter_map(serde_json::Value::as_str);
                if texts("NAME").chain(texts("VERSION")).any(|text| text.contains("..")) {
                    return Err(Problem::new(file, "a dependency's name or version has .. in it; correct it"));
                }
                texts("REPOSITORY").try_for_each(|repository| found.add(tree, chart, file, repository))?;
            }
        }
        Ok(found)
    }

    fn add(&mut self, tree: &Tree, chart: &str, file: &str, repository: &str) -> Result<(), Problem> {
        if let Some(path) = repository.strip_prefix("file://") {
            let refuse = |why| Problem::new(file, format!("the dependency {repository:?} {why}"));
            let leaves = || refuse("leads out of the repository; use a relative path inside it");
            let folder = relative_to(chart, path).ok_or_else(leaves)?;
            if !matches!(tree.resolve(&folder)?, Some((_, Entry::Folder))) {
                return Err(refuse("is no folder in the repository; correct the path"));
            }
            self.folders.insert(folder);
        } else if repository.starts_with("http://") || repository.starts_with("https://") {
            self.servers.insert(repository.to_owned());
        }
        Ok(())
    }
}

/// Go matches field names in any letter case.
fn fields<'a>(map: &'a serde_json::Value, upper: &'a str) -> impl Iterator<Item = &'a serde_json::Value> {
    map.as_object().into_iter().flatten().filter(move |(key, _)| key.to_uppercase() == upper).map(|(_, value)| value)
}
