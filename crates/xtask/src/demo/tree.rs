//! An app's tree, as the REST API gives it.

use anyhow::{Context, Result};
use serde_json::Value;
use wharf_testbed::objects::{items, text};
use wharf_testbed::{Controller, until};

#[derive(Default)]
pub struct Tree(Value);

impl Tree {
    /// Waits until the app's tree passes `check`. A failure lists the edges that it has instead.
    pub fn until(controller: &Controller, token: &str, app: &str, what: &str, check: fn(&Self) -> bool) -> Result<()> {
        let mut tree = Self::default();
        let outcome = until(what, || {
            tree = Self(controller.get(token, &format!("/api/v1/applications/{app}/resource-tree"))?);
            Ok(check(&tree))
        });
        outcome.with_context(|| format!("the tree of {app} is:\n{}\n", tree.edges()))
    }

    /// How many edges lead from an object of one kind down to an object of the other.
    pub fn links(&self, parent: &str, child: &str) -> usize {
        let children = items(&self.0["nodes"]).iter().filter(|node| node["kind"] == child);
        children.flat_map(|node| items(&node["parentRefs"])).filter(|reference| reference["kind"] == parent).count()
    }

    pub fn count(&self, kind: &str) -> usize {
        items(&self.0["nodes"]).iter().filter(|node| node["kind"] == kind).count()
    }

    fn edges(&self) -> String {
        let name = |node: &Value| format!("{}/{}", text(&node["kind"]), text(&node["name"]));
        let line = |node: &Value| {
            let parents: Vec<_> = items(&node["parentRefs"]).iter().map(name).collect();
            format!("  {} under [{}]", name(node), parents.join(", "))
        };
        items(&self.0["nodes"]).iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_shared_child_has_a_link_to_each_parent_and_none_back() {
        let pods = json!([{"kind": "Pod", "name": "a"}, {"kind": "Pod", "name": "b"}]);
        let tree = Tree(json!({"nodes": [pods[0], pods[1], {"kind": "CiliumIdentity", "parentRefs": pods}]}));
        assert_eq!((tree.links("Pod", "CiliumIdentity"), tree.count("CiliumIdentity")), (2, 1));
        assert_eq!(tree.links("CiliumIdentity", "Pod"), 0);
    }
}
