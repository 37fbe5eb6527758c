//! Finds a write that the server accepts: an apply if that will do, otherwise an update.

use wharf_manifest::{FieldSet, Object, Path, merge};

use super::draft::{Draft, restore};
use super::{Answers, Ask, choke, verdict};
use crate::desired::Desired;
use crate::request::{Refusal, Request, Verb};

/// One live object, and what is to be written to it.
pub struct Trial<'a> {
    pub desired: &'a Desired,
    pub live: &'a Object,
    pub shape: &'a FieldSet,
    pub draft: &'a Draft,
    pub answers: &'a Answers,
}

/// A write whose dry run passed.
pub struct Accepted<'a> {
    pub request: Request,
    pub answer: &'a Object,
    /// The apply that it is, or that it stands in for.
    pub apply: Request,
}

/// Whether another verb might pass. A body that an apply cannot merge gets status 500.
pub fn may_be_the_applys_fault(refusal: &Refusal) -> bool {
    matches!(refusal.code, 400 | 422 | 500)
}

impl<'a> Trial<'a> {
    /// Tries the draft with all of its dropped fields gone, except `kept`.
    pub fn keeping(&self, kept: &[Path]) -> Ask<Result<Accepted<'a>, Refusal>> {
        let Draft { dropped, outgrown, .. } = self.draft;
        let gone: Vec<&Path> = dropped.iter().filter(|path| !kept.contains(path)).chain(outgrown).collect();
        let apply = self.apply(kept);
        let merged = |shape: &FieldSet| merge(without(self.live, &gone).json(), apply.body.json(), shape).into();
        let answer = match self.answers.to(&apply)? {
            Ok(answer) => answer,
            Err(refusal) if may_be_the_applys_fault(refusal) => {
                let found = choke::clear(self, merged(self.shape), &apply.body)?;
                return Ok(found.map(|(request, answer)| Accepted { request, answer, apply }).ok_or(refusal.clone()));
            }
            Err(refusal) => return Ok(Err(refusal.clone())),
        };
        // An apply cannot remove a field that another entry co-owns. It may also be a default that comes back.
        if gone.iter().any(|path| path.get(answer.json()).is_some()) {
            // Only the answer's shape is taken: a dry run makes up the ports and addresses that it allocates.
            let update = self.update(merged(&FieldSet::from_iter([self.shape.clone(), FieldSet::shape_of(answer)])));
            match self.answers.to(&update)? {
                Ok(updated) if verdict::content(updated) == verdict::content(answer) => {}
                Ok(updated) => return Ok(Ok(Accepted { request: update, answer: updated, apply })),
                Err(refusal) => return Ok(Err(refusal.clone())),
            }
        }
        Ok(Ok(Accepted { request: apply.clone(), answer, apply }))
    }

    /// After a refusal: the write that keeps only those dropped fields that the server insists on, if there is one.
    pub fn keeping_fewest(&self) -> Ask<Option<(Accepted<'a>, Vec<Path>)>> {
        let mut kept = self.draft.dropped.clone();
        let Ok(mut accepted) = self.keeping(&kept)? else { return Ok(None) };
        // Halving finds what one-by-one would, in far fewer dry runs when most fields can go.
        let mut groups = vec![self.draft.dropped.as_slice()];
        while let Some(group) = groups.pop() {
            let fewer: Vec<Path> = kept.iter().filter(|path| !group.contains(path)).cloned().collect();
            match self.keeping(&fewer)? {
                Ok(better) => (accepted, kept) = (better, fewer),
                Err(refusal) if refusal.is_no_verdict() => return Ok(None),
                Err(_) if group.len() > 1 => {
                    let (front, back) = group.split_at(group.len() / 2);
                    groups.extend([back, front]);
                }
                Err(_) => {}
            }
        }
        Ok(Some((accepted, kept)))
    }

    fn apply(&self, kept: &[Path]) -> Request {
        let mut body = self.draft.body.clone();
        kept.iter().for_each(|path| restore(&mut body, self.live, path));
        body.set(&["metadata", "uid"], self.live.uid());
        if self.draft.follows_live || !kept.is_empty() {
            body.set(&["metadata", "resourceVersion"], self.live.resource_version());
        }
        self.desired.request(Verb::Apply, body)
    }

    /// An update of this very version of the object.
    pub fn update(&self, mut body: Object) -> Request {
        body.remove(&["metadata", "managedFields"]);
        body.set(&["metadata", "resourceVersion"], self.live.resource_version());
        self.desired.request(Verb::Update, body)
    }
}

pub fn without(object: &Object, paths: &[&Path]) -> Object {
    let mut rest = object.clone();
    paths.iter().for_each(|path| path.remove(rest.json_mut()));
    rest
}
