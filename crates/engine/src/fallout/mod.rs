//! What a sync sets off beyond its own writes: objects that go along with a deleted one, and Pods that restart.
//!
//! This is a forecast for people. No guard relies on it.

mod node;
mod restart;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use wharf_manifest::{GroupKind, Object, ObjectKey};

pub use self::node::is_listed_whole;
use self::node::{Node, body_matters};
pub use self::restart::restarts;
use crate::guard::Propagation;

/// A prune, or the first half of a recreation.
#[derive(Clone, Debug)]
pub struct Deletion {
    pub key: ObjectKey,
    pub uid: String,
    pub propagation: Propagation,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fallout {
    /// The deleted object itself holds data.
    pub data: bool,
    /// Those with data first.
    pub casualties: Vec<Casualty>,
}

/// An object that Kubernetes or an operator deletes because another one went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Casualty {
    pub key: ObjectKey,
    pub data: bool,
    pub cause: Cause,
    /// The object that takes it along.
    pub parent: ObjectKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Owner,
    Namespace,
    Definition,
    /// A volume with the reclaim policy `Delete`.
    Volume,
    /// A snapshot's content with the deletion policy `Delete`.
    SnapshotContent,
    /// The composite of a Crossplane claim.
    Composite,
}

/// A cluster's objects, each reduced to what ties it to others.
#[derive(Default)]
pub struct Census {
    /// By UID.
    nodes: BTreeMap<String, Node>,
    /// UIDs, by what their objects hang on.
    dependents: BTreeMap<Tie, BTreeSet<String>>,
    /// By the name of the definition.
    defined: BTreeMap<String, GroupKind>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    Owner(String),
    Namespace(String),
    Kind(GroupKind),
    /// The UID of a claim or a snapshot.
    Binding(String),
    /// The namespace and name of a Crossplane claim.
    Claim(String, String),
}

impl Census {
    pub fn add_metadata(&mut self, object: &Object) {
        self.add(object.uid(), Node::of_metadata(object));
    }

    pub fn add_whole(&mut self, object: &Object) {
        self.add(object.uid(), Node::of_whole(object));
    }

    /// A definition's metadata does not say which kind it defines.
    pub fn add_definition(&mut self, name: String, kind: GroupKind) {
        self.defined.insert(name, kind);
    }

    fn add(&mut self, uid: &str, node: Node) {
        for tie in node.ties() {
            self.dependents.entry(tie).or_default().insert(uid.to_owned());
        }
        self.nodes.insert(uid.to_owned(), node);
    }

    /// The kinds and namespaces of doomed objects whose metadata does not tell enough. Adding them whole can doom more.
    pub fn unread(&self, deletions: &[Deletion]) -> BTreeSet<(GroupKind, String)> {
        let (_, gone) = self.trace(deletions);
        let doomed = gone.into_iter().filter_map(|uid| self.nodes.get(uid));
        let unread = doomed.filter(|node| !node.whole && body_matters(&node.key));
        unread.map(|node| (node.key.group_kind(), node.key.namespace.clone())).collect()
    }

    /// What goes with each of the deletions, if all are made. An object is named once, and never if it is among them.
    pub fn fallout(&self, deletions: &[Deletion]) -> BTreeMap<ObjectKey, Fallout> {
        self.trace(deletions).0
    }

    fn trace<'a>(&'a self, deletions: &'a [Deletion]) -> (BTreeMap<ObjectKey, Fallout>, BTreeSet<&'a str>) {
        let mut gone: BTreeSet<&str> = deletions.iter().map(|deletion| deletion.uid.as_str()).collect();
        let mut all = BTreeMap::new();
        for deletion in deletions {
            let mut casualties = Vec::new();
            let mut queue = VecDeque::from([(deletion.uid.as_str(), &deletion.key)]);
            while let Some((uid, parent)) = queue.pop_front() {
                let orphans = uid == deletion.uid && deletion.propagation == Propagation::Orphan;
                for (cause, child, node) in self.children(uid, parent) {
                    let is_spared = cause == Cause::Owner && (orphans || self.has_living_owner(node, &gone));
                    if !is_spared && gone.insert(child) {
                        queue.push_back((child, &node.key));
                        if node.data || !node.disposable {
                            let (key, parent) = (node.key.clone(), parent.clone());
                            casualties.push(Casualty { key, data: node.data, cause, parent });
                        }
                    }
                }
            }
            casualties.sort_by(|a, b| (!a.data, &a.key).cmp(&(!b.data, &b.key)));
            let data = self.nodes.get(&deletion.uid).is_some_and(|node| node.data);
            all.insert(deletion.key.clone(), Fallout { data, casualties });
        }
        (all, gone)
    }

    fn children(&self, uid: &str, key: &ObjectKey) -> Vec<(Cause, &str, &Node)> {
        let bound = if key.is("", "PersistentVolumeClaim") { Cause::Volume } else { Cause::SnapshotContent };
        let mut ties = vec![(Cause::Owner, Tie::Owner(uid.to_owned())), (bound, Tie::Binding(uid.to_owned()))];
        ties.push((Cause::Composite, Tie::Claim(key.namespace.clone(), key.name.clone())));
        ties.extend(key.is_namespace().then(|| (Cause::Namespace, Tie::Namespace(key.name.clone()))));
        let defined = self.defined.get(&key.name).filter(|_| key.is_definition());
        ties.extend(defined.map(|kind| (Cause::Definition, Tie::Kind(kind.clone()))));

        let composite = self.nodes.get(uid).and_then(|node| node.composite.as_ref());
        let holds = |cause: Cause, child: &ObjectKey| match cause {
            // Kubernetes ignores a namespaced owner of a cluster-scoped object.
            Cause::Owner => key.namespace.is_empty() || !child.namespace.is_empty(),
            // The claim's labels are on everything that the composite makes, too.
            Cause::Composite => composite == Some(child),
            _ => true,
        };
        let tied = ties.iter().flat_map(|(cause, tie)| {
            let uids = self.dependents.get(tie).into_iter().flatten();
            uids.filter_map(|uid| Some((*cause, uid.as_str(), self.nodes.get(uid)?)))
        });
        tied.filter(|(cause, _, node)| holds(*cause, &node.key)).collect()
    }

    /// An owner that was not listed is taken to be gone: a warning too many is the lesser harm.
    fn has_living_owner(&self, node: &Node, gone: &BTreeSet<&str>) -> bool {
        node.owners.iter().any(|uid| self.nodes.contains_key(uid) && !gone.contains(uid.as_str()))
    }
}

#[cfg(test)]
mod tests;
