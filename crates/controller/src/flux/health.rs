//! Reads objects live, as the app's identity, and judges them as Flux does: by the spec's expressions, or by kstatus.

use std::fmt;
use std::time::Instant;

use wharf_engine::health::kstatus::{self, Status};
use wharf_flux::common::HealthRule;
use wharf_manifest::{Object, ObjectKey};

use crate::survey::{BATCH, concurrently};
use crate::world::World;

pub struct Unready {
    pub key: ObjectKey,
    /// Waiting will not help.
    pub has_failed: bool,
    why: String,
}

impl fmt::Display for Unready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.key, self.why)
    }
}

/// In the order of their keys.
pub(crate) async fn unready(world: &World, keys: &[ObjectKey], rules: &[HealthRule]) -> Vec<Unready> {
    let mut found = Vec::new();
    if keys.iter().any(|key| world.discovery.catalog().preferred(&key.group_kind()).is_none()) {
        world.discovery.refresh(Instant::now()).await.ok();
    }
    for batch in keys.chunks(BATCH) {
        let checks = batch.iter().map(|key| async move {
            let (has_failed, why) = judge(world, key, rules).await.err()?;
            Some(Unready { key: key.clone(), has_failed, why })
        });
        found.extend(concurrently(checks.collect()).await.into_iter().flatten());
    }
    found.sort_by(|a, b| a.key.cmp(&b.key));
    found
}

type Verdict = Result<(), (bool, String)>;

async fn judge(world: &World, key: &ObjectKey, rules: &[HealthRule]) -> Verdict {
    let waiting = |why: &str| (false, why.to_owned());
    let catalog = world.discovery.catalog();
    let route = catalog.preferred(&key.group_kind()).ok_or_else(|| waiting("its kind is not served"))?;
    if route.namespaced && key.namespace.is_empty() {
        return Err((true, "it has no namespace: give it one in spec.healthChecks".to_owned()));
    }
    let live = world.writer.get(route, &key.namespace, &key.name).await.map_err(|error| waiting(&error.to_string()))?;
    let live = live.ok_or_else(|| waiting("it is not found"))?;
    if let Some(rule) = rules.iter().find(|rule| rule.is_for(key)) {
        return by_rule(world, &live, rule).await;
    }
    let reading = kstatus::of(&live);
    if reading.status == Status::Current { Ok(()) } else { Err((reading.status == Status::Failed, reading.message)) }
}

async fn by_rule(world: &World, live: &Object, rule: &HealthRule) -> Verdict {
    if let Some(reading) = kstatus::unobserved(live) {
        return Err((false, reading.message));
    }
    let tests = [("inProgress", &rule.in_progress), ("failed", &rule.failed), ("current", &rule.current)];
    let tests: Vec<_> = tests.into_iter().filter(|(_, expression)| !expression.is_empty()).collect();
    let cases: Vec<_> = tests.iter().map(|(_, expression)| (expression.as_str(), live.json())).collect();
    let answers = world.cel.test(&cases).await.map_err(|error| (false, error.to_string()))?;
    for ((name, _), answer) in tests.into_iter().zip(answers) {
        // A field that an expression reads may be absent only for now.
        match answer.map_err(|error| (false, format!("the expression {name} fails: {error}")))? {
            true if name == "current" => return Ok(()),
            true => return Err((name == "failed", format!("the expression {name} is true"))),
            false => {}
        }
    }
    Err((false, "the expression current is false".to_owned()))
}
