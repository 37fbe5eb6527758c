//! Runs one sync to its end against a scripted cluster, and lists its steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use wharf_engine::compare::{ChangeKind, Verdict};
use wharf_engine::desired::{Declaration, Handling};
use wharf_engine::guard::{Circumstances, Facts};
use wharf_engine::health::{Health, Status};
use wharf_engine::ledger::{Adoption, Ledger};
use wharf_engine::observed::{Observed, Others, Record, Sight};
use wharf_engine::plan::{Plan, plan};
use wharf_engine::request::Refusal;
use wharf_engine::sync::{Cause, Order, Outcome, Progress, Step, next};
use wharf_manifest::ObjectKey;

use crate::support::{app_id, change, comparison, desired, manifest, objects, show};

/// How a live object compares with its declaration.
#[derive(Clone, Copy, PartialEq)]
pub enum Is {
    Same,
    Changed,
    Immutable,
}

/// What the server says to an object's dry run, given the names that are live.
type Judge = fn(&str, &[&str]) -> Option<(u16, &'static str)>;

/// Objects are known by their names.
pub struct Rig {
    declaration: Declaration,
    keys: BTreeMap<String, ObjectKey>,
    /// Each with its UID.
    pub live: BTreeMap<String, (usize, Is)>,
    ledger: Ledger,
    checked: BTreeSet<String>,
    uids: usize,
    pub refuse: Judge,
    /// Runs after each step.
    pub meddle: fn(&mut Rig, &str),
    pub health: BTreeMap<&'static str, Status>,
    pub facts: BTreeMap<&'static str, Facts>,
    pub others: BTreeMap<&'static str, Others>,
    /// Writes to these meet a conflict.
    pub contested: BTreeSet<&'static str>,
    pub circumstances: Circumstances,
    pub order: Order,
}

/// `Kind name`. A Widget is a custom resource, and the Namespace of everything is `shop`.
pub fn key(text: &str) -> ObjectKey {
    match text.split_once(' ').unwrap() {
        ("Namespace", name) => ObjectKey::new("", "Namespace", "", name),
        ("Definition", name) => ObjectKey::new("apiextensions.k8s.io", "CustomResourceDefinition", "", name),
        ("Widget", name) => ObjectKey::new("example.com", "Widget", "shop", name),
        (kind, name) => ObjectKey::new("", kind, "shop", name),
    }
}

pub fn wave(wave: i64) -> Handling {
    Handling { wave, ..Handling::default() }
}

impl Rig {
    pub fn new() -> Self {
        Self {
            declaration: Declaration::default(),
            keys: BTreeMap::new(),
            live: BTreeMap::new(),
            ledger: Ledger::new(app_id(0), "here"),
            checked: BTreeSet::new(),
            uids: 0,
            refuse: |_, _| None,
            meddle: |_, _| {},
            health: BTreeMap::new(),
            facts: BTreeMap::new(),
            others: BTreeMap::new(),
            contested: BTreeSet::new(),
            circumstances: Circumstances::default(),
            order: Order { prune: true, ..Order::default() },
        }
    }

    /// Git declares it, and it does not exist.
    pub fn added(mut self, text: &str, handling: Handling) -> Self {
        let key = key(text);
        let mut body = manifest(&key);
        body.set(&["spec"], serde_json::json!({"group": "example.com", "names": {"kind": "Widget"}}));
        self.keys.insert(key.name.clone(), key.clone());
        self.declaration.objects.insert(key, desired(body, handling));
        self
    }

    /// The app created it, and Git no longer declares it.
    pub fn dropped(mut self, text: &str) -> Self {
        let key = key(text);
        let uid = self.appear(&key.name, Is::Same);
        self.ledger.created(&key, &uid);
        self.keys.insert(key.name.clone(), key);
        self
    }

    pub fn owned(self, text: &str, is: Is, handling: Handling) -> Self {
        let mut rig = self.dropped(text).added(text, handling);
        rig.live.get_mut(&key(text).name).unwrap().1 = is;
        rig
    }

    /// Git declares it, and somebody else created it.
    pub fn found(mut self, text: &str, is: Is, handling: Handling) -> Self {
        self.appear(&key(text).name, is);
        self.added(text, handling)
    }

    /// Returns the new object's UID.
    pub fn appear(&mut self, name: &str, is: Is) -> String {
        self.uids += 1;
        self.live.insert(name.to_owned(), (self.uids, is));
        self.uids.to_string()
    }

    /// The steps, with a bar between them. Ends at a wait that nothing in the rig would end.
    pub fn run(&mut self) -> String {
        let mut progress = Progress::new(&self.plan());
        let mut steps = Vec::new();
        while steps.len() < 100 {
            let step = next(&self.plan(), &self.order, &progress);
            progress.begin(&step);
            let goes_on = self.carry_out(&step, &mut progress);
            let shown = show(&step);
            (self.meddle)(self, &shown);
            steps.push(shown);
            if !goes_on {
                return steps.join(" | ");
            }
        }
        panic!("the sync does not end: {steps:?}");
    }

    fn plan(&mut self) -> Plan {
        let observed = self.observe();
        self.ledger.observe(&self.declaration, &observed, Adoption::OnSync, Timestamp::UNIX_EPOCH);
        let plan = plan(&self.declaration, &self.ledger, &observed, &self.circumstances);
        self.ledger.note_holds(&plan, self.circumstances.approval, Timestamp::UNIX_EPOCH);
        plan
    }

    fn observe(&self) -> Observed {
        let mut observed = Observed::default();
        let names: Vec<&str> = self.live.keys().map(String::as_str).collect();
        for (name, key) in &self.keys {
            let (name, live) = (name.as_str(), self.live.get(name));
            let health = self.health.get(name).map(|&status| Health { status, message: String::new() });
            let record = |uid: usize| {
                let (digest, terminating) = Default::default();
                Arc::new(Record {
                    uid: uid.to_string(),
                    digest,
                    rollout: None,
                    terminating,
                    written_by_us: false,
                    health,
                })
            };
            let sight = match live {
                _ if key.kind == "Widget" && !names.contains(&"widgets") => Sight::Unserved,
                Some(&(uid, _)) => Sight::Present(record(uid)),
                None => Sight::Absent,
            };
            observed.live.insert(key.clone(), sight);
            observed.facts.insert(key.clone(), Ok(self.facts.get(name).cloned().unwrap_or_default()));
            observed.others.extend(self.others.get(name).map(|others| (key.clone(), others.clone())));
            let Some(desired) = self.declaration.objects.get(key) else { continue };
            let verdict = match (live.map(|live| live.1), (self.refuse)(name, &names)) {
                (Some(Is::Same), _) => Verdict::Same(Arc::default()),
                (None, _) if !self.checked.contains(name) => change(desired, ChangeKind::Unchecked),
                (_, Some((code, message))) => Verdict::Refused(Refusal { code, ..Refusal::invalid(message.into()) }),
                (None, _) => change(desired, ChangeKind::Create),
                (Some(Is::Changed), _) => change(desired, ChangeKind::Update),
                (Some(Is::Immutable), _) => change(desired, ChangeKind::Recreate),
            };
            observed.comparisons.insert(key.clone(), Ok(comparison(desired, verdict)));
        }
        observed
    }

    fn carry_out(&mut self, step: &Step, progress: &mut Progress) -> bool {
        for key in objects(step) {
            let uid = self.live.get(&key.name).map(|(uid, _)| uid.to_string());
            match (step, uid) {
                (Step::Check(..), _) => drop(self.checked.insert(key.name.clone())),
                (Step::Claim(_), Some(uid)) => self.ledger.adopt(key, &uid),
                (Step::Claim(_), None) => self.ledger.intend(key, Timestamp::UNIX_EPOCH),
                (Step::Write(_), _) if self.contested.contains(key.name.as_str()) => progress.conflicted(key),
                (Step::Write(_), Some(_)) => {
                    self.live.get_mut(&key.name).unwrap().1 = Is::Same;
                    progress.record(key, Outcome::Updated);
                }
                (Step::Write(_), None) => {
                    let uid = self.appear(&key.name, Is::Same);
                    self.ledger.created(key, &uid);
                    progress.record(key, Outcome::Created);
                }
                (Step::Condemn(_), _) => self.ledger.condemn(key),
                (Step::Delete(_), uid) => {
                    assert_eq!(self.ledger.warrant(key).map(|warrant| warrant.uid().to_owned()), uid);
                    self.live.remove(&key.name);
                    if !self.declaration.objects.contains_key(key) {
                        progress.record(key, Outcome::Pruned);
                    }
                }
                _ => {}
            }
        }
        match step {
            Step::Wait(wait) if wait.cause.patience().is_some() => progress.give_up(wait.cause),
            Step::Wait(wait) if wait.cause == Cause::Health => self.health.clear(),
            Step::Wait(_) | Step::Done | Step::Fail(_) => return false,
            _ => {}
        }
        true
    }
}
