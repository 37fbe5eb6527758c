//! Something costly that lives only while it is being asked for.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use wharf_cluster::lock;

const IDLE: Duration = Duration::from_mins(15);

/// The value, and when it was last asked for.
type Slot<T> = Mutex<Option<(Arc<T>, Instant)>>;

pub struct OnDemand<T>(Arc<Slot<T>>);

impl<T> Default for OnDemand<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + Sync + 'static> OnDemand<T> {
    /// A value that no longer `fits` is replaced.
    pub fn get(&self, fits: impl FnOnce(&T) -> bool, start: impl FnOnce() -> T) -> Arc<T> {
        let mut slot = lock(&self.0);
        let value = match slot.take() {
            Some((value, _)) if fits(&value) => value,
            Some(_) => Arc::new(start()),
            None => self.started(start()),
        };
        *slot = Some((value.clone(), Instant::now()));
        value
    }

    fn started(&self, value: T) -> Arc<T> {
        let slot = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(IDLE / 4).await;
                if slot.upgrade().is_none_or(|slot| lock(&slot).take_if(|(_, used)| used.elapsed() > IDLE).is_some()) {
                    return;
                }
            }
        });
        Arc::new(value)
    }
}
