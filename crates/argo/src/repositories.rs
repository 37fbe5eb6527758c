//! Repository Secrets and the ConfigMaps of trust, as one keyring for each project.

pub mod detours;
pub mod stored;
#[cfg(test)]
mod stored_tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use wharf_manifest::Object;
use wharf_source::{Credentials, GitHubApp, Keyring, Login, Permits, Trust};

const KNOWN_HOSTS: &str = "argocd-ssh-known-hosts-cm";
const AUTHORITIES: &str = "argocd-tls-certs-cm";
const SIGNING_KEYS: &str = "argocd-gpg-keys-cm";
/// The ConfigMaps that [`Repositories::read`] looks at.
pub const CONFIG_MAPS: [&str; 3] = [KNOWN_HOSTS, AUTHORITIES, SIGNING_KEYS];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repositories {
    shared: Keyring,
    /// For the projects that have Secrets of their own.
    scoped: BTreeMap<String, Keyring>,
    /// Projects, and the repositories whose Secrets name them.
    scoped_urls: Vec<(String, String)>,
    /// Each names a Secret and a key, never a value.
    pub warnings: Vec<String>,
}

struct Entry {
    project: String,
    is_template: bool,
    login: Login,
}

impl Repositories {
    /// Secrets of other types are passed over. The ConfigMaps are by name.
    pub fn read(secrets: &[&Object], config_maps: &BTreeMap<String, Object>) -> Self {
        let mut secrets = secrets.to_vec();
        secrets.sort_by_key(|secret| secret.name());
        let (mut entries, mut warnings) = (Vec::new(), Vec::new());
        for secret in secrets {
            let Some(kind @ ("repository" | "repo-creds")) = secret.label(crate::SECRET_TYPE) else { continue };
            let mut fields = Fields { secret, problems: Vec::new() };
            let (project, login) = (fields.word("project"), fields.login());
            warnings.extend(login.problem.clone());
            if !login.url.is_empty() {
                entries.push(Entry { project, is_template: kind == "repo-creds", login });
            }
        }
        let trust = Arc::new(trust(config_maps));
        let keyring = |project: &str| {
            let own = entries.iter().filter(|entry| !project.is_empty() && entry.project == project);
            let usable = own.chain(entries.iter().filter(|entry| entry.project.is_empty()));
            let logins = |templates| {
                usable.clone().filter(|it| it.is_template == templates).map(|it| it.login.clone()).collect()
            };
            Keyring::new(logins(false), logins(true), Arc::clone(&trust))
        };
        let projects: BTreeSet<_> = entries.iter().map(|it| it.project.as_str()).filter(|it| !it.is_empty()).collect();
        let scoped = projects.into_iter().map(|project| (project.to_owned(), keyring(project))).collect();
        let named = entries.iter().filter(|it| !it.project.is_empty() && !it.is_template);
        let scoped_urls = named.map(|it| (it.project.clone(), wharf_source::display_url(&it.login.url))).collect();
        Self { shared: keyring(""), scoped, scoped_urls, warnings }
    }

    pub fn scoped_urls(&self) -> impl Iterator<Item = (&str, &str)> {
        self.scoped_urls.iter().map(|(project, url)| (project.as_str(), url.as_str()))
    }

    /// The project's own Secrets, before those of no project. Another project's are not in it.
    pub fn keyring_for(&self, project: &str, permits: Permits) -> Keyring {
        self.scoped.get(project).unwrap_or(&self.shared).clone().within(permits)
    }
}

fn trust(config_maps: &BTreeMap<String, Object>) -> Trust {
    let data = |name: &str| {
        let data = config_maps.get(name).and_then(|map| map.at(&["data"]).as_object()).into_iter().flatten();
        data.filter_map(|(key, value)| Some((key.to_ascii_lowercase(), value.as_str()?.to_owned())))
    };
    Trust {
        known_hosts: data(KNOWN_HOSTS).find(|(key, _)| key == "ssh_known_hosts").unwrap_or_default().1,
        authorities: data(AUTHORITIES).collect(),
        signing_keys: data(SIGNING_KEYS).map(|(_, key)| key).collect(),
    }
}

/// Reads a Secret's keys, and notes what is wrong with them.
struct Fields<'a> {
    secret: &'a Object,
    problems: Vec<String>,
}

impl Fields<'_> {
    fn login(&mut self) -> Login {
        let mut login = Login {
            url: self.word("url"),
            name: self.word("name"),
            credentials: self.credentials(),
            problem: None,
            insecure: self.flag("insecure") | self.flag("insecureIgnoreHostKey"),
            force_basic_auth: self.flag("forceHttpBasicAuth"),
            is_oci: self.flag("enableOCI")
                | (self.word("type") == "oci")
                | (self.word("type") == "helm" && !self.word("url").contains("://")),
            plain_http: self.flag("insecureOCIForceHttp"),
            lfs: self.flag("enableLfs"),
            depth: self.number("depth").map_or(0, |depth| depth.min(i32::MAX as u64) as u32),
            proxy: self.word("proxy"),
            no_proxy: self.word("noProxy"),
        };
        if login.url.is_empty() {
            self.problems.push("url is missing".to_owned());
        }
        for (key, is_set) in [
            ("gcpServiceAccountKey", !self.text("gcpServiceAccountKey").is_empty()),
            ("useAzureWorkloadIdentity", self.flag("useAzureWorkloadIdentity")),
            ("azureServicePrincipalClientSecret", !self.text("azureServicePrincipalClientSecret").is_empty()),
        ] {
            self.problems.extend(is_set.then(|| format!("{key} is not supported, so use a password, token or key")));
        }
        if !self.problems.is_empty() {
            login.problem = Some(format!("in the Secret {}, {}", self.secret.name(), self.problems.join("; ")));
        }
        login
    }

    fn credentials(&mut self) -> Credentials {
        let (id, private_key) = (self.number("githubAppID"), self.text("githubAppPrivateKey"));
        let (client_certificate, client_key) = (self.text("tlsClientCertData"), self.text("tlsClientCertKey"));
        if id.is_none() != private_key.is_empty() {
            self.problems.push("githubAppID and githubAppPrivateKey need each other".to_owned());
        }
        if client_certificate.is_empty() != client_key.is_empty() {
            self.problems.push("tlsClientCertData and tlsClientCertKey need each other".to_owned());
        }
        let (installation, api_url) = (self.number("githubAppInstallationID"), self.word("githubAppEnterpriseBaseUrl"));
        Credentials {
            username: self.line("username"),
            password: self.password(),
            bearer_token: self.word("bearerToken"),
            ssh_key: self.text("sshPrivateKey"),
            client_certificate,
            client_key,
            github_app: id.map(|id| GitHubApp { id, installation, private_key, api_url }),
        }
    }

    /// May have several lines, as the JSON key that Google's registries take does.
    fn password(&mut self) -> String {
        self.text("password").trim_end_matches(['\r', '\n']).to_owned()
    }

    fn text(&mut self, key: &str) -> String {
        let bytes = BASE64_STANDARD.decode(self.secret.text(&["data", key])).ok();
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| self.refuse(key, "text"))
    }

    /// Without the line end that a file or `echo` leaves.
    fn line(&mut self, key: &str) -> String {
        let text = self.text(key).trim_end_matches(['\r', '\n']).to_owned();
        if text.contains(char::is_control) { self.refuse(key, "one line") } else { text }
    }

    fn word(&mut self, key: &str) -> String {
        self.line(key).trim().to_owned()
    }

    fn flag(&mut self, key: &str) -> bool {
        match self.word(key).to_ascii_lowercase().as_str() {
            "true" | "t" | "1" => true,
            "false" | "f" | "0" | "" => false,
            _ => self.refuse(key, "true or false"),
        }
    }

    /// Zero stands for none.
    fn number(&mut self, key: &str) -> Option<u64> {
        let text = Some(self.word(key)).filter(|text| !text.is_empty())?;
        Some(text.parse().unwrap_or_else(|_| self.refuse(key, "a whole number"))).filter(|number| *number > 0)
    }

    fn refuse<T: Default>(&mut self, key: &str, expected: &str) -> T {
        self.problems.push(format!("{key} must be {expected}"));
        T::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const URL: &str = "https://example.com/team/shop";

    fn secret(name: &str, kind: &str, fields: &[(&str, &str)]) -> Object {
        let data: Value = fields.iter().map(|(key, value)| (*key, BASE64_STANDARD.encode(value))).collect();
        json!({"kind": "Secret", "metadata": {"name": name, "labels": {crate::SECRET_TYPE: kind}}, "data": data}).into()
    }

    fn read(secrets: &[Object]) -> Repositories {
        Repositories::read(&secrets.iter().collect::<Vec<_>>(), &BTreeMap::new())
    }

    #[test]
    fn a_projects_own_secret_wins_and_is_its_alone() {
        let mut secrets = vec![
            secret("a", "repo-creds", &[("url", "https://example.com/team"), ("password", "template\r\n")]),
            secret("z", "repository", &[("url", URL), ("password", "scoped"), ("project", "shop\n")]),
            secret("cluster", "cluster", &[("url", URL), ("password", "cluster")]),
        ];
        let passwords = |secrets: &[Object]| {
            ["shop", "other"]
                .map(|project| read(secrets).keyring_for(project, Permits::default()).login(URL).credentials.password)
        };
        assert_eq!(passwords(&secrets), ["scoped", "template"]);
        secrets.push(secret("b", "repository", &[("url", &format!("{URL}.git")), ("password", "shared")]));
        assert_eq!(passwords(&secrets), ["scoped", "shared"]);

        let before = read(&secrets);
        secrets.reverse();
        assert_eq!(before, read(&secrets));
        assert_ne!(before, read(&secrets[1..]));
        assert!(!format!("{before:?}").contains("template"));
    }

    #[test]
    fn a_repository_without_credentials_keeps_its_options_and_borrows_the_rest() {
        let app =
            [("url", "https://example.com"), ("githubAppID", "7"), ("githubAppPrivateKey", "key"), ("proxy", "p")];
        let own = [("url", URL), ("enableLfs", "True"), ("insecure", "1"), ("depth", "5")];
        let repositories = read(&[secret("a", "repo-creds", &app), secret("b", "repository", &own)]);
        let login = repositories.keyring_for("default", Permits::default()).login(URL);
        assert_eq!((login.lfs, login.insecure, login.depth, login.proxy.as_str()), (true, true, 5, "p"));
        assert_eq!(login.credentials.github_app.map(|app| (app.id, app.installation)), Some((7, None)));
    }

    #[test]
    fn a_bad_secret_is_named_without_its_values_and_is_not_used() {
        for (key, cause) in [
            ("insecure", "insecure must be true or false"),
            ("depth", "depth must be a whole number"),
            ("gcpServiceAccountKey", "gcpServiceAccountKey is not supported"),
            ("tlsClientCertKey", "tlsClientCertData and tlsClientCertKey need each other"),
        ] {
            let repositories = read(&[secret("shop", "repository", &[("url", URL), (key, "hunter2")])]);
            let problem = repositories.keyring_for("", Permits::default()).login(URL).problem.unwrap();
            assert!(
                problem.starts_with(&format!("in the Secret shop, {cause}")) && !problem.contains("hunter2"),
                "{problem}"
            );
            assert_eq!(repositories.warnings, [problem]);
        }
        assert_eq!(read(&[secret("shop", "repo-creds", &[])]).warnings, ["in the Secret shop, url is missing"]);
    }
}
