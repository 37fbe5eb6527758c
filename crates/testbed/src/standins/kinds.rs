//! Open definitions under the names that real operators use.

use serde_json::{Value, json};

use crate::objects::{self, merged};

#[derive(Clone, Copy)]
pub(super) struct Kind {
    api_version: &'static str,
    name: &'static str,
    plural: &'static str,
    scope: &'static str,
}

impl Kind {
    pub(super) const fn namespaced(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural, scope: "Namespaced" }
    }

    pub(super) const fn cluster(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural, scope: "Cluster" }
    }

    pub(super) fn object(&self, namespace: &str, name: &str, fields: Value) -> Value {
        objects::object(self.api_version, self.name, namespace, name, fields)
    }

    pub(super) fn definition(&self) -> Value {
        let (group, version) = self.api_version.split_once('/').unwrap_or_default();
        let open = objects::definition(group, self.name);
        let version =
            merged(open["spec"]["versions"][0].clone(), json!({"name": version, "subresources": {"status": {}}}));
        let spec = json!({"scope": self.scope, "names": {"plural": self.plural}, "versions": [version]});
        merged(open, json!({"metadata": {"name": format!("{}.{group}", self.plural)}, "spec": spec}))
    }
}
