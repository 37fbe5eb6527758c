//! The objects of an installation. The chart in `deploy/chart` renders the same ones.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_cluster::Resource;
use wharf_flux::rival::USUAL_NAMESPACE;
use wharf_manifest::Object;

use super::choices::{ARTIFACT_PORT, CONTAINER, Choices, INSTALLED_VERSION, METRICS_PORT, PORT, VERSION};
use crate::output::printable;

pub const NAME: &str = "wharfinger";
/// The only label. `app.kubernetes.io/instance` would make an Argo CD that tracks by label take these for an app's.
pub const LABEL: &str = "app.kubernetes.io/name";
const RBAC: &str = "rbac.authorization.k8s.io";
const USER: u32 = 65532;
const CACHE: &str = "/var/cache/wharfinger";

/// An object, and the route by which it is written.
pub struct Part {
    pub resource: Resource,
    pub body: Object,
}

impl Part {
    fn new(resource: Resource, namespace: &str, name: &str, fields: Value) -> Self {
        let mut body = Object::new(fields);
        body.set(&["apiVersion"], resource.api_version());
        body.set(&["kind"], resource.kind.kind.as_str());
        body.set(&["metadata", "name"], name);
        body.set(&["metadata", "labels"], labels());
        if resource.namespaced {
            body.set(&["metadata", "namespace"], namespace);
        }
        Self { resource, body }
    }
}

fn labels() -> Value {
    json!({LABEL: NAME})
}

pub fn selector() -> String {
    format!("{LABEL}={NAME}")
}

/// What outlasts an uninstall.
pub fn foundations(namespace: &str) -> Vec<Part> {
    let definition = |body: Value| Part { resource: Resource::definitions(), body: body.into() };
    let namespace = Part::new(Resource::core("Namespace", "namespaces"), "", namespace, json!({}));
    std::iter::once(namespace).chain(crate::crds::definitions().map(definition)).collect()
}

/// The rest, in the order in which it is written.
pub fn parts(choices: &Choices) -> Vec<Part> {
    let namespace = choices.namespace.as_str();
    let part = |resource, name: &str, fields| Part::new(resource, namespace, name, fields);
    // A cluster may have several installations.
    let role = format!("{NAME}-{namespace}");
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
        {"nonResourceURLs": ["*"], "verbs": ["*"]},
    ]);
    let binding = json!({
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}],
    });
    let port = |name: &str, port: u16, target: &str| json!({"name": name, "port": port, "targetPort": target});
    let service = |name: &str, ports: &[Value]| {
        part(Resource::core("Service", "services"), name, json!({"spec": {"selector": labels(), "ports": ports}}))
    };
    let budget = json!({"selector": {"matchLabels": labels()}, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
    let mut parts = vec![
        part(Resource::core("ServiceAccount", "serviceaccounts"), NAME, json!({})),
        part(Resource::cluster_scoped(RBAC, "v1", "ClusterRole", "clusterroles"), &role, json!({"rules": rules})),
        part(Resource::cluster_scoped(RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings"), &role, binding),
        service(NAME, &[port("http", 80, "server"), port("https", 443, "server")]),
        // Apart, so that a load balancer for the UI does not publish the metrics.
        service(&format!("{NAME}-metrics"), &[port("metrics", METRICS_PORT, "metrics")]),
        part(
            Resource::namespaced("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets"),
            NAME,
            json!({"spec": budget}),
        ),
    ];
    parts.extend(choices.artifacts.then(|| artifact_parts(namespace)).into_iter().flatten());
    parts.push(Part { resource: Resource::deployments(), body: deployment(choices) });
    parts
}

/// Whoever reaches the port can read every source, so the policy comes first. It must name the other ports too, as
/// a Pod that any policy selects takes only what one allows.
pub fn artifact_parts(namespace: &str) -> [Part; 2] {
    let name = format!("{NAME}-artifacts");
    let of_flux = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": USUAL_NAMESPACE}}});
    let ingress = json!([
        {"ports": [{"port": PORT}, {"port": METRICS_PORT}]},
        {"ports": [{"port": ARTIFACT_PORT}], "from": [{"podSelector": {}}, of_flux]},
    ]);
    let policy = json!({"podSelector": {"matchLabels": labels()}, "policyTypes": ["Ingress"], "ingress": ingress});
    let service = json!({"selector": labels(), "ports": [{"name": "http", "port": 80, "targetPort": "artifacts"}]});
    let policies = Resource::namespaced("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies");
    [(policies, policy), (Resource::core("Service", "services"), service)]
        .map(|(resource, spec)| Part::new(resource, namespace, &name, json!({"spec": spec})))
}

pub fn deployment(choices: &Choices) -> Object {
    let token = json!([
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]);
    let pod = json!({
        "serviceAccountName": NAME,
        // The token is mounted by hand, so that no plugin's sidecar gets it.
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "nodeSelector": choices.node_selector,
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "fsGroup": USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "topologySpreadConstraints": [{
            "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": labels()},
        }],
        "containers": [container(choices)],
        "volumes": [{"name": "cache", "emptyDir": {}}, {"name": "token", "projected": {"sources": token}}],
    });
    // The autoscaler would otherwise keep a node for the sake of the cache.
    let annotations = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"});
    let spec = json!({
        "replicas": choices.replicas,
        "selector": {"matchLabels": labels()},
        // The old Pod works until the new one is ready, so it can sync the revert of a bad upgrade.
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        "template": {"metadata": {"labels": labels(), "annotations": annotations}, "spec": pod},
    });
    let fields = json!({"metadata": {"annotations": {INSTALLED_VERSION: VERSION}}, "spec": spec});
    Part::new(Resource::deployments(), &choices.namespace, NAME, fields).body
}

fn container(choices: &Choices) -> Value {
    // These answer plain HTTP even on a port that speaks TLS.
    let probe = |path: &str, period: u8, failures: u8| {
        let request = json!({"path": path, "port": "server"});
        json!({"httpGet": request, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures})
    };
    // The controller itself needs only the first. Clusters' credential plugins write to the others.
    let env = ["XDG_CACHE_HOME", "HOME", "TMPDIR"].map(|name| json!({"name": name, "value": CACHE}));
    let ports = [("server", PORT), ("metrics", METRICS_PORT)].into_iter();
    let ports = ports.chain(choices.artifacts.then_some(("artifacts", ARTIFACT_PORT)));
    let ports: Value = ports.map(|(name, port)| json!({"name": name, "containerPort": port})).collect();
    json!({
        "name": CONTAINER,
        "image": choices.image,
        "args": choices.args(),
        "env": env,
        "ports": ports,
        "livenessProbe": probe("/healthz", 10, 6),
        "readinessProbe": probe("/readyz", 5, 3),
        "resources": choices.resources,
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "cache", "mountPath": CACHE},
            {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true},
        ],
    })
}

/// A YAML stream, with the notes as comments above it.
pub fn to_yaml<'a>(notes: &[String], objects: impl IntoIterator<Item = &'a Object>) -> Result<String> {
    let notes = printable(&notes.join("\n"));
    let mut text: String =
        notes.split_terminator(['\n', '\u{2028}', '\u{2029}']).map(|line| format!("# {line}\n")).collect();
    for object in objects {
        text += &format!("---\n{}", serde_saphyr::to_string(object.json())?);
    }
    Ok(text)
}
