//! Finds the sets that a command line names.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use wharf_appset::{ApplicationSet, KIND};
use wharf_argo::GROUP;
use wharf_cluster::{Api, Error};
use wharf_controller::application_sets;
use wharf_engine::app_name;
use wharf_manifest::yaml;

use crate::input;

/// `home` is the controller's namespace.
pub async fn stored(api: &Api, home: &str, name: &str) -> Result<ApplicationSet> {
    let found = match app_name::split(home, name) {
        Some((namespace, short)) => api.get(&application_sets(), namespace, short).await,
        None => Ok(None),
    };
    match found {
        Ok(Some(object)) => Ok(ApplicationSet::new(object)),
        Ok(None) | Err(Error::Unserved(_)) => {
            bail!("there is no ApplicationSet {name}. Check --namespace and --context, or give a new one with --file")
        }
        Err(error) => Err(error).with_context(|| format!("cannot read the ApplicationSet {name}")),
    }
}

/// All of them, or the one of that name. Objects of other kinds are passed over.
pub fn in_file(path: &Path, name: Option<&str>, home: &str) -> Result<Vec<ApplicationSet>> {
    let (file, (objects, errors)) = (input::name(path), yaml::read_objects(&input::read(path)?));
    if let Some(error) = errors.first() {
        bail!("{file}: {error}");
    }
    let (mut sets, mut seen) = (Vec::new(), BTreeSet::new());
    for mut located in objects.into_iter().filter(|it| it.object.is(GROUP, KIND)) {
        let object = &mut located.object;
        if object.namespace().is_empty() {
            object.set(&["metadata", "namespace"], home);
        }
        ensure!(
            seen.insert(object.key()),
            "{file}: line {}: {} is given twice; remove one",
            located.line,
            object.key()
        );
        if name.is_none_or(|name| app_name::split(home, name) == Some((object.namespace(), object.name()))) {
            sets.push(ApplicationSet::new(located.object));
        }
    }
    ensure!(
        !sets.is_empty(),
        "{file} holds no ApplicationSet{}; check its apiVersion, kind and name",
        name.map(|it| format!(" {it}")).unwrap_or_default()
    );
    Ok(sets)
}
