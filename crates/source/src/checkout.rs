//! Files on disk that renders share.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::answers::{Answers, Ask};
use crate::git::{Imprint, Spare};
use crate::scratch::Scratch;
use crate::tree::Tree;
use crate::{Error, blocking};

const CONCURRENT_DOWNLOADS: usize = 4;
const IDLE_TIME: Duration = Duration::from_secs(10 * 60);
/// A checkout that was asked for more lately is likely to be asked for again.
const SPARE_AFTER: Duration = Duration::from_secs(1);

/// The files of one revision, which stay for as long as this is kept. Nothing writes to them.
pub(crate) struct Checkout {
    pub tree: Arc<Tree>,
    /// For renders of these files that wait for the network.
    pub downloads: Arc<Semaphore>,
    /// The commit of each submodule that is not filled in, by its path.
    pub submodules: BTreeMap<String, String>,
    /// What each sieve has left of the tree.
    pub sifted: Answers<Arc<Tree>>,
    /// The checkout that this is a part of, and whether its submodules count.
    whole: Option<(Arc<Self>, bool)>,
    is_damaged: AtomicBool,
    folder: Option<Scratch>,
    /// With one, another commit can be written over these files.
    imprint: Option<Imprint>,
}

impl Checkout {
    pub fn new(tree: Tree, folder: Option<Scratch>) -> Self {
        Self::of(Arc::new(tree), folder, Arc::new(Semaphore::new(CONCURRENT_DOWNLOADS)))
    }

    pub fn part_of(whole: Arc<Self>, tree: Arc<Tree>, with_submodules: bool) -> Self {
        let downloads = Arc::clone(&whole.downloads);
        Self { whole: Some((whole, with_submodules)), ..Self::of(tree, None, downloads) }
    }

    fn of(tree: Arc<Tree>, folder: Option<Scratch>, downloads: Arc<Semaphore>) -> Self {
        Self {
            tree,
            downloads,
            sifted: Answers::default(),
            whole: None,
            submodules: BTreeMap::new(),
            is_damaged: AtomicBool::new(false),
            folder,
            imprint: None,
        }
    }

    /// For when reading has failed, or another program has read. After its [`Error::Cache`], asking for the files again
    /// fetches them anew.
    pub async fn check_intact(&self) -> Result<(), Error> {
        let tree = Arc::clone(&self.tree);
        blocking(move || tree.seal.check()).await
    }

    pub fn of_commit(self, submodules: BTreeMap<String, String>, imprint: Option<Imprint>) -> Self {
        Self { submodules, imprint, ..self }
    }

    /// Whether other repositories may have gone into it.
    pub fn is_assembled(&self) -> bool {
        match &self.whole {
            Some((whole, with_submodules)) => *with_submodules && whole.is_assembled(),
            None => self.tree.entry(crate::git::submodules::FILE).is_some(),
        }
    }

    fn is_sound(&self) -> bool {
        !(self.is_damaged.load(Ordering::Relaxed) || self.tree.seal.is_broken() || self.tree.was_found_wanting())
    }

    /// The archive that a chart came in.
    pub async fn packed(&self) -> Result<Option<Vec<u8>>, Error> {
        let file = self.folder.as_ref().map(|folder| folder.path().join(crate::archive::PACKED));
        let Some(file) = file.filter(|_| self.tree.entry("Chart.yaml").is_some()) else { return Ok(None) };
        let bytes = tokio::fs::read(&file).await;
        let bytes = bytes.and_then(|bytes| self.tree.seal.confirm(&file, &bytes).map(|()| bytes)).map_err(Error::cache);
        bytes.map(Some).inspect_err(|_| self.is_damaged.store(true, Ordering::Relaxed))
    }
}

/// The checkouts of one repository.
pub(crate) struct Shelf {
    checkouts: Answers<Arc<Checkout>>,
    idle: usize,
    lasting: usize,
}

impl Shelf {
    /// `idle` is how many are kept that no render is reading.
    pub fn keeping(idle: usize) -> Self {
        Self { checkouts: Answers::default(), idle, lasting: 0 }
    }

    /// The one that was used last stays, however long the next commit takes to come.
    pub fn never_empty(self) -> Self {
        Self { lasting: 1, ..self }
    }

    pub async fn get(&self, key: impl Hash, fetch: Ask<'_, Arc<Checkout>>) -> Result<Arc<Checkout>, Error> {
        self.checkouts.lasting(key, |checkout| checkout.is_sound(), fetch).await
    }

    /// Takes off the shelf a checkout that nobody reads or is about to.
    pub fn spare(&self) -> Option<Spare> {
        let checkout = Arc::into_inner(self.checkouts.take_idlest(self.idle, SPARE_AFTER, is_in_use)?);
        let Checkout { tree, folder, imprint, .. } = checkout.filter(Checkout::is_sound)?;
        Some(Spare { tree, folder: folder?, imprint: imprint? })
    }

    pub fn trim(&self) {
        self.checkouts.trim(self.idle, self.lasting, IDLE_TIME, is_in_use);
    }
}

fn is_in_use(checkout: &Arc<Checkout>) -> bool {
    Arc::strong_count(checkout) > 1
}
