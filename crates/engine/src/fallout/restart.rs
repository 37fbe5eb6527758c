//! Which changes replace running Pods.

use wharf_manifest::{Path, Step};

use crate::compare::{Change, ChangeKind};
use crate::guard::Propagation;

/// `propagation` is that of the delete, if the change is a recreation.
pub fn restarts(change: &Change, propagation: Propagation) -> bool {
    let body = &change.request.body;
    let template = Path::of_fields(&["spec", "template"]);
    let changes_template = change.differences.iter().any(|difference| difference.path.overlaps(&template));
    let rolls = changes_template
        && body.at(&["spec", "paused"]) != true
        && body.text(&["spec", "updateStrategy", "type"]) != "OnDelete";
    let loses_pods = change.kind == ChangeKind::Recreate && propagation != Propagation::Orphan;
    match (body.group(), body.kind()) {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("argoproj.io", "Rollout") => loses_pods || rolls,
        ("apps", "ReplicaSet") | ("", "ReplicationController") | ("batch", "Job") => loses_pods,
        ("", "Pod") => {
            let is_image = |path: &Path| path.0.last() == Some(&Step::field("image"));
            change.kind == ChangeKind::Recreate || change.differences.iter().any(|change| is_image(&change.path))
        }
        _ => false,
    }
}
