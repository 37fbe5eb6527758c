//! Runs users' health scripts on live objects.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use tokio::sync::{Semaphore, watch as signal};
use wharf_engine::digest::Digester;
use wharf_engine::health::{self, Health, Script};
use wharf_engine::observed::Record;
use wharf_manifest::{GroupKind, Object};
use wharf_script::{Lua, LuaCall, LuaFault};

use crate::index::KindWatch;
use crate::lock;

/// Clones share their scripts.
#[derive(Clone)]
pub struct Judge {
    lua: Lua,
    scripts: signal::Sender<Scripts>,
}

type Lookup = Box<dyn Fn(&GroupKind) -> Option<Script> + Send + Sync>;

struct Scripts {
    lookup: Lookup,
    found: Mutex<HashMap<GroupKind, Option<Script>>>,
    /// A script has one run at a time, so that one that never ends leaves the other children to the other scripts.
    turns: Mutex<HashMap<Arc<str>, Arc<Semaphore>>>,
}

impl Scripts {
    fn new(lookup: Lookup) -> Self {
        Self { lookup, found: Mutex::default(), turns: Mutex::default() }
    }
}

/// What a script has to say about an object's health.
#[derive(Clone, Debug)]
pub enum Ruling {
    /// No script was asked, so the built-in check stands.
    Silent,
    Final(Option<Health>),
    /// Another run on the same object may give another verdict.
    ForNow(Option<Health>),
}

impl Ruling {
    /// `health` is the verdict of the built-in check.
    pub fn overrule(self, health: &mut Option<Health>) {
        if let Self::Final(verdict) | Self::ForNow(verdict) = self {
            *health = verdict;
        }
    }

    pub(crate) fn record(self, live: &Object, digester: &Digester) -> Record {
        let mut record = Record::of(live, digester);
        self.overrule(&mut record.health);
        record
    }
}

impl Judge {
    /// It has no scripts yet.
    pub fn new(lua: Lua) -> Self {
        Self { lua, scripts: signal::Sender::new(Scripts::new(Box::new(|_| None))) }
    }

    /// Each watch of a kind whose script has changed lists it again. Others go on undisturbed.
    pub fn set_scripts(&self, lookup: impl Fn(&GroupKind) -> Option<Script> + Send + Sync + 'static) {
        self.scripts.send_replace(Scripts::new(Box::new(lookup)));
    }

    /// The record of an object that was read live, or that a write answered with.
    ///
    /// The watch of its kind is told, as that may have only skimmed it.
    pub async fn record(&self, live: &Object, digester: &Digester, watch: Option<&KindWatch>) -> Arc<Record> {
        let ruling = self.rule(live).await;
        let is_lasting = !matches!(ruling, Ruling::ForNow(_));
        let record = Arc::new(ruling.record(live, digester));
        if let Some(watch) = watch {
            watch.learn(live, is_lasting.then(|| record.clone()));
        }
        record
    }

    pub(crate) async fn rule(&self, object: &Object) -> Ruling {
        let Some(script) = self.script_for(&object.group_kind()) else { return Ruling::Silent };
        match health::leaving(object) {
            Some(leaving) => Ruling::Final(Some(leaving)),
            None => self.run(&script, object).await,
        }
    }

    /// Runs any script on any object.
    pub fn run<'a>(&'a self, script: &'a Script, object: &'a Object) -> BoxFuture<'a, Ruling> {
        Box::pin(async move {
            let turn = {
                let scripts = self.scripts.borrow();
                lock(&scripts.turns).entry(script.source.clone()).or_insert_with(|| Arc::new(Semaphore::new(1))).clone()
            };
            let _turn = turn.acquire().await;
            let call = LuaCall {
                source: Cow::Borrowed(&script.source),
                open_libraries: script.open_libraries,
                globals: [("obj".into(), Cow::Borrowed(object.json()))].into(),
            };
            let answer = self.lua.run(&call).await;
            let verdict = match &answer {
                Ok(answer) => script.verdict(object, answer),
                Err(fault) => Some(health::script_failure(object, &fault.to_string(), fault.detail())),
            };
            match answer {
                Err(LuaFault::Unavailable(_)) => Ruling::ForNow(verdict),
                Ok(_) if script.reads_the_clock() => Ruling::ForNow(verdict),
                _ => Ruling::Final(verdict),
            }
        })
    }

    pub(crate) fn script_for(&self, kind: &GroupKind) -> Option<Script> {
        let scripts = self.scripts.borrow();
        lock(&scripts.found).entry(kind.clone()).or_insert_with(|| (scripts.lookup)(kind)).clone()
    }

    /// Returns once the kind's script is no longer `script`.
    pub(crate) async fn replaced(&self, kind: &GroupKind, script: Option<&Script>) {
        let mut changes = self.scripts.subscribe();
        while self.script_for(kind).as_ref() == script {
            changes.changed().await.ok();
        }
    }
}
