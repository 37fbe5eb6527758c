//! What changes for those who sign in.

use wharf_manifest::ObjectKey;

use super::unsupported::REVIEW;
use super::{Check, Finding, Setup};

pub fn findings(setup: &Setup) -> Vec<Finding> {
    let (settings, mut findings) = (&setup.settings, Vec::new());
    let mut note = |key, problem: &str, cure| findings.push(Check::WorksDifferently.finds(key, problem, cure));
    if settings.get("dex.config").is_some() && settings.get("oidc.config").is_none() {
        let cure = "Keep Argo CD's Dex running, or put an oidc.config in its place";
        note(
            setup.settings_key(),
            "dex.config needs a Dex, and Wharfinger signs people in through one but runs none",
            cure,
        );
    }
    if settings.switch("users.anonymous.enabled") == Some(true) {
        note(setup.settings_key(), "users.anonymous.enabled has no effect: everybody must sign in", REVIEW);
    }
    for fault in &setup.policy_faults {
        let cure = "Correct the policy. The admin can sign in whatever it says";
        note(ObjectKey::new("", "ConfigMap", &setup.namespace, "argocd-rbac-cm"), fault, cure);
    }
    findings
}
