//! Which forge a generator names, where that is, and how to get in.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Error;
use crate::fields::Fields;

const OTHERS: [&str; 6] = ["gitea", "bitbucket", "bitbucketServer", "azuredevops", "azureDevOps", "awsCodeCommit"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Forge {
    GitHub,
    GitLab,
}

pub(crate) struct Site {
    pub forge: Forge,
    /// As written, and empty for the public one.
    pub api: String,
    pub insecure: bool,
    pub token_ref: Option<(String, String)>,
    pub ca_ref: Option<(String, String)>,
    pub app_secret: String,
}

impl Site {
    /// With the provider's other options.
    pub fn read(generator: &mut Fields) -> Result<(Self, Fields), Error> {
        if let Some(other) = OTHERS.into_iter().find(|it| generator.has(it)) {
            return Err(generator.wrong(other, "is not supported; only github and gitlab are"));
        }
        let (forge, mut provider) = match (generator.map("github")?, generator.map("gitlab")?) {
            (Some(provider), None) => (Forge::GitHub, provider),
            (None, Some(provider)) => (Forge::GitLab, provider),
            _ => return Err(generator.lacks("exactly one of github and gitlab")),
        };
        let (api, token_ref) = (provider.text("api")?, provider.reference("tokenRef", "secretName")?);
        if !api.is_empty() && !is_plain_address(&api) {
            return Err(provider.wrong("api", "must be an https:// or http:// address, with no login and no query"));
        }
        let mut site = Self { forge, api, insecure: false, token_ref, ca_ref: None, app_secret: String::new() };
        match forge {
            Forge::GitHub => site.app_secret = provider.text("appSecretName")?,
            Forge::GitLab => {
                site.insecure = provider.flag("insecure", false)?;
                site.ca_ref = provider.reference("caRef", "configMapName")?;
            }
        }
        site.token_ref.take_if(|_| !site.app_secret.is_empty());
        Ok((site, provider))
    }

    pub fn api(&self) -> &str {
        if self.api.is_empty() { self.forge.public_api() } else { &self.api }
    }
}

impl Forge {
    pub fn public_api(self) -> &'static str {
        match self {
            Self::GitHub => "https://api.github.com/",
            Self::GitLab => "https://gitlab.com/",
        }
    }

    /// What paths are added to. As in Argo CD, `api` may name just the server.
    pub fn base(self, api: &str) -> String {
        let (api, origin) = (api.trim_end_matches('/'), origin(api));
        let version = match self {
            Self::GitHub if origin.contains("://api.") || origin.contains(".api.") => "",
            Self::GitHub => "/api/v3",
            Self::GitLab => "/api/v4",
        };
        format!("{}{version}", api.strip_suffix(version).unwrap_or(api))
    }
}

pub(crate) fn is_plain_address(url: &str) -> bool {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://")).unwrap_or_default();
    !rest.is_empty() && !rest.starts_with('/') && rest.chars().all(|it| it.is_ascii_graphic() && !"@?#\\".contains(it))
}

/// The scheme and all up to the path, in lower case and without a port that goes without saying.
pub(crate) fn origin(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let origin = format!("{scheme}://{}", rest.split(['/', '?', '#']).next().unwrap_or_default()).to_ascii_lowercase();
    origin.strip_suffix(if origin.starts_with("https:") { ":443" } else { ":80" }).unwrap_or(&origin).to_owned()
}

/// For one segment of a path, or one value of a query.
pub(crate) fn escape(text: &str) -> String {
    const SIGNS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, SIGNS).to_string()
}

/// GitLab may take what follows a dot for the name of a format.
pub(crate) fn escape_for_gitlab(text: &str) -> String {
    escape(text).replace('.', "%2E")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_added_where_it_is_missing() {
        for (forge, api, base) in [
            (Forge::GitHub, "https://api.github.com/", "https://api.github.com"),
            (Forge::GitHub, "https://eu.api.example.com", "https://eu.api.example.com"),
            (Forge::GitHub, "https://git.example.com", "https://git.example.com/api/v3"),
            (Forge::GitHub, "https://git.example.com/api/v3/", "https://git.example.com/api/v3"),
            (Forge::GitLab, "https://gitlab.com/", "https://gitlab.com/api/v4"),
            (Forge::GitLab, "https://api.example.com/lab/api/v4", "https://api.example.com/lab/api/v4"),
        ] {
            assert_eq!(forge.base(api), base);
        }
    }

    #[test]
    fn only_the_same_server_has_the_same_origin() {
        assert_eq!(origin("https://Example.com:443/a?b"), origin("https://example.com"));
        for other in ["http://example.com", "https://example.com:8443", "https://example.com@example.org", "/a"] {
            assert_ne!(origin(other), origin("https://example.com"), "{other}");
        }
    }
}
