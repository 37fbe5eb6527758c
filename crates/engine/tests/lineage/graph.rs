use wharf_engine::health::Status;

use super::*;

fn graph(objects: &str) -> Graph {
    graph_of(&list(objects), rules(""))
}

fn id(graph: &Graph, wanted: &str) -> NodeId {
    graph.ids().find(|id| name(graph, *id) == wanted).unwrap()
}

fn chain<'a>(graph: &'a Graph, from: &str) -> Vec<&'a str> {
    graph.chain(id(graph, from)).iter().map(|edge| name(graph, edge.parent)).collect()
}

fn strays(graph: &Graph) -> Vec<(&str, usize)> {
    graph.strays().iter().map(|stray| (name(graph, stray.id), stray.descendants)).collect()
}

#[test]
fn a_shared_child_leads_to_git_rather_than_to_a_nearer_root() {
    let graph = graph(
        "- {is: v1 A n/git, app: shop}\n- {is: v1 A n/middle, owners: [git]}\n- {is: v1 A n/hand}\n\
         - {is: v1 A n/shared, owners: [hand, middle]}\n- {is: v1 A n/own, owners: [hand]}",
    );
    assert_eq!(chain(&graph, "shared"), ["middle", "git"]);
    assert_eq!((chain(&graph, "own"), chain(&graph, "git")), (vec!["hand"], vec![]));
    assert_eq!(strays(&graph), [("hand", 1)]);
}

#[test]
fn a_cycle_ends_and_is_one_stray() {
    let graph = graph(
        "- {is: v1 A n/a, owners: [p, q, r]}\n- {is: v1 A n/p, owners: [q]}\n- {is: v1 A n/q, owners: [p]}\n\
         - {is: v1 A n/r, owners: [s]}\n- {is: v1 A n/s, owners: [p]}\n- {is: v1 A n/self, owners: [self]}",
    );
    assert_eq!(chain(&graph, "p"), ["q"]);
    assert_eq!(graph.below([id(&graph, "p")], |_| true).len(), 5);
    assert_eq!(strays(&graph), [("p", 4), ("self", 0)]);
}

#[test]
fn strays_tell_what_left_them_and_whose_mark_they_carry() {
    let graph = graph(
        "- {is: argoproj.io/v1alpha1 Application argocd/shop, app: root}\n\
         - {is: v1 ConfigMap n/marked, labels: {instance: shop}}\n\
         - {is: v1 PersistentVolumeClaim n/broker, labels: {strimzi.io/kind: Kafka, strimzi.io/cluster: a}}\n\
         - {is: v1 PersistentVolumeClaim n/data-db-0, labels: {app: db}, manager: kube-controller-manager}\n\
         - {is: v1 PersistentVolumeClaim n/my-disk-2, labels: {app: db}, manager: kubectl-create}",
    );
    let strays = graph.strays();
    let told: Vec<_> =
        strays.iter().map(|stray| (stray.data, stray.looks_like.as_deref(), stray.left_behind_by.as_deref())).collect();
    let expected = [
        (true, None, Some("Kafka a")),
        (true, None, Some("a StatefulSet")),
        (false, Some("shop"), None),
        (true, None, None),
    ];
    assert_eq!(told, expected);
    assert!(!graph.node(id(&graph, "data-db-0")).built_in);
}

#[test]
fn a_kind_with_no_check_gets_its_health_from_ready() {
    let health = |kind: &str, status: &str, reason: &str| {
        let status = json!({"conditions": [{"type": kind, "status": status, "reason": reason}]});
        let node = Node::of(&object(&json!({"is": "example.com/v1 A n/a", "status": status})), &rules(""));
        node.health.map(|health| health.status)
    };
    assert_eq!(health("Ready", "True", ""), Some(Status::Healthy));
    assert_eq!(health("Ready", "Unknown", ""), Some(Status::Progressing));
    assert_eq!(health("Ready", "False", "Creating"), Some(Status::Progressing));
    for reason in ["", "Unavailable", "SecretMissing", "ProbeFailing"] {
        assert_eq!(health("Ready", "False", reason), Some(Status::Degraded), "{reason}");
    }
    assert_eq!(health("Synced", "False", ""), None);
}
