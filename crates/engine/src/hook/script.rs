//! The hooks of one attempt, named and in order.

use std::collections::BTreeMap;

use wharf_manifest::ObjectKey;

use super::{FINALIZER, Hook, Phase, STAMP};
use crate::compare::for_creation;
use crate::desired::{Declaration, Desired};
use crate::ledger::journal::{Journal, Run, RunState};
use crate::order::rank;
use crate::request::{Request, Verb};

#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The same after a restart, and another for each attempt.
    pub(super) id: String,
    /// By phase, wave, kind and name.
    pub(super) tasks: Vec<Task>,
    pub(super) earlier: Vec<Run>,
}

/// One hook in one phase.
#[derive(Clone, Debug)]
pub(super) struct Task {
    pub key: ObjectKey,
    pub phase: Phase,
    pub wave: i64,
    pub hook: Hook,
}

impl Script {
    /// `suffix` gives the end of the generated names in a phase.
    pub fn new(id: String, declaration: &Declaration, phases: &[Phase], suffix: impl Fn(Phase) -> String) -> Self {
        let mut tasks = BTreeMap::new();
        for hook in &declaration.hooks {
            for &phase in hook.phases.iter().filter(|phase| phases.contains(phase)) {
                let mut key = hook.key();
                if hook.desired.key.name.is_empty() {
                    key.name += &suffix(phase);
                }
                let task = Task { key: key.clone(), phase, wave: hook.desired.handling.wave, hook: hook.clone() };
                tasks.insert((phase, key), task);
            }
        }
        let mut tasks: Vec<Task> = tasks.into_values().collect();
        move_forward(&mut tasks, declaration, phases);
        tasks.sort_by_cached_key(|task| (task.stage(), rank(&task.key), task.key.kind.clone(), task.key.name.clone()));
        Self { id, tasks, earlier: Vec::new() }
    }

    /// For a sync that another controller began: the hooks that it has run, or is running, are not started again.
    pub fn after(self, earlier: Vec<Run>) -> Self {
        Self { earlier, ..self }
    }

    /// A chart may name a hook at random, and be rendered again in the middle of an attempt. The first name then stays.
    pub fn as_begun(mut self, journal: &Journal) -> Self {
        let runs = journal.attempt().filter(|attempt| attempt.id == self.id).map_or(&[][..], |attempt| &attempt.runs);
        for run in runs {
            let is_of = |task: &Task, run: &Run| task.phase == run.phase && task.key == run.object;
            if self.tasks.iter().any(|task| is_of(task, run)) {
                continue;
            }
            let is_candidate = |task: &&mut Task| {
                let renamed = ObjectKey { name: run.object.name.clone(), ..task.key.clone() };
                task.phase == run.phase && renamed == run.object && !runs.iter().any(|other| is_of(task, other))
            };
            let likeness = |task: &&mut Task| {
                task.key.name.bytes().zip(run.object.name.bytes()).take_while(|(a, b)| a == b).count()
            };
            if let Some(task) = self.tasks.iter_mut().rev().filter(is_candidate).max_by_key(likeness) {
                task.key = run.object.clone();
            }
        }
        self
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Each hook's object and phase, in order.
    pub fn hooks(&self) -> impl Iterator<Item = (&ObjectKey, Phase)> {
        self.tasks.iter().map(|task| (&task.key, task.phase))
    }

    /// The hook that this object is made from.
    pub fn hook_of(&self, key: &ObjectKey) -> Option<&Hook> {
        self.tasks.iter().find(|task| task.key == *key).map(|task| &task.hook)
    }
}

/// A hook that is a Namespace or a definition first runs in the first phase and wave that needs it.
fn move_forward(tasks: &mut [Task], declaration: &Declaration, phases: &[Phase]) {
    for index in 0..tasks.len() {
        let task = &tasks[index];
        let is_container = task.key.is_namespace() || task.key.is_definition();
        if !is_container || tasks[..index].iter().any(|earlier| earlier.key == task.key) {
            continue;
        }
        let needs = |key: &ObjectKey| carries(&task.hook.desired, key);
        let hooks = tasks.iter().filter(|other| needs(&other.key)).map(Task::stage);
        let objects = declaration.objects.values().filter(|other| phases.contains(&Phase::Sync) && needs(&other.key));
        let stages = hooks.chain(objects.map(|other| (Phase::Sync, other.handling.wave)));
        let stage = stages.fold(task.stage(), Ord::min);
        (tasks[index].phase, tasks[index].wave) = stage;
    }
}

/// Whether `container` is the namespace or the definition of the object.
pub(super) fn carries(container: &Desired, key: &ObjectKey) -> bool {
    (container.key.is_namespace() && container.key.name == key.namespace)
        || container.defines().is_some_and(|kind| key.is(&kind.group, &kind.kind))
}

impl Task {
    pub fn stage(&self) -> (Phase, i64) {
        (self.phase, self.wave)
    }

    pub fn run(&self, state: RunState, message: &str) -> Run {
        let policy = self.hook.policy;
        let run = Run::new(self.key.clone(), self.phase, state, message);
        Run {
            desired: self.hook.desired.digest.to_string(),
            delete_on_success: policy.on_success,
            delete_on_failure: policy.on_failure,
            ..run
        }
    }

    /// Creates the object or, given its UID, applies over the one that is there.
    pub fn request(&self, stamp: &str, over: Option<&str>) -> Request {
        let desired = &self.hook.desired;
        let mut body = for_creation(desired);
        body.set(&["metadata", "name"], self.key.name.as_str());
        body.set(&["metadata", "annotations", STAMP], stamp);
        let finalizers: Vec<&str> = desired.body.finalizers().filter(|name| *name != FINALIZER).collect();
        body.set(&["metadata", "finalizers"], [&finalizers[..], &[FINALIZER]].concat());
        over.into_iter().for_each(|uid| body.set(&["metadata", "uid"], uid));
        desired.request(if over.is_some() { Verb::Apply } else { Verb::Create }, body)
    }
}
