//! Prunes and recreation.

use jiff::Timestamp;
use wharf_engine::desired::{Handling, Tracking};
use wharf_engine::guard::{Disposal, Facts, Protection, Protections, Stake};
use wharf_engine::health::Status;

use super::delete;
use super::rig::{Is, Rig, key, wave};

fn disposal(disposal: Disposal) -> Facts {
    Facts { disposal, ..Facts::default() }
}

fn protected(prune: Protection) -> Facts {
    disposal(Disposal { protections: Protections { prune, ..Protections::default() }, ..Disposal::default() })
}

fn stake(text: &str) -> Vec<Stake> {
    vec![Stake { key: key(text), uid: text.into() }]
}

#[test]
fn prunes_follow_the_writes_with_the_last_kind_first() {
    let mut rig = Rig::new().dropped("ConfigMap a").dropped("Pod x").owned("Job job", Is::Changed, wave(0));
    rig.order.prune = false;
    assert_eq!(rig.run(), "Write job | Done");
    rig.order.prune = true;
    rig.live.get_mut("job").unwrap().1 = Is::Changed;
    assert_eq!(rig.run(), format!("Write job | {} | {} | Done", delete("x"), delete("a")));
}

#[test]
fn prunes_run_the_waves_backwards_and_prune_last_waits_for_health() {
    let rig = Rig::new().dropped("Pod early").dropped("ConfigMap late").dropped("Pod last");
    let mut rig = rig.owned("Pod web", Is::Changed, wave(2));
    rig.facts.insert("late", disposal(Disposal { wave: 1, ..Disposal::default() }));
    rig.facts.insert("last", disposal(Disposal { last: true, ..Disposal::default() }));
    rig.health.insert("web", Status::Progressing);
    let (late, early, last) = (delete("late"), delete("early"), delete("last"));
    assert_eq!(rig.run(), format!("{late} | {early} | Write web | Wait(Health) web | {last} | Done"));
}

#[test]
fn a_prune_goes_first_if_it_has_its_successors_port() {
    let rig = || {
        let mut rig = Rig::new().dropped("Service old").dropped("Pod x").added("Service new", wave(0));
        rig.refuse = |_, live| live.contains(&"old").then_some((422, "provided port is already allocated"));
        rig
    };
    assert_eq!(rig().run(), format!("Check new | {} | Claim new | Write new | {} | Done", delete("old"), delete("x")));
    let (mut unasked, mut held) = (rig(), rig());
    unasked.order.prune = false;
    held.facts.insert("old", protected(Protection::Never));
    assert_eq!([unasked.run(), held.run()], ["Check new | Fail new"; 2]);
}

#[test]
fn a_guard_that_objects_at_the_last_moment_stops_the_delete() {
    let mut rig = Rig::new().dropped("Pod x");
    rig.meddle = |rig, step| rig.facts.extend((step == "Condemn x").then(|| ("x", protected(Protection::Never))));
    assert_eq!(rig.run(), "Inspect x | Condemn x | Done");
}

#[test]
fn a_hold_that_the_sync_may_have_ended_is_looked_at_once() {
    let mut rig = Rig::new().dropped("ConfigMap a").dropped("Pod x");
    rig.facts.insert("a", Facts { users: stake("Pod x"), ..Facts::default() });
    assert_eq!(rig.run(), format!("{} | Inspect a | Done", delete("x")));
    rig.meddle = |rig, _| rig.facts.clear();
    assert_eq!(rig.run(), format!("{} | Done", delete("a")));
}

#[test]
fn siblings_are_awaited_for_a_while() {
    let mut rig = Rig::new().dropped("Pod x");
    rig.circumstances.siblings.awaited = ["other".into()].into();
    assert_eq!(rig.run(), "Wait(Siblings) x | Done");
    rig.meddle = |rig, _| rig.circumstances.siblings = Default::default();
    assert_eq!(rig.run(), format!("Wait(Siblings) x | {} | Done", delete("x")));
}

#[test]
fn a_confirmation_is_awaited_only_if_the_order_says_so() {
    let mut rig = Rig::new().dropped("Pod x");
    rig.facts.insert("x", protected(Protection::Confirm));
    assert_eq!(rig.run(), "Done");
    rig.order.await_confirmation = true;
    assert_eq!(rig.run(), "Wait(Approval) x");
    rig.circumstances.approval = Some(Timestamp::MAX);
    assert_eq!(rig.run(), format!("{} | Done", delete("x")));
}

#[test]
fn a_sync_of_a_synced_app_leaves_what_it_tolerates() {
    let mut rig = Rig::new().dropped("Pod x");
    rig.facts.insert("x", disposal(Disposal { tolerated: true, ..Disposal::default() }));
    assert_eq!(rig.run(), "Done");
    rig.order.only = Some([key("Pod x")].into());
    assert_eq!(rig.run(), format!("{} | Done", delete("x")));
}

#[test]
fn a_recreation_deletes_and_then_claims_anew() {
    let mut rig = Rig::new().owned("Job job", Is::Immutable, wave(0));
    rig.order.prune = false;
    assert_eq!(rig.run(), format!("{} | Check job | Claim job | Write job | Done", delete("job")));
}

#[test]
fn a_recreation_that_is_held_stops_the_sync_before_its_first_write() {
    let mut rig = Rig::new().found("Job job", Is::Immutable, wave(0)).owned("Secret s", Is::Changed, wave(0));
    rig.facts.insert("job", protected(Protection::Never));
    assert_eq!(rig.run(), "Fail job");
    rig.facts.insert("job", Facts { data: stake("Job job"), ..Facts::default() });
    assert_eq!(rig.run(), "Claim job | Wait(Approval) job");
    rig.circumstances.approval = Some(Timestamp::MAX);
    assert_eq!(rig.run(), format!("Write s | {} | Check job | Claim job | Write job | Done", delete("job")));
}

#[test]
fn what_is_never_owned_is_never_recreated() {
    let unowned = Handling { tracking: Tracking::Unowned, ..Handling::default() };
    assert_eq!(Rig::new().found("Job job", Is::Immutable, unowned).run(), "Fail job");
}

#[test]
fn a_rival_that_keeps_creating_the_object_ends_the_recreation() {
    let mut rig = Rig::new().owned("Job job", Is::Immutable, wave(0));
    rig.meddle = |rig, step| _ = (step == "Delete job").then(|| rig.appear("job", Is::Immutable));
    let steps = rig.run();
    assert!(
        steps.ends_with("Fail job") && steps.matches("Inspect").count() >= steps.matches("Delete").count(),
        "{steps}"
    );
}
