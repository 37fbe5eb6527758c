//! A project's limits on sources, destinations, kinds and identities.

use wharf_manifest::ObjectKey;

use super::spec::KindPattern;
use super::{Project, pattern};
use crate::clusters::Cluster;

impl Project {
    /// All that [`Self::permits_source`] reads.
    pub fn source_rules(&self) -> String {
        format!("{:?}", self.spec.source_repos)
    }

    pub fn permits_source(&self, url: &str) -> bool {
        let bare = |text: &str| normalised(text.trim().trim_end_matches('/'));
        let (url, bare_url, mut permitted) = (normalised(url), bare(url), false);
        for rule in &self.spec.source_repos {
            let (denies, glob) = rule.strip_prefix('!').map_or((false, &**rule), |glob| (true, glob));
            let (glob, bare_glob) = (normalised(glob), bare(glob));
            if denies {
                if is_devious(&url)
                    || pattern::matches_url(&glob, &url)
                    // Normalising twice joins more spellings, which only a denial can afford.
|| pattern::matches_url(&bare(&glob), &bare(&url))
                {
                    return false;
                }
                // As in Argo CD, a denial allows all that it does not name.
                permitted = true;
            } else {
                let allows = |glob: &str, url: &str| {
                    glob == url
                        || glob == pattern::literal(url)
                        || (!is_devious(url) && pattern::matches_url(glob, url))
                };
                permitted |= matches!(&*glob, "*" | "**")
                    || allows(&glob, &url)
                    || (bare_glob != "*" && allows(&bare_glob, &bare_url));
            }
        }
        permitted
    }

    pub fn check_destination(&self, cluster: &Cluster, namespace: &str) -> Result<(), String> {
        let name = &self.name;
        if self.spec.permit_only_project_scoped_clusters && cluster.project != *name {
            return Err(format!(
                "the AppProject {name} permits only its own clusters: set project to {name} in the Secret of {cluster}, \
                 or choose another destination"
            ));
        }
        if self.lists_destination(cluster, namespace) {
            return Ok(());
        }
        Err(format!(
            "the namespace {namespace:?} of {cluster} is not permitted in the AppProject {name}: allow it in the \
             project's spec.destinations, or choose another"
        ))
    }

    fn lists_destination(&self, cluster: &Cluster, namespace: &str) -> bool {
        let denies = |rule: &str| rule.starts_with('!');
        let fits = |rule: &str, text| pattern::matches(rule.strip_prefix('!').unwrap_or(rule), text) != denies(rule);
        let mut listed = cluster.project == self.name && cluster.serves_namespace(namespace);
        for place in &self.spec.destinations {
            let by_name = !cluster.name.is_empty() && fits(&place.name, &cluster.name);
            let by_server = fits(&place.server, &cluster.server);
            let by_namespace = fits(&place.namespace, namespace);
            // The three denials differ in reach, and each is as Argo CD has it.
            if (by_name || by_server) && by_namespace {
                listed = true;
            } else if (denies(&place.name) && !by_name)
                || (denies(&place.server) && !by_server && by_namespace)
                || (denies(&place.namespace) && !by_namespace && by_server)
            {
                return false;
            }
        }
        listed
    }

    /// Checks the object's kind and namespace, against the project and against the cluster's Secret. An object with
    /// no namespace is cluster-scoped.
    pub fn check_object(&self, cluster: &Cluster, key: &ObjectKey) -> Result<(), String> {
        let (spec, name) = (&self.spec, &self.name);
        let is_namespaced = !key.namespace.is_empty();
        let (scope, allowed, denied) = if is_namespaced {
            ("namespace", spec.namespace_resource_whitelist.as_ref(), &spec.namespace_resource_blacklist)
        } else {
            ("cluster", Some(&spec.cluster_resource_whitelist), &spec.cluster_resource_blacklist)
        };
        // Only the lists of cluster-scoped kinds have names.
        let fits = |rule: &KindPattern| rule.matches_kind(key) && (is_namespaced || rule.matches_name(key));
        if denied.iter().any(fits) {
            return Err(format!(
                "{key} is not permitted in the AppProject {name}: take its kind out of the project's \
                 spec.{scope}ResourceBlacklist, or the object out of the app"
            ));
        }
        if allowed.is_some_and(|kinds| !kinds.iter().any(fits)) {
            return Err(format!(
                "{key} is not permitted in the AppProject {name}: add the group {:?} and the kind {} to the project's \
                 spec.{scope}ResourceWhitelist, or take the object out of the app",
                key.group, key.kind
            ));
        }
        if is_namespaced {
            self.check_destination(cluster, &key.namespace).map_err(|refusal| format!("{key}: {refusal}"))?;
        }
        cluster.check_object(key)
    }

    /// Whether an Application that lives in `namespace` may belong to the project.
    pub fn check_app_namespace(&self, namespace: &str, controller_namespace: &str) -> Result<(), String> {
        if namespace.is_empty() || namespace == controller_namespace || self.source_namespaces.matches(namespace) {
            return Ok(());
        }
        Err(format!(
            "Applications in the namespace {namespace} are not permitted to use the AppProject {}: add the namespace \
             to the project's spec.sourceNamespaces, or correct spec.project",
            self.name
        ))
    }

    /// The user to impersonate, as `system:serviceaccount:NAMESPACE:NAME`.
    pub fn service_account(&self, cluster: &Cluster, namespace: &str, app_namespace: &str) -> Result<String, String> {
        self.listed_service_account(cluster, namespace, app_namespace)?.ok_or_else(|| {
            format!(
                "the AppProject {} has no service account for the namespace {namespace:?} of {cluster}: add one to its \
                 spec.destinationServiceAccounts",
                self.name
            )
        })
    }

    /// The same, for when impersonation is not enforced, and so no match is no fault.
    pub fn listed_service_account(
        &self,
        cluster: &Cluster,
        namespace: &str,
        app_namespace: &str,
    ) -> Result<Option<String>, String> {
        let fault = |text: &str, cure: &str| {
            Err(format!("{text:?} in spec.destinationServiceAccounts of the AppProject {} {cure}", self.name))
        };
        for entry in &self.spec.destination_service_accounts {
            if let Some(text) = [&entry.server, &entry.namespace].into_iter().find(|text| !pattern::is_valid(text)) {
                return fault(text, "is malformed: close its brackets and braces");
            }
            if pattern::matches(&entry.server, &cluster.server) && pattern::matches(&entry.namespace, namespace) {
                let account = &entry.default_service_account;
                let home = if namespace.is_empty() { app_namespace } else { namespace };
                let (home, name) = account.split_once(':').unwrap_or((home, account));
                let is_name = |text: &str| {
                    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
                };
                if !is_name(home) || !is_name(name) {
                    return fault(account, "names no service account: write NAME or NAMESPACE:NAME");
                }
                return Ok(Some(format!("system:serviceaccount:{home}:{name}")));
            }
        }
        Ok(None)
    }
}

/// In lower case and without `.git`, with `git@host:path` and `ssh://git@host/path` alike.
fn normalised(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let is_scp = url.split_once('@').is_some_and(|(user, rest)| !user.contains(['/', ':']) && !rest.contains('@'));
    let url = if is_scp { url.replacen(':', "/", 1) } else { url };
    let url = url.strip_prefix("ssh://").unwrap_or(&url);
    url.strip_suffix(".git").unwrap_or(url).to_owned()
}

/// Whether the URL may lead somewhere else than its text suggests, so that no glob can vouch for it.
fn is_devious(url: &str) -> bool {
    url.contains(['#', '?', '\\']) || url.replace("%2e", ".").split('/').any(|segment| matches!(segment, "." | ".."))
}
