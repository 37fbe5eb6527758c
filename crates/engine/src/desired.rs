//! What Git declares, in terms that know nothing of the tool whose objects asked for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wharf_manifest::{GroupKind, Object, ObjectKey, Path, to_canonical_json};

use crate::digest::{Digest, Digester, rollout};
use crate::guard::Protections;
use crate::hook::Hook;
use crate::prepare;
use crate::request::{Refusal, Request, Validation, Verb};

/// All that one app declares at one commit.
#[derive(Clone, Debug, Default)]
pub struct Declaration {
    pub objects: BTreeMap<ObjectKey, Arc<Desired>>,
    /// Objects that Git names but that are not ours to manage, such as hooks. They leave the ledger and stay alive.
    pub spared: BTreeSet<ObjectKey>,
    pub hooks: Vec<Hook>,
}

impl Declaration {
    /// The objects that belong in the ledger.
    pub fn tracked(&self) -> impl Iterator<Item = &Arc<Desired>> {
        self.objects.values().filter(|desired| desired.is_tracked())
    }

    pub fn get_tracked(&self, key: &ObjectKey) -> Option<&Arc<Desired>> {
        self.objects.get(key).filter(|desired| desired.is_tracked())
    }

    /// Packs away the bodies that have been read, except those that a plan or another declaration shares.
    pub fn rest(&mut self) {
        let all = self.objects.values_mut().chain(self.hooks.iter_mut().map(|hook| &mut hook.desired));
        all.filter_map(Arc::get_mut).for_each(|desired| desired.body.rest());
    }
}

#[derive(Debug)]
pub struct Desired {
    pub key: ObjectKey,
    /// The manifest, prepared: see [`prepare::body`]. It starts out resting.
    pub body: Object,
    /// Why no server would take it, if that is plain already.
    pub fault: Option<Refusal>,
    pub handling: Handling,
    /// The file that declares it.
    pub file: String,
    pub digest: Digest,
    /// It declares its [`rollout`], so only the server can compare it.
    pub pins_rollout: bool,
}

impl Desired {
    /// `manifest` must have its namespace filled in, or none if it is cluster-scoped.
    pub fn new(manifest: Object, handling: Handling, file: String, digester: &Digester) -> Self {
        let (mut body, fault) = prepare::body(manifest);
        let Handling { manager, tracking, replace, force, validation, marks, ignore, restraint, .. } = &handling;
        let mut rules = format!("{:?}", (manager, tracking, replace, force, validation, marks, ignore, &fault));
        // Ledgers have digests that were made without it.
        if *restraint != Restraint::default() {
            rules += &format!("{restraint:?}");
        }
        let digest = digester.of([to_canonical_json(body.json()), rules]);
        let (key, pins_rollout) = (body.key(), rollout(&body).is_some());
        body.rest();
        Self { key, body, fault, handling, file, digest, pins_rollout }
    }

    pub fn is_tracked(&self) -> bool {
        self.handling.tracking == Tracking::Ledger
    }

    /// The kind that this object defines, if it is a definition.
    pub fn defines(&self) -> Option<GroupKind> {
        prepare::defined_kind(&self.body)
    }

    pub(crate) fn request(&self, verb: Verb, body: Object) -> Request {
        Request {
            verb,
            body,
            manager: self.handling.manager,
            validation: self.handling.validation,
            confidential: self.handling.confidential,
        }
    }
}

/// How one object is to be applied.
#[derive(Clone, Debug, Default)]
pub struct Handling {
    /// The field manager to write as.
    pub manager: &'static str,
    pub tracking: Tracking,
    pub wave: i64,
    /// A change replaces the whole object, fields that others added included.
    pub replace: bool,
    pub force: Force,
    pub validation: Validation,
    /// Something else in the cluster may define its kind while the sync runs.
    pub kind_may_come: bool,
    /// What the manifest itself says about deleting it.
    pub protections: Protections,
    pub marks: Vec<Mark>,
    pub ignore: IgnoreRules,
    pub restraint: Restraint,
    /// Secret values were rendered into it, so it is shown no more than a Secret is.
    pub confidential: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tracking {
    #[default]
    Ledger,
    /// Kept as declared, but never owned, so never deleted.
    Unowned,
    /// Created when it is absent, and otherwise left alone.
    Ensured,
}

/// What is left alone in an object that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restraint {
    /// All of it. Unlike one that is [`Tracking::Ensured`], it can be owned.
    pub only_if_absent: bool,
    /// Its absence too: another tool writes it, and nobody has asked for it to be kept as it is.
    pub may_drift: bool,
    /// That tool may never get to write it, so it is not adopted on sight.
    pub is_unwritten: bool,
    /// A sync does not adopt it while all of it is left alone.
    pub adopts_only_kept_up: bool,
    /// All of it, while it has one of these labels or annotations.
    pub stop_signs: &'static [(&'static str, &'static str)],
    /// What kubectl has applied to it.
    pub merges: bool,
    /// The labels with this prefix, which are marks, but for those with these names.
    pub mark_family: Option<(&'static str, &'static [&'static str])>,
}

impl Restraint {
    pub(crate) fn spares(&self, live: &Object) -> bool {
        self.only_if_absent || self.stop_signs.iter().any(|sign| live.bears(*sign))
    }

    pub(crate) fn marks_on<'a>(&'a self, live: &'a Object) -> impl Iterator<Item = Mark> + 'a {
        let is_mark = |key: &&String| {
            let name_in =
                |(prefix, others): (&str, &[&str])| key.strip_prefix(prefix).is_some_and(|it| !others.contains(&it));
            self.mark_family.is_some_and(name_in)
        };
        let labels = live.at(&["metadata", "labels"]).as_object().into_iter().flat_map(|labels| labels.keys());
        labels.filter(is_mark).map(|key| Mark { slot: Slot::Label(key.clone()), role: MarkRole::Preserved })
    }
}

/// Who asked for an object to be deleted and created again when it cannot be changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Force {
    #[default]
    Nobody,
    App,
    Object,
}

/// Fields that take their live value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IgnoreRules {
    pub pointers: Vec<String>,
    pub jq: Vec<String>,
    pub managers: Vec<String>,
    /// Pointers to values that every render invents anew. They are written only where the live object has none.
    pub generated: Vec<String>,
}

/// A label or annotation by which another tool would recognise its objects. It decides nothing here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub slot: Slot,
    pub role: MarkRole,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MarkRole {
    /// Put on new objects with this value; on others it stays as it is.
    Written(String),
    /// Never written, and stays as it is.
    Preserved,
    /// A key with other uses: it is a mark only while it has this value.
    PreservedAs(String),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Label(String),
    Annotation(String),
}

impl Slot {
    pub fn path(&self) -> Path {
        match self {
            Self::Label(key) => Path::of_fields(&["metadata", "labels", key]),
            Self::Annotation(key) => Path::of_fields(&["metadata", "annotations", key]),
        }
    }
}
