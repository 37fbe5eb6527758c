//! What a Namespace or a definition may take along.

use super::*;

fn holding(dropped: &[&str], contents: &[Content]) -> Scene {
    let mut scene = Scene::dropping(&[dropped, &["space"]].concat());
    scene.facts("space").contents = contents.to_vec();
    scene
}

#[test]
fn a_stranger_holds_it_and_only_the_topmost_is_named() {
    let mut scene = holding(&[], &[content("kafka", &[]), content("pod", &["kafka"])]);
    assert_eq!(scene.holds("space"), [Hold::Contains(vec![stake("kafka")])]);
    scene.assert_yields("space", "Contains");
}

#[test]
fn what_the_plan_prunes_and_its_descendants_do_not() {
    let contents = [content("pod", &["set"]), content("set", &["web"]), content("web", &[])];
    assert_eq!(holding(&["web"], &contents).reasons("space"), NONE);
}

#[test]
fn a_child_with_an_owner_that_stays_does() {
    let mut scene = holding(&["web"], &[content("web", &[]), content("child", &["web", "outside"])]);
    assert_eq!(scene.holds("space"), [Hold::Contains(vec![stake("child")])]);
}

#[test]
fn objects_that_own_each_other_are_named_even_beside_others() {
    let mut scene = holding(&[], &[content("a", &["b"]), content("b", &["a"])]);
    assert_eq!(scene.holds("space"), [Hold::Contains(vec![stake("a"), stake("b")])]);
    scene.facts("space").contents.push(content("c", &[]));
    assert_eq!(scene.holds("space"), [Hold::Contains(vec![stake("a"), stake("b"), stake("c")])]);
}

#[test]
fn a_prune_that_is_held_holds_its_namespace() {
    let mut scene = holding(&["a"], &[content("a", &[])]);
    scene.facts("a").users.push(stake("pod"));
    assert_eq!(scene.reasons("space"), ["Contains"]);
    scene.approve();
    assert_eq!([scene.reasons("a"), scene.reasons("space")], [NONE; 2]);
}

#[test]
fn no_approval_takes_a_protected_object_along() {
    let mut scene = holding(&["a"], &[content("a", &[])]);
    scene.facts("a").disposal.protections = never_prune();
    scene.assert_stands("space", "Shelters");
}

#[test]
fn no_approval_takes_along_what_we_run_on() {
    let mut scene = holding(&[], &[content("controller", &[])]);
    scene.circumstances.vital = Arc::new([key("controller")].into());
    scene.approve();
    assert_eq!(scene.reasons("space"), ["Vital", "Contains"]);
}

#[test]
fn a_definition_that_is_held_keeps_its_descendants_alive() {
    let mut scene = holding(&["definition"], &[content("child", &["definition"])]);
    assert_eq!(scene.reasons("space"), NONE);
    scene.facts("definition").contents.push(content("stranger", &[]));
    assert_eq!([scene.reasons("definition"), scene.reasons("space")], [["Contains"]; 2]);
}

#[test]
fn what_git_still_declares_holds_it_even_if_kubernetes_would_make_it_unasked() {
    let mut scene = holding(&["default"], &[Content { disposable: true, ..content("default", &[]) }]);
    scene.declare("default", Protections::default(), ChangeKind::Update);
    assert_eq!(scene.holds("space"), [Hold::Contains(vec![stake("default")])]);
}

#[test]
fn what_kubernetes_makes_unasked_does_not_hold_it() {
    let holds = |version: &str, kind: &str, name: &str| {
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "uid": "1"}});
        !holding(&[], &[Content::of(&object.into())]).holds("space").is_empty()
    };
    assert!(!holds("v1", "Event", "a") && !holds("events.k8s.io/v1", "Event", "a") && !holds("v1", "Endpoints", "a"));
    assert!(!holds("v1", "ServiceAccount", "default") && !holds("v1", "ConfigMap", "kube-root-ca.crt"));
    assert!(holds("v1", "ServiceAccount", "a") && holds("v1", "ConfigMap", "default"));
    assert!(holds("example.com/v1", "Event", "a"));
}
