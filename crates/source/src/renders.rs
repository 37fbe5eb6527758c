//! Shares renders between all who ask.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures::future::BoxFuture;
use tokio::sync::Semaphore;

use crate::basis::commit;
use crate::cache::{Kept, Key, Keys, Renders};
use crate::digest::fingerprint;
use crate::render::{Workshop, render};
use crate::{Basis, Error, Files, Keyring, Lookup, Offer, Recipe, Rendered, Sources, Tool, blocking, lock};

const CACHED_RENDER_BYTES: usize = 32 << 20;
/// How often a render starts over because files in the cache vanished or changed under it.
const RETRIES: usize = 2;

/// One source of an app.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub files: Files,
    pub recipe: Recipe,
    /// The app's sources that have a `ref`, by that name.
    pub refs: BTreeMap<String, Files>,
    pub keyring: Keyring,
    /// Without one, a chart's `lookup` finds nothing.
    pub lookup: Option<Lookup>,
    /// Who it is for. What a chart invents or looks up for one audience is never given to another.
    pub audience: String,
}

impl Job {
    /// With no refs and no logins.
    pub fn new(files: Files, recipe: Recipe) -> Self {
        Self {
            files,
            recipe,
            refs: BTreeMap::new(),
            keyring: Keyring::default(),
            lookup: None,
            audience: String::new(),
        }
    }

    pub(crate) fn used_refs(&self) -> impl Iterator<Item = (&String, &Files)> {
        self.refs.iter().filter(|(name, _)| self.recipe.helm.refs().any(|used| used == *name))
    }
}

/// Whether a render that was made before will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    Use,
    Bypass,
}

pub(crate) struct Renderer {
    pub sidecars: std::sync::OnceLock<Arc<wharf_plugin::Sidecars>>,
    cores: Arc<Semaphore>,
    programs: Semaphore,
    renders: Mutex<Renders>,
    under_way: Mutex<HashMap<Key, Arc<tokio::sync::Mutex<()>>>>,
}

impl Renderer {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(2, NonZero::get);
        Self {
            cores: Arc::new(Semaphore::new(cores)),
            programs: Semaphore::new(cores),
            renders: Mutex::new(Renders::new(CACHED_RENDER_BYTES)),
            under_way: Mutex::default(),
            sidecars: std::sync::OnceLock::new(),
        }
    }

    /// Equal renders take turns, so that all but the first find the result cached.
    fn turn(&self, key: Key) -> Turn<'_> {
        Turn { renderer: self, key, lock: Arc::clone(lock(&self.under_way).entry(key).or_default()) }
    }
}

struct Turn<'a> {
    renderer: &'a Renderer,
    key: Key,
    lock: Arc<tokio::sync::Mutex<()>>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut under_way = lock(&self.renderer.under_way);
        // Let go of while the map is locked, so that the last to leave finds only the map's own.
        drop(std::mem::take(&mut self.lock));
        if under_way.get(&self.key).is_some_and(|turn| Arc::strong_count(turn) == 1) {
            under_way.remove(&self.key);
        }
    }
}

/// A render, and what it rested on.
type Grounded = (Arc<Rendered>, Arc<Basis>);

impl Sources {
    /// Renders a folder of the job's files. What comes from a working copy is not cached.
    pub async fn render(&self, job: &Job, cache: Cache) -> Result<Arc<Rendered>, Error> {
        self.render_with_basis(job, cache).await.map(|(rendered, _)| rendered)
    }

    /// The same, with what tells whether the result would be the same at other commits.
    pub fn render_with_basis<'a>(&'a self, job: &'a Job, cache: Cache) -> BoxFuture<'a, Result<Grounded, Error>> {
        Box::pin(async move {
            let all_files: Vec<_> = job.used_refs().map(|(_, files)| files).chain([&job.files]).collect();
            if all_files.iter().any(|files| files.is_working_copy()) {
                return self.render_once(job).await.map(|(grounded, _)| grounded);
            }
            let (renderer, keys, asked) =
                (self.renderer(), Keys::new(job, self.plugin_inputs(&job.recipe)?), Instant::now());
            let turn = renderer.turn(fingerprint(&(keys, all_files)));
            let _turn = turn.lock.lock().await;
            if cache == Cache::Bypass {
                lock(&renderer.renders).forget(keys);
            } else if let Some(grounded) = self.recall(job, keys, asked).await? {
                return Ok(grounded);
            }
            let mut result = self.render_once(job).await;
            for _ in 0..RETRIES {
                if let Err(Error::Cache(_)) = result {
                    result = self.render_once(job).await;
                }
            }
            let (grounded, is_dear) = result?;
            if is_dear {
                let (rendered, basis) = grounded.clone();
                let kept = blocking(move || Ok(Kept::pack(&rendered, basis))).await?;
                lock(&renderer.renders).insert(keys, kept);
            }
            Ok(grounded)
        })
    }

    async fn recall(&self, job: &Job, keys: Keys, asked: Instant) -> Result<Option<Grounded>, Error> {
        let offer = Offer { files: &job.files, refs: &job.refs, keyring: &job.keyring };
        let versions = lock(&self.renderer().renders).get(keys);
        for kept in versions {
            if !self.files_hold(&kept.basis, offer).await? {
                continue;
            }
            if self.is_fresh(&kept.basis, &job.keyring, job.lookup.as_ref(), asked).await? {
                return Ok(Some((kept.rendered(), Arc::clone(&kept.basis))));
            }
            lock(&self.renderer().renders).forget(keys);
            break;
        }
        Ok(None)
    }

    /// Also says whether the result is worth keeping. Plain files of a commit are not: reading them is all it took.
    async fn render_once(&self, job: &Job) -> Result<(Grounded, bool), Error> {
        let keyring = &job.keyring.clone().passing_credentials(job.recipe.helm.pass_credentials);
        let checkout = self.checkout(&job.files, keyring).await?;
        let workshop = Workshop {
            area: self.area(),
            cores: &self.renderer().cores,
            programs: &self.renderer().programs,
            downloads: &checkout.downloads,
            sources: self,
            keyring,
            recipe: &job.recipe,
            refs: &job.refs,
            lookup: job.lookup.as_ref(),
            notes: Mutex::default(),
        };
        let tree = checkout.tree.traced();
        let result = render(&tree, &workshop).await;
        let mut notes = std::mem::take(&mut *lock(&workshop.notes));
        notes.checkouts.push(Arc::clone(&checkout));
        for checkout in &notes.checkouts {
            if result.is_err() || notes.read_in_place || checkout.tree.seal.is_broken() {
                checkout.check_intact().await?;
            }
        }
        let rendered = result?;
        let is_plain = rendered.tool == Tool::Directory && !notes.read_in_place && rendered.secrets.is_empty();
        let basis = notes.into_basis(&job.files, &tree);
        Ok(((Arc::new(rendered), Arc::new(basis)), !is_plain || commit(&job.files).is_none()))
    }
}
