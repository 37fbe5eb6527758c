//! Where the plan disagrees with the status that Argo CD wrote.

use std::collections::BTreeMap;

use serde_json::Value;
use wharf_argo::Application;
use wharf_engine::plan::{Action, Item, Plan};
use wharf_manifest::{OWN_MANAGER, ObjectKey};
use wharf_view::plan::words::short_revisions;
use wharf_view::plan::{AppPlan, Disagreement};

use crate::named_app::reporter;

/// `plan` must be for the app's own revision.
pub fn add(described: &mut AppPlan, app: &Application, plan: &Plan) {
    let theirs = &app.compared().label();
    if theirs.is_empty() || reporter(app).is_none_or(|manager| manager == OWN_MANAGER) {
        return;
    }
    if described.commit.as_ref() == Some(theirs) {
        described.disagreements = disagreements(app.object.items(&["status", "resources"]), plan);
    } else {
        let warning = format!(
            "Argo CD's status is for another commit, {}, and was not compared. Refresh the app",
            short_revisions(theirs)
        );
        described.warnings.push(warning);
    }
}

fn disagreements(resources: &[Value], plan: &Plan) -> Vec<Disagreement> {
    let items: BTreeMap<&ObjectKey, &Item> = plan.items.iter().map(|item| (&item.key, item)).collect();
    let judge = |resource: &Value| {
        let text = |field: &str| resource[field].as_str().unwrap_or_default();
        let key = ObjectKey::new(text("group"), text("kind"), text("namespace"), text("name"));
        let reason = verdict(resource, items.get(&key).map(|item| &item.action))?.to_owned();
        Some(Disagreement { key, reason })
    };
    resources.iter().filter(|resource| resource["hook"] != true).filter_map(judge).collect()
}

fn verdict(theirs: &Value, ours: Option<&Action>) -> Option<&'static str> {
    Some(match (theirs["requiresPruning"] == true, theirs["status"].as_str(), ours) {
        (true, _, None) => {
            "Argo CD would prune it; Wharfinger leaves it alone, as nothing shows that the app applied it"
        }
        (true, _, Some(Action::Held(_))) => "Argo CD lists it for pruning; Wharfinger holds that back",
        (_, Some("OutOfSync"), Some(Action::Nothing)) => "Argo CD says OutOfSync, but a sync would change nothing",
        (false, Some("Synced"), Some(Action::Refused(_) | Action::Unserved)) => {
            "Argo CD says Synced, but the API server would refuse it"
        }
        (false, Some("Synced"), Some(Action::Write(_) | Action::Delete | Action::Held(_))) => {
            "Argo CD says Synced, but a sync would change it"
        }
        (false, Some("Synced"), Some(Action::Shared(_))) => "Argo CD says Synced, but it belongs to another app",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_different_verdict_is_a_disagreement() {
        let (synced, drifted) = (json!({"status": "Synced"}), json!({"status": "OutOfSync"}));
        let doomed = json!({"status": "OutOfSync", "requiresPruning": true});
        assert!(verdict(&doomed, None).unwrap().contains("leaves it alone"));
        assert!(verdict(&drifted, Some(&Action::Nothing)).unwrap().contains("change nothing"));
        assert!(verdict(&synced, Some(&Action::Unserved)).unwrap().contains("refuse"));
        assert_eq!(verdict(&doomed, Some(&Action::Delete)), None);
        assert_eq!(verdict(&synced, Some(&Action::Nothing)), None);
        assert_eq!(verdict(&synced, Some(&Action::Unknown(String::new()))), None);
    }
}
