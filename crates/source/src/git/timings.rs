//! How often each repository is asked, and how long it takes. The figures go with the repository's last user.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use crate::lock;

/// Argo CD's, in seconds.
const BUCKETS: [f64; 8] = [0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0, 20.0];

/// By address, so that all logins count together.
static ALL: Mutex<BTreeMap<String, Weak<Timings>>> = Mutex::new(BTreeMap::new());

pub struct Timings {
    pub listings: Requests,
    pub fetches: Requests,
}

pub struct Requests {
    pub begun: Counter,
    pub seconds: Histogram,
}

impl Timings {
    pub(super) fn of(url: &str) -> Arc<Self> {
        let mut all = lock(&ALL);
        all.get(url).and_then(Weak::upgrade).unwrap_or_else(|| {
            let none = || Requests { begun: Counter::default(), seconds: Histogram::new(BUCKETS) };
            let new = Arc::new(Self { listings: none(), fetches: none() });
            all.retain(|_, timings| timings.strong_count() > 0);
            all.insert(url.to_owned(), Arc::downgrade(&new));
            new
        })
    }

    /// Those of every Git repository that this process uses, by its address without credentials.
    pub fn all() -> Vec<(String, Arc<Self>)> {
        lock(&ALL).iter().filter_map(|(url, timings)| Some((url.clone(), timings.upgrade()?))).collect()
    }
}

pub(super) async fn timed<T>(requests: &Requests, request: impl Future<Output = T>) -> T {
    requests.begun.inc();
    let began = Instant::now();
    let outcome = request.await;
    requests.seconds.observe(began.elapsed().as_secs_f64());
    outcome
}
