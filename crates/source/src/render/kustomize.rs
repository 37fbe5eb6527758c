//! `kustomize build`.
//!
//! Kustomize keeps the files that a kustomization loads under its own folder, but lets a base be any folder at all.
//! So the bases are followed here first, and one that leaves the repository is refused.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::{DEADLINE, Workshop, fail_on, read_output, read_settings, stderr, within};
use crate::child::Child;
use crate::tree::{Entry, Tree, join, relative_to};
use crate::{Document, Error, Problem};

pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The fields whose items may be folders. Go matches field names in any letter case.
const BASE_FIELDS: [&str; 6] = ["RESOURCES", "BASES", "COMPONENTS", "GENERATORS", "TRANSFORMERS", "VALIDATORS"];

pub(super) async fn build(tree: &Arc<Tree>, folder: String, workshop: &Workshop<'_>) -> Result<Vec<Document>, Error> {
    let (files, start) = (Arc::clone(tree), folder.clone());
    let Inputs { file, may_download } = workshop.compute(move || inspect(&files, &start)).await?;
    let home = workshop.area.scratch().await?;
    let run = Child::new("kustomize build", home.path()).args([tree.root().join(&folder)]).run(DEADLINE);
    let output = within(if may_download { workshop.downloads } else { workshop.cores }, run).await;
    let output = output.map_err(|error| stderr::explain(error, tree.root()))?;
    workshop.compute(move || read_output(&output, |_| file.clone())).await
}

struct Inputs {
    /// The first kustomization.
    file: String,
    may_download: bool,
}

fn inspect(tree: &Tree, start: &str) -> Result<Inputs, Error> {
    let missing = || Problem::new(start, "there is no kustomization.yaml here; add one, or correct the path");
    let file = kustomizations(tree, start).next().ok_or_else(missing)?;
    let mut walk = Walk { tree, ahead: vec![start.to_owned()], may_download: false };
    let (mut seen, mut problems) = (HashSet::new(), Vec::new());
    while let Some(folder) = walk.ahead.pop() {
        if seen.insert(folder.clone()) {
            problems.extend(kustomizations(tree, &folder).flat_map(|file| walk.visit(&folder, &file)));
        }
    }
    fail_on(problems).map(|()| Inputs { file, may_download: walk.may_download })
}

fn kustomizations(tree: &Tree, folder: &str) -> impl Iterator<Item = String> {
    FILE_NAMES.into_iter().map(move |name| join(folder, name)).filter(|file| tree.entry(file).is_some())
}

struct Walk<'a> {
    tree: &'a Tree,
    ahead: Vec<String>,
    may_download: bool,
}

impl Walk<'_> {
    fn visit(&mut self, folder: &str, file: &str) -> Vec<Problem> {
        let kustomization = match read_settings(self.tree, file) {
            Ok(kustomization) => kustomization,
            Err(problem) => return vec![problem],
        };
        let mut problems = Vec::new();
        for (field, value) in kustomization.as_object().into_iter().flatten() {
            let names_bases = BASE_FIELDS.contains(&field.to_uppercase().as_str());
            for text in texts(value) {
                self.may_download |= text.contains("://");
                let checked = if names_bases { self.base(folder, file, &text) } else { self.maybe_file(folder, &text) };
                problems.extend(checked.err());
            }
        }
        problems
    }

    fn base(&mut self, folder: &str, file: &str, reference: &str) -> Result<(), Problem> {
        let leaves = || {
            let shown = crate::display_url(reference.lines().next().unwrap_or_default());
            Problem::new(file, format!("{shown:?} leads out of the repository; use a relative path inside it"))
        };
        let is_file_url = reference.to_ascii_lowercase().trim_start_matches("git::").starts_with("file:");
        let path = relative_to(folder, reference).filter(|_| !is_file_url).ok_or_else(leaves)?;
        match self.tree.resolve(&path)? {
            Some((base, Entry::Folder)) => self.ahead.push(base),
            Some(_) => self.tree.refuse_lfs(&path)?,
            // A remote base needs no scheme. If it is a mistake instead, kustomize will say so.
            None => self.may_download = true,
        }
        Ok(())
    }

    /// Any text may name a file, and a generator's may do so as `key=file`.
    fn maybe_file(&self, folder: &str, text: &str) -> Result<(), Problem> {
        let path = relative_to(folder, text.split_once('=').map_or(text, |(_, path)| path));
        match path.map(|path| self.tree.resolve(&path)) {
            Some(Ok(Some((file, Entry::File)))) => self.tree.refuse_lfs(&file),
            _ => Ok(()),
        }
    }
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(map) => map.values().flat_map(texts).collect(),
        other => vec![other.to_string()],
    }
}
