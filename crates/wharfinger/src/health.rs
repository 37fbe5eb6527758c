//! `wharf health`: the health of the objects in a file, with no cluster.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wharf_cluster::Judge;
use wharf_engine::health::{self, Health, Script};
use wharf_manifest::{Object, yaml};
use wharf_script::Lua;

use crate::input::{self, read};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// YAML or JSON, as `kubectl get -o yaml` prints it; `-` reads standard input
    file: PathBuf,
    /// Judge with this Lua script, in place of the built-in check
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let objects = read_objects(&args.file)?;
    objects.iter().try_for_each(check_counts).with_context(|| input::name(&args.file))?;
    let source = args.script.as_deref().map(read_script).transpose()?;
    let judge = Judge::new(Lua::new(std::env::current_exe().context("cannot find this program's own file")?));
    let mut needs_libraries = false;
    for object in &objects {
        let mut health = health::assess(object);
        if let Some(source) = &source {
            let without = by_script(&judge, object, Script { source: source.clone(), open_libraries: false }).await;
            health = by_script(&judge, object, Script { source: source.clone(), open_libraries: true }).await;
            needs_libraries |= without.map(|health| health.status) != health.as_ref().map(|health| health.status);
        }
        let (status, message) =
            health.map_or(("None", String::new()), |health| (health.status.as_str(), health.message));
        let name = if objects.len() > 1 { format!("({})", object.key()) } else { String::new() };
        let words: Vec<&str> = [status, &message, &name].into_iter().flat_map(str::split_whitespace).collect();
        output::print(&(output::printable(&words.join(" ")) + "\n"))?;
    }
    if needs_libraries {
        eprintln!("note: the script uses the string or math library, so in argocd-cm it needs useOpenLibs");
    }
    if source.is_some() && objects.iter().any(|object| health::leaving(object).is_some()) {
        eprintln!(
            "note: the controller asks no script about an object that is being deleted, and calls it Progressing"
        );
    }
    Ok(ExitCode::SUCCESS)
}

async fn by_script(judge: &Judge, object: &Object, script: Script) -> Option<Health> {
    let mut health = None;
    judge.run(&script, object).await.overrule(&mut health);
    health
}

fn read_objects(path: &Path) -> Result<Vec<Object>> {
    let bytes = read(path)?;
    let (objects, errors) = yaml::read_objects(&bytes);
    if let Some(error) = errors.first() {
        // A sample need not be fit to apply: it may have no name, say.
        let sample = yaml::decode(&bytes).and_then(|text| yaml::parse(&text)).map(Object::new).ok();
        let is_typed = |sample: &Object| {
            !sample.api_version().is_empty() && !sample.kind().is_empty() && sample.at(&["items"]).is_null()
        };
        return sample
            .filter(is_typed)
            .map(|sample| vec![sample])
            .with_context(|| format!("{}: {error}", path.display()));
    }
    ensure!(!objects.is_empty(), "{} holds no object: give it what `kubectl get -o yaml` prints", path.display());
    Ok(objects.into_iter().map(|located| located.object).collect())
}

fn read_script(path: &Path) -> Result<Arc<str>> {
    Ok(yaml::decode(&read(path)?).with_context(|| path.display().to_string())?.into())
}

/// The checks count what is no number as 0. An API server stores no such count, but a file may have one.
fn check_counts(object: &Object) -> Result<()> {
    let is_count = |name: &str| {
        let name = name.to_ascii_lowercase();
        name.ends_with("replicas") || name.contains("number") || name == "partition" || name.ends_with("generation")
    };
    let places = match object.group() {
        "apps" => &[&["metadata"][..], &["spec"], &["spec", "updateStrategy", "rollingUpdate"], &["status"]][..],
        "argoproj.io" if object.kind() == "Rollout" => &[&["spec"][..], &["status"]],
        _ => &[],
    };
    for place in places {
        for (name, value) in object.at(place).as_object().into_iter().flatten() {
            // A Rollout's is text by its schema.
            let is_text = object.kind() == "Rollout" && name.ends_with("Generation");
            let (key, place) = (object.key(), place.join("."));
            ensure!(
                !is_count(name) || is_text || value.is_null() || value.is_u64(),
                "{place}.{name} of {key} is no count: write it as a whole number, without quotes"
            );
        }
    }
    Ok(())
}
