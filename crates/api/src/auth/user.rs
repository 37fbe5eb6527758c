//! Who sent a request, and the one check of what they may do.

use std::sync::Arc;

use wharf_argo::Application;
use wharf_rbac::Rights;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    /// For Events and the history.
    pub name: String,
    pub(crate) pass: Arc<Pass>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Pass {
    pub origin: Origin,
    pub rights: Rights,
    /// The controller's namespace.
    pub home: String,
    /// Whether `update` and `delete` on an app extend to its objects, as they did before Argo CD 3.
    pub extends_to_objects: bool,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) enum Origin {
    #[default]
    Nowhere,
    SignedIn,
    ApiKey,
    ProjectRole,
    Provider {
        issuer: String,
        groups: Vec<String>,
        issued_at: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("permission denied: {0}")]
pub struct Denied(String);

impl User {
    /// Somebody without a token, who may do nothing.
    pub fn nobody() -> Self {
        Self { name: String::new(), pass: Arc::default() }
    }

    /// The local account that they are, if any.
    pub(crate) fn account(&self) -> Option<&str> {
        matches!(self.pass.origin, Origin::SignedIn | Origin::ApiKey).then_some(&self.name)
    }

    /// In the words of `argocd-rbac-cm`, as in `can("projects", "get", "default")`.
    pub fn can(&self, resource: &str, action: &str, object: &str) -> bool {
        let Pass { rights, extends_to_objects, .. } = &*self.pass;
        rights.allows(resource, action, object)
            || match action.split_once('/') {
                Some((verb @ ("update" | "delete"), _)) => *extends_to_objects && rights.allows(resource, verb, object),
                _ => false,
            }
    }

    /// Whether they may do it to every object, with no exception.
    pub fn can_all(&self, resource: &str, action: &str) -> bool {
        self.pass.rights.allows_all(resource, action)
    }

    /// For an app, a set or their logs, which go by their project, their namespace and their name.
    pub fn can_in(&self, resource: &str, action: &str, project: &str, namespace: &str, name: &str) -> bool {
        self.can(resource, action, &self.object(project, namespace, name))
    }

    fn object(&self, project: &str, namespace: &str, name: &str) -> String {
        if ["", &self.pass.home].contains(&namespace) {
            format!("{project}/{name}")
        } else {
            format!("{project}/{namespace}/{name}")
        }
    }

    pub fn can_on(&self, app: &Application, action: &str) -> bool {
        self.can_in("applications", action, app.project(), app.object.namespace(), app.name())
    }

    pub fn require(&self, resource: &str, action: &str, object: &str) -> Result<(), Denied> {
        self.can(resource, action, object).then_some(()).ok_or_else(|| Denied::of(resource, action, object))
    }

    pub fn require_in(
        &self,
        resource: &str,
        action: &str,
        project: &str,
        namespace: &str,
        name: &str,
    ) -> Result<(), Denied> {
        self.require(resource, action, &self.object(project, namespace, name))
    }

    pub fn require_on(&self, app: &Application, action: &str) -> Result<(), Denied> {
        self.require_in("applications", action, app.project(), app.object.namespace(), app.name())
    }
}

impl Denied {
    fn of(resource: &str, action: &str, object: &str) -> Self {
        Self(format!("{resource}, {action}, {object}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wharf_rbac::{Caller, Policy, Projects};

    use super::*;

    fn user(lines: &str, extends_to_objects: bool) -> User {
        let policy = Policy::read(Some(&json!({"data": {"policy.csv": lines}}).into()));
        let rights = Rights::of(Caller::Account("ann"), &policy, &Projects::default());
        let pass = Pass { rights, home: "argocd".into(), extends_to_objects, origin: Origin::ApiKey };
        User { name: "ann".into(), pass: Arc::new(pass) }
    }

    #[test]
    fn an_app_elsewhere_has_its_namespace_in_its_name() {
        let ann = user("p, ann, applications, get, a/web, allow\np, ann, applications, get, a/team/db, allow", false);
        let sees = |namespace, name| ann.can_in("applications", "get", "a", namespace, name);
        assert!(sees("argocd", "web") && sees("", "web") && sees("team", "db"));
        assert!(!sees("team", "web") && !sees("argocd", "db"));
        assert!(!User::nobody().can("applications", "get", "a/web"));
    }

    #[test]
    fn a_right_on_an_app_extends_to_its_objects_only_if_that_is_asked_for() {
        for extends in [false, true] {
            let ann = user("p, ann, applications, delete, a/*, allow", extends);
            assert_eq!(ann.can("applications", "delete//Pod/shop/web-1", "a/web"), extends);
            assert!(!ann.can("applications", "update//Pod/shop/web-1", "a/web"));
        }
    }
}
