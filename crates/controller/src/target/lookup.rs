//! Answers a chart's `lookup` from the app's destination, within its project and as its identity.

use std::sync::Arc;

use wharf_cluster::{Error, Query};
use wharf_manifest::{GroupKind, Object, ObjectKey};
use wharf_source::{Answer, Lookup, Question};

use super::Inputs;
use crate::world::World;

struct Reader {
    world: World,
    /// The controller's namespace, unless the app itself deploys there. Its Secrets open every cluster and repository.
    guarded: Option<String>,
}

pub fn lookup(Inputs { world, app, settings, .. }: &Inputs) -> Lookup {
    let guarded = Some(settings.namespace.clone()).filter(|home| *home != app.spec.destination.namespace);
    let reader = Arc::new(Reader { world: (*world).clone(), guarded });
    Lookup::new(move |question| {
        let reader = reader.clone();
        Box::pin(async move {
            match reader.answer(&question).await {
                Err(error) if error.code() == Some(403) => Ok(Answer::Forbidden(error.to_string())),
                answer => answer.map_err(|error| error.to_string()),
            }
        })
    })
}

impl Reader {
    async fn answer(&self, Question { api_version, kind, namespace, name }: &Question) -> Result<Answer, Error> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let (kind, catalog) = (GroupKind::new(group, kind), self.world.discovery.catalog());
        let Some(route) = catalog.in_version(&kind, version) else { return Ok(Answer::Found(Vec::new())) };
        let namespace = if route.namespaced { namespace.as_str() } else { "" };
        let is_everywhere = route.namespaced && namespace.is_empty();
        let mut found = match self.forbids(&kind.named(namespace, name)).filter(|_| !is_everywhere) {
            Some(reason) => return Ok(Answer::Forbidden(reason)),
            None if name.is_empty() => self.world.writer.list(route, &Query::whole(namespace)).await?,
            None if is_everywhere => Vec::new(),
            None => self.world.writer.get(route, namespace, name).await?.into_iter().collect(),
        };
        found.retain(|object| self.forbids(&object.key()).is_none());
        Ok(Answer::Found(found.into_iter().map(Object::into_json).collect()))
    }

    fn forbids(&self, key: &ObjectKey) -> Option<String> {
        let is_guarded = key.is_secret() && self.guarded.as_ref() == Some(&key.namespace);
        self.world.forbids(key).or(is_guarded.then(|| "the controller's own Secrets are not for charts".to_owned()))
    }
}
