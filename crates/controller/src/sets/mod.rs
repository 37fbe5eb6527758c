//! ApplicationSets. The replica that holds the first Lease runs them all, each in a task of its own.

mod asking;
mod changes;
mod families;
mod farewell;
mod forges;
mod keeper;
mod pass;
mod polls;
mod preview;
mod rival;
mod rolling;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch as signal};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use wharf_appset::Settings;
use wharf_argo::control::Mode;
use wharf_cluster::{Api, Error, Event, Query, Resource, Urgency};
use wharf_manifest::Object;

use self::asking::Census;
pub use self::families::Families;
use self::families::Membership;
use self::keeper::Keeper;
pub use self::preview::{ChangedApp, KeptApp, SetPreview, preview_set};
use crate::app::Term;
use crate::supervisor::complain;
use crate::watching::{LONGEST_PAUSE, is_forbidden, watch_until};
use crate::world::application_sets;

/// Runs for as long as the future lives.
pub async fn run(term: Arc<Term>) {
    if term.config.mode == Mode::Alongside {
        return;
    }
    term.families.listed().await;
    let (mut roster, mut surroundings) = (term.crew.tenure.roster(), term.surroundings.clone());
    while roster.wait_for(|roster| roster.leads).await.is_ok() {
        let settings = surroundings.borrow().sets.clone();
        let differs = |now: &Settings| !now.has_namespaces_of(&settings) || now.is_dry_run != settings.is_dry_run;
        if settings.is_dry_run {
            tracing::warn!("applicationsetcontroller.dryrun is set, so no ApplicationSet is run");
        }
        let goes_on = tokio::select! {
            () = lead(&term, &settings), if !settings.is_dry_run => false,
            is_open = async { roster.wait_for(|roster| !roster.leads).await.is_ok() } => is_open,
            is_open = async { surroundings.wait_for(|around| differs(&around.sets)).await.is_ok() } => is_open,
        };
        if !goes_on {
            return;
        }
    }
}

/// What the tasks of all sets share.
struct Lead {
    term: Arc<Term>,
    census: Census,
    /// Argo CD's controller for sets. None until it has been looked for.
    rival: signal::Sender<Option<rival::Sighting>>,
}

struct Task {
    membership: Membership,
    _handle: AbortOnDropHandle<()>,
}

async fn lead(term: &Arc<Term>, settings: &Settings) {
    let lead = Arc::new(Lead { term: term.clone(), census: Census::default(), rival: signal::Sender::new(None) });
    let (mut chores, (sender, mut news)) = (JoinSet::new(), mpsc::unbounded_channel());
    chores.spawn(follow(term.world.api.clone(), Query::whole(settings.scope()), sender));
    let (mut tasks, mut listing) = (HashMap::<String, Task>::new(), None::<(HashSet<String>, Instant)>);
    let mut lookout = None;
    while let Some(event) = news.recv().await {
        match event {
            Event::Listing => listing = Some((HashSet::new(), Instant::now())),
            Event::Seen(set) if settings.covers(set.namespace()) => {
                let uid = set.uid().to_owned();
                // The sets of one listing share what Git says.
                let arrived = listing.as_ref().map_or_else(Instant::now, |(_, began)| *began);
                listing.iter_mut().for_each(|(present, _)| present.extend([uid.clone()]));
                match tasks.get(&uid) {
                    Some(task) => task.membership.inbox.send(|news| news.set = Some((set, arrived))),
                    None => drop(tasks.insert(uid, start(&lead, set, arrived))),
                }
                lookout.get_or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(rival::follow(lead.clone()))));
            }
            Event::Seen(_) => {}
            Event::Gone(set) => drop(tasks.remove(set.uid())),
            Event::Listed => {
                listing.take().into_iter().for_each(|(present, _)| tasks.retain(|uid, _| present.contains(uid)))
            }
            Event::Failed(Error::Unserved(_)) => tasks.clear(),
            Event::Failed(error) if error.code() == Some(403) && tasks.is_empty() => {
                tracing::debug!(%error, "ApplicationSets may not be listed, and are not run")
            }
            Event::Failed(error) => complain("cannot watch ApplicationSets", &error),
        }
    }
}

fn start(lead: &Arc<Lead>, set: Object, arrived: Instant) -> Task {
    let (span, membership) = (tracing::info_span!("set", set = set.name()), lead.term.families.join(&set));
    let keeper = Keeper::new(lead.clone(), membership.inbox.clone(), set, arrived);
    let task = Urgency::Bulk.scope(keeper.keep_running()).instrument(span);
    Task { membership, _handle: AbortOnDropHandle::new(tokio::spawn(task)) }
}

/// Watches the sets. While there is no such kind it watches for the definition, and so polls nothing.
async fn follow(api: Api, query: Query, sender: mpsc::UnboundedSender<Event>) {
    let (sets, mut pause) = (application_sets(), Duration::from_millis(100));
    let fields = format!("metadata.name={}.{}", sets.plural, sets.kind.group);
    let definition = Query { fields, ..Query::metadata("") };
    loop {
        let mut is_unserved = false;
        let ends = |event: Event| {
            is_unserved = matches!(event, Event::Failed(Error::Unserved(_)));
            let ends = is_unserved || is_forbidden(&event);
            sender.send(event).ok();
            ends
        };
        watch_until(&api, &sets, &query, ends).await;
        let mut is_defined = false;
        if is_unserved {
            let ends = |event: Event| {
                is_defined = matches!(event, Event::Seen(_));
                is_defined || is_forbidden(&event)
            };
            watch_until(&api, &Resource::definitions(), &definition, ends).await;
        }
        pause = (pause * if is_defined { 2 } else { 20 }).min(LONGEST_PAUSE);
        sleep(pause).await;
    }
}
