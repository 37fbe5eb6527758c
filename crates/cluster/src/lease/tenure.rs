//! Takes a Lease, keeps it, and follows those of the other replicas.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::{Notify, watch as signal};
use tokio::time::{sleep, sleep_until, timeout};
use wharf_manifest::Object;

use super::seats::{DURATION, READY, Roster, Seats, TERM, holder, is_sole, name_of, seat_of, term};
use super::{MODE, Permit, blank, now, resource};
use crate::api::Api;
use crate::call::Call;
use crate::error::Error;
use crate::ledgers::Ledgers;
use crate::lock;
use crate::read::Query;
use crate::resource::Resource;
use crate::watch::{Event, watch};

/// A renewal allows writes for this long from when it was sent.
const VALIDITY: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

/// One process's place among the replicas.
pub struct Lease {
    /// Renewals wait for nothing else.
    api: Api,
    namespace: String,
    identity: String,
    mode: &'static str,
    /// The Lease as we last wrote it.
    held: Option<Object>,
    seats: Arc<Mutex<Seats>>,
}

/// What a process has for as long as it holds a Lease without a break.
#[derive(Clone)]
pub struct Tenure(Arc<Held>);

struct Held {
    api: Api,
    namespace: String,
    identity: String,
    term: String,
    shares: bool,
    until: Arc<Mutex<Instant>>,
    roster: signal::Sender<Roster>,
    ready: signal::Sender<bool>,
    ended: tokio::sync::Mutex<BTreeSet<String>>,
}

impl Tenure {
    pub fn permit(&self) -> Permit {
        Permit(Some(self.0.until.clone()))
    }

    pub fn identity(&self) -> &str {
        &self.0.identity
    }

    pub fn term(&self) -> &str {
        &self.0.term
    }

    pub fn roster(&self) -> signal::Receiver<Roster> {
        self.0.roster.subscribe()
    }

    /// From now on the others leave this replica its share of the apps.
    pub fn set_ready(&self) {
        self.0.ready.send_if_modified(|ready| !std::mem::replace(ready, true));
    }

    /// Whether another term is over. The roster may lag, so only a live read shows that.
    pub async fn has_ended(&self, other: &str) -> Result<bool, Error> {
        let Held { api, namespace, shares, roster, ended, .. } = &*self.0;
        if !shares || roster.borrow().terms.contains(other) {
            return Ok(!shares);
        }
        let mut ended = ended.lock().await;
        if !ended.contains(other) {
            let leases = api.list(&resource(), &Query::whole(namespace)).await?;
            ended.extend(leases.iter().all(|lease| term(lease) != other).then(|| other.to_owned()));
        }
        Ok(ended.contains(other))
    }

    fn publish(&self, seats: &Seats) {
        let roster = seats.roster(self.identity(), seats.get(0).is_some_and(|lease| term(lease) == self.term()));
        self.0.roster.send_if_modified(|known| std::mem::replace(known, roster.clone()) != roster);
    }
}

impl Lease {
    /// `mode` is recorded for [`Self::mode_in`].
    pub fn new(api: &Api, namespace: &str, identity: &str, mode: &'static str) -> Self {
        let (namespace, identity) = (namespace.to_owned(), identity.to_owned());
        Self { api: api.with_own_lane(1), namespace, identity, mode, held: None, seats: Arc::default() }
    }

    /// Waits until a Lease is ours.
    pub async fn acquire(&mut self) -> Tenure {
        let mut complaint = String::new();
        loop {
            let why_not = match self.try_acquire().await {
                Ok(Ok(tenure)) => return tenure,
                Ok(Err(holder)) => format!("{holder} holds it, and does not share the apps"),
                // Another newcomer took the seat.
                Err(error) if error.code() == Some(409) && complaint.is_empty() => {
                    complaint = error.to_string();
                    continue;
                }
                Err(error) => error.to_string(),
            };
            if why_not != complaint {
                tracing::info!(namespace = self.namespace, reason = why_not, "waiting for the Lease");
                complaint = why_not;
            }
            sleep(RETRY).await;
        }
    }

    async fn try_acquire(&mut self) -> Result<Result<Tenure, String>, Error> {
        let (leases, shares) = self.survey().await?;
        let (seat, mut lease) = {
            let (mut seats, now) = (lock(&self.seats), Instant::now());
            seats.see_all(leases, now);
            match seats.choose(&self.identity, shares, now) {
                Ok(seat) => (seat, seats.get(seat).cloned().unwrap_or_else(|| blank(&self.namespace, seat))),
                Err(holder) => return Ok(Err(holder.to_owned())),
            }
        };
        self.sign(&mut lease, &now());
        if shares {
            lease.set(&["metadata", "annotations", TERM], term(&lease));
        } else {
            tracing::warn!("no other replica can share the apps: allow us to list and watch leases and ledgers");
        }
        let tenure = Tenure(Arc::new(Held {
            api: self.api.with_own_lane(2),
            namespace: self.namespace.clone(),
            identity: self.identity.clone(),
            term: term(&lease),
            shares,
            until: Arc::new(Mutex::new(Instant::now())),
            roster: signal::Sender::default(),
            ready: signal::Sender::default(),
            ended: Default::default(),
        }));
        self.renew(&tenure, lease).await?;
        tracing::info!(identity = self.identity, lease = name_of(seat), "holding the Lease");
        let mut seats = lock(&self.seats);
        self.held.iter().for_each(|lease| seats.see(lease.clone(), Instant::now()));
        tenure.publish(&seats);
        Ok(Ok(tenure))
    }

    /// The Leases, and whether we have the rights that sharing needs. Without them, only the first Lease counts.
    async fn survey(&self) -> Result<(Vec<Object>, bool), Error> {
        let (leases, ledgers, query) = (resource(), Ledgers::resource(), Query::whole(&self.namespace));
        let (listed, of_leases, of_ledgers) =
            futures::join!(self.api.list(&leases, &query), self.try_watch(&leases), self.try_watch(&ledgers));
        let of_ledgers =
            of_ledgers.or_else(|error| if matches!(error, Error::Unserved(_)) { Ok(()) } else { Err(error) });
        match of_leases.and(of_ledgers).and(listed) {
            Err(error) if error.code() == Some(403) => {
                Ok((Vec::from_iter(self.api.get(&leases, &self.namespace, &name_of(0)).await?), false))
            }
            listed => Ok((listed?, true)),
        }
    }

    async fn try_watch(&self, resource: &Resource) -> Result<(), Error> {
        // Without a version, the server first waits for its cache to catch up, which can take seconds.
        let nothing = Query { labels: TERM.to_owned(), ..Query::whole(&self.namespace) };
        let path = format!("{}&watch=true&timeoutSeconds=1&resourceVersion=0", nothing.path(resource)?);
        let opened = timeout(2 * VALIDITY, self.api.with_own_lane(1).probe(Call::get(path, &resource.plural))).await;
        opened.map_err(|_| Error::Unreachable("the call timed out".to_owned()))?
    }

    fn sign(&self, lease: &mut Object, acquired: &str) {
        let transitions =
            lease.at(&["spec", "leaseTransitions"]).as_i64().map_or(0, |count| (count + 1) % i64::from(i32::MAX));
        let spec = json!({
            "holderIdentity": self.identity, "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": acquired, "renewTime": now(), "leaseTransitions": transitions,
        });
        lease.set(&["spec"], spec);
        lease.set(&["metadata", "annotations", MODE], self.mode);
    }

    /// Returns when the tenure is over. While renewals fail, its permits lapse by themselves.
    pub async fn hold(&mut self, tenure: &Tenure) {
        let (seats, news, seat) = (self.seats.clone(), Notify::new(), Mutex::new(self.seat()));
        let is_ousted = async {
            if !tenure.0.shares {
                return std::future::pending().await;
            }
            let Held { api, namespace, .. } = &*tenure.0;
            let (mut listing, (oust, mut ousted)) = (None, signal::channel(false));
            let on = |event| {
                let (mut seats, now) = (lock(&seats), Instant::now());
                match (event, &mut listing) {
                    (Event::Listing, _) => return listing = Some(Vec::new()),
                    (Event::Seen(lease), Some(leases)) => return leases.push(lease),
                    (Event::Listed, _) => seats.see_all(listing.take().unwrap_or_default(), now),
                    (Event::Seen(lease), None) => seats.see(lease, now),
                    (Event::Gone(lease), _) => seats.remove(&lease),
                    (Event::Failed(_), _) => return,
                }
                oust.send_replace(seats.sole_holder().is_some());
                tenure.publish(&seats);
                news.notify_one();
            };
            tokio::select! {
                () = watch(api.clone(), resource(), Query::whole(namespace), on) => {}
                _ = ousted.wait_for(|ousted| *ousted) => {}
            }
        };
        tokio::select! {
            () = self.keep(tenure, &news, &seat) => {}
            () = is_ousted => {}
            never = evict(tenure, &seats, &seat) => match never {},
        }
        *lock(&tenure.0.until) = Instant::now();
    }

    fn seat(&self) -> usize {
        self.held.as_ref().and_then(seat_of).unwrap_or_default()
    }

    async fn keep(&mut self, tenure: &Tenure, news: &Notify, seat: &Mutex<usize>) {
        let (mut due, mut patience, mut ready) = (Instant::now() + RENEWAL, RENEWAL, tenure.0.ready.subscribe());
        let mut next_move = Instant::now();
        while let Some(mut held) = self.held.clone() {
            let is_second = self.seat() > 0;
            tokio::select! {
                () = sleep_until(due.into()) => {}
                _ = ready.changed() => due = Instant::now(),
                () = news.notified(), if is_second => {}
                () = sleep(RETRY), if is_second => {}
            }
            let began = Instant::now();
            if began < due {
                if is_second && began >= next_move && lock(&self.seats).is_free(0, &self.identity, began) {
                    if !matches!(timeout(patience, self.move_up(tenure, held)).await, Ok(Ok(()))) {
                        next_move = Instant::now() + RETRY;
                    }
                    *lock(seat) = self.seat();
                }
                continue;
            }
            if *ready.borrow_and_update() {
                held.set(&["metadata", "annotations", READY], tenure.term());
            }
            let outcome = timeout(patience, self.renew_or_lose(tenure, held)).await;
            due = match &outcome {
                Ok(Ok(())) => began + RENEWAL,
                Ok(Err(error)) => {
                    tracing::warn!(%error, "cannot renew the Lease");
                    Instant::now() + RETRY
                }
                Err(_) => Instant::now(),
            };
            if !matches!(outcome, Ok(Ok(()))) {
                lock(&self.seats).forgive(Instant::now());
            }
            // A dead connection is soon given up, but a slow server must be heard out, or no renewal would ever count.
            patience = (began.elapsed() * 2).clamp(RENEWAL, 2 * VALIDITY);
        }
    }

    /// The first Lease is always held: commands read it, and a process that does not share knows no other.
    async fn move_up(&mut self, tenure: &Tenure, old: Object) -> Result<(), Error> {
        let mut first = lock(&self.seats).get(0).cloned().unwrap_or_else(|| blank(&self.namespace, 0));
        self.sign(&mut first, old.text(&["spec", "acquireTime"]));
        for name in [TERM, READY] {
            first.set(&["metadata", "annotations", name], old.annotation(name).unwrap_or_default());
        }
        let first = self.api.put(&tenure.permit(), &resource(), first).await?;
        // That the old Lease is still as we left it shows that the term has had no break.
        let old = self.api.put(&tenure.permit(), &resource(), old).await?;
        self.held = Some(first);
        remove(&self.api, &old).await
    }

    async fn renew_or_lose(&mut self, tenure: &Tenure, held: Object) -> Result<(), Error> {
        let name = held.name().to_owned();
        // A process that does not share heeds no claim, so a watch that lags must not hide it.
        if self.seat() > 0
            && self.api.get(&resource(), &self.namespace, &name_of(0)).await?.is_some_and(|it| is_sole(&it))
        {
            self.held = None;
            return Ok(());
        }
        match self.renew(tenure, held).await {
            // A renewal whose answer was lost may have landed.
            Err(error) if matches!(error.code(), Some(404 | 409)) => {
                let live = self.api.get(&resource(), &self.namespace, &name).await?;
                self.held = live.filter(|lease| term(lease) == tenure.term());
                Err(error)
            }
            other => other,
        }
    }

    async fn renew(&mut self, tenure: &Tenure, mut lease: Object) -> Result<(), Error> {
        let sent = Instant::now();
        lease.set(&["spec", "renewTime"], now());
        self.held = Some(self.api.put(&Permit(None), &resource(), lease).await?);
        *lock(&tenure.0.until) = sent + VALIDITY;
        Ok(())
    }

    /// Lets the others take over at once. Nothing may be written any more.
    pub async fn release(&mut self, tenure: &Tenure) {
        *lock(&tenure.0.until) = Instant::now();
        let Some(mut lease) = self.held.take() else { return };
        // A write may have been under way.
        for _ in 0..2 {
            let (name, outcome) = (lease.name().to_owned(), self.give_up(lease).await);
            let Err(error) = outcome else { return };
            match self.api.get(&resource(), &self.namespace, &name).await {
                Ok(Some(live)) if holder(&live) == self.identity => lease = live,
                Ok(_) => return,
                Err(_) => return tracing::warn!(%error, "cannot release the Lease"),
            }
        }
    }

    /// The first Lease stays, as a record of the installation.
    async fn give_up(&self, mut lease: Object) -> Result<(), Error> {
        if seat_of(&lease) != Some(0) {
            return remove(&self.api, &lease).await;
        }
        lease.remove(&["spec", "holderIdentity"]);
        self.api.put(&Permit(None), &resource(), lease).await.map(drop)
    }
}

/// Removes the Leases of dead replicas, which ends their terms.
async fn evict(tenure: &Tenure, seats: &Mutex<Seats>, ours: &Mutex<usize>) -> Infallible {
    let mut roster = tenure.roster();
    loop {
        if !lock(seats).are_several() {
            roster.changed().await.ok();
        }
        sleep(RETRY).await;
        let lapsed = lock(seats).lapsed(*lock(ours), Instant::now());
        for lease in lapsed.iter().filter(|_| tenure.permit().is_valid()) {
            match remove(&tenure.0.api, lease).await {
                Ok(()) => tracing::info!(replica = holder(lease), "a replica has fallen silent, and its apps move"),
                Err(error) if error.code() == Some(409) => {}
                Err(error) => tracing::warn!(replica = holder(lease), %error, "cannot remove a silent replica's Lease"),
            }
        }
    }
}

/// Fails if it has been renewed meanwhile.
async fn remove(api: &Api, lease: &Object) -> Result<(), Error> {
    let options = json!({"preconditions": {"uid": lease.uid(), "resourceVersion": lease.resource_version()}});
    api.remove(&Permit(None), &resource(), lease.namespace(), lease.name(), &options).await
}
