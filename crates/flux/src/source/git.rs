//! A GitRepository, and the commit that it stands for.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wharf_manifest::Object;
use wharf_source::Address;
use wharf_source::artifacts::{Refs, Sieve};

use super::login::{Access, Protocol, name};
use super::{Common, check_provider, check_url, is_version, range, unsupported};
use crate::common::LocalName;
use crate::{Artifact, Failure};

pub const FAILED: &str = "GitOperationFailed";

/// A Git repository, and what to take from it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// An https://, http:// or ssh:// address.
    pub url: String,
    /// The Secret with the login, the CA and the known hosts.
    pub secret_ref: Option<LocalName>,
    /// generic, or github for a GitHub App in the Secret.
    pub provider: String,
    /// It has no effect.
    pub service_account_name: String,
    /// How often to look for a new commit.
    pub interval: String,
    /// For listing, fetching and packing. 60s by default.
    pub timeout: String,
    pub r#ref: Ref,
    pub verify: Option<Verify>,
    /// The Secret with the address of an HTTP proxy.
    pub proxy_secret_ref: Option<LocalName>,
    /// Files to leave out, written as in .gitignore.
    pub ignore: Option<String>,
    /// Keeps the artifact as it is.
    pub suspend: bool,
    /// Fills in the submodules.
    pub recurse_submodules: bool,
    /// Refused.
    pub include: Vec<Include>,
    /// Only these folders are taken.
    pub sparse_checkout: Vec<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub other: Map<String, Value>,
}

/// The first that is set counts: commit, name, semver, tag, branch. With none, it is the branch master.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ref {
    pub branch: String,
    pub tag: String,
    /// A range of versions, of which the highest tag is taken.
    pub semver: String,
    /// A whole reference, such as refs/pull/1/head.
    pub name: String,
    pub commit: String,
}

/// Takes only commits with a good GnuPG signature.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Verify {
    /// Only HEAD is supported.
    pub mode: String,
    /// The Secret with the public keys.
    pub secret_ref: LocalName,
}

/// Files of another GitRepository.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Include {
    pub repository: LocalName,
    pub from_path: String,
    pub to_path: String,
}

/// The fields that start with observed tell how the artifact was made.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(flatten)]
    pub common: Common,
    pub included_artifacts: Vec<Artifact>,
    pub observed_ignore: Option<String>,
    pub observed_recurse_submodules: bool,
    pub observed_include: Vec<Include>,
    pub observed_sparse_checkout: Vec<String>,
    pub source_verification_mode: String,
}

impl Spec {
    pub(super) fn check(&self) -> Result<(), Failure> {
        check_url(&self.url, &["https://", "http://", "ssh://"])?;
        check_provider(if self.provider == "github" { "" } else { &self.provider }, false)?;
        if !self.include.is_empty() {
            return Err(unsupported("spec.include", "use a submodule, or a Kustomization for each repository"));
        }
        match &self.verify {
            Some(Verify { mode, .. }) if !mode.is_empty() && !mode.eq_ignore_ascii_case("HEAD") => {
                Err(unsupported(&format!("spec.verify.mode {mode:?}"), "sign the commits, and use the mode HEAD"))
            }
            _ => Ok(()),
        }
    }

    pub fn address(&self) -> Address {
        match self.url.strip_prefix("ssh://").filter(|rest| !rest.split('/').next().unwrap_or(rest).contains('@')) {
            Some(rest) => Address::new(format!("ssh://git@{rest}")),
            None => Address::new(&self.url),
        }
    }

    pub fn access(&self) -> Access<'_> {
        let protocol =
            Protocol::Git { is_github_app: self.provider == "github", with_submodules: self.recurse_submodules };
        Access {
            secret: name(&self.secret_ref),
            proxy: name(&self.proxy_secret_ref),
            signers: self.verify.as_ref().map(|verify| verify.secret_ref.name.as_str()),
            ..Access::new(self.address().url, protocol)
        }
    }

    pub fn sieve(&self) -> Sieve {
        Sieve {
            ignore: self.ignore.clone().unwrap_or_default(),
            folders: self.sparse_checkout.clone(),
            with_submodules: self.recurse_submodules,
        }
    }

    /// The fields of the status that go with a new artifact.
    pub fn observed(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("observedIgnore", json!(self.ignore)),
            ("observedRecurseSubmodules", json!(self.recurse_submodules.then_some(true))),
            ("observedSparseCheckout", json!(Some(&self.sparse_checkout).filter(|it| !it.is_empty()))),
            ("sourceVerificationMode", json!(self.verify.as_ref().map(|_| "HEAD"))),
            ("observedInclude", Value::Null),
            ("includedArtifacts", Value::Null),
        ]
    }
}

/// That of the artifact, which stays while a change of the spec fails or is suspended.
pub fn observed_sieve(source: &Object) -> Result<Sieve, Failure> {
    if !source.items(&["status", "includedArtifacts"]).is_empty() {
        return Err(unsupported("an artifact with included repositories", "let the GitRepository be reconciled"));
    }
    let folders = source.items(&["status", "observedSparseCheckout"]).iter().filter_map(Value::as_str);
    Ok(Sieve {
        ignore: source.text(&["status", "observedIgnore"]).to_owned(),
        folders: folders.map(str::to_owned).collect(),
        with_submodules: source.at(&["status", "observedRecurseSubmodules"]) == true,
    })
}

impl Ref {
    /// The revision of `commit`, given its whole SHA.
    pub fn pinned(&self, sha: &str) -> String {
        revision(if self.name.is_empty() { &self.branch } else { &self.name }, sha)
    }

    /// The revision of a reference that has no `commit`.
    pub fn choose(&self, refs: &Refs) -> Result<String, Failure> {
        let missing = |what: String| Failure::new(FAILED, format!("the repository has no {what}"));
        let check = "check spec.ref, and that it has been pushed";
        let (kind, prefix, name) = match self {
            Self { name, .. } if !name.is_empty() => ("reference", "", name.as_str()),
            Self { semver, .. } if !semver.is_empty() => {
                let tag = range(semver)?.highest(refs.tags().filter(|tag| is_version(tag)));
                ("tag", "refs/tags/", tag.ok_or_else(|| missing(format!("tag in the range {semver:?}; {check}")))?)
            }
            Self { tag, .. } if !tag.is_empty() => ("tag", "refs/tags/", tag.as_str()),
            Self { branch, .. } if !branch.is_empty() => ("branch", "refs/heads/", branch.as_str()),
            _ => ("branch", "refs/heads/", "master"),
        };
        let sha = refs.get(&format!("{prefix}{}", name.trim_end_matches("^{}")));
        Ok(revision(name, sha.ok_or_else(|| missing(format!("{kind} {name:?}; {check}")))?))
    }
}

pub fn revision(name: &str, sha: &str) -> String {
    if name.is_empty() { format!("sha1:{sha}") } else { format!("{name}@sha1:{sha}") }
}

/// Old versions of Flux wrote a slash before it.
pub fn commit_of(revision: &str) -> &str {
    revision.rsplit([':', '/']).next().unwrap_or(revision)
}
