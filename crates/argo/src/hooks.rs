//! Argo CD's and Helm's hooks: their annotations, their names, and the finalizers that stand for delete hooks.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_engine::desired::Declaration;
use wharf_engine::hook::{DeletePolicy, Phase, Script};
use wharf_engine::ledger::journal::{Run, RunState};
use wharf_manifest::{Object, ObjectKey};

use crate::application::Application;
use crate::operation::{OperationState, ResourceResult};

const HOOK: &str = "argocd.argoproj.io/hook";
const HELM_HOOK: &str = "helm.sh/hook";
const POLICIES: [&str; 2] = ["argocd.argoproj.io/hook-delete-policy", "helm.sh/hook-delete-policy"];
const FINALIZERS: [(Phase, &str); 2] = [
    (Phase::PreDelete, "pre-delete-finalizer.argocd.argoproj.io"),
    (Phase::PostDelete, "post-delete-finalizer.argocd.argoproj.io"),
];

/// What an object's annotations say.
#[derive(Debug, Default, PartialEq)]
pub struct Annotations {
    /// None for an object that is never applied, such as a chart's test.
    pub phases: BTreeSet<Phase>,
    pub policy: DeletePolicy,
    /// About the words that mean nothing.
    pub notes: Vec<String>,
}

/// A hook is not part of the desired state. Helm's `crd-install` marks an ordinary object.
pub fn is_hook(object: &Object) -> bool {
    words(object, HOOK).chain(words(object, HELM_HOOK)).any(|word| !word.eq_ignore_ascii_case("crd-install"))
}

fn words<'a>(object: &'a Object, annotation: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    object.annotation(annotation).unwrap_or_default().split(',').map(str::trim).filter(|word| !word.is_empty())
}

/// The two tools' spellings differ only in case and hyphens.
fn plain(word: &str) -> String {
    word.to_lowercase().replace('-', "")
}

/// The inner None is for a word that is known, and names no phase that ever runs.
fn phase_named(word: &str) -> Option<Option<Phase>> {
    Some(Some(match plain(word).as_str() {
        "presync" | "preinstall" | "preupgrade" => Phase::PreSync,
        "sync" => Phase::Sync,
        "postsync" | "postinstall" | "postupgrade" => Phase::PostSync,
        "syncfail" => Phase::SyncFail,
        "predelete" => Phase::PreDelete,
        "postdelete" => Phase::PostDelete,
        "skip" | "test" | "testsuccess" | "testfailure" | "prerollback" | "postrollback" | "crdinstall" => {
            return Some(None);
        }
        _ => return None,
    }))
}

impl Annotations {
    /// Argo CD's phases win over Helm's. The delete policies of both count.
    pub fn of(object: &Object) -> Self {
        let mut found = Self::default();
        let is_argos = words(object, HOOK).any(|word| phase_named(word).is_some());
        for word in words(object, HOOK).chain(words(object, HELM_HOOK).filter(|_| !is_argos)) {
            match phase_named(word) {
                Some(phase) => found.phases.extend(phase),
                None => found.notes.push(format!(
                    "the hook {word:?} never runs: use PreSync, Sync, PostSync, SyncFail, PreDelete, PostDelete or Skip"
                )),
            }
        }
        for word in POLICIES.iter().flat_map(|annotation| words(object, annotation)) {
            match plain(word).as_str() {
                "beforehookcreation" => found.policy.before_creation = true,
                "hooksucceeded" => found.policy.on_success = true,
                "hookfailed" => found.policy.on_failure = true,
                _ => found.notes.push(format!(
                    "the hook-delete-policy {word:?} has no effect: use BeforeHookCreation, HookSucceeded or HookFailed"
                )),
            }
        }
        found.policy.before_creation |= found.policy == DeletePolicy::default();
        found
    }
}

/// Tells one attempt at an operation from the others. It rests only on what the app's status has on record.
pub fn attempt_id(state: &OperationState) -> String {
    let revision = state.sync_result.as_ref().map(|result| result.edition.label()).unwrap_or_default();
    format!("{}/{}/{}", state.started_at.as_second(), state.retry_count, short(&revision))
}

/// The hooks of the operation's current attempt.
pub fn script_of_sync(state: &OperationState, declaration: &Declaration) -> Script {
    let (Some(result), true) = (&state.sync_result, state.parsed().runs_hooks()) else { return Script::default() };
    let revision = short(result.edition.all_revisions().first().map_or("", String::as_str));
    let suffix = |phase| format!("{revision}-{phase}-{}", state.started_at.as_second()).to_lowercase();
    let script = Script::new(attempt_id(state), declaration, &Phase::OF_A_SYNC, suffix);
    script.after(result.resources.iter().filter_map(run_in).collect())
}

/// The names leave the revision out, which may move on while the app is being deleted.
pub fn script_of_deletion(app: &Application, phase: Phase, declaration: &Declaration) -> Script {
    let since: Timestamp = app.object.text(&["metadata", "deletionTimestamp"]).parse().unwrap_or_default();
    Script::new(phase.to_string(), declaration, &[phase], |_| format!("{phase}-{}", since.as_second()).to_lowercase())
}

/// A chart's version or an image's digest may have characters that a name may not.
fn short(revision: &str) -> String {
    revision
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '.')
        .take(7)
        .collect::<String>()
        .trim_matches('.')
        .into()
}

fn run_in(result: &ResourceResult) -> Option<Run> {
    let state = match result.hook_phase.as_str() {
        "Running" | "Terminating" => RunState::Running,
        "Succeeded" => RunState::Succeeded,
        "Failed" | "Error" => RunState::Failed,
        _ => return None,
    };
    let key = ObjectKey::new(&result.group, &result.kind, &result.namespace, &result.name);
    Some(Run::new(key, phase_named(&result.hook_type)??, state, ""))
}

/// The finalizer that stands for the hooks of this phase.
pub fn finalizer_of(phase: Phase) -> &'static str {
    FINALIZERS.iter().find(|(its, _)| *its == phase).map_or("", |(_, name)| name)
}

/// The delete hooks whose turn it is, in an app that is being deleted. The cascade comes between the two phases.
pub fn due_in_deletion(app: &Application) -> Option<Phase> {
    let has = |phase: &Phase| app.object.finalizers().any(|name| name == finalizer_of(*phase));
    Some(Phase::PreDelete).filter(has).or(Some(Phase::PostDelete).filter(|phase| has(phase) && app.cascade().is_none()))
}

/// The patch that gives the app the finalizers that its delete hooks call for and no others, if it needs one.
pub fn patch_to_match_finalizers(app: &Application, declaration: &Declaration) -> Option<Value> {
    let needed = FINALIZERS.iter().filter(|(phase, _)| declaration.hooks.iter().any(|it| it.phases.contains(phase)));
    let needed: Vec<String> = needed.flat_map(|(_, name)| [(*name).to_owned(), format!("{name}/cleanup")]).collect();
    let kept = app.object.finalizers().filter(|name| !is_hook_finalizer(name) || needed.iter().any(|it| it == name));
    let missing = needed.iter().map(String::as_str).filter(|name| !app.object.finalizers().any(|it| it == *name));
    patch_of_finalizers(app, kept.chain(missing).collect())
}

/// The patch that says that the hooks of this phase have run.
pub fn patch_to_finish_phase(app: &Application, phase: Phase) -> Option<Value> {
    patch_of_finalizers(app, app.object.finalizers().filter(|name| *name != finalizer_of(phase)).collect())
}

pub fn is_hook_finalizer(name: &str) -> bool {
    FINALIZERS.iter().any(|(_, stem)| matches!(name.strip_prefix(stem), Some("" | "/cleanup")))
}

fn patch_of_finalizers(app: &Application, names: Vec<&str>) -> Option<Value> {
    let differs = !app.object.finalizers().eq(names.iter().copied());
    differs.then(|| json!({"metadata": {"resourceVersion": app.object.resource_version(), "finalizers": names}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(annotations: Value) -> Annotations {
        Annotations::of(&json!({"metadata": {"annotations": annotations}}).into())
    }

    #[test]
    fn argo_cds_phases_win_over_helms() {
        let phases = |annotations| read(annotations).phases.into_iter().collect::<Vec<_>>();
        let helms = "pre-install, pre-upgrade,post-delete,test";
        assert_eq!(phases(json!({HELM_HOOK: helms})), [Phase::PreSync, Phase::PostDelete]);
        assert_eq!(phases(json!({HELM_HOOK: helms, HOOK: "SyncFail,PostSync"})), [Phase::PostSync, Phase::SyncFail]);
        assert_eq!(phases(json!({HELM_HOOK: helms, HOOK: "Skip"})), []);
        assert_eq!(phases(json!({HELM_HOOK: "post-upgrade", HOOK: "Presink"})), [Phase::PostSync]);
    }

    #[test]
    fn a_hook_without_a_policy_is_replaced_and_a_misspelling_is_reported() {
        let both = read(json!({POLICIES[0]: "HookFailed", POLICIES[1]: "hook-succeeded"}));
        assert_eq!(both.policy, DeletePolicy { before_creation: false, on_success: true, on_failure: true });
        let misspelt = read(json!({HOOK: "Presink", POLICIES[0]: "HookSucceded"}));
        assert_eq!(misspelt.policy, DeletePolicy { before_creation: true, ..DeletePolicy::default() });
        assert!(misspelt.notes[0].contains("\"Presink\" never runs") && misspelt.notes[1].contains("HookSucceded"));
    }

    #[test]
    fn any_revision_fits_into_a_name() {
        let shorts = ["0123456789abcdef", "1.22.3+build", "10.2.3.4", "sha256:abc"].map(short);
        assert_eq!(shorts, ["0123456", "1.22.3b", "10.2.3", "sha256a"]);
    }
}
