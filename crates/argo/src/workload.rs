//! Argo CD's application controller as a workload, in Git or live.

use serde_json::Value;
use wharf_engine::desired::Declaration;
use wharf_manifest::{Object, ObjectKey};

use crate::condition::{Condition, Kind};

pub const PROGRAM: &str = "argocd-application-controller";
const NAME_LABEL: &str = "app.kubernetes.io/name";

/// What ends the hold on starting it.
pub const CURE: &str = "Set its replicas to 0 in Git (controller.replicas in Argo CD's chart), or remove it there";

pub fn is_workload(key: &ObjectKey) -> bool {
    key.is("apps", "StatefulSet") || key.is("apps", "Deployment")
}

/// Charts and operators name it as they like, so this goes by the program and by the usual label.
pub fn is_argo_cds_controller(workload: &Object) -> bool {
    let runs_it = containers(workload).iter().any(|container| runs(container, PROGRAM));
    is_workload(&workload.key()) && (workload.label(NAME_LABEL) == Some(PROGRAM) || runs_it)
}

/// Whether it is Argo CD's API server, told to speak plain HTTP.
pub fn is_argo_cds_insecure_server(workload: &Object) -> bool {
    containers(workload).iter().filter(|container| runs(container, "argocd-server")).any(|container| {
        words(container).any(|word| matches!(word, "--insecure" | "--insecure=true"))
            || sets(container, "ARGOCD_SERVER_INSECURE", "true")
    })
}

pub fn containers(workload: &Object) -> &[Value] {
    workload.items(&["spec", "template", "spec", "containers"])
}

pub fn words(container: &Value) -> impl Iterator<Item = &str> {
    let lists = ["command", "args"].into_iter().filter_map(|field| container[field].as_array());
    lists.flatten().filter_map(Value::as_str).flat_map(str::split_whitespace)
}

pub fn sets(container: &Value, name: &str, value: &str) -> bool {
    container["env"].as_array().into_iter().flatten().any(|it| it["name"] == name && it["value"] == value)
}

fn runs(container: &Value, program: &str) -> bool {
    let words: Vec<&str> = std::iter::once("").chain(words(container)).collect();
    // Argo CD's other programs take the name as the value of a flag.
    let is_value = |before: &str, word: &str| word.contains('=') || (before.starts_with("--") && before != "--");
    words.array_windows().any(|[before, word]| word.rsplit('/').next() == Some(program) && !is_value(before, word))
        || sets(container, "ARGOCD_BINARY_NAME", program)
}

pub fn wants_pods(workload: &Object) -> bool {
    workload.at(&["spec", "replicas"]) != 0
}

pub fn has_pods(workload: &Object) -> bool {
    workload.at(&["status", "replicas"]).as_u64().is_some_and(|count| count > 0)
}

/// The declared workloads that would reconcile the apps of `home`. The declaration must be for the cluster of `home`.
pub fn rivals<'a>(declaration: &'a Declaration, home: &'a str) -> impl Iterator<Item = &'a ObjectKey> {
    let candidates = declaration.objects.iter().filter(move |(key, _)| key.namespace == home && is_workload(key));
    // A clone is read, so that the body goes on resting.
    let is_rival = |body: Object| is_argo_cds_controller(&body) && wants_pods(&body);
    candidates.filter(move |(_, it)| is_rival(it.body.clone())).map(|(key, _)| key)
}

/// For one that is not held, or not yet.
pub fn forewarning(key: &ObjectKey) -> Condition {
    Kind::RivalHeldWarning.saying(format!(
        "{key} is Argo CD's application controller. Beside Argo CD, Wharfinger keeps it running as Git says; alone, \
         it does not start it again. Before you retire Argo CD: {CURE}"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_server_is_insecure_by_its_flag_or_its_variable() {
        let is_it = |container: Value| {
            is_argo_cds_insecure_server(&json!({"spec": {"template": {"spec": {"containers": [container]}}}}).into())
        };
        let variable = json!([{"name": "ARGOCD_SERVER_INSECURE", "value": "true"}]);
        assert!(is_it(json!({"args": ["/usr/local/bin/argocd-server", "--insecure"]})));
        assert!(is_it(json!({"command": ["argocd-server"], "env": variable})));
        assert!(!is_it(json!({"args": ["argocd-server"]})) && !is_it(json!({"args": ["proxy", "--insecure"]})));
    }

    #[test]
    fn the_controller_is_known_by_its_program_whatever_its_name() {
        let is_it = |kind: &str, container: &Value| {
            let spec = json!({"template": {"spec": {"containers": [{"name": "proxy"}, container]}}});
            is_argo_cds_controller(&json!({"apiVersion": "apps/v1", "kind": kind, "spec": spec}).into())
        };
        for container in [
            json!({"args": ["/usr/local/bin/argocd-application-controller", "--metrics-port=8082"]}),
            json!({"command": ["tini", "--"], "args": [PROGRAM]}),
            json!({"command": ["sh", "-c", "exec argocd-application-controller --loglevel info"]}),
            json!({"env": [{"name": "ARGOCD_BINARY_NAME", "value": PROGRAM}]}),
        ] {
            assert!(is_it("StatefulSet", &container) && is_it("Deployment", &container), "{container}");
        }
        for container in [
            json!({"args": ["/usr/local/bin/argocd-applicationset-controller"]}),
            json!({"args": ["argocd-server", "--controller-name", PROGRAM]}),
            json!({"args": ["exporter", "--target=http://argocd-application-controller"]}),
        ] {
            assert!(!is_it("Deployment", &container), "{container}");
        }
    }
}
