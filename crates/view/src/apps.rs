//! A copy of the Applications, kept current by a watch.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch as signal;
use tokio_util::task::AbortOnDropHandle;
use wharf_argo::Application;
use wharf_cluster::{Api, Error, Event, Query, watch};
use wharf_controller::applications;
use wharf_manifest::Object;

/// And then by namespace.
type ByName = BTreeMap<(String, String), Arc<Application>>;

pub struct Apps {
    /// The namespace that is watched, which is empty for all.
    pub scope: String,
    /// None until the first list has succeeded or failed.
    copy: signal::Receiver<Option<Result<ByName, Error>>>,
    _task: AbortOnDropHandle<()>,
}

impl Apps {
    pub fn start(api: &Api, scope: &str, changes: signal::Sender<()>) -> Self {
        let (sender, copy) = signal::channel(None);
        let mut listing: Option<ByName> = None;
        let on = move |event| {
            match (event, &mut listing) {
                (Event::Listing, _) => return listing = Some(ByName::new()),
                (Event::Seen(object), Some(listing)) => return enter(listing, object),
                (Event::Listed, _) => drop(sender.send_replace(listing.take().map(Ok))),
                (Event::Failed(error), _) => drop(sender.send_replace(Some(Err(error)))),
                (Event::Seen(object), None) => edit(&sender, |apps| enter(apps, object)),
                (Event::Gone(object), _) => edit(&sender, |apps| drop(apps.remove(&place(&object)))),
            }
            changes.send_replace(());
        };
        let task = tokio::spawn(watch(api.clone(), applications(), Query::whole(scope), on));
        Self { scope: scope.to_owned(), copy, _task: AbortOnDropHandle::new(task) }
    }

    pub async fn all(&self) -> Result<Vec<Arc<Application>>, Error> {
        let mut copy = self.copy.clone();
        match copy.wait_for(Option::is_some).await.as_deref() {
            Ok(Some(Ok(apps))) => Ok(apps.values().cloned().collect()),
            Ok(Some(Err(error))) => Err(error.clone()),
            _ => Err(Error::Unreachable("the watch of Applications has ended".to_owned())),
        }
    }
}

fn place(object: &Object) -> (String, String) {
    (object.name().to_owned(), object.namespace().to_owned())
}

fn enter(apps: &mut ByName, mut object: Object) {
    object.remove(&["metadata", "managedFields"]);
    let mut app = Application::new(object);
    app.object.rest();
    apps.insert(place(&app.object), Arc::new(app));
}

fn edit(copy: &signal::Sender<Option<Result<ByName, Error>>>, change: impl FnOnce(&mut ByName)) {
    copy.send_modify(|copy| copy.iter_mut().flatten().next().map_or((), change));
}
