//! Jsonnet files, which a confined child of our own program evaluates.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use wharf_script::jsonnet::{Argument, Reply, Request};

use super::{DEADLINE, Workshop, read_output, stderr, within};
use crate::child::Child;
use crate::confine::Access;
use crate::tree::Tree;
use crate::{Document, Error, Problem, Variable};

/// The program's name for errors, and the subcommand that calls [`wharf_script::jsonnet::answer_request`].
const COMMAND: &str = "wharf evaluate-jsonnet";

static OWN_PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "wharf".into()));

/// The objects of one file in `folder`, or below it.
pub(super) async fn evaluate(
    tree: &Arc<Tree>,
    folder: &str,
    file: &str,
    workshop: &Workshop<'_>,
) -> Result<Vec<Document>, Error> {
    let options = &workshop.recipe.jsonnet;
    let argument = |it: &Variable| Argument { name: it.name.clone(), value: it.value.clone(), is_code: it.is_code };
    let libraries = options.libraries.iter().rev().map(|library| tree.resolve(library));
    let libraries = libraries.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().map(|(library, _)| library);
    let request = Request {
        root: tree.root().to_owned(),
        file: file.to_owned(),
        libraries: libraries.chain([folder.to_owned()]).collect(),
        external: options.external.iter().map(argument).collect(),
        top_level: options.top_level.iter().map(argument).collect(),
    };
    let garbled =
        |error: serde_json::Error| Error::Program { command: COMMAND, detail: format!("{:?}", error.classify()) };
    crate::lock(&workshop.notes).read_in_place = true;
    let home = workshop.area.scratch().await?;
    let child = Child::of(&OWN_PROGRAM, COMMAND, home.path())
        .input(serde_json::to_vec(&request).map_err(garbled)?)
        .confined(Access { read: vec![request.root], ..Access::default() });
    let output = within(workshop.programs, child.run(DEADLINE)).await.map_err(|error| match error {
        Error::Program { .. } | Error::Timeout { .. } => {
            Problem::new(file, "its evaluation broke off, or took too much time or memory; check that it ends").into()
        }
        other => other,
    })?;
    let (file, tree) = (file.to_owned(), Arc::clone(tree));
    let read = move || {
        let Reply { answer, sought } = serde_json::from_slice(&output).map_err(garbled)?;
        let documents = answer.map_err(|failure| {
            let message = stderr::without_values(&failure.message, &tree.root().to_string_lossy());
            Problem { file: failure.file, line: failure.line, message }
        })?;
        let is_traced = sought.is_some_and(|paths| paths.iter().all(|path| tree.retrace(path).is_ok()));
        Ok((read_output(documents.join("\n---\n").as_bytes(), |_| file.clone())?, is_traced))
    };
    let (documents, is_traced) = workshop.compute(read).await?;
    crate::lock(&workshop.notes).is_untraceable |= !is_traced;
    Ok(documents)
}
