//! A running Observatory, on a real control plane.

use anyhow::Result;
use serde_json::json;
use wharf_argo::control::Mode;
use wharf_cluster::{Api, Connection};
use wharf_controller::Tools;
use wharf_manifest::ObjectKey;
use wharf_script::{Cel, Jq, Lua};
use wharf_source::{Config, Sources};
use wharf_testbed::objects::{config_map, definition, object};
use wharf_testbed::{ControlPlane, within};
use wharf_view::{Map, Observatory};

/// Well short of the poll, so that only a watch can bring the news in time.
const SOON: std::time::Duration = std::time::Duration::from_secs(40);
const RULE: &str =
    "[{name: mine, child: {kind: ConfigMap}, parents: [{group: example.com, kind: Cache, name: '{data.of}'}]}]";

#[test]
fn rules_and_definitions_arrive_without_a_restart() -> Result<()> {
    let (plane, runtime) = (ControlPlane::start()?, tokio::runtime::Runtime::new()?);
    let client = plane.client();
    client.ensure_namespace("home")?;
    client.create(&config_map("home", "child", json!({"of": "hot"})))?;
    let observatory = runtime.block_on(async {
        let api = Api::connect(&Connection { kubeconfig: Some(plane.kubeconfig().to_owned()), context: None }).await?;
        let sources = Sources::new(Config { cache: plane.folder().join("cache"), allow_local: false })?;
        anyhow::Ok(Observatory::new(
            Tools {
                api,
                sources,
                cel: Cel::new("unused".into()),
                jq: Jq::new("unused".into()),
                lua: Lua::new("unused".into()),
            },
            "home",
            Mode::default(),
        ))
    })?;
    let site = runtime.block_on(observatory.site(""))?;
    let soon = |what, check: &dyn Fn(&Map) -> bool| within(SOON, what, || Ok(check(&*runtime.block_on(site.map())?)));
    let parents = |map: &Map| {
        map.graph.find(&ObjectKey::new("", "ConfigMap", "home", "child")).map(|id| map.graph.parents(id).len())
    };
    soon("the child is a root", &|map| parents(map) == Some(0) && map.problems.is_empty())?;

    client.define(&[definition("example.com", "Cache")])?;
    client.create(&object("example.com/v1", "Cache", "home", "hot", json!({})))?;
    soon("the new kind shows", &|map| {
        map.graph.find(&ObjectKey::new("example.com", "Cache", "home", "hot")).is_some()
    })?;

    let rules = client.create(&config_map("home", "wharfinger-lineage", json!({"good": RULE})))?;
    soon("the new rule holds", &|map| parents(map) == Some(1))?;

    client.patch(&rules, json!({"data": {"bad": "- name: broken"}}))?;
    soon("the bad rule is reported, and the good one holds", &|map| {
        parents(map) == Some(1)
            && map.problems.iter().any(|problem| problem.contains("broken in wharfinger-lineage/bad"))
    })?;

    client.delete(&rules)?;
    soon("both are forgotten", &|map| parents(map) == Some(0) && map.problems.is_empty())
}
