//! Seeded histories of edits, in Git and by other field managers: a successful sync leaves the app Synced, a second
//! one writes nothing, and the objects agree. `WHARF_SEEDS=100..200` runs other seeds; `--nocapture` shows the counts.

mod kinds;
mod oracle;

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, describe, text};

use self::kinds::{Kind, put};
use self::oracle::{Checked, Passage};
use crate::support::{Case, shared};

const SEEDS: Range<u64> = 0..6;
/// A history spends most of its time waiting.
const AT_ONCE: usize = 6;
const ROUNDS: usize = 6;

#[test]
fn a_successful_sync_is_synced_and_a_second_writes_nothing() -> Result<()> {
    shared()?.plane.client().define(&[kinds::definition()])?;
    let (seeds, tally, failures) = (seeds()?, Mutex::default(), Mutex::new(Vec::new()));
    let waiting = Mutex::new(seeds.clone());
    let next = || locked(&waiting).next();
    let work = || {
        while let Some(seed) = next() {
            if let Err(error) = History::begin(seed, &tally).and_then(History::run) {
                locked(&failures).push(format!("WHARF_SEEDS={seed}..{}: {error:#}", seed + 1));
            }
        }
    };
    thread::scope(|scope| (0..AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let (tally, failures) = (locked(&tally), locked(&failures));
    println!("seeds {seeds:?}: {:?}\nfields: {:?}", tally.events, tally.checked);
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    let Checked { declared, removed, strangers, .. } = tally.checked;
    ensure!(declared > 0 && removed > 0 && strangers > 0, "the histories left a rule unchecked");
    Ok(())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn seeds() -> Result<Range<u64>> {
    let Ok(range) = env::var("WHARF_SEEDS") else { return Ok(SEEDS) };
    let parsed = range.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    parsed.context("WHARF_SEEDS must be a range such as 0..50")
}

#[derive(Default)]
struct Tally {
    events: BTreeMap<&'static str, usize>,
    checked: Checked,
}

/// SplitMix64, so that a seed means the same whatever the versions of our dependencies.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    fn edit(&mut self, kind: &Kind, mut object: Value, count: usize) -> Value {
        for _ in 0..count {
            let (place, values) = &kind.slots[self.below(kind.slots.len())];
            put(&mut object, place, &values[self.below(values.len())]);
        }
        object
    }
}

struct Subject {
    kind: Kind,
    git: Value,
    /// What was last synced to the live object; null if nothing was.
    synced: Value,
}

struct History<'a> {
    case: Case<'a>,
    dice: Dice,
    subjects: Vec<Subject>,
    tally: &'a Mutex<Tally>,
}

impl<'a> History<'a> {
    fn begin(seed: u64, tally: &'a Mutex<Tally>) -> Result<Self> {
        let case = Case::new(&format!("seed-{seed}"), json!({}))?;
        let mut history = Self { case, dice: Dice(seed), subjects: Vec::new(), tally };
        for kind in kinds::all(history.case.ns()) {
            let git = history.dice.edit(&kind, kind.base.clone(), kind.slots.len());
            match history.dice.below(4) {
                0 => history.case.kubectl_apply(&git).map(|()| history.count("made by kubectl"))?,
                1 => history
                    .case
                    .client
                    .create_as("argocd-controller", &git)
                    .map(|_| history.count("made by Argo CD"))?,
                _ => {}
            }
            history.subjects.push(Subject { kind, git, synced: Value::Null });
        }
        Ok(history)
    }

    fn run(mut self) -> Result<()> {
        self.sync(true).context("the first sync")?;
        for round in 1..=ROUNDS {
            // Without others' edits there is no watch to wait for, so the remembered comparisons are put to use.
            let meddled = round % 3 != 0;
            for index in 0..self.subjects.len() {
                let Subject { kind, git, .. } = &mut self.subjects[index];
                let count = self.dice.below(kind.slots.len() / 2 + 2);
                *git = self.dice.edit(kind, git.take(), count);
                *locked(self.tally).events.entry("edits in Git").or_default() += count;
                for _ in 0..if meddled { self.dice.below(3) } else { 0 } {
                    self.meddle(index)?;
                }
            }
            self.sync(meddled).with_context(|| format!("round {round}"))?;
        }
        self.case.client.delete(self.case.app.address())
    }

    fn count(&self, event: &'static str) {
        *locked(self.tally).events.entry(event).or_default() += 1;
    }

    /// Somebody else writes. The server may well refuse them.
    fn meddle(&mut self, index: usize) -> Result<()> {
        let Self { case, dice, subjects, .. } = self;
        let (Subject { kind, git, synced }, client) = (&mut subjects[index], case.client);
        let Some(mut live) = client.get(git)? else { return Ok(()) };
        let (path, is_workload) = (client.path(git)?, git["kind"] == "Deployment");
        let send = |method, path: String, content_type, body: &Value| {
            client.request(method, &path, Some((content_type, body)))?.json().map(drop)
        };
        let (event, outcome) = match dice.below(12) {
            0 => {
                client.delete(git)?;
                *synced = Value::Null;
                ("deletions", Ok(client.gone(git)?))
            }
            1 | 2 => ("kubectl applies", case.kubectl_apply(&dice.edit(kind, git.clone(), 2))),
            3 | 4 if is_workload => {
                let scale = json!({"spec": {"replicas": 3}});
                (
                    "scalings",
                    send("PATCH", format!("{path}/scale?fieldManager=scaler"), "application/merge-patch+json", &scale),
                )
            }
            5 | 6 if is_workload => {
                let stamp = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": dice.below(1000).to_string()}});
                (
                    "restarts",
                    client
                        .patch_as("kubectl-rollout", git, json!({"spec": {"template": {"metadata": stamp}}}))
                        .map(drop),
                )
            }
            3 | 5 | 7 | 8 => {
                let address = objects::object(text(&git["apiVersion"]), text(&git["kind"]), case.ns(), "it", json!({}));
                ("server-side applies", client.apply_as("operator", &dice.edit(kind, address, 2)).map(drop))
            }
            _ => {
                // So that a status which has moved meanwhile does not change the history. A custom resource needs it.
                if git["kind"] != "Widget" {
                    put(&mut live, "metadata/resourceVersion", &Value::Null);
                }
                let edited = dice.edit(kind, live, 2);
                ("hand edits", send("PUT", format!("{path}?fieldManager=kubectl-edit"), "application/json", &edited))
            }
        };
        self.count(if outcome.is_ok() { event } else { "others' writes refused" });
        Ok(())
    }

    fn sync(&mut self, afresh: bool) -> Result<()> {
        let case = &self.case;
        let read = || self.subjects.iter().map(|it| Ok(case.client.get(&it.git)?.unwrap_or_default())).collect();
        let before: Result<Vec<Value>> = read();
        let before = before?;
        case.commit(&self.subjects.iter().map(|subject| &subject.git).collect::<Vec<_>>())?;
        if afresh { case.hard_refresh() } else { case.app.refresh() }?;
        case.app.sync(json!({}))?;
        let rest = case.at_rest();
        let kept = case.conditions("FieldsKeptInfo")?;
        for (subject, before) in self.subjects.iter_mut().zip(&before) {
            let Subject { git, synced, .. } = subject;
            let after = case.live(git)?;
            let kept = kept.lines().filter(|line| line.contains(text(&git["kind"]))).collect::<String>();
            let passage = Passage { earlier: synced, declared: git, before, after: &after, kept: &kept };
            oracle::judge(&passage, &mut locked(self.tally).checked).with_context(|| {
                format!(
                    "{}\nearlier: {synced}\ndeclared: {git}\nbefore: {before}\nafter: {after}\n{kept}",
                    describe(git)
                )
            })?;
            *synced = git.clone();
        }
        self.count("syncs");
        rest
    }
}
