//! Reads the Secrets that a source names. They are read live, so none is kept.

use wharf_cluster::Resource;
use wharf_flux::Failure;
use wharf_flux::source::{AUTHENTICATION_FAILED, Access, Secrets, anonymous};
use wharf_manifest::Object;
use wharf_source::Keyring;

use crate::world::{World, secrets};

pub async fn keyring_of(world: &World, source: &Object, access: Option<Access<'_>>) -> Result<Keyring, Failure> {
    let Some(access) = access else { return Ok(anonymous()) };
    let fault = |message: String| Failure::new(AUTHENTICATION_FAILED, message);
    let read = async |resource: Resource, name: &str| {
        let found = world.home.get(&resource, source.namespace(), name).await;
        found.map_err(|error| fault(format!("cannot read the {} {name}: {error}", resource.kind.kind)))
    };
    let mut account = None;
    if let Some(name) = access.service_account {
        let missing = || fault(format!("the ServiceAccount {name} does not exist; create it beside the source"));
        account = Some(read(Resource::core("ServiceAccount", "serviceaccounts"), name).await?.ok_or_else(missing)?);
    }
    let mut found = Secrets::new();
    for name in access.secrets(account.as_ref()).map(str::to_owned).collect::<Vec<_>>() {
        found.extend(read(secrets(), &name).await?.map(|secret| (name, secret)));
    }
    access.keyring(&found, account.as_ref())
}
