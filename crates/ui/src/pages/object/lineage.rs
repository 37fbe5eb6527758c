//! An object's place in the cluster, among those of its relatives that the visitor may see.

use wharf_engine::lineage::Edge;
use wharf_manifest::ObjectKey;
use wharf_view::Lens;

use super::Wish;
use super::reach::Reach;
use crate::links;
use crate::status::Badge;

const MOST_RELATIVES: usize = 20;

#[derive(Default)]
pub struct Lineage {
    /// The app that it is from, or descends from.
    pub app: Option<String>,
    pub from_git: bool,
    pub standing: &'static str,
    pub file: String,
    pub health: Option<(Badge, String)>,
    pub data: bool,
    /// Its own parents, each with its address and the evidence.
    pub parents: Vec<(ObjectKey, String, String)>,
    /// The way on from its parent to the top.
    pub ancestors: Vec<(ObjectKey, String, String)>,
    pub children: Vec<ObjectKey>,
    pub more_children: usize,
}

impl Lineage {
    pub fn of(reach: &Reach, lens: &Lens<'_>, wish: &Wish) -> Self {
        let (map, graph) = (&reach.map, &reach.map.graph);
        let Some(id) = reach.id else {
            let app = Some(wish.app.clone()).filter(|app| !app.is_empty());
            return Self { from_git: app.is_some() && reach.shut.is_none(), app, ..Self::default() };
        };
        let (chain, ownership) = (graph.chain(id), map.ownership(id));
        let mark = chain.iter().find(|edge| edge.evidence.is_look_alike());
        let top = chain.last().map_or(id, |edge| edge.parent);
        let nearest = mark.map(|edge| graph.app_name(edge.parent)).or(graph.app_of(top).map(str::to_owned));
        let app = nearest.clone().and_then(|it| [it].into_iter().chain(map.origins(id)).find(|app| lens.sees(app)));
        let ownership = ownership.filter(|ownership| lens.sees(&ownership.app));
        let step = |edge: &Edge| {
            let (key, cluster) =
                (&graph.node(edge.parent).key, if map.is_guest(edge.parent) { "" } else { &wish.cluster });
            (key.clone(), links::object(key, cluster), edge.evidence.to_string())
        };
        let is_known = |edge: &&Edge| reach.knows(lens, edge.parent);
        let children: Vec<_> = graph.children(id).iter().filter(|child| reach.knows(lens, **child)).collect();
        Self {
            from_git: ownership.is_some(),
            standing: match (ownership, mark, &app) {
                (Some(ownership), ..) if ownership.adopted => {
                    "From Git, and adopted: it was there before the app took it on."
                }
                (Some(_), ..) => "From Git. The app compares it, syncs it, and may prune it once Git drops it.",
                (.., None) if nearest.is_some() => "From an app that you may not see.",
                (_, Some(_), _) => "A look-alike. Only a copied mark ties it to the app, which never prunes it.",
                (.., Some(_)) => {
                    "A descendant. It is not in Git, so it has no diff and is never pruned, though it may go with its parent."
                }
                _ => "From no app. No sync changes or prunes it.",
            },
            app,
            file: ownership.map(|ownership| ownership.file.clone()).unwrap_or_default(),
            health: graph.node(id).health.as_ref().map(|it| (Badge::of(it.status.as_str()), it.message.clone())),
            data: graph.holds_data(id),
            parents: graph.parents(id).iter().filter(is_known).map(step).collect(),
            ancestors: chain.iter().copied().take_while(is_known).skip(1).map(step).collect(),
            children: children.iter().take(MOST_RELATIVES).map(|id| graph.node(**id).key.clone()).collect(),
            more_children: children.len().saturating_sub(MOST_RELATIVES),
        }
    }
}
