//! An app's ledger: the one in memory, the one that is stored, and keeping the two in step.

use std::time::{Duration, Instant};

use wharf_argo::{Application, ConditionKind, Settings};
use wharf_cluster::{Error, Shelf};
use wharf_engine::ledger::{AppId, Damage, Ledger, Warrant};
use wharf_manifest::ObjectKey;

use super::in_flight::InFlight;
use super::{Fault, Term};
use crate::takeover::evidence;
use crate::world::World;

/// Digests alone are stored this long after they change, so that an object that never rests costs few writes.
const LEISURE: Duration = Duration::from_secs(30);

pub struct Books {
    pub ledger: Ledger,
    pub in_flight: InFlight,
    /// None while what is stored is unknown.
    shelf: Option<Shelf>,
    /// Whether `ledger` descends from the stored one, or from the evidence.
    open: bool,
    due: Option<Instant>,
    overdue: bool,
}

impl Books {
    pub fn new(world: &World, app: AppId, shelf: Option<Shelf>) -> Self {
        let mut in_flight = InFlight::default();
        // The last process may have sent these just before it ended.
        for ledger in shelf.iter().filter_map(|shelf| shelf.ledger().ok()?) {
            let hooks = ledger.pinned_hooks().filter(|(_, entry)| entry.uid.is_none()).map(|(_, entry)| &entry.object);
            hooks.chain(ledger.intents().map(|(key, _)| key)).for_each(|key| in_flight.add(key.clone()));
        }
        Self { ledger: world.ledgers.blank(app), in_flight, shelf, open: false, due: None, overdue: false }
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    /// Takes up the stored ledger, or starts one from what Argo CD left.
    pub async fn open(
        &mut self,
        term: &Term,
        world: &World,
        app: &Application,
        settings: &Settings,
    ) -> Result<(), Fault> {
        if !self.open {
            self.load(world).await?;
        }
        self.face(world.cluster());
        if self.open {
            return Ok(());
        }
        self.ledger = match self.shelf.as_ref().map_or(Ok(None), Shelf::ledger) {
            Ok(Some(stored)) => (**stored).clone(),
            Ok(None) => evidence(world, app, settings)
                .await
                .map_err(|error| blocked(format!("cannot tell what Argo CD had applied: {error}")))?,
            Err(damage @ Damage::Newer(_)) => {
                let fault = blocked(format!("the app's ledger is left as it is: {damage}. Run that release again"));
                self.shelf = None;
                return Err(fault);
            }
            Err(damage) => {
                let selector = format!("wharfinger.dev/app-uid={}", app.object.uid());
                let fault = blocked(format!(
                    "the app's ledger is damaged: {damage}. Restore it, or delete the Ledger objects labelled {selector} to start a new one"
                ));
                self.shelf = None;
                return Err(fault);
            }
        };
        self.open = true;
        // What was taken over must be ours before anything else relies on it.
        let has_objects = !self.ledger.entries().is_empty() || !self.ledger.journal().objects().is_empty();
        if self.stored().is_none() && has_objects {
            tracing::info!(objects = self.ledger.entries().len(), "taking over from Argo CD");
            self.store(term).await?;
        }
        Ok(())
    }

    pub fn face(&mut self, cluster: &str) {
        self.ledger.face(cluster);
        self.shelf.iter_mut().for_each(|shelf| shelf.face(cluster));
    }

    /// Another controller may work on the app meanwhile, so it is opened afresh if it comes back.
    pub fn close(&mut self) {
        (self.open, self.due) = (false, None);
    }

    pub async fn release(&mut self, term: &Term) -> Result<(), Fault> {
        self.close();
        if !self.shelf.as_ref().is_some_and(Shelf::is_empty) {
            self.shelf = None;
            term.world.ledgers.release(&term.permit, &self.ledger.app().uid).await?;
            term.world.board.stored(&self.ledger.app().uid, None);
            self.shelf = Some(Shelf::default());
            tracing::info!("the app was handed back, and its ledger is released");
        }
        Ok(())
    }

    pub async fn store(&mut self, term: &Term) -> Result<(), Fault> {
        (self.due, self.overdue) = (None, false);
        if self.stored() == Some(&self.ledger) {
            return Ok(());
        }
        let (uid, board) = (self.ledger.app().uid.clone(), &term.world.board);
        let new =
            self.ledger.entries().keys().filter(|key| self.stored().is_none_or(|stored| stored.get(key).is_none()));
        let reserved = board.reserve(&uid, new.cloned().collect());
        // Until the write is known to have succeeded, the books are shut.
        self.open = false;
        let Some(mut shelf) = self.shelf.take_if(|_| reserved) else { return Err(Fault::Overtaken) };
        match term.world.ledgers.store(&term.permit, &mut shelf, &self.ledger).await {
            Ok(()) => {}
            Err(error) if matches!(error.code(), Some(404 | 409)) => return Err(Fault::Overtaken),
            Err(error @ (Error::Refused(_) | Error::Unserved(_))) => {
                return Err(blocked(format!("the app's ledger cannot be stored: {error}")));
            }
            Err(error) => return Err(error.into()),
        }
        board.stored(&uid, shelf.ledger().ok().flatten().cloned());
        (self.shelf, self.open) = (Some(shelf), true);
        Ok(())
    }

    /// Stores the ledger now if that matters, and otherwise in a while.
    pub async fn settle(&mut self, term: &Term) -> Result<(), Fault> {
        if self.overdue || self.stored().is_none_or(|stored| stored.differs_in_substance(&self.ledger)) {
            return self.store(term).await;
        }
        if self.stored() != Some(&self.ledger) {
            self.due.get_or_insert_with(|| Instant::now() + LEISURE);
        }
        Ok(())
    }

    /// No object is written before its entry is stored.
    pub async fn store_entries_of(&mut self, term: &Term, keys: &[ObjectKey]) -> Result<(), Fault> {
        let claims = |ledger: &Ledger| {
            keys.iter().map(|key| ledger.get(key).map(|entry| entry.claim.clone())).collect::<Vec<_>>()
        };
        if self.stored().map(claims) == Some(claims(&self.ledger)) { Ok(()) } else { self.store(term).await }
    }

    pub fn warrant(&self, key: &ObjectKey) -> Option<Warrant> {
        self.shelf.as_ref()?.warrant(key)
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn take_due(&mut self, now: Instant) -> bool {
        let is_due = self.due.take_if(|due| *due <= now).is_some();
        self.overdue |= is_due;
        is_due
    }

    pub fn stored(&self) -> Option<&Ledger> {
        self.shelf.as_ref()?.ledger().ok()?.map(AsRef::as_ref)
    }

    async fn load(&mut self, world: &World) -> Result<(), Error> {
        if self.shelf.is_none() {
            let uid = &self.ledger.app().uid;
            let shelf = world.ledgers.load(uid).await?;
            if let Ok(ledger) = shelf.ledger() {
                world.board.stored(uid, ledger.cloned());
            }
            world.board.update(uid, |post| post.has_newer_ledger = shelf.is_newer());
            self.shelf = Some(shelf);
        }
        Ok(())
    }
}

fn blocked(message: String) -> Fault {
    Fault::Blocked(ConditionKind::LedgerError.saying(message))
}
