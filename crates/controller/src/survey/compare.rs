//! Answers the questions that the engine's comparison asks.

use std::sync::Arc;

use wharf_cluster::{Error, Query, Resource};
use wharf_engine::compare::{Answers, Comparison, Matches, Question, Subject, at_a_glance, compare};
use wharf_engine::desired::{Declaration, Desired};
use wharf_engine::ledger::Ledger;
use wharf_engine::observed::Sight;
use wharf_engine::request::{Request, Verb};
use wharf_manifest::{FieldSet, Object, ObjectKey};

use super::look::Bodies;
use super::{Goal, Survey, concurrently, sight_of};
use crate::world::World;

/// How often a comparison starts again because the object changed during it.
const MOST_RESTARTS: usize = 6;

/// One object to ask the server about.
struct Case<'a> {
    world: &'a World,
    declaration: &'a Declaration,
    desired: &'a Desired,
    route: Arc<Resource>,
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
    pub(super) async fn compare(&mut self, world: &World, goal: &Goal<'_>, ledger: &Ledger, mut bodies: Bodies) {
        let mut cases = Vec::new();
        for (key, desired) in &goal.declaration.objects {
            let is_valid = |known: &Result<Arc<Comparison>, String>| {
                known.as_ref().map_or(true, |known| known.desired == desired.digest)
            };
            let (Some(sight @ (Sight::Present(_) | Sight::Absent)), Some(route)) =
                (self.observed.live.get(key), self.routes.get(key))
            else {
                continue;
            };
            let is_anothers = self.observed.holder(key).is_some() && ledger.get(key).is_none() && desired.is_tracked();
            if is_anothers || self.observed.comparisons.get(key).is_some_and(is_valid) {
                continue;
            }
            let live = sight.record().map(AsRef::as_ref);
            let thorough = self.to_check.contains(key) && (live.is_none() || desired.is_tracked());
            match at_a_glance(desired, live, ledger.get(key)).filter(|_| !thorough) {
                Some(comparison) => drop(self.observed.comparisons.insert(key.clone(), Ok(Arc::new(comparison)))),
                None => {
                    let read = if live.is_some() { bodies.remove(key).map(Some) } else { Some(None) };
                    cases.push(
                        Case { world, declaration: goal.declaration, desired, route: route.clone(), ledger }
                            .settle(read),
                    );
                }
            }
        }
        for (key, sight, comparison) in concurrently(cases).await {
            self.saw(key, sight);
            self.observed.comparisons.extend(comparison.map(|comparison| (key.clone(), comparison.map(Arc::new))));
        }
        self.to_check.clear();
    }
}

impl<'a> Case<'a> {
    /// `known` is the object, or its absence, if that has just been read.
    async fn settle(
        self,
        mut known: Option<Option<Object>>,
    ) -> (&'a ObjectKey, Sight, Option<Result<Comparison, String>>) {
        let key = &self.desired.key;
        for _ in 0..MOST_RESTARTS {
            let read = match known.take() {
                Some(live) => Ok(live),
                None => self.world.api.get(&self.route, &key.namespace, &key.name).await,
            };
            let sight = sight_of(self.world, &read).await;
            let Ok(live) = read else { return (key, sight, None) };
            match self.compare(live.as_ref()).await {
                Ok(comparison) => return (key, sight, Some(Ok(comparison))),
                Err(Setback::Failed(error)) => return (key, sight, Some(Err(error))),
                Err(Setback::Unserved) => return (key, Sight::Unserved, None),
                Err(Setback::Changed) => {}
            }
        }
        (key, Sight::Unknown("it keeps changing while it is being compared".to_owned()), None)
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
            let answer =
                match self.world.writer.dry_run(&self.route, &Request { confidential, ..request.clone() }).await {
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
