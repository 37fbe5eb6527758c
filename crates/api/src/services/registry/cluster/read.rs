//! Lists and reads clusters.

use std::collections::HashMap;
use std::sync::LazyLock;

use futures::future::join_all;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use wharf_argo::clusters::Clusters;
use wharf_argo::clusters::stored::Record;
use wharf_cluster::{Api, ConnectError, Discovery};
use wharf_view::Observatory;

use super::records;
use crate::rpc::{Call, Reply};
use crate::services::registry::probe::{self, Outcome, Probes};
use crate::services::registry::store;
use crate::wire::{ApiError, Code};

static PROBES: LazyLock<Probes> = LazyLock::new(Probes::default);

/// What is empty is not asked for.
#[derive(Default)]
pub struct Wanted {
    server: String,
    name: String,
}

impl Wanted {
    /// The request's `id`, or else the server of `fields`, or else its name.
    pub fn of(call: &Call, fields: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (id, none) = (text(&call.request["id"]["value"]), Self::default());
        match call.request["id"]["type"].as_str() {
            _ if id.is_empty() => match text(&fields["server"]) {
                server if server.is_empty() => Self { name: text(&fields["name"]), ..none },
                server => Self { server, ..none },
            },
            Some("name") => Self { name: id, ..none },
            Some("name_escaped") => {
                Self { name: percent_decode_str(&id.replace('+', " ")).decode_utf8_lossy().into_owned(), ..none }
            }
            _ => Self { server: id, ..none },
        }
    }

    fn fits(&self, record: &Record) -> bool {
        (self.server.is_empty() || self.server.trim_end_matches('/') == record.cluster.server)
            && (self.name.is_empty() || self.name == record.cluster.name)
    }

    /// The one cluster that fits, and that the user may act on.
    pub fn find<'a>(&self, call: &Call, records: &'a [Record], action: &str) -> Result<&'a Record, ApiError> {
        let is_asked = !self.server.is_empty() || !self.name.is_empty();
        let mut found = records
            .iter()
            .filter(|it| is_asked && self.fits(it) && call.user.can("clusters", action, &it.policy_object()));
        let first = found.next().ok_or_else(store::denied)?;
        if found.any(|other| other.cluster.server != first.cluster.server) {
            return Err(
                Code::InvalidArgument.saying(format!("several clusters have the name {}: give the server", self.name))
            );
        }
        Ok(first)
    }
}

pub async fn list(call: Call) -> Reply {
    let (records, wanted) = (records(&call.view).await?, Wanted::of(&call, &call.request));
    let is_wanted = |it: &&Record| {
        wanted.fits(it)
            && call.allows("name", &it.cluster.name)
            && call.user.can("clusters", "get", &it.policy_object())
    };
    let counts = app_counts(&call, &records).await?;
    let items = join_all(records.iter().filter(is_wanted).map(|record| with_state(&call, record, &counts))).await;
    Ok(json!({"metadata": {}, "items": items}))
}

pub async fn get(call: Call) -> Reply {
    let records = records(&call.view).await?;
    let record = Wanted::of(&call, &call.request).find(&call, &records, "get")?;
    let mut shown = shown(&call, &records, record).await?;
    // With these, `argocd app diff --local` renders a chart as we would.
    if shown["serverVersion"] != ""
        && let Ok(site) = call.view.site(&record.cluster.server).await
    {
        shown["info"]["apiVersions"] = site.catalog().api_versions().into();
    }
    Ok(shown)
}

pub async fn shown(call: &Call, records: &[Record], record: &Record) -> Reply {
    Ok(with_state(call, record, &app_counts(call, records).await?).await)
}

/// By server, of the apps that the user may see.
async fn app_counts(call: &Call, records: &[Record]) -> Result<HashMap<String, usize>, ApiError> {
    let clusters = Clusters::read(&records.iter().map(|record| &record.secret).collect::<Vec<_>>(), true);
    let mut counts = HashMap::new();
    for app in call.view.apps().await?.iter().filter(|app| call.user.can_on(app, "get")) {
        if let Ok(cluster) = clusters.resolve(&app.spec.destination) {
            *counts.entry(cluster.server.clone()).or_default() += 1;
        }
    }
    Ok(counts)
}

async fn with_state(call: &Call, record: &Record, counts: &HashMap<String, usize>) -> Value {
    let subject = ["server", "config"].map(|key| record.secret.text(&["data", key]));
    let finding = PROBES.find(subject, false, reach(&call.view, record)).await;
    let state = probe::state(finding.as_ref(), &record.warnings.join("; "));
    let version = finding.and_then(|finding| finding.outcome.ok()).unwrap_or_default();
    let count = counts.get(&record.cluster.server).unwrap_or(&0);
    let mut shown = record.shown();
    shown["info"] = json!({"connectionState": state, "serverVersion": version, "applicationsCount": count});
    (shown["connectionState"], shown["serverVersion"]) = (state, version.into());
    shown
}

/// Anybody may ask a cluster for its version, so this asks for its kinds too, which takes good credentials.
pub fn reach(view: &Observatory, record: &Record) -> impl Future<Output = Outcome> + use<> {
    let (own, cluster, fault) = (view.api().clone(), record.cluster.clone(), record.fault.clone());
    async move {
        fault.map_or(Ok(()), Err)?;
        let api = match &cluster.login {
            Some(login) => Api::connect(login).await.map_err(|error| match error {
                ConnectError::Login { fault, .. } | ConnectError::Kubeconfig(fault) => fault,
            })?,
            None => own,
        };
        let version = Discovery::start(api).await.map_err(|error| error.to_string())?.catalog().server_version.clone();
        Some(version).filter(|it| !it.is_empty()).ok_or_else(|| "what answers is not Kubernetes".to_owned())
    }
}
