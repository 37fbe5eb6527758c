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

/// What the plan does with its objects, by UID.
#[derive(Default)]
pub struct Fates<'a> {
    pub going: BTreeSet<&'a str>,
    /// No approval may take these along.
    pub kept: BTreeSet<&'a str>,
    pub declared: BTreeSet<&'a str>,
}

/// The rule about contents.
pub fn occupied(contents: &[Content], fates: &Fates) -> Option<Hold> {
    let stakes = contents.iter().map(|content| &content.stake);
    let sheltered: Vec<Stake> = stakes.filter(|stake| fates.kept.contains(stake.uid.as_str())).cloned().collect();
    if !sheltered.is_empty() {
        return Some(Hold::Shelters(sheltered));
    }
    Some(occupants(contents, fates)).filter(|stakes| !stakes.is_empty()).map(Hold::Contains)
}

/// The contents that would not go anyway, as what is going and its descendants would. Only the topmost are named.
fn occupants(contents: &[Content], fates: &Fates) -> Vec<Stake> {
    let mut staying: BTreeMap<&str, &Content> =
        contents.iter().map(|content| (content.stake.uid.as_str(), content)).collect();
    let mut gone = BTreeSet::new();
    loop {
        let is_gone = |uid: &str| fates.going.contains(uid) || gone.contains(uid);
        // The garbage collector spares a child while any of its owners lives.
        let orphaned = |content: &Content| !content.owners.is_empty() && content.owners.iter().all(|uid| is_gone(uid));
        let goes = |uid: &&str, content: &mut &Content| {
            (content.disposable && !fates.declared.contains(uid)) || is_gone(uid) || orphaned(content)
        };
        let next: Vec<&str> = staying.extract_if(.., goes).map(|(uid, _)| uid).collect();
        if next.is_empty() {
            break;
        }
        gone.extend(next);
    }
    let mut stakes = topmost(&staying);
    stakes.sort_by_key(|stake| (stake.key.kind != "PersistentVolumeClaim", stake.key.clone()));
    stakes
}

/// Objects that own each other hang under no top, so they are all named: an approval must not cover them unseen.
fn topmost(staying: &BTreeMap<&str, &Content>) -> Vec<Stake> {
    let (tops, mut rest): (BTreeMap<&str, &Content>, BTreeMap<&str, &Content>) =
        staying.iter().partition(|(_, content)| !content.owners.iter().any(|uid| staying.contains_key(uid.as_str())));
    let mut level = tops.clone();
    while !level.is_empty() {
        let is_child = |content: &Content| content.owners.iter().any(|uid| level.contains_key(uid.as_str()));
        level = rest.extract_if(.., |_, content| is_child(content)).collect();
    }
    tops.values().chain(rest.values()).map(|content| content.stake.clone()).collect()
}
