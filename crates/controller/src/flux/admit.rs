//! Where a Kustomization or a HelmRelease deploys, and as whom. Kubernetes' own RBAC is its only limit.

use std::sync::{Arc, LazyLock};

use wharf_argo::Application;
use wharf_argo::admission::Mandate;
use wharf_argo::clusters::Cluster;
use wharf_argo::control::SETTINGS_MAP;
use wharf_argo::project::Project;
use wharf_cluster::Api;
use wharf_flux::Failure;
use wharf_manifest::{Object, ObjectKey};

use crate::surroundings::Surroundings;
use crate::world::secrets;

/// What stands in the place of a project, as in RBAC policies. No AppProject can have a capital in its name.
pub const PROJECT: &str = "Flux";
const FAILED: &str = "ReconciliationFailed";

static UNLIMITED: LazyLock<Arc<Project>> = LazyLock::new(|| Arc::new(Project::unlimited(PROJECT)));

/// The Secret that leads to another cluster. Its name is empty if the spec asks for one in another way.
pub fn kubeconfig_of(object: &Object) -> Option<ObjectKey> {
    let name = object.text(&["spec", "kubeConfig", "secretRef", "name"]);
    (!object.at(&["spec", "kubeConfig"]).is_null()).then(|| ObjectKey::new("", "Secret", object.namespace(), name))
}

/// `home` is the controller's own cluster.
pub async fn admit(home: &Api, around: &Surroundings, app: &Application) -> Result<Mandate, Failure> {
    let object = app.real();
    if !around.flux.faults.is_empty() {
        let message = format!("the ConfigMap {SETTINGS_MAP} cannot be followed: {}", around.flux.faults.join("; "));
        return Err(Failure::new(FAILED, message));
    }
    let cluster = match kubeconfig_of(object) {
        None => Cluster::own(),
        Some(secret) if secret.name.is_empty() => {
            let message =
                "spec.kubeConfig.configMapRef is not supported: put a kubeconfig in a Secret, and name it in secretRef";
            return Err(Failure::stalled(FAILED, message));
        }
        Some(key) => {
            let failed =
                |reason: String| Failure::new(FAILED, format!("the kubeconfig in {key} cannot be used: {reason}"));
            let secret = home.get(&secrets(), &key.namespace, &key.name).await.map_err(|it| failed(it.to_string()))?;
            let secret = secret.ok_or_else(|| failed("there is no such Secret. Create it".to_owned()))?;
            let field = object.text(&["spec", "kubeConfig", "secretRef", "key"]);
            let login = wharf_flux::kubeconfig::login(&secret, field).map_err(failed)?;
            // It goes by its Secret, since a tenant's word on an address must not count for other apps.
            Cluster { server: app.spec.destination.server.clone(), login: Some(login), ..Cluster::default() }
        }
    };
    Ok(Mandate { project: UNLIMITED.clone(), cluster: Arc::new(cluster), identity: around.flux.identity_of(object) })
}
