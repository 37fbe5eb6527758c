//! An app's ledger: the one in memory, the one that is stored, and keeping the two in step.

use std::time::{Duration, Instant};

use wharf_argo::{Application, ConditionKind, Settings};
use wharf_cluster::{Error, Shelf};
use wharf_engine::ledger::{AppId, Damage, Ledger, Warrant};
use wharf_manifest::ObjectKey;

use super::in_flight::InFlight;
use super::{Fault, Term};
use crate::takeover::{evidence, resumed};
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
    /// The ledger may bear our claim.
    has_claimed: bool,
    /// The shelf does.
    is_ours: bool,
    /// The last to write the ledger was another replica, so the mirror has it.
    is_mirrored: bool,
    /// The version that was last read. A copy in the mirror may be older.
    newest: u64,
    /// Another replica may have written it from a newer commit or spec than we know.
    pub is_inherited: bool,
}

impl Books {
    pub fn new(world: &World, app: AppId, shelf: Option<Shelf>) -> Self {
        let (in_flight, open, due, overdue, has_claimed, is_ours, is_mirrored, newest, is_inherited) =
            Default::default();
        let ledger = world.ledgers.blank(app);
        let mut books = Self {
            ledger,
            in_flight,
            shelf,
            open,
            due,
            overdue,
            has_claimed,
            is_ours,
            is_mirrored,
            newest,
            is_inherited,
        };
        books.expect_late_writes();
        books
    }

    /// The last process may have sent these just before it ended.
    fn expect_late_writes(&mut self) {
        for ledger in self.shelf.iter().filter_map(|shelf| shelf.ledger().ok()?) {
            let hooks = ledger.pinned_hooks().filter(|(_, entry)| entry.uid.is_none()).map(|(_, entry)| &entry.object);
            hooks.chain(ledger.intents().map(|(key, _)| key)).for_each(|key| self.in_flight.add(key.clone()));
        }
    }

    /// Whether no other living replica has a claim on the app. This comes first in each pass.
    pub async fn is_free(&mut self, term: &Term) -> Result<bool, Error> {
        if self.open {
            return Ok(true);
        }
        self.load(term).await?;
        let (tenure, claim) = (&term.crew.tenure, self.shelf.as_ref().and_then(Shelf::claim));
        self.is_ours = claim == Some(tenure.term());
        self.has_claimed |= self.is_ours;
        match claim {
            Some(claim) if !self.is_ours => tenure.has_ended(claim).await,
            _ => Ok(true),
        }
    }

    /// Somebody else has changed the ledger, at that version.
    pub fn hear_of(&mut self, version: u64) {
        if self.shelf.as_ref().is_some_and(|shelf| shelf.version() < version) {
            self.leave();
        }
    }

    /// Keeps nothing that another replica is about to outdate.
    pub fn leave(&mut self) {
        self.close();
        (self.shelf, self.is_mirrored) = (None, true);
        self.ledger = Ledger::new(self.ledger.app().clone(), self.ledger.cluster());
    }

    /// Ends our claim. If a write of ours may still land, it says how long that must wait instead.
    pub async fn let_go(&mut self, term: &Term) -> Result<Option<Duration>, Error> {
        let (uid, crew) = (&self.ledger.app().uid, &term.crew);
        // A write that got no answer may put the claim back, and then the mirror tells.
        if self.has_claimed || crew.mirror().is_some_and(|mirror| mirror.is_claimed_by(uid, crew.tenure.term())) {
            if let Some(pause) = self.in_flight.longest() {
                return Ok(Some(pause));
            }
            term.world.ledgers.let_go(&crew.tenure, uid).await?;
            self.has_claimed = false;
        }
        Ok(None)
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    /// Takes up the stored ledger, or starts one from what Argo CD or Flux left.
    pub async fn open(
        &mut self,
        term: &Term,
        world: &World,
        app: &Application,
        settings: &Settings,
    ) -> Result<(), Fault> {
        self.catch_up(term).await?;
        self.face(world.cluster());
        if self.open {
            return Ok(());
        }
        let unknown = |error| blocked(format!("cannot tell what had been applied before: {error}"));
        self.ledger = match self.shelf.as_ref().map_or(Ok(None), Shelf::ledger) {
            Ok(Some(stored)) => Box::pin(resumed(world, app, settings, stored)).await.map_err(unknown)?,
            Ok(None) => evidence(world, app, settings).await.map_err(unknown)?,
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
            tracing::info!(
                objects = self.ledger.entries().len(),
                "taking over from {}",
                if app.stands_for.is_some() { "Flux" } else { "Argo CD" }
            );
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
            term.world.board.stored(&self.ledger.app().uid, &Shelf::default());
            self.shelf = Some(Shelf::default());
            tracing::info!("the app was handed back, and its ledger is released");
        }
        Ok(())
    }

    /// Afterwards the app is claimed, and the board has all that other replicas had stored before.
    pub async fn store(&mut self, term: &Term) -> Result<(), Fault> {
        (self.due, self.overdue) = (None, false);
        if self.is_claimed() && self.stored() == Some(&self.ledger) {
            return Ok(());
        }
        let (uid, board) = (self.ledger.app().uid.clone(), &term.world.board);
        let new =
            self.ledger.entries().keys().filter(|key| self.stored().is_none_or(|stored| stored.get(key).is_none()));
        let reserved = board.reserve(&uid, new.cloned().collect());
        // Until the write is known to have succeeded, the books are shut.
        self.open = false;
        let Some(mut shelf) = self.shelf.take_if(|_| reserved) else { return Err(Fault::Overtaken) };
        (self.has_claimed, self.is_mirrored) = (true, false);
        match term.world.ledgers.store(&term.crew.tenure, &mut shelf, &self.ledger).await {
            Ok(()) => {}
            Err(error) if matches!(error.code(), Some(404 | 409)) => return Err(Fault::Overtaken),
            Err(error @ (Error::Refused(_) | Error::Unserved(_))) => {
                return Err(blocked(format!("the app's ledger cannot be stored: {error}")));
            }
            Err(error) => return Err(error.into()),
        }
        board.stored(&uid, &shelf);
        (self.shelf, self.open, self.is_ours) = (Some(shelf), true, true);
        Ok(self.catch_up(term).await?)
    }

    /// Stores what is not stored yet, and claims nothing needlessly.
    pub async fn flush(&mut self, term: &Term) -> Result<(), Fault> {
        (self.due, self.overdue) = (None, false);
        if self.open && self.stored() != Some(&self.ledger) { self.store(term).await } else { Ok(()) }
    }

    /// Nothing is written for an app before it is claimed. That waits until then, so that a start costs no write.
    pub async fn claim(&mut self, term: &Term) -> Result<(), Fault> {
        if self.is_claimed() { Ok(()) } else { self.store(term).await }
    }

    pub fn is_claimed(&self) -> bool {
        self.is_ours && self.shelf.as_ref().is_some_and(|shelf| shelf.claim().is_some())
    }

    async fn catch_up(&self, term: &Term) -> Result<(), Error> {
        let Some((mirror, shelf)) = term.crew.mirror().zip(self.shelf.as_ref()) else { return Ok(()) };
        mirror.catch_up_with(shelf).await
    }

    /// Stores the ledger now if that matters, and otherwise in a while.
    pub async fn settle(&mut self, term: &Term) -> Result<(), Fault> {
        if self.overdue || self.stored().is_none_or(|stored| stored.differs_in_substance(&self.ledger)) {
            return self.flush(term).await;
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
        if self.stored().map(claims) == Some(claims(&self.ledger)) {
            self.claim(term).await
        } else {
            self.store(term).await
        }
    }

    pub fn warrant(&self, key: &ObjectKey) -> Option<Warrant> {
        self.shelf.as_ref().filter(|_| self.is_claimed())?.warrant(key)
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

    async fn load(&mut self, term: &Term) -> Result<(), Error> {
        if self.shelf.is_some() {
            return Ok(());
        }
        let (uid, is_handed_over) = (&self.ledger.app().uid, std::mem::take(&mut self.is_mirrored));
        // A copy that lags can only make the next write fail, unless it shows a claim that we have given up.
        let copy = term.crew.mirror().filter(|_| is_handed_over).and_then(|mirror| mirror.shelf(uid));
        self.shelf = Some(
            match copy.filter(|copy| copy.claim() != Some(term.crew.tenure.term()) && copy.version() >= self.newest) {
                Some(copy) => copy,
                None => term.world.ledgers.load(uid).await.inspect(|shelf| term.world.board.stored(uid, shelf))?,
            },
        );
        self.newest = self.shelf.as_ref().map_or(0, Shelf::version);
        if self.shelf.as_ref().and_then(Shelf::claim) != Some(term.crew.tenure.term()) {
            self.is_inherited = true;
            self.expect_late_writes();
        }
        Ok(())
    }
}

fn blocked(message: String) -> Fault {
    Fault::Blocked(ConditionKind::LedgerError.saying(message))
}
