//! Streams the changes of sets. Each client has a watch of its own, and a slow one skips to the newest state.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use serde_json::json;
use tokio::sync::watch as signal;
use tokio::time::timeout;
use wharf_appset::Settings;
use wharf_cluster::{Error, Event, watch};
use wharf_controller::application_sets;
use wharf_manifest::Object;

use super::read::{answer, check_namespace, is_asked_for, of_list, or_home, query, settings};
use crate::rpc::{Call, Replies};
use crate::wire::ApiError;

/// Tokens expire and rights change with no signal.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// By UID.
type Sets = BTreeMap<String, Arc<Object>>;
/// None until the first list has succeeded or failed.
type Copy = Option<Result<Sets, Error>>;

struct Feed {
    call: Call,
    settings: Settings,
    /// It runs only while the client is waiting, and ends with the stream.
    watch: BoxFuture<'static, ()>,
    copy: signal::Receiver<Copy>,
    /// What the client knows.
    known: Sets,
    due: VecDeque<(&'static str, Arc<Object>)>,
}

pub async fn start(call: Call) -> Result<Replies, ApiError> {
    let (settings, name, namespace) = (settings(&call).await?, call.text("name"), call.text("appSetNamespace"));
    check_namespace(&call, &settings, namespace)?;
    let namespace = if name.is_empty() { namespace } else { or_home(&call, namespace) };
    let absent = Object::new(json!({"metadata": {"name": name, "namespace": namespace}}));
    let (sender, copy) = signal::channel(None);
    let watch = watch(call.view.api().clone(), application_sets(), query(&call, &settings, namespace), keep(sender));
    let mut feed = Feed { call, settings, watch: watch.boxed(), copy, known: Sets::new(), due: VecDeque::new() };
    feed.wait().await;
    feed.look()?;
    if absent.name().is_empty() {
        let since: Option<u64> = feed.call.text("resourceVersion").parse().ok();
        feed.due.retain(|(_, set)| set.resource_version().parse().ok() > since);
    } else if feed.due.is_empty() && feed.call.is_grpc {
        // `argocd appset delete --wait` starts to watch after its request, and would miss a set that goes at once.
        feed.due.push_back(("DELETED", absent.into()));
    }
    let replies = stream::try_unfold(feed, async |mut feed| {
        loop {
            if let Some((kind, set)) = feed.due.pop_front() {
                let set = answer(&feed.call, Object::clone(&set)).await?;
                return Ok(Some((json!({"type": kind, "applicationSet": set}), feed)));
            }
            timeout(LONGEST_PAUSE, feed.wait()).await.ok();
            feed.call.renew().await?;
            feed.look()?;
        }
    });
    Ok(replies.boxed())
}

impl Feed {
    async fn wait(&mut self) {
        tokio::select! {
            () = &mut self.watch => {}
            _ = self.copy.changed() => {}
        }
    }

    fn look(&mut self) -> Result<(), ApiError> {
        let mut now = match self.copy.borrow_and_update().clone() {
            Some(Err(Error::Unserved(_))) | None => Sets::new(),
            Some(sets) => sets.map_err(of_list)?,
        };
        now.retain(|_, set| is_asked_for(&self.call, &self.settings, set));
        let gone = self.known.iter().filter(|(uid, _)| !now.contains_key(*uid));
        self.due.extend(gone.map(|(_, set)| ("DELETED", set.clone())));
        for (uid, set) in &now {
            match self.known.get(uid) {
                None => self.due.push_back(("ADDED", set.clone())),
                Some(old) if old.resource_version() == set.resource_version() => {}
                Some(_) => self.due.push_back(("MODIFIED", set.clone())),
            }
        }
        self.known = now;
        Ok(())
    }
}

fn keep(copy: signal::Sender<Copy>) -> impl FnMut(Event) {
    let mut listing: Option<Sets> = None;
    move |event| {
        let edit = |uid: String, set: Option<Object>| {
            copy.send_modify(|copy| match (copy, set) {
                (Some(Ok(sets)), Some(set)) => drop(sets.insert(uid, set.into())),
                (Some(Ok(sets)), None) => drop(sets.remove(&uid)),
                _ => {}
            });
        };
        match (event, &mut listing) {
            (Event::Listing, _) => listing = Some(Sets::new()),
            (Event::Seen(set), Some(listing)) => drop(listing.insert(set.uid().to_owned(), set.into())),
            (Event::Listed, _) => drop(copy.send_replace(listing.take().map(Ok))),
            (Event::Failed(error), _) => drop(copy.send_replace(Some(Err(error)))),
            (Event::Seen(set), None) => edit(set.uid().to_owned(), Some(set)),
            (Event::Gone(set), _) => edit(set.uid().to_owned(), None),
        }
    }
}
