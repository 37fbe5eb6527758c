//! Objects that more than one app lists.

use std::collections::BTreeMap;

use wharf_engine::guard::list;
use wharf_manifest::ObjectKey;

use super::{Check, Finding};
use crate::admission::targets_this_cluster;
use crate::application::Application;

const CURE: &str = "Declare each in one app only, and sync that one first. Under Argo CD the apps overwrite each \
    other; under Wharfinger one owns the object, and the others stay OutOfSync";

#[derive(Default)]
struct Parties<'a> {
    declaring: Vec<&'a str>,
    pruning: Vec<&'a str>,
}

pub fn findings(apps: &[Application]) -> Vec<Finding> {
    let mut objects: BTreeMap<(&str, ObjectKey), Parties> = BTreeMap::new();
    for app in apps {
        // Hooks, and objects with a copied tracking id, are listed without a status.
        let resources = app.object.items(&["status", "resources"]).iter();
        for resource in resources.filter(|resource| resource["hook"] != true && resource["status"].is_string()) {
            let [group, kind, namespace, name] =
                ["group", "kind", "namespace", "name"].map(|field| resource[field].as_str().unwrap_or_default());
            let parties = objects.entry((cluster_of(app), ObjectKey::new(group, kind, namespace, name))).or_default();
            let side = if resource["requiresPruning"] == true { &mut parties.pruning } else { &mut parties.declaring };
            side.push(app.name());
        }
    }
    objects.into_iter().filter_map(|((_, key), parties)| finding(key, &parties)).collect()
}

fn finding(key: ObjectKey, Parties { declaring, pruning }: &Parties) -> Option<Finding> {
    let problem = match (declaring.len(), pruning.len()) {
        (0, _) | (1, 0) => return None,
        (_, 0) => format!("declared by {}", list(declaring)),
        _ => format!("declared by {}, while {} would prune it", list(declaring), list(pruning)),
    };
    let apps = declaring.iter().chain(pruning).map(ToString::to_string).collect();
    Some(Finding { apps, ..Check::SharedObject.finds(key, problem, CURE) })
}

fn cluster_of(app: &Application) -> &str {
    match &app.spec.destination {
        _ if targets_this_cluster(app) => crate::IN_CLUSTER_SERVER,
        destination if destination.server.is_empty() => &destination.name,
        destination => &destination.server,
    }
}
