//! The cluster at one moment: the graph of its objects, and which of them are from which app.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use wharf_argo::takeover::{listed_as_declared, listed_for_pruning, was_applied_by_argo_cd};
use wharf_argo::{Application, GROUP};
use wharf_cluster::{Ledgers, Ruling};
use wharf_controller::flux::{as_app, renders_secret_values};
use wharf_engine::app_name::{self, qualified};
use wharf_engine::health::{Health, Status};
use wharf_engine::ledger::format::Chunk;
use wharf_engine::ledger::journal::Journal;
use wharf_engine::lineage::{Evidence, Graph, Node, NodeId, Rules, Stray};
use wharf_flux::Kind;
use wharf_flux::marks::{app_named_by, was_applied_for};
use wharf_manifest::{GroupKind, Object, ObjectKey};

use crate::FluxApp;
use crate::site::{Residence, Resident};

/// Why an object counts as from Git.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ownership {
    /// For an app outside the controller's namespace, `namespace/name`.
    pub app: Arc<str>,
    /// If not, the app's status lists it: it has yet to be adopted, or Argo CD or Flux runs the app.
    pub in_ledger: bool,
    pub adopted: bool,
    /// Empty if it is not known.
    pub file: String,
    /// Secret values were rendered into it.
    pub confidential: bool,
}

/// One object's node and, if it is a ledger or an app, what it claims.
#[derive(Clone, PartialEq)]
pub(crate) struct Sighting {
    node: Arc<Node>,
    claims: Option<Arc<Claims>>,
    applied: bool,
    /// The apps of Flux's that its labels name, if Flux's field manager wrote it too.
    applied_for: Vec<String>,
    is_guest: bool,
}

/// Where an object was seen. Only the ledgers and apps in the controller's cluster say what is from Git.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Whence {
    Home,
    Remote,
    /// In the controller's cluster, for the map of another.
    Guest,
}

#[derive(PartialEq)]
enum Claims {
    ByUid(Vec<(String, Ownership)>),
    /// What is listed for pruning was from Git only if it was also applied: anything with the app's mark is listed.
    ByKey {
        declared: BTreeSet<ObjectKey>,
        for_pruning: BTreeSet<ObjectKey>,
        ownership: Ownership,
        app: Resident,
    },
}

impl Sighting {
    pub fn of(object: &Object, ruling: Ruling, rules: &Rules, home: &str, whence: Whence) -> Self {
        let claims = if whence == Whence::Remote {
            None
        } else if object.group_kind() == Ledgers::resource().kind && object.namespace() == home {
            Chunk::deserialize(object.at(&["spec"])).ok().map(|chunk| {
                let app: Arc<str> = qualified(home, &chunk.app.namespace, &chunk.app.name).into();
                let ownership = |adopted, file, confidential| Ownership {
                    app: app.clone(),
                    in_ledger: true,
                    adopted,
                    file,
                    confidential,
                };
                let owned = chunk
                    .entries
                    .into_iter()
                    .filter_map(|row| Some((row.uid?, ownership(row.adopted, row.file, row.confidential))));
                let hooks = chunk.hooks.iter().flat_map(Journal::objects);
                let hooks = hooks.filter_map(|hook| {
                    Some((hook.uid.clone()?, ownership(hook.adopted, String::new(), hook.confidential)))
                });
                Claims::ByUid(owned.chain(hooks).collect())
            })
        } else if object.is(GROUP, "Application") || FluxApp::of_object(object).is_some() {
            let flux = FluxApp::of_object(object);
            let app = if flux.is_some() { as_app(object.clone()) } else { Application::new(object.clone()) };
            let name = qualified(home, object.namespace(), app.name());
            Some(Claims::ByKey {
                declared: listed_as_declared(&app),
                for_pruning: listed_for_pruning(&app),
                ownership: Ownership {
                    app: name.into(),
                    in_ledger: false,
                    adopted: false,
                    file: String::new(),
                    confidential: flux.is_some() && renders_secret_values(object),
                },
                app: Resident::of(&app),
            })
        } else {
            None
        };
        let marked = Kind::APPS.into_iter().filter_map(|kind| app_named_by(object, kind));
        let applied_for = marked.filter(|app| was_applied_for(object, app)).map(|app| app_name::of(home, &app));
        let mut node = Node::of(object, rules);
        ruling.overrule(&mut node.health);
        Self {
            node: Arc::new(node),
            claims: claims.map(Arc::new),
            applied: was_applied_by_argo_cd(object),
            applied_for: applied_for.collect(),
            is_guest: whence == Whence::Guest,
        }
    }
}

pub struct Map {
    pub graph: Graph,
    /// Rules that are skipped, and kinds that are not shown.
    pub problems: Vec<String>,
    owners: HashMap<ObjectKey, Ownership>,
    /// Flux's apps whose own spec holds secret values. Nothing tells into which of their objects those went.
    confidants: BTreeSet<String>,
    unseen: BTreeSet<GroupKind>,
    /// The apps that deploy here from the controller's cluster. They are in the graph for look-alikes to hang from.
    guests: BTreeSet<ObjectKey>,
    residence: Residence,
}

/// An app's objects, and all that descends from them.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// Those from Git first, then the others, nearest first.
    pub nodes: Vec<TreeNode>,
}

#[derive(Clone, Debug)]
pub struct TreeNode {
    pub key: ObjectKey,
    pub version: String,
    /// None for an object that Git declares and the cluster lacks.
    pub live: Option<Arc<Node>>,
    pub standing: Standing,
    pub health: Option<Health>,
    pub data: bool,
    /// By their place in the tree's list. Cycles and shared children are normal.
    pub parents: Vec<(usize, Evidence)>,
    /// For an object that is not from Git and hangs right under the app.
    pub under_app: Option<Evidence>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Only these have a sync status: Synced, OutOfSync or Unknown.
    FromGit {
        sync: String,
        requires_pruning: bool,
    },
    Descendant,
    /// It carries the app's mark, and nothing else ties it to the app.
    LookAlike,
    /// A descendant that the named app owns. What is below it is in that app's tree.
    OtherApp(Arc<str>),
}

impl Map {
    pub(crate) fn new(
        mut sightings: Vec<Sighting>,
        rules: Arc<Rules>,
        dark: Vec<String>,
        unseen: BTreeSet<GroupKind>,
        residence: &Residence,
    ) -> Self {
        sightings.sort_unstable_by(|a, b| (&a.node.key, a.is_guest).cmp(&(&b.node.key, b.is_guest)));
        let (mut by_uid, mut by_key, mut dropped) = (HashMap::new(), HashMap::new(), HashMap::new());
        let mut inventories = HashMap::new();
        for claims in sightings.iter().rev().filter_map(|sighting| sighting.claims.as_deref()) {
            match claims {
                Claims::ByUid(entries) => by_uid.extend(entries.iter().map(|(uid, ownership)| (uid, ownership))),
                Claims::ByKey { app, .. } if !residence.hosts(app) => {}
                Claims::ByKey { declared, ownership, app: Resident::Flux { .. }, .. } => {
                    inventories.insert(&*ownership.app, (declared, ownership));
                }
                Claims::ByKey { declared, for_pruning, ownership, .. } => {
                    by_key.extend(declared.iter().map(|key| (key, ownership)));
                    dropped.extend(for_pruning.iter().map(|key| (key, ownership)));
                }
            }
        }
        let owner = |Sighting { node, applied, applied_for, .. }: &Sighting| {
            let listed = by_key.get(&node.key).or(dropped.get(&node.key).filter(|_| *applied));
            // A tenant may write its app's status, and no project limits what that names. So the object must agree.
            let mut agreed = applied_for.iter().filter_map(|app| inventories.get(app.as_str()));
            let listed = listed.or_else(|| agreed.find(|(keys, _)| keys.contains(&node.key)).map(|(_, it)| it));
            Some((node.key.clone(), (*by_uid.get(&node.uid).or(listed)?).clone()))
        };
        let owners: HashMap<ObjectKey, Ownership> =
            sightings.iter().filter(|it| !it.is_guest).filter_map(owner).collect();
        let is_resident = |claims: &Claims| matches!(claims, Claims::ByKey { app, .. } if residence.hosts(app));
        sightings.retain(|it| !it.is_guest || it.claims.as_deref().is_some_and(is_resident));
        // The cluster may have an Application of its own by the same name.
        sightings.dedup_by(|later, earlier| later.node.key == earlier.node.key);
        let guests = sightings.iter().filter(|it| it.is_guest).map(|it| it.node.key.clone()).collect();
        let problems = rules.problems.iter().cloned().chain(dark).collect();
        let nodes = sightings.into_iter().map(|sighting| sighting.node).collect();
        let graph = Graph::new(nodes, rules, |node| owners.get(&node.key).map(|ownership| ownership.app.clone()));
        let confidants = confidants(&graph, &owners);
        Self { graph, problems, owners, confidants, unseen, guests, residence: residence.clone() }
    }

    /// Whether the node stands for an Application that is in the controller's cluster, and not in this one.
    pub fn is_guest(&self, id: NodeId) -> bool {
        self.guests.contains(&self.graph.node(id).key)
    }

    /// An object of this cluster.
    pub fn find(&self, key: &ObjectKey) -> Option<NodeId> {
        self.graph.find(key).filter(|id| !self.is_guest(*id))
    }

    /// If the node is one of the controller's apps, its name.
    pub fn application(&self, id: NodeId) -> Option<String> {
        let key = &self.graph.node(id).key;
        let is_ours = match Kind::of(key) {
            Some(kind) => Kind::APPS.contains(&kind) && self.residence.is_home(),
            None => key.is(GROUP, "Application") && (self.is_guest(id) || self.residence.runs_apps_in(&key.namespace)),
        };
        is_ours.then(|| self.graph.app_name(id))
    }

    /// The same, unless an Application has a Kustomization or a HelmRelease as one of its objects like any other.
    pub(crate) fn application_apart(&self, id: NodeId) -> Option<String> {
        let is_argo_cds = self.graph.app_of(id).is_some_and(|owner| !owner.contains(':'));
        self.application(id).filter(|name| !(is_argo_cds && name.contains(':')))
    }

    /// The app that the object is from or else, along each line of its parents, the nearest app that one is from.
    pub fn origins(&self, id: NodeId) -> BTreeSet<String> {
        let (mut origins, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::from([id]), vec![id]);
        while let Some(here) = pending.pop() {
            if let Some(app) = self.graph.app_of(here) {
                origins.insert(app.to_owned());
                continue;
            }
            for edge in self.graph.parents(here).iter().filter(|edge| seen.insert(edge.parent)) {
                if edge.evidence.is_look_alike() || self.application(edge.parent).is_some() {
                    origins.insert(self.graph.app_name(edge.parent));
                } else {
                    pending.push(edge.parent);
                }
            }
        }
        origins
    }

    pub fn strays(&self) -> Vec<Stray> {
        self.graph.strays().into_iter().filter(|stray| !self.is_guest(stray.id)).collect()
    }

    pub fn ownership(&self, id: NodeId) -> Option<&Ownership> {
        self.owners.get(&self.graph.node(id).key)
    }

    /// Whether it may hold secret values: its own, or those that were copied to it, as to a Pod from its Deployment.
    pub fn is_confidential(&self, key: &ObjectKey) -> bool {
        let line = self
            .find(key)
            .into_iter()
            .flat_map(|id| self.graph.chain(id).into_iter().map(|edge| edge.parent).chain([id]));
        line.filter_map(|id| self.ownership(id)).any(|it| it.confidential || self.confidants.contains(&*it.app))
    }

    /// False for a kind that is not watched or cannot be listed: its objects are absent from the graph, there or not.
    pub fn shows(&self, kind: &GroupKind) -> bool {
        !self.unseen.contains(kind)
    }

    /// For an app that deploys to this cluster. Of what it may not read, the tree has only what its status says.
    pub(crate) fn tree(&self, app: &Application, name: &str, may_read: &dyn Fn(&ObjectKey) -> bool) -> Tree {
        let graph = &self.graph;
        let mut builder = Builder { graph, may_read, nodes: Vec::new(), places: HashMap::new() };
        let listed = listed_resources(app);
        for (key, resource) in &listed {
            // Argo CD lists what it would prune, which may be anything with the app's mark.
            let is_foreign = |id| FluxApp::of(app).is_some() && graph.app_of(id) != Some(name);
            let is_readable = may_read(key) && !self.find(key).is_some_and(is_foreign);
            let live = self.find(key).filter(|_| is_readable);
            if resource["requiresPruning"] != true || graph.find(key).is_some_and(|id| graph.app_of(id) == Some(name)) {
                builder.add_from_git(key, live, resource, is_readable && self.shows(&key.group_kind()));
            }
        }
        // A long status lists only what needs attention.
        let is_compared = matches!(app.object.text(&["status", "sync", "status"]), "Synced" | "OutOfSync");
        let unlisted = json!({"status": if is_compared { "Synced" } else { "Unknown" }});
        let is_unlisted = |key: &ObjectKey| !listed.contains_key(key) && may_read(key);
        for id in graph.ids().filter(|id| graph.app_of(*id) == Some(name) && is_unlisted(&graph.node(*id).key)) {
            builder.add_from_git(&graph.node(id).key, Some(id), &unlisted, true);
        }
        if let Some(own) = graph.find(&app.key()) {
            builder.add_children_of(own, None);
        }
        let mut next = 0;
        while let Some(node) = builder.nodes.get(next) {
            let below = graph
                .find(&node.key)
                .filter(|_| node.live.is_some() && !matches!(node.standing, Standing::OtherApp(_)));
            below.into_iter().for_each(|id| builder.add_children_of(id, Some(next)));
            next += 1;
        }
        Tree { nodes: builder.nodes }
    }
}

fn confidants(graph: &Graph, owners: &HashMap<ObjectKey, Ownership>) -> BTreeSet<String> {
    let (mut children, mut pending) = (HashMap::<&str, Vec<String>>::new(), Vec::new());
    for id in graph.ids().filter(|id| Kind::of(&graph.node(*id).key).is_some_and(|it| Kind::APPS.contains(&it))) {
        match owners.get(&graph.node(id).key) {
            Some(owner) if owner.confidential => pending.push(graph.app_name(id)),
            Some(owner) => children.entry(&owner.app).or_default().push(graph.app_name(id)),
            None => {}
        }
    }
    let mut found = BTreeSet::new();
    while let Some(app) = pending.pop() {
        pending.extend(children.remove(app.as_str()).unwrap_or_default());
        found.insert(app);
    }
    found
}

fn listed_resources(app: &Application) -> BTreeMap<ObjectKey, &Value> {
    let resources = app.object.items(&["status", "resources"]).iter().filter(|resource| resource["hook"] != true);
    resources.map(|resource| (wharf_argo::takeover::key_of(resource), resource)).collect()
}

struct Builder<'a> {
    graph: &'a Graph,
    may_read: &'a dyn Fn(&ObjectKey) -> bool,
    nodes: Vec<TreeNode>,
    places: HashMap<NodeId, usize>,
}

impl Builder<'_> {
    fn add_from_git(&mut self, key: &ObjectKey, live: Option<NodeId>, resource: &Value, is_in_sight: bool) {
        let sync = resource["status"].as_str().unwrap_or("Unknown").to_owned();
        let standing = Standing::FromGit { sync, requires_pruning: resource["requiresPruning"] == true };
        if let Some(id) = live {
            self.add(id, standing);
            return;
        }
        // An object of a kind that is not watched is absent from the graph, and is there all the same.
        let is_missing = is_in_sight || resource["health"]["status"] == "Missing";
        let health = is_missing.then(|| Health { status: Status::Missing, message: String::new() });
        let version = resource["version"].as_str().unwrap_or_default().to_owned();
        self.nodes.push(TreeNode {
            key: key.clone(),
            version,
            live: None,
            standing,
            health,
            data: false,
            parents: Vec::new(),
            under_app: None,
        });
    }

    fn add(&mut self, id: NodeId, standing: Standing) -> usize {
        *self.places.entry(id).or_insert_with(|| {
            let node = self.graph.node(id);
            self.nodes.push(TreeNode {
                key: node.key.clone(),
                version: node.version.clone(),
                live: Some(node.clone()),
                standing,
                health: node.health.clone(),
                data: self.graph.holds_data(id),
                parents: Vec::new(),
                under_app: None,
            });
            self.nodes.len() - 1
        })
    }

    /// `place` is None for the app itself. What only looks like a child app's is in that app's tree.
    fn add_children_of(&mut self, parent: NodeId, place: Option<usize>) {
        let (graph, may_read) = (self.graph, self.may_read);
        for &child in graph.children(parent).iter().filter(|child| may_read(&graph.node(**child).key)) {
            let edge = graph.parents(child).iter().find(|edge| edge.parent == parent);
            let Some(evidence) =
                edge.map(|edge| edge.evidence.clone()).filter(|evidence| place.is_none() || !evidence.is_look_alike())
            else {
                continue;
            };
            let standing = match graph.app_of(child) {
                Some(app) => Standing::OtherApp(app.into()),
                None if evidence.is_look_alike() => Standing::LookAlike,
                None => Standing::Descendant,
            };
            let index = self.add(child, standing);
            match place {
                Some(place) => self.nodes[index].parents.push((place, evidence)),
                None => self.nodes[index].under_app = Some(evidence),
            }
        }
    }
}
