//! From the engine's plan to what a person needs to know of it.

use std::collections::BTreeMap;

use wharf_argo::Application;
use wharf_argo::status::why_held;
use wharf_controller::Preview;
use wharf_controller::flux::{in_flux_words, kind_of};
use wharf_engine::compare::{ChangeKind, KeptReason};
use wharf_engine::fallout::{Casualty, Cause, Fallout, restarts};
use wharf_engine::guard::{Hold, Purpose, list};
use wharf_engine::hook::{Hook, Phase};
use wharf_engine::plan::{Action, Item};
use wharf_manifest::{Difference, ObjectKey, redact};

use super::lines;
use super::model::{AppPlan, FieldChange, Loss, ObjectPlan, Verb};

pub fn describe(app: &Application, preview: &Preview, mut forecast: BTreeMap<ObjectKey, Fallout>) -> AppPlan {
    let Preview { name, commit, declared, plan, ledger, failures, .. } = preview;
    let mut failures: BTreeMap<ObjectKey, String> = failures.iter().cloned().collect();
    let describe =
        |item: &Item| object(name, item, failures.remove(&item.key), forecast.remove(&item.key).unwrap_or_default());
    let mut objects: Vec<ObjectPlan> = plan.items.iter().map(describe).collect();
    if let Some(kind) = kind_of(app) {
        objects.iter_mut().flat_map(|it| &mut it.reason).for_each(|reason| *reason = in_flux_words(reason, kind));
    }
    let unchanged = objects.iter().filter(|object| object.action == Verb::None).count();
    objects.retain(|object| object.action != Verb::None || !object.kept.is_empty() || !object.ignored.is_empty());
    objects.sort_by_cached_key(|it| (it.failure.is_none(), it.action, it.data_at_stake() == 0, !it.restarts));

    let mut warnings: Vec<String> = declared.conditions.iter().map(ToString::to_string).collect();
    let elsewhere = Some(list(ledger.elsewhere())).filter(|keys| !keys.is_empty());
    warnings
        .extend(elsewhere.map(|keys| format!("{keys}: not pruned, being in a cluster that the app no longer targets")));
    let hooks =
        declared.declaration.hooks.iter().filter(|hook| Phase::OF_A_SYNC.iter().any(|it| hook.phases.contains(it)));
    let hooks = Some(list(hooks.map(Hook::key))).filter(|keys| !keys.is_empty() && unchanged < plan.items.len());
    warnings.extend(hooks.map(|keys| format!("A full sync also runs the hooks {keys}")));
    let is_empty = declared.declaration.tracked().next().is_none();
    AppPlan {
        name: name.clone(),
        commit: commit.clone(),
        auto_prune: kind_of(app).is_some()
            || app.automated().is_some_and(|policy| policy.prune && (policy.allow_empty || !is_empty)),
        unchanged,
        objects,
        warnings,
        ..AppPlan::default()
    }
}

fn object(app: &str, item: &Item, failure: Option<String>, fallout: Fallout) -> ObjectPlan {
    let (action, reason) = action(app, item);
    let mut plan = ObjectPlan {
        key: item.key.clone(),
        action,
        file: item.desired.as_ref().map(|desired| desired.file.clone()).filter(|file| !file.is_empty()),
        reason: reason.filter(|_| failure.is_none()),
        failure,
        data: fallout.data,
        takes_along: fallout.casualties.into_iter().map(loss).collect(),
        ..ObjectPlan::default()
    };
    if let Some(comparison) = item.comparison.as_ref().filter(|_| action != Verb::Skip) {
        // Marks and autoscaled replicas are kept on many objects for good, which is no reason to name one.
        let kept =
            comparison.kept.iter().filter(|kept| action != Verb::None || kept.reason == KeptReason::CannotBeUnset);
        plan.kept = kept.map(ToString::to_string).collect();
        plan.ignored = comparison.swallowed.iter().map(ToString::to_string).collect();
        if let Some(change) = comparison.change() {
            plan.changes = change.differences.iter().map(field_change).collect();
            plan.diff = plan.changes.iter().flat_map(lines::of_change).collect();
            plan.restarts = restarts(change, item.disposal.propagation);
        }
    }
    if let Some(desired) = item.desired.as_ref().filter(|_| action == Verb::Create && plan.failure.is_none()) {
        let mask = if desired.handling.confidential { redact::confidential } else { redact::object };
        let manifest = mask(desired.body.clone()).into_json();
        (plan.diff, plan.manifest) = (lines::of_manifest(&manifest), Some(manifest));
    }
    plan
}

fn action(app: &str, item: &Item) -> (Verb, Option<String>) {
    let write = if item.live.is_some() { Verb::Update } else { Verb::Create };
    let later =
        |why: &dyn std::fmt::Display| Some(format!("checked again during the sync, which may clear this: {why}"));
    match &item.action {
        Action::Nothing => (Verb::None, None),
        Action::Write(change) if change.kind == ChangeKind::Unchecked => {
            (write, Some("not checked yet: it needs what this sync creates".to_owned()))
        }
        Action::Write(_) => (write, None),
        Action::Refused(refusal) => (write, later(refusal)),
        Action::Unserved => (write, later(&"its kind is not served")),
        Action::Shared(owner) => {
            (Verb::Skip, Some(format!("it belongs to the app {owner}: remove it from one of the two")))
        }
        Action::Unknown(error) => (Verb::Unknown, Some(error.clone())),
        Action::Delete if item.is_declared() => (Verb::Recreate, None),
        Action::Delete => (Verb::Prune, None),
        // What an app tolerates and keeps is as its owner wants it.
        Action::Held(holds) if !item.is_declared() && item.disposal.tolerated && holds.contains(&Hold::Protected) => {
            (Verb::None, None)
        }
        Action::Held(_) => {
            let subject = format!("{} is ", item.key);
            (Verb::Hold, why_held(app, item, Purpose::Prune).map(|why| why.trim_start_matches(&subject).to_owned()))
        }
        Action::Vanishing => (Verb::Skip, Some("it is being deleted, and is not gone yet".to_owned())),
    }
}

fn field_change(difference: &Difference) -> FieldChange {
    FieldChange {
        path: difference.path.to_string(),
        before: difference.before.clone(),
        after: difference.after.clone(),
    }
}

fn loss(Casualty { key, data, cause, parent }: Casualty) -> Loss {
    let reason = match cause {
        Cause::Owner => format!("owned by {parent}"),
        Cause::Namespace => format!("in {parent}"),
        Cause::Definition => format!("defined by {}", parent.name),
        Cause::Volume => format!("bound to {parent}, with reclaim policy Delete"),
        Cause::SnapshotContent => format!("the content of {parent}, with deletion policy Delete"),
        Cause::Composite => format!("the composite of {parent}"),
    };
    Loss { key, data, reason }
}
