//! A chart's `crds/`, which are applied before Helm runs. No ledger has them, so they are never deleted.

use std::time::{Duration, Instant};

use wharf_cluster::{Detail, Error, Resource};
use wharf_engine::request::{Request, Validation, Verb};
use wharf_flux::marks::labels_for;
use wharf_flux::release::{Crds, MANAGER};
use wharf_manifest::Object;

use super::answers::owner_of;
use crate::app::Actor;

const PATIENCE: Duration = Duration::from_secs(60);

impl Actor {
    pub(super) async fn apply_definitions(&self, definitions: Vec<Object>, policy: Crds) -> Result<(), String> {
        let mut written = Vec::new();
        for definition in definitions.into_iter().filter(|_| policy != Crds::Skip) {
            let name = definition.name().to_owned();
            let failed = |error| format!("the definition {name} in the chart's crds/ cannot be applied: {error}");
            if self.apply_definition(definition, policy).await.map_err(failed)? {
                written.push(name);
            }
        }
        let deadline = Instant::now() + PATIENCE;
        while let Some(name) = written.last() {
            let live =
                self.world.writer.get(&Resource::definitions(), "", name).await.map_err(|error| error.to_string())?;
            if live.is_some_and(|live| is_established(&live)) {
                written.pop();
            } else if Instant::now() < deadline {
                tokio::time::sleep(Duration::from_millis(100)).await;
            } else {
                return Err(format!("the definition {name} in the chart's crds/ is not established: see its status"));
            }
        }
        Ok(())
    }

    /// Says whether it was written.
    async fn apply_definition(&self, mut body: Object, policy: Crds) -> Result<bool, Error> {
        let (route, api) = (Resource::definitions(), &self.world.writer);
        body.remove(&["metadata", "namespace"]);
        body.remove(&["status"]);
        let live = api.get_in(Detail::Metadata, &route, "", body.name()).await?;
        if (live.is_some() && policy == Crds::Create) || owner_of(&self.world, &self.app.id(), &body.key()).is_some() {
            return Ok(false);
        }
        for (label, _) in labels_for(&self.app.key()) {
            match live.as_ref().map(|live| live.label(&label)) {
                Some(Some(mark)) => body.set(&["metadata", "labels", &label], mark),
                Some(None) => drop(body.remove(&["metadata", "labels", &label])),
                None => {}
            }
        }
        let request =
            Request { verb: Verb::Apply, body, manager: MANAGER, validation: Validation::Lax, confidential: false };
        api.write(&self.term.permit, &route, &request).await.map(|_| true)
    }
}

fn is_established(definition: &Object) -> bool {
    definition.items(&["status", "conditions"]).iter().any(|it| it["type"] == "Established" && it["status"] == "True")
}
