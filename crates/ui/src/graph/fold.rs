//! From a graph with cycles and shared children to rows, in which each object comes once and big fans are folded.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use wharf_engine::health::Status;
use wharf_view::{Standing, Tree, TreeNode};

/// More siblings of one kind than this are folded.
const WIDEST_FAN: usize = 6;
const SHOWN_OF_A_FAN: usize = 3;

/// Parents come before their children. The first row is the app.
#[derive(Debug, PartialEq, Eq)]
pub struct Row {
    pub parent: Option<usize>,
    pub item: Item,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Item {
    App,
    /// By its place in the tree.
    Object(usize),
    Fold(Fold),
}

/// Stands for the rest of a fan or, if that is open, offers to close it.
#[derive(Debug, PartialEq, Eq)]
pub struct Fold {
    /// Names the fan in an address, whatever else in the tree changes.
    pub token: String,
    pub kind: String,
    pub open: bool,
    pub count: usize,
    /// How many of them are troubled, or have a descendant that is.
    pub troubled: usize,
    pub data: bool,
}

/// An object with all that hangs under it.
#[derive(Clone, Default)]
struct Family {
    children: Vec<usize>,
    size: usize,
    troubled: bool,
    data: bool,
}

pub fn rows(tree: &Tree, open: &BTreeSet<&str>) -> Vec<Row> {
    let (families, app) = (families(tree), tree.nodes.len());
    let mut rows = Vec::new();
    let mut pending = vec![Row { parent: None, item: Item::App }];
    while let Some(row) = pending.pop() {
        let place = match row.item {
            Item::App => Some(app),
            Item::Object(place) => Some(place),
            Item::Fold(_) => None,
        };
        let items = place.map(|place| fans(tree, &families, place, open)).unwrap_or_default();
        pending.extend(items.into_iter().rev().map(|item| Row { parent: Some(rows.len()), item }));
        rows.push(row);
    }
    rows
}

/// One for each object, and a last one for the app. An object belongs to the parent that is nearest to the app.
fn families(tree: &Tree) -> Vec<Family> {
    let app = tree.nodes.len();
    let mut below = vec![Vec::new(); app + 1];
    for (place, node) in tree.nodes.iter().enumerate() {
        if node.under_app.is_some() || matches!(node.standing, Standing::FromGit { .. }) {
            below[app].push(place);
        }
        node.parents.iter().for_each(|(parent, _)| below[*parent].push(place));
    }
    let own = |node: &TreeNode| Family { children: Vec::new(), size: 1, troubled: is_troubled(node), data: node.data };
    let mut families: Vec<Family> = tree.nodes.iter().map(own).chain([Family::default()]).collect();
    let (mut queue, mut seen, mut ties) = (VecDeque::from([app]), vec![false; app], Vec::new());
    while let Some(parent) = queue.pop_front() {
        for &child in below[parent].iter().filter(|child| !std::mem::replace(&mut seen[**child], true)) {
            queue.push_back(child);
            ties.push((parent, child));
        }
    }
    for (parent, child) in ties.into_iter().rev() {
        let Family { size, troubled, data, .. } = families[child];
        let family = &mut families[parent];
        family.children.push(child);
        family.size += size;
        family.troubled |= troubled;
        family.data |= data;
    }
    families
}

fn is_troubled(node: &TreeNode) -> bool {
    matches!(&node.standing, Standing::FromGit { sync, .. } if sync != "Synced")
        || node.health.as_ref().is_some_and(|health| health.status > Status::Suspended)
}

/// The children of one object, kind by kind: the largest families first, and look-alikes last.
fn fans(tree: &Tree, families: &[Family], parent: usize, open: &BTreeSet<&str>) -> Vec<Item> {
    let mut by_kind: BTreeMap<(bool, &str), Vec<usize>> = BTreeMap::new();
    for &child in &families[parent].children {
        let node = &tree.nodes[child];
        by_kind.entry((node.standing == Standing::LookAlike, &node.key.kind)).or_default().push(child);
    }
    let mut fans: Vec<_> = by_kind.into_iter().collect();
    fans.sort_by_key(|((look_alike, _), fan)| (*look_alike, Reverse(fan.iter().map(|it| families[*it].size).max())));
    let mut items = Vec::new();
    for ((look_alike, kind), mut fan) in fans {
        let is_wide = fan.len() > WIDEST_FAN;
        // By length first, so that pod-2 comes before pod-10.
        let order = |place: usize| (tree.nodes[place].key.name.len(), &tree.nodes[place].key);
        fan.sort_by_key(|place| (is_wide && !families[*place].troubled, order(*place)));
        let fold = is_wide.then(|| {
            let above = tree.nodes.get(parent).map(|node| node.key.to_string()).unwrap_or_default();
            let (token, rest) = (token(&format!("{above} {kind} {look_alike}")), &fan[SHOWN_OF_A_FAN..]);
            Fold {
                open: open.contains(token.as_str()),
                token,
                kind: kind.to_owned(),
                count: rest.len(),
                troubled: rest.iter().filter(|place| families[**place].troubled).count(),
                data: rest.iter().any(|place| families[*place].data),
            }
        });
        if fold.as_ref().is_some_and(|fold| !fold.open) {
            fan.truncate(SHOWN_OF_A_FAN);
        }
        items.extend(fan.into_iter().map(Item::Object).chain(fold.map(Item::Fold)));
    }
    items
}

/// FNV-1a, because bookmarks outlive releases and the standard hasher may change with them.
fn token(text: &str) -> String {
    let hash = text.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{hash:08x}")
}

#[cfg(test)]
pub(super) mod tests {
    use wharf_engine::health::Health;
    use wharf_engine::lineage::Evidence;
    use wharf_manifest::ObjectKey;

    use super::*;

    /// Each object by its parents. The first is from Git.
    pub fn tree(parents: &[&[usize]]) -> Tree {
        let node = |(place, parents): (usize, &&[usize])| TreeNode {
            key: ObjectKey::new("", "Pod", "shop", &format!("pod-{place}")),
            version: "v1".to_owned(),
            live: None,
            standing: match place {
                0 => Standing::FromGit { sync: "Synced".to_owned(), requires_pruning: false },
                _ => Standing::Descendant,
            },
            health: None,
            data: false,
            parents: parents.iter().map(|parent| (*parent, Evidence::OwnerReference)).collect(),
            under_app: None,
        };
        Tree { nodes: parents.iter().enumerate().map(node).collect() }
    }

    #[test]
    fn a_cycle_and_a_shared_child_give_one_row_for_each_object() {
        let rows = rows(&tree(&[&[3], &[0], &[0], &[1, 2]]), &BTreeSet::new());
        let expected = [(0, 0), (1, 1), (2, 3), (1, 2)];
        assert_eq!(rows[1..], expected.map(|(parent, place)| Row { parent: Some(parent), item: Item::Object(place) }));
    }

    #[test]
    fn a_big_fan_folds_shows_trouble_first_and_opens_by_its_token() {
        let mut tree = tree(&[vec![&[][..]], vec![&[0][..]; 40]].concat());
        tree.nodes[30].health = Some(Health { status: Status::Degraded, message: String::new() });
        tree.nodes[20].data = true;
        let folded = rows(&tree, &BTreeSet::new());
        assert_eq!((folded.len(), &folded[2].item), (6, &Item::Object(30)));
        let Item::Fold(fold) = &folded[5].item else { panic!("the last row is no fold") };
        assert_eq!((fold.count, fold.troubled, fold.data), (37, 0, true));
        assert_eq!(rows(&tree, &[fold.token.as_str()].into()).len(), 43);
    }
}
