//! Streams the changes of apps. All clients share one watch, and a slow one skips to the newest state.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, timeout};
use wharf_argo::Application;

use super::apps::{is_asked_for, shown, uids_selected_by};
use super::find::{check_namespace, find};
use crate::rpc::{Call, Replies, Reply};
use crate::wire::{ApiError, Code};

/// Tokens expire and rights change with no signal.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A look that is costly rests this many times as long as it took.
const REST: u32 = 10;

/// How many changes are made ready to send at once.
const BATCH: usize = 100;

type Apps = BTreeMap<String, Arc<Application>>;

struct Feed {
    call: Call,
    changes: Receiver<()>,
    /// By UID, what the client knows.
    known: Apps,
    /// By UID, each app that the selector has been tried on, and whether it matched.
    tried: BTreeMap<String, (Value, bool)>,
    due: VecDeque<(&'static str, Arc<Application>)>,
    rest: Duration,
}

pub async fn start(mut call: Call) -> Result<Replies, ApiError> {
    check_namespace(&call.view, call.text("appNamespace")).await?;
    let (is_named, mut first) = (!call.text("name").is_empty(), None);
    if is_named && call.text("appNamespace").is_empty() {
        call.request["appNamespace"] = call.view.namespace().into();
    }
    if is_named {
        match find(&call, "get").await {
            Ok(app) => first = Some(Arc::new(app)),
            // `argocd app delete --wait` starts to watch after its request, and would miss an app that goes at once.
            Err(error) if matches!(error.code, Code::PermissionDenied | Code::NotFound) => {
                let metadata = json!({"name": call.text("name"), "namespace": call.text("appNamespace")});
                let gone = call.is_grpc.then(|| Ok(json!({"type": "DELETED", "application": {"metadata": metadata}})));
                return Ok(stream::iter(gone).chain(Feed::new(call).await?.replies()).boxed());
            }
            Err(error) => return Err(error),
        }
    }
    let mut feed = Feed::new(call).await?;
    // The watch may be behind the live read, and must have caught up before an absence in it counts.
    if let Some(app) = first {
        let began = Instant::now();
        while feed.known.get(app.object.uid()).is_none_or(|known| app.is_newer_than(known)) {
            if began.elapsed() > LONGEST_PAUSE {
                feed.known.insert(app.object.uid().to_owned(), app);
                break;
            }
            timeout(LONGEST_PAUSE, feed.changes.changed()).await.ok();
            feed.due.clear();
            feed.known.clear();
            feed.look().await?;
        }
    } else if let Ok(since) = feed.call.text("resourceVersion").parse::<u64>() {
        feed.due.retain(|(_, app)| app.object.resource_version().parse().is_ok_and(|version: u64| version > since));
    }
    Ok(feed.replies())
}

impl Feed {
    async fn new(call: Call) -> Result<Self, ApiError> {
        let (changes, (known, tried, due, rest)) = (call.view.app_changes(), Default::default());
        let mut feed = Self { call, changes, known, tried, due, rest };
        feed.look().await?;
        Ok(feed)
    }

    fn replies(self) -> Replies {
        stream::try_unfold(self, async |mut feed| {
            loop {
                if !feed.due.is_empty() {
                    let lens = feed.call.view.lens(&feed.call.user).await?;
                    let change =
                        |(kind, app): (_, Arc<_>)| Ok(json!({"type": kind, "application": shown(&lens, &app)}));
                    let batch: Vec<Reply> = feed.due.drain(..feed.due.len().min(BATCH)).map(change).collect();
                    drop(lens);
                    return Ok::<_, ApiError>(Some((stream::iter(batch), feed)));
                }
                sleep(feed.rest).await;
                timeout(LONGEST_PAUSE, feed.changes.changed()).await.ok();
                feed.call.renew().await?;
                feed.look().await?;
            }
        })
        .try_flatten()
        .boxed()
    }

    async fn look(&mut self) -> Result<(), ApiError> {
        self.changes.mark_unchanged();
        let mut apps = self.call.view.apps().await?;
        let began = Instant::now();
        apps.retain(|app| is_asked_for(&self.call, app));
        self.select(&mut apps).await?;
        let now: Apps = apps.iter().map(|app| (app.object.uid().to_owned(), app.clone())).collect();
        let before = std::mem::replace(&mut self.known, now);
        let gone = before.iter().filter(|(uid, _)| !self.known.contains_key(*uid));
        self.due.extend(gone.map(|(_, app)| ("DELETED", app.clone())));
        for app in apps {
            match before.get(app.object.uid()) {
                None => self.due.push_back(("ADDED", app)),
                Some(old) if !Arc::ptr_eq(old, &app) && app.is_newer_than(old) => self.due.push_back(("MODIFIED", app)),
                Some(_) => {}
            }
        }
        self.rest = (began.elapsed() * REST).min(LONGEST_PAUSE);
        Ok(())
    }

    /// The API server is asked again only when an app has come or its labels have changed.
    async fn select(&mut self, apps: &mut Vec<Arc<Application>>) -> Result<(), ApiError> {
        let selector = self.call.text("selector");
        if selector.is_empty() {
            return Ok(());
        }
        let labels = |app: &Application| app.object.clone().at(&["metadata", "labels"]).clone();
        let is_tried = |app: &Arc<Application>| {
            self.known.get(app.object.uid()).is_some_and(|known| Arc::ptr_eq(known, app))
                || self.tried.get(app.object.uid()).is_some_and(|(tried, _)| *tried == labels(app))
        };
        if self.tried.is_empty() || !apps.iter().all(is_tried) {
            let uids: HashSet<String> = uids_selected_by(&self.call.view, selector).await?;
            let verdict =
                |app: &Arc<Application>| (app.object.uid().to_owned(), (labels(app), uids.contains(app.object.uid())));
            self.tried = apps.iter().map(verdict).collect();
        }
        apps.retain(|app| self.tried.get(app.object.uid()).is_some_and(|(_, matched)| *matched));
        Ok(())
    }
}
