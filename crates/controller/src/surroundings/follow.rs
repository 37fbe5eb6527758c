//! Keeps the surroundings current, with one watch for each feed.

use std::sync::Arc;

use futures::future::select_all;
use tokio::sync::watch as signal;
use tokio::task::JoinSet;
use wharf_argo::notifications;
use wharf_cluster::{Api, Event, watch};

use super::{Feed, Named, Surroundings};
use crate::supervisor::complain;

/// None until its objects have been listed.
type Mirror = signal::Receiver<Option<Named>>;

/// Returns once everything has been read. The value is replaced only by one that differs.
pub async fn follow(api: &Api, namespace: &str, chores: &mut JoinSet<()>) -> signal::Receiver<Arc<Surroundings>> {
    let mut mirrors = Surroundings::feeds().map(|feed| {
        let (sender, receiver) = signal::channel(None);
        chores.spawn(mirror(api.clone(), feed, namespace.to_owned(), sender));
        receiver
    });
    for mirror in &mut mirrors {
        mirror.wait_for(Option::is_some).await.ok();
    }
    let namespace = namespace.to_owned();
    let read = move |mirrors: &mut [Mirror; 3]| {
        let copies = mirrors.each_mut().map(|mirror| mirror.borrow_and_update().clone().unwrap_or_default());
        Arc::new(Surroundings::of(&namespace, &copies))
    };
    let (sender, receiver) = signal::channel(read(&mut mirrors));
    chores.spawn(async move {
        while select_all(mirrors.iter_mut().map(|mirror| Box::pin(mirror.changed()))).await.0.is_ok() {
            let fresh = read(&mut mirrors);
            if *sender.borrow() != fresh {
                sender.send_replace(fresh);
            }
        }
    });
    receiver
}

async fn mirror(api: Api, feed: Feed, namespace: String, copy: signal::Sender<Option<Named>>) {
    let mut listing: Option<Named> = None;
    // Commands have no use for the last, and so need no right to read it.
    let is_wanted =
        |name: &str| feed.names.is_empty() || feed.names.contains(&name) || name == notifications::CONFIG_MAP;
    let on = |event| match (event, &mut listing) {
        (Event::Seen(object) | Event::Gone(object), _) if !is_wanted(object.name()) => {}
        (Event::Listing, _) => listing = Some(Named::new()),
        (Event::Listed, _) => drop(copy.send_replace(listing.take())),
        (Event::Seen(object), Some(listing)) => drop(listing.insert(object.name().to_owned(), object)),
        (Event::Seen(object), None) => {
            copy.send_modify(|copy| drop(copy.get_or_insert_default().insert(object.name().to_owned(), object)))
        }
        (Event::Gone(object), _) => copy.send_modify(|copy| drop(copy.get_or_insert_default().remove(object.name()))),
        (Event::Failed(error), _) => {
            complain(&format!("cannot watch {}", feed.resource.plural), &error);
            if feed.can_do_without(&error) && copy.borrow().is_none() {
                copy.send_replace(Some(Named::new()));
            }
        }
    };
    watch(api, feed.resource.clone(), feed.query(&namespace), on).await;
}
