//! Finds the fields that were declared, no longer are, and that nobody else wants.

use serde_json::Value;
use wharf_manifest::{FieldSet, INSTALL_MANAGER, Manager, Object, Path, Step, managers};

use super::last_applied;

/// Field managers that write whole manifests. What they own was declared at some time, rather than set on purpose.
const DEPLOYERS: [&str; 12] = [
    INSTALL_MANAGER,
    "argocd-application-controller",
    "argocd-controller",
    "before-first-apply",
    "helm",
    "helm-controller",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-last-applied",
    "kubectl-replace",
    "kustomize-controller",
];

pub fn is_deployer(entry: Manager) -> bool {
    DEPLOYERS.iter().any(|name| entry.is(name))
}

/// The topmost paths to remove from `live`. Nothing in `staying` is among them.
pub fn dropped(live: &Object, body: &Object, was_declared: &FieldSet, staying: &FieldSet) -> Vec<Path> {
    let theirs = managers(live).filter(|entry| !is_deployer(*entry)).map(Manager::fields).collect();
    let top = Place { live: live.json(), body: Some(body.json()), was_declared, theirs: &theirs, staying };
    let mut found = Vec::new();
    top.walk(&Path::default(), &mut found);
    found.retain(|path| *path != last_applied::path());
    found
}

/// The same place in each of the trees.
struct Place<'a> {
    live: &'a Value,
    body: Option<&'a Value>,
    was_declared: &'a FieldSet,
    theirs: &'a FieldSet,
    staying: &'a FieldSet,
}

impl Place<'_> {
    fn walk(&self, here: &Path, found: &mut Vec<Path>) {
        for (step, was_declared) in self.was_declared.children() {
            let Some(live) = step.get(self.live) else { continue };
            let body = self.body.and_then(|body| step.get(body));
            let child =
                Place { live, body, was_declared, theirs: self.theirs.child(step), staying: self.staying.child(step) };
            let path = here.join(step.clone());
            if child.staying.is_member() || is_key_field(&path) {
                continue;
            }
            if body.is_none() && child.goes_whole(&path) {
                found.push(path);
            } else {
                child.walk(&path, found);
            }
        }
    }

    fn goes_whole(&self, path: &Path) -> bool {
        match path.0.as_slice() {
            [.., Step::Field(parent), Step::Field(name)] if parent == "metadata" && is_open_map(name) => false,
            [.., Step::Field(name)] if name == "metadata" && self.live.is_object() => false,
            // A list goes item by item, as it does in an apply.
            [.., Step::Field(_)] if self.live.is_array() && !self.was_declared.is_leaf() => false,
            [.., Step::Field(_)] => self.theirs.is_empty() && self.staying.is_empty(),
            // A container that Git dropped goes even if somebody has set its image since.
            _ => !self.theirs.is_member(),
        }
    }
}

/// Anybody may add to these, so they go key by key.
fn is_open_map(name: &str) -> bool {
    matches!(name, "labels" | "annotations")
}

/// The fields that name a list item stay for as long as it does.
pub fn is_key_field(path: &Path) -> bool {
    matches!(path.0.as_slice(), [.., Step::Key(key), Step::Field(name)] if key.iter().any(|(field, _)| field == name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What goes when Git declared all of `live` but for `theirs`, and now declares `body`.
    fn gone(mut live: Value, theirs: (&str, Value), body: Value) -> Vec<String> {
        let keyed =
            FieldSet::from_json(&json!({"f:spec": {"f:containers": {"k:{\"name\":\"a\"}": {".": {}, "f:image": {}}}}}));
        let was_declared = FieldSet::of(&live, &keyed);
        live["metadata"]["managedFields"] = json!([{"manager": theirs.0, "operation": "Update", "fieldsV1": theirs.1}]);
        dropped(&live.into(), &body.into(), &was_declared, &FieldSet::default()).iter().map(Path::to_string).collect()
    }

    #[test]
    fn the_topmost_path_goes_unless_a_stranger_owns_part_of_it() {
        let live = json!({"data": {"a": "1", "b": "2"}});
        let b = json!({"f:data": {"f:b": {}}});
        assert_eq!(gone(live.clone(), ("kubectl-client-side-apply", b.clone()), json!({})), ["data"]);
        assert_eq!(gone(live, ("kubectl-edit", b), json!({})), ["data.a"]);
    }

    #[test]
    fn labels_go_key_by_key() {
        let live = json!({"spec": {"template": {"metadata": {"labels": {"a": "1"}}}}});
        assert_eq!(
            gone(live, ("helm", json!({})), json!({"spec": {"template": {}}})),
            ["spec.template.metadata.labels.a"]
        );
    }

    #[test]
    fn an_item_goes_unless_a_stranger_owns_the_item_itself() {
        let live = json!({"spec": {"containers": [{"name": "a", "image": "x", "tty": true}]}});
        let owning = |fields| ("other", json!({"f:spec": {"f:containers": {"k:{\"name\":\"a\"}": fields}}}));
        let body = json!({"spec": {"containers": []}});
        assert_eq!(gone(live.clone(), owning(json!({"f:image": {}})), body.clone()), ["spec.containers[name=a]"]);
        assert_eq!(gone(live, owning(json!({".": {}, "f:image": {}})), body), ["spec.containers[name=a].tty"]);
    }
}
