//! Names, UIDs and faults: as much of a cluster as the ledger's rules depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::json;
use wharf_engine::observed::{Record, Sight};
use wharf_manifest::{Object, ObjectKey};

use crate::support::{MANAGER, digester};

#[derive(Clone)]
pub struct Live {
    pub object: Arc<Object>,
    pub record: Arc<Record>,
    /// The truth, which the engine never sees.
    pub created_by_us: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Unreadable,
    RefusesDeletes,
    Finalizer,
    /// A create times out, and lands later.
    Slow,
}

#[derive(Clone, Default)]
pub struct Cluster {
    pub objects: BTreeMap<ObjectKey, Live>,
    pub faults: BTreeSet<(ObjectKey, Fault)>,
    in_flight: BTreeMap<ObjectKey, Object>,
    uids: usize,
}

pub enum Failure {
    Conflict,
    Error,
}

impl Cluster {
    pub fn sight(&self, key: &ObjectKey) -> Sight {
        match self.objects.get(key) {
            _ if self.has(key, Fault::Unreadable) => Sight::Unknown("the list failed".into()),
            Some(live) => Sight::Present(live.record.clone()),
            None => Sight::Absent,
        }
    }

    pub fn create(&mut self, body: &Object) -> Result<Live, Failure> {
        let key = body.key();
        if self.objects.contains_key(&key) {
            return Err(Failure::Conflict);
        }
        if self.has(&key, Fault::Slow) {
            self.in_flight.insert(key, body.clone());
            return Err(Failure::Error);
        }
        Ok(self.make(body, MANAGER))
    }

    pub fn update(&mut self, body: &Object, uid: &str) -> Result<Live, Failure> {
        let old = self.find(&body.key(), uid)?;
        let mut object = Object::clone(&old.object);
        object.set(&["spec"], body.at(&["spec"]).clone());
        object.set(&["metadata", "managedFields"], json!([{"manager": MANAGER, "operation": "Apply"}]));
        Ok(self.put(object, old.created_by_us))
    }

    /// Returns the object as it was.
    pub fn delete(&mut self, key: &ObjectKey, uid: &str) -> Result<Live, Failure> {
        let old = self.find(key, uid)?;
        if self.has(key, Fault::RefusesDeletes) {
            return Err(Failure::Error);
        }
        self.objects.remove(key);
        if self.has(key, Fault::Finalizer) {
            let mut object = Object::clone(&old.object);
            object.set(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
            self.put(object, old.created_by_us);
        }
        Ok(old)
    }

    /// An operator takes the name, and copies the marks.
    pub fn intrude(&mut self, body: &Object) {
        self.make(body, "operator");
    }

    /// Slow creates land, and finalizers end.
    pub fn catch_up(&mut self) {
        for body in std::mem::take(&mut self.in_flight).values() {
            self.make(body, MANAGER);
        }
        self.objects.retain(|_, live| !live.record.terminating);
    }

    fn has(&self, key: &ObjectKey, fault: Fault) -> bool {
        self.faults.iter().any(|(other, found)| *found == fault && other == key)
    }

    fn find(&self, key: &ObjectKey, uid: &str) -> Result<Live, Failure> {
        self.objects.get(key).filter(|live| live.record.uid == uid).cloned().ok_or(Failure::Conflict)
    }

    fn make(&mut self, body: &Object, manager: &str) -> Live {
        let mut object = body.clone();
        self.uids += 1;
        // So that a claim is healthy, and the next wave can start.
        object.set(&["status", "phase"], "Bound");
        self.in_flight.remove(&body.key());
        object.set(&["metadata", "uid"], format!("uid-{}", self.uids));
        object.set(&["metadata", "labels", "app.kubernetes.io/instance"], "0");
        object.set(&["metadata", "managedFields"], json!([{"manager": manager, "operation": "Apply"}]));
        self.put(object, manager == MANAGER)
    }

    fn put(&mut self, object: Object, created_by_us: bool) -> Live {
        let live = Live { record: Arc::new(Record::of(&object, &digester())), object: Arc::new(object), created_by_us };
        self.objects.insert(live.object.key(), live.clone());
        live
    }
}
