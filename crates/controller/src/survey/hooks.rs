//! Reads and writes the objects of hooks. They are always read live, and their kinds watched only to be woken.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use wharf_cluster::{Catalog, Error, KindWatch, Permit, Resource};
use wharf_engine::guard::{Circumstances, Hold, Purpose, holds_on_hook};
use wharf_engine::hook::{FINALIZER, Findings, Found, Setback};
use wharf_engine::ledger::journal::HookEntry;
use wharf_engine::ledger::{Ledger, Warrant};
use wharf_engine::observed::Sight;
use wharf_engine::request::{Refusal, Request};
use wharf_flux::release::MANAGER;
use wharf_manifest::{Object, ObjectKey, managers};

use super::facts::Inquiry;
use super::look::fate_of_unserved;
use super::{Terms, concurrently};
use crate::world::World;

#[derive(Default)]
pub struct HookSurvey {
    pub findings: Findings,
    watches: HashMap<Arc<Resource>, Arc<KindWatch>>,
}

impl HookSurvey {
    pub async fn look(&mut self, world: &World, ledger: &Ledger, keys: &[ObjectKey]) {
        let reads = keys.iter().map(|key| async move { (key, read(world, key).await) });
        for (key, read) in concurrently(reads.collect()).await {
            let mut found = match read {
                // A hook that has begun is seen through to its end, so that it loses its finalizer.
                _ if ledger.journal().get(key).is_none()
                    && let Some(reason) = world.forbids(key) =>
                {
                    Found::without_object(Sight::Unknown(reason))
                }
                Ok((route, Some(live))) => self.found(world, &route, &live).await,
                Ok((_, None)) => Found::without_object(Sight::Absent),
                Err(Error::Unserved(_)) => {
                    Found::without_object(fate_of_unserved(world, &world.discovery.catalog(), &key.group).await)
                }
                Err(error) => Found::without_object(Sight::Unknown(error.to_string())),
            };
            let others = world.board.others(ledger.app(), [key].into_iter()).remove(key).unwrap_or_default();
            found.owner = others.holder.map(|holder| holder.app).or(others.declared_by);
            self.findings.saw(key, found);
        }
    }

    pub async fn inspect(&mut self, world: &World, terms: Terms<'_>, ledger: &Ledger, key: &ObjectKey) {
        match permitted(world, key).and(read(world, key).await) {
            Ok((_, Some(live))) => self.findings.inspected(key, Inquiry::new(world, terms, ledger).stakes(&live).await),
            Ok((_, None)) => self.findings.changed(key, Ok(())),
            Err(error) => self.findings.inspected(key, Err(error.to_string())),
        }
    }

    pub async fn dry_run(&mut self, world: &World, request: &Request) -> Result<(), Error> {
        let answer = async { world.writer.dry_run(&*route_of(world, &request.body).await?, request).await }.await;
        self.findings.dry_ran(&request.body.key(), answer.err().map(setback).transpose()?);
        Ok(())
    }

    /// An error leaves it open whether the request arrived.
    pub async fn start(&mut self, world: &World, permit: &Permit, request: &Request) -> Result<(), Error> {
        let key = request.body.key();
        let answer = async {
            let route = route_of(world, &request.body).await?;
            Ok((world.writer.write(permit, &route, request).await?, route))
        };
        let answer = match answer.await {
            Ok((written, route)) => {
                tracing::info!(object = %key, "started a hook");
                Ok(self.found(world, &route, &written).await)
            }
            Err(error) => Err(setback(error)?),
        };
        self.findings.started(&key, answer);
        Ok(())
    }

    pub async fn unpin(&mut self, world: &World, permit: &Permit, key: &ObjectKey, uid: &str) -> Result<(), Error> {
        let outcome = unpin_if(world, permit, key, |live| live.uid() == uid).await;
        self.note(key, "its hook finalizer cannot be removed", outcome)
    }

    pub async fn delete(&mut self, world: &World, permit: &Permit, warrant: &Warrant) -> Result<(), Error> {
        let (key, propagation) = (warrant.key(), self.findings.propagation(warrant.key()));
        let outcome =
            async { world.writer.delete(permit, &*route(world, key, None).await?, warrant, propagation).await };
        let outcome = outcome.await.inspect(|()| tracing::info!(object = %key, "deleted a hook"));
        self.note(key, "it cannot be deleted", outcome)
    }

    fn note(&mut self, key: &ObjectKey, what: &str, outcome: Result<(), Error>) -> Result<(), Error> {
        let outcome = match outcome {
            Err(error @ (Error::Refused(_) | Error::Unserved(_))) => {
                tracing::warn!(object = %key, %error, "{what}");
                Err(format!("{what}: {error}"))
            }
            other => Ok(other?),
        };
        self.findings.changed(key, outcome);
        Ok(())
    }

    async fn found(&mut self, world: &World, route: &Arc<Resource>, live: &Object) -> Found {
        let record = world.judge.record(live, &world.digester, None).await;
        let found = Found::of(live, Sight::Present(record));
        if let Some(index) = world.index.as_ref().filter(|_| found.is_awaited()) {
            self.watches.entry(route.clone()).or_insert_with(|| index.watch(route)).learn(live, None);
        }
        found
    }
}

/// The guards on a hook that Helm would delete. Unless the same run has created it, it counts as adopted.
pub async fn holds_on_helm_hook(
    world: &World,
    terms: Terms<'_>,
    ledger: &Ledger,
    live: &Object,
    is_new: bool,
) -> Vec<Hold> {
    let mut facts = match Inquiry::new(world, terms, ledger).stakes(live).await {
        Ok(facts) => facts,
        Err(error) => return vec![Hold::Unverified(error)],
    };
    let (object, uid, adopted) = (live.key(), Some(live.uid().to_owned()), !is_new);
    // The helm program wrote its keys, from the chart.
    if object.is_secret() && managers(live).all(|entry| entry.is("helm") || entry.is(MANAGER)) {
        facts.data.retain(|stake| stake.key != object);
    }
    let entry = HookEntry { object, uid, adopted, pinned: false, deleting: false, confidential: false };
    let circumstances = Circumstances {
        vital: world.vital.keys_for_flux(Some(&ledger.app().namespace)),
        confirm_data: terms.confirm_data,
        ..Circumstances::default()
    };
    holds_on_hook(&entry.object, Some(&entry), &facts, Purpose::Prune, &circumstances)
}

/// Removes the hook finalizer, if the object of this name passes the test.
pub async fn unpin_if(
    world: &World,
    permit: &Permit,
    key: &ObjectKey,
    test: impl Fn(&Object) -> bool,
) -> Result<(), Error> {
    let (route, live) = read(world, key).await?;
    let Some(live) = live.filter(test) else { return Ok(()) };
    world.writer.remove_finalizer(permit, &route, live, FINALIZER).await
}

fn permitted(world: &World, key: &ObjectKey) -> Result<(), Error> {
    world.forbids(key).map_or(Ok(()), |reason| Err(Error::Refused(Refusal::invalid(reason))))
}

async fn read(world: &World, key: &ObjectKey) -> Result<(Arc<Resource>, Option<Object>), Error> {
    let route = route(world, key, None).await?;
    let live = world.api.get(&route, &key.namespace, &key.name).await?;
    Ok((route, live))
}

async fn route_of(world: &World, body: &Object) -> Result<Arc<Resource>, Error> {
    permitted(world, &body.key())?;
    route(world, &body.key(), Some(body.version())).await
}

/// A kind that seems not to be served is looked for afresh.
async fn route(world: &World, key: &ObjectKey, version: Option<&str>) -> Result<Arc<Resource>, Error> {
    let kind = key.group_kind();
    let find = |catalog: Arc<Catalog>| {
        version
            .map_or_else(|| catalog.preferred(&kind), |version| catalog.in_version(&kind, version))
            .filter(|route| route.namespaced != key.namespace.is_empty())
            .cloned()
    };
    match find(world.discovery.catalog()) {
        Some(route) => Ok(route),
        None => find(world.discovery.refresh(Instant::now()).await?).ok_or_else(|| Error::Unserved(kind.to_string())),
    }
}

fn setback(error: Error) -> Result<Setback, Error> {
    match error {
        Error::Refused(refusal) => Ok(Setback::Refused(refusal)),
        Error::Unserved(kind) => Ok(Setback::Unserved(kind)),
        other => Err(other),
    }
}
