//! A HelmRepository.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use wharf_source::Address;

use super::login::{Access, Protocol, name};
use super::{Common, check_provider, check_url};
use crate::Failure;
use crate::common::LocalName;

/// Where charts come from.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// The folder of index.yaml or, for the type oci, oci://registry/folder.
    pub url: String,
    /// The Secret with username and password, or an image pull secret.
    pub secret_ref: Option<LocalName>,
    /// The Secret with ca.crt, tls.crt and tls.key.
    pub cert_secret_ref: Option<LocalName>,
    /// Sends the login also to the other hosts that the index names.
    pub pass_credentials: bool,
    /// How often to download the index. 1m by default.
    pub interval: String,
    /// For the type oci: the registry speaks plain HTTP.
    pub insecure: bool,
    /// For downloading the index or a chart. 60s by default.
    pub timeout: String,
    /// Keeps the index as it is.
    pub suspend: bool,
    pub access_from: Option<AccessFrom>,
    /// default or oci.
    pub r#type: String,
    /// For the type oci. Any but generic needs a Secret.
    pub provider: String,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

/// It has no effect, in Flux or here.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AccessFrom {
    pub namespace_selectors: Vec<Selector>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub match_labels: BTreeMap<String, String>,
}

/// Empty for the type oci.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    pub common: Common,
    /// Always leads to the newest index.
    pub url: String,
}

impl Spec {
    pub(super) fn check(&self) -> Result<(), Failure> {
        match self.r#type.as_str() {
            "oci" => check_url(&self.url, &["oci://"]).and(check_provider(&self.provider, self.secret_ref.is_some())),
            _ if self.url.starts_with("oci://") => {
                Err(Failure::stalled(super::URL_INVALID, "spec.url starts with oci://, so set spec.type to oci"))
            }
            _ => check_url(&self.url, &["https://", "http://"]),
        }
    }

    pub fn is_oci(&self) -> bool {
        self.r#type == "oci"
    }

    pub fn address_of(&self, chart: &str) -> Address {
        Address { url: self.url.clone(), chart: chart.to_owned() }
    }

    /// An address with no chart would be taken for Git's.
    pub fn address_of_index(&self) -> Address {
        self.address_of("index.yaml")
    }

    /// Whether a chart's dependency that names this address comes from here.
    pub fn serves(&self, url: &str) -> bool {
        let plain = |url: &str| wharf_source::display_url(url.trim_start_matches("oci://").trim_end_matches('/'));
        plain(&self.url) == plain(url)
    }

    pub fn access(&self) -> Access<'_> {
        let protocol = match self.is_oci() {
            true => Protocol::Registry { is_plain: self.insecure },
            false => Protocol::Index { passes_credentials: self.pass_credentials },
        };
        Access {
            secret: name(&self.secret_ref),
            certificates: name(&self.cert_secret_ref),
            ..Access::new(self.url.clone(), protocol)
        }
    }
}
