//! One remote repository: what it was last seen to hold, and the commits that are checked out.
//!
//! Every lock here belongs to one repository, so a silent server keeps nobody else waiting.

mod command;
mod index;
mod refs;
mod store;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use self::refs::Refs;
use self::store::{Git, Store};
use crate::checkout::Checkout;
use crate::scratch::Area;
use crate::url::Remote;
use crate::{Error, lock};

/// How many checkouts that no render is reading are kept, and for how long.
const IDLE_CHECKOUTS: usize = 3;
const CHECKOUT_IDLE_TIME: Duration = Duration::from_secs(10 * 60);
const REPOSITORY_IDLE_TIME: Duration = Duration::from_secs(60 * 60);
const REMEMBERED_ANSWERS: usize = 256;

pub(crate) struct Repository {
    git: Git,
    state: Mutex<State>,
    listing_turn: tokio::sync::Mutex<()>,
    /// Empty while a fetch has it, so that one that is cut short takes its lock files along.
    store: tokio::sync::Mutex<Option<Store>>,
}

#[derive(Default)]
struct State {
    last_use: Option<Instant>,
    /// With the time at which it started.
    listing: Option<(Instant, Result<Arc<Refs>, Error>)>,
    /// The last to be used comes first.
    checkouts: Vec<(Instant, String, Arc<Checkout>)>,
    /// With the time at which they ended, as only those who waited for a fetch share its failure.
    failed_fetches: HashMap<String, (Instant, Error)>,
    short_shas: HashMap<String, (Instant, Result<String, Error>)>,
}

impl Repository {
    pub fn new(remote: Remote, area: Arc<Area>) -> Self {
        Self {
            git: Git { remote, area },
            state: Mutex::default(),
            listing_turn: tokio::sync::Mutex::default(),
            store: tokio::sync::Mutex::default(),
        }
    }

    pub async fn resolve(&self, revision: &str, not_before: Instant) -> Result<String, Error> {
        if refs::is_full_sha(revision) {
            return Ok(revision.to_ascii_lowercase());
        }
        match self.list(not_before).await?.find(revision) {
            Some(commit) => Ok(commit.to_owned()),
            None if refs::is_short_sha(revision) => self.expand(revision, not_before).await,
            None => Err(self.git.unknown(revision, refs::hint(revision))),
        }
    }

    async fn list(&self, not_before: Instant) -> Result<Arc<Refs>, Error> {
        let at_hand = || lock(&self.state).listing.clone().filter(|(started, _)| *started >= not_before);
        if let Some((_, refs)) = at_hand() {
            return refs;
        }
        let _turn = self.listing_turn.lock().await;
        if let Some((_, refs)) = at_hand() {
            return refs;
        }
        let started = Instant::now();
        let refs = self.git.list().await.map(Arc::new);
        lock(&self.state).listing = Some((started, refs.clone()));
        refs
    }

    /// A short SHA costs the whole history, so the answer is kept.
    async fn expand(&self, short: &str, not_before: Instant) -> Result<String, Error> {
        let usable = |(started, answer): &(Instant, Result<_, _>)| answer.is_ok() || *started >= not_before;
        let at_hand = || lock(&self.state).short_shas.get(short).cloned().filter(usable);
        if let Some((_, answer)) = at_hand() {
            return answer;
        }
        let _turn = self.store.lock().await;
        if let Some((_, answer)) = at_hand() {
            return answer;
        }
        let started = Instant::now();
        let answer = self.git.expand(short).await;
        remember(&mut lock(&self.state).short_shas, short, (started, answer.clone()));
        answer
    }

    /// `asked` is when the caller began to wait.
    pub async fn checkout(&self, commit: &str, asked: Instant) -> Result<Arc<Checkout>, Error> {
        if !refs::is_full_sha(commit) {
            return Err(self.git.unknown(commit, "; a full SHA is needed here"));
        }
        if let Some(answer) = self.checkout_at_hand(commit, asked) {
            return answer;
        }
        let mut store = self.store.lock().await;
        if let Some(answer) = self.checkout_at_hand(commit, asked) {
            return answer;
        }
        let result = self.git.check_out(&mut store, commit).await.map(Arc::new);
        let (mut state, now) = (lock(&self.state), Instant::now());
        match &result {
            Ok(checkout) => state.checkouts.insert(0, (now, commit.to_owned(), Arc::clone(checkout))),
            Err(error) => remember(&mut state.failed_fetches, commit, (now, error.clone())),
        }
        result
    }

    fn checkout_at_hand(&self, commit: &str, asked: Instant) -> Option<Result<Arc<Checkout>, Error>> {
        let mut state = lock(&self.state);
        state.checkouts.retain(|(_, _, checkout)| !checkout.is_damaged());
        if let Some(at) = state.checkouts.iter().position(|(_, held, _)| held == commit) {
            let (_, commit, checkout) = state.checkouts.remove(at);
            state.checkouts.insert(0, (Instant::now(), commit, Arc::clone(&checkout)));
            return Some(Ok(checkout));
        }
        state.failed_fetches.get(commit).filter(|(ended, _)| *ended > asked).map(|(_, error)| Err(error.clone()))
    }

    pub fn touch(&self, now: Instant) {
        lock(&self.state).last_use = Some(now);
    }

    pub fn is_forgotten(&self, now: Instant) -> bool {
        lock(&self.state).last_use.is_some_and(|used| now - used > REPOSITORY_IDLE_TIME)
    }

    pub fn remove_old_checkouts(&self, now: Instant) {
        let mut rank = 0;
        lock(&self.state).checkouts.retain(|(used, _, checkout)| {
            rank += 1;
            Arc::strong_count(checkout) > 1 || (rank <= IDLE_CHECKOUTS && now - *used < CHECKOUT_IDLE_TIME)
        });
    }
}

fn remember<T>(answers: &mut HashMap<String, T>, question: &str, answer: T) {
    if answers.len() >= REMEMBERED_ANSWERS {
        answers.clear();
    }
    answers.insert(question.to_owned(), answer);
}
