//! Joins nodes by owner references and rules. Cycles and shared children are normal.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use wharf_manifest::ObjectKey;

use super::node::{Clue, Join, Node, Seek};
use super::rule::{Rule, Side};
use super::rules::Rules;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) usize);

#[derive(Clone, Debug)]
pub struct Edge {
    pub parent: NodeId,
    pub evidence: Evidence,
}

#[derive(Clone, Debug)]
pub enum Evidence {
    OwnerReference,
    Rule(Arc<Rule>),
}

impl Evidence {
    /// For programs.
    pub fn name(&self) -> &str {
        match self {
            Self::OwnerReference => "owner-reference",
            Self::Rule(rule) => &rule.name,
        }
    }

    pub fn is_look_alike(&self) -> bool {
        matches!(self, Self::Rule(rule) if rule.look_alike)
    }
}

/// In a sentence about the child, in which "that object" is the parent.
impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OwnerReference => f.write_str("its owner reference names that object"),
            Self::Rule(rule) if rule.because.is_empty() => write!(f, "the rule {} says so", rule.name),
            Self::Rule(rule) => f.write_str(&rule.because),
        }
    }
}

#[derive(Default)]
pub struct Graph {
    /// By key.
    nodes: Vec<Arc<Node>>,
    parents: Vec<Vec<Edge>>,
    children: Vec<Vec<NodeId>>,
    /// The app that each node is from, if it is from Git.
    apps: Vec<Option<Arc<str>>>,
    pub(super) rules: Arc<Rules>,
}

impl Graph {
    /// The nodes must have been made with `rules`. `app_of` names the app that owns a node, if one does.
    pub fn new(mut nodes: Vec<Arc<Node>>, rules: Arc<Rules>, app_of: impl Fn(&Node) -> Option<Arc<str>>) -> Self {
        nodes.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let apps = nodes.iter().map(|node| app_of(node)).collect();
        let mut graph = Self { children: vec![Vec::new(); nodes.len()], parents: Vec::new(), nodes, apps, rules };
        let finder = Finder::new(&graph);
        graph.parents = graph.ids().map(|id| finder.parents_of(id)).collect();
        for (child, edges) in graph.parents.iter().enumerate() {
            edges.iter().for_each(|edge| graph.children[edge.parent.0].push(NodeId(child)));
        }
        graph
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub fn find(&self, key: &ObjectKey) -> Option<NodeId> {
        self.nodes.binary_search_by(|node| node.key.cmp(key)).ok().map(NodeId)
    }

    pub fn node(&self, id: NodeId) -> &Arc<Node> {
        &self.nodes[id.0]
    }

    pub fn parents(&self, id: NodeId) -> &[Edge] {
        &self.parents[id.0]
    }

    pub fn children(&self, id: NodeId) -> &[NodeId] {
        &self.children[id.0]
    }

    pub fn app_of(&self, id: NodeId) -> Option<&str> {
        self.apps[id.0].as_deref()
    }

    /// What people call the app that the node is.
    pub fn app_name(&self, id: NodeId) -> String {
        crate::app_name::of(&self.rules.context.home, &self.node(id).key)
    }

    pub fn holds_data(&self, id: NodeId) -> bool {
        let node = self.node(id);
        let by_rule = |rule: &Rule| rule.data && self.has_rule(id, rule);
        node.data || node.seeks.iter().any(|seek| by_rule(&self.rules.list[seek.rule]))
    }

    fn has_rule(&self, id: NodeId, rule: &Rule) -> bool {
        let by_owner = |edge: &Edge| {
            matches!(edge.evidence, Evidence::OwnerReference) && rule.names_kind(&self.node(edge.parent).key)
        };
        self.parents(id).iter().any(|edge| edge.evidence.name() == rule.name || by_owner(edge))
    }

    /// `roots` and what descends from them, nearest first. It goes below a descendant only if `enter` says so.
    pub fn below(&self, roots: impl IntoIterator<Item = NodeId>, enter: impl Fn(NodeId) -> bool) -> Vec<NodeId> {
        let mut found: Vec<NodeId> = roots.into_iter().collect();
        let (mut seen, root_count): (BTreeSet<NodeId>, usize) = (found.iter().copied().collect(), found.len());
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            if next < root_count || enter(id) {
                found.extend(self.children(id).iter().filter(|child| seen.insert(**child)));
            }
            next += 1;
        }
        found
    }

    /// The edges from `id` up to the nearest object from Git or, if there is none, up to a root.
    pub fn chain(&self, id: NodeId) -> Vec<&Edge> {
        let mut reached_by: HashMap<NodeId, (NodeId, &Edge)> = HashMap::new();
        let (mut queue, mut root, mut top) = (VecDeque::from([id]), None, id);
        while let Some(here) = queue.pop_front() {
            top = here;
            if self.app_of(here).is_some() {
                root = Some(here);
                break;
            }
            root = root.or(self.parents(here).is_empty().then_some(here));
            for edge in self.parents(here).iter().filter(|edge| edge.parent != id) {
                reached_by.entry(edge.parent).or_insert_with(|| {
                    queue.push_back(edge.parent);
                    (here, edge)
                });
            }
        }
        let steps = std::iter::successors(reached_by.get(&root.unwrap_or(top)), |(child, _)| reached_by.get(child));
        let mut chain: Vec<&Edge> = steps.map(|(_, edge)| *edge).collect();
        chain.reverse();
        chain
    }
}

struct Finder<'a> {
    graph: &'a Graph,
    by_uid: HashMap<&'a str, NodeId>,
    offers: HashMap<u64, Vec<(NodeId, &'a Join)>>,
}

impl<'a> Finder<'a> {
    fn new(graph: &'a Graph) -> Self {
        let mut offers: HashMap<u64, Vec<_>> = HashMap::new();
        for id in graph.ids() {
            graph.node(id).offers.iter().for_each(|join| offers.entry(join.digest).or_default().push((id, join)));
        }
        Self { graph, by_uid: graph.ids().map(|id| (graph.node(id).uid.as_str(), id)).collect(), offers }
    }

    fn parents_of(&self, id: NodeId) -> Vec<Edge> {
        let mut edges: Vec<Edge> = Vec::new();
        let add = |edges: &mut Vec<Edge>, parents: BTreeSet<NodeId>, evidence: Evidence| {
            let new: Vec<NodeId> =
                parents.into_iter().filter(|parent| edges.iter().all(|edge| edge.parent != *parent)).collect();
            edges.extend(new.into_iter().map(|parent| Edge { parent, evidence: evidence.clone() }));
        };
        add(&mut edges, self.owners_of(id), Evidence::OwnerReference);
        for seeks in self.graph.node(id).seeks.chunk_by(|a, b| a.rule == b.rule) {
            let rule = &self.graph.rules.list[seeks[0].rule];
            if rule.fallback && (!edges.is_empty() || self.graph.app_of(id).is_some()) {
                break;
            }
            let found = |seeks: &[Seek]| {
                seeks.iter().flat_map(|seek| self.follow(rule, seek)).filter(|parent| *parent != id).collect()
            };
            let parents = seeks
                .chunk_by(|a, b| a.parent == b.parent)
                .map(found)
                .find(|parents: &BTreeSet<NodeId>| !parents.is_empty());
            add(&mut edges, parents.unwrap_or_default(), Evidence::Rule(rule.clone()));
        }
        edges
    }

    fn owners_of(&self, id: NodeId) -> BTreeSet<NodeId> {
        let owners = self.graph.node(id).owners.iter().filter_map(|owner| self.by_uid.get(owner.uid.as_str()));
        owners.copied().filter(|owner| *owner != id).collect()
    }

    fn follow(&self, rule: &Rule, seek: &Seek) -> Vec<NodeId> {
        let parent = &rule.parents[seek.parent];
        let found: Vec<NodeId> = match &seek.clue {
            // If the kind is cluster-scoped, the namespace means nothing.
            Clue::Key(key) => self
                .graph
                .find(key)
                .or_else(|| self.graph.find(&key.group_kind().named("", &key.name)))
                .into_iter()
                .collect(),
            Clue::Join(sought) => {
                let fits = |offered: &Join| {
                    let in_child = parent.selector.as_ref().is_some_and(|selector| selector.r#in == Side::Child);
                    let (selector, labels) = if in_child { (sought, offered) } else { (offered, sought) };
                    selector.labels.iter().all(|label| labels.labels.contains(label))
                };
                self.offers
                    .get(&sought.digest)
                    .into_iter()
                    .flatten()
                    .filter(|(_, offered)| fits(offered))
                    .map(|(id, _)| *id)
                    .collect()
            }
        };
        let lift = |id: NodeId| {
            Some(self.owners_of(id))
                .filter(|owners| parent.its_owner && !owners.is_empty())
                .unwrap_or_else(|| [id].into())
        };
        found.into_iter().flat_map(lift).collect()
    }
}
