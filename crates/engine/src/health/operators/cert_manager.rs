//! cert-manager's Certificates and issuers.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, by_condition};
use crate::health::{Health, Status};

/// `Ready` is false during the first issuance too, so `Issuing` is asked first.
pub(super) fn certificate(object: &Object) -> Health {
    let issuing = Condition::named(object, "Issuing");
    if let Some(issuing) = issuing.filter(|issuing| issuing.is_true()) {
        return issuing.means(Status::Progressing);
    }
    // The two conditions have separate controllers, and this one may be the first to write.
    let is_about_to_issue = |ready: &Condition| issuing.is_none() && ready.reason() == "DoesNotExist";
    match Condition::failing(object, &["Ready"]).filter(is_about_to_issue) {
        Some(ready) => ready.means(Status::Progressing),
        None => by_condition(object, "Ready"),
    }
}

pub(super) fn issuer(object: &Object) -> Health {
    by_condition(object, "Ready")
}
