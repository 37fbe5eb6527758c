//! The course of a release, against a model of Helm's storage.

use std::time::Duration;

use proptest::prelude::*;
use serde_json::{Value, json};
use wharf_manifest::Object;

use super::*;
use crate::{Artifact, Kind, REQUESTED_AT};

#[derive(Default)]
struct Rig {
    spec: Value,
    annotations: Value,
    generation: i64,
    status: Status,
    revisions: Vec<Value>,
    clock: i64,
    /// The actions that fail, by name.
    failing: Vec<&'static str>,
    render_agrees: bool,
}

impl Rig {
    fn with(spec: Value) -> Self {
        Self { spec, ..Self::default() }
    }

    fn edit(&mut self, field: &str, value: Value) {
        self.spec[field] = value;
        self.generation += 1;
    }

    fn store(&mut self, status: &str, config: Value) {
        self.clock += 1;
        if status == "deployed" {
            let deployed = self.revisions.iter_mut().filter(|it| it["info"]["status"] == "deployed");
            deployed.for_each(|it| it["info"]["status"] = "superseded".into());
        }
        let time = jiff::Timestamp::from_second(self.clock).unwrap().to_string();
        self.revisions.push(json!({
            "name": self.spec["releaseName"].as_str().unwrap_or("web"), "namespace": "shop",
            "version": self.revisions.len() + 1, "config": config, "info": {"status": status, "last_deployed": time},
            "chart": {"metadata": {"name": "paint", "version": "1.0.0"}},
            "hooks": [{"name": "probe", "events": ["test"], "last_run": {}}],
        }));
    }

    fn course(&self) -> Course {
        let metadata =
            json!({"name": "web", "namespace": "shop", "generation": self.generation, "annotations": self.annotations});
        Course::new(&Object::new(json!({"metadata": metadata, "spec": self.spec})), self.status.clone()).unwrap()
    }

    /// The steps until it rests or stalls, or the first twelve.
    fn run(&mut self) -> String {
        let (mut course, mut steps) = (self.course(), Vec::new());
        let values = Values::compose(&course.spec, &[]).unwrap();
        let (chart, source) = (("paint", "1.0.0"), Kind::HelmChart.named("shop", "c"));
        let wanted = Wanted::new(chart, &source, &Artifact::default(), &values).unwrap();
        course.aim_at(&wanted);
        while steps.len() < 12 {
            let versions: Vec<u64> = (1..=self.revisions.len() as u64).collect();
            match course.next(Storage { latest: self.revisions.last(), former: None, versions: &versions }, &wanted) {
                Step::Rest => {
                    assert!(course.readiness().is_ok(), "{:?}", course.status);
                    break;
                }
                Step::Stall(failure) => {
                    steps.push(failure.reason);
                    break;
                }
                Step::Compare => {
                    course.compared(self.render_agrees);
                    steps.push("compare");
                }
                Step::Run(action) => {
                    self.act(&mut course, action, &values);
                    steps.push(action.name());
                }
            }
        }
        self.status = course.status;
        steps.join(" ")
    }

    fn act(&mut self, course: &mut Course, action: Action, values: &Values) {
        let (before, fails) =
            (self.revisions.last().map(|it| Snapshot::of(it, "")), self.failing.contains(&action.name()));
        let status = if fails { "failed" } else { "deployed" };
        course.begin(action);
        match action {
            Action::Install | Action::Upgrade => self.store(status, values.tree.clone()),
            Action::Rollback(version) => self.store(status, self.revisions[version as usize - 1]["config"].clone()),
            Action::Unlock => self.revisions.last_mut().unwrap()["info"]["status"] = "failed".into(),
            Action::Test => {
                self.revisions.last_mut().unwrap()["hooks"][0]["last_run"]["phase"] =
                    if fails { "Failed" } else { "Succeeded" }.into();
            }
            Action::Remove | Action::Uninstall => self.revisions.clear(),
        }
        let storage =
            Storage { latest: self.revisions.last(), former: self.revisions.iter().nth_back(1), versions: &[] };
        let outcome = if fails { Err("no".to_owned()) } else { Ok(()) };
        course
            .end(action, Ending { outcome, was_barred: false, before: before.as_ref(), storage, took: Duration::ZERO });
    }
}

#[test]
fn a_release_follows_its_values_its_tests_and_its_name() {
    let mut rig = Rig::with(json!({"test": {"enable": true}}));
    assert_eq!([rig.run(), rig.run()], ["install test", ""]);
    rig.edit("interval", json!("1h"));
    assert_eq!(rig.run(), "");
    rig.edit("values", json!({"a": 1}));
    assert_eq!(rig.run(), "upgrade test");
    let history: Vec<_> = rig.status.history.iter().map(|it| (it.version, &*it.status, &*it.action)).collect();
    assert_eq!(history, [(2, "deployed", "upgrade"), (1, "superseded", "install")]);
    rig.edit("releaseName", json!("other"));
    assert_eq!(rig.run(), "uninstall install test");
}

#[test]
fn a_release_that_agrees_is_taken_over_as_it_is() {
    let found = |spec: Value, render_agrees| {
        let mut rig = Rig { render_agrees, ..Rig::with(spec) };
        rig.store("deployed", json!({"a": 1.0}));
        [rig.run(), rig.run()].join("|")
    };
    let patched = json!({"values": {"a": 1}, "postRenderers": [{"kustomize": {}}]});
    assert_eq!(found(json!({"values": {"a": 1}}), false), "|");
    assert_eq!(found(json!({"values": {"a": 2}}), true), "upgrade|");
    assert_eq!(found(patched.clone(), true), "compare|");
    assert_eq!(found(patched, false), "compare upgrade|");
}

#[test]
fn a_release_that_was_found_is_owned_only_once_it_is_upgraded_and_can_then_be_rolled_back() {
    let mut rig = Rig::with(json!({"values": {"a": 2}, "upgrade": {"remediation": {"remediateLastFailure": true}}}));
    rig.store("deployed", json!({"a": 1}));
    let (mut course, wanted) = (rig.course(), Wanted { name: "paint".to_owned(), ..Wanted::default() });
    assert_eq!(
        course.next(Storage { latest: rig.revisions.last(), ..Storage::default() }, &wanted),
        Step::Run(Action::Upgrade)
    );
    course.begin(Action::Upgrade);
    assert!(!course.owns(&Default::default()));
    rig.failing = vec!["upgrade"];
    assert_eq!(rig.run(), "upgrade rollback RetriesExceeded");
    assert!(rig.course().owns(&Default::default()));
}

#[test]
fn what_others_do_to_the_release_is_undone() {
    let mut rig = Rig::with(json!({}));
    rig.run();
    for (status, steps) in
        [("deployed", "compare upgrade"), ("pending-upgrade", "unlock upgrade"), ("uninstalling", "StateError")]
    {
        rig.store(status, json!({}));
        assert_eq!(rig.run(), steps);
    }
}

#[test]
fn failures_are_remedied_and_retried_as_the_spec_says() {
    let install =
        |options: Value| Rig { failing: vec!["install", "upgrade"], ..Rig::with(json!({"install": options})) }.run();
    assert_eq!(install(json!({})), "install RetriesExceeded");
    assert_eq!(install(json!({"remediation": {"retries": 1}})), "install uninstall install RetriesExceeded");
    assert_eq!(install(json!({"remediation": {"remediateLastFailure": true}})), "install uninstall RetriesExceeded");
    assert_eq!(install(json!({"strategy": {"name": "RetryOnFailure"}})), "install upgrade RetriesExceeded");

    let upgrade = |options: Value, failing: &[&'static str]| {
        let mut rig = Rig::with(json!({"upgrade": options, "test": {"enable": failing == ["test"]}}));
        rig.run();
        rig.edit("values", json!({"a": 1}));
        rig.failing = failing.to_vec();
        rig.run()
    };
    let once = json!({"remediation": {"retries": 1}});
    assert_eq!(upgrade(json!({}), &["upgrade"]), "upgrade RetriesExceeded");
    assert_eq!(upgrade(once.clone(), &["upgrade"]), "upgrade rollback upgrade rollback RetriesExceeded");
    assert_eq!(upgrade(once, &["test"]), "upgrade test rollback upgrade test rollback RetriesExceeded");
    let last = json!({"remediation": {"remediateLastFailure": true}});
    assert_eq!(upgrade(last, &["upgrade", "rollback"]), "upgrade rollback RetriesExceeded");
    assert_eq!(
        upgrade(json!({"remediation": {"retries": 1, "strategy": "uninstall"}}), &["upgrade"]),
        "upgrade uninstall install"
    );
    assert_eq!(upgrade(json!({"remediation": {"ignoreTestFailures": true}}), &["test"]), "upgrade test");
    assert_eq!(upgrade(json!({"strategy": {"name": "RetryOnFailure"}}), &["upgrade"]), ["upgrade"; 12].join(" "));
}

#[test]
fn force_and_reset_count_once_and_only_with_their_request() {
    let mut rig = Rig { failing: vec!["install"], ..Rig::with(json!({})) };
    rig.run();
    for (request, token, steps) in
        [("resetAt", "0", "RetriesExceeded"), ("resetAt", "1", "upgrade"), ("forceAt", "1", "upgrade")]
    {
        rig.annotations = json!({REQUESTED_AT: "1", format!("reconcile.fluxcd.io/{request}"): token});
        assert_eq!(rig.run(), steps);
        assert!(!rig.run().contains("upgrade"));
    }
}

#[test]
fn a_long_name_is_cut_and_hashed() {
    let name = Rig::with(json!({"targetNamespace": "n".repeat(50)})).course().name;
    assert_eq!((name.len(), &name[39..41]), (53, "n-"));
    assert_eq!(Rig::with(json!({"targetNamespace": "a"})).course().name, "a-web");
}

#[test]
fn an_oci_digest_goes_into_the_version() {
    let wanted = |version: &str, revision: &str| {
        let artifact = Artifact { revision: revision.to_owned(), ..Artifact::default() };
        let (chart, source) = (("c", version), Kind::OciRepository.named("a", "b"));
        Wanted::new(chart, &source, &artifact, &Values::default())
            .map(|it| format!("{} {}", it.version, it.oci_digest))
            .ok()
    };
    assert_eq!(
        wanted("v1.2.0-rc.1+x", "1.2.0-rc.1_x@sha256:0123456789abc").unwrap(),
        "1.2.0-rc.1+0123456789ab sha256:0123456789abc"
    );
    assert_eq!(
        wanted("1.2.0", "latest@sha256:0123456789abc").unwrap(),
        "1.2.0+0123456789ab latest@sha256:0123456789abc"
    );
    assert_eq!([wanted("1.2.0", "1.3.0@sha256:0123456789abc"), wanted("1.2.0", "latest")], [None, None]);
}

proptest! {
    #[test]
    fn whatever_failed_before_a_sound_change_ends_deployed_and_then_rests(
        retries in -1..3_i64,
        rounds in prop::collection::vec((0..3, prop::sample::subsequence(vec!["install", "upgrade", "rollback", "test"], 0..4), any::<bool>()), 0..6),
    ) {
        let remediation = json!({"remediation": {"retries": retries}});
        let mut rig = Rig::with(json!({"install": remediation, "upgrade": remediation, "test": {"enable": true}}));
        for (value, failing, loses_status) in rounds {
            rig.edit("values", json!({"a": value}));
            rig.failing = failing;
            rig.run();
            if loses_status {
                rig.status = Status::default();
            }
        }
        rig.failing.clear();
        rig.edit("values", json!({"a": "sound"}));
        rig.run();
        prop_assert_eq!(rig.run(), "");
        let latest = rig.revisions.last().unwrap();
        prop_assert!(latest["info"]["status"] == "deployed" && latest["config"]["a"] == "sound");
        prop_assert_eq!(&rig.status.history[0].digest, &Snapshot::of(latest, "").digest);
    }
}
