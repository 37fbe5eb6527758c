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
    /// Awaits `read` unless another read began at most `age` before this call, or while it waited.
    pub async fn get(&self, age: Duration, read: impl Future<Output = T>) -> T {
        let asked = Instant::now();
        let mut slot = self.0.lock().await;
        match &*slot {
            Some((at, value)) if asked <= *at + age => value.clone(),
            _ => {
                let began = Instant::now();
                let value = read.await;
                *slot = Some((began, value.clone()));
                value
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_value_is_read_again_only_when_it_is_too_old() {
        let recent = Recent::default();
        assert_eq!(recent.get(Duration::ZERO, async { 1 }).await, 1);
        tokio::time::sleep(Duration::from_millis(2)).await;
        assert_eq!(recent.get(Duration::from_hours(1), async { 2 }).await, 1);
        assert_eq!(recent.get(Duration::ZERO, async { 3 }).await, 3);
    }
}
