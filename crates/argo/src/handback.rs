//! Giving an app to Argo CD: what that would destroy, what the app would lose, and the two patches that do it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wharf_engine::compare::KeptReason;
use wharf_engine::guard::{Hold, list};
use wharf_engine::plan::{Item, Plan};
use wharf_manifest::{Object, ObjectKey};

use crate::application::Application;
use crate::control::{CONTROLLER, OwnSettings, Pauses, SKIP_RECONCILE};
use crate::doctor::{Census, holds_data, maker, prune_option, unheeded_protections};
use crate::handover::is_syncing;
use crate::options::{Options, is_protection};
use crate::takeover::{listed_as_declared, was_applied_by_argo_cd};

/// The conditions that Argo CD sets and clears itself. It would leave any other for ever.
const ARGO_CDS_CONDITIONS: [&str; 9] = [
    "ComparisonError",
    "DeletionError",
    "ExcludedResourceWarning",
    "InvalidSpecError",
    "OrphanedResourceWarning",
    "RepeatedResourceWarning",
    "SharedResourceWarning",
    "SyncError",
    "UnknownError",
];

pub struct Handback<'a> {
    pub app: &'a Application,
    /// What it is called in marks and pauses.
    pub instance: &'a str,
    pub census: &'a Census,
    /// None if the app cannot be rendered. Its status then says what Git declares.
    pub plan: Option<&'a Plan>,
    pub has_ledger: bool,
}

/// An object that Argo CD would prune and that we would not.
#[derive(Debug, PartialEq, Eq)]
pub struct Casualty {
    pub key: ObjectKey,
    pub holds_data: bool,
    pub reason: String,
}

impl Handback<'_> {
    /// Those with data first.
    pub fn casualties(&self) -> Vec<Casualty> {
        let declared: BTreeSet<ObjectKey> = match self.plan {
            Some(_) => self.declared().map(|item| item.key.clone()).collect(),
            None => listed_as_declared(self.app),
        };
        let doomed = (self.census.marked(self.instance))
            .filter(|live| !declared.contains(&live.key()) && self.census.is_prunable(live, self.app));
        let casualty = |live: &Object| {
            Some(Casualty { key: live.key(), holds_data: holds_data(live), reason: self.objection(live)? })
        };
        let mut casualties: Vec<Casualty> = doomed.filter_map(casualty).collect();
        casualties.sort_by_key(|casualty| (!casualty.holds_data, casualty.key.clone()));
        casualties
    }

    fn objection(&self, live: &Object) -> Option<String> {
        let key = live.key();
        let item = self.plan.and_then(|plan| plan.items.iter().find(|item| item.key == key));
        match item.map(Item::holds) {
            Some([]) => None,
            Some([Hold::Unconfirmed]) if prune_option(live, self.app) == Some("confirm") => None,
            Some(holds) => Some(format!("its prune is held: {}", list(holds))),
            None if !was_applied_by_argo_cd(live) => Some(format!("made by {}, and never applied", maker(live))),
            None if self.plan.is_some() => Some("it has this app's mark, but is not in its ledger".to_owned()),
            None => self.has_ledger.then(|| "Git dropped it, and its prune may be held".to_owned()),
        }
    }

    /// The features in use that Argo CD lacks, each with what will happen instead.
    pub fn losses(&self, pauses: &Pauses, own: &OwnSettings) -> Vec<String> {
        let app = self.app;
        let general = [
            (pauses.condition_for(self.instance).is_some(), "The pause: Argo CD will sync and heal the app regardless"),
            (own.confirm_data_deletion, "confirmDataDeletion: Argo CD deletes data without asking. Use Prune=confirm"),
            (is_syncing(app), "The sync that is under way: Argo CD will finish it without Wharfinger's guards"),
        ];
        let mut losses: Vec<String> =
            general.iter().filter(|(applies, _)| *applies).map(|(_, text)| (*text).to_owned()).collect();
        losses.extend(respelt("the app", app.options().respelt));
        for desired in self.declared().filter_map(|item| item.desired.as_ref()) {
            let others = Options::of_object(&desired.body).respelt.into_iter().filter(|option| !is_protection(option));
            losses.extend(respelt(&desired.key, others.chain(unheeded_protections(&desired.body)).collect()));
        }
        for item in self.declared() {
            losses.extend(item.comparison.iter().flat_map(|comparison| &comparison.kept).map(|kept| {
                let outcome = match kept.reason {
                    KeptReason::CannotBeUnset => "Argo CD's sync may fail trying to unset it. Declare it in Git",
                    KeptReason::Autoscaled => "Argo CD's sync may reset it, until the autoscaler next acts",
                    KeptReason::Mark => "it differs from Git, because Argo CD writes its mark there",
                };
                format!("The kept field {} of {}: {outcome}", kept.path, item.key)
            }));
        }
        losses.extend(self.tolerated());
        losses.extend(self.ignore_rules());
        losses.extend(self.missing_marks());
        losses
    }

    fn tolerated(&self) -> Option<String> {
        let items = self.plan?.items.iter().filter(|item| item.is_prunable() && item.disposal.tolerated);
        let keys = list(items.map(|item| &item.key));
        (!keys.is_empty()).then(|| format!("IgnoreExtraneous: Argo CD prunes {keys} even in a sync of a Synced app"))
    }

    fn ignore_rules(&self) -> Option<String> {
        if self.app.spec.sync_policy.sync_options.iter().any(|option| option == "RespectIgnoreDifferences=true") {
            return None;
        }
        let swallows = |item: &&Item| item.comparison.as_ref().is_some_and(|found| !found.swallowed.is_empty());
        let now = match list(self.declared().filter(swallows).map(|item| &item.key)) {
            none if none.is_empty() && self.app.spec.ignore_differences.is_empty() => return None,
            none if none.is_empty() => none,
            objects => format!(", and would now in {objects}"),
        };
        Some(format!(
            "Ignore rules in a sync: Argo CD overwrites ignored fields{now}. Add the option RespectIgnoreDifferences=true"
        ))
    }

    fn missing_marks(&self) -> Option<String> {
        let marked: BTreeSet<ObjectKey> = self.census.marked(self.instance).map(Object::key).collect();
        // The census keeps only what has a mark or is listed, and the status lists all that the app tracks.
        let unmarked = self.declared().map(|item| &item.key);
        let unmarked = list(
            unmarked.filter(|key| !key.is_definition() && self.census.get(key).is_some() && !marked.contains(key)),
        );
        (!unmarked.is_empty()).then(|| {
            format!("Marks left as they are: Argo CD will write its own on {unmarked}, which restarts Pods under some operators")
        })
    }

    fn declared(&self) -> impl Iterator<Item = &Item> {
        self.plan.into_iter().flat_map(|plan| &plan.items).filter(|item| item.is_declared())
    }
}

fn respelt(place: impl std::fmt::Display, options: Vec<String>) -> Option<String> {
    (!options.is_empty()).then(|| format!("Lenient spelling on {place}: Argo CD needs exactly {}", list(options)))
}

/// The first step. It stops our controller, and keeps Argo CD away until the ledger is released.
pub fn patch_to_stop(app: &Application) -> Value {
    let annotations = json!({CONTROLLER: "argocd", SKIP_RECONCILE: "true"});
    json!({"metadata": {"resourceVersion": app.object.resource_version(), "annotations": annotations}})
}

/// The last step, if it is still to be taken. The refresh has Argo CD look at once.
pub fn patch_to_finish(app: &Application) -> Option<Value> {
    let conditions = app.object.items(&["status", "conditions"]);
    let is_theirs = |condition: &&Value| ARGO_CDS_CONDITIONS.iter().any(|kind| condition["type"] == *kind);
    let theirs: Vec<&Value> = conditions.iter().filter(is_theirs).collect();
    let annotations = json!({SKIP_RECONCILE: null, Application::REFRESH: app.refresh().unwrap_or("normal")});
    let mut patch = json!({"metadata": {"resourceVersion": app.object.resource_version(), "annotations": annotations}});
    if theirs.len() < conditions.len() {
        patch["status"] = json!({"conditions": Some(theirs).filter(|theirs| !theirs.is_empty())});
    } else {
        app.object.annotation(SKIP_RECONCILE)?;
    }
    Some(patch)
}

#[cfg(test)]
mod tests {
    use wharf_engine::plan::Action;

    use super::*;
    use crate::doctor::tests::{app, by_label, marked, options};

    /// The reason against handing back, when the plan has this to say about an object that Git does not declare.
    fn objection(live: Object, action: Option<Action>) -> Option<String> {
        let (desired, record, comparison, state, disposal) = Default::default();
        let item = action.map(|action| Item {
            key: live.key(),
            wave: 0,
            desired,
            live: record,
            comparison,
            state,
            disposal,
            action,
        });
        let (plan, census) = (Plan { items: item.into_iter().collect() }, Census::new([live], &by_label()));
        let handback = Handback {
            app: &app("shop", &[], json!({})),
            instance: "shop",
            census: &census,
            plan: Some(&plan),
            has_ledger: true,
        };
        handback.casualties().pop().map(|casualty| casualty.reason)
    }

    #[test]
    fn argo_cd_may_prune_only_what_we_would() {
        let applied = || marked("ConfigMap", "old", crate::MANAGER);
        let held = |hold| Some(Action::Held(vec![hold]));
        assert_eq!(objection(applied(), Some(Action::Delete)), None);
        assert_eq!(objection(options(applied(), "Prune=false"), held(Hold::Protected)), None);
        assert_eq!(objection(options(applied(), "Prune=confirm"), held(Hold::Unconfirmed)), None);
        assert!(objection(options(applied(), "prune=false"), held(Hold::Protected)).unwrap().contains("is held"));
        assert!(objection(applied(), None).unwrap().contains("not in its ledger"));
        assert_eq!(objection(marked("Secret", "ca", "strimzi"), None).unwrap(), "made by strimzi, and never applied");
    }

    #[test]
    fn a_pause_a_setting_and_an_ignore_rule_are_lost() {
        let losses = |options: &[&str], pauses: &Pauses, own: &OwnSettings| {
            let spec = json!({"ignoreDifferences": [{"kind": "Service"}], "syncPolicy": {"syncOptions": options}});
            let app = &app("shop", &[], json!({"spec": spec}));
            let losses =
                Handback { app, instance: app.name(), census: &Census::default(), plan: None, has_ledger: true }
                    .losses(pauses, own);
            losses.iter().filter_map(|loss| Some(loss.split_once(':')?.0.to_owned())).collect::<Vec<_>>()
        };
        let paused = Pauses::read(Some(&json!({"data": {"all": "restoring"}}).into()));
        let careful = OwnSettings { confirm_data_deletion: true, ..OwnSettings::default() };
        assert_eq!(losses(&[], &paused, &careful), ["The pause", "confirmDataDeletion", "Ignore rules in a sync"]);
        assert_eq!(losses(&["RespectIgnoreDifferences=true"], &Pauses::default(), &OwnSettings::default()), [""; 0]);
    }

    #[test]
    fn the_last_patch_drops_only_our_conditions_and_is_made_once() {
        let conditions = json!([{"type": "PausedWarning"}, {"type": "SyncError"}]);
        let patch = patch_to_finish(&app("shop", &[], json!({"status": {"conditions": conditions}}))).unwrap();
        assert_eq!(patch["status"]["conditions"], json!([{"type": "SyncError"}]));
        assert_eq!(patch_to_finish(&app("shop", &[], json!({"status": patch["status"]}))), None);
    }
}
