//! `status.inventory`: the objects that Flux would prune, and that `flux tree` shows.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wharf_engine::ledger::Ledger;
use wharf_engine::plan::{Item, Plan};
use wharf_manifest::{Object, ObjectKey};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The objects that were applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Inventory {
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Entry {
    /// The namespace, name, group and kind, with _ between them.
    pub id: String,
    /// The version.
    pub v: String,
}

impl Inventory {
    /// What a guard holds is left out, or Flux would delete it after going back.
    pub fn of(plan: &Plan, ledger: &Ledger, version_of: &dyn Fn(&ObjectKey) -> String) -> Self {
        let is_listed = |item: &&Item| {
            let is_owned = ledger.get(&item.key).is_some_and(|entry| entry.uid().is_some());
            is_owned && (item.is_declared() || item.holds().is_empty())
        };
        let entry = |item: &Item| {
            let declared = item.desired.as_ref().map(|desired| desired.body.version().to_owned());
            Entry { id: id_of(&item.key), v: declared.unwrap_or_else(|| version_of(&item.key)) }
        };
        Self { entries: plan.items.iter().filter(is_listed).map(entry).collect() }
    }
}

pub fn id_of(key: &ObjectKey) -> String {
    let name = if key.group == RBAC { key.name.replace(':', "__") } else { key.name.clone() };
    format!("{}_{name}_{}_{}", key.namespace, key.group, key.kind)
}

/// Only the name can have a `_` in it.
pub fn key_of(id: &str) -> Option<ObjectKey> {
    let (namespace, rest) = id.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    let name = if group == RBAC { name.replace("__", ":") } else { name.to_owned() };
    (!name.is_empty() && !kind.is_empty()).then(|| ObjectKey::new(group, kind, namespace, &name))
}

/// Each object that the status of a Kustomization or a HelmRelease lists, with its version.
pub fn entries(app: &Object) -> impl Iterator<Item = (ObjectKey, &str)> {
    let entries = app.items(&["status", "inventory", "entries"]).iter();
    entries.filter_map(|entry| Some((key_of(entry["id"].as_str()?)?, entry["v"].as_str().unwrap_or_default())))
}

pub fn listed(app: &Object) -> BTreeSet<ObjectKey> {
    entries(app).map(|(key, _)| key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_leads_back_to_its_object() {
        let cases = [
            ("shop_cart__ConfigMap", ObjectKey::new("", "ConfigMap", "shop", "cart")),
            ("_shop__Namespace", ObjectKey::new("", "Namespace", "", "shop")),
            (
                "_system__a_b_rbac.authorization.k8s.io_ClusterRole",
                ObjectKey::new(RBAC, "ClusterRole", "", "system:a_b"),
            ),
        ];
        for (id, key) in cases {
            assert_eq!((id_of(&key).as_str(), key_of(id)), (id, Some(key.clone())));
        }
        assert_eq!(["", "a_b", "a___Kind", "a_b_c_"].map(key_of), [None, None, None, None]);
    }
}
