//! One remote repository as one login sees it: what it last held, and the commits that are checked out.
//!
//! Every lock here belongs to one repository, so a silent server keeps nobody else waiting.

mod access;
mod command;
mod github;
pub(crate) mod index;
mod lfs;
pub(crate) mod refs;
mod signature;
mod store;
pub(crate) mod submodules;
mod timings;
mod worktree;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) use self::github::Tokens;
use self::refs::Refs;
use self::store::{Git, Store};
pub use self::timings::Timings;
pub(crate) use self::worktree::{Imprint, Spare};
use crate::Error;
use crate::answers::Answers;
use crate::checkout::{Checkout, Shelf};
use crate::scratch::Area;
use crate::url::Remote;

const IDLE_CHECKOUTS: usize = 3;
/// Keys expire, so a verdict cannot stand for ever.
const VERDICT_LIFE: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Repository {
    git: Git,
    /// Empty while a fetch has it, so that one that is cut short takes its lock files along.
    store: tokio::sync::Mutex<Option<Store>>,
    listing: Answers<Arc<Refs>>,
    /// A short SHA costs the whole history, so the answer is kept.
    short_shas: Answers<String>,
    signers: Answers<(Instant, Result<Vec<String>, String>)>,
    pub shelf: Shelf,
    /// Commits with their submodules, which differ by keyring.
    pub assembled: Shelf,
}

impl Repository {
    pub fn new(remote: Remote, area: Arc<Area>, tokens: Arc<Tokens>) -> Self {
        Self {
            git: Git { timings: Timings::of(&remote.url), remote, area, tokens },
            store: tokio::sync::Mutex::default(),
            listing: Answers::default(),
            short_shas: Answers::default(),
            signers: Answers::default(),
            shelf: Shelf::keeping(IDLE_CHECKOUTS).never_empty(),
            assembled: Shelf::keeping(IDLE_CHECKOUTS),
        }
    }

    pub async fn resolve(&self, revision: &str, not_before: Instant) -> Result<String, Error> {
        if refs::is_full_sha(revision) {
            return Ok(revision.to_ascii_lowercase());
        }
        match self.refs(not_before).await?.find(revision) {
            Some(commit) => Ok(commit.to_owned()),
            None if refs::is_short_sha(revision) => {
                let expand = async {
                    let _turn = self.store.lock().await;
                    self.git.expand(revision).await
                };
                self.short_shas.lasting(revision, |_| true, Box::pin(expand)).await
            }
            None => Err(self.git.unknown(revision, refs::hint(revision))),
        }
    }

    pub async fn refs(&self, not_before: Instant) -> Result<Arc<Refs>, Error> {
        self.listing.since((), not_before, Box::pin(self.git.list())).await
    }

    /// Without its submodules.
    pub async fn checkout(&self, commit: &str) -> Result<Arc<Checkout>, Error> {
        self.check_full(commit)?;
        let fetch =
            async { self.git.check_out(&mut *self.store.lock().await, commit, &self.shelf).await.map(Arc::new) };
        self.shelf.get(commit, Box::pin(fetch)).await
    }

    pub async fn signer(&self, commit: &str) -> Result<Vec<String>, Error> {
        self.check_full(commit)?;
        let verify = async { Ok((Instant::now(), self.git.verify(&mut *self.store.lock().await, commit).await?)) };
        let (_, verdict) =
            self.signers.lasting(commit, |(at, _)| at.elapsed() < VERDICT_LIFE, Box::pin(verify)).await?;
        verdict.map_err(|detail| Error::Signature {
            url: self.git.remote.url.clone(),
            revision: commit.to_owned(),
            detail,
        })
    }

    fn check_full(&self, commit: &str) -> Result<(), Error> {
        if refs::is_full_sha(commit) { Ok(()) } else { Err(self.git.unknown(commit, "; a full SHA is needed here")) }
    }
}
