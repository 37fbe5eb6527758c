//! The flags by which every command finds its cluster, and the tools that it reads with.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use wharf_cluster::{Api, Connection, Error, Lease, Query, Resource};
use wharf_controller::Tools;
use wharf_script::{Cel, Jq, Lua};
use wharf_source::Sources;

pub const DEFAULT_NAMESPACE: &str = "argocd";

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig [default: KUBECONFIG, then ~/.kube/config, then the Pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    pub async fn connect(&self) -> Result<Api> {
        Ok(Api::connect(&Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }).await?)
    }

    /// Whether nothing points at a cluster, as opposed to pointing at one wrongly.
    pub fn names_none(&self) -> bool {
        let files: Vec<PathBuf> = match std::env::var_os("KUBECONFIG") {
            Some(files) => std::env::split_paths(&files).collect(),
            None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        let has_content = |file: &PathBuf| file.metadata().is_ok_and(|file| file.len() > 0);
        self.kubeconfig.is_none() && self.context.is_none() && !files.iter().any(has_content)
    }
}

#[derive(Default, clap::Args)]
pub struct SourceArgs {
    /// Let apps name a path on this machine, or a file:// URL, as their repository
    #[arg(long)]
    allow_local_repos: bool,
}

impl SourceArgs {
    pub fn sources(&self) -> Result<Sources> {
        Ok(Sources::new(wharf_source::Config { cache: cache_folder(), allow_local: self.allow_local_repos })?)
    }

    pub fn tools(&self, api: Api) -> Result<Tools> {
        let sources = self.sources()?;
        let program = std::env::current_exe().context("cannot find this program's own file")?;
        Ok(Tools { api, sources, cel: Cel::new(program.clone()), jq: Jq::new(program.clone()), lua: Lua::new(program) })
    }
}

fn cache_folder() -> PathBuf {
    let from = |variable: &str| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = from("XDG_CACHE_HOME").or_else(|| Some(from("HOME")?.join(".cache")));
    base.unwrap_or_else(std::env::temp_dir).join("wharfinger")
}

/// For the commands that work on the apps of one controller.
#[derive(clap::Args)]
pub struct HomeArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The controller's namespace [default: where argocd-cm or the Applications are, or argocd]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
}

impl HomeArgs {
    pub async fn connect(&self) -> Result<(Api, String)> {
        let api = self.cluster.connect().await?;
        let namespace = match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => find_home(&api, "--namespace").await?,
        };
        Ok((api, namespace))
    }
}

/// For the commands whose `--namespace` is that of any object, as in kubectl.
#[derive(clap::Args)]
pub struct ObjectArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    /// The controller's namespace [default: where argocd-cm or the Applications are, or argocd]
    #[arg(long, value_name = "NAME")]
    controller_namespace: Option<String>,
}

impl ObjectArgs {
    /// Gives the controller's namespace. Objects have a lineage even in a cluster that has no Applications.
    pub async fn connect(&self) -> Result<(Api, String)> {
        let api = self.cluster.connect().await?;
        let probe = Query::metadata(DEFAULT_NAMESPACE);
        let home = match &self.controller_namespace {
            Some(namespace) => namespace.clone(),
            None => match api.list(&wharf_controller::applications(), &probe).await {
                Err(Error::Unserved(_)) => DEFAULT_NAMESPACE.to_owned(),
                _ => find_home(&api, "--controller-namespace").await?,
            },
        };
        Ok((api, home))
    }
}

/// Applications can lie in other namespaces too, but the settings only in the controller's.
pub async fn find_home(api: &Api, flag: &str) -> Result<String> {
    let namespaces = async |resource: Resource, fields: &str| {
        let query = Query { fields: fields.to_owned(), ..Query::metadata("") };
        let objects = api.list(&resource, &query).await?;
        Ok::<_, Error>(objects.iter().map(|object| object.namespace().to_owned()).collect::<BTreeSet<_>>())
    };
    let with_apps = match namespaces(wharf_controller::applications(), "").await {
        Err(Error::Unserved(_)) if has_flux(api).await => return Ok(DEFAULT_NAMESPACE.to_owned()),
        Err(Error::Unserved(_)) => bail!(
            "this cluster has no Applications: check --context, or run `wharf install`, which adds what `wharf crds` prints"
        ),
        Err(error) if error.code() == Some(403) => return Ok(DEFAULT_NAMESPACE.to_owned()),
        found => found?,
    };
    let with_settings =
        namespaces(wharf_controller::config_maps(), "metadata.name=argocd-cm").await.unwrap_or_default();
    // One that runs only Flux's objects has neither.
    let with_lease = match with_settings.is_empty() && with_apps.is_empty() {
        true => Lease::namespaces(api).await.unwrap_or_default().into_iter().collect(),
        false => BTreeSet::new(),
    };
    let candidates: Vec<&String> = [&with_settings, &with_apps, &with_lease]
        .into_iter()
        .find(|set| !set.is_empty())
        .into_iter()
        .flatten()
        .collect();
    match candidates[..] {
        [only] => Ok(only.clone()),
        [_, _, ..] if !candidates.iter().any(|name| *name == DEFAULT_NAMESPACE) => {
            bail!("the controller's namespace could be {}: name it with {flag}", wharf_engine::guard::list(&candidates))
        }
        _ => Ok(DEFAULT_NAMESPACE.to_owned()),
    }
}

async fn has_flux(api: &Api) -> bool {
    let sources = wharf_controller::flux::resource(wharf_flux::Kind::GitRepository);
    !matches!(api.list(&sources, &Query::metadata(DEFAULT_NAMESPACE)).await, Err(Error::Unserved(_)))
}
