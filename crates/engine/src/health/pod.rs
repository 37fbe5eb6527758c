//! Pods. One that always restarts is healthy when ready; any other is a task, and healthy once it has succeeded.

use serde_json::Value;
use wharf_manifest::Object;

use super::{Health, Status, holds, text};

pub(super) fn check(pod: &Object) -> Health {
    let runs_forever = runs_forever(pod);
    let containers = pod.items(&["status", "containerStatuses"]);
    // A task that cannot pull its image yet may still succeed, and calling it degraded would fail the sync it is in.
    let stuck: Vec<&str> = containers.iter().filter_map(why_stuck).collect();
    if runs_forever && !stuck.is_empty() {
        return Status::Degraded.because(stuck.join("; "));
    }
    let message = pod.text(&["status", "message"]);
    let has_crashed = |container: &Value| container["lastState"]["terminated"].is_object();
    let status = match pod.text(&["status", "phase"]) {
        "Succeeded" => Status::Healthy,
        "Failed" if message.is_empty() => return Status::Degraded.because(first_failure(pod).unwrap_or_default()),
        "Failed" => Status::Degraded,
        "Running" if runs_forever && holds(pod, "Ready").is_some() => Status::Healthy,
        "Running" if runs_forever && containers.iter().any(has_crashed) => Status::Degraded,
        "Running" | "Pending" => Status::Progressing,
        _ => Status::Unknown,
    };
    status.because(message)
}

/// A hook cannot ask to be judged so, because its sync must wait for its end.
fn runs_forever(pod: &Object) -> bool {
    let is_hook = ["argocd.argoproj.io/hook", "helm.sh/hook"].iter().any(|name| pod.annotation(name).is_some());
    let asks = pod.annotation("argocd.argoproj.io/ignore-restart-policy") == Some("true");
    matches!(pod.text(&["spec", "restartPolicy"]), "Always" | "") || (asks && !is_hook)
}

/// The kubelet's reasons are an open set, but those for trouble share a shape: `ErrImagePull`, `CrashLoopBackOff`.
fn why_stuck(container: &Value) -> Option<&str> {
    let waiting = &container["state"]["waiting"];
    let reason = text(&waiting["reason"]);
    let is_trouble = reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff");
    is_trouble.then(|| waiting["message"].as_str().unwrap_or(reason))
}

fn first_failure(pod: &Object) -> Option<String> {
    let lists = ["initContainerStatuses", "containerStatuses"];
    lists.into_iter().flat_map(|list| pod.items(&["status", list])).find_map(|container| {
        let (name, end) = (text(&container["name"]), &container["state"]["terminated"]);
        let code = end["exitCode"].as_i64().unwrap_or(0);
        match text(&end["message"]) {
            _ if end["reason"] == "OOMKilled" => Some(format!("Container {name} ran out of memory (OOMKilled)")),
            _ if code == 0 => None,
            "" => Some(format!("Container {name} exited with code {code}")),
            message => Some(format!("Container {name} exited with code {code}: {message}")),
        }
    })
}
