//! Shares renders between all who ask.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use tokio::sync::Semaphore;

use crate::cache::{Key, Keys, Renders, weight};
use crate::render::{Workshop, render};
use crate::{Error, Files, Followed, Keyring, Lookup, Recipe, Rendered, Sources, lock};

const CACHED_RENDER_BYTES: usize = 64 << 20;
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

    async fn still_finds(&self, rendered: &Rendered) -> Result<bool, Error> {
        match &self.lookup {
            Some(lookup) => lookup.confirms(&rendered.looked).await,
            None => Ok(true),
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
    renders: Mutex<Renders>,
    under_way: Mutex<HashMap<Key, Weak<tokio::sync::Mutex<()>>>>,
}

impl Renderer {
    pub fn new() -> Self {
        Self {
            cores: Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(2, NonZero::get))),
            renders: Mutex::new(Renders::new(CACHED_RENDER_BYTES)),
            under_way: Mutex::default(),
            sidecars: std::sync::OnceLock::new(),
        }
    }

    /// Equal renders take turns, so that all but the first find the result cached.
    fn turn(&self, key: Key) -> Arc<tokio::sync::Mutex<()>> {
        let mut under_way = lock(&self.under_way);
        under_way.retain(|_, turn| turn.strong_count() > 0);
        let turn = under_way.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        under_way.insert(key, Arc::downgrade(&turn));
        turn
    }
}

impl Sources {
    /// Renders a folder of the job's files. What comes from a working copy is not cached.
    pub async fn render(&self, job: &Job, cache: Cache) -> Result<Arc<Rendered>, Error> {
        if job.used_refs().map(|(_, files)| files).chain([&job.files]).any(|files| matches!(files, Files::Folder(_))) {
            return self.render_once(job).await.map(Arc::new);
        }
        let (renderer, keys, asked) =
            (self.renderer(), Keys::new(job, self.plugin_inputs(&job.recipe)?), Instant::now());
        let turn = renderer.turn(keys.whole());
        let _turn = turn.lock().await;
        let cached = if cache == Cache::Use { lock(&renderer.renders).get(keys) } else { None };
        if let Some(rendered) = cached
            && self.is_current(&rendered.followed, &job.keyring, asked).await?
            && job.still_finds(&rendered).await?
        {
            return Ok(rendered);
        }
        lock(&renderer.renders).forget(keys);
        let mut result = self.render_once(job).await;
        for _ in 0..RETRIES {
            if let Err(Error::Cache(_)) = result {
                result = self.render_once(job).await;
            }
        }
        let rendered = Arc::new(result?);
        let bytes = weight(&rendered.documents);
        lock(&renderer.renders).insert(keys, Arc::clone(&rendered), bytes);
        Ok(rendered)
    }

    /// Whether all that a render followed still stands for the same. `not_before` is as for [`Self::resolve`].
    pub async fn is_current(
        &self,
        followed: &[Followed],
        keyring: &Keyring,
        not_before: Instant,
    ) -> Result<bool, Error> {
        for Followed { revision, pinned } in followed {
            if self.resolve(&pinned.address, revision, keyring, not_before).await? != pinned.revision {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn render_once(&self, job: &Job) -> Result<Rendered, Error> {
        let keyring = &job.keyring.clone().passing_credentials(job.recipe.helm.pass_credentials);
        let checkout = self.checkout(&job.files, keyring).await?;
        let workshop = Workshop {
            area: self.area(),
            cores: &self.renderer().cores,
            downloads: &checkout.downloads,
            sources: self,
            keyring,
            recipe: &job.recipe,
            refs: &job.refs,
            lookup: job.lookup.as_ref(),
            notes: Mutex::default(),
        };
        let result = render(&checkout.tree, &workshop).await;
        let notes = std::mem::take(&mut *lock(&workshop.notes));
        for checkout in notes.checkouts.iter().chain([&checkout]) {
            if result.is_err() || notes.read_in_place || checkout.tree.seal.is_broken() {
                checkout.check_intact().await?;
            }
        }
        result
    }
}
