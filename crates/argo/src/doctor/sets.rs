//! The ApplicationSets that this release would not run, or would run differently.

use serde_json::Value;
use wharf_manifest::Object;

use super::unsupported::REVIEW;
use super::{Check, Finding, Setup};

const LEAVE: &str = "Change that, or leave the sets to Argo CD's ApplicationSet controller: while that one runs, \
    Wharfinger runs no set, and still runs the apps that they generate";
const STOP: &str = "Scale it to 0 when Wharfinger is to run the sets. Their apps stay as they are";
const OTHER_FORGES: [&str; 6] =
    ["gitea", "bitbucket", "bitbucketServer", "azuredevops", "azureDevOps", "awsCodeCommit"];

/// A set, with what the code that runs sets has to say of it.
#[derive(Debug)]
pub struct SetReview {
    pub object: Object,
    pub refusal: Option<String>,
    pub notes: Vec<String>,
}

pub(super) fn findings(setup: &Setup) -> Vec<Finding> {
    let mut findings = Vec::new();
    for SetReview { object, refusal, notes } in &setup.application_sets {
        // A refusal names only the first of these.
        let mut refusals = unsupported_generators(object);
        refusals.extend(refusal.clone().filter(|_| refusals.is_empty()));
        findings.extend(refusals.iter().map(|reason| Check::Unsupported.finds(object.key(), reason, LEAVE)));
        findings.extend(notes.iter().map(|note| Check::WorksDifferently.finds(object.key(), note, REVIEW)));
    }
    let waiting = "while Argo CD's ApplicationSet controller runs, Wharfinger runs no set";
    findings.extend(setup.set_controllers.iter().map(|key| Check::WorksDifferently.finds(key.clone(), waiting, STOP)));
    findings
}

/// The kind and the body of each, those within a matrix or a merge included.
pub fn generators(set: &Object) -> Vec<(&str, &Value)> {
    let (mut found, mut lists) = (Vec::new(), vec![set.at(&["spec", "generators"])]);
    while let Some(list) = lists.pop() {
        let kinds = list.as_array().into_iter().flatten().filter_map(Value::as_object).flatten();
        for (kind, body) in kinds.filter(|(_, body)| !body.is_null()) {
            lists.push(&body["generators"]);
            found.push((kind.as_str(), body));
        }
    }
    found
}

/// A sentence for each kind of generator, and each forge, that the set has and we lack.
pub fn unsupported_generators(set: &Object) -> Vec<String> {
    let mut reasons = Vec::new();
    for (kind, body) in generators(set) {
        match kind {
            "plugin" | "clusterDecisionResource" => reasons.push(format!("the {kind} generator is not supported")),
            "pullRequest" | "scmProvider" => {
                let others = OTHER_FORGES.iter().filter(|forge| !body[forge].is_null());
                reasons.extend(others.map(|it| format!("{kind}.{it} is not supported; only github and gitlab are")));
            }
            _ => {}
        }
    }
    reasons.sort();
    reasons.dedup();
    reasons
}
