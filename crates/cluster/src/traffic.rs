//! Counts what passes over a connection, and remembers whether its server answers.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use http::Method;
use wharf_manifest::GroupKind;

use crate::lock;

/// Requests of further sorts are counted without their resource and namespace.
const MOST_SORTS: usize = 200;

/// A sort of request, in the words of Argo CD's metrics.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sort {
    pub verb: &'static str,
    /// The plural name.
    pub resource: String,
    pub namespace: String,
    pub dry_run: bool,
    /// 0 if no answer came.
    pub code: u16,
}

impl Sort {
    pub(crate) fn of(method: &Method, path: &str, resource: &str, code: u16) -> Self {
        let (route, query) = path.split_once('?').unwrap_or((path, ""));
        let has = |start: &str| query.split('&').any(|parameter| parameter.starts_with(start));
        let verb = match *method {
            Method::POST => "Create",
            Method::PUT => "Update",
            Method::PATCH => "Patch",
            Method::DELETE => "Delete",
            _ if has("watch=") => "Watch",
            _ if has("limit=") => "List",
            _ => "Get",
        };
        let namespace = route.split_once("/namespaces/").and_then(|(_, rest)| rest.split_once('/'));
        let namespace = namespace.unwrap_or_default().0.to_owned();
        Self { verb, resource: resource.to_owned(), namespace, dry_run: has("dryRun="), code }
    }
}

#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<Sort, u64>>);

impl Tally {
    pub(crate) fn add(&self, mut sort: Sort) {
        let mut counts = lock(&self.0);
        if counts.len() >= MOST_SORTS && !counts.contains_key(&sort) {
            (sort.resource, sort.namespace) = Default::default();
        }
        *counts.entry(sort).or_default() += 1;
    }

    pub fn counts(&self) -> BTreeMap<Sort, u64> {
        lock(&self.0).clone()
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

#[derive(Default)]
pub struct Traffic {
    /// Those that are counted for no app.
    pub requests: Tally,
    events: Mutex<BTreeMap<GroupKind, u64>>,
    contact: Mutex<Contact>,
}

#[derive(Default)]
struct Contact {
    answered: Option<Instant>,
    is_lost: bool,
    /// Since when all answers have been those that a gateway gives for a dead server.
    failing: Option<Instant>,
}

/// A live server answers something else within this.
const GATEWAY_PATIENCE: Duration = Duration::from_secs(30);

impl Contact {
    /// One 5xx may be about a webhook or an aggregated API, and so proves nothing.
    fn hear(&mut self, code: u16, now: Instant) {
        match code {
            0 | 401 => self.is_lost = true,
            502..=504 => self.is_lost |= now - *self.failing.get_or_insert(now) >= GATEWAY_PATIENCE,
            429 | 500.. => {}
            _ => *self = Self { answered: Some(now), ..Self::default() },
        }
    }
}

impl Traffic {
    /// `code` is 0 if no answer came.
    pub(crate) fn heard(&self, code: u16) {
        lock(&self.contact).hear(code, Instant::now());
    }

    pub(crate) fn saw_event(&self, kind: &GroupKind) {
        *lock(&self.events).entry(kind.clone()).or_default() += 1;
    }

    pub fn has_answered_within(&self, span: Duration) -> bool {
        lock(&self.contact).answered.is_some_and(|at| at.elapsed() <= span)
    }

    /// Whether the last request got no answer or had its credentials refused, or only a gateway has been answering.
    pub fn is_lost(&self) -> bool {
        lock(&self.contact).is_lost
    }

    /// What the watches have brought, apart from their lists.
    pub fn events(&self) -> BTreeMap<GroupKind, u64> {
        lock(&self.events).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_told_by_its_method_and_path() {
        let told = |method, path| {
            let sort = Sort::of(&method, path, "", 200);
            (sort.verb, sort.namespace, sort.dry_run)
        };
        let apply = "/api/v1/namespaces/shop/pods/a?force=true&dryRun=All";
        assert_eq!(told(Method::PATCH, apply), ("Patch", "shop".into(), true));
        assert_eq!(told(Method::GET, "/api/v1/namespaces/shop"), ("Get", String::new(), false));
        assert_eq!(told(Method::GET, "/api/v1/pods?labelSelector=&limit=250").0, "List");
        assert_eq!(told(Method::GET, "/api/v1/pods?labelSelector=&watch=true").0, "Watch");
    }

    #[test]
    fn a_tally_stays_small_and_loses_no_request() {
        let tally = Tally::default();
        (0..1000).for_each(|at| tally.add(Sort::of(&Method::GET, &format!("/namespaces/n{at}/pods/a"), "pods", 200)));
        assert_eq!((tally.counts().len(), tally.counts().values().sum()), (MOST_SORTS + 1, 1000_u64));
    }

    #[test]
    fn a_server_is_lost_when_only_its_gateway_keeps_answering() {
        let (mut contact, start) = (Contact::default(), Instant::now());
        for (code, seconds, is_lost) in
            [(503, 0, false), (200, 20, false), (502, 40, false), (504, 70, true), (200, 71, false)]
        {
            contact.hear(code, start + Duration::from_secs(seconds));
            assert_eq!(contact.is_lost, is_lost, "at {seconds}");
        }
    }

    #[test]
    fn only_a_verdict_counts_as_an_answer() {
        let (traffic, span) = (Traffic::default(), Duration::from_hours(1));
        [0, 401, 429, 503].into_iter().for_each(|code| traffic.heard(code));
        assert!(traffic.is_lost() && !traffic.has_answered_within(span));
        [404, 503].into_iter().for_each(|code| traffic.heard(code));
        assert!(!traffic.is_lost() && traffic.has_answered_within(span));
    }
}
