//! From a folder to its objects, with the tool that the folder calls for.

mod chart;
mod directory;
mod flux;
mod glob;
mod helm;
mod jsonnet;
mod kustomize;
mod pgp;
mod plugin;
mod sops;
pub(crate) mod stderr;
mod values;
mod workshop;

use std::sync::Arc;
use std::time::Duration;

use wharf_manifest::yaml;

pub use self::directory::is_manifest_name;
pub use self::flux::{Decryption, Overlay};
pub use self::plugin::Plugin;
pub(crate) use self::workshop::Workshop;
use self::workshop::within;
use crate::tree::{Entry, Tree, join};
use crate::{Document, Error, Problem, Recipe, Rendered, Size, Tool, blocking, lock};

const DEADLINE: Duration = Duration::from_secs(90);

pub(crate) async fn render(tree: &Arc<Tree>, workshop: &Workshop<'_>) -> Result<Rendered, Error> {
    let (tool, documents) = match &workshop.recipe.flux {
        Some(overlay) => (Tool::Kustomize, Box::pin(flux::render(tree, overlay, workshop)).await),
        None => render_with_tool(tree, workshop).await?,
    };
    let documents = documents.map_err(|error| workshop.scrub(error))?;
    Size::default().add(&documents)?;
    let notes = lock(&workshop.notes);
    Ok(Rendered {
        tool,
        documents,
        secrets: notes.secrets.clone(),
        looked: notes.looked.clone(),
        generated: notes.generated.clone(),
    })
}

/// The inner error may hold secrets.
async fn render_with_tool(
    tree: &Arc<Tree>,
    workshop: &Workshop<'_>,
) -> Result<(Tool, Result<Vec<Document>, Error>), Error> {
    let (files, recipe) = (Arc::clone(tree), workshop.recipe.clone());
    let (folder, tool) = blocking(move || survey(&files, &recipe)).await?;
    let claimed = plugin::render(tree, &folder, workshop).await?;
    let tool = if claimed.is_some() { Tool::Plugin } else { tool };
    let documents = match tool {
        Tool::Plugin => claimed.ok_or(Error::Interrupted),
        Tool::Directory => directory::read(tree, folder, workshop).await,
        Tool::Kustomize => kustomize::build(tree, folder, workshop).await,
        Tool::Helm => helm::template(tree, folder, workshop).await,
    };
    Ok((tool, documents.and_then(|documents| sops::refuse_ciphertext(&documents).map(|()| documents))))
}

/// The real folder that the recipe names, and the tool for it.
fn survey(tree: &Tree, recipe: &Recipe) -> Result<(String, Tool), Error> {
    let path = &recipe.path;
    let refuse = |message| Err(Problem::new(path, message).into());
    let folder = match tree.resolve(path)? {
        _ if path.starts_with('/') => {
            return refuse("the path is absolute; write it from the repository's root, with no /");
        }
        Some((folder, Entry::Folder)) => folder,
        Some(_) => return refuse("this is a file; name its folder, and pick the file with directory.include"),
        None if path.contains('\\') => {
            return refuse("this folder does not exist; write its path with / in place of \\");
        }
        None => return refuse("this folder does not exist in the repository; check the path and the revision"),
    };
    let has = |name: &str| matches!(tree.entry(&join(&folder, name)), Some(Entry::File | Entry::Link));
    let is_on = |tool| !recipe.disabled.contains(&tool);
    let tool = match recipe.tool {
        Some(tool) if is_on(tool) => tool,
        None if is_on(Tool::Kustomize) && kustomize::FILE_NAMES.into_iter().any(has) => Tool::Kustomize,
        None if is_on(Tool::Helm) && has("Chart.yaml") => Tool::Helm,
        _ => Tool::Directory,
    };
    Ok((folder, tool))
}

/// Whether a file of this name says how its folder is rendered, and is no manifest.
pub fn steers_folder(name: &str) -> bool {
    kustomize::FILE_NAMES.contains(&name) || name == "Chart.yaml" || name.starts_with(".argocd-source")
}

/// Reads a file of settings, such as a kustomization.
fn read_settings(tree: &Tree, file: &str) -> Result<serde_json::Value, Problem> {
    yaml::decode(&tree.read(file)?).and_then(|text| yaml::parse(&text)).map_err(|error| Problem::in_yaml(file, error))
}

/// Reads what a program printed. `origin` gives the file behind a line of that.
fn read_output(output: &[u8], origin: impl Fn(usize) -> String) -> Result<Vec<Document>, Error> {
    let (objects, errors) = yaml::read_objects(output);
    let problem = |error: yaml::Error| {
        let message = sops::blame_ciphertext(output, error.line).unwrap_or(error.message);
        Problem::new(&origin(error.line), format!("once rendered, {message}"))
    };
    fail_on(errors.into_iter().map(problem).collect())?;
    Ok(objects
        .into_iter()
        .map(|found| Document { file: origin(found.line), object: found.object, line: None })
        .collect())
}

fn fail_on(problems: Vec<Problem>) -> Result<(), Error> {
    if problems.is_empty() { Ok(()) } else { Err(Error::Files(problems)) }
}

/// For [`crate::fuzz`]: a glob, a remote base and a program's complaint.
#[cfg(any(test, fuzzing))]
pub(crate) fn fuzz(first: &str, rest: &str) {
    if let Ok(Some(glob)) = directory::glob("include", first) {
        glob.is_match(rest);
    }
    kustomize::remote::is_remote(first);
    let variables = [("a".to_owned(), first.to_owned())].into();
    drop(flux::envsubst::Substitution::new(&variables, &["a".to_owned()].into()).run(rest));
    assert!(stderr::clean(rest, "/root").chars().count() < 2000);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encrypted_type_is_told_from_a_malformed_one() {
        let told = |version: &str| {
            let output = format!("kind: A\napiVersion: {version}\nmetadata: {{name: a}}");
            read_output(output.as_bytes(), |_| String::new()).unwrap_err().to_string()
        };
        assert!(told("ENC[AES256_GCM,data:a/b/c,type:str]").contains("sops-keys") && !told("a/b/c").contains("sops"));
    }
}
