//! An OCIRepository, and the layer that it stands for.

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use wharf_manifest::Object;
use wharf_source::artifacts::{Layer, Origin, Sieve, Ware};
use wharf_source::{Address, Files};

use super::login::{Access, Protocol, name};
use super::{Common, check_provider, check_url, is_version, range, unsupported};
use crate::Failure;
use crate::common::LocalName;

pub const FAILED: &str = "OCIArtifactPullFailed";

/// A repository of an OCI registry, and what to take from it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// oci://registry/name, with no tag.
    pub url: String,
    pub r#ref: Ref,
    pub layer_selector: Option<LayerSelector>,
    /// Any but generic needs a Secret.
    pub provider: String,
    /// The Secret with the login, in the form of an image pull secret.
    pub secret_ref: Option<LocalName>,
    pub verify: Option<Verify>,
    /// The ServiceAccount whose image pull secrets have the login.
    pub service_account_name: String,
    /// The Secret with ca.crt, tls.crt and tls.key.
    pub cert_secret_ref: Option<LocalName>,
    /// The Secret with the address of an HTTP proxy.
    pub proxy_secret_ref: Option<LocalName>,
    /// How often to look for a new digest.
    pub interval: String,
    /// For listing, pulling and packing. 60s by default.
    pub timeout: String,
    /// Files to leave out, written as in .gitignore.
    pub ignore: Option<String>,
    /// The registry speaks plain HTTP.
    pub insecure: bool,
    /// Keeps the artifact as it is.
    pub suspend: bool,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

/// The first that is set counts: digest, semver, tag. With none, it is the tag latest.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Ref {
    pub digest: String,
    /// A range of versions, of which the highest tag is taken.
    pub semver: String,
    /// A regular expression that the tags for semver must match.
    pub semver_filter: String,
    pub tag: String,
}

/// Which layer to take. By default the first, unpacked.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LayerSelector {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub media_type: String,
    /// extract, or copy to keep the layer as it is.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub operation: String,
}

/// A check of signatures. It is refused.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Verify {
    pub provider: String,
    pub secret_ref: Option<LocalName>,
    #[serde(rename = "matchOIDCIdentity")]
    pub match_oidc_identity: Vec<Identity>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Identity {
    pub issuer: String,
    pub subject: String,
}

/// The fields that start with observed tell how the artifact was made.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    pub common: Common,
    /// Always leads to the newest artifact.
    pub url: String,
    pub observed_ignore: Option<String>,
    pub observed_layer_selector: Option<LayerSelector>,
}

/// What is made of a manifest.
pub struct Cut {
    selector: LayerSelector,
    ignore: String,
}

pub(super) fn check_unverified(verify: Option<&Verify>) -> Result<(), Failure> {
    verify.map_or(Ok(()), |_| Err(unsupported("spec.verify", "remove it, or leave the object to Flux's controller")))
}

impl Spec {
    pub(super) fn check(&self) -> Result<(), Failure> {
        check_url(&self.url, &["oci://"])?;
        check_provider(&self.provider, self.secret_ref.is_some())?;
        check_unverified(self.verify.as_ref())?;
        match self.layer_selector.as_ref().map_or("", |it| it.operation.as_str()) {
            "" | "extract" | "copy" => Ok(()),
            _ => Err(Failure::stalled("InvalidSpec", "spec.layerSelector.operation must be extract or copy")),
        }
    }

    pub fn address(&self) -> Address {
        Address::new(&self.url)
    }

    pub fn access(&self) -> Access<'_> {
        Access {
            secret: name(&self.secret_ref),
            certificates: name(&self.cert_secret_ref),
            proxy: name(&self.proxy_secret_ref),
            service_account: Some(self.service_account_name.as_str()).filter(|name| !name.is_empty()),
            ..Access::new(self.url.clone(), Protocol::Registry { is_plain: self.insecure })
        }
    }

    pub fn cut(&self) -> Cut {
        Cut {
            selector: self.layer_selector.clone().unwrap_or_default(),
            ignore: self.ignore.clone().unwrap_or_default(),
        }
    }

    /// The fields of the status that go with a new artifact.
    pub fn observed(&self) -> Vec<(&'static str, Value)> {
        vec![("observedIgnore", json!(self.ignore)), ("observedLayerSelector", json!(self.layer_selector))]
    }
}

impl Cut {
    /// That of the artifact, which stays while a change of the spec fails or is suspended.
    pub fn observed(source: &Object) -> Self {
        let selector = LayerSelector::deserialize(source.at(&["status", "observedLayerSelector"])).unwrap_or_default();
        Self { selector, ignore: source.text(&["status", "observedIgnore"]).to_owned() }
    }

    pub fn ware(&self, address: &Address, revision: &str) -> Ware {
        match self.selector.operation.as_str() {
            "copy" => Ware::Layer(self.layer(address, revision)),
            _ => Ware::Tarball(self.files(address, revision)),
        }
    }

    pub fn files(&self, address: &Address, revision: &str) -> Files {
        // A layer that is copied keeps all its files.
        let ignore = if self.selector.operation == "copy" { "!*" } else { &self.ignore };
        Sieve { ignore: ignore.to_owned(), ..Sieve::default() }.over(Origin::Layer(self.layer(address, revision)))
    }

    fn layer(&self, address: &Address, revision: &str) -> Layer {
        Layer { manifest: address.at(digest_of(revision)), media_type: self.selector.media_type.clone() }
    }
}

impl Ref {
    /// The tag for `semver`. `tags` have `+` for `_`, as Helm's versions do.
    pub fn highest(&self, tags: &[String]) -> Result<String, Failure> {
        let filter = Regex::new(&self.semver_filter);
        let filter =
            filter.map_err(|error| Failure::stalled("InvalidSpec", format!("spec.ref.semverFilter: {error}")))?;
        let tags =
            tags.iter().map(String::as_str).filter(|it| is_version(it) && filter.is_match(&it.replace('+', "_")));
        let none = format!("the repository has no tag in the range {:?}; check spec.ref", self.semver);
        let tag = range(&self.semver)?.highest(tags).ok_or_else(|| Failure::new("ReadOperationFailed", none))?;
        Ok(tag.replace('+', "_"))
    }

    pub fn plain_tag(&self) -> &str {
        if self.tag.is_empty() { "latest" } else { &self.tag }
    }
}

pub fn digest_of(revision: &str) -> &str {
    revision.rsplit('@').next().unwrap_or(revision)
}
