//! The check of the whole sync, and what it leaves for later.

use super::rig::{Is, Rig, wave};

/// An app with something live, and a change that would be written first.
fn running() -> Rig {
    Rig::new().owned("Secret s", Is::Changed, wave(0))
}

#[test]
fn every_refusal_is_named_before_the_first_write_or_prune() {
    let mut rig = running().added("Pod new", wave(2)).owned("Service old", Is::Changed, wave(0)).dropped("Pod x");
    rig.refuse = |name, _| (name != "s").then_some((422, "invalid"));
    assert_eq!(rig.run(), "Check new | Fail old new");
}

#[test]
fn a_kind_that_nothing_provides_fails_the_sync_at_once() {
    assert_eq!(running().added("Widget w", wave(0)).run(), "Fail w");
}

#[test]
fn what_goes_into_a_new_namespace_is_checked_once_that_exists() {
    let mut rig = running().added("Namespace shop", wave(0)).added("Pod new", wave(0));
    assert_eq!(rig.run(), "Check shop | Claim shop new | Write shop | Check new | Write s | Write new | Done");
}

#[test]
fn a_namespace_that_only_changes_defers_no_check() {
    let mut rig = running().owned("Namespace shop", Is::Changed, wave(0)).added("Pod new", wave(0));
    rig.refuse = |name, _| (name == "new").then_some((422, "invalid"));
    assert_eq!(rig.run(), "Check new | Fail new");
}

#[test]
fn a_custom_resource_is_checked_once_its_definition_exists() {
    assert_eq!(
        running().added("Definition widgets", wave(0)).added("Widget w", wave(0)).run(),
        "Check widgets | Claim widgets | Write s | Write widgets | Check w | Claim w | Write w | Done"
    );
}

#[test]
fn a_refusal_that_an_earlier_wave_may_cure_waits_for_it() {
    let run = |number| {
        let mut rig = running().added("Role role", wave(0)).added("Pod new", wave(number));
        rig.refuse = |name, live| (name == "new" && !live.contains(&"role")).then_some((403, "forbidden"));
        rig.run()
    };
    assert_eq!(run(1), "Check role new | Claim role | Write s | Write role | Claim new | Write new | Done");
    assert_eq!(run(0), "Check role new | Fail new");
}

#[test]
fn a_refusal_that_names_an_object_of_the_sync_waits_for_it() {
    let mut rig = running().added("ServiceAccount robot", wave(0)).added("Pod new", wave(0));
    rig.refuse = |name, live| (name == "new" && !live.contains(&"robot")).then_some((403, "\"robot\" not found"));
    assert_eq!(rig.run(), "Check robot new | Claim robot | Write robot | Claim new | Write s | Write new | Done");
}

#[test]
fn a_refusal_that_is_not_cured_is_checked_ten_times() {
    let mut rig = running().owned("Pod web", Is::Changed, wave(1));
    rig.refuse = |name, _| (name == "web").then_some((403, "forbidden"));
    assert_eq!(rig.run(), format!("Write s | {}Fail web", "Check web | ".repeat(10)));
}

#[test]
fn a_dry_run_only_checks_even_with_nothing_live() {
    let mut rig = Rig::new().added("Pod new", wave(0));
    rig.order.dry_run = true;
    assert_eq!(rig.run(), "Check new | Done");
    rig.refuse = |_, _| Some((422, "invalid"));
    assert_eq!(rig.run(), "Fail new");

    let mut rig = running().dropped("Pod x").owned("Job job", Is::Immutable, wave(0));
    rig.order.dry_run = true;
    assert_eq!(rig.run(), "Done");
}
