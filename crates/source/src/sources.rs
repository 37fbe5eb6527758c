//! The crate's entrance: shares repositories and renders between all who ask.

use std::collections::HashMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use tokio::sync::Semaphore;

use crate::cache::{Key, Keys, Renders, weight};
use crate::git::Repository;
use crate::render::{Workshop, render};
use crate::scratch::Area;
use crate::tree::Tree;
use crate::url::Remote;
use crate::{Error, Recipe, Rendered, blocking, lock};

const CACHED_RENDER_BYTES: usize = 64 << 20;
/// How often a render starts over because the cache folder vanished under it.
const RETRIES: usize = 2;

#[derive(Clone, Debug)]
pub struct Config {
    /// A folder for checkouts. Other processes may share it, and it may be emptied at any time.
    pub cache: PathBuf,
    /// Whether a repository may be a path or a `file://` address, which lets an app read any repository on this host.
    pub allow_local: bool,
}

/// Whether a render that was made before will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    Use,
    Bypass,
}

/// A handle; its clones share everything.
#[derive(Clone)]
pub struct Sources(Arc<Shared>);

struct Shared {
    allow_local: bool,
    area: Arc<Area>,
    cores: Arc<Semaphore>,
    repositories: Mutex<HashMap<Remote, Arc<Repository>>>,
    renders: Mutex<Renders>,
    under_way: Mutex<HashMap<Key, Weak<tokio::sync::Mutex<()>>>>,
}

impl Sources {
    /// Makes the cache folder, and removes what dead processes left in it.
    pub fn new(config: Config) -> Result<Self, Error> {
        Ok(Self(Arc::new(Shared {
            allow_local: config.allow_local,
            area: Area::new(&config.cache)?,
            cores: Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(2, NonZero::get))),
            repositories: Mutex::default(),
            renders: Mutex::new(Renders::new(CACHED_RENDER_BYTES)),
            under_way: Mutex::default(),
        })))
    }

    /// The full SHA of a branch, a tag, a full ref, a full or short SHA, or of `HEAD`, for which empty also stands.
    ///
    /// The repository's refs are listed unless a listing that started at or after `not_before` is at hand. Callers
    /// share a listing, and its failure too. A full SHA needs none.
    pub async fn resolve(&self, url: &str, revision: &str, not_before: Instant) -> Result<String, Error> {
        self.repository(url)?.resolve(revision.trim(), not_before).await
    }

    /// Renders a folder of a commit, which must be a full SHA. Each commit is fetched once for all callers.
    pub async fn render(&self, url: &str, commit: &str, recipe: &Recipe, cache: Cache) -> Result<Arc<Rendered>, Error> {
        let asked = Instant::now();
        let repository = self.repository(url)?;
        let keys = Keys::new(repository.remote(), commit, recipe);
        let turn = self.turn(keys.with_release);
        let _turn = turn.lock().await;
        if cache == Cache::Bypass {
            lock(&self.0.renders).forget(keys);
        } else if let Some(rendered) = lock(&self.0.renders).get(keys) {
            return Ok(rendered);
        }
        let mut result = self.render_commit(&repository, commit, recipe, asked).await;
        for _ in 0..RETRIES {
            if let Err(Error::Cache(_)) = result {
                result = self.render_commit(&repository, commit, recipe, Instant::now()).await;
            }
        }
        let rendered = Arc::new(result?);
        let bytes = weight(&rendered.documents);
        lock(&self.0.renders).insert(keys, Arc::clone(&rendered), bytes);
        Ok(rendered)
    }

    /// Renders a folder of a working copy whose repository starts at `root`. Nothing is cached, or written there.
    pub async fn render_folder(&self, root: &Path, recipe: &Recipe) -> Result<Arc<Rendered>, Error> {
        let root = root.to_owned();
        let tree = blocking(move || Ok(Arc::new(Tree::of_working_copy(&root)?))).await?;
        Ok(Arc::new(render(&tree, recipe, &self.workshop(&self.0.cores)).await?))
    }

    async fn render_commit(
        &self,
        repository: &Repository,
        commit: &str,
        recipe: &Recipe,
        asked: Instant,
    ) -> Result<Rendered, Error> {
        let checkout = repository.checkout(commit, asked).await?;
        let result = render(&checkout.tree, recipe, &self.workshop(&repository.downloads)).await;
        let tree = Arc::clone(&checkout.tree);
        if result.is_err() && !blocking(move || Ok(tree.is_intact())).await? {
            repository.discard(&checkout);
            return Err(Error::Cache("a checkout vanished while it was read".to_owned()));
        }
        result
    }

    fn workshop<'a>(&'a self, downloads: &'a Semaphore) -> Workshop<'a> {
        Workshop { area: &self.0.area, cores: &self.0.cores, downloads }
    }

    /// Also the moment to let go of what nobody has used for a while, so that no task of our own is needed.
    fn repository(&self, url: &str) -> Result<Arc<Repository>, Error> {
        let remote = Remote::parse(url)?;
        if remote.is_local && !self.0.allow_local {
            let reason = "it is a local path; use an https:// address, or start wharf with --allow-local-repos";
            return Err(Error::Url { url: crate::display_url(url), reason });
        }
        let mut repositories = lock(&self.0.repositories);
        let now = Instant::now();
        repositories.retain(|_, repository| {
            repository.remove_old_checkouts(now);
            Arc::strong_count(repository) > 1 || !repository.is_forgotten(now)
        });
        let new = |remote: &Remote| Arc::new(Repository::new(remote.clone(), Arc::clone(&self.0.area)));
        let repository = repositories.entry(remote).or_insert_with_key(new);
        repository.touch(now);
        Ok(Arc::clone(repository))
    }

    /// Equal renders take turns, so that all but the first find the result cached.
    fn turn(&self, key: Key) -> Arc<tokio::sync::Mutex<()>> {
        let mut under_way = lock(&self.0.under_way);
        under_way.retain(|_, turn| turn.strong_count() > 0);
        let turn = under_way.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        under_way.insert(key, Arc::downgrade(&turn));
        turn
    }
}
