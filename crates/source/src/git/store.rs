//! The steps that run git: list refs, fetch into a bare repository, write a commit out.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::command::{Session, explain, git};
use super::refs::Refs;
use super::timings::{Timings, timed};
use super::worktree::{Commit, Written};
use super::{Tokens, index, lfs, signature};
use crate::checkout::{Checkout, Shelf};
use crate::scratch::{Area, Scratch};
use crate::seal::Seal;
use crate::tree::Tree;
use crate::url::Remote;
use crate::{Error, blocking, lock};

const LIST_DEADLINE: Duration = Duration::from_secs(30);
const DEADLINE: Duration = Duration::from_secs(180);
/// A store only grows, so it is replaced after this many fetches.
const FETCHES_PER_STORE: usize = 100;

/// A bare repository, kept so that the next fetch brings only what has changed.
pub(super) struct Store {
    home: Scratch,
    /// Those that have been fetched into it.
    commits: HashSet<String>,
    /// Git notices a damaged object, but not an index that leads to the wrong one.
    indexes: Arc<Mutex<Seal>>,
}

pub(super) struct Git {
    pub remote: Remote,
    pub area: Arc<Area>,
    pub tokens: Arc<Tokens>,
    pub timings: Arc<Timings>,
}

impl Git {
    pub async fn list(&self) -> Result<Arc<Refs>, Error> {
        let session = self.session().await?.for_listing();
        let list = session.git("git ls-remote", session.home()).args(["--", &self.remote.url]);
        // It needs no files, so it starts where no cleaning of the cache can disturb it.
        let listing = timed(&self.timings.listings, session.run(list.in_folder("/".as_ref()), LIST_DEADLINE)).await;
        let listing = listing.map_err(|error| explain(error, &self.remote))?;
        blocking(move || Ok(Arc::new(Refs::parse(&String::from_utf8_lossy(&listing))))).await
    }

    /// The full SHA of a short one.
    pub async fn expand(&self, short: &str) -> Result<String, Error> {
        let find = async { self.find(&self.fetch_history().await?, short).await };
        find.await.map_err(|error| explain(error, &self.remote))
    }

    /// A checkout that `shelf` can spare is written over.
    pub async fn check_out(&self, slot: &mut Option<Store>, commit: &str, shelf: &Shelf) -> Result<Checkout, Error> {
        self.fetch_and_write(slot, commit, shelf).await.map_err(|error| explain(error, &self.remote))
    }

    /// The inner error says why the signature is not good.
    pub async fn verify(&self, slot: &mut Option<Store>, commit: &str) -> Result<Result<Vec<String>, String>, Error> {
        let verify = async {
            let store = match self.extended(slot, commit).await? {
                Some(store) if self.find(&store, commit).await.is_ok() => store,
                _ => self.store_with(commit).await?,
            };
            let home = self.area.scratch().await?;
            let verdict =
                signature::verify(store.home.path(), home.path(), commit, &self.remote.trust.signing_keys).await?;
            *slot = Some(store);
            Ok(verdict)
        };
        verify.await.map_err(|error| explain(error, &self.remote))
    }

    pub fn unknown(&self, revision: &str, hint: &'static str) -> Error {
        let revision = if revision.is_empty() { "HEAD" } else { revision }.chars().take(200).collect();
        Error::Revision { url: self.remote.url.clone(), revision, hint }
    }

    async fn fetch_and_write(&self, slot: &mut Option<Store>, commit: &str, shelf: &Shelf) -> Result<Checkout, Error> {
        if let Some(store) = self.extended(slot, commit).await? {
            match self.write(&store, commit, shelf).await {
                // The store may have lost files, so a new one gets its chance.
                Err(Error::Program { .. } | Error::Cache(_)) => {}
                result => {
                    *slot = result.is_ok().then_some(store);
                    return result;
                }
            }
        }
        let store = self.store_with(commit).await?;
        let checkout = self.write(&store, commit, shelf).await?;
        *slot = Some(store);
        Ok(checkout)
    }

    /// Takes the store that there is, and gives it the commit. `None` if a new store is due.
    async fn extended(&self, slot: &mut Option<Store>, commit: &str) -> Result<Option<Store>, Error> {
        match slot.take() {
            Some(store) if store.commits.contains(commit) => Ok(Some(store)),
            Some(mut store) if store.commits.len() < FETCHES_PER_STORE => {
                match self.fetch_commit(&mut store, commit).await {
                    Err(Error::Program { .. } | Error::Cache(_)) => Ok(None),
                    result => result.map(|()| Some(store)),
                }
            }
            _ => Ok(None),
        }
    }

    async fn store_with(&self, commit: &str) -> Result<Store, Error> {
        let mut store = self.new_store().await?;
        match self.fetch_commit(&mut store, commit).await {
            // Old and dumb servers hand out only what a ref names, with all its history.
            Err(Error::Program { .. }) => {
                store = self.fetch_history().await?;
                self.find(&store, commit).await?;
                store.commits.insert(commit.to_owned());
            }
            other => other?,
        }
        Ok(store)
    }

    async fn new_store(&self) -> Result<Store, Error> {
        let store = Store { home: self.area.scratch().await?, commits: HashSet::new(), indexes: Arc::default() };
        self.run("git init", &store, &["--quiet", "--bare", "--template="]).await.map_err(on_disk)?;
        Ok(store)
    }

    async fn fetch_commit(&self, store: &mut Store, commit: &str) -> Result<(), Error> {
        // The ref tells the server, next time, what we already have.
        let wanted = format!("+{commit}:refs/wharf/last");
        let depth = format!("--depth={}", self.remote.login.depth.max(1));
        self.download("git fetch", store, &["--quiet", "--no-tags", &depth, "--", &self.remote.url, &wanted]).await?;
        store.commits.insert(commit.to_owned());
        Ok(())
    }

    async fn fetch_history(&self) -> Result<Store, Error> {
        let store = self.new_store().await?;
        let args = ["--quiet", "--", &self.remote.url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        self.download("git fetch", &store, &args).await?;
        Ok(store)
    }

    async fn find(&self, store: &Store, sha: &str) -> Result<String, Error> {
        match self.run("git rev-parse", store, &["--verify", "--quiet", &format!("{sha}^{{commit}}")]).await {
            Ok(output) => Ok(String::from_utf8_lossy(&output).trim().to_owned()),
            Err(Error::Program { .. }) => Err(self.unknown(sha, "; check that it is on a branch that has been pushed")),
            Err(other) => Err(other),
        }
    }

    async fn write(&self, store: &Store, id: &str, shelf: &Shelf) -> Result<Checkout, Error> {
        let listing = self.run("git ls-tree", store, &["-r", "-t", "-l", "-z", id]).await.map_err(on_disk)?;
        let parse = move || Ok((Arc::new(index::parse(&listing)?), index::submodules(&listing), listing.into()));
        let (index, submodules, listing) = blocking(parse).await?;
        let commit = Commit { home: store.home.path(), id, listing: &listing, index: &index };
        let over_spare = async { commit.write_over(shelf.spare()?).await.ok() };
        let Written { tree, folder, imprint } = match over_spare.await {
            Some(written) => written,
            None => commit.write_into(self.area.scratch().await?).await.map_err(on_disk)?,
        };
        let indexes = Arc::clone(&store.indexes);
        blocking(move || lock(&indexes).check()).await?;
        let (tree, imprint) = match self.remote.login.lfs {
            // Git's record says nothing of the content that is put in the place of a pointer.
            true => (self.fill_in_lfs(store, id, tree).await?, None),
            false => (tree, Some(imprint)),
        };
        Ok(Checkout::new(tree, Some(folder)).of_commit(submodules, imprint))
    }

    async fn fill_in_lfs(&self, store: &Store, commit: &str, tree: Tree) -> Result<Tree, Error> {
        let (pointers, mut tree) = blocking(move || Ok((lfs::pointers(&tree)?, tree))).await?;
        if !pointers.is_empty() {
            self.download("git-lfs fetch", store, &["origin", commit]).await?;
        }
        let repository = store.home.path().join("git");
        blocking(move || lfs::replace(&pointers, &repository, tree.seal_mut()).map(|()| tree)).await
    }

    async fn session(&self) -> Result<Session, Error> {
        Session::open(&self.remote, &self.area, &self.tokens).await
    }

    async fn download(&self, name: &'static str, store: &Store, args: &[&str]) -> Result<(), Error> {
        let session = self.session().await?;
        let download = session.run(session.git(name, store.home.path()).args(args), DEADLINE);
        store.blame(timed(&self.timings.fetches, download).await).await?;
        store.seal_new_indexes().await
    }

    async fn run(&self, name: &'static str, store: &Store, args: &[&str]) -> Result<Vec<u8>, Error> {
        store.blame(git(name, store.home.path()).args(args).run(DEADLINE).await).await
    }
}

impl Store {
    async fn seal_new_indexes(&self) -> Result<(), Error> {
        let (packs, indexes) = (self.home.path().join("git/objects/pack"), Arc::clone(&self.indexes));
        blocking(move || {
            let mut seal = lock(&indexes);
            for file in std::fs::read_dir(packs).map_err(Error::cache)?.flatten().map(|entry| entry.path()) {
                if file.extension().is_some_and(|it| it == "idx") && seal.sum(&file).is_none() {
                    seal.take_as_it_is(&file).map_err(Error::cache)?;
                }
            }
            Ok(())
        })
        .await
    }

    /// A failure is the cache's if the store has vanished.
    async fn blame(&self, result: Result<Vec<u8>, Error>) -> Result<Vec<u8>, Error> {
        if result.is_err() {
            tokio::fs::metadata(self.home.path()).await.map_err(Error::cache)?;
        }
        result
    }
}

/// A step that only touches the cache is worth another try when it fails.
fn on_disk(error: Error) -> Error {
    match error {
        Error::Program { .. } => Error::Cache(crate::error::shorten(&error.to_string(), 600)),
        other => other,
    }
}
