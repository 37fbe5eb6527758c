//! A chart's files in memory, on their way from a folder or an archive into an archive.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use flate2::read::MultiGzDecoder;
use serde_json::Value;
use wharf_manifest::yaml;

use super::ignore::Rules;
use super::tarball::Tarball;
use crate::Problem;
use crate::dependencies::text;
use crate::semver::Version;
use crate::tree::{Entry, Tree, join, normalise};

pub(super) const CHART: &str = "Chart.yaml";
/// Helm loads no larger chart.
const MAX_MIB: usize = 100;

/// What a chart says of itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChartFacts {
    pub name: String,
    pub version: String,
}

pub(super) struct Package {
    /// What errors call its root.
    pub place: String,
    /// By their paths from that.
    files: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

impl Package {
    fn new(place: &str) -> Self {
        Self { place: place.to_owned(), files: BTreeMap::new(), bytes: 0 }
    }

    /// Without what `.helmignore` names.
    pub fn of_folder(tree: &Tree, folder: &str) -> Result<Self, Problem> {
        let (mut package, mut rules, mut ahead) = (Self::new(folder), Rules::default(), vec![folder.to_owned()]);
        let (prefix, ignore) = (join(folder, ""), join(folder, ".helmignore"));
        if tree.entry(&ignore) == Some(Entry::File) {
            rules.add_file(tree, &ignore)?;
        }
        rules.add(folder, "templates/.?*", &ignore)?;
        while let Some(folder) = ahead.pop() {
            for (path, entry) in tree.children(&folder)? {
                match entry {
                    _ if rules.leave_out(&path, entry != Entry::File) => {}
                    Entry::Folder => ahead.push(path),
                    Entry::Submodule => return Err(tree.submodule(&path)),
                    Entry::File | Entry::Link => package.put(&path[prefix.len()..], tree.read(&path)?)?,
                }
            }
        }
        Ok(package)
    }

    pub fn of_archive(archive: &[u8], place: &str) -> Result<Self, Problem> {
        let broken = |error: io::Error| Problem::new(place, format!("this is no chart's archive: {error}"));
        // The limit leaves room for the headers.
        let mut archive = tar::Archive::new(MultiGzDecoder::new(archive).take((2 * MAX_MIB as u64) << 20));
        let mut package = Self::new(place);
        for entry in archive.entries().map_err(broken)? {
            let (mut entry, mut content) = (entry.map_err(broken)?, Vec::new());
            let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            if let Some((_, path)) = path.split_once('/').filter(|_| entry.header().entry_type().is_file()) {
                let path = normalise(path).ok_or_else(|| broken(io::Error::other("a path leads out of it")))?;
                entry.read_to_end(&mut content).map_err(broken)?;
                package.put(&path, content)?;
            }
        }
        // The checksum comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(broken)?;
        Ok(package)
    }

    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(Vec::as_slice)
    }

    pub fn put(&mut self, path: &str, content: Vec<u8>) -> Result<(), Problem> {
        self.bytes += path.len() + content.len();
        self.files.insert(path.to_owned(), content);
        if self.bytes > MAX_MIB << 20 {
            return Err(Problem::new(&self.place, format!("the chart is larger than Helm's limit of {MAX_MIB} MiB")));
        }
        Ok(())
    }

    pub fn put_all(&mut self, folder: &str, other: Self) -> Result<(), Problem> {
        other.files.into_iter().try_for_each(|(path, content)| self.put(&join(folder, &path), content))
    }

    pub fn settings(&self, path: &str) -> Result<Option<Value>, Problem> {
        self.get(path).map(|bytes| parse(bytes, &join(&self.place, path))).transpose()
    }

    pub fn facts(&self) -> Result<ChartFacts, Problem> {
        let missing = || Problem::new(&self.place, "there is no Chart.yaml here, so this is no chart");
        facts(&self.settings(CHART)?.ok_or_else(missing)?, &join(&self.place, CHART))
    }

    /// The names of the charts in `charts/`.
    pub fn subcharts(&self) -> Result<Vec<String>, Problem> {
        let mut names = Vec::new();
        for (path, content) in &self.files {
            let place = join(&self.place, path);
            match path.strip_prefix("charts/").filter(|rest| !rest.starts_with(['_', '.'])).map(|it| it.split_once('/'))
            {
                Some(Some((_, CHART))) => names.push(text(&parse(content, &place)?, "name")),
                Some(None) if path.ends_with(".tgz") => names.push(Self::of_archive(content, &place)?.facts()?.name),
                _ => {}
            }
        }
        Ok(names)
    }

    pub fn write(&self, name: &str, file: &mut dyn Write) -> io::Result<()> {
        let mut tarball = Tarball::new(file);
        self.files.iter().try_for_each(|(path, content)| tarball.add_bytes(&join(name, path), content))?;
        tarball.finish()
    }
}

pub(super) fn parse(bytes: &[u8], file: &str) -> Result<Value, Problem> {
    yaml::decode(bytes).and_then(|text| yaml::parse(&text)).map_err(|error| Problem::in_yaml(file, error))
}

/// The name and the version go into paths and addresses.
fn facts(settings: &Value, file: &str) -> Result<ChartFacts, Problem> {
    let [name, version] = ["name", "version"].map(|field| text(settings, field));
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-+".contains(it);
    if name.is_empty() || name.starts_with('.') || !name.chars().all(is_plain) {
        return Err(Problem::new(file, "give the chart a name of letters, digits, - and ."));
    }
    if Version::parse(&version).is_none() {
        return Err(Problem::new(file, "give the chart a version such as 1.0.0"));
    }
    Ok(ChartFacts { name, version })
}
