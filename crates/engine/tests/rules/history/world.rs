//! Git, the cluster and the apps together, and what a crash leaves of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use wharf_engine::compare::Comparison;
use wharf_engine::desired::Declaration;
use wharf_engine::digest::Digest;
use wharf_engine::ledger::format::Chunk;
use wharf_engine::ledger::{Ledger, arrange, assemble};
use wharf_engine::plan::Plan;
use wharf_engine::sync::{Progress, Step};
use wharf_manifest::ObjectKey;

use super::cluster::Cluster;
use super::events::{Event, History};
use super::git::{self, Commit, KEYS};
use crate::support::app_id;

#[derive(Clone)]
pub struct World {
    pub commits: Vec<Commit>,
    pub cluster: Cluster,
    pub apps: Vec<App>,
    pub now: Timestamp,
    /// Strangers' objects that Git declared, and that an app has therefore been entitled to take.
    pub adopted: BTreeSet<String>,
    /// Stores, writes and deletes so far.
    pub effects: usize,
    /// The effect after which the process dies.
    pub crash_after: Option<usize>,
    pub deletes: usize,
    pub log: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct App {
    pub automated: bool,
    json: String,
    /// What `json` holds.
    pub stored: Ledger,
    pub ledger: Ledger,
    pub memory: Memory,
}

#[derive(Clone, Default)]
pub struct Memory {
    /// The last commit that it rendered.
    pub rendered: Option<(usize, Arc<Declaration>)>,
    pub broken: bool,
    /// Each with the live state that it was made for.
    pub comparisons: BTreeMap<ObjectKey, (Option<Digest>, Arc<Comparison>)>,
    pub progress: Option<Progress>,
    pub decision: Option<Arc<Decision>>,
}

pub struct Decision {
    pub plan: Plan,
    pub step: Step,
}

pub struct Crash;

impl World {
    pub fn new(history: &History) -> Self {
        let app = |(number, &automated): (usize, &bool)| {
            let ledger = Ledger::new(app_id(number), "here");
            let json = serde_json::to_string(&arrange(&ledger, &[])).unwrap();
            App { automated, json, stored: ledger.clone(), ledger, memory: Memory::default() }
        };
        Self {
            commits: vec![Commit::default()],
            cluster: Cluster::default(),
            apps: history.automated.iter().enumerate().map(app).collect(),
            now: Timestamp::UNIX_EPOCH,
            adopted: BTreeSet::new(),
            effects: 0,
            crash_after: None,
            deletes: 0,
            log: None,
        }
    }

    pub fn happen(&mut self, event: &Event) {
        self.note(|| format!("{event:?}"));
        if self.try_event(event).is_err() {
            self.note(|| "  crash".to_owned());
            self.restart();
        }
    }

    fn try_event(&mut self, event: &Event) -> Result<(), Crash> {
        match *event {
            Event::Commit(ref edits, broken) => self.commits.push(self.head().edited(edits, broken)),
            Event::Render(app) => self.render(app),
            Event::Pass(app) => self.pass(app)?,
            Event::Advance(app, times) => (0..times).try_for_each(|_| self.advance(app))?,
            Event::Look(app) => self.look(app)?,
            Event::Intrude { object, version } => self.cluster.intrude(git::body(object, version)),
            Event::Remove(object) => drop(self.cluster.objects.remove(&KEYS[object])),
            Event::Break(object, fault) => drop(self.cluster.faults.insert((KEYS[object].clone(), fault))),
            Event::Heal => {
                self.cluster.faults.clear();
                self.cluster.catch_up();
            }
            Event::Pause => {
                self.cluster.catch_up();
                self.now += SignedDuration::from_mins(3);
            }
            Event::Restart => self.restart(),
        }
        Ok(())
    }

    pub fn head(&self) -> &Commit {
        self.commits.last().unwrap()
    }

    pub fn render(&mut self, app: usize) {
        if self.apps[app].memory.progress.is_none() {
            let rendered = self.head().render(app).map(|declaration| (self.commits.len() - 1, Arc::new(declaration)));
            let memory = &mut self.apps[app].memory;
            memory.broken = rendered.is_none();
            memory.rendered = rendered.or(memory.rendered.take());
        }
    }

    pub fn store(&mut self, number: usize) -> Result<(), Crash> {
        let app = &mut self.apps[number];
        if app.ledger == app.stored {
            return Ok(());
        }
        app.json = serde_json::to_string(&arrange(&app.ledger, &chunks(&app.json))).unwrap();
        app.stored = assemble(&chunks(&app.json), "here").unwrap().unwrap();
        assert_eq!(app.stored, app.ledger, "the ledger changed by being stored");
        if let Some(log) = &mut self.log {
            let entries = app.stored.entries().iter().map(|(key, entry)| (&key.name, &entry.claim, entry.state));
            log.push(format!("  {number} stores {:?}", entries.collect::<Vec<_>>()));
        }
        self.effect()
    }

    /// Something has left the process.
    pub fn effect(&mut self) -> Result<(), Crash> {
        self.effects += 1;
        if self.crash_after == Some(self.effects) { Err(Crash) } else { Ok(()) }
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(log) = &mut self.log {
            log.push(line());
        }
    }

    fn restart(&mut self) {
        for app in &mut self.apps {
            (app.ledger, app.memory) = (app.stored.clone(), Memory::default());
        }
    }
}

fn chunks(json: &str) -> Vec<Chunk> {
    serde_json::from_str(json).unwrap()
}
