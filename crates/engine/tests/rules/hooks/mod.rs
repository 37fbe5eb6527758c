//! Syncs with hooks, as what happens in the cluster. The rig fails any that does not end.

mod crashes;
mod rig;

use wharf_engine::guard::{Content, Facts, Stake};
use wharf_engine::health::Status;
use wharf_engine::hook::DeletePolicy;
use wharf_engine::hook::Phase::{PostSync, PreSync, Sync, SyncFail};
use wharf_engine::sync::Step;

use self::rig::{Live, REPLACED, Rig};
use crate::support::show;
use crate::sync::rig::key;

const ON_SUCCESS: DeletePolicy = DeletePolicy { before_creation: false, on_success: true, on_failure: false };

fn told(rig: &mut Rig, id: &str) -> String {
    let ending = show(&rig.sync(id));
    format!("{} => {ending}", rig.story())
}

#[test]
fn phases_and_waves_take_turns_with_the_objects() {
    let mut rig =
        (Rig::default().object("ConfigMap settings", 0).object("Deployment web", 1).object("Service late", 2))
            .hook("Job migrate", &[PreSync], 0, REPLACED)
            .hook("ServiceAccount runner", &[PreSync], 0, REPLACED)
            .hook("Job backup", &[PreSync], -1, REPLACED)
            .hook("Job seed", &[Sync], 1, REPLACED)
            .hook("Secret token", &[Sync], 1, REPLACED)
            .hook("Job smoke", &[PostSync], -5, ON_SUCCESS)
            .hook("Job alarm", &[SyncFail], 0, REPLACED);
    assert_eq!(
        told(&mut rig, "1"),
        "run PreSync backup | end backup | run PreSync runner | run PreSync migrate | end migrate | write settings | \
         run Sync token | write web | run Sync seed | end web | end seed | write late | run PostSync smoke | end smoke | \
         delete smoke => Done"
    );
}

#[test]
fn post_sync_waits_for_health_and_a_hook_runs_once_in_each_of_its_phases() {
    let mut rig = Rig::default().object("Deployment web", 0).hook("Job ping", &[PreSync, PostSync], 0, REPLACED);
    assert_eq!(
        told(&mut rig, "1"),
        "run PreSync ping | end ping | write web | end web | delete ping | run PostSync ping | end ping => Done"
    );
}

#[test]
fn a_failure_runs_sync_fail_and_the_next_attempt_runs_the_hooks_again() {
    let mut rig = (Rig::default().object("ConfigMap settings", 0))
        .hook("Job good", &[PreSync], 0, ON_SUCCESS)
        .hook("Job fail", &[PreSync], 1, ON_SUCCESS)
        .hook("Job alarm", &[SyncFail], 0, ON_SUCCESS);
    let alarm = "end fail | run SyncFail alarm | end alarm | delete alarm => Fail fail";
    assert_eq!(told(&mut rig, "1"), format!("run PreSync good | end good | run PreSync fail | {alarm}"));
    assert_eq!(told(&mut rig, "1"), " => Fail fail");
    assert_eq!(
        told(&mut rig, "2"),
        format!("delete good | run PreSync good | end good | delete fail | run PreSync fail | {alarm}")
    );
}

#[test]
fn an_invalid_hook_and_a_dry_run_start_nothing() {
    let rig = Rig::default().hook("Job migrate", &[PreSync], 0, REPLACED).hook("Job alarm", &[SyncFail], 0, REPLACED);
    assert_eq!(told(&mut rig.clone().hook("Job invalid", &[PostSync], 0, REPLACED), "1"), " => Fail invalid");
    let mut rehearsal = rig;
    rehearsal.order.dry_run = true;
    assert_eq!((told(&mut rehearsal, "1").as_str(), rehearsal.effects), (" => Done", 0));
}

#[test]
fn a_namespace_moves_forward_whether_it_is_an_object_or_a_hook() {
    let rig = Rig::default().object("ConfigMap settings", 0).hook("Secret token", &[PreSync], 0, REPLACED);
    let rest = "run PreSync token | write settings => Done";
    assert_eq!(told(&mut rig.clone().object("Namespace shop", 3), "1"), format!("write shop | {rest}"));
    let mut rig = rig.hook("Namespace shop", &[PostSync], 0, REPLACED);
    assert_eq!(told(&mut rig, "1"), format!("run PreSync shop | {rest}"));
}

#[test]
fn an_ordinary_object_of_a_hooks_name_is_written_early_and_never_deleted() {
    let mut rig = (Rig::default().object("ServiceAccount runner", 0))
        .hook("ServiceAccount runner", &[PreSync], 0, DeletePolicy { on_success: true, ..REPLACED })
        .hook("Job migrate", &[PreSync], 0, REPLACED);
    assert_eq!(told(&mut rig, "1"), "write runner | run PreSync migrate | end migrate => Done");
}

#[test]
fn what_another_tool_left_does_not_block_a_sync() {
    let stuck = Live { status: Some(Status::Degraded), pinned: true, terminating: true, ..Live::default() };
    let failed = Live { status: Some(Status::Degraded), ..Live::default() };
    let mut rig = (Rig::default().leftover("Job a", stuck).leftover("Job b", failed))
        .hook("Job a", &[PreSync], 0, REPLACED)
        .hook("Job b", &[PreSync], 0, DeletePolicy { on_failure: true, ..ON_SUCCESS });
    assert_eq!(told(&mut rig, "1"), "run PreSync a | delete b | run PreSync b | end a | end b | delete b => Done");
}

#[test]
fn no_policy_deletes_what_a_guard_holds_or_another_app_owns() {
    let stake = |text| Stake { key: key(text), uid: "x".into() };
    let content = Content { stake: stake("Pod tenant"), owners: Vec::new(), disposable: false };
    let mut rig = Rig::default();
    for text in ["Namespace shop", "PersistentVolumeClaim data", "Secret theirs"] {
        let eager = DeletePolicy { on_success: true, ..REPLACED };
        rig = rig.leftover(text, Live::default()).hook(text, &[PreSync], 0, eager);
    }
    rig.facts.insert("shop", Facts { contents: vec![content], ..Facts::default() });
    rig.facts.insert("data", Facts { data: vec![stake("PersistentVolumeClaim data")], ..Facts::default() });
    rig.owners.insert("theirs", "other");
    assert_eq!(told(&mut rig, "1"), "apply PreSync shop | apply PreSync data => Done");
    assert_eq!((rig.sweep(), rig.story().as_str(), rig.live.len()), (Step::Done, "", 3));

    rig.owners.insert("migrate", "other");
    assert_eq!(told(&mut rig.hook("Job migrate", &[PreSync], -1, REPLACED), "2"), "apply PreSync shop => Fail migrate");
}
