//! Services and Ingresses, which have nothing to wait for but an address.

use wharf_manifest::Object;

use super::{HEALTHY, Health, Status};

pub(super) fn service(service: &Object) -> Health {
    if service.text(&["spec", "type"]) == "LoadBalancer" { load_balancer(service) } else { HEALTHY }
}

/// An empty item counts as an address: some controllers publish one to say that they serve the object.
pub(super) fn load_balancer(object: &Object) -> Health {
    match object.items(&["status", "loadBalancer", "ingress"]) {
        [] => Status::Progressing.because("Waiting for a load balancer's address"),
        _ => HEALTHY,
    }
}
