//! Answers the questions that the engine's comparison asks.

use std::sync::Arc;

use wharf_cluster::{Error, KindWatch, Query, Resource};
use wharf_engine::compare::{Answers, Comparison, Matches, Question, Subject, at_a_glance, compare};
use wharf_engine::desired::{Declaration, Desired};
use wharf_engine::ledger::Ledger;
use wharf_engine::observed::Sight;
use wharf_engine::request::{Request, Verb};
use wharf_manifest::{FieldSet, Object, ObjectKey};

use super::look::Bodies;
use super::reads::{Read, Reads};
use super::{BATCH, Goal, Survey, concurrently, sight_of};
use crate::world::World;

/// How often a comparison starts again because the object changed during it.
const MOST_RESTARTS: usize = 6;

/// One object to ask the server about.
struct Case<'a> {
    world: &'a World,
    declaration: &'a Declaration,
    desired: &'a Desired,
    route: &'a Arc<Resource>,
    watch: Option<&'a KindWatch>,
    ledger: &'a Ledger,
}

enum Setback {
    Changed,
    Unserved,
    Failed(String),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        if matches!(error, Error::Unserved(_)) { Self::Unserved } else { Self::Failed(error.to_string()) }
    }
}

impl Survey {
    /// Says whether there was anything to compare.
    pub(super) async fn compare(
        &mut self,
        world: &World,
        goal: &Goal<'_>,
        ledger: &Ledger,
        mut bodies: Bodies,
    ) -> bool {
        let (mut at_hand, mut unread, mut compared) = (Vec::new(), Vec::new(), false);
        for (key, desired) in &goal.declaration.objects {
            let is_valid = |known: &Result<Arc<Comparison>, String>| {
                known.as_ref().map_or(true, |known| known.desired == desired.digest)
            };
            if self.observed.comparisons.get(key).is_some_and(is_valid) {
                continue;
            }
            let (Some(sight @ (Sight::Present(_) | Sight::Absent)), Some(route)) =
                (self.observed.live.get(key), self.routes.get(key))
            else {
                continue;
            };
            if self.observed.holder(key).is_some() && ledger.get(key).is_none() && desired.is_tracked() {
                continue;
            }
            compared = true;
            let live = sight.record().map(AsRef::as_ref);
            let thorough = self.to_check.contains(key) && (live.is_none() || desired.is_tracked());
            match at_a_glance(desired, live, ledger.get(key)).filter(|_| !thorough) {
                Some(comparison) => drop(self.observed.comparisons.insert(key.clone(), Ok(Arc::new(comparison)))),
                None if live.is_some() && !bodies.contains_key(key) => unread.push((key, route.clone())),
                None => at_hand.push((key, Ok(live.and_then(|_| bodies.remove(key))))),
            }
        }
        while !at_hand.is_empty() {
            self.settle(world, goal, ledger, at_hand.split_off(at_hand.len().saturating_sub(BATCH))).await;
        }
        let mut reads = Reads::new(world.reader(), unread);
        while let Some(batch) = reads.next().await {
            self.settle(world, goal, ledger, batch).await;
        }
        self.to_check.clear();
        compared
    }

    async fn settle(&mut self, world: &World, goal: &Goal<'_>, ledger: &Ledger, reads: Vec<(&ObjectKey, Read)>) {
        let declaration = goal.declaration;
        let cases = reads.into_iter().filter_map(|(key, read)| {
            let (desired, route) = (declaration.objects.get(key)?, self.routes.get(key)?);
            let case = Case { world, declaration, desired, route, watch: self.watch(route), ledger };
            Some(async move { (key, case.settle(read).await) })
        });
        for (key, (sight, comparison)) in concurrently(cases.collect()).await {
            self.saw(key, sight);
            self.observed.comparisons.extend(comparison.map(|comparison| (key.clone(), comparison.map(Arc::new))));
        }
    }
}

impl Case<'_> {
    async fn settle(self, first: Read) -> (Sight, Option<Result<Comparison, String>>) {
        let (key, mut first) = (&self.desired.key, Some(first));
        for _ in 0..MOST_RESTARTS {
            let read = match first.take() {
                Some(read) => read,
                None => self.world.reader().get(self.route, &key.namespace, &key.name).await,
            };
            let sight = sight_of(self.world, self.watch, key, &read).await;
            let Ok(live) = read else { return (sight, None) };
            match self.compare(live.as_ref()).await {
                Ok(comparison) => return (sight, Some(Ok(comparison))),
                Err(Setback::Failed(error)) => return (sight, Some(Err(error))),
                Err(Setback::Unserved) => return (Sight::Unserved, None),
                Err(Setback::Changed) => {}
            }
        }
        (Sight::Unknown("it keeps changing while it is being compared".to_owned()), None)
    }

    async fn compare(&self, live: Option<&Object>) -> Result<Comparison, Setback> {
        let entry = self.ledger.get(&self.desired.key).filter(|entry| entry.uid() == live.map(Object::uid));
        let remembered: Arc<FieldSet> = entry.map(|entry| entry.fields.clone()).unwrap_or_default();
        let subject =
            Subject { desired: self.desired, live, remembered: &remembered, jq_matches: &self.jq_matches(live).await? };
        let confidential = self.desired.handling.confidential || entry.is_some_and(|entry| entry.confidential);
        let mut answers = Answers::default();
        loop {
            let request = match compare(&subject, &answers) {
                Ok(comparison) if confidential => return Ok(comparison.concealed()),
                Ok(comparison) => return Ok(comparison),
                Err(Question::DryRun(request)) => request,
                Err(Question::Autoscaled) => {
                    answers.autoscaled = Some(self.is_autoscaled().await?);
                    continue;
                }
            };
            // Whether a create conflicts with the live object is the very question, when recreation is weighed.
            let expects_conflict = request.verb == Verb::Create && live.is_some();
            let answer = match self.world.writer.dry_run(self.route, &Request { confidential, ..request.clone() }).await
            {
                Err(Error::Refused(refusal)) if refusal.is_stale() && !expects_conflict => {
                    return Err(Setback::Changed);
                }
                Err(Error::Refused(refusal)) if refusal.code == 404 && request.verb == Verb::Update => {
                    return Err(Setback::Changed);
                }
                Err(Error::Refused(refusal)) => Err(refusal),
                other => Ok(other?),
            };
            answers.dry_runs.push((request, answer));
        }
    }

    async fn jq_matches(&self, live: Option<&Object>) -> Result<Matches, Setback> {
        let expressions = &self.desired.handling.ignore.jq;
        let Some(live) = live.filter(|_| !expressions.is_empty()) else { return Ok(Matches::default()) };
        let found = self.world.jq.paths(expressions, &[self.desired.body.json(), live.json()]).await;
        let mut found = found.map_err(|error| Setback::Failed(format!("ignoreDifferences: {error}")))?.into_iter();
        Ok(Matches { declared: found.next().unwrap_or_default(), live: found.next().unwrap_or_default() })
    }

    async fn is_autoscaled(&self) -> Result<bool, Error> {
        let key = &self.desired.key;
        if self.declaration.objects.values().any(|other| scales(&other.body, key)) {
            return Ok(true);
        }
        let scalers = Resource::namespaced("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers");
        Ok(self.world.api.list(&scalers, &Query::whole(&key.namespace)).await?.iter().any(|scaler| scales(scaler, key)))
    }
}

/// KEDA's ScaledObject has the same field as the autoscaler that it makes, with Deployment as its default kind.
fn scales(scaler: &Object, key: &ObjectKey) -> bool {
    let target = scaler.at(&["spec", "scaleTargetRef"]);
    scaler.namespace() == key.namespace
        && target["name"] == key.name
        && target["kind"].as_str().unwrap_or("Deployment") == key.kind
}
