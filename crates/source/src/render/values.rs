//! A chart's values, gathered into files and flags.
//!
//! Helm is given copies under names of ours. So it needs neither the repositories nor the network, and no path that a
//! user wrote is split at its commas.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use wharf_manifest::yaml;

use super::glob::{self, is_glob};
use super::{Workshop, sops};
use crate::seal::Seal;
use crate::tree::{Entry, Tree, join, normalise};
use crate::{Error, Location, Parameter, Problem, blocking, display_url, lock};

const MAX_MIB: usize = 64;

#[derive(Default)]
pub(super) struct Values {
    pub flags: Vec<String>,
    /// What the user calls each file, and its content.
    files: Vec<(String, Vec<u8>)>,
}

impl Values {
    pub async fn gather(tree: &Arc<Tree>, chart: &str, workshop: &Workshop<'_>) -> Result<Self, Error> {
        let (options, mut values) = (&workshop.recipe.helm, Self::default());
        for file in value_files(tree, chart, workshop).await? {
            values.add("--values=", file.name.clone(), as_utf8(file.read(workshop).await?))?;
        }
        for layer in &options.secret_values {
            let unreadable = |_| Problem::new(&layer.name, "this is not valid YAML; correct it");
            let text = yaml::decode(&layer.yaml.0).map_err(unreadable)?;
            let found = sops::values_in(&text).map_err(unreadable)?;
            found.iter().for_each(|value| lock(&workshop.notes).secrets.add(value));
            values.add("--values=", layer.name.clone(), text.as_bytes().to_vec())?;
        }
        if !options.values.is_empty() {
            values.add("--values=", "the app's inline values".to_owned(), options.values.clone().into_bytes())?;
        }
        values.flags.extend(options.parameters.iter().map(set));
        for (name, location) in &options.file_parameters {
            // Helm would take what follows for a path of its own.
            if !is_one_key(name) {
                return Err(Problem::new(chart, format!("the file parameter {name:?} has = or , in its name")).into());
            }
            let file = File::at(location, tree, chart, workshop).await?;
            values.add(&format!("--set-file={name}="), file.name.clone(), file.read(workshop).await?)?;
        }
        Ok(values)
    }

    fn add(&mut self, flag: &str, name: String, content: Vec<u8>) -> Result<(), Error> {
        self.flags.push(format!("{flag}{}", copy_name(self.files.len())));
        self.files.push((name, content));
        if self.files.iter().map(|(_, content)| content.len()).sum::<usize>() > MAX_MIB << 20 {
            return Err(Error::TooLarge { what: "the sum of the chart's values".to_owned(), mib: MAX_MIB as u64 });
        }
        Ok(())
    }

    /// `folder` is where Helm will start.
    pub fn write(&self, folder: &Path, seal: &mut Seal) -> Result<(), Error> {
        for (at, (_, content)) in self.files.iter().enumerate() {
            seal.write(folder.join(copy_name(at)), content)?;
        }
        Ok(())
    }

    /// Our own words for a file that Helm could not parse, as its words seldom name the cause.
    pub fn fault(&self, complaint: &str) -> Option<Problem> {
        let is_blamed = |at: &usize| complaint.contains(&format!("failed to parse {}", copy_name(*at)));
        let (name, content) = &self.files[(0..self.files.len()).find(is_blamed)?];
        // Helm takes several documents, and we read only one.
        let is_single = |text: &str| !text.contains("\n---");
        let parsed =
            yaml::decode(content).and_then(|text| if is_single(&text) { yaml::parse(&text).map(drop) } else { Ok(()) });
        parsed.err().map(|error| Problem::in_yaml(name, error))
    }

    /// Puts the user's names for the files back into Helm's words.
    pub fn rename(&self, text: String) -> String {
        self.files.iter().enumerate().fold(text, |text, (at, (name, _))| text.replace(&copy_name(at), name))
    }
}

/// Helm cuts a file of values into lines before it decodes them, which breaks UTF-16.
pub(super) fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    match yaml::decode(&bytes) {
        Ok(Cow::Owned(text)) => text.into_bytes(),
        _ => bytes,
    }
}

fn copy_name(at: usize) -> String {
    format!("wharf-values-{at}.yaml")
}

/// A comma would start the next parameter, unless it is escaped already or parts the items of a `{list}`.
fn set(Parameter { name, value, force_string }: &Parameter) -> String {
    let is_list = value.starts_with('{') && value.ends_with('}');
    let value = if is_list { value.clone() } else { value.replace("\\,", ",").replace(',', "\\,") };
    format!("--{}={name}={value}", if *force_string { "set-string" } else { "set" })
}

/// Whether Helm reads the name as one key, and so the rest as its value.
fn is_one_key(name: &str) -> bool {
    let mut characters = name.chars();
    while let Some(character) = characters.next() {
        if matches!(character, '=' | ',') || (character == '\\' && characters.next().is_none()) {
            return false;
        }
    }
    true
}

/// In order, with globs expanded. A file counts once: where it is first named outright, or else first matched.
async fn value_files(tree: &Arc<Tree>, chart: &str, workshop: &Workshop<'_>) -> Result<Vec<File>, Error> {
    let options = &workshop.recipe.helm;
    let mut found = Vec::new();
    for location in &options.value_files {
        let written = File::at(location, tree, chart, workshop).await?;
        let (name, is_named) = (written.name.clone(), !written.is_glob());
        let files = blocking(move || Ok(written.expand()?)).await?;
        if files.is_empty() && !options.ignore_missing_value_files {
            let hint = match location {
                Location::Ref { name, .. } if !workshop.refs.contains_key(name) => {
                    format!("no source of the app has the ref {name}")
                }
                _ => "correct the path, or set ignoreMissingValueFiles".to_owned(),
            };
            return Err(Problem::new(&name, format!("there is no such file of values; {hint}")).into());
        }
        found.extend(files.into_iter().map(|file| (file, is_named)));
    }
    let mut files: Vec<File> = Vec::new();
    for (file, is_named) in &found {
        let is_named_elsewhere = !is_named && found.iter().any(|(other, is_named)| *is_named && other.is(file));
        if !is_named_elsewhere && !files.iter().any(|other| other.is(file)) {
            files.push(file.clone());
        }
    }
    Ok(files)
}

#[derive(Clone)]
struct File {
    /// For errors.
    name: String,
    /// With no tree, `path` is a URL.
    tree: Option<Arc<Tree>>,
    path: String,
}

impl File {
    async fn at(location: &Location, own: &Arc<Tree>, chart: &str, workshop: &Workshop<'_>) -> Result<Self, Error> {
        let from_chart = |path: &str| if path.starts_with('/') { path.to_owned() } else { join(chart, path) };
        let (tree, prefix, path) = match location {
            Location::Url(url) => return Ok(Self { name: display_url(&url.0), tree: None, path: url.0.clone() }),
            Location::Path(path) => (Arc::clone(own), String::new(), from_chart(path)),
            Location::Ref { name, path, otherwise } => match workshop.refs.get(name) {
                Some(files) => (workshop.borrow(name, files).await?, format!("${name}/"), path.clone()),
                None => (Arc::clone(own), String::new(), from_chart(otherwise)),
            },
        };
        let leaves =
            || Problem::new(&format!("{prefix}{path}"), "this leads out of the repository; name a file inside it");
        let path = normalise(&path).ok_or_else(leaves)?;
        Ok(Self { name: format!("{prefix}{path}"), tree: Some(tree), path })
    }

    fn is_glob(&self) -> bool {
        self.tree.is_some() && is_glob(&self.path)
    }

    fn is(&self, other: &Self) -> bool {
        self.path == other.path && self.tree.as_deref().map(Tree::root) == other.tree.as_deref().map(Tree::root)
    }

    /// The real files that it stands for.
    fn expand(self) -> Result<Vec<Self>, Problem> {
        let Some(tree) = &self.tree else { return Ok(vec![self]) };
        let paths = if self.is_glob() {
            let matches = glob::matches(tree, &self.path)?.into_iter();
            matches.filter(|(_, entry)| *entry == Entry::File).map(|(path, _)| path).collect()
        } else {
            vec![self.path.clone()]
        };
        let prefix = self.name.strip_suffix(&self.path).unwrap_or_default();
        let real = |path: String| {
            let file = |(real, _)| Self { name: format!("{prefix}{path}"), tree: self.tree.clone(), path: real };
            tree.resolve(&path).map(|found| found.map(file)).transpose()
        };
        paths.into_iter().filter_map(real).collect()
    }

    async fn read(self, workshop: &Workshop<'_>) -> Result<Vec<u8>, Error> {
        let Self { name, tree, path } = self;
        let missing = Problem::new(&name, "there is no such file; correct the path");
        let bytes = match tree {
            None => workshop.download(&path).await?,
            Some(tree) => {
                let read = move || match tree.resolve(&path)? {
                    Some((_, Entry::File)) => Ok(tree.read(&path)?),
                    _ => Err(missing.into()),
                };
                blocking(read).await?
            }
        };
        sops::open(&name, bytes, workshop).await
    }
}
