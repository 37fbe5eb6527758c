//! Who sent a request, and the one check of what they may do.

use wharf_argo::Application;

use super::ADMIN;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    /// For Events and the history.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("permission denied: {0}")]
pub struct Denied(String);

impl User {
    /// Somebody without a token, who may do nothing.
    pub fn nobody() -> Self {
        Self { name: String::new() }
    }

    /// In the words of `argocd-rbac-cm`, as in `can("projects", "get", "default")`.
    pub fn can(&self, _resource: &str, _action: &str, _object: &str) -> bool {
        self.name == ADMIN
    }

    /// For an app, a set or their logs, which go by their project, their namespace and their name.
    pub fn can_in(&self, resource: &str, action: &str, project: &str, _namespace: &str, name: &str) -> bool {
        self.can(resource, action, &format!("{project}/{name}"))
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
        let is_allowed = self.can_in(resource, action, project, namespace, name);
        is_allowed.then_some(()).ok_or_else(|| Denied::of(resource, action, &format!("{project}/{name}")))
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
