//! A cluster as the API takes and shows it, and as its Secret holds it.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use wharf_engine::login::Proof;
use wharf_manifest::{LAST_APPLIED, Object};
use wharf_source::display_url;

use super::{Cluster, Entry};
use crate::registration::{MANAGED_BY, blank, check_project, mark, policy_object, set, text};
use crate::{IN_CLUSTER_NAME, SECRET_TYPE};

/// What an edit can set. The server is what a cluster is known by, and stays.
pub const FIELDS: [&str; 8] =
    ["name", "namespaces", "config", "shard", "clusterResources", "labels", "annotations", "project"];
const CONFIG_KEYS: [&str; 8] = [
    "username",
    "password",
    "bearerToken",
    "tlsClientConfig",
    "awsAuthConfig",
    "execProviderConfig",
    "disableCompression",
    "proxyUrl",
];
const EKS_DOMAINS: [&str; 2] = [".eks.amazonaws.com", ".eks.amazonaws.com.cn"];

/// Not `Debug`, for it holds credentials.
#[derive(Clone)]
pub struct Record {
    /// Not stored if it has no `resourceVersion`.
    pub secret: Object,
    pub cluster: Arc<Cluster>,
    /// Why it cannot be used.
    pub fault: Option<String>,
    /// What in it has no effect.
    pub warnings: Vec<String>,
}

/// In the order of their Secrets' names, with the controller's own cluster whether it has a Secret or not.
pub fn records(mut secrets: Vec<Object>, namespace: &str, in_cluster_enabled: bool) -> Vec<Record> {
    secrets.retain(|secret| secret.label(SECRET_TYPE) == Some("cluster"));
    secrets.sort_by(|a, b| a.name().cmp(b.name()));
    let mut records: Vec<Record> = secrets.into_iter().map(Record::read).collect();
    if !records.iter().any(|record| record.cluster.is_own()) {
        let mut secret = Record::blank(crate::IN_CLUSTER_SERVER, namespace).secret;
        set(&mut secret, "name", IN_CLUSTER_NAME);
        records.push(Record::read(secret));
    }
    records.retain(|record| in_cluster_enabled || !record.cluster.is_own());
    records
}

impl Record {
    fn read(secret: Object) -> Self {
        let mut warnings = Vec::new();
        let Entry { cluster, fault } = Entry::read(&secret, &mut warnings);
        if !text(&secret, "shard").is_empty() {
            warnings.push("shard has no effect: the replicas share out the apps themselves".to_owned());
        }
        Self { secret, cluster, fault, warnings }
    }

    /// With nothing but a server.
    pub fn new(server: &str, namespace: &str) -> Result<Self, String> {
        let is_plain = server.chars().all(|c| c.is_ascii_graphic() && !"@?#\\".contains(c));
        if !is_plain || host(server).is_empty() {
            return Err("server must be a URL with no user in it, such as https://prod.example.com:6443".to_owned());
        }
        Ok(Self::blank(server, namespace))
    }

    fn blank(server: &str, namespace: &str) -> Self {
        let stem = format!("cluster-{}", host(server).replace([':', '_'], "-"));
        let mut secret = blank(namespace, &stem, server);
        set(&mut secret, "server", server.trim_end_matches('/'));
        mark(&mut secret, "cluster");
        Self::read(secret)
    }

    pub fn is_stored(&self) -> bool {
        !self.secret.resource_version().is_empty()
    }

    /// With the named fields as `given` has them. A config replaces all credentials, so that none outlives an edit that
    /// could send it elsewhere.
    pub fn edited(&self, given: &Value, fields: &[&str]) -> Result<Self, String> {
        let mut secret = self.secret.clone();
        for &field in fields {
            let value = &given[field];
            let word = value.as_str().unwrap_or_default();
            match field {
                "name" => set(&mut secret, field, if word.trim().is_empty() { &self.cluster.server } else { word }),
                "project" => check_project(word).map(|()| set(&mut secret, field, word))?,
                "namespaces" => {
                    let names = value.as_array().into_iter().flatten().filter_map(Value::as_str);
                    set(&mut secret, field, &names.filter(|name| !name.is_empty()).collect::<Vec<_>>().join(","));
                }
                "shard" => set(&mut secret, field, &value.as_i64().map(|it| it.to_string()).unwrap_or_default()),
                "clusterResources" => set(&mut secret, field, if *value == true { "true" } else { "" }),
                "config" => set(&mut secret, field, &self.config_from(value)?.to_string()),
                "labels" => secret.set(&["metadata", field], self.metadata_from(value, field, &[SECRET_TYPE])?),
                "annotations" => {
                    secret.set(&["metadata", field], self.metadata_from(value, field, &[MANAGED_BY, LAST_APPLIED])?);
                }
                _ => return Err(format!("updatedFields takes no other names than {}", FIELDS.join(", "))),
            }
        }
        let edited = Self::read(secret);
        if fields.contains(&"config") {
            edited.check_config()?;
        }
        Ok(edited)
    }

    /// The `own` keys are not the caller's to see or set.
    fn metadata_from(&self, given: &Value, field: &str, own: &[&str]) -> Result<Map<String, Value>, String> {
        let mut entries = given.as_object().cloned().unwrap_or_default();
        for key in own {
            let stored = self.secret.at(&["metadata", field, key]);
            if entries.remove(*key).is_some_and(|value| value != *stored || *key == LAST_APPLIED) {
                return Err(format!("{key} cannot be set in a cluster's {field}: leave it out"));
            }
            entries.extend((!stored.is_null()).then(|| ((*key).to_owned(), stored.clone())));
        }
        Ok(entries)
    }

    fn config_from(&self, given: &Value) -> Result<Value, String> {
        if !given["execProviderConfig"].is_null() {
            return Err(
                "execProviderConfig would run a program in the controller, so the API does not take it: use a \
                        token or awsAuthConfig, or write the cluster's Secret with kubectl"
                    .to_owned(),
            );
        }
        let mut config: Map<String, Value> = serde_json::from_str(&text(&self.secret, "config")).unwrap_or_default();
        config.retain(|key, _| !CONFIG_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key)));
        config.extend(given.as_object().cloned().unwrap_or_default());
        Ok(config.into())
    }

    /// A token for EKS is made from the controller's own AWS identity, so it goes to nobody but AWS.
    fn check_config(&self) -> Result<(), String> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let Some(login) = self.cluster.login.as_ref().filter(|login| matches!(login.proof, Proof::Aws(_))) else {
            return Ok(());
        };
        let is_eks = EKS_DOMAINS.iter().any(|domain| host(&login.server).ends_with(domain));
        if is_eks && login.server.starts_with("https://") && login.proxy_url.is_empty() && !login.tls.insecure {
            return Ok(());
        }
        Err("the API takes awsAuthConfig only for an https address under eks.amazonaws.com, with no proxy and with its \
             certificate checked: for another, write the cluster's Secret with kubectl"
            .to_owned())
    }

    /// Whether it is reached as the controller, and not with credentials of its own.
    pub fn borrows_identity(&self) -> bool {
        self.cluster.login.as_ref().is_none_or(|login| matches!(login.proof, Proof::Aws(_) | Proof::Exec(_)))
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        self.cluster == other.cluster && self.fault == other.fault && self.shard() == other.shard()
    }

    fn shard(&self) -> Option<i64> {
        text(&self.secret, "shard").trim().parse().ok()
    }

    pub fn policy_object(&self) -> String {
        policy_object(&self.cluster.project, &self.cluster.server)
    }

    /// Without credentials. A plugin's arguments and variables may be some.
    pub fn shown(&self) -> Value {
        let Cluster { name, server, project, namespaces, cluster_resources, labels, annotations, login } =
            &*self.cluster;
        let login = login.clone().unwrap_or_default();
        let tls = filled(json!({"insecure": login.tls.insecure}), json!({"serverName": login.tls.server_name}));
        let mut config = filled(json!({"tlsClientConfig": tls}), json!({"proxyUrl": display_url(&login.proxy_url)}));
        if let Proof::Aws(aws) = login.proof {
            let optional = json!({"roleARN": aws.role_arn, "profile": aws.profile});
            config["awsAuthConfig"] = filled(json!({"clusterName": aws.cluster_name}), optional);
        }
        let optional = json!({
            "project": project, "namespaces": namespaces, "clusterResources": cluster_resources,
            "shard": self.shard(), "labels": labels, "annotations": annotations,
        });
        filled(json!({"server": server, "name": name, "config": config}), optional)
    }
}

/// `fixed`, and those fields of `optional` that are set.
fn filled(mut fixed: Value, optional: Value) -> Value {
    let blanks = [json!(null), json!(false), json!(""), json!([]), json!({})];
    for (key, value) in optional.as_object().into_iter().flatten().filter(|(_, value)| !blanks.contains(value)) {
        fixed[key] = value.clone();
    }
    fixed
}

/// In lower case, without a port or brackets. Empty unless the URL is an HTTP one.
fn host(server: &str) -> String {
    let rest = server.strip_prefix("https://").or_else(|| server.strip_prefix("http://")).unwrap_or_default();
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.strip_prefix('[').map_or(authority.split(':').next(), |rest| rest.split(']').next());
    host.unwrap_or_default().to_ascii_lowercase()
}
