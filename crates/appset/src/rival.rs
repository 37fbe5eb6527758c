//! Notices Argo CD's own ApplicationSet controller. Two would undo each other's writes.

use serde_json::Value;
use wharf_manifest::{Object, managers};

use crate::set::ApplicationSet;
use crate::{items, texts};

/// Its program, its usual label and its field manager.
const NAME: &str = "argocd-applicationset-controller";

/// Whether a Deployment is that controller, and has Pods or wants some. Charts and operators name it as they like.
pub fn runs_in(deployment: &Object) -> bool {
    let is_it = |container: &Value| {
        let words = texts(&container["command"]).chain(texts(&container["args"])).flat_map(str::split_whitespace);
        let mut programs = words.filter(|word| !word.contains('=')).filter_map(|word| word.rsplit('/').next());
        programs.any(|program| matches!(program, NAME | "applicationset-controller"))
            || items(&container["env"]).iter().any(|it| it["name"] == "ARGOCD_BINARY_NAME" && it["value"] == NAME)
    };
    let has_pods = deployment.at(&["status", "replicas"]).as_u64().is_some_and(|count| count > 0);
    (wharf_argo::workload::wants_pods(deployment) || has_pods)
        && (deployment.label("app.kubernetes.io/name") == Some(NAME)
            || deployment.items(&["spec", "template", "spec", "containers"]).iter().any(is_it))
}

/// When that controller last wrote to the set, as text that sorts. This shows one that runs somewhere else.
pub fn last_write(set: &ApplicationSet) -> Option<String> {
    let entries = managers(&set.object).filter(|entry| entry.is(NAME));
    entries.filter_map(|entry| Some(entry.json()["time"].as_str()?.to_owned())).max()
}
