//! Values that several groups of tests need.

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use wharf_engine::compare::{Change, ChangeKind, Comparison, Verdict};
use wharf_engine::desired::{Desired, Handling};
use wharf_engine::digest::Digester;
use wharf_engine::ledger::AppId;
use wharf_engine::request::{Request, Validation, Verb};
use wharf_engine::sync::Step;
use wharf_manifest::{Object, ObjectKey};

pub const MANAGER: &str = "argocd-controller";

pub fn digester() -> Digester {
    Digester::new([7; 64])
}

/// A lower number is an older app.
pub fn app_id(number: usize) -> AppId {
    let created = Timestamp::from_second(number as i64).unwrap();
    AppId { created, uid: format!("app-{number}"), namespace: "argocd".into(), name: number.to_string() }
}

pub fn manifest(key: &ObjectKey) -> Object {
    let version = if key.group.is_empty() { "v1".to_owned() } else { format!("{}/v1", key.group) };
    json!({"apiVersion": version, "kind": key.kind, "metadata": {"namespace": key.namespace, "name": key.name}}).into()
}

pub fn desired(manifest: Object, handling: Handling) -> Arc<Desired> {
    Arc::new(Desired::new(manifest, Handling { manager: MANAGER, ..handling }, String::new(), &digester()))
}

pub fn comparison(desired: &Desired, verdict: Verdict) -> Arc<Comparison> {
    Arc::new(Comparison { desired: desired.digest, verdict, kept: Vec::new(), swallowed: Vec::new(), is_spared: false })
}

pub fn change(desired: &Desired, kind: ChangeKind) -> Verdict {
    let request = Request {
        verb: Verb::Apply,
        body: desired.body.clone(),
        manager: MANAGER,
        validation: Validation::Strict,
        confidential: false,
    };
    Verdict::Change(Arc::new(Change { kind, request, then_apply: None, differences: Vec::new(), rivals: Vec::new() }))
}

pub fn objects(step: &Step) -> Vec<&ObjectKey> {
    match step {
        Step::Check(keys, _) | Step::Claim(keys) | Step::Write(keys) => keys.iter().collect(),
        Step::Inspect(keys) | Step::Condemn(keys) | Step::Delete(keys) => keys.iter().collect(),
        Step::Wait(wait) => wait.objects.iter().collect(),
        Step::Fail(failures) => failures.iter().map(|(key, _)| key).collect(),
        Step::Done => Vec::new(),
    }
}

/// `Write a b`.
pub fn show(step: &Step) -> String {
    let verb = match step {
        Step::Wait(wait) => format!("Wait({:?})", wait.cause),
        _ => format!("{step:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
    };
    objects(step).iter().fold(verb, |shown, key| format!("{shown} {}", key.name))
}

/// SplitMix64, so that a seed means the same history whatever version of a library is in use.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }
}

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("WHARF_SEEDS") else { return usual };
    let (first, end) = text.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}
