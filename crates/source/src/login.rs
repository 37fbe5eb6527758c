//! How to get into one repository. Nothing here has `Debug`, so that none of it can be printed.

use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Login {
    pub url: String,
    /// What a chart's dependencies may call it.
    pub name: String,
    pub credentials: Credentials,
    /// Why it cannot be used. An app that needs it fails with these words.
    pub problem: Option<String>,
    /// Believes any certificate or host key.
    pub insecure: bool,
    /// Sends the password without waiting to be asked.
    pub force_basic_auth: bool,
    pub is_oci: bool,
    /// For a registry.
    pub plain_http: bool,
    pub lfs: bool,
    /// How many commits to fetch. Zero fetches one too, since nothing reads history.
    pub depth: u32,
    pub proxy: String,
    pub no_proxy: String,
}

/// Whatever is empty is not set.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub username: String,
    pub password: String,
    pub bearer_token: String,
    pub ssh_key: String,
    /// PEM, as is its key.
    pub client_certificate: String,
    pub client_key: String,
    pub github_app: Option<GitHubApp>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GitHubApp {
    pub id: u64,
    /// Without it, GitHub is asked which installation has the repository.
    pub installation: Option<u64>,
    pub private_key: String,
    /// Empty for github.com.
    pub api_url: String,
}

impl Login {
    pub(crate) fn completed_by(self, template: &Self) -> Self {
        let or = |own: String, lent: &String| if own.is_empty() { lent.clone() } else { own };
        Self {
            credentials: template.credentials.clone(),
            problem: self.problem.or_else(|| template.problem.clone()),
            insecure: self.insecure || template.insecure,
            force_basic_auth: self.force_basic_auth || template.force_basic_auth,
            plain_http: self.plain_http || template.plain_http,
            lfs: self.lfs || template.lfs,
            depth: self.depth.max(template.depth),
            proxy: or(self.proxy, &template.proxy),
            no_proxy: or(self.no_proxy, &template.no_proxy),
            ..self
        }
    }
}

impl Credentials {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The value of an `Authorization` header.
    pub(crate) fn authorization(&self) -> Option<String> {
        let Self { username, password, bearer_token, .. } = self;
        if !bearer_token.is_empty() {
            return Some(format!("Bearer {bearer_token}"));
        }
        let is_set = !username.is_empty() || !password.is_empty();
        is_set.then(|| format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}"))))
    }
}
