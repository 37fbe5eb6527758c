//! Compares one declared object with the live one, by asking the API server what a write would do.
//!
//! [`compare`] is a pure function of the answers that it has had so far. When it lacks one it returns the question;
//! the caller adds the answer and calls it again.

mod attempt;
mod choke;
mod draft;
mod ignore;
mod last_applied;
mod removal;
mod verdict;

use std::sync::Arc;

use wharf_manifest::{Difference, FieldSet, Object, Path, managers};

use self::attempt::Trial;
use self::draft::Draft;
pub(crate) use self::draft::for_creation;
pub use self::ignore::{Matches, Segments};
pub use self::removal::is_deployer;
use crate::desired::{Desired, Force, Tracking};
use crate::digest::Digest;
use crate::guard::holds_data;
use crate::ledger::Entry;
use crate::observed::Record;
use crate::request::{Answer, Refusal, Request, Verb};

pub struct Subject<'a> {
    pub desired: &'a Desired,
    pub live: Option<&'a Object>,
    /// The declared fields that the ledger keeps for it.
    pub remembered: &'a FieldSet,
    /// What the object's jq ignore rules select.
    pub jq_matches: &'a Matches,
}

#[derive(Debug)]
pub enum Question {
    DryRun(Request),
    /// Does an autoscaler, in the render or in the cluster, target this object?
    Autoscaled,
}

#[derive(Default)]
pub struct Answers {
    pub dry_runs: Vec<(Request, Answer)>,
    pub autoscaled: Option<bool>,
}

impl Answers {
    fn to(&self, request: &Request) -> Ask<&Answer> {
        let known = self.dry_runs.iter().find(|(asked, _)| asked == request);
        known.map(|(_, answer)| answer).ok_or_else(|| Question::DryRun(request.clone()))
    }
}

type Ask<T> = Result<T, Question>;

#[derive(Clone, Debug)]
pub struct Comparison {
    /// The digest of the declaration that was compared.
    pub desired: Digest,
    pub verdict: Verdict,
    pub kept: Vec<Kept>,
    /// Declared fields that differ from the live ones, and that an ignore rule hides.
    pub swallowed: Vec<Path>,
    /// It counts as the same because it is to be left alone. The server was not asked.
    pub is_spared: bool,
}

#[derive(Clone, Debug)]
pub enum Verdict {
    /// A write would change nothing. Holds the declared fields that our Apply entry does not list.
    Same(Arc<FieldSet>),
    Change(Arc<Change>),
    Refused(Refusal),
}

#[derive(Clone, Debug)]
pub struct Change {
    pub kind: ChangeKind,
    pub request: Request,
    /// After an update, this apply leaves the fields owned as an apply would have.
    pub then_apply: Option<Request>,
    /// With the values of Secrets masked.
    pub differences: Vec<Difference>,
    /// The other field managers that own the fields to be changed.
    pub rivals: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// A create that has had no dry run.
    Unchecked,
    Create,
    Update,
    /// The object must be deleted first.
    Recreate,
}

/// A field that stays as it is although Git does not say so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kept {
    pub path: Path,
    pub reason: KeptReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeptReason {
    CannotBeUnset,
    Autoscaled,
    Mark,
}

impl std::fmt::Display for Kept {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let reason = match self.reason {
            KeptReason::CannotBeUnset => "Git dropped it, but it cannot be unset",
            KeptReason::Autoscaled => "an autoscaler sets it",
            KeptReason::Mark => "it is a tracking mark, and changing one can restart Pods",
        };
        write!(f, "{} is kept: {reason}", self.path)
    }
}

impl Comparison {
    /// With every value masked in what people are shown of it.
    pub fn concealed(mut self) -> Self {
        if let Verdict::Change(change) = &mut self.verdict {
            Arc::make_mut(change).differences.iter_mut().for_each(wharf_manifest::redact::confidential_difference);
        }
        self
    }

    fn plain(desired: &Desired, verdict: Verdict) -> Self {
        Self { desired: desired.digest, verdict, kept: Vec::new(), swallowed: Vec::new(), is_spared: false }
    }

    pub fn change(&self) -> Option<&Arc<Change>> {
        match &self.verdict {
            Verdict::Change(change) => Some(change),
            _ => None,
        }
    }

    pub fn is_same(&self) -> bool {
        matches!(self.verdict, Verdict::Same(_))
    }

    pub fn is_recreate(&self) -> bool {
        self.change().is_some_and(|change| change.kind == ChangeKind::Recreate)
    }

    /// The answer to a write is the comparison after it.
    pub fn after_write(&self, desired: &Desired, written: &Object) -> Self {
        let unlisted = unlisted_fields(desired, written, &FieldSet::shape_of(written));
        Self { verdict: Verdict::Same(Arc::new(unlisted)), is_spared: false, ..self.clone() }.remembering_kept()
    }

    /// The ledger may be all that knows that a kept field was declared. If it forgot, the field would stay unreported,
    /// and for good, even once it could go.
    fn remembering_kept(mut self) -> Self {
        if let Verdict::Same(fields) = &mut self.verdict {
            let dropped = self.kept.iter().filter(|kept| kept.reason != KeptReason::Mark);
            dropped.for_each(|kept| Arc::make_mut(fields).insert(&kept.path));
        }
        self
    }
}

/// The comparison, where it can be had without asking the server.
pub fn at_a_glance(desired: &Desired, live: Option<&Record>, entry: Option<&Entry>) -> Option<Comparison> {
    let verdict = match (&desired.fault, live) {
        _ if desired.handling.restraint.may_drift => Verdict::Same(Arc::default()),
        (Some(fault), _) => Verdict::Refused(fault.clone()),
        (None, None) => creation(ChangeKind::Unchecked, apply_if_absent(desired)),
        (None, Some(_)) if desired.handling.tracking == Tracking::Ensured => Verdict::Same(Arc::default()),
        (None, Some(live)) => {
            Verdict::Same(entry.filter(|entry| entry.matched == Some((desired.digest, live.digest)))?.fields.clone())
        }
    };
    Some(Comparison::plain(desired, verdict))
}

pub fn compare(subject: &Subject, answers: &Answers) -> Result<Comparison, Question> {
    let desired = subject.desired;
    match (&desired.fault, subject.live) {
        _ if desired.handling.restraint.may_drift => Ok(Comparison::plain(desired, Verdict::Same(Arc::default()))),
        (Some(fault), _) => Ok(Comparison::plain(desired, Verdict::Refused(fault.clone()))),
        (None, None) => Ok(Comparison::plain(desired, check_creation(desired, answers)?)),
        (None, Some(live)) if desired.handling.restraint.spares(live) => {
            let same = Comparison::plain(desired, Verdict::Same(Arc::new(subject.remembered.clone())));
            Ok(Comparison { is_spared: true, ..same })
        }
        (None, Some(live)) => compare_live(subject, live, answers),
    }
}

fn compare_live(subject: &Subject, live: &Object, answers: &Answers) -> Ask<Comparison> {
    let desired = subject.desired;
    let shape = shape(desired, live, answers)?;
    let draft = Draft::new(subject, live, &shape, answers)?;
    let trial = Trial { desired, live, shape: &shape, draft: &draft, answers };
    let mut kept = draft.kept.clone();
    let verdict = match trial.keeping(&[])? {
        Ok(accepted) => verdict::judge(&trial, accepted)?,
        Err(refusal) => {
            let recreation = recreation(&trial, &refusal)?;
            // Whoever forces a Job wants the new one. Data is worth more than a field that Git dropped.
            let fallback = if recreation.is_some() && !holds_data(live) { None } else { trial.keeping_fewest()? };
            match fallback {
                Some((accepted, stuck)) => {
                    kept.extend(stuck.into_iter().map(|path| Kept { path, reason: KeptReason::CannotBeUnset }));
                    verdict::judge(&trial, accepted)?
                }
                None => recreation.unwrap_or(Verdict::Refused(refusal)),
            }
        }
    };
    Ok(Comparison { desired: desired.digest, verdict, kept, swallowed: draft.swallowed, is_spared: false }
        .remembering_kept())
}

/// A restored object may have no field owners at all. The answer to an apply has them.
fn shape(desired: &Desired, live: &Object, answers: &Answers) -> Ask<FieldSet> {
    if managers(live).next().is_some() {
        return Ok(FieldSet::shape_of(live));
    }
    Ok(answers
        .to(&desired.request(Verb::Apply, desired.body.clone()))?
        .as_ref()
        .map(FieldSet::shape_of)
        .unwrap_or_default())
}

/// An apply that names a `resourceVersion` creates an absent object, and conflicts with any that has appeared.
fn apply_if_absent(desired: &Desired) -> Request {
    let mut body = for_creation(desired);
    body.set(&["metadata", "resourceVersion"], "1");
    desired.request(Verb::Apply, body)
}

fn creation(kind: ChangeKind, request: Request) -> Verdict {
    Verdict::Change(Arc::new(Change { kind, request, then_apply: None, differences: Vec::new(), rivals: Vec::new() }))
}

fn check_creation(desired: &Desired, answers: &Answers) -> Ask<Verdict> {
    let apply = apply_if_absent(desired);
    let Err(refusal) = answers.to(&apply)? else { return Ok(creation(ChangeKind::Create, apply)) };
    let create = desired.request(Verb::Create, for_creation(desired));
    if attempt::may_be_the_applys_fault(refusal) && answers.to(&create)?.is_ok() {
        return Ok(creation(ChangeKind::Create, create));
    }
    Ok(Verdict::Refused(refusal.clone()))
}

/// Only when asked, when the change is invalid, and when all that is wrong with a new object is that the old one exists.
fn recreation(trial: &Trial, refusal: &Refusal) -> Ask<Option<Verdict>> {
    let Trial { desired, live, .. } = *trial;
    let key = &desired.key;
    let precious = key.is_namespace() || key.is_definition() || holds_data(live);
    let asked = desired.handling.force == Force::Object || (desired.handling.force == Force::App && !precious);
    if !asked || refusal.code != 422 {
        return Ok(None);
    }
    let request = desired.request(Verb::Create, for_creation(desired));
    if !trial.answers.to(&request)?.as_ref().is_err_and(|refusal| refusal.code == 409) {
        return Ok(None);
    }
    let differences = verdict::as_written(trial);
    let change = Change { kind: ChangeKind::Recreate, request, then_apply: None, differences, rivals: Vec::new() };
    Ok(Some(Verdict::Change(Arc::new(change))))
}

/// What our Apply entry lists.
fn applied_fields(desired: &Desired, live: &Object) -> FieldSet {
    managers(live)
        .filter(|entry| entry.is(desired.handling.manager) && entry.applied())
        .map(|entry| entry.fields())
        .collect()
}

/// The fields of `manifest`, apart from those that say which object it is.
fn declared_fields(manifest: &Object, shape: &FieldSet) -> FieldSet {
    let mut fields = manifest.clone();
    for identity in [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]] {
        fields.remove(identity);
    }
    if fields.at(&["metadata"]).as_object().is_some_and(|metadata| metadata.is_empty()) {
        fields.remove(&["metadata"]);
    }
    match FieldSet::of(fields.json(), shape) {
        nothing if nothing.is_leaf() => FieldSet::default(),
        fields => fields,
    }
}

/// What the ledger must keep, so that a field that Git drops later is known to have been declared.
fn unlisted_fields(desired: &Desired, live: &Object, shape: &FieldSet) -> FieldSet {
    declared_fields(&desired.body, shape).without(&applied_fields(desired, live))
}
