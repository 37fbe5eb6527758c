//! The objects that histories are about, and what each commit declares.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use wharf_engine::desired::{Declaration, Desired, Force, Handling};
use wharf_engine::guard::{Protection, Protections};
use wharf_manifest::{Object, ObjectKey};

use crate::support::{desired, manifest};

/// They are few, so that events often meet on one object.
pub static KEYS: LazyLock<[ObjectKey; 5]> = LazyLock::new(|| {
    [("ConfigMap", "a"), ("ConfigMap", "b"), ("ConfigMap", "late"), ("ConfigMap", "immutable"), (CLAIM, "data")]
        .map(|(kind, name)| ObjectKey::new("", kind, "shop", name))
});

pub const CLAIM: &str = "PersistentVolumeClaim";
pub const VERSIONS: usize = 6;
/// The version that is marked not to be pruned.
const PROTECTED: usize = 5;

static MANIFESTS: LazyLock<Vec<Vec<Arc<Desired>>>> = LazyLock::new(|| {
    let declare = |key: &ObjectKey, version: usize| {
        let mut body = manifest(key);
        body.set(&["spec", "version"], version);
        let force = if key.name == "immutable" { Force::Object } else { Force::Nobody };
        let (wave, protections) = ((key.name == "late").into(), protections(&body));
        desired(body, Handling { wave, force, protections, ..Handling::default() })
    };
    KEYS.iter().map(|key| (0..VERSIONS).map(|version| declare(key, version)).collect()).collect()
});

pub fn body(object: usize, version: usize) -> &'static Object {
    &MANIFESTS[object][version].body
}

pub fn protections(object: &Object) -> Protections {
    let prune = if *object.at(&["spec", "version"]) == PROTECTED { Protection::Never } else { Protection::None };
    Protections { prune, ..Protections::default() }
}

#[derive(Clone, Default)]
pub struct Commit {
    /// The version of each app's objects.
    versions: BTreeMap<(usize, usize), usize>,
    /// The app that cannot render it.
    pub broken: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Adds or changes it, whoever else declares it.
    Declare {
        app: usize,
        object: usize,
        version: usize,
    },
    /// From then on this app alone declares it.
    Move {
        app: usize,
        object: usize,
        version: usize,
    },
    DropFrom {
        app: usize,
        object: usize,
    },
    Drop {
        object: usize,
    },
}

impl Commit {
    pub fn edited(&self, edits: &[Edit], broken: Option<usize>) -> Self {
        let mut versions = self.versions.clone();
        for &edit in edits {
            match edit {
                Edit::Move { object, .. } | Edit::Drop { object } => versions.retain(|(_, other), _| *other != object),
                Edit::DropFrom { app, object } => drop(versions.remove(&(app, object))),
                Edit::Declare { .. } => {}
            }
            if let Edit::Declare { app, object, version } | Edit::Move { app, object, version } = edit {
                versions.insert((app, object), version);
            }
        }
        Self { versions, broken }
    }

    pub fn declares(&self, app: usize, key: &ObjectKey) -> bool {
        self.versions.keys().any(|&(other, object)| other == app && KEYS[object] == *key)
    }

    pub fn render(&self, app: usize) -> Option<Declaration> {
        let ours = self.versions.iter().filter(|((other, _), _)| *other == app);
        let objects = ours.map(|(&(_, object), &version)| (KEYS[object].clone(), MANIFESTS[object][version].clone()));
        (self.broken != Some(app)).then(|| Declaration { objects: objects.collect(), ..Declaration::default() })
    }
}
