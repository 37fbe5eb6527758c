//! Which objects must be healthy before a Kustomization is Ready.

use wharf_engine::plan::{Item, Plan};
use wharf_manifest::ObjectKey;

use super::Spec;

/// They have no status, so that they are ready once they exist.
const INERT: [(&str, &[&str]); 2] = [
    ("", &["ConfigMap", "Secret", "ServiceAccount"]),
    ("rbac.authorization.k8s.io", &["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]),
];

/// Those that must be read. None if the spec asks for no check.
pub fn checked(spec: &Spec, app: &ObjectKey, plan: &Plan) -> Option<Vec<ObjectKey>> {
    let is_plainly_ready = |item: &Item| {
        let key = &item.key;
        INERT.iter().any(|(group, kinds)| kinds.iter().any(|kind| key.is(group, kind)))
            && item.live.as_ref().is_some_and(|live| !live.terminating)
            && !spec.health_check_exprs.iter().any(|rule| rule.is_for(key))
    };
    let is_awaited = |item: &&Item| {
        let is_applied = item.desired.as_ref().is_some_and(|it| !it.handling.restraint.only_if_absent);
        is_applied && !item.is_rival() && !is_spent(item) && !is_plainly_ready(item)
    };
    let keys: Vec<ObjectKey> = match spec.wait {
        true => plan.items.iter().filter(is_awaited).map(|item| item.key.clone()).collect(),
        false if spec.health_checks.is_empty() => return None,
        false => {
            let is_over = |key: &ObjectKey| plan.items.iter().any(|item| item.key == *key && is_spent(item));
            spec.health_checks.iter().map(|it| it.key()).filter(|key| !is_over(key)).collect()
        }
    };
    Some(keys.into_iter().filter(|key| key != app).collect())
}

/// A Job that has asked to be removed once it ends, and is gone. As in Flux, it runs again at the next interval.
pub fn is_spent(item: &Item) -> bool {
    let expires = item.key.is("batch", "Job")
        && item.desired.as_ref().is_some_and(|job| !job.body.at(&["spec", "ttlSecondsAfterFinished"]).is_null());
    expires && item.live.as_ref().is_none_or(|live| live.terminating)
}
