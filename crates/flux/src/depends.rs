//! `dependsOn`.

use serde::Deserialize;
use wharf_manifest::{Object, ObjectKey};

use crate::common::Dependency;
use crate::{Failure, Reference, is_ready};

/// With its `readyExpr`, which may be empty.
pub fn dependencies(app: &Object) -> Vec<(ObjectKey, String)> {
    let own = app.key();
    let named = |it: Dependency| {
        let namespace = if it.namespace.is_empty() { &own.namespace } else { &it.namespace };
        (own.group_kind().named(namespace, &it.name), it.ready_expr)
    };
    app.items(&["spec", "dependsOn"]).iter().filter_map(|it| Dependency::deserialize(it).ok()).map(named).collect()
}

pub fn unready(dependency: &ObjectKey, why: &str) -> Failure {
    Failure::new("DependencyNotReady", format!("dependency '{}/{}' {why}", dependency.namespace, dependency.name))
}

/// The usual test. One commit often changes both, so one that has the same source must have applied `revision`.
pub fn check(app: &Object, dependency: &Object, revision: Option<&str>) -> Result<(), Failure> {
    let source =
        |it: &Object| Reference::deserialize(it.at(&["spec", "sourceRef"])).ok().map(|to| to.key(it.namespace()));
    let shared = revision.filter(|_| source(app).is_some() && source(app) == source(dependency));
    match shared {
        _ if !is_ready(dependency) => Err(unready(&dependency.key(), "is not ready")),
        Some(revision) if dependency.text(&["status", "lastAppliedRevision"]) != revision => {
            Err(unready(&dependency.key(), "revision is not up to date"))
        }
        _ => Ok(()),
    }
}

/// A chain of waiting that leads from the app back to it, without the app.
pub fn cycle(app: &Object, find: impl Fn(&ObjectKey) -> Option<Object>) -> Option<Vec<ObjectKey>> {
    let plain = |it: &Object| dependencies(it).into_iter().filter(|(_, test)| test.is_empty()).map(|(key, _)| key);
    let (own, mut seen) = (app.key(), std::collections::BTreeSet::new());
    let mut pending: Vec<(ObjectKey, Vec<ObjectKey>)> = plain(app).map(|key| (key, Vec::new())).collect();
    while let Some((key, mut chain)) = pending.pop() {
        if key == own {
            return Some(chain);
        }
        let Some(next) = seen.insert(key.clone()).then(|| find(&key)).flatten() else { continue };
        chain.push(key);
        pending.extend(plain(&next).map(|key| (key, chain.clone())));
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn app(name: &str, source: &str, needs: &[&str], observed: i64) -> Object {
        Object::new(json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
            "metadata": {"name": name, "namespace": "team", "generation": 2},
            "spec": {
                "sourceRef": {"kind": "GitRepository", "name": source},
                "dependsOn": needs.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
            },
            "status": {
                "observedGeneration": observed, "lastAppliedRevision": "old",
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        }))
    }

    #[test]
    fn a_dependency_is_ready_at_its_generation_and_the_shared_revision() {
        let own = app("apps", "main", &["base"], 2);
        assert!(check(&own, &app("base", "main", &[], 2), Some("old")).is_ok());
        assert!(check(&own, &app("base", "main", &[], 1), Some("old")).is_err());
        assert!(check(&own, &app("base", "main", &[], 2), Some("new")).is_err());
        assert!(check(&own, &app("base", "other", &[], 2), Some("new")).is_ok());
    }

    #[test]
    fn only_a_cycle_through_the_app_is_its_cycle() {
        let all = [app("a", "s", &["b"], 2), app("b", "s", &["c", "absent"], 2), app("c", "s", &["b"], 2)];
        let find = |key: &ObjectKey| all.iter().find(|it| it.key() == *key).cloned();
        assert_eq!((cycle(&all[0], find), cycle(&all[1], find)), (None, Some(vec![all[2].key()])));
    }
}
