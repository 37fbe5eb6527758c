//! Moving one app between Argo CD and us: who has it, what would undo the move, and the patches that make it.

use serde_json::{Value, json};
use wharf_manifest::{LAST_APPLIED, OWN_MANAGER, Object, Path, managers};

use crate::application::Application;
use crate::control::{CONTROLLER, Mode, Runner, SKIP_RECONCILE, is_skipped, runner};
use crate::options::Options;
use crate::takeover::listed_as_declared;

/// The ConfigMap with the flags of Argo CD's programs.
pub const PARAMETERS_MAP: &str = "argocd-cmd-params-cm";

/// An annotation, and the value that it is to keep. None is for one that is to stay away.
pub type Wanted = (&'static str, Option<&'static str>);

pub const TAKEN: [Wanted; 2] = [(CONTROLLER, Some("wharfinger")), (SKIP_RECONCILE, Some("true"))];

/// Whether it was handed to us, or we wrote its status last and would go on.
pub fn is_ours(app: &Application) -> bool {
    runner(app, Mode::Alongside) == Runner::Us
        || (runner(app, Mode::Alone) == Runner::Us && app.writer_of(&["status", "reconciledAt"]) == Some(OWN_MANAGER))
}

pub fn is_taken(app: &Application) -> bool {
    runner(app, Mode::Alongside) == Runner::Us && is_skipped(app)
}

pub fn is_syncing(app: &Application) -> bool {
    app.operation().is_some() || app.unfinished_operation().is_some()
}

/// Why this is no time to take the app over.
pub fn busy(app: &Application) -> Option<&'static str> {
    if app.object.is_terminating() {
        Some("it is being deleted. Let Argo CD finish that")
    } else {
        is_syncing(app).then_some("a sync is under way. Wait for its end, or stop it with `argocd app terminate-op`")
    }
}

/// One patch sets both annotations, so the app never has two controllers, or none.
pub fn patch_to_take(app: &Application) -> Value {
    let annotations = json!({CONTROLLER: "wharfinger", SKIP_RECONCILE: "true"});
    json!({"metadata": {"resourceVersion": app.object.resource_version(), "annotations": annotations}})
}

/// The name of the ApplicationSet that generates the app.
pub fn generator_of(app: &Application) -> Option<String> {
    let mut owners = app.object.owners().into_iter();
    owners.find(|owner| owner.kind.group == crate::GROUP && owner.kind.kind == "ApplicationSet").map(|owner| owner.name)
}

/// What may write to an app's annotations.
#[derive(Clone, Copy, Default)]
pub struct Parents<'a> {
    /// The ApplicationSet that generates it.
    pub set: Option<&'a Object>,
    /// [`PARAMETERS_MAP`].
    pub parameters: Option<&'a Object>,
    /// Any of these may declare it.
    pub apps: &'a [Application],
}

impl Parents<'_> {
    /// Who would undo these annotations, with the cure.
    pub fn would_revert(&self, app: &Application, wanted: &[Wanted]) -> Option<String> {
        self.set.and_then(|set| self.by_set(set, app, wanted)).or_else(|| self.by_app(app, wanted))
    }

    fn by_set(&self, set: &Object, app: &Application, wanted: &[Wanted]) -> Option<String> {
        let parameter = |name: &str| {
            self.parameters.map_or("", |map| map.text(&["data", &format!("applicationsetcontroller.{name}")]))
        };
        let may_override = parameter("policy").is_empty() || parameter("enable.policy.override") == "true";
        let own_policy = set.at(&["spec", "syncPolicy", "applicationsSync"]).as_str().filter(|_| may_override);
        if matches!(own_policy.unwrap_or(parameter("policy")), "create-only" | "create-delete") {
            return None;
        }
        let is_preserved = |key: &str| {
            set.items(&["spec", "preservedFields", "annotations"]).iter().any(|item| item == key)
                || parameter("global.preserved.annotations").split(',').any(|item| item.trim() == key)
        };
        // Preserving keeps a value that is there. It does not keep the template's away.
        let lasts = |(key, value): &&Wanted| {
            set.at(&["spec", "template", "metadata", "annotations", key]).as_str() == *value
                || (value.is_some() && is_preserved(key))
                || is_ignored(set, app, key)
        };
        let (key, value) = wanted.iter().find(|annotation| !lasts(annotation))?;
        let cure = match value {
            Some(_) => format!("Add {CONTROLLER} and {SKIP_RECONCILE} to its spec.preservedFields.annotations"),
            None => "Remove that from its template".to_owned(),
        };
        Some(format!("the ApplicationSet {} would revert the annotation {key}. {cure}", set.name()))
    }

    /// An apply leaves alone the annotations that Git does not declare, so most parents are no obstacle.
    fn by_app(&self, app: &Application, wanted: &[Wanted]) -> Option<String> {
        let (live, own_key) = (&app.object, app.object.key());
        let declares = |parent: &&Application| listed_as_declared(parent).contains(&own_key);
        let parent = self.apps.iter().find(declares)?;
        let replaces = Options::of_object(live).replace.or(parent.options().replace) == Some(true);
        wanted.iter().find_map(|(key, value)| match declared_annotation(live, key) {
            Some(declared) if Some(declared.as_str()) != *value => Some(format!(
                "the app {} declares it with {key}: {declared}, and would put that back. Remove the annotation in Git",
                parent.name()
            )),
            None if replaces && value.is_some() => Some(format!(
                "the app {} syncs it with Replace=true, which would drop the annotation {key}. Remove that option",
                parent.name()
            )),
            _ => None,
        })
    }
}

fn is_ignored(set: &Object, app: &Application, key: &str) -> bool {
    let pointers = ["/metadata/annotations".to_owned(), format!("/metadata/annotations/{}", key.replace('/', "~1"))];
    let covers = |path: &str| {
        pointers.iter().any(|pointer| pointer == path)
            || path.strip_prefix(".metadata.annotations").is_some_and(|rest| rest.is_empty() || rest.contains(key))
    };
    let rules = set.items(&["spec", "ignoreApplicationDifferences"]).iter();
    rules
        .filter(|rule| rule["name"].as_str().is_none_or(|name| name.is_empty() || name == app.name()))
        .flat_map(|rule| [&rule["jsonPointers"], &rule["jqPathExpressions"]])
        .flat_map(|paths| paths.as_array().into_iter().flatten())
        .filter_map(Value::as_str)
        .any(covers)
}

/// The value that the last apply from Git gave the annotation.
fn declared_annotation(live: &Object, key: &str) -> Option<String> {
    let path = Path::of_fields(&["metadata", "annotations", key]);
    let is_applied = managers(live).any(|entry| entry.is(crate::MANAGER) && entry.fields().at(&path).is_member());
    live.annotation(key).filter(|_| is_applied).map(str::to_owned).or_else(|| {
        Object::new(serde_json::from_str(live.annotation(LAST_APPLIED)?).ok()?).annotation(key).map(str::to_owned)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::tests::{app, patched};

    fn reverted_by_set(spec: Value, parameters: Value) -> bool {
        let set = Object::new(json!({"metadata": {"name": "fleet"}, "spec": spec}));
        let parameters = Object::new(json!({"data": parameters}));
        let parents = Parents { set: Some(&set), parameters: Some(&parameters), apps: &[] };
        parents.would_revert(&app("shop", &[], json!({})), &TAKEN).is_some()
    }

    #[test]
    fn an_application_set_must_leave_both_annotations_alone() {
        let both = [CONTROLLER, SKIP_RECONCILE];
        assert!(reverted_by_set(json!({}), json!({})));
        assert!(reverted_by_set(json!({"preservedFields": {"annotations": [CONTROLLER]}}), json!({})));
        assert!(!reverted_by_set(json!({"preservedFields": {"annotations": both}}), json!({})));
        let global = json!({"applicationsetcontroller.global.preserved.annotations": both.join(",")});
        assert!(!reverted_by_set(json!({}), global));
        let ignoring =
            |name| json!({"ignoreApplicationDifferences": [{"name": name, "jsonPointers": ["/metadata/annotations"]}]});
        assert!(!reverted_by_set(ignoring("shop"), json!({})));
        assert!(reverted_by_set(ignoring("other"), json!({})));
    }

    #[test]
    fn a_sets_own_policy_counts_only_where_the_controller_allows_it() {
        let spec = json!({"syncPolicy": {"applicationsSync": "create-only"}});
        assert!(!reverted_by_set(spec.clone(), json!({})));
        assert!(reverted_by_set(spec, json!({"applicationsetcontroller.policy": "sync"})));
    }

    #[test]
    fn a_parent_app_reverts_only_what_it_declares_or_replaces() {
        let child = app("shop", &[], json!({}));
        let reverts = |child: &Application, parent: Value| {
            let apps = [app("root", &[&child.object], parent)];
            Parents { apps: &apps, ..Parents::default() }.would_revert(child, &TAKEN).unwrap_or_default()
        };
        assert_eq!(reverts(&child, json!({})), "");
        assert!(
            reverts(&child, json!({"spec": {"syncPolicy": {"syncOptions": ["Replace=true"]}}})).contains("Replace")
        );
        let manifest = json!({"metadata": {"annotations": {SKIP_RECONCILE: "false"}}}).to_string();
        let pinned = patched(child.object, json!({"metadata": {"annotations": {LAST_APPLIED: manifest}}}));
        assert!(reverts(&Application::new(pinned), json!({})).contains("the app root declares it"));
    }
}
