//! The Flux half. It starts when Flux's definitions appear; until then it is one idle watch of the definitions.
//!
//! A Kustomization or a HelmRelease is an app like any other, and goes to the supervisor.

mod admit;
pub(crate) mod artifacts;
mod follow;
pub(crate) mod health;
mod lookout;
pub(crate) mod proposal;
mod registry;
pub(crate) mod release;
mod rivals;
mod sources;
mod stand_in;
mod target;

use wharf_argo::Application;
use wharf_cluster::Resource;
use wharf_flux::Kind;
use wharf_manifest::Object;

pub use self::admit::{PROJECT, admit, kubeconfig_of};
pub(crate) use self::follow::run;
pub use self::registry::Flux;
pub use self::stand_in::{KUBECONFIG, as_app, in_flux_words, kind_of, renders_secret_values, source_of};
pub(crate) use self::target::{artifact_of, build, job_of, no_source, read_source};

pub fn resource(kind: Kind) -> Resource {
    Resource::namespaced(kind.group(), kind.version(), kind.name(), kind.plural())
}

/// Of an app of that kind, or of an Application.
pub fn route_of(kind: Option<Kind>) -> Resource {
    kind.map_or_else(crate::applications, resource)
}

pub fn app_of(kind: Option<Kind>, object: Object) -> Application {
    if kind.is_some() { as_app(object) } else { Application::new(object) }
}
