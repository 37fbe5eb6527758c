//! What a cluster already has, as `install` and `uninstall` find it.

use anyhow::{Context, Result, bail};
use wharf_argo::takeover::listed_as_declared;
use wharf_argo::workload::{PROGRAM, has_pods, is_argo_cds_controller, is_argo_cds_insecure_server, wants_pods};
use wharf_argo::{Application, settings};
use wharf_cluster::{Api, Error, Lease, Query, Resource};
use wharf_controller::{applications, config_maps};
use wharf_engine::guard::list;
use wharf_manifest::Object;

use super::manifests::{LABEL, NAME, selector};
use crate::cluster_args::{ClusterArgs, DEFAULT_NAMESPACE, find_home};

#[derive(clap::Args)]
pub struct SiteArgs {
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// The controller's namespace [default: where it is installed, or where argocd-cm or the Applications are, or argocd]
    #[arg(short, long, value_name = "NAME", value_parser = namespace)]
    pub namespace: Option<String>,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_sound = (1..=63).contains(&text.len()) && text.chars().all(is_allowed) && text.trim_matches('-') == text;
    is_sound.then(|| text.to_owned()).ok_or("a namespace has up to 63 lower-case letters, digits and inner hyphens")
}

#[derive(Default)]
pub struct Site {
    pub namespace: String,
    /// Ours.
    pub deployment: Option<Object>,
    /// The Deployments and StatefulSets of the namespace.
    pub workloads: Vec<Object>,
    pub apps: Vec<Application>,
    /// Whether Argo CD's server speaks plain HTTP, which its Ingress then expects.
    pub is_insecure: bool,
}

impl Site {
    pub async fn read(api: &Api, namespace: Option<&str>) -> Result<Self> {
        let namespace = match namespace {
            Some(namespace) => namespace.to_owned(),
            None => find(api).await?,
        };
        let mut workloads = Vec::new();
        for resource in [Resource::deployments(), stateful_sets()] {
            let found = api.list(&resource, &Query::whole(&namespace)).await;
            workloads.extend(found.with_context(|| format!("cannot list the {} in {namespace}", resource.plural))?);
        }
        let apps = match api.list(&applications(), &Query::whole(&namespace)).await {
            Err(Error::Unserved(_)) => Vec::new(),
            apps => apps.context("cannot list the apps")?.into_iter().map(Application::new).collect(),
        };
        let parameters = api.get(&config_maps(), &namespace, settings::PARAMETERS_MAP).await?;
        Ok(Self {
            deployment: workloads.iter().find(|it| it.is("apps", "Deployment") && it.name() == NAME).cloned(),
            is_insecure: parameters.is_some_and(|map| map.text(&["data", "server.insecure"]) == "true")
                || workloads.iter().any(is_argo_cds_insecure_server),
            namespace,
            workloads,
            apps,
        })
    }

    pub fn argo_cds_controllers(&self) -> impl Iterator<Item = &Object> {
        self.workloads.iter().filter(|workload| is_argo_cds_controller(workload))
    }

    pub fn running_argo_cd(&self) -> Option<&Object> {
        self.argo_cds_controllers().find(|workload| wants_pods(workload))
    }

    /// One that was scaled down, and whose Pods are not gone yet.
    pub fn stopping_argo_cd(&self) -> Option<&Object> {
        self.argo_cds_controllers().find(|workload| !wants_pods(workload) && has_pods(workload))
    }

    pub fn app_that_deploys(&self, object: &Object) -> Option<&Application> {
        let declares = |app: &&Application| listed_as_declared(app).contains(&object.key());
        self.apps.iter().filter(|app| wharf_argo::admission::targets_this_cluster(app)).find(declares)
    }
}

fn stateful_sets() -> Resource {
    Resource::namespaced("apps", "v1", "StatefulSet", "statefulsets")
}

/// The namespaces that have an Argo CD with its usual labels. This is only for advice, so a failure finds none.
pub async fn homes_of_argo_cd(api: &Api) -> Vec<String> {
    let query = Query { labels: format!("{LABEL}={PROGRAM}"), ..Query::metadata("") };
    let found = api.list(&stateful_sets(), &query).await.unwrap_or_default();
    found.iter().map(|controller| controller.namespace().to_owned()).collect()
}

pub fn helm_release(object: &Object) -> Option<&str> {
    object.annotation("meta.helm.sh/release-name")
}

async fn find(api: &Api) -> Result<String> {
    let query = Query { labels: selector(), fields: format!("metadata.name={NAME}"), ..Query::metadata("") };
    let installed =
        api.list(&Resource::deployments(), &query).await.context("cannot look for an earlier installation")?;
    let mut installed: Vec<String> = installed.iter().map(|deployment| deployment.namespace().to_owned()).collect();
    if installed.is_empty() {
        // An uninstall that was interrupted, or made by Helm, has left the Lease and the finalizers.
        installed = Lease::namespaces(api).await.context("cannot look for an earlier installation")?;
    }
    match &installed[..] {
        [only] => Ok(only.clone()),
        [] => match api.list(&applications(), &Query::metadata(DEFAULT_NAMESPACE)).await {
            Err(Error::Unserved(_)) => Ok(DEFAULT_NAMESPACE.to_owned()),
            _ => find_home(api, "--namespace").await,
        },
        several => {
            bail!("Wharfinger is installed in {}: name one with --namespace", list(several))
        }
    }
}
