//! The body to apply to an existing object, and the fields that must go.

use wharf_manifest::{Atom, FieldSet, Object, Path, Step};

use super::{Answers, Ask, Kept, KeptReason, Question, Subject, applied_fields, ignore, last_applied, removal};
use crate::desired::{Desired, MarkRole};

/// Annotations that Kubernetes sets. An Apply entry that was inherited in a migration may list them.
const SYSTEM_ANNOTATIONS: [&str; 5] = [
    "pv.kubernetes.io/",
    "deployment.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
];

pub struct Draft {
    pub body: Object,
    /// Whether the body repeats live values, and so is right only for this version of the object.
    pub follows_live: bool,
    /// Fields that were declared and no longer are.
    pub dropped: Vec<Path>,
    /// The last-applied annotation, if it must go along with any change.
    pub outgrown: Option<Path>,
    pub kept: Vec<Kept>,
    /// The live fields that ignore rules select.
    pub ignored: Vec<Path>,
    pub swallowed: Vec<Path>,
}

impl Draft {
    pub fn new(subject: &Subject, live: &Object, shape: &FieldSet, answers: &Answers) -> Ask<Self> {
        let desired = subject.desired;
        let (marked, mut kept) = with_live_marks(desired, live);
        let mut body = marked.clone();
        let ignored = ignore::follow_live(&mut body, live, shape, &desired.handling.ignore, subject.jq_matches);

        let applied = applied_fields(desired, live);
        let merges = desired.handling.restraint.merges;
        let by_kubectl = if merges { FieldSet::default() } else { last_applied::fields(live, shape) };
        let was_declared = FieldSet::from_iter([applied.clone(), subject.remembered.clone(), by_kubectl]);
        let mut staying = ignored.fields.clone();
        system_fields(live).iter().for_each(|path| staying.insert(path));
        let mut dropped = removal::dropped(live, &body, &was_declared, &staying);

        let replicas = Path::of_fields(&["spec", "replicas"]);
        if dropped.contains(&replicas) && answers.autoscaled.ok_or(Question::Autoscaled)? {
            dropped.retain(|path| *path != replicas);
            staying.insert(&replicas);
            kept.push(Kept { path: replicas, reason: KeptReason::Autoscaled });
        }
        // An apply removes whatever its own entry lists and its body lacks.
        for leaf in applied.leaves() {
            let stays = staying.covers(&leaf) && !dropped.iter().any(|path| leaf.starts_with(path));
            if stays && leaf.get(body.json()).is_none() {
                restore(&mut body, live, &leaf);
            }
        }
        let follows_live = body != marked;
        let outgrown = if merges { None } else { last_applied::rewrite(&mut body, &marked, live) };
        Ok(Self {
            body,
            follows_live,
            dropped,
            outgrown,
            kept,
            ignored: ignored.fields.leaves(),
            swallowed: ignored.swallowed,
        })
    }
}

pub fn for_creation(desired: &Desired) -> Object {
    let mut body = desired.body.clone();
    for mark in &desired.handling.marks {
        let path = mark.slot.path();
        if let (MarkRole::Written(value), None) = (&mark.role, path.get(body.json())) {
            path.set(body.json_mut(), value.as_str().into());
        }
    }
    body
}

/// Adding, changing or removing a mark makes some operators restart their Pods, so the live one wins.
fn with_live_marks(desired: &Desired, live: &Object) -> (Object, Vec<Kept>) {
    let (mut body, mut kept) = (desired.body.clone(), Vec::new());
    for mark in desired.handling.marks.iter().cloned().chain(desired.handling.restraint.marks_on(live)) {
        let path = mark.slot.path();
        let Some(value) = path.get(live.json()) else { continue };
        let wins = match (&mark.role, path.get(body.json())) {
            (MarkRole::PreservedAs(ours), None) => value == ours,
            (_, None) => true,
            // The tool that we replace wrote its mark over the value in Git.
            (MarkRole::Written(ours), Some(declared)) if value == ours && value != declared => {
                kept.push(Kept { path: path.clone(), reason: KeptReason::Mark });
                true
            }
            _ => false,
        };
        if wins {
            path.set(body.json_mut(), value.clone());
        }
    }
    (body, kept)
}

/// The finalizers and annotations of `live` that are Kubernetes' own.
pub fn system_fields(live: &Object) -> Vec<Path> {
    let finalizers = live
        .finalizers()
        .filter(|name| name.starts_with("kubernetes.io/") || matches!(*name, "foregroundDeletion" | "orphan"))
        .map(|name| Path::of_fields(&["metadata", "finalizers"]).join(Step::Value(Atom::Text(name.to_owned()))));
    let annotations = (live.at(&["metadata", "annotations"]).as_object().into_iter().flatten())
        .filter(|(key, _)| SYSTEM_ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix)))
        .map(|(key, _)| Path::of_fields(&["metadata", "annotations", key]));
    finalizers.chain(annotations).collect()
}

/// Copies a field from `live` into `body`. A list item goes back to its place, since order can matter.
pub fn restore(body: &mut Object, live: &Object, path: &Path) {
    let (Some(value), Some((last, parents))) = (path.get(live.json()), path.0.split_last()) else { return };
    let list = Path(parents.to_vec());
    let place = list.get(live.json()).and_then(|items| items.as_array()?.iter().position(|item| last.names(item)));
    match place {
        Some(index) if list.get(body.json()).is_some() && path.get(body.json()).is_none() => {
            list.join(Step::Index(index)).insert(body.json_mut(), value.clone());
        }
        _ => path.set(body.json_mut(), value.clone()),
    }
}
