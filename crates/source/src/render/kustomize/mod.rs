//! `kustomize build`, on a private copy of the files that the kustomizations name.
//!
//! Remote bases, files and charts are fetched into the copy first. So they pass the app's project and use its logins,
//! and kustomize itself needs no network.

pub(super) mod copy;
pub(super) mod edit;
pub(super) mod fields;
mod flags;
mod gathered;
mod inputs;
pub(super) mod remote;

use std::path::Path;
use std::sync::Arc;

use self::flags::Flags;
pub(super) use self::gathered::{Dialect, Inputs, Named};
use self::remote::Fetched;
use super::{DEADLINE, Workshop, read_output, within};
use crate::child::Child;
use crate::confine::{self, Access};
use crate::tree::Tree;
use crate::{Document, Error, Problem};

pub(super) const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MAX_REMOTES: usize = 200;

pub(super) async fn build(tree: &Arc<Tree>, folder: String, workshop: &Workshop<'_>) -> Result<Vec<Document>, Error> {
    let options = &workshop.recipe.kustomize;
    let flags = Flags::read(&options.build_options, confine::is_possible())?;
    let dialect = Dialect::App { options: Box::new(options.clone()), with_charts: flags.helm.is_some() };
    let inputs = gather(tree, &folder, dialect, workshop).await?;
    let file = inputs.file.clone();
    let scratch = workshop.area.scratch().await?;
    let (home, root) = (scratch.path(), scratch.path().join("files"));
    let mut seal = copy::write(inputs.contents, &root, workshop).await?;

    let program = Path::new(if options.program.is_empty() { "kustomize" } else { &options.program });
    let kustomize = |name| {
        let access = Access { programs: flags.helm.iter().cloned().collect(), ..Access::default() };
        // A small build then ends before its first collection, which would be a quarter of its work.
        Child::of(program, name, home).env("GOGC", "200").in_folder(&root.join(&folder)).confined(access)
    };
    let run = async {
        for edit in edit::commands(options) {
            kustomize("kustomize edit").args(edit).run(DEADLINE).await?;
            let edited = FILE_NAMES.map(|name| root.join(&folder).join(name)).map(std::fs::canonicalize);
            edited.iter().flatten().try_for_each(|file| seal.take_as_it_is(file)).map_err(Error::cache)?;
        }
        let mut build = kustomize("kustomize build").args(["."]).args(&flags.passed);
        if flags.helm.is_some()
            && (options.program.is_empty() || takes_capabilities(kustomize("kustomize build")).await?)
        {
            build = build.args(flags::capabilities(&workshop.recipe.release));
        }
        build.run(DEADLINE).await
    };
    let output = within(workshop.programs, run).await.map_err(|error| match error {
        Error::Program { detail, .. } if wants_plugin(&detail) => Problem::new(&file, NO_PLUGINS).into(),
        Error::Program { detail, .. } if lacks_helm(&detail) => Error::MissingProgram("helm"),
        other => workshop.explain(other, &root),
    });
    let finish = move || {
        seal.check()?;
        read_output(&output?, |_| file.clone())
    };
    workshop.compute(finish).await
}

const NO_PLUGINS: &str = "this needs a Kustomize plugin, and those never run beside the controller, whatever \
    kustomize.buildOptions says. Run kustomize in a sidecar, as a config management plugin";

/// Kustomize has only its words to tell this failure from others.
pub(super) fn wants_plugin(stderr: &str) -> bool {
    stderr.contains("external plugins disabled")
}

fn lacks_helm(stderr: &str) -> bool {
    stderr.contains(r#"exec: "helm": executable file not found"#)
}

/// The flags came with version 5.3.
async fn takes_capabilities(build: Child) -> Result<bool, Error> {
    Ok(String::from_utf8_lossy(&build.args(["--help"]).run(DEADLINE).await?).contains("--helm-kube-version"))
}

/// What is fetched may name more to fetch, so the kustomizations are followed until nothing is lacking.
pub(super) async fn gather(
    tree: &Arc<Tree>,
    folder: &str,
    dialect: Dialect,
    workshop: &Workshop<'_>,
) -> Result<Inputs, Error> {
    let mut fetched = Fetched::new();
    loop {
        let (tree, start, dialect, known) = (Arc::clone(tree), folder.to_owned(), dialect.clone(), fetched.clone());
        let inputs = workshop.compute(move || Inputs::find(tree, &start, &dialect, &known)).await?;
        if inputs.lacking.is_empty() {
            return Ok(inputs);
        }
        if fetched.len() + inputs.lacking.len() > MAX_REMOTES {
            let message = format!("this names over {MAX_REMOTES} remote bases, files and charts; split the app");
            return Err(Problem::new(&inputs.file, message).into());
        }
        for (wanted, file) in inputs.lacking {
            let found = wanted.fetch(workshop).await.map_err(|error| match error {
                Error::Cache(_) | Error::Interrupted => error,
                other => Problem::new(&file, other.to_string()).into(),
            })?;
            fetched.insert(wanted, found);
        }
    }
}
