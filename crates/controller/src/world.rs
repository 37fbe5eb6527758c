//! What every comparison reads from, whether the controller makes it or a command does.

use std::collections::BTreeSet;
use std::sync::Arc;

use wharf_argo::{GROUP, VERSION};
use wharf_cluster::{Api, Discovery, Error, Index, Judge, Ledgers, Resource};
use wharf_engine::digest::Digester;
use wharf_manifest::ObjectKey;
use wharf_script::{Jq, Lua};
use wharf_source::Sources;

use crate::board::Board;
use crate::vital;

#[derive(Clone)]
pub struct Tools {
    pub api: Api,
    pub sources: Sources,
    pub jq: Jq,
    pub lua: Lua,
}

pub(crate) struct World {
    pub api: Api,
    /// For dry runs, writes and deletes of the app's objects.
    pub writer: Api,
    pub sources: Sources,
    pub jq: Jq,
    pub judge: Judge,
    pub discovery: Discovery,
    pub digester: Digester,
    pub ledgers: Ledgers,
    pub board: Arc<Board>,
    /// Without one, everything is read live.
    pub index: Option<Index>,
    pub vital: Arc<BTreeSet<ObjectKey>>,
}

impl World {
    /// `holder` is the identity of the process that runs the apps, if any does.
    pub async fn open(tools: &Tools, namespace: &str, digester: Digester, holder: Option<&str>) -> Result<Self, Error> {
        let Tools { api, sources, jq, lua } = tools.clone();
        let (discovery, cluster, vital) =
            futures::try_join!(Discovery::start(api.clone()), api.cluster_id(), vital::find(&api, namespace, holder))?;
        let ledgers = Ledgers::new(api.clone(), namespace, &cluster);
        Ok(Self {
            writer: api.clone(),
            api,
            sources,
            jq,
            judge: Judge::new(lua),
            discovery,
            digester,
            ledgers,
            board: Arc::default(),
            index: None,
            vital: Arc::new(vital),
        })
    }

    pub fn version_of(&self, key: &ObjectKey) -> String {
        self.discovery
            .catalog()
            .preferred(&key.group_kind())
            .map(|resource| resource.version.clone())
            .unwrap_or_default()
    }
}

pub fn applications() -> Resource {
    Resource::namespaced(GROUP, VERSION, "Application", "applications")
}

pub fn projects() -> Resource {
    Resource::namespaced(GROUP, VERSION, "AppProject", "appprojects")
}

pub fn config_maps() -> Resource {
    Resource::core("ConfigMap", "configmaps")
}
