//! The roles of all projects, from a watch that starts when somebody other than the admin calls, and ends a while
//! after the last has.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch as signal;
use wharf_cluster::{Api, Error, Event, Query, lock, watch};
use wharf_controller::projects;
use wharf_rbac::{Project, Projects};

const IDLE: Duration = Duration::from_mins(15);

/// None until the first list has succeeded or failed.
type Reading = Option<Result<Arc<Projects>, Error>>;
/// With the time at which it was last asked for.
type Running = Option<(signal::Receiver<Reading>, Instant)>;

#[derive(Default)]
pub struct Roles(Arc<Mutex<Running>>);

impl Roles {
    pub async fn current(&self, api: &Api, namespace: &str) -> Result<Arc<Projects>, Error> {
        let mut copy = {
            let mut running = lock(&self.0);
            let copy = running.take().map_or_else(|| self.start(api, namespace), |(copy, _)| copy);
            running.insert((copy, Instant::now())).0.clone()
        };
        let reading = copy.wait_for(Option::is_some).await.ok().and_then(|reading| reading.clone());
        reading.unwrap_or_else(|| Err(Error::Unreachable("the watch of AppProjects has ended".to_owned())))
    }

    fn start(&self, api: &Api, namespace: &str) -> signal::Receiver<Reading> {
        let (sender, copy) = signal::channel(None);
        let (mut known, mut is_listing) = (BTreeMap::<String, Arc<Project>>::new(), true);
        let on = move |event| {
            match event {
                Event::Listing => (known, is_listing) = (BTreeMap::new(), true),
                Event::Listed => is_listing = false,
                Event::Seen(object) => {
                    let project = Project::read(&object);
                    project.faults().iter().for_each(|fault| tracing::warn!("{fault}"));
                    known.insert(object.name().to_owned(), Arc::new(project));
                }
                Event::Gone(object) => drop(known.remove(object.name())),
                // A revocation would go unseen.
                Event::Failed(error) => return drop(sender.send_replace(Some(Err(error)))),
            }
            if !is_listing {
                sender.send_replace(Some(Ok(Arc::new(known.values().cloned().collect()))));
            }
        };
        let (following, running) = (watch(api.clone(), projects(), Query::whole(namespace), on), self.0.clone());
        let idling = async move {
            while lock(&running).take_if(|(_, asked)| asked.elapsed() > IDLE).is_none() {
                tokio::time::sleep(IDLE / 4).await;
            }
        };
        tokio::spawn(async {
            tokio::select! { () = following => {}, () = idling => {} }
        });
        copy
    }
}
