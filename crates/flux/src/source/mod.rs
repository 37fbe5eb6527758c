//! GitRepository, OCIRepository, HelmRepository and HelmChart.

pub mod chart;
pub mod git;
mod login;
pub mod oci;
mod pull_secret;
pub mod repository;
mod status;
#[cfg(test)]
mod tests;

use std::time::Duration;

use wharf_manifest::{Object, ObjectKey};
use wharf_source::Error;
use wharf_source::semver::{Range, Version};

pub use self::login::{Access, Secrets, anonymous};
pub use self::status::{
    Common, MADE_FROM, Made, Notice, Standing, default_address, is_ours, is_served_at, patch_to_progress,
    patch_to_static, report,
};
use crate::{Failure, Kind, duration, spec_of};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub const KINDS: [Kind; 4] = [Kind::GitRepository, Kind::OciRepository, Kind::HelmRepository, Kind::HelmChart];
pub const AUTHENTICATION_FAILED: &str = "AuthenticationFailed";
pub const VERIFICATION_ERROR: &str = "VerificationError";
const URL_INVALID: &str = "URLInvalid";
const NOT_SUPPORTED: &str = "FeatureNotSupported";

/// The spec of a source that can be run.
pub enum Source {
    Git(git::Spec),
    Oci(oci::Spec),
    Repository(repository::Spec),
    Chart(chart::Spec),
}

impl Source {
    /// Every failure is final.
    pub fn read(object: &Object) -> Result<Self, Failure> {
        let source = match Kind::of(&object.key()) {
            Some(Kind::GitRepository) => spec_of(object).map(Self::Git),
            Some(Kind::OciRepository) => spec_of(object).map(Self::Oci),
            Some(Kind::HelmRepository) => spec_of(object).map(Self::Repository),
            Some(Kind::HelmChart) => spec_of(object).map(Self::Chart),
            _ => Err(format!("a {} is run only by another controller", object.kind())),
        };
        let source = source.map_err(|fault| Failure::stalled("InvalidSpec", fault))?;
        for field in ["interval", "timeout"] {
            let text = object.text(&["spec", field]);
            if !text.is_empty() && duration(text).is_none() {
                return Err(Failure::stalled("InvalidSpec", format!("write spec.{field} as a duration such as 5m")));
            }
        }
        let (checked, unknown) = match &source {
            Self::Git(spec) => (spec.check(), &spec.other),
            Self::Oci(spec) => (spec.check(), &spec.other),
            Self::Repository(spec) => (spec.check(), &spec.other),
            Self::Chart(spec) => (spec.check(), &spec.other),
        };
        // A field of a newer Flux may say which files to take, or whom to believe.
        match unknown.keys().next() {
            Some(field) => Err(unsupported(&format!("spec.{field}"), "remove it")),
            None => checked.map(|()| source),
        }
    }

    /// None for a HelmChart, which uses that of its source.
    pub fn access(&self) -> Option<Access<'_>> {
        match self {
            Self::Git(spec) => Some(spec.access()),
            Self::Oci(spec) => Some(spec.access()),
            Self::Repository(spec) => Some(spec.access()),
            Self::Chart(_) => None,
        }
    }
}

/// Why the source is refused, if it is, and what of it has no effect.
pub fn review(source: &Object) -> (Option<String>, Vec<String>) {
    (Source::read(source).err().map(|failure| failure.message), not_honoured(source).into_iter().collect())
}

fn not_honoured(source: &Object) -> Option<String> {
    let note = match (source.kind(), source.at(&["spec"])) {
        (_, spec) if !spec["accessFrom"].is_null() => {
            "spec.accessFrom has no effect; to keep other namespaces out, set flux.noCrossNamespaceRefs"
        }
        ("GitRepository", spec) if spec["serviceAccountName"].as_str().is_some_and(|name| !name.is_empty()) => {
            "spec.serviceAccountName has no effect; the login comes from spec.secretRef"
        }
        _ => return None,
    };
    Some(note.to_owned())
}

/// The Secrets that it names, or a HelmChart's source.
pub fn inputs(source: &Object) -> Vec<ObjectKey> {
    let secret = |name: &str| ObjectKey::new("", "Secret", source.namespace(), name);
    match Source::read(source) {
        Ok(Source::Chart(spec)) => vec![spec.source(source.namespace())],
        Ok(spec) => spec.access().map(|access| access.secrets(None).map(secret).collect()).unwrap_or_default(),
        Err(_) => Vec::new(),
    }
}

/// Differs when one of the [`inputs`] has changed in a way that matters.
pub fn state_of_input(input: &Object) -> String {
    let [revision, digest] = ["revision", "digest"].map(|field| input.text(&["status", "artifact", field]));
    match input.group() {
        Kind::SOURCE_GROUP => format!("{} {} {revision} {digest}", input.uid(), crate::generation(input)),
        _ => input.resource_version().to_owned(),
    }
}

/// None if it is looked at only when it changes.
pub fn interval(source: &Object) -> Option<Duration> {
    let interval = duration(source.text(&["spec", "interval"])).unwrap_or(DEFAULT_INTERVAL);
    (!interval.is_zero()).then(|| interval.max(SHORTEST_INTERVAL))
}

pub fn timeout(source: &Object) -> Duration {
    duration(source.text(&["spec", "timeout"])).unwrap_or(DEFAULT_TIMEOUT)
}

/// A HelmRepository of the type `oci` is only an address and a login, and has no status.
pub fn is_static(source: &Object) -> bool {
    source.kind() == Kind::HelmRepository.name() && source.text(&["spec", "type"]) == "oci"
}

/// The fetching code names the places where Argo CD keeps things.
const CURES: [(&str, &str); 10] = [
    ("to argocd-ssh-known-hosts-cm", "to known_hosts in its Secret"),
    ("add that to argocd-tls-certs-cm", "put that into ca.crt of its certSecretRef or, for Git, its secretRef"),
    ("not in argocd-gpg-keys-cm", "not in the Secret of spec.verify"),
    ("add a repository Secret", "name a Secret in spec.secretRef"),
    ("sshPrivateKey", "identity"),
    ("tlsClientCertData or tlsClientCertKey", "tls.crt or tls.key"),
    ("githubAppEnterpriseBaseUrl", "githubAppBaseURL"),
    ("as targetRevision", "in spec.ref"),
    ("set enableLfs in the repository's Secret", "keep it in Git itself"),
    ("; make that the app's repository", "; make that the HelmRepository"),
];

/// In the words of Flux's fields.
pub fn explain(error: &Error) -> String {
    match error {
        Error::Forbidden { url } => format!("{url} is a local path; use an https://, ssh:// or oci:// address"),
        _ => CURES.iter().fold(error.to_string(), |text, (theirs, ours)| text.replace(theirs, ours)),
    }
}

/// `reason` is for all that has no reason of its own.
pub fn failure(reason: &'static str, error: &Error) -> Failure {
    match error {
        Error::Url { .. } => Failure::stalled(URL_INVALID, explain(error)),
        Error::Signature { .. } => Failure::new("InvalidCommitSignature", explain(error)),
        Error::Cache(_) => Failure::new("ArchiveOperationFailed", explain(error)),
        _ => Failure::new(reason, explain(error)),
    }
}

fn check_url(url: &str, schemes: &[&str]) -> Result<(), Failure> {
    match schemes.iter().any(|scheme| url.starts_with(scheme)) {
        true => Ok(()),
        false => Err(Failure::stalled(URL_INVALID, format!("spec.url must start with {}", schemes.join(" or ")))),
    }
}

/// A Secret wins over a provider in Flux too.
fn check_provider(provider: &str, has_secret: bool) -> Result<(), Failure> {
    if has_secret || matches!(provider, "" | "generic") {
        return Ok(());
    }
    let cure = "set it to generic, and name a Secret in spec.secretRef if a login is needed";
    let message = format!("spec.provider is {provider:?}, but the controller lends no cloud identity; {cure}");
    Err(Failure::stalled("InvalidProviderConfiguration", message))
}

fn unsupported(what: &str, cure: &str) -> Failure {
    Failure::stalled(NOT_SUPPORTED, format!("{what} is not supported, and it is not safe to ignore; {cure}"))
}

fn range(text: &str) -> Result<Range, Failure> {
    let fault = || Failure::stalled("InvalidSpec", format!("spec.ref.semver is {text:?}; write a range such as 1.x"));
    Range::parse(text).ok_or_else(fault)
}

/// To Flux a tag is a version only with all three numbers.
fn is_version(tag: &str) -> bool {
    Version::parse(tag).is_some() && wharf_source::semver::is_exact(tag)
}
