//! Packs a chart as Flux does: with the dependencies that it lacks, other default values and another version.

use std::io::Read;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use wharf_manifest::yaml;

use super::package::{CHART, ChartFacts, Package, parse};
use super::{Order, Stored, despite_damage};
use crate::dependencies::{self, Dependency, Origin};
use crate::tree::{Entry, Tree, join, normalise, relative_to};
use crate::{Address, Error, Files, Keyring, Pinned, Problem, Sources, blocking, display_url, semver};

#[derive(Clone, Debug, Hash)]
pub struct Packing {
    pub origin: ChartOrigin,
    /// In place of the chart's own.
    pub version: Option<String>,
    /// They replace `values.yaml`. Paths are from the root of the files, or of a chart that is pulled.
    pub values_files: Vec<String>,
    pub ignore_missing_values_files: bool,
    /// Those that its [`Outline`] lacks.
    pub dependencies: Vec<(Pinned, Keyring)>,
    /// A version can be published again. With another number here it is pulled again.
    pub edition: i64,
}

#[derive(Clone, Debug, Hash)]
pub enum ChartOrigin {
    Pulled(Pinned),
    /// A folder or an archive.
    Path(Files, String),
}

/// What is known of a chart before it is packed.
pub struct Outline {
    pub facts: ChartFacts,
    /// The dependencies that must come from servers, each with its version or range.
    pub lacking: Vec<(Address, String)>,
}

/// A chart as it was found.
struct Found {
    package: Package,
    /// If it came packed.
    archive: Option<Vec<u8>>,
    lacking: Vec<(Address, String)>,
}

impl Sources {
    pub async fn outline(&self, files: &Files, path: &str, keyring: &Keyring) -> Result<Outline, Error> {
        despite_damage(1, || Box::pin(self.outline_once(files, path, keyring))).await
    }

    async fn outline_once(&self, files: &Files, path: &str, keyring: &Keyring) -> Result<Outline, Error> {
        let (checkout, path) = (self.checkout(files, keyring).await?, path.to_owned());
        let tree = Arc::clone(&checkout.tree);
        let outline = blocking(move || {
            let Found { package, lacking, .. } = find(&tree, &path)?;
            Ok(Outline { facts: package.facts()?, lacking })
        });
        match outline.await {
            Err(error) => checkout.check_intact().await.and(Err(error)),
            outline => outline,
        }
    }

    /// An artifact that is a packed chart.
    pub async fn chart(&self, order: &Order) -> Result<(Vec<u8>, ChartFacts), Error> {
        let (stored, mut file) = self.open_artifact(order).await?;
        blocking(move || {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(Error::cache)?;
            let facts =
                stored.chart.clone().map_or_else(|| Package::of_archive(&bytes, "the artifact")?.facts(), Ok)?;
            Ok((bytes, facts))
        })
        .await
    }

    pub(super) async fn store_chart(&self, packing: &Packing, keyring: &Keyring) -> Result<Stored, Error> {
        let (checkout, archive) = match &packing.origin {
            ChartOrigin::Pulled(chart) => (None, self.pull(chart, keyring).await?),
            ChartOrigin::Path(files, _) => (Some(self.checkout(files, keyring).await?), Vec::new()),
        };
        let mut dependencies = Vec::new();
        for (chart, keyring) in &packing.dependencies {
            dependencies.push(self.pull(chart, keyring).await?);
        }
        let (tree, packing) = (checkout.as_ref().map(|it| Arc::clone(&it.tree)), packing.clone());
        let written = self.store().write(self.area(), move |file| {
            let found = match (&packing.origin, &tree) {
                (ChartOrigin::Path(_, path), Some(tree)) => find(tree, path)?,
                _ => Found::packed(archive, "")?,
            };
            let Found { mut package, archive, .. } = found;
            let values_files = packing.finish(&mut package, tree.as_deref(), dependencies)?;
            let facts = package.facts()?;
            let written = match archive.filter(|_| packing.version.is_none() && values_files.is_empty()) {
                Some(archive) => file.write_all(&archive),
                None => package.write(&facts.name, file),
            };
            written.map(|()| (facts, values_files)).map_err(Error::cache)
        });
        let written = written.await;
        if let (Err(_), Some(checkout)) = (&written, checkout) {
            checkout.check_intact().await?;
        }
        let (mut stored, (facts, values_files)) = written?;
        (stored.chart, stored.values_files) = (Some(facts), values_files);
        Ok(stored)
    }

    async fn pull(&self, chart: &Pinned, keyring: &Keyring) -> Result<Vec<u8>, Error> {
        let packed = self.checkout(&Files::Pinned(chart.clone()), keyring).await?.packed().await?;
        let detail = format!("{} {} is not a chart", chart.address.chart, chart.revision);
        packed.ok_or_else(|| Error::Fetch { url: display_url(&chart.address.url), detail })
    }
}

impl Found {
    fn packed(archive: Vec<u8>, place: &str) -> Result<Self, Problem> {
        Ok(Self { package: Package::of_archive(&archive, place)?, archive: Some(archive), lacking: Vec::new() })
    }
}

/// A folder gets the dependencies that are in the same tree.
fn find(tree: &Tree, path: &str) -> Result<Found, Problem> {
    let mut package = match tree.resolve(path)? {
        Some((folder, Entry::Folder)) => Package::of_folder(tree, &folder)?,
        Some((file, _)) => return Found::packed(tree.read(&file)?, &file),
        None => return Err(Problem::new(path, "the source has no such chart; check the path and what is ignored")),
    };
    let mut lacking = Vec::new();
    let (file, missing) = missing_dependencies(&package)?;
    for Dependency { name, version, origin } in missing {
        let refuse = |why: &str| Problem::new(&file, format!("the dependency {name:?} {why}"));
        match origin {
            Origin::Vendored => return Err(refuse("has no repository, and is not in charts/")),
            Origin::Server(address) => lacking.push((address, version)),
            Origin::Folder(path) => {
                let place = relative_to(&package.place, &path).ok_or_else(|| refuse("leads out of the repository"))?;
                let local = match tree.resolve(&place)? {
                    Some((folder, Entry::Folder)) => Package::of_folder(tree, &folder)?,
                    Some((file, _)) => Package::of_archive(&tree.read(&file)?, &file)?,
                    None => return Err(refuse(&format!("is not at {place}; check the path and what is ignored"))),
                };
                let facts = local.facts()?;
                if semver::choose(&version, [facts.version.as_str()].into_iter()).is_none() {
                    return Err(refuse(&format!("has the version {}, which is not {version}", facts.version)));
                }
                package.put_all(&format!("charts/{}-{}", facts.name, facts.version), local)?;
            }
        }
    }
    Ok(Found { package, archive: None, lacking })
}

/// With the file that lists them.
fn missing_dependencies(package: &Package) -> Result<(String, Vec<Dependency>), Problem> {
    let first = |names: [&'static str; 2]| names.into_iter().find(|name| package.get(name).is_some());
    let list = first(["requirements.yaml", CHART]).unwrap_or(CHART);
    let lock = package.settings(first(["requirements.lock", "Chart.lock"]).unwrap_or("Chart.lock"))?;
    let (listed, present) = (package.settings(list)?.unwrap_or_default(), package.subcharts()?);
    let is_missing = |entry: &&Value| !present.contains(&dependencies::text(entry, "name"));
    let missing = json!({"dependencies": dependencies::entries(&listed).iter().filter(is_missing).collect::<Vec<_>>()});
    let file = join(&package.place, list);
    dependencies::read(&file, &missing, lock.as_ref(), &Keyring::default()).map(|missing| (file, missing))
}

impl Packing {
    /// Gives the files of values that it has found.
    fn finish(&self, package: &mut Package, tree: Option<&Tree>, pulled: Vec<Vec<u8>>) -> Result<Vec<String>, Problem> {
        for archive in pulled {
            let ChartFacts { name, version } = Package::of_archive(&archive, "a dependency")?.facts()?;
            package.put(&format!("charts/{name}-{version}.tgz"), archive)?;
        }
        let (mut values, mut used) = (Map::new(), Vec::new());
        for file in &self.values_files {
            let content = match tree {
                Some(tree) => tree.resolve(file)?.map(|(real, _)| tree.read(&real)).transpose()?,
                None => normalise(file).and_then(|path| package.get(&path).map(<[u8]>::to_vec)),
            };
            let root = if tree.is_some() { "source" } else { "chart" };
            match content.map(|bytes| parse(&bytes, file)).transpose()? {
                None if self.ignore_missing_values_files => continue,
                None => return Err(Problem::new(file, format!("no such file; write it from the root of the {root}"))),
                Some(Value::Object(layer)) => merge(&mut values, layer),
                Some(Value::Null) => {}
                Some(_) => return Err(Problem::new(file, "a file of values must hold a map")),
            }
            used.push(file.clone());
        }
        if !self.values_files.is_empty() {
            package.put("values.yaml", yaml::write(&values.into()).into_bytes())?;
        }
        if let (Some(version), Some(Value::Object(mut settings))) = (&self.version, package.settings(CHART)?) {
            settings.insert("version".to_owned(), version.as_str().into());
            package.put(CHART, yaml::write(&settings.into()).into_bytes())?;
        }
        Ok(used)
    }
}

/// A null stays, for Helm to act on.
fn merge(values: &mut Map<String, Value>, layer: Map<String, Value>) {
    for (key, value) in layer {
        match (values.get_mut(&key), value) {
            (Some(Value::Object(below)), Value::Object(above)) => merge(below, above),
            (_, value) => drop(values.insert(key, value)),
        }
    }
}
