//! All that a render rested on besides its recipe, so that it can be kept while none of that changes.

use std::collections::BTreeMap;
use std::time::Instant;

use futures::future::BoxFuture;

use crate::artifacts::Origin;
use crate::trail::Trail;
use crate::{Error, Files, Followed, Keyring, Kind, Looked, Lookup, Pinned, Sources};

pub struct Basis {
    pub(crate) parts: Vec<Part>,
    pub(crate) followed: Vec<Followed>,
    pub(crate) looked: Vec<Looked>,
    /// It needed no address but those of its parts.
    pub(crate) is_self_contained: bool,
    /// It took a file from an HTTP address. Only another download would tell whether that has changed.
    pub has_downloads: bool,
}

/// What was read of one source.
pub(crate) struct Part {
    /// The `ref` that it goes by, unless it is the source that was rendered.
    pub reference: Option<String>,
    pub files: Files,
    /// `None` if no other revision will do.
    pub trail: Option<Trail>,
}

/// What a job would be given now.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub files: &'a Files,
    pub refs: &'a BTreeMap<String, Files>,
    pub keyring: &'a Keyring,
}

impl Basis {
    pub(crate) fn of(parts: Vec<Part>, is_self_contained: bool) -> Self {
        Self { parts, followed: Vec::new(), looked: Vec::new(), is_self_contained, has_downloads: false }
    }

    /// Whether it can cease to hold while its revisions stay: it rests on a cluster, or on branches that its files name.
    pub fn may_age(&self) -> bool {
        !(self.followed.is_empty() && self.looked.is_empty())
    }

    /// Whether `now` gives the same way to everything that it fetched with `then`.
    pub fn is_alike_under(&self, then: &Keyring, now: &Keyring) -> bool {
        let is_alike = |part: &Part| commit(&part.files).is_some_and(|it| then.agrees_with(now, &it.address.url));
        then == now || (self.is_self_contained && self.parts.iter().all(is_alike))
    }

    pub(crate) fn weight(&self) -> usize {
        self.parts.iter().map(|part| 256 + part.trail.as_ref().map_or(0, Trail::weight)).sum()
    }
}

impl Sources {
    /// Whether the offered files have all that was read, and lack all that was missed. A commit that is new is
    /// fetched; beyond that, no program runs and no file is read.
    pub fn files_hold<'a>(&'a self, basis: &'a Basis, offer: Offer<'a>) -> BoxFuture<'a, Result<bool, Error>> {
        Box::pin(async move {
            let offered = |part: &Part| part.reference.as_ref().map_or(Some(offer.files), |name| offer.refs.get(name));
            let pairs = basis.parts.iter().map(|part| Some((part, offered(part)?)));
            let Some(pairs) = pairs.collect::<Option<Vec<_>>>() else { return Ok(false) };
            // A file of values counts once if two sources at one commit name it, and twice otherwise.
            let keeps_twins = |(part, now): &(&Part, &Files)| {
                pairs.iter().all(|(other, its)| are_twins(&part.files, &other.files) == are_twins(now, its))
            };
            if !pairs.iter().all(keeps_twins) {
                return Ok(false);
            }
            for (part, now) in pairs {
                if !self.part_holds(basis, part, now, offer.keyring).await? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// Whether the branches that were followed and the objects that were looked up are as they were. `not_before` is
    /// as for [`Self::resolve`].
    pub fn is_fresh<'a>(
        &'a self,
        basis: &'a Basis,
        keyring: &'a Keyring,
        lookup: Option<&'a Lookup>,
        not_before: Instant,
    ) -> BoxFuture<'a, Result<bool, Error>> {
        Box::pin(async move {
            for Followed { revision, pinned } in &basis.followed {
                if self.resolve(&pinned.address, revision, keyring, not_before).await? != pinned.revision {
                    return Ok(false);
                }
            }
            match lookup {
                Some(lookup) => lookup.confirms(&basis.looked).await,
                None => Ok(basis.looked.is_empty()),
            }
        })
    }

    async fn part_holds(&self, basis: &Basis, part: &Part, now: &Files, keyring: &Keyring) -> Result<bool, Error> {
        if part.files == *now {
            return Ok(!now.is_working_copy());
        }
        let is_same_repository = commit(&part.files).zip(commit(now)).is_some_and(|(a, b)| a.address == b.address);
        let Some(trail) = part.trail.as_ref().filter(|_| is_same_repository) else { return Ok(false) };
        match self.checkout(now, keyring).await {
            // A render gives the cache another chance.
            Err(Error::Cache(_)) => Ok(false),
            // The same files may now come by another login.
            Ok(checkout) if basis.is_self_contained && checkout.is_assembled() => Ok(false),
            checkout => Ok(trail.holds_in(&checkout?.tree)),
        }
    }
}

fn are_twins(one: &Files, other: &Files) -> bool {
    commit(one).map(|it| &it.revision) == commit(other).map(|it| &it.revision)
}

/// `None` for a chart, an artifact or a working copy.
pub(crate) fn commit(files: &Files) -> Option<&Pinned> {
    match files {
        Files::Pinned(pinned) if pinned.address.kind() == Kind::Git => Some(pinned),
        Files::Sifted(sifted) => match &sifted.origin {
            Origin::Commit(pinned) => Some(pinned),
            _ => None,
        },
        _ => None,
    }
}
