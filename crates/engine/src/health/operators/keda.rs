//! KEDA's ScaledObjects and ScaledJobs. `Active` only tells whether there is work to do.

use wharf_manifest::Object;

use crate::health::conditions::{Condition, unreported};
use crate::health::{Health, Status};

pub(super) fn check(object: &Object) -> Health {
    // `Ready` starts as unknown, and is unknown again when some triggers fail and others work.
    let is_failure = |ready: &Condition| ready.is_false() || ready.reason() == "PartialTriggerError";
    let ready = Condition::named(object, "Ready");
    let failure = ready.filter(is_failure).or_else(|| Condition::holding(object, &["Fallback"]));
    (failure.map(|failure| failure.means(Status::Degraded)))
        .or_else(|| Some(Condition::holding(object, &["Paused"])?.means(Status::Suspended)))
        .or_else(|| ready.map(Condition::verdict))
        .unwrap_or_else(unreported)
}
