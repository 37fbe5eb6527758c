//! One kind in one version, as the server routes it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use wharf_engine::request::Refusal;
use wharf_manifest::GroupKind;

use crate::error::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    pub kind: GroupKind,
    pub version: String,
    pub plural: String,
    pub namespaced: bool,
    pub verbs: Vec<String>,
    /// The singular and the short names.
    pub aliases: Vec<String>,
}

impl Resource {
    /// A namespaced kind whose route needs no discovery.
    pub fn namespaced(group: &str, version: &str, kind: &str, plural: &str) -> Self {
        let kind = GroupKind::new(group, kind);
        Self { kind, version: version.to_owned(), plural: plural.to_owned(), namespaced: true, ..Self::default() }
    }

    pub fn cluster_scoped(group: &str, version: &str, kind: &str, plural: &str) -> Self {
        Self { namespaced: false, ..Self::namespaced(group, version, kind, plural) }
    }

    pub fn core(kind: &str, plural: &str) -> Self {
        Self {
            namespaced: !matches!(kind, "Namespace" | "PersistentVolume"),
            ..Self::namespaced("", "v1", kind, plural)
        }
    }

    pub fn definitions() -> Self {
        Self::cluster_scoped("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions")
    }

    pub fn deployments() -> Self {
        Self::namespaced("apps", "v1", "Deployment", "deployments")
    }

    pub fn api_version(&self) -> String {
        if self.kind.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.kind.group, self.version) }
    }

    pub fn can(&self, verb: &str) -> bool {
        self.verbs.iter().any(|known| known == verb)
    }

    /// All namespaces if `namespace` is empty.
    pub(crate) fn collection(&self, namespace: &str) -> Result<String, Error> {
        let root = if self.kind.group.is_empty() { "api" } else { "apis" };
        let scope = if self.namespaced && !namespace.is_empty() {
            format!("/namespaces/{}", segment(namespace)?)
        } else {
            String::new()
        };
        Ok(format!("/{root}/{}{scope}/{}", self.api_version(), self.plural))
    }

    pub(crate) fn item(&self, namespace: &str, name: &str) -> Result<String, Error> {
        Ok(format!("{}/{}", self.collection(namespace)?, segment(name)?))
    }
}

/// The server decodes a path before it splits it, so a name with a slash could reach another route however it is encoded.
fn segment(name: &str) -> Result<String, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::Refused(Refusal::invalid(format!("{name:?} is not a valid name"))));
    }
    Ok(encode(name))
}

pub(crate) fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_a_name() {
        let pods = Resource::core("Pod", "pods");
        assert_eq!(pods.item("shop", "a?b#c").unwrap(), "/api/v1/namespaces/shop/pods/a%3Fb%23c");
        for (namespace, name) in
            [("shop", "web/exec"), ("shop", ".."), ("shop", ""), ("../x", "web"), ("shop", "a%2Fb")]
        {
            assert_eq!(pods.item(namespace, name).unwrap_err().code(), Some(400));
        }
    }
}
