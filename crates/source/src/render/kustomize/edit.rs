//! An app's changes to its kustomization.

use serde_json::Value;

use crate::render::glob::{self, is_glob};
use crate::tree::{Tree, relative_to};
use crate::{Kustomize, Problem};

/// A subcommand, its switches, and its values. With no values it is not run.
type Edit<'a> = (&'a str, &'a [(&'a str, bool)], Vec<String>);

/// The arguments for each `kustomize edit`.
pub(super) fn commands(options: &Kustomize) -> Vec<Vec<String>> {
    let one = |value: &String| Vec::from_iter(Some(value.clone()).filter(|value| !value.is_empty()));
    let pair = |(name, value): (&String, &String)| format!("{name}:{value}");
    let label_flags = [
        ("--force", options.force_labels),
        ("--without-selector", options.labels_without_selector),
        ("--include-templates", options.labels_include_templates),
    ];
    let edits: [Edit; 7] = [
        ("set nameprefix", &[], one(&options.name_prefix)),
        ("set namesuffix", &[], one(&options.name_suffix)),
        ("set image", &[], options.images.clone()),
        ("set replicas", &[], options.replicas.iter().map(|(name, count)| format!("{name}={count}")).collect()),
        ("add label", &label_flags, options.labels.iter().map(pair).collect()),
        ("add annotation", &[("--force", options.force_annotations)], options.annotations.iter().map(pair).collect()),
        ("set namespace", &[], one(&options.namespace)),
    ];
    let command = |(verb, flags, values): Edit| {
        let flags = flags.iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| *flag);
        verb.split(' ').chain(flags).chain(["--"]).map(str::to_owned).chain(values).collect()
    };
    edits.into_iter().filter(|(_, _, values)| !values.is_empty()).map(command).collect()
}

/// Adds the patches and components. They name files, and so must be there before the files are gathered.
pub(super) fn extend(kustomization: &mut Value, options: &Kustomize, tree: &Tree, folder: &str) -> Result<(), Problem> {
    for patch in &options.patches {
        list(kustomization, "patches", folder)?.push(patch.clone());
    }
    for written in &options.components {
        let found = match relative_to(folder, written) {
            Some(path) if options.ignore_missing_components && tree.resolve(&path)?.is_none() => continue,
            Some(pattern) if is_glob(written) && !written.contains(':') => {
                glob::matches(tree, &pattern)?.into_iter().map(|(path, _)| super::inputs::way(folder, &path)).collect()
            }
            _ => Vec::new(),
        };
        let components = list(kustomization, "components", folder)?;
        for component in if found.is_empty() { vec![written.clone()] } else { found } {
            if !components.iter().any(|listed| *listed == component) {
                components.push(component.into());
            }
        }
    }
    Ok(())
}

/// A list at the top, which is made if it is absent.
pub(in crate::render) fn list<'a>(
    kustomization: &'a mut Value,
    name: &str,
    folder: &str,
) -> Result<&'a mut Vec<Value>, Problem> {
    let wrong = || Problem::new(folder, format!("the kustomization must be a map, and its {name} a list"));
    if kustomization.is_null() {
        *kustomization = Value::Object(serde_json::Map::new());
    }
    let fields = kustomization.as_object_mut().ok_or_else(wrong)?;
    let spelling = fields.keys().find(|key| key.eq_ignore_ascii_case(name)).map_or(name, String::as_str).to_owned();
    let field = fields.entry(spelling).or_insert(Value::Null);
    if field.is_null() {
        *field = Value::Array(Vec::new());
    }
    field.as_array_mut().ok_or_else(wrong)
}
