//! A copy of the settings, projects and clusters, kept current by watches.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch as signal;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use wharf_cluster::{Api, Error};
use wharf_controller::{Surroundings, follow_surroundings};

const RETRY: Duration = Duration::from_secs(3);

type Reading = Result<Arc<Surroundings>, Error>;

pub struct Around {
    /// None until the first reading has succeeded or failed.
    copy: signal::Receiver<Option<Reading>>,
    _task: AbortOnDropHandle<()>,
}

impl Around {
    pub fn start(api: &Api, home: &str, changes: signal::Sender<()>) -> Self {
        let (sender, copy) = signal::channel(None);
        let (api, home) = (api.clone(), home.to_owned());
        let task = tokio::spawn(async move {
            let publish = |reading: Reading| {
                sender.send_replace(Some(reading));
                changes.send_replace(());
            };
            // The watches wait for ever for what they may not list, whereas a plain reading fails.
            loop {
                let reading = Surroundings::load(&api, &home).await.map(Arc::new);
                let is_read = reading.is_ok();
                publish(reading);
                if is_read {
                    break;
                }
                tokio::time::sleep(RETRY).await;
            }
            let mut watches = JoinSet::new();
            let mut followed = follow_surroundings(&api, &home, &mut watches).await;
            followed.mark_changed();
            while followed.changed().await.is_ok() {
                publish(Ok(followed.borrow_and_update().clone()));
            }
        });
        Self { copy, _task: AbortOnDropHandle::new(task) }
    }

    /// None for somebody who may not read them, and where nothing of ours is installed.
    pub async fn current(&self) -> Result<Option<Arc<Surroundings>>, Error> {
        let mut copy = self.copy.clone();
        match copy.wait_for(Option::is_some).await.as_deref() {
            Ok(Some(Ok(around))) => Ok(Some(around.clone())),
            Ok(Some(Err(error))) if error.code() == Some(403) || matches!(error, Error::Unserved(_)) => Ok(None),
            Ok(Some(Err(error))) => Err(error.clone()),
            _ => Err(Error::Unreachable("the watch of the settings has ended".to_owned())),
        }
    }
}
