//! The clusters that apps may deploy to: our own, and those of the cluster Secrets.

mod config;
pub mod stored;
#[cfg(test)]
mod stored_tests;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use wharf_engine::login::Login;
use wharf_manifest::{LAST_APPLIED, Object, ObjectKey};

use crate::SECRET_TYPE;
use crate::spec::Destination;
use crate::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    /// May be empty.
    pub name: String,
    /// With no slash at its end.
    pub server: String,
    /// The project that may use it without listing it.
    pub project: String,
    /// The only namespaces that may be read and written; all if empty.
    pub namespaces: Vec<String>,
    /// Whether cluster-scoped objects are allowed though `namespaces` is set.
    pub cluster_resources: bool,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// None for the controller's own connection.
    pub login: Option<Login>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Clusters {
    /// In the order of their Secrets' names.
    entries: Vec<Entry>,
    in_cluster_enabled: bool,
    /// What is wrong with each Secret, by its name.
    pub warnings: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    cluster: Arc<Cluster>,
    /// A Secret that cannot be read still claims its name and server, so that nothing else stands in for it.
    fault: Option<String>,
}

impl Default for Clusters {
    fn default() -> Self {
        Self::read(&[], true)
    }
}

impl Clusters {
    /// Secrets of other types are passed over.
    pub fn read(secrets: &[&Object], in_cluster_enabled: bool) -> Self {
        let mut secrets: Vec<_> =
            secrets.iter().filter(|secret| secret.label(SECRET_TYPE) == Some("cluster")).collect();
        secrets.sort_by_key(|secret| secret.name());
        let mut clusters = Self { entries: Vec::new(), in_cluster_enabled, warnings: BTreeMap::new() };
        for secret in secrets {
            let mut warnings = Vec::new();
            let entry = Entry::read(secret, &mut warnings);
            if entry.fault.is_none() && clusters.at(&entry.cluster.server).is_some() {
                warnings
                    .push("another Secret has the same server, and apps that give that server use the other".into());
            }
            if !warnings.is_empty() {
                clusters.warnings.insert(secret.name().to_owned(), warnings);
            }
            clusters.entries.push(entry);
        }
        if clusters.at(IN_CLUSTER_SERVER).is_none() {
            clusters.entries.push(Entry { cluster: Arc::new(Cluster::own()), fault: None });
        }
        clusters
    }

    /// Every cluster that can be used.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        let sound = self.entries.iter().filter(|entry| entry.fault.is_none()).map(|entry| &entry.cluster);
        sound.filter(|cluster| self.in_cluster_enabled || !cluster.is_own())
    }

    pub fn resolve(&self, destination: &Destination) -> Result<Arc<Cluster>, String> {
        let Destination { server, name, .. } = destination;
        if server.is_empty() == name.is_empty() {
            return Err("spec.destination needs either server or name, and not both".to_owned());
        }
        let found = if name.is_empty() { self.at(server.trim_end_matches('/')) } else { self.named(name)? };
        let entry = found.ok_or_else(|| {
            let (key, value) = if name.is_empty() { ("server", server) } else { ("name", name) };
            format!(
                "no cluster has the {key} {value}: add a Secret with that {key} and the label {SECRET_TYPE}=cluster, \
                 or correct spec.destination"
            )
        })?;
        if entry.cluster.is_own() && !self.in_cluster_enabled {
            return Err("cluster.inClusterEnabled in argocd-cm forbids deploying to the controller's own cluster: \
                        set it to true, or choose another destination"
                .to_owned());
        }
        entry.fault.clone().map_or_else(|| Ok(entry.cluster.clone()), Err)
    }

    fn at(&self, server: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.cluster.server == server)
    }

    fn named(&self, name: &str) -> Result<Option<&Entry>, String> {
        // Without a Secret, our own cluster is last, and yields its name to any Secret that takes it.
        let is_implied = |entry: &&Entry| *entry.cluster == Cluster::own();
        let mut found = self.entries.iter().filter(|entry| entry.cluster.name == name && !is_implied(entry));
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => Err(format!(
                "two clusters have the name {name}, at {} and {}: rename one in its Secret, or give spec.destination.server",
                one.cluster.server, other.cluster.server
            )),
            (None, _) if name == IN_CLUSTER_NAME => Ok(self.at(IN_CLUSTER_SERVER)),
            (one, _) => Ok(one),
        }
    }
}

impl Entry {
    fn read(secret: &Object, warnings: &mut Vec<String>) -> Self {
        let text = |key| {
            let bytes = STANDARD.decode(secret.text(&["data", key])).unwrap_or_default();
            String::from_utf8_lossy(&bytes).trim().to_owned()
        };
        let metadata = |field, dropped: &[&str]| {
            let pairs = secret.at(&["metadata", field]).as_object().into_iter().flatten();
            (pairs.filter(|(key, _)| !dropped.contains(&key.as_str())))
                .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
                .collect()
        };
        let server = text("server").trim_end_matches('/').to_owned();
        let login = config::read(&server, &text("config"), warnings);
        let fault = login.as_ref().err().map(|fault| {
            warnings.push(fault.clone());
            format!("the cluster Secret {} cannot be used: {fault}", secret.name())
        });
        let namespaces = text("namespaces");
        let cluster = Cluster {
            name: text("name"),
            // One with a password in it is refused, and must not be shown.
            server: if server.contains('@') { String::new() } else { server },
            project: text("project"),
            namespaces: namespaces.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect(),
            cluster_resources: text("clusterResources") == "true",
            labels: metadata("labels", &[SECRET_TYPE]),
            annotations: metadata("annotations", &[LAST_APPLIED, "managed-by"]),
            login: login.ok().flatten(),
        };
        Self { cluster: Arc::new(cluster), fault }
    }
}

impl Cluster {
    /// The cluster that the controller runs in, when no Secret describes it.
    pub fn own() -> Self {
        Self { name: IN_CLUSTER_NAME.to_owned(), server: IN_CLUSTER_SERVER.to_owned(), ..Self::default() }
    }

    pub fn is_own(&self) -> bool {
        self.server == IN_CLUSTER_SERVER
    }

    pub fn serves_namespace(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|listed| listed == namespace)
    }

    /// The namespaces in which to list a kind, if any. The empty one stands for the whole cluster.
    pub fn scopes(&self, is_namespaced: bool) -> Vec<&str> {
        match is_namespaced {
            _ if self.namespaces.is_empty() => vec![""],
            true => self.namespaces.iter().map(String::as_str).collect(),
            false => self.cluster_resources.then_some("").into_iter().collect(),
        }
    }

    /// Whether its Secret lets us manage the object. One with no namespace is cluster-scoped.
    pub fn check_object(&self, key: &ObjectKey) -> Result<(), String> {
        let cure = match &*key.namespace {
            namespace if self.serves_namespace(namespace) => return Ok(()),
            "" if self.cluster_resources => return Ok(()),
            "" => "set clusterResources to true".to_owned(),
            namespace => format!("add {namespace} to namespaces"),
        };
        Err(format!(
            "{key} cannot be managed, as {self} is limited to the namespaces {}: {cure} in the cluster's Secret",
            self.namespaces.join(", ")
        ))
    }
}

/// `the cluster prod (https://prod.example.com)`
impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.name {
            "" => write!(f, "the cluster {}", self.server),
            name => write!(f, "the cluster {name} ({})", self.server),
        }
    }
}
