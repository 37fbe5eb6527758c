//! What deleting a Namespace or a definition would take along.

use std::collections::{BTreeMap, BTreeSet};

use wharf_manifest::Object;

use super::{Hold, Stake};

/// One object in a Namespace, or of a definition's kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    pub stake: Stake,
    /// The UIDs of its owners.
    pub owners: Vec<String>,
    /// Kubernetes made it unasked, or somebody has asked to delete it already.
    pub disposable: bool,
}

impl Content {
    /// `object` needs no more than its metadata.
    pub fn of(object: &Object) -> Self {
        let unasked = match (object.group(), object.kind()) {
            ("" | "events.k8s.io", "Event") | ("", "Endpoints") => true,
            ("", "ServiceAccount") => object.name() == "default",
            ("", "ConfigMap") => object.name() == "kube-root-ca.crt",
            _ => false,
        };
        let owners = object.owners().into_iter().map(|owner| owner.uid).collect();
        Self { stake: Stake::of(object), owners, disposable: unasked || object.is_terminating() }
    }
}

/// The rule about contents. `going` and `kept` are the UIDs that the plan deletes, and that it must leave alive.
pub fn occupied(contents: &[Content], going: &BTreeSet<&str>, kept: &BTreeSet<&str>) -> Option<Hold> {
    let stakes = contents.iter().map(|content| &content.stake);
    let sheltered: Vec<Stake> = stakes.filter(|stake| kept.contains(stake.uid.as_str())).cloned().collect();
    if !sheltered.is_empty() {
        return Some(Hold::Shelters(sheltered));
    }
    Some(occupants(contents, going)).filter(|stakes| !stakes.is_empty()).map(Hold::Contains)
}

/// The contents that would not go anyway, with the objects in `going` and their descendants. Only the topmost are named.
fn occupants(contents: &[Content], going: &BTreeSet<&str>) -> Vec<Stake> {
    let mut staying: BTreeMap<&str, &Content> =
        contents.iter().map(|content| (content.stake.uid.as_str(), content)).collect();
    let mut gone = going.clone();
    loop {
        // The garbage collector spares a child while any of its owners lives.
        let orphaned = |content: &Content| {
            !content.owners.is_empty() && content.owners.iter().all(|uid| gone.contains(uid.as_str()))
        };
        let goes = |uid: &&str, content: &mut &Content| content.disposable || gone.contains(uid) || orphaned(content);
        let next: Vec<&str> = staying.extract_if(.., goes).map(|(uid, _)| uid).collect();
        if next.is_empty() {
            break;
        }
        gone.extend(next);
    }
    let is_top = |content: &Content| !content.owners.iter().any(|uid| staying.contains_key(uid.as_str()));
    // Objects that own each other have no top.
    let any_top = staying.values().any(|content| is_top(content));
    let mut stakes: Vec<Stake> =
        staying.values().filter(|content| !any_top || is_top(content)).map(|content| content.stake.clone()).collect();
    stakes.sort_by_key(|stake| (stake.key.kind != "PersistentVolumeClaim", stake.key.clone()));
    stakes
}
