//! The clusters generator.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use wharf_argo::spec::Destination;
use wharf_argo::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use wharf_manifest::{LAST_APPLIED, Object};
use wharf_template::normalize;

use super::{Results, Run, fields, mismatch};
use crate::params::{Params, flatten, secret_text};
use crate::question::{Answer, Question};
use crate::selector::Selector;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Clusters {
    selector: Selector,
    values: BTreeMap<String, String>,
    flat_list: bool,
}

/// What templates may know of a cluster Secret. One that cannot be used is here too, so that its apps stay.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    name: String,
    server: String,
    project: String,
    /// Its labels and annotations. None for our own cluster, if no Secret describes it.
    metadata: Option<Value>,
}

impl Cluster {
    pub fn of(secret: &Object) -> Self {
        let part = |field: &'static str| {
            let mut map = secret.at(&["metadata", field]).as_object()?.clone();
            // It repeats the credentials.
            map.remove(LAST_APPLIED);
            (!map.is_empty()).then_some((field, map))
        };
        let [name, server, project] = ["name", "server", "project"].map(|key| secret_text(secret, key));
        let server = if server.contains('@') { wharf_source::display_url(&server) } else { server };
        Self { name, server, project, metadata: Some(["labels", "annotations"].into_iter().filter_map(part).collect()) }
    }

    fn own() -> Self {
        Self { name: IN_CLUSTER_NAME.to_owned(), server: IN_CLUSTER_SERVER.to_owned(), ..Self::default() }
    }

    /// Whether any cluster, usable or not, answers to the destination.
    pub fn exists(clusters: &[Self], destination: &Destination) -> bool {
        clusters.iter().chain([&Self::own()]).any(|cluster| {
            cluster.is_at(&destination.server) || (!cluster.name.is_empty() && cluster.name.trim() == destination.name)
        })
    }

    fn is_at(&self, server: &str) -> bool {
        self.server.trim().trim_end_matches('/') == server.trim_end_matches('/')
    }

    fn params(&self, is_go: bool) -> Params {
        let Self { name, server, project, metadata } = self;
        let pairs = [("name", name), ("nameNormalized", &normalize(name)), ("server", server), ("project", project)];
        let mut params: Params = pairs.into_iter().map(|(key, value)| (key.to_owned(), json!(value))).collect();
        params.extend(metadata.clone().map(|metadata| ("metadata".to_owned(), metadata)));
        if is_go { params } else { flatten(&params) }
    }
}

impl Run<'_> {
    pub(super) fn clusters(&mut self, body: &Value) -> Results {
        let Clusters { selector, values, flat_list } = fields(body)?;
        selector.check()?;
        let Answer::Clusters(clusters) = self.ask(Question::Clusters)? else { return Err(mismatch()) };
        let has_own = selector.is_empty() && !clusters.iter().any(|cluster| cluster.is_at(IN_CLUSTER_SERVER));
        let own = has_own.then(Cluster::own);
        let selected =
            clusters.iter().filter(|it| selector.matches(|key| it.metadata.as_ref()?["labels"][key].as_str()));
        let results = selected.chain(&own).map(|it| self.filler.with_values(it.params(self.filler.is_go), &values));
        let results = results.collect::<Result<Vec<_>, _>>()?;
        Ok(if flat_list { vec![[("clusters".to_owned(), results.into())].into_iter().collect()] } else { results })
    }
}
