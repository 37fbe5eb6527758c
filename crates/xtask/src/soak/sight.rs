//! Reads what the oracle judges, from the API server itself.

use anyhow::Result;
use serde_json::Value;
use wharf_testbed::objects::text;
use wharf_testbed::{Client, Request};

use super::story::Story;

#[derive(Default)]
pub struct Sight {
    /// Of the kinds that Git and the strangers use, in the seed's namespaces.
    pub objects: Vec<Value>,
    pub apps: Vec<Value>,
    pub ledgers: Vec<Value>,
    /// The controllers' writes, from the audit log.
    pub writes: Vec<Request>,
    pub log: String,
}

impl Sight {
    /// Without the writes and the log.
    pub fn of(client: &Client, story: &Story, home: &str) -> Result<Self> {
        let (namespace, widgets) = (&story.namespace, format!("{}/v2", story.group));
        let mut objects = client.list("v1", "Namespace", "")?;
        objects.retain(|it| text(&it["metadata"]["name"]).starts_with(&format!("{namespace}-box-")));
        for name in objects.iter().map(|it| text(&it["metadata"]["name"]).to_owned()).collect::<Vec<_>>() {
            objects.extend(client.list("v1", "ConfigMap", &name)?);
        }
        for (version, kind) in [
            ("v1", "ConfigMap"),
            ("v1", "Secret"),
            ("apps/v1", "Deployment"),
            ("batch/v1", "Job"),
            (&widgets, "Widget"),
        ] {
            objects.extend(client.list(version, kind, namespace)?);
        }
        let (apps, ledgers) = (apps(client, home)?, client.list("wharfinger.dev/v1", "Ledger", home)?);
        Ok(Self { objects, apps, ledgers, ..Self::default() })
    }
}

pub fn apps(client: &Client, home: &str) -> Result<Vec<Value>> {
    client.list("argoproj.io/v1alpha1", "Application", home)
}
