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
use crate::watch::{Event, watch};

/// How long a ruling stands that may change while its object does not.
const REVIEW: Duration = Duration::from_secs(60);

/// Like [`watch`]. No object is kept for a script that may come, so a change of script starts a new list.
pub async fn judged_watch(api: Api, resource: Resource, query: Query, judge: Judge, mut on: impl FnMut(Event, Ruling)) {
    loop {
        let script = judge.script_for(&resource.kind);
        let (api, watched, query) = (api.clone(), resource.clone(), query.clone());
        let following = async {
            if script.is_none() {
                return watch(api, watched, query, |event| on(event, Ruling::Silent)).await;
            }
            let (backlog, news) = (Mutex::new(Backlog::default()), Notify::new());
            let watching = watch(api, watched, Query { detail: Detail::Whole, ..query }, |event| {
                lock(&backlog).push(event);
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

async fn work_off(backlog: &Mutex<Backlog>, news: &Notify, judge: &Judge, on: &mut impl FnMut(Event, Ruling)) {
    let (mut to_review, mut due) = (HashMap::<ObjectKey, Object>::new(), Instant::now() + REVIEW);
    loop {
        if Instant::now() >= due {
            due = Instant::now() + REVIEW;
            lock(backlog).review(&mut to_review);
        }
        let Some(event) = lock(backlog).pop() else {
            timeout_at(due, news.notified()).await.ok();
            continue;
        };
        let ruling = if let Event::Seen(object) = &event { judge.rule(object).await } else { Ruling::Silent };
        match (&event, &ruling) {
            (Event::Seen(object), Ruling::ForNow(_)) => drop(to_review.insert(object.key(), object.clone())),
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
    latest: HashMap<ObjectKey, Event>,
}

enum Slot {
    Object(ObjectKey),
    Mark(Event),
}

impl Backlog {
    fn push(&mut self, event: Event) {
        match &event {
            Event::Seen(object) | Event::Gone(object) => {
                let key = object.key();
                if self.latest.insert(key.clone(), event).is_none() {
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

    fn pop(&mut self) -> Option<Event> {
        match self.order.pop_front()? {
            Slot::Object(key) => self.latest.remove(&key),
            Slot::Mark(event) => Some(event),
        }
    }

    /// Has these judged again, unless something newer is known of them. They must not slip into a new list.
    fn review(&mut self, objects: &mut HashMap<ObjectKey, Object>) {
        if self.order.iter().any(|slot| matches!(slot, Slot::Mark(_))) {
            return;
        }
        for (key, object) in objects.drain() {
            if !self.latest.contains_key(&key) {
                self.push(Event::Seen(object));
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
        let words = std::iter::from_fn(|| backlog.pop()).map(|event| match event {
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
        events.into_iter().chain([Event::Gone(object("b", "2"))]).for_each(|event| backlog.push(event));
        assert_eq!(told(&mut backlog), "[ a2 -b ] c1");

        let failed = || Event::Failed(Error::Unreachable(String::new()));
        let events = [seen("a", "3"), failed(), Event::Listing, failed(), Event::Listing, seen("c", "2")];
        events.into_iter().for_each(|event| backlog.push(event));
        assert_eq!(told(&mut backlog), "! [ c2");
    }

    #[test]
    fn a_review_brings_back_no_older_state() {
        let kept = || [object("a", "1"), object("b", "1")].map(|object| (object.key(), object)).into();
        let mut backlog = Backlog::default();
        backlog.push(Event::Gone(object("a", "2")));
        backlog.review(&mut kept());
        assert_eq!(told(&mut backlog), "-a b1");
        backlog.push(Event::Listing);
        backlog.review(&mut kept());
        assert_eq!(told(&mut backlog), "[");
    }
}
