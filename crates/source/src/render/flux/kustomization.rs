//! The kustomization that a build starts from: the folder's own or one made from its files, with the overlay added.

use serde_json::{Map, Value, json};

use super::Overlay;
use crate::render::kustomize::fields::{texts, values};
use crate::render::kustomize::remote::is_remote;
use crate::render::kustomize::{FILE_NAMES, edit};
use crate::render::read_settings;
use crate::tree::{Entry, Tree, join, relative_to};
use crate::{Error, Problem};

const ORIGINS: &str = "originAnnotations";
/// Flux takes a number or a boolean for text in these, where kustomize would refuse it.
const TEXT_FIELDS: [&str; 6] =
    ["namespace", "namePrefix", "nameSuffix", "images.name", "images.newName", "images.newTag"];
const TEXT_MAPS: [&str; 9] = [
    "commonAnnotations",
    "commonLabels",
    "configMapGenerator.options.annotations",
    "configMapGenerator.options.labels",
    "generatorOptions.annotations",
    "generatorOptions.labels",
    "labels.pairs",
    "secretGenerator.options.annotations",
    "secretGenerator.options.labels",
];

#[derive(Clone)]
pub(super) struct Root {
    /// With no link in it.
    pub folder: String,
    /// Where the kustomization goes.
    pub file: String,
    pub kustomization: Value,
    pub is_generated: bool,
    /// The objects are to keep the annotation that names their file. Otherwise it is there only for us to read.
    pub keeps_origins: bool,
}

impl Root {
    pub fn find(tree: &Tree, path: &str, overlay: &Overlay) -> Result<Self, Error> {
        let folder = folder(tree, path)?;
        let own = kustomizations(tree, &folder);
        let (file, mut kustomization) = match own.as_slice() {
            [] => (join(&folder, FILE_NAMES[0]), json!({"resources": resources(tree, &folder)?})),
            [file] => (file.clone(), read_settings(tree, file)?),
            _ => return Err(Problem::new(&folder, "this folder has several kustomization files; keep one").into()),
        };
        // Flux asks for origins so that a kustomization with no resources is not empty, and they reach the cluster.
        let lacks_resources = !own.is_empty() && edit::list(&mut kustomization, "resources", &folder)?.is_empty();
        let keeps_origins = lacks_resources || texts(&mut kustomization, "buildMetadata").any(|it| it == ORIGINS);
        let metadata = edit::list(&mut kustomization, "buildMetadata", &folder)?;
        metadata.retain(|option| !lacks_resources && option != ORIGINS);
        metadata.push(ORIGINS.into());
        coerce(&mut kustomization);
        lay_over(&mut kustomization, overlay, tree, &folder)?;
        Ok(Self { folder, file, kustomization, is_generated: own.is_empty(), keeps_origins })
    }

    /// What an object is said to come from when nothing better is known.
    pub fn name(&self) -> &str {
        match self.folder.as_str() {
            _ if !self.is_generated => &self.file,
            "" => ".",
            folder => folder,
        }
    }
}

/// Stops asking for origins.
pub(super) fn without_origins(kustomization: &mut Value) -> Result<(), Problem> {
    edit::list(kustomization, "buildMetadata", "").map(|options| options.retain(|option| option != ORIGINS))
}

/// As in Flux, a path starts at the artifact's root however it is written, and `..` stops there.
fn folder(tree: &Tree, path: &str) -> Result<String, Problem> {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." { parts.truncate(parts.len().saturating_sub(1)) } else { parts.push(part) }
    }
    let path = parts.join("/");
    let cure = match tree.resolve(&path)? {
        Some((folder, Entry::Folder)) => return Ok(folder),
        Some(_) => "this is a file; name its folder in spec.path",
        None if path.contains('\\') => "kustomization path not found; write spec.path with / in place of \\",
        None => "kustomization path not found; check spec.path, and what the source ignores",
    };
    Err(Problem::new(&path, cure))
}

fn kustomizations(tree: &Tree, folder: &str) -> Vec<String> {
    let files = FILE_NAMES.into_iter().map(|name| join(folder, name));
    files.filter(|file| matches!(tree.entry(file), Some(Entry::File | Entry::Link))).collect()
}

/// Every YAML file below the folder. A folder with a kustomization of its own stands for all that is in it.
fn resources(tree: &Tree, folder: &str) -> Result<Vec<String>, Problem> {
    let inside = |folder: &str| tree.children(folder).map(|children| children.into_iter().rev());
    let (mut found, mut ahead) = (Vec::new(), Vec::from_iter(inside(folder)?));
    while let Some((path, entry)) = ahead.pop() {
        match entry {
            Entry::Submodule => return Err(tree.submodule(&path)),
            Entry::Folder if kustomizations(tree, &path).is_empty() => ahead.extend(inside(&path)?),
            Entry::File | Entry::Link if !path.ends_with(".yaml") && !path.ends_with(".yml") => {}
            _ => found.push(format!("./{}", path[folder.len()..].trim_start_matches('/'))),
        }
    }
    Ok(found)
}

fn coerce(kustomization: &mut Value) {
    let to_text = |value: &mut Value| {
        if value.is_number() || value.is_boolean() {
            *value = value.to_string().into();
        }
    };
    for field in TEXT_FIELDS {
        values(kustomization, field).into_iter().for_each(to_text);
    }
    for field in TEXT_MAPS {
        let maps = values(kustomization, field).into_iter().filter_map(Value::as_object_mut);
        maps.flat_map(Map::values_mut).for_each(to_text);
    }
}

fn lay_over(kustomization: &mut Value, overlay: &Overlay, tree: &Tree, folder: &str) -> Result<(), Problem> {
    edit::list(kustomization, "patches", folder)?
        .extend(overlay.patches.iter().map(|it| only(it, &["patch", "target"])));
    let images = edit::list(kustomization, "images", folder)?;
    for image in overlay.images.iter().map(|it| only(it, &["name", "newName", "newTag", "digest"])) {
        match images.iter_mut().find(|listed| listed.get("name") == image.get("name")) {
            Some(listed) => *listed = image,
            None => images.push(image),
        }
    }
    for component in &overlay.components {
        let path = relative_to(folder, component).filter(|_| !is_remote(component));
        let message = "each of spec.components must be a relative path from here that stays inside the source";
        if tree.resolve(&path.ok_or_else(|| Problem::new(folder, message))?)?.is_some()
            || !overlay.ignore_missing_components
        {
            edit::list(kustomization, "components", folder)?.push(component.as_str().into());
        }
    }
    let Some(fields) = kustomization.as_object_mut() else { return Ok(()) };
    let Overlay { target_namespace, name_prefix, name_suffix, .. } = overlay;
    for (name, value) in [("namespace", target_namespace), ("namePrefix", name_prefix), ("nameSuffix", name_suffix)] {
        if !value.is_empty() {
            fields.retain(|key, _| !key.eq_ignore_ascii_case(name));
            fields.insert(name.to_owned(), value.as_str().into());
        }
    }
    // The program sorts by kind unless told otherwise, and Flux does not.
    if !fields.keys().any(|key| key.eq_ignore_ascii_case("sortOptions")) {
        fields.insert("sortOptions".to_owned(), json!({"order": "fifo"}));
    }
    Ok(())
}

fn only(item: &Value, names: &[&str]) -> Value {
    let fields = names.iter().filter_map(|name| Some(((*name).to_owned(), item.get(name)?.clone())));
    Value::Object(fields.filter(|(_, value)| !value.is_null()).collect())
}
