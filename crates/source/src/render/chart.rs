//! A private copy of a chart for Helm to work on.
//!
//! Helm follows links wherever they lead and writes dependencies beside the chart. The copy has no links, and no
//! other render reads it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::{DEADLINE, Workshop, fail_on, read_settings, stderr, within};
use crate::child::Child;
use crate::confine::Access;
use crate::dependencies::{self, Dependency, Origin};
use crate::seal::Seal;
use crate::tree::{Entry, Tree, file_name, join, relative_to};
use crate::{Address, Error, Files, Keyring, Problem, lock, semver};

/// Links to folders can make a small repository endless.
const MAX_ENTRIES: usize = 50_000;
const MAX_MIB: usize = 256;

/// Fills the `charts/` folder of a chart in the replica as `helm dependency build` would, for when Helm misses a
/// dependency. The downloads are ours, so Helm needs neither the network nor a login.
pub(super) async fn complete(
    tree: &Arc<Tree>,
    chart: &str,
    mut replica: Replica,
    workshop: &Workshop<'_>,
) -> Result<Replica, Error> {
    let asked = Instant::now();
    let (files, start, keyring) = (Arc::clone(tree), chart.to_owned(), workshop.keyring.clone());
    let prepare = move || {
        let (file, dependencies) = dependencies_of(&files, &start, &keyring)?;
        let mut local = Vec::new();
        for Dependency { name, version, origin } in &dependencies {
            if let Origin::Folder(path) = origin {
                let folder = local_folder(&files, &start, &file, path)?;
                replica.add(&files, &folder)?;
                let repository = format!("file://{}", replica.root.join(folder).display());
                let alias = format!("local-{}", local.len());
                local.push(json!({"name": name, "alias": alias, "version": version, "repository": repository}));
            }
        }
        replica.remove_archives(&start, &dependencies)?;
        Ok((replica, dependencies, local))
    };
    let (mut replica, dependencies, local) = workshop.compute(prepare).await?;
    let mut archives = if local.is_empty() { Vec::new() } else { pack(local, &replica.root, workshop).await? };
    for Dependency { version, origin, .. } in &dependencies {
        if let Origin::Server(address) = origin {
            archives.push(within(workshop.downloads, download(address, version, asked, workshop)).await?);
        }
        if archives.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > MAX_MIB << 20 {
            return Err(Error::TooLarge {
                what: "the sum of the chart's dependencies".to_owned(),
                mib: MAX_MIB as u64,
            });
        }
    }
    let charts = join(chart, "charts");
    workshop.compute(move || replica.add_archives(&charts, &archives).map(|()| replica)).await
}

/// With the file that lists them. Charts of the first API version keep them in a file of their own.
fn dependencies_of(tree: &Tree, chart: &str, keyring: &Keyring) -> Result<(String, Vec<Dependency>), Problem> {
    let present = |name: &str| Some(join(chart, name)).filter(|file| tree.entry(file).is_some());
    let file = present("requirements.yaml").unwrap_or_else(|| join(chart, "Chart.yaml"));
    let lock = present("requirements.lock").or_else(|| present("Chart.lock"));
    let lock = lock.map(|lock| read_settings(tree, &lock)).transpose()?;
    let dependencies = dependencies::read(&file, &read_settings(tree, &file)?, lock.as_ref(), keyring)?;
    Ok((file, dependencies))
}

fn local_folder(tree: &Tree, chart: &str, file: &str, path: &str) -> Result<String, Problem> {
    let refuse = |why| Problem::new(file, format!("the dependency \"file://{path}\" {why}"));
    let folder =
        relative_to(chart, path).ok_or_else(|| refuse("leads out of the repository; use a relative path inside it"))?;
    match tree.resolve(&folder)? {
        Some((_, Entry::Folder)) => Ok(folder),
        _ => Err(refuse("is no folder in the repository; correct the path")),
    }
}

/// A file's name and its content.
type Archive = (String, Vec<u8>);

async fn download(address: &Address, wanted: &str, asked: Instant, workshop: &Workshop<'_>) -> Result<Archive, Error> {
    let Workshop { sources, keyring, .. } = workshop;
    let version = sources.resolve(address, wanted, keyring, asked).await?;
    lock(&workshop.notes).has_dependencies = true;
    // A range may stand for another version by the next commit.
    lock(&workshop.notes).is_untraceable |= !semver::is_exact(wanted);
    let name = format!("{}-{version}.tgz", file_name(&address.chart)).replace('/', "-");
    let checkout = sources.checkout(&Files::Pinned(address.at(version)), keyring).await?;
    let no_chart = || Error::Fetch { url: crate::display_url(&address.url), detail: format!("{name} is not a chart") };
    let bytes = checkout.packed().await?.ok_or_else(no_chart)?;
    Ok((name, bytes))
}

/// Has Helm pack folders of the replica by its own rules, for a stand-in chart that depends on nothing else.
async fn pack(dependencies: Vec<Value>, root: &Path, workshop: &Workshop<'_>) -> Result<Vec<Archive>, Error> {
    let home = workshop.area.scratch().await?;
    let chart = home.path().join("chart");
    let settings = json!({"apiVersion": "v2", "name": "chart", "version": "1.0.0", "dependencies": dependencies});
    tokio::fs::create_dir(&chart).await.map_err(Error::cache)?;
    tokio::fs::write(chart.join("Chart.yaml"), settings.to_string()).await.map_err(Error::cache)?;
    let build = Child::new("helm dependency build", home.path()).args([&chart]).args(["--skip-refresh"]);
    let build = build.confined(Access { read: vec![root.to_owned()], ..Access::default() });
    within(workshop.programs, build.run(DEADLINE)).await.map_err(|error| stderr::explain(error, root))?;
    let read = |entry: fs::DirEntry| Ok((entry.file_name().to_string_lossy().into_owned(), fs::read(entry.path())?));
    let read_all =
        move || fs::read_dir(chart.join("charts"))?.map(|entry| read(entry?)).collect::<std::io::Result<_>>();
    workshop.compute(move || read_all().map_err(Error::cache)).await
}

/// Files at the same paths under `root` as in the repository.
pub(super) struct Replica {
    root: PathBuf,
    paths: BTreeSet<String>,
    bytes: usize,
    /// Helm renders whatever it finds, so a template that vanished or was emptied would go unnoticed.
    pub seal: Seal,
}

impl Replica {
    pub fn new(root: PathBuf) -> Self {
        Self { root, paths: BTreeSet::new(), bytes: 0, seal: Seal::default() }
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
        self.seal.write(self.root.join(path), content)
    }

    /// Helm replaces every archive but those of dependencies that have no repository.
    fn remove_archives(&mut self, chart: &str, dependencies: &[Dependency]) -> Result<(), Error> {
        let charts = join(chart, "charts/");
        let vendored = || dependencies.iter().filter(|it| matches!(it.origin, Origin::Vendored));
        let is_kept = |stem: &str| {
            vendored().any(|it| stem.strip_prefix(&format!("{}-", it.name)).map_or(stem == it.name, semver::is_exact))
        };
        let is_outdated = |path: &String| {
            let stem = path.strip_prefix(&charts).and_then(|name| name.strip_suffix(".tgz"));
            stem.is_some_and(|stem| !stem.contains('/') && !is_kept(stem)) && self.root.join(path).is_file()
        };
        let outdated: Vec<_> = self.paths.extract_if(.., is_outdated).collect();
        outdated.iter().try_for_each(|path| self.seal.remove(&self.root.join(path))).map_err(Error::cache)
    }

    fn add_archives(&mut self, folder: &str, archives: &[Archive]) -> Result<(), Error> {
        fs::create_dir_all(self.root.join(folder)).map_err(Error::cache)?;
        for (name, content) in archives {
            self.write(&join(folder, name), content)?;
            self.paths.insert(join(folder, name));
        }
        Ok(())
    }
}
