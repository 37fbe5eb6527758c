//! What the flags of Flux's controllers say. Here they are keys of our own ConfigMap, so that commands know them too.

use wharf_manifest::{Object, ObjectKey};

use crate::Failure;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// No object of Flux is run, as when another installation in the cluster runs them.
    pub is_off: bool,
    pub no_cross_namespace_refs: bool,
    pub no_remote_bases: bool,
    /// For an object that names none. Empty for the controller's own identity.
    pub default_service_account: String,
    /// The host and port in the addresses of artifacts. Empty for the default.
    pub artifact_address: String,
    /// Why nothing may be run: a limit that is misspelt would not be enforced.
    pub faults: Vec<String>,
}

impl Settings {
    /// How their keys begin.
    pub const PREFIX: &str = "flux.";
    pub const ENABLED: &str = "flux.enabled";
    pub const NO_CROSS_NAMESPACE_REFS: &str = "flux.noCrossNamespaceRefs";
    pub const NO_REMOTE_BASES: &str = "flux.noRemoteBases";
    pub const DEFAULT_SERVICE_ACCOUNT: &str = "flux.defaultServiceAccount";
    pub const ARTIFACT_ADDRESS: &str = "flux.artifactAddress";

    pub fn read(config_map: Option<&Object>) -> Self {
        let mut settings = Self::default();
        let data = config_map.and_then(|map| map.at(&["data"]).as_object()).into_iter().flatten();
        for (key, value) in data.filter(|(key, _)| key.starts_with(Self::PREFIX)) {
            let text = value.as_str().unwrap_or_default().trim();
            match (key.as_str(), text.to_lowercase().parse::<bool>()) {
                (Self::ENABLED, Ok(is_on)) => settings.is_off = !is_on,
                (Self::NO_CROSS_NAMESPACE_REFS, Ok(is_on)) => settings.no_cross_namespace_refs = is_on,
                (Self::NO_REMOTE_BASES, Ok(is_on)) => settings.no_remote_bases = is_on,
                (Self::ENABLED | Self::NO_CROSS_NAMESPACE_REFS | Self::NO_REMOTE_BASES, Err(_)) => {
                    settings.faults.push(format!("{key} must be \"true\" or \"false\""));
                }
                (Self::DEFAULT_SERVICE_ACCOUNT, _) => text.clone_into(&mut settings.default_service_account),
                (Self::ARTIFACT_ADDRESS, _) => text.clone_into(&mut settings.artifact_address),
                _ => settings.faults.push(format!(
                    "{key} is none of {}, {}, {}, {} and {}",
                    Self::ENABLED,
                    Self::NO_CROSS_NAMESPACE_REFS,
                    Self::NO_REMOTE_BASES,
                    Self::DEFAULT_SERVICE_ACCOUNT,
                    Self::ARTIFACT_ADDRESS
                )),
            }
        }
        settings
    }

    /// Whether an object in the namespace `from` may refer to `target`.
    pub fn check_reference(&self, from: &str, target: &ObjectKey) -> Result<(), Failure> {
        if !self.no_cross_namespace_refs || target.namespace == from {
            return Ok(());
        }
        let setting = Self::NO_CROSS_NAMESPACE_REFS;
        let message = format!("{target} is in another namespace, which {setting} forbids: refer to one in {from}");
        Err(Failure::new("AccessDenied", message))
    }

    /// The user that a Kustomization or a HelmRelease acts as, if not the controller.
    pub fn identity_of(&self, object: &Object) -> Option<String> {
        let names = [object.text(&["spec", "serviceAccountName"]), &self.default_service_account];
        let name = names.into_iter().find(|name| !name.is_empty())?;
        Some(format!("system:serviceaccount:{}:{name}", object.namespace()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Kind;

    fn read(data: serde_json::Value) -> Settings {
        Settings::read(Some(&Object::new(json!({"data": data}))))
    }

    #[test]
    fn a_misspelt_limit_is_a_fault() {
        assert_eq!(read(json!({"flux.noCrossNamespaceRef": "true", "flux.noRemoteBases": "yes"})).faults.len(), 2);
        assert_eq!(read(json!({"confirmDataDeletion": "true"})), Settings::default());
    }

    #[test]
    fn tenants_stay_in_their_namespace_and_account() {
        let settings = read(json!({"flux.noCrossNamespaceRefs": "True", "flux.defaultServiceAccount": "tenant"}));
        let source = Kind::GitRepository.named("a", "main");
        assert!(settings.check_reference("a", &source).is_ok() && settings.check_reference("b", &source).is_err());
        let app = |spec| Object::new(json!({"metadata": {"namespace": "a"}, "spec": spec}));
        assert_eq!(settings.identity_of(&app(json!({}))).unwrap(), "system:serviceaccount:a:tenant");
        assert_eq!(
            settings.identity_of(&app(json!({"serviceAccountName": "x"}))).unwrap(),
            "system:serviceaccount:a:x"
        );
        assert_eq!(Settings::default().identity_of(&app(json!({}))), None);
    }
}
