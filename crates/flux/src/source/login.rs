//! From the Secrets that a source names to its way into a server. Nothing else is ever used.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use wharf_manifest::Object;
use wharf_source::{Credentials, GitHubApp, Keyring, Login, Permits, Trust};

use super::{AUTHENTICATION_FAILED, VERIFICATION_ERROR, pull_secret};
use crate::Failure;
use crate::common::LocalName;

#[derive(Clone, Copy)]
pub(super) enum Protocol {
    Git { is_github_app: bool, with_submodules: bool },
    Index { passes_credentials: bool },
    Registry { is_plain: bool },
}

/// The names are of objects in the source's namespace.
pub struct Access<'a> {
    pub(super) url: String,
    pub(super) protocol: Protocol,
    pub(super) secret: Option<&'a str>,
    pub(super) certificates: Option<&'a str>,
    pub(super) proxy: Option<&'a str>,
    pub(super) signers: Option<&'a str>,
    /// Its image pull secrets count after `secret`.
    pub service_account: Option<&'a str>,
}

/// Those that have been found, by name.
pub type Secrets = BTreeMap<String, Object>;

pub(super) fn name(reference: &Option<LocalName>) -> Option<&str> {
    reference.as_ref().map(|it| it.name.as_str()).filter(|name| !name.is_empty())
}

/// For a server that no source names.
pub fn anonymous() -> Keyring {
    Keyring::default().within(no_local_paths())
}

/// Whatever the command line allows Argo CD's apps.
fn no_local_paths() -> Permits {
    let is_local = |url: &str| url.starts_with(['/', '.']) || url.to_ascii_lowercase().starts_with("file:");
    Permits::new("no local paths", move |url| !is_local(url.trim()))
}

impl<'a> Access<'a> {
    pub(super) fn new(url: String, protocol: Protocol) -> Self {
        Self { url, protocol, secret: None, certificates: None, proxy: None, signers: None, service_account: None }
    }

    /// `account` is the ServiceAccount, once it has been read.
    pub fn secrets<'b>(&'b self, account: Option<&'b Object>) -> impl Iterator<Item = &'b str> {
        [self.secret, self.certificates, self.proxy, self.signers].into_iter().flatten().chain(pull_secrets(account))
    }

    pub fn keyring(&self, found: &Secrets, account: Option<&Object>) -> Result<Keyring, Failure> {
        let get =
            |name: &str| found.get(name).ok_or_else(|| fault(name, "does not exist; create it beside the source"));
        let [secret, certificates, proxy, signers] =
            [self.secret, self.certificates, self.proxy, self.signers].map(|name| name.map(get).transpose());
        let (secret, mut trust) = (secret?, Trust::default());
        let mut login = Login { url: self.url.clone(), ..Login::default() };
        login.credentials = match self.protocol {
            Protocol::Git { is_github_app, .. } => self.for_git(secret, is_github_app, &mut trust)?,
            Protocol::Index { .. } => secret.map(password).transpose()?.unwrap_or_default(),
            Protocol::Registry { is_plain } => {
                (login.is_oci, login.plain_http) = (true, is_plain);
                let all = secret.map(Ok).into_iter().chain(pull_secrets(account).map(get));
                pull_secret::choose(&all.collect::<Result<Vec<_>, _>>()?, &self.url)?
            }
        };
        if let Some(holder) = certificates?.or(secret) {
            add_certificates(holder, &mut login.credentials, &mut trust)?;
        }
        login.proxy = proxy?.map(proxy_address).transpose()?.unwrap_or_default();
        if let Some(signers) = signers.map_err(|failure| Failure { reason: VERIFICATION_ERROR, ..failure })? {
            let keys = signers.at(&["data"]).as_object().into_iter().flatten();
            trust.signing_keys = keys.map(|(key, _)| text(signers, &[key])).collect();
        }
        // Submodules on the same host get the same login.
        let host = self.url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        let lent = matches!(self.protocol, Protocol::Git { with_submodules: true, .. });
        let templates = lent.then(|| Login { url: format!("{host}/"), ..login.clone() }).into_iter().collect();
        let passes = matches!(self.protocol, Protocol::Index { passes_credentials: true });
        Ok(Keyring::new(vec![login], templates, Arc::new(trust)).within(no_local_paths()).passing_credentials(passes))
    }

    fn for_git(&self, secret: Option<&Object>, is_app: bool, trust: &mut Trust) -> Result<Credentials, Failure> {
        let is_ssh = self.url.starts_with("ssh://");
        let Some(secret) = secret else {
            let message = "this needs a login; name a Secret in spec.secretRef";
            return if is_ssh || is_app {
                Err(Failure::new(AUTHENTICATION_FAILED, message))
            } else {
                Ok(<_>::default())
            };
        };
        let bearer_token = line(secret, "bearerToken");
        if is_ssh {
            trust.known_hosts = required(secret, "known_hosts")?;
            Ok(Credentials { ssh_key: required(secret, "identity")?, ..Credentials::default() })
        } else if is_app {
            Ok(Credentials { github_app: Some(github_app(secret)?), ..Credentials::default() })
        } else if !line(secret, "githubAppID").is_empty() {
            Err(fault(secret.name(), "is that of a GitHub App; set spec.provider to github"))
        } else if !bearer_token.is_empty() {
            Ok(Credentials { bearer_token, ..Credentials::default() })
        } else {
            password(secret)
        }
    }
}

fn pull_secrets(account: Option<&Object>) -> impl Iterator<Item = &str> {
    account.into_iter().flat_map(|it| it.items(&["imagePullSecrets"])).filter_map(|it| it["name"].as_str())
}

pub(super) fn fault(secret: &str, what: &str) -> Failure {
    Failure::new(AUTHENTICATION_FAILED, format!("the Secret {secret} {what}"))
}

/// Under the first of the keys that has any.
pub(super) fn text(secret: &Object, keys: &[&str]) -> String {
    let values = keys.iter().map(|key| BASE64_STANDARD.decode(secret.text(&["data", key])).unwrap_or_default());
    String::from_utf8_lossy(&values.into_iter().find(|value| !value.is_empty()).unwrap_or_default()).into_owned()
}

/// A value that was read from a file has a line end, which is no part of it.
fn line(secret: &Object, key: &str) -> String {
    text(secret, &[key]).trim_end_matches(['\r', '\n']).to_owned()
}

fn required(secret: &Object, key: &str) -> Result<String, Failure> {
    Some(line(secret, key)).filter(|it| !it.is_empty()).ok_or_else(|| fault(secret.name(), &format!("lacks {key}")))
}

pub(super) fn password(secret: &Object) -> Result<Credentials, Failure> {
    let password = line(secret, "password");
    let username = if password.is_empty() { line(secret, "username") } else { required(secret, "username")? };
    Ok(Credentials { username, password, ..Credentials::default() })
}

fn github_app(secret: &Object) -> Result<GitHubApp, Failure> {
    let number = |key: &str| {
        required(secret, key)?.trim().parse().map_err(|_| fault(secret.name(), &format!("must have a number as {key}")))
    };
    let installation = "githubAppInstallationID";
    Ok(GitHubApp {
        id: number("githubAppID")?,
        installation: (!line(secret, installation).is_empty()).then(|| number(installation)).transpose()?,
        private_key: required(secret, "githubAppPrivateKey")?,
        api_url: line(secret, "githubAppBaseURL"),
    })
}

fn add_certificates(secret: &Object, credentials: &mut Credentials, trust: &mut Trust) -> Result<(), Failure> {
    let authority = text(secret, &["ca.crt", "caFile"]);
    trust.authorities.extend((!authority.is_empty()).then(|| (Trust::ANY_HOST.to_owned(), authority)));
    credentials.client_certificate = text(secret, &["tls.crt", "certFile"]);
    credentials.client_key = text(secret, &["tls.key", "keyFile"]);
    match credentials.client_certificate.is_empty() == credentials.client_key.is_empty() {
        true => Ok(()),
        false => Err(fault(secret.name(), "must have both tls.crt and tls.key, or neither")),
    }
}

fn proxy_address(secret: &Object) -> Result<String, Failure> {
    let (address, Credentials { username, password, .. }) = (required(secret, "address")?, password(secret)?);
    let (scheme, host) = address.split_once("://").unwrap_or(("http", &address));
    let escape =
        |text: &str| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string();
    let user =
        if username.is_empty() { String::new() } else { format!("{}:{}@", escape(&username), escape(&password)) };
    Ok(format!("{scheme}://{user}{host}"))
}
