//! A cluster with finalizers, and a controller that can crash after any of its effects.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use wharf_engine::compare::{ChangeKind, Verdict};
use wharf_engine::desired::{Declaration, Handling};
use wharf_engine::guard::{Circumstances, Facts};
use wharf_engine::health::{Health, Status};
use wharf_engine::hook::{
    Course, DeletePolicy, FINALIZER, Findings, Found, Hook, Keeper, Move, Phase, STAMP, Script, Setback,
};
use wharf_engine::ledger::format::Chunk;
use wharf_engine::ledger::{Adoption, Ledger, arrange, assemble};
use wharf_engine::observed::{Observed, Record, Sight};
use wharf_engine::plan::{Plan, plan};
use wharf_engine::request::{Refusal, Request, Verb};
use wharf_engine::sync::{Order, Outcome, Progress, Step};
use wharf_manifest::ObjectKey;

use crate::support::{app_id, change, comparison, desired, manifest, objects};
use crate::sync::rig::key;

pub const REPLACED: DeletePolicy = DeletePolicy { before_creation: true, on_success: false, on_failure: false };

#[derive(Clone, Debug, Default)]
pub struct Live {
    pub uid: usize,
    pub status: Option<Status>,
    pub pinned: bool,
    pub terminating: bool,
    pub stamp: String,
}

/// A Job's name tells what it does: with `fail` it fails, with `ttl` it removes itself when it ends, and with `shot`
/// somebody deletes it while it runs.
#[derive(Clone, Default)]
pub struct Rig {
    pub declaration: Declaration,
    pub live: BTreeMap<ObjectKey, Live>,
    pub facts: BTreeMap<&'static str, Facts>,
    pub owners: BTreeMap<&'static str, &'static str>,
    pub order: Order,
    /// What happened in the cluster, as `run PreSync a`, `write b`, `end a` and `delete a`.
    pub log: Vec<String>,
    pub effects: usize,
    pub crash_after: Vec<usize>,
    /// The sync is terminated at the first crash.
    pub terminates: bool,
    stored: String,
    uids: usize,
}

/// What a crash loses.
struct Process {
    ledger: Ledger,
    findings: Findings,
    progress: Option<Progress>,
}

impl Rig {
    pub fn hook(mut self, text: &str, phases: &[Phase], wave: i64, policy: DeletePolicy) -> Self {
        let desired = desired(manifest(&key(text)), Handling { wave, ..Handling::default() });
        self.declaration.hooks.push(Hook { desired, phases: phases.iter().copied().collect(), policy });
        self
    }

    pub fn object(mut self, text: &str, wave: i64) -> Self {
        let desired = desired(manifest(&key(text)), Handling { wave, ..Handling::default() });
        self.declaration.objects.insert(key(text), desired);
        self
    }

    /// Something else has left it.
    pub fn leftover(mut self, text: &str, live: Live) -> Self {
        self.uids += 1;
        self.live.insert(key(text), Live { uid: self.uids, ..live });
        self
    }

    pub fn story(&mut self) -> String {
        std::mem::take(&mut self.log).join(" | ")
    }

    pub fn ledger(&self) -> Ledger {
        let chunks: Vec<Chunk> = serde_json::from_str(&self.stored).unwrap_or_default();
        assemble(&chunks, "here").unwrap().unwrap_or_else(|| Ledger::new(app_id(0), "here"))
    }

    /// Runs the attempt to its end, through all crashes.
    pub fn sync(&mut self, id: &str) -> Step {
        let script = Script::new(id.to_owned(), &self.declaration, &Phase::OF_A_SYNC, |phase| phase.to_string());
        self.run(|keeper, plan, order, progress, has_crashed| match has_crashed {
            true => keeper.stop(),
            false => Course { keeper, script: &script, plan, order, progress }.next(),
        })
    }

    pub fn sweep(&mut self) -> Step {
        self.run(|keeper, _, _, _, _| keeper.sweep())
    }

    fn run(&mut self, next: impl Fn(Keeper, &Plan, &Order, &Progress, bool) -> Move) -> Step {
        let (mut process, mut is_terminated, circumstances) = (self.boot(), false, &Circumstances::default());
        for _ in 0..2000 {
            let plan = self.plan(&mut process.ledger);
            let progress = process.progress.get_or_insert_with(|| Progress::new(&plan));
            let keeper = Keeper { ledger: &process.ledger, findings: &process.findings, circumstances };
            let before = self.effects;
            match next(keeper, &plan, &self.order, progress, is_terminated) {
                Move::Step(end @ (Step::Done | Step::Fail(_))) => return end,
                chosen => self.carry_out(chosen, &mut process),
            }
            if self.effects > before && self.crash_after.contains(&self.effects) {
                // Jobs do not wait for a controller that is down.
                if !self.effects.is_multiple_of(3) {
                    self.pass_time();
                }
                (process, is_terminated) = (self.boot(), self.terminates);
            }
        }
        panic!("the sync does not end: {:?}", self.log);
    }

    fn boot(&self) -> Process {
        Process { ledger: self.ledger(), findings: Findings::default(), progress: None }
    }

    fn store(&mut self, ledger: &Ledger) {
        self.stored = serde_json::to_string(&arrange(ledger, &[])).unwrap();
        self.effects += 1;
    }

    fn sight(&self, key: &ObjectKey) -> Sight {
        let Some(live) = self.live.get(key) else { return Sight::Absent };
        let health = live.status.map(|status| Health { status, message: String::new() });
        let (uid, terminating) = (live.uid.to_string(), live.terminating);
        Sight::Present(Arc::new(Record {
            uid,
            digest: Default::default(),
            rollout: None,
            terminating,
            written_by_us: true,
            health,
        }))
    }

    fn found(&self, key: &ObjectKey) -> Found {
        let Live { pinned, stamp, .. } = self.live.get(key).cloned().unwrap_or_default();
        Found { sight: self.sight(key), pinned, stamp, owner: self.owners.get(&*key.name).map(|app| (*app).into()) }
    }

    fn plan(&self, ledger: &mut Ledger) -> Plan {
        let mut observed = Observed::default();
        for (key, desired) in &self.declaration.objects {
            let is_live = self.live.contains_key(key);
            let verdict = if is_live { Verdict::Same(Arc::default()) } else { change(desired, ChangeKind::Create) };
            observed.live.insert(key.clone(), self.sight(key));
            observed.comparisons.insert(key.clone(), Ok(comparison(desired, verdict)));
        }
        ledger.observe(&self.declaration, &observed, Adoption::OnSync, Timestamp::UNIX_EPOCH);
        plan(&self.declaration, ledger, &observed, &Circumstances::default())
    }

    fn carry_out(&mut self, chosen: Move, process: &mut Process) {
        let Process { ledger, findings, .. } = process;
        match chosen {
            Move::Look(keys) => keys.iter().for_each(|key| findings.saw(key, self.found(key))),
            Move::Inspect(key) => findings.inspected(&key, Ok(self.facts.get(&*key.name).cloned().unwrap_or_default())),
            Move::DryRun(request) => {
                let refusal = request.body.name().contains("invalid").then(|| Refusal::invalid("no".into()));
                findings.dry_ran(&request.body.key(), refusal.map(Setback::Refused));
            }
            Move::Store(journal) => {
                *ledger.journal_mut() = journal;
                self.store(ledger);
            }
            Move::Start(request, _) => findings.started(&request.body.key(), self.start(&request)),
            Move::Unpin(key, uid) => {
                self.change(&key, &uid, |live| live.pinned = false);
                findings.changed(&key, Ok(()));
            }
            Move::Delete(key) => {
                let warrant = self.ledger().hook_warrant(&key).unwrap();
                self.log.push(format!("delete {}", key.name));
                self.change(&key, warrant.uid(), |live| live.terminating = true);
                findings.changed(&key, Ok(()));
            }
            Move::Step(step) => self.step(&step, process),
        }
    }

    fn step(&mut self, step: &Step, Process { ledger, findings, progress }: &mut Process) {
        let progress = progress.as_mut().unwrap();
        progress.begin(step);
        match step {
            Step::Claim(keys) => {
                keys.iter().for_each(|key| ledger.intend(key, Timestamp::UNIX_EPOCH));
                self.store(ledger);
            }
            Step::Write(keys) => {
                for key in keys {
                    self.log.push(format!("write {}", key.name));
                    ledger.created(key, &self.create(key).uid.to_string());
                    progress.record(key, Outcome::Created);
                }
                self.effects += 1;
            }
            Step::Wait(_) => {
                self.pass_time();
                findings.age();
            }
            _ => panic!("no step is expected about {:?}", objects(step)),
        }
    }

    fn start(&mut self, request: &Request) -> Result<Found, Setback> {
        let (key, body) = (request.body.key(), &request.body);
        assert!(self.ledger().journal().get(&key).is_some_and(|entry| entry.pinned), "{key} has no stored intent");
        assert_eq!(request.verb == Verb::Apply, self.live.contains_key(&key), "{key} is written blindly");
        let stamp = body.annotation(STAMP).unwrap().to_owned();
        let verb = if request.verb == Verb::Apply { "apply" } else { "run" };
        self.log.push(format!("{verb} {} {}", stamp.rsplit(' ').next().unwrap(), key.name));
        let live = if request.verb == Verb::Apply { self.live.get_mut(&key).unwrap() } else { self.create(&key) };
        (live.pinned, live.stamp) = (body.finalizers().any(|name| name == FINALIZER), stamp);
        self.effects += 1;
        Ok(self.found(&key))
    }

    fn create(&mut self, key: &ObjectKey) -> &mut Live {
        self.uids += 1;
        let status = matches!(key.kind.as_str(), "Job" | "Deployment").then_some(Status::Progressing);
        self.live.entry(key.clone()).or_insert(Live { uid: self.uids, status, ..Live::default() })
    }

    fn change(&mut self, key: &ObjectKey, uid: &str, edit: impl FnOnce(&mut Live)) {
        self.live.get_mut(key).filter(|live| live.uid.to_string() == uid).map(edit);
        self.live.retain(|_, live| live.pinned || !live.terminating);
        self.effects += 1;
    }

    fn pass_time(&mut self) {
        for (key, live) in self.live.iter_mut().filter(|(_, live)| live.status == Some(Status::Progressing)) {
            let does = |word| key.name.contains(word);
            live.terminating |= does("ttl") || does("shot");
            if !does("shot") {
                live.status = Some(if does("fail") { Status::Degraded } else { Status::Healthy });
                self.log.push(format!("end {}", key.name));
            }
        }
        self.live.retain(|_, live| live.pinned || !live.terminating);
    }
}
