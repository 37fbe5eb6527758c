//! Keyed digests, which tell whether something changed without keeping it.
//!
//! They are stored in ledgers. The key stops a reader of those from testing guesses at a Secret's value.

use std::fmt;
use std::str::FromStr;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;
use wharf_manifest::{Object, managers, to_canonical_json};

pub(crate) const ROLLOUT: &str = "deployment.kubernetes.io/revision";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Digest(u128);

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(Self)
    }
}

#[derive(Clone)]
pub struct Digester(Hmac<Sha256>);

impl Digester {
    pub fn new(key: [u8; 64]) -> Self {
        Self(Hmac::new(&key.into()))
    }

    pub fn of<T: AsRef<str>>(&self, parts: impl IntoIterator<Item = T>) -> Digest {
        let mut mac = self.0.clone();
        for part in parts {
            mac.update(&(part.as_ref().len() as u64).to_be_bytes());
            mac.update(part.as_ref().as_bytes());
        }
        Digest(mac.finalize().into_bytes().iter().take(16).fold(0, |sum, byte| sum << 8 | u128::from(*byte)))
    }

    /// Covers all that a comparison reads: the object and who owns its fields, but not its status or its
    /// [`rollout`].
    pub fn of_live(&self, live: &Object) -> Digest {
        let mut parts = fields(live.json(), &["apiVersion", "kind", "metadata", "status"]);
        let moving = ["generation", "managedFields", "resourceVersion"];
        if is_deployment(live) {
            parts.extend(fields(live.at(&["metadata"]), &[&moving[..], &["annotations"]].concat()));
            parts.push(String::new());
            parts.extend(fields(live.at(&["metadata", "annotations"]), &[ROLLOUT]));
        } else {
            parts.extend(fields(live.at(&["metadata"]), &moving));
        }
        let mut owners: Vec<String> = managers(live)
            .filter(|entry| entry.subresource() != "status")
            .map(|entry| {
                format!("{} {} {}", entry.name(), entry.applied(), fields(entry.raw_fields(), &["f:status"]).concat())
            })
            .collect();
        // The server sorts the entries by the time of their last write.
        owners.sort_unstable();
        self.of(parts.iter().chain(&owners))
    }
}

fn is_deployment(object: &Object) -> bool {
    object.kind() == "Deployment" && object.api_version().starts_with("apps/")
}

/// Kubernetes counts a Deployment's rollouts in an annotation. That is status in all but its place, and would cost a
/// dry run after each write. Where Git declares it, the digest cannot vouch for the object.
pub fn rollout(object: &Object) -> Option<&Value> {
    object.at(&["metadata", "annotations"]).get(ROLLOUT).filter(|_| is_deployment(object))
}

fn fields(map: &Value, except: &[&str]) -> Vec<String> {
    let wanted = map.as_object().into_iter().flatten().filter(|(name, _)| !except.contains(&name.as_str()));
    let mut parts: Vec<String> = wanted.map(|(name, value)| format!("{name}={}", to_canonical_json(value))).collect();
    parts.sort_unstable();
    parts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_count_of_rollouts_is_status_in_a_deployment_alone() {
        let digest = |kind: &str, metadata: Value| {
            let live = json!({"apiVersion": "apps/v1", "kind": kind, "metadata": metadata});
            Digester::new([1; 64]).of_live(&Object::new(live))
        };
        let counted = json!({"annotations": {ROLLOUT: "2"}});
        assert_eq!(digest("Deployment", counted.clone()), digest("Deployment", json!({})));
        assert_ne!(digest("ReplicaSet", counted), digest("ReplicaSet", json!({})));
        assert_ne!(digest("Deployment", json!({"annotations": {"a": "b"}})), digest("Deployment", json!({})));
    }

    #[test]
    fn only_the_status_may_move_unnoticed() {
        let digester = Digester::new([1; 64]);
        let live = Object::new(json!({"metadata": {"uid": "1", "resourceVersion": "1"}, "spec": {"size": 1}}));
        let after = |path: &[&str]| {
            let mut edited = live.clone();
            edited.set(path, "2");
            digester.of_live(&edited)
        };
        let before = digester.of_live(&live);
        assert_eq!([after(&["status", "phase"]), after(&["metadata", "resourceVersion"])], [before; 2]);
        assert!(
            ![after(&["spec", "size"]), after(&["metadata", "uid"]), after(&["metadata", "labels", "a"])]
                .contains(&before)
        );
        assert_ne!(Digester::new([2; 64]).of_live(&live), before);
        assert_eq!(before.to_string().parse(), Ok(before));
    }
}
