//! An app's `resource-tree`.

use serde_json::{Value, json};
use wharf_view::{Standing, Tree, TreeNode, Viewer};

use super::find::find_named;
use crate::User;
use crate::rpc::{Call, Reply};
use crate::wire::without_blanks;

impl Viewer for User {
    fn can(&self, resource: &str, action: &str, object: &str) -> bool {
        Self::can(self, resource, action, object)
    }

    fn can_in(&self, resource: &str, action: &str, project: &str, namespace: &str, name: &str) -> bool {
        Self::can_in(self, resource, action, project, namespace, name)
    }

    fn can_all(&self, resource: &str, action: &str) -> bool {
        Self::can_all(self, resource, action)
    }
}

/// Like Argo CD, it takes filters and answers with the whole tree all the same.
pub async fn get(call: Call) -> Reply {
    let app = find_named(&call, call.text("applicationName"), call.text("appNamespace"), "get").await?;
    let site = call.view.site_of(&app).await?;
    let map = site.map().await?;
    let tree = call.view.lens(&call.user).await?.tree(&site, &map, &app);
    Ok(json!({"nodes": tree.nodes.iter().map(|node| describe(node, &tree)).collect::<Vec<_>>()}))
}

fn reference(node: &TreeNode) -> Value {
    let (key, uid) = (&node.key, node.live.as_ref().map(|live| &live.uid));
    without_blanks(json!({
        "group": key.group, "version": node.version, "kind": key.kind,
        "namespace": key.namespace, "name": key.name, "uid": uid,
    }))
}

fn describe(node: &TreeNode, tree: &Tree) -> Value {
    let parents = || node.parents.iter().filter_map(|(place, evidence)| Some((tree.nodes.get(*place)?, evidence)));
    let standing = match &node.standing {
        Standing::FromGit { .. } => None,
        Standing::Descendant => Some("descendant".to_owned()),
        Standing::LookAlike => Some("look-alike".to_owned()),
        Standing::OtherApp(app) => Some(format!("owned by the app {app}")),
    };
    let evidence = parents()
        .map(|(parent, evidence)| format!("under {}/{}: {evidence}", parent.key.kind, parent.key.name))
        .chain(node.under_app.iter().map(|evidence| format!("under the app: {evidence}")));
    let info = (standing.into_iter().map(|text| ("Lineage", text)))
        .chain(evidence.map(|text| ("Evidence", text)))
        .chain(node.data.then(|| ("Holds Data", "true".to_owned())));

    let mut json = reference(node);
    json["parentRefs"] = parents().map(|(parent, _)| reference(parent)).collect();
    json["info"] = info.map(|(name, value)| json!({"name": name, "value": value})).collect();
    json["createdAt"] = json!(node.live.as_ref().and_then(|live| live.created));
    if let Some(health) = &node.health {
        json["health"] = without_blanks(json!({"status": health.status.to_string(), "message": health.message}));
    }
    without_blanks(json)
}
