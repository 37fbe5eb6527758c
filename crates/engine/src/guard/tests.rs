//! One test for each reason not to delete.

mod approval;
mod contents;
mod objects;

use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::compare::{Change, ChangeKind, Comparison, Verdict};
use crate::desired::{Declaration, Desired, Handling};
use crate::digest::Digester;
use crate::ledger::{Adoption, AppId, Ledger, State};
use crate::observed::{Observed, Others, Record, Sight};
use crate::plan::{Action, Plan, plan};
use crate::request::Verb;

const NONE: [&str; 0] = [];

/// One app, whose objects are known by names that are also their UIDs.
struct Scene {
    declaration: Declaration,
    ledger: Ledger,
    observed: Observed,
    circumstances: Circumstances,
    now: Timestamp,
}

fn key(name: &str) -> ObjectKey {
    ObjectKey::new("", "Thing", "shop", name)
}

fn stake(name: &str) -> Stake {
    Stake { key: key(name), uid: name.into() }
}

fn content(name: &str, owners: &[&str]) -> Content {
    Content { stake: stake(name), owners: owners.iter().map(|&uid| uid.into()).collect(), disposable: false }
}

fn present(name: &str) -> Sight {
    let (digest, health) = Default::default();
    Sight::Present(Arc::new(Record {
        uid: name.into(),
        digest,
        rollout: None,
        terminating: false,
        written_by_us: true,
        health,
    }))
}

fn never_prune() -> Protections {
    Protections { prune: Protection::Never, ..Protections::default() }
}

impl Scene {
    /// The app created these objects, and Git has dropped them.
    fn dropping(names: &[&str]) -> Self {
        let (declaration, observed, circumstances, now) = Default::default();
        let mut scene =
            Self { declaration, ledger: Ledger::new(AppId::default(), "here"), observed, circumstances, now };
        for name in names {
            scene.ledger.created(&key(name), name);
            scene.observed.live.insert(key(name), present(name));
            scene.observed.facts.insert(key(name), Ok(Facts::default()));
        }
        scene
    }

    fn facts(&mut self, name: &str) -> &mut Facts {
        self.observed.facts.get_mut(&key(name)).unwrap().as_mut().unwrap()
    }

    fn declare(&mut self, name: &str, protections: Protections, kind: ChangeKind) {
        let body = json!({"apiVersion": "v1", "kind": "Thing", "metadata": {"namespace": "shop", "name": name}});
        let handling = Handling { protections, ..Handling::default() };
        let desired = Desired::new(body.into(), handling, String::new(), &Digester::new([0; 64]));
        let request = desired.request(Verb::Apply, desired.body.clone());
        let (then_apply, differences, rivals, kept, swallowed) = Default::default();
        let verdict = Verdict::Change(Arc::new(Change { kind, request, then_apply, differences, rivals }));
        let comparison = Comparison { desired: desired.digest, verdict, kept, swallowed, is_spared: false };
        self.observed.comparisons.insert(key(name), Ok(Arc::new(comparison)));
        self.declaration.objects.insert(key(name), Arc::new(desired));
    }

    fn plan(&mut self) -> Plan {
        self.ledger.observe(&self.declaration, &self.observed, Adoption::OnSync, self.now);
        let plan = plan(&self.declaration, &self.ledger, &self.observed, &self.circumstances);
        self.ledger.note_holds(&plan, self.circumstances.approval, self.now);
        plan
    }

    /// None only if the plan deletes it.
    fn holds(&mut self, name: &str) -> Vec<Hold> {
        match self.plan().items.into_iter().find(|item| item.key.name == name).unwrap().action {
            Action::Delete => Vec::new(),
            Action::Held(holds) if !holds.is_empty() => holds,
            action => panic!("{name} is neither deleted nor held: {action:?}"),
        }
    }

    fn reasons(&mut self, name: &str) -> Vec<&'static str> {
        self.holds(name).iter().map(Hold::reason).collect()
    }

    /// Reports the holds, and approves them a second later.
    fn approve(&mut self) {
        self.plan();
        self.now += jiff::SignedDuration::from_secs(1);
        self.circumstances.approval = Some(self.now);
    }

    /// The reasons before and after an approval.
    fn around_approval(&mut self, name: &str) -> (Vec<&'static str>, Vec<&'static str>) {
        let before = self.reasons(name);
        self.approve();
        (before, self.reasons(name))
    }

    fn assert_yields(&mut self, name: &str, reason: &'static str) {
        assert_eq!(self.around_approval(name), (vec![reason], vec![]));
    }

    fn assert_stands(&mut self, name: &str, reason: &'static str) {
        assert_eq!(self.around_approval(name), (vec![reason], vec![reason]));
    }
}

#[test]
fn with_no_objection_a_dropped_object_goes() {
    assert_eq!(Scene::dropping(&["a"]).reasons("a"), NONE);
}

#[test]
fn an_error_is_never_an_absence() {
    let faults: [fn(&mut Observed); 5] = [
        |observed| drop(observed.live.insert(key("a"), Sight::Unknown("the list failed".into()))),
        |observed| drop(observed.live.insert(key("a"), Sight::Unserved)),
        |observed| observed.live.clear(),
        |observed| drop(observed.facts.insert(key("a"), Err("the list failed".into()))),
        |observed| observed.facts.clear(),
    ];
    for fault in faults {
        let mut scene = Scene::dropping(&["a"]);
        fault(&mut scene.observed);
        scene.assert_stands("a", "Unverified");
    }
}

#[test]
fn each_protection_covers_its_own_purpose() {
    let never_delete = Protections { delete: Protection::Never, ..Protections::default() };
    for (purpose, covering, other) in
        [(Purpose::Prune, never_prune(), never_delete), (Purpose::AppDeletion, never_delete, never_prune())]
    {
        let mut scene = Scene::dropping(&["a", "b"]);
        scene.circumstances.purpose = purpose;
        scene.facts("a").disposal.protections = covering;
        scene.facts("b").disposal.protections = other;
        scene.assert_stands("a", "Protected");
        assert_eq!(scene.reasons("b"), NONE);
    }
}

#[test]
fn a_protection_in_git_holds_until_the_live_object_takes_it_over() {
    let mut scene = Scene::dropping(&["a"]);
    scene.declare("a", never_prune(), ChangeKind::Update);
    scene.plan();
    scene.declaration.objects.clear();
    scene.assert_stands("a", "Protected");
    scene.facts("a").disposal.protections = never_prune();
    assert_eq!(scene.reasons("a"), ["Protected"]);
    scene.facts("a").disposal.protections = Protections::default();
    assert_eq!(scene.reasons("a"), NONE);
}

#[test]
fn a_protection_in_git_counts_even_if_the_object_could_not_be_read_then() {
    let mut scene = Scene::dropping(&["a"]);
    scene.declare("a", never_prune(), ChangeKind::Update);
    scene.observed.live.insert(key("a"), Sight::Unknown("the list failed".into()));
    scene.plan();
    scene.declaration.objects.clear();
    scene.observed.live.insert(key("a"), present("a"));
    assert_eq!(scene.reasons("a"), ["Protected"]);
}

#[test]
fn a_confirmation_can_be_asked_for() {
    let mut scene = Scene::dropping(&["a"]);
    scene.facts("a").disposal.protections.prune = Protection::Confirm;
    scene.assert_yields("a", "Unconfirmed");
}

#[test]
fn what_another_app_declares_is_offered_to_it() {
    let mut scene = Scene::dropping(&["a"]);
    scene.observed.others.insert(key("a"), Others { holder: None, declared_by: Some("other".into()) });
    scene.circumstances.siblings.awaited = ["third".into()].into();
    scene.assert_stands("a", "DeclaredBy");
    assert_eq!(scene.ledger.entries()[&key("a")].state, State::Offered);
}

#[test]
fn siblings_are_awaited() {
    let mut scene = Scene::dropping(&["a"]);
    scene.circumstances.siblings.awaited = ["other".into()].into();
    scene.assert_stands("a", "AwaitingApps");
}

#[test]
fn a_sibling_that_cannot_render_is_named() {
    let mut scene = Scene::dropping(&["a"]);
    scene.circumstances.siblings.broken = ["other".into()].into();
    assert_eq!(scene.holds("a"), [Hold::BrokenApps(["other".into()].into())]);
    scene.assert_yields("a", "BrokenApps");
}

#[test]
fn only_data_waits_for_a_release_that_is_not_ready() {
    let mut scene = Scene::dropping(&["a"]);
    scene.circumstances.unready_releases = vec![stake("web").key];
    assert_eq!(scene.reasons("a"), NONE);
    scene.facts("a").data.push(stake("a"));
    scene.assert_yields("a", "UnreadyReleases");
}

#[test]
fn what_we_run_on_stays() {
    let mut scene = Scene::dropping(&["a"]);
    scene.circumstances.vital = Arc::new([key("a")].into());
    scene.assert_stands("a", "Vital");
}

#[test]
fn what_a_pod_uses_waits() {
    let mut scene = Scene::dropping(&["a"]);
    scene.facts("a").users.push(stake("pod"));
    scene.assert_yields("a", "UsedBy");
}

#[test]
fn data_waits_if_it_was_adopted_or_the_settings_say_so() {
    let scene = || {
        let mut scene = Scene::dropping(&["a"]);
        scene.facts("a").data.push(stake("a"));
        scene
    };
    let (mut adopted, mut careful) = (scene(), scene());
    adopted.ledger.adopt(&key("a"), "a");
    careful.circumstances.confirm_data = true;
    assert_eq!(scene().reasons("a"), NONE);
    adopted.assert_yields("a", "AdoptedData");
    careful.assert_yields("a", "Data");
}

#[test]
fn what_a_controller_owns_waits_if_it_was_adopted() {
    let mut scene = Scene::dropping(&["a"]);
    scene.facts("a").controller = Some(stake("operator"));
    assert_eq!(scene.reasons("a"), NONE);
    scene.ledger.adopt(&key("a"), "a");
    scene.assert_yields("a", "Controlled");
}

#[test]
fn a_recreation_is_guarded_but_waits_for_no_other_app() {
    let mut scene = Scene::dropping(&["a"]);
    scene.declare("a", Protections::default(), ChangeKind::Recreate);
    scene.circumstances.siblings = Siblings { awaited: ["b".into()].into(), broken: ["c".into()].into() };
    scene.observed.others.insert(key("a"), Others { holder: None, declared_by: Some("other".into()) });
    assert_eq!(scene.reasons("a"), NONE);
    scene.declare("a", never_prune(), ChangeKind::Recreate);
    scene.assert_stands("a", "Protected");
}

#[test]
fn a_recreation_heeds_gits_protection_before_the_object_is_adopted() {
    let mut scene = Scene::dropping(&["a"]);
    scene.ledger = Ledger::new(AppId::default(), "here");
    scene.declare("a", never_prune(), ChangeKind::Recreate);
    assert_eq!(scene.reasons("a"), ["Protected"]);
}
