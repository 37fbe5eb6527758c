//! The Gateway API. A Gateway has conditions for each listener too, and a route has them only for each parent.

use serde_json::Value;
use wharf_manifest::Object;

use crate::health::conditions::{Condition, unreported, unseen};
use crate::health::{HEALTHY, Health, Status, text};

pub(super) fn class(class: &Object) -> Health {
    judge(class, class.at(&["status"]))
}

pub(super) fn gateway(gateway: &Object) -> Health {
    let listeners = gateway.items(&["status", "listeners"]).iter().filter(|listener| !is_silent(gateway, listener));
    let listeners = listeners.map(|listener| of_part("Listener", &listener["name"], judge(gateway, listener)));
    worst(std::iter::once(judge(gateway, gateway.at(&["status"]))).chain(listeners)).unwrap_or_else(unreported)
}

/// The entry of a parent that the route has left can stay for good, so only current entries count.
pub(super) fn route(route: &Object) -> Health {
    let parents = route.items(&["status", "parents"]);
    let is_current =
        |parent: &&Value| !is_silent(route, parent) && !Condition::within(route, parent).any(Condition::is_stale);
    let verdict = |parent: &Value| of_part("Parent", &parent["parentRef"]["name"], judge(route, parent));
    worst(parents.iter().filter(is_current).map(verdict))
        .unwrap_or_else(|| if parents.is_empty() { unreported() } else { unseen() })
}

fn is_silent(object: &Object, part: &Value) -> bool {
    Condition::within(object, part).next().is_none()
}

fn judge(object: &Object, part: &Value) -> Health {
    let verdicts = Condition::within(object, part).filter_map(|condition| match condition.name() {
        "Accepted" | "ResolvedRefs" if condition.reason() == "Pending" => Some(condition.means(Status::Progressing)),
        "Programmed" if !condition.is_true() => Some(condition.means(Status::Progressing)),
        "Accepted" | "ResolvedRefs" | "Programmed" => Some(condition.verdict()),
        "Conflicted" if condition.is_true() => Some(condition.means(Status::Degraded)),
        _ => None,
    });
    worst(verdicts).unwrap_or_else(unreported)
}

/// Of equals, the first.
fn worst(verdicts: impl Iterator<Item = Health>) -> Option<Health> {
    let worst = verdicts.min_by_key(|health| std::cmp::Reverse(health.status))?;
    Some(if worst.status == Status::Healthy { HEALTHY } else { worst })
}

fn of_part(part: &str, name: &Value, health: Health) -> Health {
    health.status.because(format!("{part} {}: {}", text(name), health.message))
}
