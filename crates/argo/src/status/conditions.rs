//! The conditions that follow from a plan: why an app is OutOfSync when no sync would cure it.

use jiff::Timestamp;
use serde_json::json;
use wharf_engine::fights::{Fight, Fights};
use wharf_engine::guard::{Hold, Purpose, list};

use wharf_engine::plan::{Action, Item, Plan};
use wharf_manifest::{ObjectKey, Path, Step, pointer_step};

use crate::condition::{Condition, Kind};

pub fn about_plan(app: &str, plan: &Plan, purpose: Purpose) -> Vec<Condition> {
    let each = |kind: Kind, message: &dyn Fn(&Item) -> Option<String>| kind.each(plan.items.iter().filter_map(message));
    let unknown = each(Kind::ComparisonError, &|item| match &item.action {
        Action::Unknown(error) => Some(format!("{} cannot be compared: {error}", item.key)),
        _ => None,
    });
    let refused = each(Kind::ChangeRefusedWarning, &|item| match (&item.action, &item.desired) {
        (Action::Refused(refusal), Some(desired)) => {
            Some(format!("{}: {} would be refused: {refusal}", desired.file, item.key))
        }
        _ => None,
    });
    let shared = each(Kind::SharedResourceWarning, &|item| match &item.action {
        Action::Shared(owner) => {
            Some(format!("{} belongs to the app {owner}, and is left alone. Remove it from one of the two", item.key))
        }
        _ => None,
    });
    let held = each(Kind::DeletionHeldWarning, &|item| {
        why_held(app, item, purpose).filter(|_| !is_settled(item) && !item.is_rival())
    });
    let rivals = each(Kind::RivalHeldWarning, &|item| why_held(app, item, purpose).filter(|_| item.is_rival()));
    let kept = each(Kind::FieldsKeptInfo, &|item| {
        let kept = &item.comparison.as_ref()?.kept;
        (!kept.is_empty()).then(|| format!("{}: {}", item.key, list(kept)))
    });
    [unknown, refused, shared, held, rivals, kept].into_iter().flatten().collect()
}

/// What an app tolerates and keeps is as its owner wants it.
fn is_settled(item: &Item) -> bool {
    item.disposal.tolerated && item.holds().contains(&Hold::Protected)
}

/// If an object is to be kept, what else speaks against deleting it does not matter.
fn decisive(holds: &[Hold]) -> impl Iterator<Item = &Hold> {
    holds.iter().filter(|hold| hold.is_for_keeps() || !holds.iter().any(Hold::is_for_keeps))
}

/// The name of each reason that the conditions give, once for each object.
pub fn reasons_held(plan: &Plan) -> impl Iterator<Item = &'static str> {
    plan.items
        .iter()
        .filter(|item| !is_settled(item) && !item.is_rival())
        .flat_map(|item| decisive(item.holds()))
        .map(Hold::reason)
}

/// The object, the reasons, and the cure.
pub fn why_held(app: &str, item: &Item, purpose: Purpose) -> Option<String> {
    let holds = Some(item.holds()).filter(|holds| !holds.is_empty())?;
    if item.is_rival() {
        return Some(format!("{} is not started: {}. {}", item.key, Hold::Rival, crate::workload::CURE));
    }
    let (verb, option) = match purpose {
        _ if item.is_declared() => ("recreated", "Prune"),
        Purpose::AppDeletion => ("deleted", "Delete"),
        _ => ("pruned", "Prune"),
    };
    let decisive: Vec<&Hold> = decisive(holds).collect();
    let cure = if decisive.iter().all(|hold| hold.yields_to_approval()) {
        approval_advice(app)
    } else if holds.contains(&Hold::Protected) {
        format!(" ({option}=false). Remove that option, or delete the object by hand")
    } else if holds.contains(&Hold::Vital) {
        format!(". Declare it again, mark it {option}=false, or delete it by hand")
    } else {
        String::new()
    };
    let reasons: Vec<String> = decisive.iter().map(ToString::to_string).collect();
    Some(format!("{} is not {verb}: {}{cure}", item.key, reasons.join("; ")))
}

/// How the reason for a hold ends if an approval would release it. `wharf approve` goes by this.
pub fn approval_advice(app: &str) -> String {
    format!(". To go ahead, run `wharf approve {app}`")
}

pub fn about_fights(plan: &Plan, fights: &Fights, now: Timestamp) -> Vec<Condition> {
    // A new declaration or ignore rule may have ended the fight.
    let is_on = |key: &ObjectKey, fight: &Fight| {
        let desired = plan.items.iter().find(|item| item.key == *key).and_then(|item| item.desired.as_ref());
        desired.is_some_and(|desired| Some(desired.digest) == fight.desired)
    };
    let messages = fights.ongoing(now).filter(|(key, fight)| is_on(key, fight)).map(|(key, fight)| {
        let who = if fight.rivals.is_empty() {
            "Another writer".to_owned()
        } else {
            format!("The field manager {}", list(&fight.rivals))
        };
        if fight.fields.is_empty() {
            return format!("{key} keeps being deleted or refused, so it is healed less and less often");
        }
        let mut rule = json!({"group": key.group, "kind": key.kind, "name": key.name});
        match fight.fields.iter().take(10).map(pointer).collect::<Option<Vec<_>>>() {
            Some(pointers) => rule["jsonPointers"] = pointers.into(),
            None => rule["jqPathExpressions"] = fight.fields.iter().take(10).map(Path::to_jq).collect(),
        }
        format!(
            "{who} keeps changing {} of {key}, so it is healed less and less often. To leave that to it, add this to \
             spec.ignoreDifferences: {rule}",
            list(&fight.fields)
        )
    });
    Kind::FightWarning.each(messages)
}

/// None if the path leads through a keyed list, where an index would not hold.
fn pointer(path: &Path) -> Option<String> {
    let segment = |step: &Step| match step {
        Step::Field(name) => Some(pointer_step(name)),
        Step::Index(index) => Some(format!("/{index}")),
        Step::Key(_) | Step::Value(_) => None,
    };
    path.0.iter().map(segment).collect()
}
