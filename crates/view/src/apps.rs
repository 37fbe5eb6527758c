//! A copy of the apps of one kind, kept current by a watch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch as signal;
use tokio_util::task::AbortOnDropHandle;
use wharf_argo::Application;
use wharf_cluster::{Api, Error, Event, Query, Resource, watch};
use wharf_controller::applications;
use wharf_manifest::Object;

/// For so long, a kind that is absent or forbidden is not asked for again.
const ABSENCE: Duration = Duration::from_secs(15);

/// And then by namespace.
type ByName = BTreeMap<(String, String), Arc<Application>>;
/// None until the first list has succeeded or failed.
type Listed = Option<Result<ByName, Error>>;
type Reader = fn(Object) -> Application;

pub struct Apps {
    /// The namespace that is watched, which is empty for all.
    pub scope: String,
    copy: signal::Receiver<Listed>,
    started: Instant,
    _task: AbortOnDropHandle<()>,
}

impl Apps {
    pub fn start(api: &Api, scope: &str, changes: signal::Sender<()>) -> Self {
        Self::follow(api, applications(), scope, Application::new, changes, |_| false)
    }

    /// In all namespaces. If the kind is absent or forbidden the watch ends, and so costs nothing until the next question.
    pub fn start_if_there(api: &Api, resource: Resource, read: Reader, changes: signal::Sender<()>) -> Self {
        Self::follow(api, resource, "", read, changes, has_none)
    }

    pub fn means_none(error: &Error) -> bool {
        matches!(error, Error::Unserved(_)) || error.code() == Some(403)
    }

    /// If not, the kind may have come since.
    pub fn is_current(&self) -> bool {
        self.started.elapsed() < ABSENCE || !has_none(&self.copy.borrow())
    }

    fn follow(
        api: &Api,
        resource: Resource,
        scope: &str,
        read: Reader,
        changes: signal::Sender<()>,
        is_over: fn(&Listed) -> bool,
    ) -> Self {
        let (sender, copy) = signal::channel(None);
        let mut listing: Option<ByName> = None;
        let mut on = move |event| {
            match (event, &mut listing) {
                (Event::Listing, _) => return listing = Some(ByName::new()),
                (Event::Seen(object), Some(listing)) => return enter(listing, object, read),
                (Event::Listed, _) => drop(sender.send_replace(listing.take().map(Ok))),
                // Whoever asked is still waiting for the first answer, and a signal would only have them ask again.
                (Event::Failed(error), _) => {
                    if sender.send_replace(Some(Err(error))).is_none() {
                        return;
                    }
                }
                (Event::Seen(object), None) => edit(&sender, |apps| enter(apps, object, read)),
                (Event::Gone(object), _) => edit(&sender, |apps| drop(apps.remove(&place(&read(object).object)))),
            }
            changes.send_replace(());
        };
        let (api, query, mut seen) = (api.clone(), Query::whole(scope), copy.clone());
        let watching = async move {
            if resource.kind != applications().kind && api.lacks_group_of(&resource).await {
                return on(Event::Failed(Error::Unserved(resource.plural)));
            }
            watch(api, resource, query, on).await
        };
        let task = tokio::spawn(async move {
            tokio::select! {
                () = watching => {}
                _ = seen.wait_for(is_over) => {}
            }
        });
        Self { scope: scope.to_owned(), copy, started: Instant::now(), _task: AbortOnDropHandle::new(task) }
    }

    pub async fn all(&self) -> Result<Vec<Arc<Application>>, Error> {
        let mut copy = self.copy.clone();
        match copy.wait_for(Option::is_some).await.as_deref() {
            Ok(Some(Ok(apps))) => Ok(apps.values().cloned().collect()),
            Ok(Some(Err(error))) => Err(error.clone()),
            _ => Err(Error::Unreachable("the watch of the apps has ended".to_owned())),
        }
    }
}

fn has_none(copy: &Listed) -> bool {
    matches!(copy, Some(Err(error)) if Apps::means_none(error))
}

fn place(object: &Object) -> (String, String) {
    (object.name().to_owned(), object.namespace().to_owned())
}

fn enter(apps: &mut ByName, mut object: Object, read: Reader) {
    object.remove(&["metadata", "managedFields"]);
    let mut app = read(object);
    app.rest();
    apps.insert(place(&app.object), Arc::new(app));
}

fn edit(copy: &signal::Sender<Listed>, change: impl FnOnce(&mut ByName)) {
    copy.send_modify(|copy| copy.iter_mut().flatten().next().map_or((), change));
}
