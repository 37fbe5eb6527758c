//! How to reach a cluster other than through the controller's own connection. Debug shows no credential.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

#[derive(Clone, Default, PartialEq)]
pub struct Login {
    pub server: String,
    /// The server is the one that this Pod runs in, so its address and authority are the Pod's.
    pub is_own_server: bool,
    pub tls: Tls,
    pub proof: Proof,
    /// May hold a password.
    pub proxy_url: String,
}

/// Certificates and keys are PEM. What is empty is absent.
#[derive(Clone, Default, PartialEq)]
pub struct Tls {
    pub insecure: bool,
    pub server_name: String,
    pub authority: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// What says who we are, besides a client certificate.
#[derive(Clone, Default, PartialEq)]
pub enum Proof {
    #[default]
    None,
    Bearer(String),
    Basic {
        username: String,
        password: String,
    },
    Exec(Exec),
    Aws(Aws),
}

/// A credential plugin, as in a kubeconfig.
#[derive(Clone, Default, PartialEq)]
pub struct Exec {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub api_version: String,
    pub install_hint: String,
    pub provide_cluster_info: bool,
    /// Passed on with the cluster's details.
    pub config: Value,
}

/// An EKS cluster.
#[derive(Clone, Default, PartialEq)]
pub struct Aws {
    pub cluster_name: String,
    pub role_arn: String,
    pub profile: String,
    /// Laid over the process's environment.
    pub env: BTreeMap<String, String>,
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("server", &self.server).finish_non_exhaustive()
    }
}
