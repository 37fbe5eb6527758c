//! A watch whose objects come with the ruling of their kind's health script.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};
use wharf_manifest::{Object, ObjectKey};

use crate::api::Api;
use crate::judge::{Judge, Ruling};
use crate::lock;
use crate::read::{Detail, Query};
use crate::resource::Resource;
use crate::skim::{Reader, Wanted};
use crate::watch::{Event, watch_with};

/// How long a ruling stands that may change while its object does not.
const REVIEW: Duration = Duration::from_secs(60);

/// Like [`crate::watch()`]. No object is kept for a script that may come, so a change of script starts a new list.
pub async fn judged_watch(api: Api, resource: Resource, query: Query, judge: Judge, mut on: impl FnMut(Event, Ruling)) {
    judge_wanted(api, resource, query, judge, None, |event, ruling| on(event, ruling.unwrap_or(Ruling::Silent))).await;
}

/// An object that is not wanted is only skimmed, and has no ruling.
pub(crate) async fn judge_wanted(
    api: Api,
    resource: Resource,
    query: Query,
    judge: Judge,
    wanted: Option<Wanted>,
    mut on: impl FnMut(Event, Option<Ruling>),
) {
    let reader = Reader { resource: &resource, wanted: wanted.as_deref() };
    loop {
        let script = judge.script_for(&resource.kind);
        let following = async {
            if script.is_none() {
                let unjudged = |event, detail| on(event, (detail == Detail::Whole).then_some(Ruling::Silent));
                return watch_with(&api, reader, &query, unjudged).await;
            }
            let (backlog, news) = (Mutex::new(Backlog::default()), Notify::new());
            let query = Query { detail: Detail::Whole, ..query.clone() };
            let watching = watch_with(&api, reader, &query, |event, detail| {
                lock(&backlog).push(event, detail);
                news.notify_one();
            });
            tokio::join!(watching, work_off(&backlog, &news, &judge, &mut on));
        };
        tokio::select! {
            biased;
            () = judge.replaced(&resource.kind, script.as_ref()) => {}
            () = following => {}
        }
    }
}

async fn work_off(backlog: &Mutex<Backlog>, news: &Notify, judge: &Judge, on: &mut impl FnMut(Event, Option<Ruling>)) {
    let (mut to_review, mut due) = (HashMap::<ObjectKey, Object>::new(), Instant::now() + REVIEW);
    loop {
        if Instant::now() >= due {
            due = Instant::now() + REVIEW;
            lock(backlog).review(&mut to_review);
        }
        let Some((event, detail)) = lock(backlog).pop() else {
            timeout_at(due, news.notified()).await.ok();
            continue;
        };
        let ruling = match (&event, detail) {
            (_, Detail::Metadata) => None,
            (Event::Seen(object), _) => Some(judge.rule(object).await),
            _ => Some(Ruling::Silent),
        };
        match (&event, &ruling) {
            (Event::Seen(object), Some(Ruling::ForNow(_))) => drop(to_review.insert(object.key(), object.clone())),
            (Event::Seen(object) | Event::Gone(object), _) => drop(to_review.remove(&object.key())),
            (Event::Listing | Event::Failed(_), _) => to_review.clear(),
            (Event::Listed, _) => {}
        }
        on(event, ruling);
    }
}

/// The events that wait for a script. However slow that is, they hold only the latest state of each object.
#[derive(Default)]
struct Backlog {
    order: VecDeque<Slot>,
    latest: HashMap<ObjectKey, (Event, Detail)>,
}

enum Slot {
    Object(ObjectKey),
    Mark(Event),
}

impl Backlog {
    fn push(&mut self, event: Event, detail: Detail) {
        match &event {
            Event::Seen(object) | Event::Gone(object) => {
                let key = object.key();
                if self.latest.insert(key.clone(), (event, detail)).is_none() {
                    self.order.push_back(Slot::Object(key));
                }
            }
            Event::Listed => self.order.push_back(Slot::Mark(event)),
            // Either makes what came before void, except that a failure must still be told.
            Event::Listing | Event::Failed(_) => {
                let is_failure = |event: &Event| matches!(event, Event::Failed(_));
                self.order.retain(|slot| matches!(slot, Slot::Mark(old) if is_failure(old) && !is_failure(&event)));
                self.latest.clear();
                self.order.push_back(Slot::Mark(event));
            }
        }
    }

    fn pop(&mut self) -> Option<(Event, Detail)> {
        match self.order.pop_front()? {
            Slot::Object(key) => self.latest.remove(&key),
            Slot::Mark(event) => Some((event, Detail::Whole)),
        }
    }

    /// Has these judged again, unless something newer is known of them. They must not slip into a new list.
    fn review(&mut self, objects: &mut HashMap<ObjectKey, Object>) {
        if self.order.iter().any(|slot| matches!(slot, Slot::Mark(_))) {
            return;
        }
        for (key, object) in objects.drain() {
            if !self.latest.contains_key(&key) {
                self.push(Event::Seen(object), Detail::Whole);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Error;

    fn object(name: &str, version: &str) -> Object {
        json!({"metadata": {"name": name, "resourceVersion": version}}).into()
    }

    fn told(backlog: &mut Backlog) -> String {
        let words = std::iter::from_fn(|| backlog.pop()).map(|(event, _)| match event {
            Event::Seen(object) => format!("{}{}", object.name(), object.resource_version()),
            Event::Gone(object) => format!("-{}", object.name()),
            Event::Listing => "[".to_owned(),
            Event::Listed => "]".to_owned(),
            Event::Failed(_) => "!".to_owned(),
        });
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_the_latest_state_waits_and_a_new_list_voids_the_rest() {
        let seen = |name, version| Event::Seen(object(name, version));
        let mut backlog = Backlog::default();
        let events = [Event::Listing, seen("a", "1"), seen("b", "1"), Event::Listed, seen("a", "2"), seen("c", "1")];
        events.into_iter().chain([Event::Gone(object("b", "2"))]).for_each(|event| backlog.push(event, Detail::Whole));
        assert_eq!(told(&mut backlog), "[ a2 -b ] c1");

        let failed = || Event::Failed(Error::Unreachable(String::new()));
        let events = [seen("a", "3"), failed(), Event::Listing, failed(), Event::Listing, seen("c", "2")];
        events.into_iter().for_each(|event| backlog.push(event, Detail::Whole));
        assert_eq!(told(&mut backlog), "! [ c2");
    }

    #[test]
    fn a_review_brings_back_no_older_state() {
        let kept = || [object("a", "1"), object("b", "1")].map(|object| (object.key(), object)).into();
        let mut backlog = Backlog::default();
        backlog.push(Event::Gone(object("a", "2")), Detail::Whole);
        backlog.review(&mut kept());
        assert_eq!(told(&mut backlog), "-a b1");
        backlog.push(Event::Listing, Detail::Whole);
        backlog.review(&mut kept());
        assert_eq!(told(&mut backlog), "[");
    }
}
