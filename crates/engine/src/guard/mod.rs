//! The reasons for which a delete waits. They cover prunes, the deletion of an app, and recreation.

mod approval;
mod contents;
mod data;
mod hold;
mod usage;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wharf_manifest::{Object, ObjectKey};

pub use self::approval::Report;
pub use self::contents::Content;
pub(crate) use self::contents::{Fates, occupied};
pub use self::data::holds_data;
pub use self::hold::{Hold, Stake, list};
pub use self::usage::{can_be_mounted, used_by};
use crate::ledger::journal::HookEntry;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Protection {
    #[default]
    None,
    Confirm,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Protections {
    pub prune: Protection,
    /// Against the deletion of its app.
    pub delete: Protection,
}

impl Protections {
    /// Those of ours that are stronger than `other`'s.
    pub(crate) fn beyond(self, other: Self) -> Self {
        let beyond = |ours: Protection, theirs: Protection| if ours > theirs { ours } else { Protection::None };
        Self { prune: beyond(self.prune, other.prune), delete: beyond(self.delete, other.delete) }
    }

    fn against(self, purpose: Purpose) -> Protection {
        if purpose == Purpose::AppDeletion { self.delete } else { self.prune }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Propagation {
    #[default]
    Foreground,
    Background,
    Orphan,
}

/// What the live object, and its app, say about deleting it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Disposal {
    pub protections: Protections,
    pub propagation: Propagation,
    pub wave: i64,
    /// It goes only when every wave is healthy.
    pub last: bool,
    /// Its app is Synced although it waits to be pruned.
    pub tolerated: bool,
}

/// What the guards need to know about one object, from live reads.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub disposal: Disposal,
    /// The object itself if it holds data, and the claims and volumes that it owns.
    pub data: Vec<Stake>,
    /// Its owner with `controller: true`.
    pub controller: Option<Stake>,
    /// What is in it, if it is a Namespace or a definition, and in those that it owns.
    pub contents: Vec<Content>,
    /// The app's live Pods that use it.
    pub users: Vec<Stake>,
}

impl Facts {
    /// What the object itself tells.
    pub fn of(live: &Object, disposal: Disposal) -> Self {
        let controller = live.owners().into_iter().find(|owner| owner.controller);
        Self {
            disposal,
            data: holds_data(live).then(|| Stake::of(live)).into_iter().collect(),
            controller: controller.map(|owner| Stake { key: owner.kind.named("", &owner.name), uid: owner.uid }),
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Prune,
    AppDeletion,
    Recreation,
}

/// The apps that follow the same repository, and might declare what this one dropped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Siblings {
    /// They have not rendered the commit yet.
    pub awaited: Arc<[String]>,
    /// They cannot render it.
    pub broken: Arc<[String]>,
}

/// What holds for all of an app's deletes.
#[derive(Clone, Debug, Default)]
pub struct Circumstances {
    pub purpose: Purpose,
    pub siblings: Siblings,
    /// The Helm releases that the app declares, and that are not ready. Only Helm can tell what has moved into them.
    pub unready_releases: Vec<ObjectKey>,
    /// The objects that the controller runs on.
    pub vital: std::sync::Arc<BTreeSet<ObjectKey>>,
    /// Declared workloads that would fight the controller for its apps, and that no sync may start.
    pub rivals: BTreeSet<ObjectKey>,
    /// Every delete that would destroy data needs an approval.
    pub confirm_data: bool,
    /// The app no longer targets the cluster.
    pub abandoned: bool,
    /// The time in the app's newest approval.
    pub approval: Option<Timestamp>,
}

/// One object that is about to be deleted.
pub(crate) struct Candidate<'a> {
    pub key: &'a ObjectKey,
    pub purpose: Purpose,
    /// Something else created it.
    pub adopted: bool,
    /// What Git says about deleting it, or said last.
    pub in_git: Protections,
    pub facts: &'a Facts,
    pub declared_by: Option<&'a str>,
    pub circumstances: &'a Circumstances,
}

type Rule = fn(&Candidate) -> Option<Hold>;

/// The rule about contents is not here, because it needs the verdicts on all other objects: see `occupied`.
const RULES: [Rule; 10] = [
    protected,
    declared_elsewhere,
    unheard_siblings,
    broken_siblings,
    unready_releases,
    vital,
    in_use,
    data_at_stake,
    controlled,
    abandoned,
];

impl Candidate<'_> {
    pub fn holds(&self) -> Vec<Hold> {
        RULES.iter().filter_map(|rule| rule(self)).collect()
    }

    fn siblings(&self, which: fn(&Siblings) -> &Arc<[String]>) -> Option<Arc<[String]>> {
        let apps = which(&self.circumstances.siblings);
        (self.purpose != Purpose::Recreation && self.declared_by.is_none() && !apps.is_empty()).then(|| apps.clone())
    }
}

/// The guards on the object of a hook.
///
/// Git asks for these deletes by the hook's policy, so the options that are about pruning do not count, and neither
/// does a Pod that uses it: charts replace such Secrets in every sync.
pub fn holds_on_hook(
    key: &ObjectKey,
    entry: Option<&HookEntry>,
    facts: &Facts,
    purpose: Purpose,
    circumstances: &Circumstances,
) -> Vec<Hold> {
    let adopted = entry.is_none_or(|entry| entry.adopted);
    let (in_git, declared_by) = Default::default();
    let candidate = Candidate { key, purpose, adopted, in_git, facts, declared_by, circumstances };
    let rules: [Rule; 3] = [vital, data_at_stake, controlled];
    let protection = protected(&candidate).filter(|_| purpose == Purpose::AppDeletion);
    let contents = occupied(&facts.contents, &Fates::default());
    rules.iter().filter_map(|rule| rule(&candidate)).chain(protection).chain(contents).collect()
}

fn protected(candidate: &Candidate) -> Option<Hold> {
    let purpose = candidate.purpose;
    match candidate.in_git.against(purpose).max(candidate.facts.disposal.protections.against(purpose)) {
        Protection::None => None,
        Protection::Confirm => Some(Hold::Unconfirmed),
        Protection::Never => Some(Hold::Protected),
    }
}

fn declared_elsewhere(candidate: &Candidate) -> Option<Hold> {
    candidate
        .declared_by
        .filter(|_| candidate.purpose != Purpose::Recreation)
        .map(|app| Hold::DeclaredBy(app.to_owned()))
}

fn unheard_siblings(candidate: &Candidate) -> Option<Hold> {
    candidate.siblings(|siblings| &siblings.awaited).map(Hold::AwaitingApps)
}

fn broken_siblings(candidate: &Candidate) -> Option<Hold> {
    candidate.siblings(|siblings| &siblings.broken).map(Hold::BrokenApps)
}

/// Only data waits. Other objects may be in the way of the chart's, as a Deployment with another selector is.
fn unready_releases(Candidate { purpose, declared_by, facts, circumstances, .. }: &Candidate) -> Option<Hold> {
    let may_have_moved = *purpose == Purpose::Prune && declared_by.is_none() && !facts.data.is_empty();
    let releases = &circumstances.unready_releases;
    (may_have_moved && !releases.is_empty()).then(|| Hold::UnreadyReleases(releases.clone()))
}

fn vital(candidate: &Candidate) -> Option<Hold> {
    let contents = candidate.facts.contents.iter().map(|content| &content.stake.key);
    contents.chain([candidate.key]).any(|key| candidate.circumstances.vital.contains(key)).then_some(Hold::Vital)
}

fn in_use(candidate: &Candidate) -> Option<Hold> {
    (!candidate.facts.users.is_empty()).then(|| Hold::UsedBy(candidate.facts.users.clone()))
}

fn data_at_stake(candidate: &Candidate) -> Option<Hold> {
    let data = Some(&candidate.facts.data).filter(|data| !data.is_empty())?;
    if candidate.adopted {
        return Some(Hold::AdoptedData(data.clone()));
    }
    candidate.circumstances.confirm_data.then(|| Hold::Data(data.clone()))
}

fn abandoned(candidate: &Candidate) -> Option<Hold> {
    candidate.circumstances.abandoned.then_some(Hold::Abandoned)
}

fn controlled(candidate: &Candidate) -> Option<Hold> {
    candidate.facts.controller.clone().filter(|_| candidate.adopted).map(Hold::Controlled)
}

#[cfg(test)]
mod tests;
