//! Whether a build can be believed, and what is wrong if not.

use std::fs;
use std::path::Path;

use wharf_manifest::yaml;

use super::kustomization::Root;
use crate::render::fail_on;
use crate::render::kustomize::wants_plugin;
use crate::tree::file_name;
use crate::{Error, Problem, confine};

const NO_PLUGINS: &str = "this needs a Kustomize plugin, and a Kustomization runs none, here or in Flux";
const NEEDS_LANDLOCK: &str = "this reads a file outside its kustomization's folder, which is allowed only on a kernel \
    with Landlock; move the file into that folder";
const IGNORE_IT: &str = " (if the file is no manifest, list it in .sourceignore, or add a kustomization.yaml)";
const BARE_RETURNS: &str = "lines end in a bare carriage return here; save the file with LF or CRLF";

/// `manifests` are paths in the copy at `top`.
pub(super) fn judge(
    output: Result<Vec<u8>, Error>,
    root: &Root,
    top: &Path,
    manifests: &[String],
) -> Result<Vec<u8>, Error> {
    let output = output.map_err(|error| explain(error, root, top, manifests))?;
    let mut problems = Vec::new();
    for path in manifests {
        // Kustomize does not see such a separator, and drops all that follows it without a word.
        let bytes = fs::read(top.join(path)).map_err(Error::cache)?;
        if bytes.windows(4).any(|window| window == b"\r---") {
            problems.push(Problem::new(path, BARE_RETURNS));
        }
    }
    fail_on(problems).map(|()| output)
}

fn explain(error: Error, root: &Root, top: &Path, manifests: &[String]) -> Error {
    let Error::Program { command, detail } = &error else { return error };
    if wants_plugin(detail) {
        return Problem::new(root.name(), NO_PLUGINS).into();
    }
    if detail.contains("is not in or below") && !confine::is_possible() {
        return Problem::new(root.name(), NEEDS_LANDLOCK).into();
    }
    if let Some(panic) = detail.lines().find_map(|line| line.strip_prefix("panic: ")) {
        let detail = format!("Error: it crashed, as it does on a malformed object or a comma in a name: {panic}");
        return Error::Program { command, detail };
    }
    // It says little of a file that it cannot read, so we read that file ourselves.
    let is_named = |path: &&String| {
        detail.contains(&format!("'{}': file is not", top.join(path).display()))
            || detail.contains(&format!("{}': MalformedYAMLError", file_name(path)))
    };
    manifests
        .iter()
        .filter(is_named)
        .find_map(|path| faults(path, &fs::read(top.join(path)).ok()?, root))
        .unwrap_or(error)
}

fn faults(path: &str, bytes: &[u8], root: &Root) -> Option<Error> {
    let mut problems: Vec<_> = yaml::read_objects(bytes).1.into_iter().map(|it| Problem::in_yaml(path, it)).collect();
    let last = problems.last_mut()?;
    if root.is_generated && yaml::is_other_data(bytes) {
        last.message.push_str(IGNORE_IT);
    }
    Some(Error::Files(problems))
}
