//! What an approval covers.

use jiff::SignedDuration;

use super::*;

fn used_by(pods: &[&str]) -> Scene {
    let mut scene = Scene::dropping(&["a"]);
    scene.now += SignedDuration::from_millis(100_500);
    scene.facts("a").users = pods.iter().map(|pod| stake(pod)).collect();
    scene
}

#[test]
fn one_that_was_there_before_the_report_does_not_count_whatever_its_date() {
    for date in [Timestamp::UNIX_EPOCH, Timestamp::MAX] {
        let mut scene = used_by(&["pod"]);
        scene.circumstances.approval = Some(date);
        assert_eq!([scene.reasons("a"), scene.reasons("a")], [["UsedBy"]; 2]);
    }
}

#[test]
fn one_counts_from_the_second_of_the_report() {
    let mut scene = used_by(&["pod"]);
    scene.plan();
    scene.circumstances.approval = Timestamp::from_second(99).ok();
    assert_eq!(scene.reasons("a"), ["UsedBy"]);
    scene.circumstances.approval = Timestamp::from_second(100).ok();
    assert_eq!(scene.reasons("a"), NONE);
}

#[test]
fn it_covers_fewer_stakes_but_no_new_one() {
    let mut scene = used_by(&["one", "two"]);
    scene.approve();
    scene.facts("a").users.pop();
    assert_eq!(scene.reasons("a"), NONE);
    scene.facts("a").users.push(stake("three"));
    assert_eq!(scene.reasons("a"), ["UsedBy"]);
    scene.assert_yields("a", "UsedBy");
}

#[test]
fn it_covers_no_new_reason() {
    let mut scene = used_by(&["pod"]);
    scene.approve();
    scene.facts("a").disposal.protections.prune = Protection::Confirm;
    assert_eq!(scene.reasons("a"), ["Unconfirmed", "UsedBy"]);
}

#[test]
fn it_covers_no_sibling_that_broke_since() {
    let mut scene = Scene::dropping(&["a"]);
    scene.circumstances.siblings.broken = ["one".into()].into();
    scene.approve();
    scene.circumstances.siblings.broken = ["one".into(), "two".into()].into();
    assert_eq!(scene.reasons("a"), ["BrokenApps"]);
}

#[test]
fn it_is_spent_once_the_object_is_declared_again() {
    let mut scene = used_by(&["pod"]);
    scene.approve();
    scene.declare("a", Protections::default(), ChangeKind::Update);
    scene.plan();
    scene.declaration.objects.clear();
    assert_eq!(scene.reasons("a"), ["UsedBy"]);
}

#[test]
fn very_many_stakes_are_stored_small_and_approved_only_as_a_whole() {
    let mut scene = used_by(&[]);
    scene.facts("a").users = (0..600).map(|number| stake(&format!("pod-{number}"))).collect();
    scene.assert_yields("a", "UsedBy");
    assert_eq!(scene.ledger.entries()[&key("a")].report.as_ref().unwrap().stakes.len(), 1);
    scene.facts("a").users[0] = stake("another");
    assert_eq!(scene.reasons("a"), ["UsedBy"]);
}
