//! Runs kustomize as Flux does, and keeps the text that it prints for each object.

use std::path::Path;

use serde_json::{Value, json};
use wharf_manifest::{Object, yaml};

use super::kustomization::{Root, without_origins};
use super::verdict;
use crate::child::Child;
use crate::confine::{self, Access};
use crate::render::kustomize::{FILE_NAMES, Inputs, copy};
use crate::render::{DEADLINE, Workshop, within};
use crate::tree::relative_to;
use crate::{Document, Error, Problem, Size};

const ORIGIN: &str = "config.kubernetes.io/origin";

/// One object of a build.
pub(super) struct Built {
    pub object: Object,
    /// Variables are substituted in this, so its quoting decides whether a value becomes text or a number.
    pub text: String,
    pub file: String,
    /// The annotation that names the file, if the object is to keep it. `object` lacks it, and `text` may have it.
    pub origin: Option<String>,
    /// A replacement has copied that annotation to another field.
    has_stray_origin: bool,
}

pub(super) async fn objects(inputs: Inputs, root: &Root, workshop: &Workshop<'_>) -> Result<Vec<Built>, Error> {
    let scratch = workshop.area.scratch().await?;
    let (home, top) = (scratch.path(), scratch.path().join("files"));
    let mut seal = copy::write(inputs.contents, &top, workshop).await?;
    let run = || async {
        let output = kustomize(home, &top.join(&root.folder), workshop).await;
        let (root, top, manifests) = (root.clone(), top.clone(), inputs.manifests.clone());
        let read = move || split(&verdict::judge(output, &root, &top, &manifests)?, &root);
        workshop.compute(read).await.map_err(|error| workshop.explain(error, &home.join("files")))
    };
    let mut built = run().await;
    if let Ok(traced) = &built
        && !root.keeps_origins
        && traced.iter().any(|it| it.has_stray_origin)
    {
        let mut kustomization = inputs.kustomization;
        without_origins(&mut kustomization)?;
        seal.write(top.join(&root.file), format!("{kustomization:#}\n").as_bytes())?;
        let named = |(plain, traced): (Built, &Built)| Built { file: traced.file.clone(), ..plain };
        let name_all = |plain: Vec<Built>| match plain.len() == traced.len() {
            true => plain.into_iter().zip(traced).map(named).collect(),
            false => plain,
        };
        built = run().await.map(name_all);
    }
    workshop.compute(move || seal.check().and(built)).await
}

/// Has kustomize print the objects at these places anew, as only it knows how it would quote their values.
pub(super) async fn print_again(built: &mut [Built], places: &[usize], workshop: &Workshop<'_>) -> Result<(), Error> {
    let is_stale = |(at, it): &(usize, &mut Built)| places.binary_search(at).is_ok() && it.text.contains('$');
    let stale: Vec<_> = built.iter_mut().enumerate().filter(is_stale).map(|(_, it)| it).collect();
    if stale.is_empty() {
        return Ok(());
    }
    let scratch = workshop.area.scratch().await?;
    let kustomization = json!({"resources": ["objects.yaml"], "sortOptions": {"order": "fifo"}});
    let objects = stale.iter().map(|it| format!("---\n{}", it.text)).collect();
    for (name, text) in [(FILE_NAMES[0], kustomization.to_string()), ("objects.yaml", objects)] {
        tokio::fs::write(scratch.path().join(name), text).await.map_err(Error::cache)?;
    }
    let output = kustomize(scratch.path(), scratch.path(), workshop).await;
    let output = output.map_err(|error| workshop.explain(error, scratch.path()))?;
    let texts = texts(&output);
    if texts.len() != stale.len() {
        let file = stale.first().map_or("", |it| &it.file);
        return Err(Problem::new(file, "what was decrypted is no object for a cluster; encrypt only its data").into());
    }
    stale.into_iter().zip(texts).for_each(|(it, text)| it.text = text);
    Ok(())
}

/// Any file of the copy may be read from any kustomization, as long as the kernel keeps the program inside the copy.
async fn kustomize(home: &Path, folder: &Path, workshop: &Workshop<'_>) -> Result<Vec<u8>, Error> {
    let reach = confine::is_possible().then_some("--load-restrictor=LoadRestrictionsNone");
    let build = Child::new("kustomize build", home).env("GOGC", "200").in_folder(folder).args(["."]).args(reach);
    within(workshop.programs, build.confined(Access::default()).run(DEADLINE)).await
}

fn texts(output: &[u8]) -> Vec<String> {
    let output = String::from_utf8_lossy(output);
    let texts = output
        .split_inclusive("\n---\n")
        .map(|text| text.strip_suffix("\n---\n").map_or(text, |it| &text[..=it.len()]));
    texts.filter(|text| !text.trim().is_empty()).map(str::to_owned).collect()
}

/// The objects are not checked yet: a variable may stand for a name, or ciphertext for a label.
fn split(output: &[u8], root: &Root) -> Result<Vec<Built>, Error> {
    let mut size = Size::default();
    let read = |text: String| {
        let unreadable = |error: yaml::Error| Problem::new(root.name(), format!("once rendered, {}", error.message));
        let mut object = Object::new(yaml::parse(&text).map_err(unreadable)?);
        let origin = take_origin(&mut object);
        let file = origin.as_deref().and_then(|origin| file_of(origin, &root.folder));
        let document = Document { object, file: file.unwrap_or_else(|| root.name().to_owned()), line: None };
        size = size.add(std::slice::from_ref(&document))?;
        let has_stray_origin = text.matches(ORIGIN).count() > usize::from(origin.is_some());
        let (Document { object, file, .. }, origin) = (document, origin.filter(|_| root.keeps_origins));
        Ok(Built { object, text, file, origin, has_stray_origin })
    };
    texts(output).into_iter().map(read).collect()
}

pub(super) fn take_origin(object: &mut Object) -> Option<String> {
    let origin = object.remove(&["metadata", "annotations", ORIGIN])?;
    if object.at(&["metadata", "annotations"]).as_object().is_some_and(serde_json::Map::is_empty) {
        object.remove(&["metadata", "annotations"]);
    }
    origin.as_str().map(str::to_owned)
}

pub(super) fn set_origin(object: &mut Object, origin: String) {
    object.set(&["metadata", "annotations", ORIGIN], origin);
}

/// A generated object has the file that configures its generator. A fetched one has no file in the source.
fn file_of(origin: &str, folder: &str) -> Option<String> {
    let origin = yaml::parse(origin).ok()?;
    let path = origin.get("path").or(origin.get("configuredIn")).and_then(Value::as_str)?;
    relative_to(folder, path).filter(|path| !Inputs::is_fetched(path))
}
