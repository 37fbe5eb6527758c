//! What came from no app.

use std::collections::BTreeSet;

use wharf_manifest::{INSTALL_MANAGER, OWN_MANAGER, Object};

use super::graph::{Graph, NodeId};
use super::node::{Clue, Seek};

pub(super) const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// The top of a family that descends from nothing in Git.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stray {
    pub id: NodeId,
    pub descendants: usize,
    /// It holds data, or a descendant does.
    pub data: bool,
    /// The app whose mark it carries.
    pub looks_like: Option<String>,
    /// For a claim or a volume whose parent is gone: what that was.
    pub left_behind_by: Option<String>,
}

impl Graph {
    /// What most needs a look comes first: what was left behind, look-alikes, data, and what has descendants.
    pub fn strays(&self) -> Vec<Stray> {
        let is_real_child = |id: NodeId| self.parents(id).iter().any(|edge| !edge.evidence.is_look_alike());
        let family = |roots: Vec<NodeId>| {
            let all = self.below(roots.iter().copied(), is_real_child);
            all.into_iter()
                .enumerate()
                .filter(move |(place, id)| *place < roots.len() || is_real_child(*id))
                .map(|(_, id)| id)
        };
        let from_git: BTreeSet<NodeId> = family(self.ids().filter(|id| self.app_of(*id).is_some()).collect()).collect();
        let mut placed = from_git.clone();
        let mut strays = Vec::new();
        // What is left after the roots hangs from a cycle, for which one member stands.
        let (roots, rest): (Vec<NodeId>, Vec<NodeId>) = self.ids().partition(|id| !is_real_child(*id));
        for start in roots.into_iter().chain(rest) {
            if placed.contains(&start) {
                continue;
            }
            let id = self.first_met_twice(start);
            let members: Vec<NodeId> = family(vec![id]).filter(|member| !from_git.contains(member)).collect();
            placed.extend(&members);
            let mark = self.parents(id).iter().find(|edge| edge.evidence.is_look_alike());
            strays.push(Stray {
                id,
                descendants: members.len() - 1,
                data: members.iter().any(|member| self.holds_data(*member)),
                looks_like: mark.map(|edge| self.app_name(edge.parent)),
                left_behind_by: self.lost_parent(id),
            });
        }
        strays.sort_by_key(|stray| {
            (stray.left_behind_by.is_none(), stray.looks_like.is_none(), !stray.data, stray.descendants == 0)
        });
        strays
    }

    /// Going up from `start`: a member of the cycle that it hangs from or, if there is none, its root.
    fn first_met_twice(&self, start: NodeId) -> NodeId {
        let (mut here, mut seen) = (start, BTreeSet::new());
        while seen.insert(here) {
            let up = self.parents(here).iter().find(|edge| !edge.evidence.is_look_alike());
            here = up.map_or(here, |edge| edge.parent);
        }
        here
    }

    /// The parent that the object names, or that a rule of its operator expects.
    fn lost_parent(&self, id: NodeId) -> Option<String> {
        let node = Some(self.node(id)).filter(|node| node.data)?;
        if let Some(owner) = node.owners.first() {
            return Some(format!("{} {}", owner.kind.kind, owner.name));
        }
        // Anybody may give a claim a name that ends in a number, so that counts only if Kubernetes did.
        let is_telling = |seek: &&Seek| {
            let rule = &self.rules.list[seek.rule];
            !rule.fallback && (rule.parents[seek.parent].selector.is_none() || node.manager == CONTROLLER_MANAGER)
        };
        let seek = node.seeks.iter().rev().find(is_telling)?;
        Some(match &seek.clue {
            Clue::Key(key) => format!("{} {}", key.kind, key.name),
            Clue::Join(_) => format!("a {}", self.rules.list[seek.rule].parents[seek.parent].kind.literal()?),
        })
    }
}

/// What Kubernetes makes for itself, and we for ourselves. A claim is never that, whoever made it.
pub(super) fn is_built_in(object: &Object, manager: &str) -> bool {
    let by_the_system = matches!(
        manager,
        "kube-apiserver"
            | CONTROLLER_MANAGER
            | "kube-scheduler"
            | "kubelet"
            | "kubeadm"
            | OWN_MANAGER
            | INSTALL_MANAGER
    ) || manager.starts_with("api-priority-and-fairness");
    match (object.group(), object.kind()) {
        ("", "PersistentVolumeClaim" | "PersistentVolume") => false,
        ("", "ServiceAccount")
            if object.name() == "default" || (manager.is_empty() && object.namespace() == "kube-system") =>
        {
            true
        }
        ("", "Node") | ("storage.k8s.io", "CSINode" | "VolumeAttachment") | ("networking.k8s.io", "IPAddress") => true,
        ("apiregistration.k8s.io", "APIService")
            if object.label("kube-aggregator.kubernetes.io/automanaged").is_some() =>
        {
            true
        }
        _ => by_the_system || object.label("kubernetes.io/bootstrapping").is_some(),
    }
}
