//! What is written when.

use wharf_engine::health::Status;
use wharf_engine::observed::{Holder, Others};

use super::delete;
use super::rig::{Is, Rig, key, wave};

#[test]
fn one_claim_covers_a_wave_and_then_kinds_go_in_order() {
    let objects = ["Pod web", "ConfigMap b", "Service front", "ConfigMap a", "Namespace shop"];
    let mut rig = objects.iter().fold(Rig::new(), |rig, object| rig.added(object, wave(0)));
    assert_eq!(rig.run(), "Claim shop a b front web | Write shop | Write a b | Write front | Write web | Done");
    assert_eq!(rig.run(), "Done");
}

#[test]
fn a_wave_waits_for_the_health_of_the_one_before_and_the_last_for_nothing() {
    let mut rig = Rig::new().added("ConfigMap late", wave(1)).added("Pod db", wave(-1));
    rig.health.insert("db", Status::Progressing);
    rig.meddle = |rig, _| _ = rig.health.insert("late", Status::Progressing);
    assert_eq!(rig.run(), "Claim db | Write db | Wait(Health) db | Claim late | Write late | Done");
}

#[test]
fn a_degraded_wave_fails_the_sync_only_if_more_follows() {
    let run = |later| {
        let mut rig = Rig::new().owned("Pod db", Is::Changed, wave(0)).owned("Pod web", later, wave(1));
        rig.health.insert("db", Status::Degraded);
        rig.run()
    };
    assert_eq!([run(Is::Changed), run(Is::Same)], ["Write db | Fail db", "Write db | Done"]);
}

#[test]
fn a_namespace_and_a_definition_move_to_the_first_wave_that_needs_them() {
    let rig = Rig::new().added("Namespace shop", wave(5)).added("Namespace unused", wave(5));
    let mut rig = rig.added("Definition widgets", wave(3)).added("Widget w", wave(-1));
    assert_eq!(
        rig.run(),
        "Claim shop widgets | Write shop | Write widgets | Claim w | Write w | Claim unused | Write unused | Done"
    );
}

#[test]
fn an_object_that_is_as_declared_is_adopted_with_no_write() {
    let mut rig = Rig::new().found("ConfigMap a", Is::Same, wave(0)).found("ConfigMap b", Is::Changed, wave(0));
    assert_eq!(rig.run(), "Claim a b | Write b | Done");
}

#[test]
fn another_apps_object_is_left_alone_or_fails_the_sync() {
    let run = |fail_on_shared| {
        let mut rig = Rig::new().found("ConfigMap a", Is::Changed, wave(0)).owned("Pod web", Is::Changed, wave(0));
        let holder = Some(Holder { outside: false, app: "other".into(), older: false, entry: None });
        rig.others.insert("a", Others { holder, declared_by: None });
        rig.order.fail_on_shared = fail_on_shared;
        rig.run()
    };
    assert_eq!([run(false), run(true)], ["Write web | Done", "Fail a"]);
}

#[test]
fn a_partial_sync_touches_and_checks_only_what_it_names() {
    let rig = Rig::new().owned("ConfigMap a", Is::Changed, wave(1)).owned("ConfigMap bad", Is::Changed, wave(0));
    let mut rig = rig.added("Pod new", wave(0)).dropped("Pod x").dropped("Pod y");
    rig.refuse = |name, _| (name == "bad").then_some((422, "invalid"));
    rig.order.only = Some([key("ConfigMap a"), key("Pod x")].into());
    assert_eq!(rig.run(), format!("{} | Write a | Done", delete("x")));
}

#[test]
fn an_object_that_is_changed_back_at_once_is_written_once() {
    let mut rig = Rig::new().owned("ConfigMap a", Is::Changed, wave(0));
    rig.meddle = |rig, _| _ = rig.appear("a", Is::Changed);
    assert_eq!(rig.run(), "Write a | Done");
}

#[test]
fn conflicts_do_not_go_on_for_ever() {
    let mut rig = Rig::new().owned("ConfigMap a", Is::Changed, wave(0));
    rig.contested.insert("a");
    assert_eq!(rig.run(), format!("{}Fail a", "Write a | ".repeat(8)));
}

#[test]
fn claims_do_not_go_on_for_ever() {
    let mut rig = Rig::new().found("ConfigMap a", Is::Changed, wave(0));
    rig.meddle = |rig, _| _ = rig.appear("a", Is::Changed);
    assert!(rig.run().ends_with("Claim a | Fail a"));
}
