//! All that one app may use to get its files.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::digest::fingerprint;
use crate::login::Login;
use crate::url::{Remote, host, is_within, normalise};
use crate::{Error, display_url};

/// The default has no logins and permits every address.
#[derive(Clone)]
pub struct Keyring {
    keys: Arc<Keys>,
    permits: Permits,
    passes_credentials: bool,
}

/// Each login is beside its normalised address.
struct Keys {
    repositories: Vec<(String, Login)>,
    templates: Vec<(String, Login)>,
    trust: Arc<Trust>,
    trust_fingerprint: [u8; 32],
    fingerprint: [u8; 32],
}

/// Whom we believe. None of it is secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Trust {
    /// In OpenSSH's format.
    pub known_hosts: String,
    /// PEM certificates, by host name without a port, or under [`Self::ANY_HOST`].
    pub authorities: BTreeMap<String, String>,
    /// Armoured GnuPG public keys.
    pub signing_keys: Vec<String>,
}

impl Trust {
    pub const ANY_HOST: &str = "*";

    pub(crate) fn authorities_of(&self, url: &str) -> Option<&String> {
        self.authorities.get(&host(url)).or_else(|| self.authorities.get(Self::ANY_HOST))
    }
}

impl Keyring {
    /// A repository's login is for its address alone, and a template's for all that start with its address. Of two
    /// for one address, the first counts.
    pub fn new(repositories: Vec<Login>, templates: Vec<Login>, trust: Arc<Trust>) -> Self {
        let trust_fingerprint = fingerprint(&trust);
        let fingerprint = fingerprint(&(&repositories, &templates, trust_fingerprint));
        let repositories = repositories.into_iter().map(|login| (key(&login.url), login)).collect();
        let templates = templates.into_iter().map(|login| (key(&login.url), login)).collect();
        let keys = Keys { repositories, templates, trust, trust_fingerprint, fingerprint };
        Self { keys: Arc::new(keys), permits: Permits::default(), passes_credentials: false }
    }

    /// The same logins, for the addresses that `permits` allows.
    pub fn within(self, permits: Permits) -> Self {
        Self { permits, ..self }
    }

    /// Helm's `passCredentials`: a chart repository's login also goes to the hosts that its index names.
    pub fn passing_credentials(self, passes_credentials: bool) -> Self {
        Self { passes_credentials, ..self }
    }

    pub fn permits(&self, url: &str) -> bool {
        self.permits.rule.as_ref().is_none_or(|rule| rule(url))
    }

    /// The repository's own login. If that has no credentials, the template with the longest address lends them.
    pub fn login(&self, url: &str) -> Login {
        let wanted = key(url);
        let own = self.keys.repositories.iter().find(|(url, _)| *url == wanted);
        // A registry's Secret names a folder, and charts lie below it.
        let own = own.or_else(|| longest(self.keys.repositories.iter().filter(|(_, login)| login.is_oci), &wanted));
        let own = own.map(|(_, login)| login.clone()).unwrap_or_default();
        match longest(self.keys.templates.iter(), &wanted) {
            Some((_, template)) if own.credentials.is_empty() => own.completed_by(template),
            _ => own,
        }
    }

    /// The repository that a chart's dependency calls `@name`.
    pub(crate) fn named(&self, name: &str) -> Option<&Login> {
        self.keys.repositories.iter().map(|(_, login)| login).find(|login| !name.is_empty() && login.name == name)
    }

    /// How to reach `url`, with the login that is kept for `known_as`.
    pub(crate) fn remote(&self, url: &str, known_as: &str) -> Result<Remote, Error> {
        let (mut remote, mut login) = (Remote::parse(url)?, self.login(known_as));
        if let Some(problem) = &login.problem {
            return Err(Error::Fetch { url: display_url(known_as), detail: problem.clone() });
        }
        let (ours, written) = (&mut login.credentials, remote.login.credentials);
        if ours.username.is_empty() && ours.password.is_empty() {
            (ours.username, ours.password) = (written.username, written.password);
        }
        (remote.login, remote.trust) = (login, Arc::clone(&self.keys.trust));
        Ok(remote)
    }

    /// Equal only for two ways to a server that may share what they fetch. `remote` must have come from this keyring.
    pub(crate) fn identify(&self, remote: &Remote) -> [u8; 32] {
        let Remote { url, transport, login, trust: _ } = remote;
        fingerprint(&(url, transport, login, self.keys.trust_fingerprint))
    }

    /// Whether both permit a Git repository, and reach it in the same way.
    pub(crate) fn agrees_with(&self, other: &Self, url: &str) -> bool {
        let way = |it: &Self| it.remote(url, url).ok().filter(|_| it.permits(url)).map(|remote| it.identify(&remote));
        way(self).is_some_and(|ours| way(other) == Some(ours))
    }

    pub(crate) fn passes_credentials(&self) -> bool {
        self.passes_credentials
    }

    /// Changes with any login or rule. What is cached under it is never given to an app that could not have fetched it.
    pub(crate) fn fingerprint(&self) -> [u8; 32] {
        let Self { keys, permits, passes_credentials } = self;
        fingerprint(&(keys.fingerprint, permits.rule.is_some(), &permits.identity, passes_credentials))
    }
}

/// A registry is the same with and without its scheme, and its port must not be taken for an SSH path.
fn key(url: &str) -> String {
    let url = url.trim();
    let is_bare = !url.contains("://") && !url.contains('@') && !url.starts_with('/');
    if is_bare { normalise(&format!("oci://{url}")) } else { normalise(url) }
}

fn longest<'a>(logins: impl Iterator<Item = &'a (String, Login)>, url: &str) -> Option<&'a (String, Login)> {
    let covers = |(prefix, login): &&(String, Login)| {
        let ends_at_slash = login.is_oci || login.url.ends_with('/');
        is_within(url, prefix)
            && (!ends_at_slash
                || url.len() == prefix.len()
                || prefix.ends_with('/')
                || url[prefix.len()..].starts_with('/'))
    };
    logins.filter(covers).min_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()))
}

impl Default for Keyring {
    fn default() -> Self {
        Self::new(Vec::new(), Vec::new(), Arc::default())
    }
}

impl PartialEq for Keyring {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint() == other.fingerprint()
    }
}

impl Eq for Keyring {}

impl Hash for Keyring {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint().hash(state);
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keyring").finish_non_exhaustive()
    }
}

type Rule = dyn Fn(&str) -> bool + Send + Sync;

/// Which addresses a project allows. The default allows all.
#[derive(Clone, Default)]
pub struct Permits {
    identity: [u8; 32],
    rule: Option<Arc<Rule>>,
}

impl Permits {
    /// Rules with equal identities must give equal answers, so make it from all that the rule reads.
    pub fn new(identity: &str, rule: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { identity: fingerprint(&identity), rule: Some(Arc::new(rule)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Credentials;

    fn login(url: &str, username: &str) -> Login {
        let credentials = Credentials { username: username.into(), ..Credentials::default() };
        Login { url: url.into(), credentials, is_oci: url.starts_with("registry"), ..Login::default() }
    }

    #[test]
    fn a_login_is_found_by_its_address_and_never_for_another_host() {
        let repositories = vec![
            login("https://example.com/team/own.git", "own"),
            login("https://example.com/team/bare", ""),
            login("registry.example.com:5000/charts", "registry"),
        ];
        let templates = vec![
            login("https://example.com", "host"),
            login("https://example.com/team/", "team"),
            login("git@example.com", "ssh"),
            login("oci://other.example.com", "oci"),
            login("https://", "anyone"),
        ];
        let keyring = Keyring::new(repositories, templates, Arc::default());
        for (url, username) in [
            ("https://EXAMPLE.com/team/own/", "own"),
            ("https://example.com/team/own.git/", "own"),
            ("https://example.com/team/own", "own"),
            ("https://example.com/team/own-more", "team"),
            ("https://example.com/team/bare.git", "team"),
            ("https://example.com/teams/a", "host"),
            ("https://example.com.example.org/team/a", ""),
            ("https://example.com@example.org/a", ""),
            ("https://example.com:pw@example.org/a", ""),
            ("http://example.com/team/a", ""),
            ("git@example.com:team/a.git", "ssh"),
            ("ssh://git@example.com:2222/a", "ssh"),
            ("git@example.community:a", ""),
            ("oci://registry.example.com:5000/charts/web", "registry"),
            ("registry.example.com:50001/charts/web", ""),
            ("other.example.com/web", "oci"),
        ] {
            assert_eq!(keyring.login(url).credentials.username, username, "{url}");
        }
    }
}
