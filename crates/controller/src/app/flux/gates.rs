//! What a Kustomization or a HelmRelease waits for: its source's artifact, and the apps that it depends on.

use std::time::Duration;

use serde_json::json;
use wharf_engine::guard::list;
use wharf_flux::{Artifact, Failure, Kind, depends, is_requested};
use wharf_manifest::{Object, ObjectKey};

use crate::app::Actor;
use crate::flux::{no_source, read_source, source_of};

/// For a kind of source that another controller runs, and that is not watched.
const POLL: Duration = Duration::from_mins(1);

impl Actor {
    /// Whoever asks for a reconciliation may have just seen a version that the watch has yet to bring.
    pub(super) async fn flux_source(&mut self, key: &ObjectKey) -> Result<Object, Failure> {
        self.around.flux.check_reference(self.app.object.namespace(), key)?;
        if Kind::of(key).is_none() {
            self.wake_in(POLL);
            return read_source(&self.term.world, key).await;
        }
        if is_requested(self.app.real()) || self.term.flux.get(key).is_none() {
            self.term.flux.learn(read_source(&self.term.world, key).await?);
        }
        self.term.flux.get(key).ok_or_else(|| no_source(key))
    }

    /// The watch may lag behind one by which another replica wrote the ledger, so this comes before any prune.
    pub(super) async fn is_newest(&self, artifact: &Artifact) -> Result<bool, Failure> {
        let live = read_source(&self.term.world, &source_of(self.app.real())).await?;
        let is_same = Artifact::of(&live).as_ref() == Some(artifact);
        if Kind::of(&live.key()).is_some() {
            self.term.flux.learn(live);
        }
        Ok(is_same)
    }

    /// `revision` is that of the app's source, for a Kustomization.
    pub(super) async fn check_dependencies(&self, revision: Option<&str>) -> Result<(), Failure> {
        let object = self.app.real();
        for (key, expression) in depends::dependencies(object) {
            // An expression could spell out another tenant's object, a bit at a time.
            if !expression.is_empty() {
                self.around.flux.check_reference(object.namespace(), &key)?;
            }
            let dependency = self.term.flux.get(&key).ok_or_else(|| depends::unready(&key, "is not found"))?;
            if expression.is_empty() {
                depends::check(object, &dependency, revision).map_err(|failure| self.with_cycle(failure))?;
                continue;
            }
            let variables = json!({"self": object.json(), "dep": dependency.json()});
            let answers = self.world.cel.test(&[(&expression, &variables)]).await.map_err(|error| error.to_string());
            match answers.and_then(|mut answers| answers.pop().unwrap_or(Ok(false))) {
                Ok(true) => {}
                Ok(false) => return Err(depends::unready(&key, "is not ready according to its readyExpr")),
                Err(error) => {
                    return Err(depends::unready(&key, &format!("cannot be judged by its readyExpr: {error}")));
                }
            }
        }
        Ok(())
    }

    fn with_cycle(&self, failure: Failure) -> Failure {
        let Some(chain) = depends::cycle(self.app.real(), |key| self.term.flux.get(key)) else { return failure };
        let others = if chain.is_empty() { String::new() } else { format!(", by way of {}", list(&chain)) };
        Failure::new(failure.reason, format!("it waits for itself{others}: remove a name from a dependsOn"))
    }
}
