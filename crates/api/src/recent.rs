//! A value that is read when asked for and then trusted for a moment. Nothing happens at rest, and no number of
//! requests from strangers turns into load on the API server.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

pub struct Recent<T>(Mutex<Option<(Instant, T)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Recent<T> {
    /// Awaits `read` unless a read ended within `age` before this call, or while it waited.
    pub async fn get(&self, age: Duration, read: impl Future<Output = T>) -> T {
        let asked = Instant::now();
        let mut slot = self.0.lock().await;
        match &*slot {
            Some((at, value)) if asked <= *at + age => value.clone(),
            _ => {
                let value = read.await;
                *slot = Some((Instant::now(), value.clone()));
                value
            }
        }
    }
}
