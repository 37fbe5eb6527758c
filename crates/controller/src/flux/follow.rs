//! Watches each of Flux's kinds for as long as it is defined.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch as signal};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use wharf_cluster::{Error, Event, Query, Resource};
use wharf_flux::{Kind, WATCH_LABEL};
use wharf_manifest::Object;

use super::{resource, rivals, sources};
use crate::app::Term;
use crate::supervisor::{News, complain};
use crate::watching::{LONGEST_PAUSE, is_forbidden, watch_until};
use crate::world::{config_maps, secrets};

/// A definition takes a moment to be served.
const PATIENT_TRIES: u32 = 6;
/// How long the apps wait for a kind of source that does not answer.
const HEAD_START: Duration = Duration::from_secs(10);

type Defined = BTreeSet<Kind>;
type Supervisor = mpsc::UnboundedSender<News>;

/// Runs for as long as the future lives.
pub async fn run(term: Arc<Term>, supervisor: Supervisor) {
    let (sender, mut defined) = signal::channel(None::<Defined>);
    let (mut chores, mut watches) = (JoinSet::new(), BTreeMap::new());
    chores.spawn(follow_definitions(term.clone(), sender));
    let mut has_begun = false;
    while defined.changed().await.is_ok() {
        let Some(kinds) = defined.borrow_and_update().clone() else { continue };
        if !kinds.is_empty() && !std::mem::replace(&mut has_begun, true) {
            tracing::info!("Flux's definitions are here, so its objects are looked for");
            begin(&term, &mut chores).await;
        }
        // An app that started before its source was listed would report it missing.
        for kind in Kind::ALL.into_iter().rev() {
            if !kinds.contains(&kind) {
                watches.remove(&kind);
                let mut copy = Copy::new(&term, &supervisor, resource(kind));
                [Event::Listing, Event::Listed].into_iter().for_each(|event| copy.take_in(event));
            } else if let Entry::Vacant(place) = watches.entry(kind) {
                let (tried, mut has_tried) = signal::channel(());
                let copy = Copy::new(&term, &supervisor, resource(kind));
                place.insert(AbortOnDropHandle::new(tokio::spawn(copy.follow(Query::whole(""), Some(tried)))));
                tokio::time::timeout(HEAD_START, has_tried.changed()).await.ok();
            }
        }
    }
}

async fn begin(term: &Arc<Term>, chores: &mut JoinSet<()>) {
    rivals::start(term, chores);
    chores.spawn(follow_inputs(term.clone()));
    chores.spawn(sources::run(term.clone()));
}

/// Whoever may not list definitions can still tell from discovery.
async fn follow_definitions(term: Arc<Term>, defined: signal::Sender<Option<Defined>>) {
    let publish = |kinds: Defined| _ = defined.send_if_modified(|it| it.replace(kinds.clone()) != Some(kinds));
    let named = |it: &Object| Kind::ALL.into_iter().find(|kind| it.name() == kind.definition());
    loop {
        let (mut kinds, mut is_listed) = (Defined::new(), false);
        let on = |event: Event| {
            match &event {
                Event::Listing => (kinds, is_listed) = Default::default(),
                Event::Seen(definition) => kinds.extend(named(definition)),
                Event::Gone(definition) => kinds.retain(|kind| Some(*kind) != named(definition)),
                Event::Listed => is_listed = true,
                Event::Failed(_) => return is_forbidden(&event),
            }
            is_listed.then(|| publish(kinds.clone()));
            false
        };
        // Asked first, so that the audit log of an installation with few rights shows no refusal.
        if term.world.api.may("watch", &Resource::definitions()).await.unwrap_or(true) {
            watch_until(&term.world.api, &Resource::definitions(), &Query::metadata(""), on).await;
        }
        term.world.discovery.refresh(Instant::now()).await.ok();
        let catalog = term.world.discovery.catalog();
        publish(Kind::ALL.into_iter().filter(|kind| catalog.preferred(&resource(*kind).kind).is_some()).collect());
        sleep(LONGEST_PAUSE).await;
    }
}

/// Started with the first object that could name one.
async fn follow_inputs(term: Arc<Term>) {
    let mut changes = term.flux.changes();
    while Kind::APPS.into_iter().all(|kind| term.flux.all(kind).is_empty()) && changes.changed().await.is_ok() {}
    let query = Query { labels: format!("{WATCH_LABEL}=Enabled"), ..Query::metadata("") };
    let follow =
        |resource| Copy { term: term.clone(), supervisor: None, resource, listing: None }.follow(query.clone(), None);
    futures::join!(follow(config_maps()), follow(secrets()));
}

/// Keeps the registry's copy of one kind.
struct Copy {
    term: Arc<Term>,
    /// For a kind of app.
    supervisor: Option<(Kind, Supervisor)>,
    resource: Resource,
    listing: Option<Vec<Object>>,
}

impl Copy {
    fn new(term: &Arc<Term>, supervisor: &Supervisor, resource: Resource) -> Self {
        let kind = Kind::of(&resource.kind.named("", "")).filter(|kind| Kind::APPS.contains(kind));
        Self { term: term.clone(), supervisor: kind.map(|kind| (kind, supervisor.clone())), resource, listing: None }
    }

    /// `tried` is dropped once there has been a list, or a reason to expect none.
    async fn follow(mut self, query: Query, mut tried: Option<signal::Sender<()>>) {
        let (api, resource, mut failures) = (self.term.world.api.clone(), self.resource.clone(), 0);
        loop {
            let on = |event: Event| {
                let is_over = is_forbidden(&event);
                let has_tried = is_over || matches!(event, Event::Listed);
                match event {
                    Event::Failed(error) if is_over => tracing::warn!(%error, "{} are not run", resource.plural),
                    Event::Failed(Error::Unserved(_)) => {
                        failures += 1;
                        if failures == PATIENT_TRIES {
                            let (kind, version) = (&resource.kind, &resource.version);
                            tracing::error!(
                                "{kind} is not served in {version}: install the definitions of Flux 2.6 or later"
                            );
                        }
                    }
                    Event::Failed(error) => complain(&format!("cannot watch {}", resource.plural), &error),
                    event => self.take_in(event),
                }
                tried.take_if(|_| has_tried);
                is_over
            };
            watch_until(&api, &resource, &query, on).await;
            sleep(LONGEST_PAUSE).await;
        }
    }

    fn take_in(&mut self, event: Event) {
        let flux = &self.term.flux;
        let kept = |object: &Object| {
            let mut copy = object.clone();
            copy.remove(&["metadata", "managedFields"]);
            // That of a Secret can have its values.
            copy.remove(&["metadata", "annotations", wharf_manifest::LAST_APPLIED]);
            copy.rest();
            copy
        };
        match (&event, &mut self.listing) {
            (Event::Listing, _) => self.listing = Some(Vec::new()),
            (Event::Seen(object), Some(listing)) => listing.push(kept(object)),
            (Event::Seen(object), None) => flux.learn(kept(object)),
            (Event::Gone(object), _) => flux.forget(&object.key()),
            (Event::Listed, _) => flux.replace(&self.resource.kind, self.listing.take().unwrap_or_default()),
            (Event::Failed(_), _) => {}
        }
        if let Some((kind, supervisor)) = &self.supervisor {
            supervisor.send((Some(*kind), event)).ok();
        }
    }
}
