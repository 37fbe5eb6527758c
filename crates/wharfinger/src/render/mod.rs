//! `wharf render`: the objects of a file or folder, as an app would get them, with no cluster.

mod flux;
mod place;
mod show;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, ensure};
use serde_json::{Value, json};
use wharf_argo::recipe::{Context, override_files, recipe};
use wharf_argo::{Application, Settings};
use wharf_manifest::yaml;
use wharf_source::{Cache, Confidential, Files, Job, Keyring, Rendered, Tool};

use self::place::Place;
use crate::cluster_args::SourceArgs;
use crate::output::{self, ObjectFormat};

/// The `ref` under which files of values are read, so that they may lie outside the repository.
const DISK: &str = "disk";
const NOT_FOR_FLUX: [&str; 11] = [
    "root",
    "recurse",
    "include",
    "exclude",
    "values",
    "set",
    "set_string",
    "release_name",
    "kube_version",
    "api_versions",
    "build_options",
];

#[derive(clap::Args)]
pub struct Args {
    /// A file or a folder; `-` reads standard input
    path: PathBuf,
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ObjectFormat,
    /// Print the values of Secrets, and decrypted ones, in place of masks
    #[arg(long)]
    show_secrets: bool,
    /// The repository's root, out of which no path may lead [default: the Git working copy around PATH, or else /]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// The app's name, for .argocd-source-NAME.yaml, build variables and the release
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// The destination's namespace, for a chart and build variables
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// A file of age identities or, with --flux, a PGP key, which opens SOPS-encrypted files
    #[arg(long, value_name = "FILE")]
    sops_key: Vec<PathBuf>,
    /// Read subfolders too
    #[arg(long, help_heading = "Plain directory")]
    recurse: bool,
    /// Read only the files that match
    #[arg(long, value_name = "GLOB", help_heading = "Plain directory")]
    include: Option<String>,
    /// Leave out the files that match
    #[arg(long, value_name = "GLOB", help_heading = "Plain directory")]
    exclude: Option<String>,
    /// A file of values; of several, the later wins
    #[arg(short = 'f', long, value_name = "FILE", help_heading = "Helm")]
    values: Vec<PathBuf>,
    /// One parameter; repeat the flag for more
    #[arg(long, value_name = "NAME=VALUE", value_parser = parameter, help_heading = "Helm")]
    set: Vec<(String, String)>,
    /// The same, for a value that stays text
    #[arg(long, value_name = "NAME=VALUE", value_parser = parameter, help_heading = "Helm")]
    set_string: Vec<(String, String)>,
    /// [default: --app, or else Helm's own]
    #[arg(long, value_name = "NAME", help_heading = "Helm")]
    release_name: Option<String>,
    /// The version of Kubernetes that a chart is told [default: Helm's own]
    #[arg(long, value_name = "VERSION", help_heading = "Helm")]
    kube_version: Option<String>,
    /// Further APIs that a chart is told of
    #[arg(long, value_name = "GROUP/VERSION", value_delimiter = ',', help_heading = "Helm")]
    api_versions: Vec<String>,
    /// What kustomize.buildOptions in argocd-cm would say, such as --enable-helm
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, help_heading = "Kustomize")]
    build_options: Option<String>,
    /// Render the Flux Kustomization in this file, with PATH as the root of its source; --app picks one of several
    #[arg(long, value_name = "FILE", help_heading = "Flux", conflicts_with_all = NOT_FOR_FLUX)]
    flux: Option<PathBuf>,
    /// A file with the ConfigMaps and Secrets that the Kustomization names, or with its source
    #[arg(long, value_name = "FILE", help_heading = "Flux", requires = "flux")]
    with: Vec<PathBuf>,
}

fn parameter(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub async fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        args.flux.is_none() || args.path.is_dir(),
        "{} is no folder; with --flux, PATH is the root of the Kustomization's source",
        args.path.display()
    );
    let place =
        Place::find(&args.path, args.flux.as_ref().map(|_| &args.path).or(args.root.as_ref()).map(PathBuf::as_path))?;
    let rendered = match &args.flux {
        Some(file) => flux::render(&args, file, &place).await?,
        None => render(&args, &place).await?,
    };
    if rendered.documents.is_empty() {
        ensure!(place.file.is_none(), "{place} holds no object: a manifest has apiVersion, kind and metadata");
        let is_shallow = rendered.tool == Tool::Directory && !args.recurse;
        note(format!("{place} declares no object{}", if is_shallow { "; --recurse reads its subfolders" } else { "" }));
    }
    if args.namespace.is_some() && args.flux.is_none() && rendered.tool != Tool::Helm {
        note("--namespace is not written into objects: only a cluster can tell which kinds have one");
    }
    show::repeats(&rendered, &place).for_each(note);
    let (objects, masked) = show::objects(rendered, args.show_secrets);
    output::print(&args.output.text(&objects))?;
    if masked > 0 {
        let count = if masked == 1 { "1 object".to_owned() } else { format!("{masked} objects") };
        note(format!("secret values are masked in {count}, so do not apply this; --show-secrets prints them"));
    }
    Ok(ExitCode::SUCCESS)
}

/// Makes up the app that the flags describe, and takes the controller's steps with it.
async fn render(args: &Args, place: &Place) -> Result<Rendered> {
    let spec = json!({"destination": {"namespace": args.namespace.as_deref().unwrap_or_default()}});
    let app = Application::new(json!({"metadata": {"name": args.app}, "spec": spec}).into());
    let (metadata, data) = (
        json!({"labels": {"app.kubernetes.io/part-of": "argocd"}}),
        json!({"kustomize.buildOptions": args.build_options}),
    );
    let settings = Settings::read(Some(&json!({"metadata": metadata, "data": data}).into()));
    let (sources, files, source) =
        (SourceArgs::default().sources()?, Files::Folder(place.root.clone()), args.source(place)?);
    let mut overrides = Vec::new();
    for path in override_files(&app, &settings, &source).into_iter().filter(|_| place.file.is_none()) {
        if let Some(content) = sources.read(&files, &path, &Keyring::default()).await.map_err(|it| place.explain(it))? {
            note(format!("{} is merged in, and wins over the flags", place.show(&path)));
            overrides.push((place.show(&path), content));
        }
    }
    let (kube_version, api_versions) = (args.kube_version.as_deref().unwrap_or_default(), &args.api_versions);
    let context =
        Context { app: &app, settings: &settings, revision: "", overrides: &overrides, kube_version, api_versions };
    let mut recipe = recipe(&source, &context).map_err(|refusal| anyhow!(refusal.message))?;
    recipe.age_keys.extend(args.sops_keys()?);
    let job = Job { refs: [(DISK.to_owned(), Files::Folder("/".into()))].into(), ..Job::new(files, recipe) };
    Ok(Arc::unwrap_or_clone(sources.render(&job, Cache::Bypass).await.map_err(|error| place.explain(error))?))
}

impl Args {
    fn sops_keys(&self) -> Result<Vec<Confidential<String>>> {
        let read = |file: &PathBuf| {
            let bytes = crate::input::read(file)?;
            Ok(Confidential(yaml::decode(&bytes).with_context(|| file.display().to_string())?.into()))
        };
        self.sops_key.iter().map(read).collect()
    }

    /// As an Application would write it. What was typed is meant as it stands, so a `$` starts no build variable.
    fn source(&self, place: &Place) -> Result<Value> {
        let file = |file: &PathBuf| Ok(format!("${DISK}{}", place::real(file)?.replace('$', "$$")));
        let files = self.values.iter().map(file).collect::<Result<Vec<_>>>()?;
        let sets = self.set.iter().map(|set| (set, false)).chain(self.set_string.iter().map(|set| (set, true)));
        let parameters: Vec<Value> = sets
            .map(|((name, value), is_text)| json!({"name": name, "value": value.replace('$', "$$"), "forceString": is_text}))
            .collect();
        let is_chart = !files.is_empty() || !parameters.is_empty() || self.release_name.is_some();
        let is_plain = self.recurse || self.include.is_some() || self.exclude.is_some();
        ensure!(
            !(is_chart && is_plain),
            "some of the flags are for a chart and some for a plain directory: keep one kind"
        );
        ensure!(place.file.is_none() || !(is_chart || is_plain), "{place} is a file, and these flags are for a folder");
        let include = place.file.as_deref().map(place::only).or(self.include.clone());
        Ok(json!({
            "path": place.folder,
            "directory": {"recurse": self.recurse, "include": include, "exclude": self.exclude},
            "helm": {"valueFiles": files, "parameters": parameters, "releaseName": self.release_name},
        }))
    }
}

fn note(text: impl AsRef<str>) {
    eprintln!("note: {}", output::printable(text.as_ref()));
}
