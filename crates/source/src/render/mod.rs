//! From a folder to its objects, with the tool that the folder calls for.

mod chart;
mod directory;
mod helm;
mod kustomize;
mod stderr;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use wharf_manifest::yaml;

use crate::scratch::Area;
use crate::tree::{Entry, Tree, file_name, join};
use crate::{Document, Error, Keyring, Problem, Recipe, Rendered, Sources, Tool, blocking};

const DEADLINE: Duration = Duration::from_secs(90);

/// What a render may use.
pub(crate) struct Workshop<'a> {
    pub area: &'a Arc<Area>,
    /// Shared by all repositories, and so never held while waiting for the network.
    pub cores: &'a Arc<Semaphore>,
    pub downloads: &'a Semaphore,
    /// For other repositories that the files name.
    pub sources: &'a Sources,
    pub keyring: &'a Keyring,
}

impl Workshop<'_> {
    /// The work keeps its permit even if its caller gives up, as it cannot be stopped.
    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = Arc::clone(self.cores).acquire_owned().await.map_err(|_| Error::Interrupted)?;
        blocking(move || {
            let _permit = permit;
            work()
        })
        .await
    }
}

async fn within<T>(permits: &Semaphore, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let _permit = permits.acquire().await.map_err(|_| Error::Interrupted)?;
    work.await
}

pub(crate) async fn render(tree: &Arc<Tree>, recipe: &Recipe, workshop: &Workshop<'_>) -> Result<Rendered, Error> {
    let (files, path, chosen) = (Arc::clone(tree), recipe.path.clone(), recipe.tool);
    let (folder, tool) = blocking(move || survey(&files, &path, chosen)).await?;
    let documents = match tool {
        Tool::Directory => {
            let (tree, options) = (Arc::clone(tree), recipe.directory.clone());
            workshop.compute(move || directory::read(&tree, &folder, &options)).await?
        }
        Tool::Kustomize => kustomize::build(tree, folder, workshop).await?,
        Tool::Helm => helm::template(tree, folder, &recipe.release, workshop).await?,
    };
    Ok(Rendered::new(tool, documents))
}

/// The real folder that `path` names, and the tool for it.
fn survey(tree: &Tree, path: &str, chosen: Option<Tool>) -> Result<(String, Tool), Error> {
    let refuse = |message| Err(Problem::new(path, message).into());
    let folder = match tree.resolve(path)? {
        _ if path.starts_with('/') => {
            return refuse("the path is absolute; write it from the repository's root, with no /");
        }
        Some((folder, Entry::Folder)) => folder,
        Some(_) => return refuse("this is a file; name its folder, and pick the file with directory.include"),
        None => return refuse("this folder does not exist in the repository; check the path and the revision"),
    };
    let is_override = |name: &str| name.starts_with(".argocd-source") && name.ends_with(".yaml");
    if let Some((file, _)) = tree.children(&folder)?.iter().find(|(file, _)| is_override(file_name(file))) {
        return Err(Problem::new(
            file,
            "override files are not supported; remove it, as ignoring it would deploy something else",
        )
        .into());
    }
    let has = |name: &str| matches!(tree.entry(&join(&folder, name)), Some(Entry::File | Entry::Link));
    let tool = match chosen {
        Some(tool) => tool,
        None if kustomize::FILE_NAMES.into_iter().any(has) => Tool::Kustomize,
        None if has("Chart.yaml") => Tool::Helm,
        None => Tool::Directory,
    };
    Ok((folder, tool))
}

/// Reads a file of settings, such as a kustomization.
fn read_settings(tree: &Tree, file: &str) -> Result<serde_json::Value, Problem> {
    yaml::decode(&tree.read(file)?).and_then(|text| yaml::parse(&text)).map_err(|error| Problem::in_yaml(file, error))
}

/// Reads what a program printed. `origin` gives the file behind a line of that.
fn read_output(output: &[u8], origin: impl Fn(usize) -> String) -> Result<Vec<Document>, Error> {
    let (objects, errors) = yaml::read_objects(output);
    let problem = |error: yaml::Error| Problem::new(&origin(error.line), format!("once rendered, {}", error.message));
    fail_on(errors.into_iter().map(problem).collect())?;
    Ok(objects
        .into_iter()
        .map(|found| Document { file: origin(found.line), object: found.object, line: None })
        .collect())
}

fn fail_on(problems: Vec<Problem>) -> Result<(), Error> {
    if problems.is_empty() { Ok(()) } else { Err(Error::Files(problems)) }
}
