//! Which of Flux's objects are left to Flux's own controllers. That is told in the log and by an Event, since their
//! status is then not ours to write.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch as signal;
use tokio::task::JoinSet;
use tokio::time::sleep;
use wharf_argo::control::Mode;
use wharf_argo::status::event;
use wharf_cluster::{Resource, lock};
use wharf_flux::rival::{Controller, why_left_alone};
use wharf_flux::{Kind, Settings};
use wharf_manifest::Object;

use super::{Flux, lookout};
use crate::app::Term;
use crate::supervisor::complain;
use crate::surroundings::Surroundings;

/// Between two rounds of Events, however many objects change.
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Rivals {
    /// None until they have been looked for. An error says why they cannot be.
    found: Option<Result<Vec<Controller>, String>>,
    around: Option<signal::Receiver<Arc<Surroundings>>>,
    is_alongside: bool,
}

impl Rivals {
    /// Why no object is run, if that is what we were told. It needs no Event.
    fn order_to_stay_out(&self) -> Option<String> {
        let is_off = self.around.as_ref().is_some_and(|around| around.borrow().flux.is_off);
        let by_flag = self.is_alongside.then(|| "the controller runs with --alongside".to_owned());
        by_flag.or_else(|| is_off.then(|| format!("{} is false", Settings::ENABLED)))
    }
}

impl Flux {
    /// Why the object is left alone, if it is.
    pub fn rival_of(&self, object: &Object) -> Option<String> {
        let rivals = lock(&self.rivals);
        rivals.order_to_stay_out().or_else(|| match (&rivals.found, &rivals.around) {
            (Some(Ok(controllers)), Some(around)) => why_left_alone(controllers, &around.borrow().flux, object),
            (Some(Err(reason)), _) => Some(reason.clone()),
            _ => Some("it is not yet known whether Flux's own controllers run".to_owned()),
        })
    }
}

/// Every object is left alone until the first list of Deployments has answered.
pub fn start(term: &Arc<Term>, chores: &mut JoinSet<()>) {
    let is_alongside = term.config.mode == Mode::Alongside;
    *lock(&term.flux.rivals) = Rivals { found: None, around: Some(term.surroundings.clone()), is_alongside };
    chores.spawn(follow(term.clone()));
}

async fn follow(term: Arc<Term>) {
    let mut changes = term.flux.changes();
    while Kind::ALL.into_iter().all(|kind| term.flux.all(kind).is_empty()) && changes.changed().await.is_ok() {}
    let mut around = term.surroundings.clone();
    let order = || lock(&term.flux.rivals).order_to_stay_out();
    order().inspect(|reason| tracing::info!("Flux's objects are left alone: {reason}"));
    while order().is_some() && around.changed().await.is_ok() {}

    let publish = |found| {
        if lock(&term.flux.rivals).found.replace(Result::clone(&found)) != Some(found) {
            term.flux.announce();
            term.world.board.nudge_all();
        }
    };
    // The apps hear of new settings anyway.
    let heed_settings = async {
        let mut known = around.borrow_and_update().flux.clone();
        while around.changed().await.is_ok() {
            let now = around.borrow_and_update().flux.clone();
            (std::mem::replace(&mut known, now.clone()) != now).then(|| term.flux.announce());
        }
    };
    futures::join!(lookout::follow(&term.world.api, &term.config.namespace, publish), heed_settings, explain(&term));
}

/// Tells each object once of each reason, and keeps the definitions vital while any object is run.
async fn explain(term: &Term) {
    let (mut changes, mut told, mut logged) = (term.flux.changes(), HashMap::new(), BTreeSet::new());
    while changes.changed().await.is_ok() {
        let (is_known, is_ordered) = {
            let rivals = lock(&term.flux.rivals);
            (rivals.found.is_some(), rivals.order_to_stay_out().is_some())
        };
        if !is_known {
            continue;
        }
        let (mut runs_any, mut left) = (false, Vec::new());
        for object in Kind::ALL.into_iter().flat_map(|kind| term.flux.all(kind)) {
            match term.flux.rival_of(&object) {
                Some(reason) => left.push((object, reason)),
                None => runs_any = true,
            }
        }
        term.world.vital.set_runs_flux(runs_any);
        let reasons: BTreeSet<String> = left.iter().map(|(_, reason)| reason.clone()).collect();
        reasons.difference(&logged).for_each(|reason| tracing::warn!("Flux's objects are left alone: {reason}"));
        if reasons.is_empty() && !logged.is_empty() {
            tracing::info!("none of Flux's objects is left alone any longer");
        }
        logged = reasons;

        let earlier: HashMap<String, u64> = std::mem::take(&mut told);
        for (object, reason) in left.into_iter().filter(|_| !is_ordered) {
            let mut hasher = DefaultHasher::new();
            (object.uid(), &reason).hash(&mut hasher);
            let sum = hasher.finish();
            if earlier.get(object.uid()) != Some(&sum) && term.flux.rival_of(&object).as_ref() == Some(&reason) {
                tell(term, &object, &reason, sum).await;
            }
            told.insert(object.uid().to_owned(), sum);
        }
        sleep(PAUSE).await;
    }
}

/// The Event is named by `sum`, so that another replica or a restart does not repeat it.
async fn tell(term: &Term, object: &Object, reason: &str, sum: u64) {
    let mut event =
        event(object, "Normal", "LeftAlone", &format!("Wharfinger leaves it alone: {reason}"), Timestamp::now());
    let stem = event.name().rsplit_once('.').unwrap_or_default().0;
    let name = format!("{stem}.{sum:x}");
    event.set(&["metadata", "name"], name);
    match term.world.api.for_reports().put(&term.permit, &Resource::core("Event", "events"), event).await {
        Err(error) if error.code() != Some(409) => complain("cannot record an Event", &error),
        _ => {}
    }
}
