//! Whether a repository or a cluster answers. It is asked only when somebody wants to know, and then not for a while.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use wharf_argo::whole_seconds;
use wharf_cluster::lock;

const DEADLINE: Duration = Duration::from_secs(30);
/// A list waits this long. A probe goes on, for the next list.
const PATIENCE: Duration = Duration::from_secs(8);
const SUCCESS_LIFE: Duration = Duration::from_secs(60);
const FAILURE_LIFE: Duration = Duration::from_secs(10);
const MOST_AT_ONCE: usize = 16;

/// A cluster's version, or why there is no connection.
pub type Outcome = Result<String, String>;

#[derive(Clone)]
pub struct Finding {
    pub outcome: Outcome,
    time: Timestamp,
    ended: Instant,
}

pub struct Probes {
    /// By a keyed hash, so that no credential is kept.
    known: Mutex<HashMap<u64, watch::Receiver<Option<Finding>>>>,
    turns: Semaphore,
}

impl Default for Probes {
    fn default() -> Self {
        Self { known: Mutex::default(), turns: Semaphore::new(MOST_AT_ONCE) }
    }
}

impl Probes {
    /// `subject` is all that `probe` depends on. None if the finding is still out.
    pub async fn find(
        &'static self,
        subject: impl Hash,
        is_forced: bool,
        probe: impl Future<Output = Outcome> + Send + 'static,
    ) -> Option<Finding> {
        let mut finding = {
            let mut known = lock(&self.known);
            let key = known.hasher().hash_one(subject);
            known.retain(|other, finding| match &*finding.borrow() {
                Some(finding) => finding.is_fresh() && !(is_forced && *other == key),
                None => finding.has_changed().is_ok(),
            });
            known.entry(key).or_insert_with(|| self.start(probe)).clone()
        };
        timeout(PATIENCE, finding.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    fn start(&'static self, probe: impl Future<Output = Outcome> + Send + 'static) -> watch::Receiver<Option<Finding>> {
        let (sender, receiver) = watch::channel(None);
        let probe = Box::pin(probe);
        tokio::spawn(async move {
            let _turn = self.turns.acquire().await;
            let outcome = in_time(probe).await;
            sender.send_replace(Some(Finding { outcome, time: Timestamp::now(), ended: Instant::now() }));
        });
        receiver
    }
}

pub async fn in_time(probe: impl Future<Output = Outcome>) -> Outcome {
    timeout(DEADLINE, probe).await.unwrap_or_else(|_| Err(format!("no answer came in {} seconds", DEADLINE.as_secs())))
}

impl Finding {
    fn is_fresh(&self) -> bool {
        self.ended.elapsed() < if self.outcome.is_ok() { SUCCESS_LIFE } else { FAILURE_LIFE }
    }
}

/// Argo CD's `connectionState`. `note` is the message if all is well.
pub fn state(finding: Option<&Finding>, note: &str) -> Value {
    let Some(Finding { outcome, time, .. }) = finding else {
        return json!({"status": "Unknown", "message": "no answer has come yet"});
    };
    let (status, message) = outcome.as_ref().map_or_else(|fault| ("Failed", &**fault), |_| ("Successful", note));
    json!({"status": status, "message": message, "attemptedAt": whole_seconds(*time)})
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;

    #[tokio::test]
    async fn a_finding_stands_until_its_subject_changes_or_another_is_forced() {
        static PROBES: LazyLock<Probes> = LazyLock::new(Probes::default);
        let ask = async |subject, is_forced, answer: &'static str| {
            PROBES.find(subject, is_forced, async move { Ok(answer.to_owned()) }).await.unwrap().outcome.unwrap()
        };
        assert_eq!(futures::join!(ask("a", false, "1"), ask("a", true, "2")), ("1".to_owned(), "1".to_owned()));
        assert_eq!(ask("b", false, "3").await, "3");
        assert_eq!(ask("a", false, "4").await, "1");
        assert_eq!(ask("a", true, "5").await, "5");
        assert_eq!(ask("b", false, "6").await, "3");
    }
}
